"""The ways that long jobs take: strips, exact Gram matrices, previews, blocks and reused scores."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_promise, factors, regression, with_singular_values
from scipy import io, sparse
from sklearn.datasets import load_sample_images
from sklearn.feature_extraction.image import extract_patches_2d

import pcakit
from pcakit import PCA, LinearRegression, NonFiniteError
from pcakit._input import blocks


def assert_float32_promise(pca, X, weights=None):
    """As `assert_promise`, for data so large that only float64 can be the reference."""
    dense = X.toarray() if sparse.issparse(X) else X
    C = np.cov(dense.astype(float), rowvar=False, fweights=weights)
    C /= np.outer(pca._model.scale, pca._model.scale)
    values, V = pca._model.explained_variance, pca._model.components
    true = np.maximum(np.linalg.eigvalsh(C)[::-1][: len(values)], 0)
    assert pca.components_.dtype == np.float32
    top = true[0]
    assert (abs(values - true) <= 1e-4 * true + 1e-6 * np.sqrt(true * top) + 1e-12 * top).all()
    assert (np.linalg.norm(V @ C - values[:, None] * V, axis=1) <= 1e-4 * true + 1e-6 * top).all()
    assert abs(V @ V.T - np.eye(len(V))).max() <= 1e-5


def in_batches(X, rows):
    return (X[top : top + rows] for top in range(0, X.shape[0], rows))


def counts(n, p, seed=0):
    """Columns from nearly empty to full, some of them far from zero."""
    rng = np.random.default_rng(seed)
    rates = rng.lognormal(-1.5, 1.8, p) * rng.lognormal(0, 0.5, (4, p))
    return rng.poisson(rates[rng.integers(4, size=n)]).astype(float)


@pytest.fixture(scope="module")
def cells(data):
    return sparse.csr_array(io.mmread(data / "pbmc68k_reduced_counts.mtx", spmatrix=False))


@pytest.fixture(scope="module")
def patches():
    """24,000 patches of 14 × 14 pixels from a photograph, whose spectrum is steep."""
    photo = load_sample_images().images[0]
    found = extract_patches_2d(photo, (14, 14), max_patches=24_000, random_state=0)
    return found.reshape(len(found), -1).astype(np.float32) / 255


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("shape", [(2500, 131), (70, 2100)])
def test_the_scatter_of_sparse_counts(shape, layout, dtype):
    X, weights = layout(counts(*shape).astype(dtype)), np.arange(shape[0]) % 3
    for scale, w in ((False, None), (True, weights)):
        pca = PCA(12, scale=scale, svd_solver="covariance_eigh").fit(X, sample_weight=w)
        assert_promise(pca, X, w)


def test_sparse_rows_are_read_once_with_the_same_bits_on_any_threads():
    X = sparse.csr_array(np.log1p(counts(9000, 300)).astype("f4"))
    alone, shared = (PCA(10, n_jobs=threads).fit(X) for threads in (1, 3))
    assert alone.report_.passes == 1
    assert_array_equal(alone._model.components, shared._model.components)
    assert_float32_promise(alone, X)


@pytest.mark.parametrize("value", [0.1, 1 / 3, 1e-25, 1e25])
def test_sparse_floats_that_all_round_alike(value):
    X = sparse.csr_array((counts(20_000, 90) > 0) * np.float32(value))
    assert_float32_promise(PCA(60, scale=True).fit(X), X)


def test_real_cells_by_strips_and_as_bytes(cells):
    logs = cells.astype("f4").log1p()
    for X in (logs, logs.T.tocsr()):
        assert_float32_promise(PCA(30, svd_solver="covariance_eigh").fit(X), X)
    whole = cells[:, :150].astype(float)
    assert_promise(PCA(30).fit(whole), whole)
    wide = np.minimum(cells[:100].toarray(), 255).astype("u1")
    assert_promise(PCA(30).fit(wide), wide)


BYTES = {
    "genotypes": lambda rng, size: rng.binomial(2, rng.uniform(0, 1, size[1]), size).astype("i1"),
    "rare variants": lambda rng, size: (15 - (rng.random(size) < 2e-3)).astype("u1"),
    "missing calls": lambda rng, size: rng.choice(
        [0, 1, 2, -9], size, p=[0.5, 0.3, 0.19, 0.01]
    ).astype("i1"),
    "largest counts": lambda rng, size: (15 * (rng.random(size) < 0.99)).astype("u1"),
    "one too large": lambda rng, size: (16 * (rng.random(size) < 0.9)).astype("u1"),
    "bool": lambda rng, size: rng.random(size) < 0.3,
    "extremes": lambda rng, size: rng.choice(np.array([-128, 127], "i1"), size, p=[0.05, 0.95]),
    "pixels": lambda rng, size: rng.integers(0, 256, size, dtype="u1"),
}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", BYTES)
def test_the_gram_matrix_of_bytes_is_exact(kind, order):
    X = np.asarray(BYTES[kind](np.random.default_rng(0), (45, 1301)), order=order)
    for options in ({}, {"n_components": 5}, {"scale": True}):
        assert_promise(PCA(**options).fit(X), X)


def test_a_preview_spares_the_passes_that_would_be_refused(patches):
    rng = np.random.default_rng(0)
    steep = with_singular_values(21_000, 520, 0.8 ** np.arange(520))
    in_millions = factors(21_000, 520) * np.r_[1e6, np.ones(519)]
    for X, k in ((steep, 40), (in_millions, 40), (patches, None)):
        X = X.astype("f4")
        pca = PCA(k).fit(X)
        assert "int16" not in pca.report_.solver
        assert pca.report_.passes <= 1 + ("second_pass" in pca.report_.solver)
        assert_float32_promise(pca, X)
    # These variances of 1/i lie along random axes, as in text embeddings.
    axes = np.linalg.qr(rng.standard_normal((520, 520)))[0] / np.sqrt(np.arange(1, 521))
    gentle = rng.standard_normal((150_000, 520), "f4") @ axes.T.astype("f4")
    pca = PCA().fit(gentle)
    assert pca.report_.solver == "int16_sketch"
    assert_float32_promise(pca, gentle)


@pytest.mark.parametrize("decay", [0.5, 2.0])
def test_the_whole_spectrum_of_a_large_float32_matrix(decay):
    X = with_singular_values(1300, 600, np.arange(1.0, 601) ** -decay).astype("f4")
    assert_float32_promise(PCA().fit(X), X)


def test_float16_gives_float32_results():
    X = factors(3000, 40, dtype="f2")
    for rows in (X, X.astype(">f2"), pd.DataFrame(X), in_batches(X, 500)):
        pca = PCA(5).fit(rows)
        assert pca.components_.dtype == pca.transform(X).dtype == np.float32
        assert_promise(pca, X)
    assert LinearRegression().fit(X[:, 1:], X[:, 0]).coef_.dtype == np.float32


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_LEAST_BYTES", 1)


STREAMS = {
    "plain": lambda X: X,
    "large mean": lambda X: X + 3000,
    "rows that sum to 0": lambda X: X - X.mean(axis=1, keepdims=True),
    "duplicate columns": lambda X: X[:, np.arange(X.shape[1]) % 100],
    "two values": lambda X: np.where(X[0] < X, 0.1, 0.7),
    "steep": lambda X: with_singular_values(*X.shape, 0.9 ** np.arange(X.shape[1])),
    "drifting": lambda X: X + np.linspace(0, 50, len(X))[:, None],
    "sparse": lambda X: sparse.csr_array(np.log1p(counts(*X.shape))),
}


@pytest.mark.parametrize("kind", STREAMS)
def test_a_float32_stream_keeps_the_promise_for_every_component(kind, small_blocks):
    X = STREAMS[kind](factors(30_000, 128)).astype("f4")
    for scale in (False, True):
        assert_float32_promise(PCA(scale=scale).fit(in_batches(X, 700)), X)


def test_a_stream_of_real_patches(patches):
    assert_float32_promise(PCA().fit(in_batches(patches, 1000)), patches)
    assert_float32_promise(PCA(50).fit(da.from_array(patches, (500, -1))), patches)


def test_only_pca_sums_a_stream_in_floats():
    X = np.random.default_rng(0).standard_normal((8000, 128), "f4")
    exact = np.cov(X.astype(float), rowvar=False)
    assert PCA(3).fit(in_batches(X, 500))._fit.rows.moments().in_floats
    assert not LinearRegression().fit(in_batches(X, 500), 0)._fit.rows.moments().in_floats
    for model in (PCA(3, tol=1e-9), PCA(3, svd_solver="full")):
        values = model.fit(in_batches(X, 500))._model.explained_variance
        assert_allclose(values, np.linalg.eigvalsh(exact)[:-4:-1], rtol=1e-12)


def test_a_producer_may_reuse_its_memory_and_change_its_types(small_blocks):
    X, y = regression(3000, 5)
    X, weights = X.round(), np.arange(3000) % 4.0
    forms = [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_matrix, pd.DataFrame]
    forms += [lambda rows: rows.astype("i2"), lambda rows: rows.astype(">f8")]

    def batches():
        shared = np.empty((20, 7))
        for top in range(0, 3000, 20):
            shared[:] = np.c_[X, y, weights][top : top + 20]
            rows = shared[:, :5] if top < 1000 else forms[top // 100 % 7](shared[:, :5])
            yield rows, shared[:, 5], shared[:, 6]
            yield shared[:0, :5], shared[:0, 5], shared[:0, 6]

    expected = LinearRegression().fit(X, y, weights)
    assert_allclose(LinearRegression().fit(batches()).coef_, expected.coef_, rtol=1e-11)


def test_an_error_in_a_block_names_the_batch_and_its_own_row():
    frame = pd.DataFrame(factors(100, 3), columns=list("abc"), index=np.arange(100) + 500)
    frame.loc[537, "b"] = np.nan
    message = r"in batch 3: X has .* column 'b', first at row 7 \(index 537\)"
    with pytest.raises(NonFiniteError, match=message):
        PCA().fit(in_batches(frame, 10))
    with pytest.raises(NonFiniteError, match=r"in batch 3: y has .* row 7 \(index 537\)"):
        LinearRegression().fit(in_batches(frame, 10), "b")


def test_single_rows_of_wide_data_are_not_copied_again_and_again(monkeypatch):
    X, copied, merged = factors(600, 1500), [], pcakit._core.Moments.merged

    def counting(parts, run):
        copied.append(sum(part.root_rows for part in parts))
        return merged(parts, run)

    monkeypatch.setattr(pcakit._core.Moments, "merged", staticmethod(counting))
    pca = PCA(3)
    for row in X:
        pca.partial_fit(row[None])
    assert sum(copied) < 8 * len(X)
    assert_allclose(pca.explained_variance_, PCA(3).fit(X).explained_variance_, rtol=1e-10)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1"])
@pytest.mark.parametrize("k", [4, None])
@pytest.mark.parametrize(
    "options", [{}, {"scale": True, "whiten": True}, {"svd_solver": "lanczos"}]
)
def test_fit_transform_of_wide_data_equals_transform(options, k, dtype):
    X = pd.DataFrame((10 * factors(40, 900)).clip(-99, 99).astype(dtype), index=np.arange(40) ** 2)
    pca = PCA(k, **options).set_output(transform="pandas")
    scores, expected = pca.fit_transform(X), pca.transform(X)
    tolerance = (2e-5 if dtype == "f4" else 1e-9) * abs(expected).max(axis=None)
    pd.testing.assert_frame_equal(scores, expected, rtol=0, atol=tolerance)
