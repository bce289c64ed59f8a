"""The promise where sums are long, and where a fit's moments serve a later request."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import assert_promise, factors, with_singular_values
from scipy import sparse

from pcakit import PCA, LinearRegression, cov, load, vif


def one_hot(n, *levels, value=1.0):
    rng = np.random.default_rng(0)
    blocks = [(np.full(n, value), rng.integers(0, k, n), np.arange(n + 1)) for k in levels]
    return sparse.hstack(
        [sparse.csr_array(block, shape=(n, k)) for block, k in zip(blocks, levels, strict=True)],
        "csr",
    )


@pytest.mark.parametrize("form", ["csr", "csc", "transposed"])
@pytest.mark.parametrize(("dtype", "relative"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_long_sparse_products(form, dtype, relative):
    X = one_hot(400_000, 2, 5, 40_000, value=0.1).astype(dtype)
    X = X.T.tocsr() if form == "transposed" else X.asformat(form)
    pca = PCA(1).fit(X)
    A, v = X.astype(np.longdouble), pca._model.components[0].astype(np.longdouble)
    scores = A @ v
    scores -= scores.mean()
    assert_allclose(
        pca.explained_variance_, float(scores @ scores / (len(scores) - 1)), rtol=relative
    )


def test_a_long_sparse_scatter_keeps_its_null_directions():
    X = one_hot(400_000, 2, 3, 400, value=0.1)
    share = X[:, [0]].count_nonzero() / 400_000
    assert_allclose(cov(X)[0, 0], 0.1**2 * share * (1 - share) * 400_000 / 399_999, rtol=2e-14)
    assert np.count_nonzero(PCA().fit(X).explained_variance_) == 402
    assert np.isinf(vif(X)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("solver", ["auto", "lanczos"])
@pytest.mark.parametrize("heavy", ["row", "column"])
def test_the_axes_of_wide_data_beside_one_that_dominates(dtype, solver, heavy):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X = with_singular_values(12, 2000, np.sort(10 ** rng.uniform(-2, 0, 5))[::-1], seed)
        X[np.s_[0] if heavy == "row" else np.s_[:, 0]] *= 10 ** rng.uniform(1, 5)
        X = X.astype(dtype)
        assert_promise(PCA(2 + seed % 2, svd_solver=solver).fit(X), X)


@pytest.mark.parametrize(("dtype", "large"), [(np.float32, 1e3), (np.float64, 1e7)])
@pytest.mark.parametrize("form", ["csr", "csc"])
def test_noise_variance_of_data_too_sparse_to_make_dense(dtype, large, form):
    X = one_hot(60_000, 2, 2, 50_000).astype(dtype)
    X = (
        X @ sparse.diags_array(np.r_[large, large, 30, 30, np.ones(50_000)].astype(dtype))
    ).asformat(form)
    # Each factor's columns hold its own variance, but for chance correlations of 1 / 60,000.
    rest = X[:, 2:].astype(float)
    variance = (rest.multiply(rest).sum(axis=0) - rest.sum(axis=0) ** 2 / 60_000).sum() / 59_999
    assert PCA(1).fit(X).noise_variance_ == pytest.approx(variance / 50_003, rel=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [1, 2, 40, 0.5])
@pytest.mark.parametrize("solver", ["auto", "power", "covariance_eigh", "full"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_up_to_512_columns_every_fit_can_be_continued(dtype, k, solver, form):
    X = np.random.default_rng(0).standard_normal((900, 130)) / np.arange(1, 131)
    X = X.astype(dtype)
    X[:, 7] = X[:, 5] + X[:, 6]
    pca = PCA(k, svd_solver=solver).fit(form(X[:600])).partial_fit(X[600:])
    assert_promise(pca, X)


def test_a_fit_by_lanczos_is_never_continued():
    for X in (factors(300, 20), with_singular_values(450, 400, np.linspace(1, 0.99, 400))):
        with pytest.raises(ValueError, match="nothing to add to"):
            PCA(4, svd_solver="lanczos").fit(X).partial_fit(X)


@pytest.mark.parametrize(("dtype", "gap"), [(np.float64, 1e-9), (np.float32, 1e-4)])
def test_kept_moments_serve_a_later_request_or_say_why_not(dtype, gap, tmp_path):
    X = np.random.default_rng(0).standard_normal((30_000, 3)).astype(dtype)
    assert_promise(PCA(1).fit(X[:-9]).set_params(n_components=3).partial_fit(X[-9:]), X)

    X[:, 2] = X[:, 1] + gap * X[:, 2]
    assert_promise(PCA().fit(X[:-9]).set_params(scale=True).partial_fit(X[-9:]), X)
    PCA(1).fit(X[:-9]).save(tmp_path / "pca", moments=True)
    pca = load(tmp_path / "pca").partial_fit(X[-9:])
    assert_promise(pca, X)
    with pytest.raises(ValueError, match="did not measure"):
        pca.set_params(n_components=3).partial_fit(X[:0]).summary()


@pytest.mark.filterwarnings("ignore::pcakit.CollinearityWarning")
@pytest.mark.parametrize("shape", [(8, 200), (30, 20), (32, 700)])
@pytest.mark.parametrize("step", [1, 5, 40])
def test_saved_moments_depend_on_the_scatter_alone(shape, step):
    X = np.random.default_rng(0).integers(0, 1000, shape).astype(float)

    def saved_root(rows):
        model = LinearRegression()
        for top in range(0, len(rows), step):
            model.partial_fit(rows[top : top + step, 1:], rows[top : top + step, 0])
        root = model._to_archive()["moments.root"]
        return np.abs(root[np.linalg.norm(root, axis=1) > 1e-6])

    # Other rows with the same mean and scatter give the same file, so it cannot hold either set.
    mixing = np.linalg.qr(np.column_stack([np.ones(len(X)), factors(len(X), len(X) - 1)]))[0]
    turned = mixing[:, 1:] @ mixing[:, :0:-1].T @ X + X.mean(axis=0)
    if shape[0] <= shape[1]:
        assert_allclose(saved_root(turned), saved_root(X), atol=1e-6)
    else:  # a triangle, in whichever order its pivots came
        assert sorted((saved_root(X) > 0).sum(axis=0)) == list(range(1, shape[1] + 1))
