"""PCA("cv"): the rank that best predicts held-out cells."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pcakit
from pcakit import PCA, _core, plot


def factors(n, p, rank, seed=0):
    """With uneven noise, in which "mle" finds far more components."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, p))
    return signal + rng.uniform(0.3, 1, p) * rng.normal(size=(n, p)) + 100


@pytest.mark.parametrize("scale", [False, True])
def test_the_curve_is_the_error_of_predicting_each_held_out_cell(scale):
    X = factors(60, 6, 2)
    run, Z = (0, False, None, False), X / (X.std(axis=0, ddof=1) if scale else 1)
    folds = np.array(
        [np.argmax([m.count for m in _core.fold_moments(x[None], None, 0, run)]) for x in X]
    )
    squares = np.zeros(6)
    for fold in set(folds):
        mean = Z[folds != fold].mean(axis=0)
        axes, held_out = np.linalg.svd(Z[folds != fold] - mean)[2].T, Z[folds == fold] - mean
        for k, j in np.ndindex(6, 6):
            others = np.arange(6) != j
            scores = held_out[:, others] @ np.linalg.pinv(axes[others, :k]).T
            squares[k] += np.sum((held_out[:, j] - scores @ axes[j, :k]) ** 2)
    pca = PCA("cv", scale=scale).fit(X)
    assert_allclose(pca.rmsep_, np.sqrt(squares / X.size), rtol=1e-7)
    assert pca.n_components_ == squares.argmin()
    assert_allclose(
        pca.transform(X), PCA(pca.n_components_, scale=scale).fit_transform(X), atol=1e-9
    )


@pytest.mark.parametrize(("n", "p", "rank"), [(300, 30, 4), (2000, 20, 1), (200, 15, 0)])
def test_it_finds_the_rank_under_uneven_noise(n, p, rank):
    assert {PCA("cv").fit(factors(n, p, rank, seed)).n_components_ for seed in range(5)} == {rank}


def test_it_seldom_keeps_a_spare_axis_of_wide_data():
    """A spare axis of 300 columns costs under 0.3% of the error, so chance can favour one."""
    ranks = [PCA("cv").fit(factors(50, 300, 5, seed)).n_components_ for seed in range(20)]
    assert set(ranks) <= {5, 6}
    assert ranks.count(5) >= 18


def test_a_source_fills_gaps_as_rows_in_memory_do():
    X = factors(300, 12, 3)
    new = np.where(np.eye(12), np.nan, X[:12])
    of_rows, of_batches = (PCA("cv", missing="impute").fit(x) for x in (X, [X[:99], X[99:]]))
    assert_allclose(of_batches.impute(new), of_rows.impute(new))


def test_exact_rank_and_constant_columns():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(100, 3)) @ rng.normal(size=(3, 9)), np.ones(100)]
    for values in (X, X.astype(np.float32), X * 1e200):
        assert PCA("cv").fit(values).n_components_ == 3
    assert PCA("cv").fit(np.arange(50.0)[:, None]).n_components_ == 0


def test_the_folds_depend_only_on_the_rows_and_the_seed():
    X = np.round(factors(400, 12, 3) - 100).clip(0)
    expected = PCA("cv").fit(X).rmsep_
    sources = [
        X[::-1],
        np.asfortranarray(X, np.int8),
        pd.DataFrame(X).astype({3: np.float32, 5: int}),
        sparse.csc_array(X),
        iter(np.split(X, [0, 1, 150])),
        da.from_array(X, chunks=(150, 12)),
    ]
    for source in sources:
        assert_allclose(PCA("cv").fit(source).rmsep_, expected, rtol=1e-7)
    assert_array_equal(PCA("cv", n_jobs=1).fit(X).rmsep_, expected)
    assert PCA("cv", random_state=1).fit(X).rmsep_[3] != expected[3]
    weights = np.arange(400) % 3
    repeated = PCA("cv").fit(np.repeat(X, weights, axis=0))
    assert_allclose(PCA("cv").fit(X, sample_weight=weights).rmsep_, repeated.rmsep_)


def test_divisors_centring_and_dropped_rows():
    X, divisors = factors(300, 20, 3), np.linspace(1, 2, 20)
    assert PCA("cv", center=False).fit(X).n_components_ == 4
    assert_allclose(PCA("cv", scale=divisors).fit(X).scale_, divisors)
    expected = PCA("cv").fit(np.delete(X, 200, axis=0))
    X[200, 4] = np.nan
    pca = PCA("cv", missing="drop").fit(X)
    assert_allclose(pca.rmsep_, expected.rmsep_)
    assert pca.report_.rows_dropped == 1
    with pytest.raises(pcakit.NonFiniteError, match="column 4, first at row 200"):
        PCA("cv").fit(X)


def test_refusals():
    X = factors(100, 5, 2)
    for call, message in [
        (lambda: PCA("cv").partial_fit(X), "Give fit the rows"),
        (lambda: PCA("cv").fit(pcakit.Moments(X)), "Give fit the rows"),
        (lambda: PCA("cv").fit(X[[0, 0, 0]]), "too few different rows"),
        (lambda: pcakit.PCR("cv").fit(X, X[:, 0]), "must be one of"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert not hasattr(PCA(2).fit(X), "rmsep_")


def test_scree_draws_the_curve_of_a_saved_model():
    from matplotlib.figure import Figure

    pca = pickle.loads(pickle.dumps(PCA("cv").fit(factors(300, 30, 4))))
    ax = plot.scree(pca, ax=Figure().subplots())
    assert_array_equal(ax.figure.axes[1].lines[0].get_ydata(), pca.rmsep_[:10])
    assert "least with 4" in ax.figure.axes[-1].get_legend().get_texts()[-1].get_text()
