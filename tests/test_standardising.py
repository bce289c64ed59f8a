"""center=False, divisors, and the models that follow from a fitted one."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import SOLVERS, assert_promise, factors, regression
from scipy import io as scipy_io
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

import pcakit
from pcakit import PCA, PCR, LinearRegression, Moments

SHAPES = [(400, 12), (25, 90), (530, 520)]


def reloaded(model, **options):
    file = io.BytesIO()
    model.save(file, **options)
    return pcakit.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", SHAPES[:2])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_uncentred_fits_keep_the_promise(solver, dtype, shape, offset):
    X = (factors(*shape) + offset).astype(dtype)
    weights = np.arange(len(X)) % 3.0
    for scale in (False, True, np.geomspace(0.1, 10, shape[1])):
        pca = PCA(5, center=False, scale=scale, svd_solver=solver)
        assert_promise(pca.fit(X), X)
        assert_promise(pca.fit(X, sample_weight=weights), X, weights)
        assert_promise(pca.fit(iter(np.array_split(X, 3))), X)
        assert not pca.mean_.any()


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_divisors_keep_the_promise_for_every_container(center, shape, monkeypatch):
    X = np.maximum(factors(*shape).round(), 0)
    divisors = np.random.default_rng(0).uniform(0.2, 5, shape[1])
    exact = reference.eigenvalues(reference.standardised(X, None, divisors, center))
    monkeypatch.setattr(reference, "eigenvalues", lambda A: exact)  # they are slow to find
    for kind in (sparse.csr_array, sparse.csc_array, np.asfortranarray, np.int8):
        pca = PCA(4, center=center, scale=divisors).fit(kind(X))
        assert_promise(pca, X)
        assert_array_equal(pca.scale_, divisors)
        expected = (X - center * X.mean(axis=0)) / divisors @ pca.components_.T
        assert_allclose(pca.fit_transform(kind(X)), expected, atol=1e-7)


def test_uncentred_is_the_truncated_svd_of_real_counts(data):
    X = scipy_io.mmread(data / "pbmc68k_reduced_counts.mtx", spmatrix=False).tocsr().astype(float)
    ours, theirs = PCA(8, center=False).fit(X), TruncatedSVD(8, algorithm="arpack").fit(X)
    assert_allclose(ours.singular_values_, theirs.singular_values_, rtol=1e-9)
    assert_allclose(ours.components_, theirs.components_, atol=1e-7)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-5)
    assert_allclose(ours.explained_variance_, (ours.transform(X) ** 2).mean(axis=0))
    assert_allclose(ours.explained_variance_ratio_, ours.singular_values_**2 / (X**2).sum())


def test_uncentred_rank_counts_the_mean():
    X = factors(6, 20)
    pca = PCA(center=False, whiten=True).fit(X)
    assert_allclose(pca.transform(X).T @ pca.transform(X), 6 * np.eye(6), atol=1e-9)
    assert_allclose(pca.inverse_transform(pca.transform(X)), X)
    constant = PCA(center=False, scale=True).fit(np.column_stack([np.full(9, 3.0), np.zeros(9)]))
    assert_allclose(constant.explained_variance_, [1, 0])


@pytest.mark.parametrize("rule", ["mle", "gavish-donoho", "parallel"])
def test_rules_count_the_mean_as_a_factor(rule):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500, 2)) @ rng.standard_normal((2, 30)) + rng.standard_normal(
        (500, 30)
    )
    X += rng.standard_normal(30)
    assert [PCA(rule, center=c).fit(X).n_components_ for c in (True, False)] == [2, 3]


def test_uncentred_fits_continue_and_are_saved():
    X = factors(300, 8) + 50
    pca = PCA(3, center=False).fit(X[:100]).partial_fit(X[100:])
    assert_promise(pca, X)
    assert_promise(PCA(3, center=False).fit(Moments(X)), X)
    for twin in (reloaded(pca), pickle.loads(pickle.dumps(pca))):
        assert twin.center is False
        pd.testing.assert_frame_equal(twin.summary(), pca.summary())
    assert_allclose(pca.summary()["std"] ** 2, pca.explained_variance_)
    with pytest.warns(UserWarning, match="center=True"):
        assert pca.outliers(X)["t2_limit"].isna().all()


def test_a_series_of_divisors_is_matched_by_label():
    X = pd.DataFrame(factors(50, 4), columns=list("abcd"))
    divisors = np.sqrt(X.std())
    shuffled = pd.concat([divisors[::-1], pd.Series({"other": np.nan})])
    pca = PCA(2, scale=shuffled)
    assert_array_equal(pca.fit(X).scale_, divisors)
    assert_allclose(pca.components_, PCA(2).fit(X / divisors).components_)
    assert_array_equal(reloaded(pca).fit(X).scale_, divisors)
    early = reloaded(PCA(2, scale=shuffled).partial_fit(X[:1]))
    assert_allclose(early.partial_fit(X[1:]).components_, pca.components_)
    assert_array_equal(PCA(2, scale=divisors).fit(X.to_numpy()).scale_, divisors)


def test_a_site_that_never_varies_may_have_divisor_zero():
    X = (
        np.random.default_rng(0)
        .binomial(2, np.r_[0, 1, np.full(60, 0.3)], (20, 62))
        .astype(np.int8)
    )
    frequency = X.mean(axis=0) / 2
    divisors = np.sqrt(2 * frequency * (1 - frequency))
    pca = PCA(3, scale=divisors).fit(X)
    assert_allclose(pca.components_[:, 2:], PCA(3).fit(X[:, 2:] / divisors[2:]).components_)
    assert np.isfinite(pca.transform(X)).all()


@pytest.mark.parametrize(
    ("scale", "message"),
    [
        ([1, 2], "2 divisors, but X has 3"),
        ([1, -2, 1], "column 'b' must be positive"),
        ([1, 1, np.nan], "column 'c' must be positive"),
        ([1, 0, 1], "column 1 is 0, but the column is not constant"),
        (pd.Series({"a": 1, "b": 1, "d": 1}), "no divisor for 'c'"),
        (pd.Series([1, 1, 2, 1], list("abbc")), "several divisors for 'b'"),
        (np.ma.masked_equal([1, 2, 1], 2), "column 'b' must be positive"),
        (["1", "2", "1"], "True or False, or a divisor"),
        (np.ones((1, 3)), "True or False, or a divisor"),
        ("pareto", "True or False, or a divisor"),
        (2.0, "True or False, or a divisor"),
    ],
)
def test_bad_divisors(scale, message):
    with pytest.raises(ValueError, match=message):
        PCA(scale=scale).fit(pd.DataFrame(factors(9, 3), columns=list("abc")))


@pytest.mark.parametrize("shape", [(200, 9), (12, 40)])
@pytest.mark.parametrize("start", [None, 6])
@pytest.mark.parametrize("unit", [1, 1e-120])
def test_truncating_gives_the_smaller_fit(shape, start, unit):
    X = factors(*shape) * unit
    whole = PCA(start, whiten=True).fit(X)
    cut, direct = whole.truncate(3), PCA(3, whiten=True).fit(X)
    assert (whole.n_components, cut.n_components, cut.n_components_) == (start, 3, 3)
    assert_allclose(cut.transform(X), direct.transform(X), atol=1e-9)
    assert_allclose(cut.noise_variance_, direct.noise_variance_)
    assert_allclose(cut.score(X), direct.score(X))
    pd.testing.assert_frame_equal(cut.outliers(X), direct.outliers(X), atol=0)
    assert reloaded(cut).n_components_ == 3
    with pytest.raises(ValueError, match="cannot keep 4 components of a model that has 3"):
        cut.truncate(4)


def test_a_truncated_stream_goes_on_at_its_new_size():
    X = factors(200, 9)
    cut = PCA().partial_fit(X[:90]).truncate(2).partial_fit(X[90:])
    assert cut.n_samples_seen_ == 200
    assert_allclose(cut.components_, PCA(2).fit(X).components_)


def test_flipping_reverses_scores_and_loadings_alone():
    X = factors(60, 5)
    pca = PCA(3).fit(X)
    before, flipped = pca.transform(X), reloaded(pca.flip(["PC1", -1]))
    assert_array_equal(pca.transform(X), before)
    assert_allclose(flipped.transform(X), before * [-1, 1, -1])
    assert_allclose(flipped.loadings("correlation"), pca.loadings("correlation") * [-1, 1, -1])
    assert_allclose(flipped.project(X, [0, 1]), pca.project(X, [0, 1]))


def test_affine_is_transform_or_predict():
    X, y = regression()
    pca = PCA(3, scale=True, whiten=True).fit(X)
    W, b = pca.affine()
    assert_allclose(X @ W + b, pca.transform(X), atol=1e-12)
    for model in (LinearRegression(), PCR(2, scale=True)):
        for target in (y, np.column_stack([y, -y])):
            W, b = model.fit(X, target).affine()
            assert_allclose(X @ W + b, model.predict(X), strict=True)
