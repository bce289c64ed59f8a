"""PCA's interface, beside scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import SOLVERS, factors, with_singular_values
from scipy import io, sparse
from sklearn import decomposition
from sklearn.datasets import load_digits, load_wine

import pcakit
from pcakit import PCA, NotFittedError

ATTRIBUTES = [
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "mean_",
    "noise_variance_",
    "n_components_",
    "n_samples_",
    "n_features_in_",
]


def assert_same_fit(ours, theirs, tolerance=1e-7):
    for name in ATTRIBUTES:
        assert_allclose(
            getattr(ours, name), getattr(theirs, name), tolerance, tolerance, err_msg=name
        )


@pytest.mark.parametrize("solver", [*SOLVERS, "arpack", "randomized"])
@pytest.mark.parametrize(
    ("shape", "k"), [((300, 12), None), ((300, 12), 4), ((300, 12), 0.8), ((20, 50), 5)]
)
@pytest.mark.parametrize("whiten", [False, True])
def test_means_what_scikit_learn_means(solver, shape, k, whiten):
    X = factors(*shape)
    ours = PCA(k, whiten=whiten, svd_solver=solver).fit(X)
    theirs = decomposition.PCA(k, whiten=whiten, svd_solver="full").fit(X)
    assert_same_fit(ours, theirs)
    scores = theirs.transform(X)
    assert_allclose(ours.transform(X), scores, atol=1e-7)
    assert_allclose(ours.transform(X[:1]), scores[:1], atol=1e-7)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-7)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    if not whiten:
        assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-7)
        assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-7)
        assert_allclose(ours.score_samples(X), theirs.score_samples(X), rtol=1e-8)


def test_scaling_gives_the_correlation_matrix_and_comes_back_out():
    X = load_wine().data
    pca = PCA(scale=True, whiten=True).fit(X)
    assert_allclose(pca.explained_variance_, np.linalg.eigvalsh(np.corrcoef(X.T))[::-1])
    assert_allclose(pca.scale_, X.std(axis=0, ddof=1))
    assert_allclose(pca.inverse_transform(pca.transform(X)), X)
    assert_allclose(pca.get_covariance(), np.cov(X.T), rtol=1e-9)
    assert_allclose(pca.score_samples(X), PCA().fit(X).score_samples(X))


def test_float32_in_and_out():
    X = factors(100, 5, dtype=np.float32)
    pca = PCA(2).fit(X)
    results = [
        pca.components_,
        pca.mean_,
        pca.transform(X),
        pca.inverse_transform(pca.transform(X)),
    ]
    assert {r.dtype for r in results} == {np.dtype(np.float32)}
    assert pca.transform(X.astype(float)).dtype == np.float64


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("shape", [(80, 6), (15, 40)])
def test_a_weight_is_a_number_of_rows(solver, form, shape):
    X = np.maximum(factors(*shape), 0)
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    weighted = PCA(3, scale=True, svd_solver=solver).fit(form(X), sample_weight=weights)
    assert_same_fit(weighted, PCA(3, scale=True).fit(X.repeat(weights, axis=0)))


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9, 0.999])
@pytest.mark.parametrize("solver", ["auto", "lanczos"])
def test_a_share_of_the_variance_of_many_columns(share, solver):
    X = with_singular_values(700, 500, np.arange(1, 501) ** -0.6)
    pca = PCA(share, svd_solver=solver).fit(X)
    assert_same_fit(pca, decomposition.PCA(share, svd_solver="full").fit(X), 1e-6)
    assert share > 0.6 or pca.report_.solver == "lanczos"


@pytest.mark.parametrize("seed", range(12))
def test_mle_agrees_with_scikit_learn(seed):
    X = factors(30 + 40 * seed, 4 + 3 * seed, seed)
    assert PCA("mle").fit(X).n_components_ == decomposition.PCA("mle").fit(X).n_components_


@pytest.mark.parametrize("rule", ["gavish-donoho", "parallel"])
@pytest.mark.parametrize("shape", [(400, 30), (60, 200)])
@pytest.mark.parametrize("scale", [False, True])
def test_rules_find_the_planted_rank(rule, shape, scale):
    noise = np.random.default_rng(5).standard_normal(shape)
    signal = with_singular_values(*shape, np.sqrt(shape[1]) * np.array([0.55, 0.5, 0.5, 0.45]))
    assert PCA(rule, scale=scale).fit(signal + noise).n_components_ == 4
    nothing = PCA(rule, scale=scale).fit(noise)
    assert nothing.transform(noise).shape == (shape[0], 0)
    assert_allclose(nothing.inverse_transform(np.empty((1, 0)))[0], noise.mean(axis=0))


def test_parallel_analysis_is_fooled_one_time_in_twenty():
    rng = np.random.default_rng(0)
    found = [
        PCA("parallel", scale=True, random_state=i).fit(rng.standard_normal((40, 5))).n_components_
        for i in range(400)
    ]
    assert 0.02 < np.mean(np.array(found) > 0) < 0.09


@pytest.mark.parametrize("solver", ["auto", "lanczos", "covariance_eigh"])
@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]
)
@pytest.mark.parametrize("shape", [(2000, 300), (200, 300)])
def test_the_noise_variance_survives_a_dominant_column(shape, form, solver):
    X = factors(*shape) * np.r_[1e9, np.ones(299)]
    expected = PCA().fit(X).explained_variance_[1:].mean()
    assert_allclose(PCA(1, svd_solver=solver).fit(form(X)).noise_variance_, expected, rtol=1e-8)
    assert_allclose(PCA(1, svd_solver="lanczos").fit(X).noise_variance_, expected, rtol=0.2)


@pytest.mark.parametrize("solver", ["auto", "lanczos"])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("scale", [False, True])
def test_sparse_counts_equal_their_dense_copy(data, solver, form, scale):
    counts = form(io.mmread(data / "pbmc68k_reduced_counts.mtx", spmatrix=False))
    dense = PCA(20, scale=scale).fit(counts.toarray())
    pca = PCA(20, scale=scale, svd_solver=solver).fit(counts)
    assert_same_fit(pca, dense)
    assert_allclose(pca.transform(counts), dense.transform(counts.toarray()), atol=1e-6)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("solver", ["auto", "lanczos"])
def test_unsorted_and_duplicate_entries(kind, index_type, solver):
    rng = np.random.default_rng(0)
    X = kind((rng.random(600), rng.integers(0, 60, 600), np.arange(0, 601, 10)), shape=(60, 60))
    X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    indices, dense = X.indices.copy(), X.toarray()
    pca = PCA(3, scale=True, svd_solver=solver).fit(X)
    assert_same_fit(pca, PCA(3, scale=True).fit(dense))
    assert_allclose(pca.transform(X), pca.transform(dense), atol=1e-12)
    assert_array_equal(X.indices, indices)


def test_many_columns_never_form_their_square():
    X = sparse.random(3000, 400_000, 2e-5, format="csr", random_state=np.random.default_rng(0))
    X = sparse.hstack(
        [np.random.default_rng(0).standard_normal((3000, 2)) * [9, 4], X], format="csr"
    )
    assert_allclose(np.abs(PCA(2).fit(X).components_[:, :2]), np.eye(2), atol=0.05)


def test_cov_and_corr():
    frame = load_wine(as_frame=True).data
    pd.testing.assert_frame_equal(pcakit.cov(frame), frame.cov(), rtol=1e-12)
    pd.testing.assert_frame_equal(pcakit.corr(frame), frame.corr(), rtol=1e-12)
    X, weights = load_digits().data, np.arange(1797) % 3
    assert_allclose(pcakit.cov(X, weights), np.cov(X.T, fweights=weights), atol=1e-12)
    correlations = pcakit.corr(X)
    assert np.isnan(correlations[0]).all()
    assert_array_equal(np.diag(correlations)[1:32], 1)


@pytest.mark.parametrize("name", ["NumAcc1", "NumAcc2", "NumAcc3", "NumAcc4"])
def test_nist_variances(data, name):
    from fractions import Fraction
    from statistics import variance

    lines = (data / "nist" / f"{name}.dat").read_text().split("-----\n")[-1]
    x = np.array(lines.split(), dtype=float)
    assert_allclose(pcakit.cov(x[:, None]), float(variance(map(Fraction, x))), rtol=1e-13)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, np.ones((1, 3)), "at least 2 rows, but X has 1"),
        ({}, np.ones((0, 3)), "at least 2 rows, but X has 0"),
        ({}, np.ones((3, 0)), "no columns"),
        ({}, np.ones(3), "two dimensions"),
        ({}, [[1, 2], [3]], "different lengths"),
        ({}, [[1.7e308, 0], [-1.7e308, 1], [-1.7e308, 1]], "too large"),
        ({"n_components": 4}, np.eye(3), r"n_components=4 .* min\(n_samples, n_features\)=3"),
        ({"n_components": -1}, np.eye(3), "n_components=-1"),
        ({"n_components": 1.5}, np.eye(3), "between 0 and 1"),
        ({"n_components": "best"}, np.eye(3), "'mle'"),
        ({"n_components": "mle"}, np.eye(3, 5), "as many rows as columns"),
        ({"svd_solver": "magic"}, np.eye(3), "svd_solver must be one of"),
        ({"scale": "no"}, np.eye(3), "scale must be True or False"),
        ({"tol": -1}, np.eye(3), "tol must be"),
        ({"n_jobs": 0}, np.eye(3), "n_jobs must be"),
        ({"missing": "ignore"}, np.eye(3), "missing must be"),
        ({"random_state": "x"}, np.eye(3), "random_state must be"),
    ],
)
def test_errors_name_the_cause(options, X, message):
    with pytest.raises(ValueError, match=message):
        PCA(**options).fit(X)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2, 1], "row 1 has weight -2"),
        ([1, np.nan, 1], "row 1 has weight NaN"),
        ([0.2, 1e-12, 0], "one has nearly all of the weight"),
        ([1, 1], "3 rows"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        PCA().fit(np.eye(3), sample_weight=weights)


def test_unfitted():
    with pytest.raises(NotFittedError, match="call fit first"):
        PCA().transform(np.eye(3))
    assert not hasattr(PCA(), "components_")


def test_results_cannot_be_edited_in_vain():
    pca = PCA().fit(np.eye(3))
    with pytest.raises(ValueError, match="read-only"):
        pca.components_[0] *= -1


def test_show_config(capsys):
    pcakit.show_config()
    assert PCA().fit(np.eye(3)).report_.instruction_set in capsys.readouterr().out
