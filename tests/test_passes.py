"""PCA of wide sources that can be read again."""

from contextlib import closing

import anndata
import dask
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from numpy.testing import assert_allclose
from reference import assert_promise, factors, with_singular_values
from scipy import io, sparse

from pcakit import PCA, NonFiniteError
from pcakit._input.on_disk import OnDisk
from pcakit._pca import passes


@pytest.fixture(autouse=True)
def narrow_counts_as_wide(monkeypatch):
    monkeypatch.setattr(passes, "WIDEST_FOR_MOMENTS", 100)
    monkeypatch.setattr(passes, "_FEWEST_COMPONENTS", 0)


def batches(X, size=70):
    return [X[top : top + size] for top in range(0, X.shape[0], size)]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(80, 300), (350, 170)])
@pytest.mark.parametrize(
    "options", [{}, {"scale": True}, {"center": False}, {"svd_solver": "lanczos"}]
)
def test_a_list_of_batches_keeps_the_promise(dtype, shape, options):
    X = (factors(*shape) + 1000).astype(dtype)
    pca = PCA(5, **options).fit(batches(X))
    assert pca.report_.passes > 1
    assert pca.components_.dtype == dtype
    assert_promise(pca, X)
    assert_allclose(pca.noise_variance_, PCA(5, **options).fit(X).noise_variance_, rtol=1e-3)


@pytest.mark.parametrize("holder", [tuple, list])
def test_equal_batches_that_are_wrapped_are_read_in_passes(holder):
    X = factors(60, 300)
    pca = PCA(3).fit([holder([batch.copy()]) for batch in np.split(X, 3)])
    assert pca.report_.solver == "lanczos"
    assert_promise(pca, X)


def test_a_decaying_spectrum_takes_few_passes():
    X = with_singular_values(600, 900, np.arange(1, 600) ** -0.5).astype(np.float32)
    assert PCA(10).fit(batches(X)).report_.passes <= 8


def test_real_counts_in_sparse_partitions(data):
    counts = io.mmread(data / "pbmc68k_reduced_counts.mtx", spmatrix=False)
    X = sparse.csr_array(counts, dtype=np.float32)[:300].log1p()
    lazy = da.from_array(sparse.csr_matrix(X), chunks=(70, -1), asarray=False)
    for source in (batches(X), lazy):
        pca = PCA(6, scale=True).fit(source)
        assert pca.report_.solver == "lanczos"
        assert_promise(pca, X)


@pytest.mark.parametrize("vectors", [0, 1000])
def test_sparse_rows_are_held_only_if_they_are_small(monkeypatch, vectors):
    monkeypatch.setattr(passes, "_VECTORS_EACH", 1)
    monkeypatch.setattr(passes, "_FEWEST_COMPONENTS", vectors)
    X, weights, reads = np.maximum(factors(150, 200), 0), np.arange(150) % 4.0, []

    class Counted(list):
        def __iter__(self):
            reads.append(1)
            return super().__iter__()

    parts = zip(map(sparse.csc_array, batches(X)), [None] * 3, batches(weights), strict=True)
    source = Counted(parts)
    assert_promise(PCA(3).fit(source), X, weights)
    assert (len(reads) <= 4) == bool(vectors)


def test_labels_weights_and_gaps():
    X = pd.DataFrame(factors(150, 200)).add_prefix("g")
    weights = np.arange(150) % 4.0
    spoilt = X.assign(w=weights)
    spoilt.iloc[[0, 77], 5] = np.nan
    divisors = np.sqrt(X.std())
    pca = PCA(3, scale=divisors[::-1], missing="drop").fit(batches(spoilt), sample_weight="w")
    assert (pca.report_.rows_dropped, pca.report_.solver) == (1, "lanczos")
    weights[77] = 0
    direct = PCA(3, scale=divisors).fit(X, sample_weight=weights)
    pd.testing.assert_frame_equal(pca.scores(X), direct.scores(X), atol=1e-6)
    with pytest.raises(NonFiniteError, match=r"in batch 1: .* column 'g5', first at row 7"):
        PCA(3).fit(batches(spoilt), sample_weight="w")


def test_shares_null_components_and_large_means():
    X = factors(120, 400)
    assert PCA(0.6).fit(batches(X)).n_components_ == PCA(0.6).fit(X).n_components_
    low = with_singular_values(120, 400, [3, 2]) + 1e6
    scores = PCA(4, whiten=True).fit(batches(low)).transform(low)
    assert_allclose(scores.std(axis=0, ddof=1), [1, 1, 0, 0], atol=1e-6)


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
@pytest.mark.parametrize("options", [{}, {"scale": True}, {"center": False}])
@pytest.mark.parametrize("k", [4, None])
def test_an_array_chunked_by_columns_sums_its_gram_matrix(dtype, options, k):
    X = (3 * factors(40, 700)).astype(dtype)
    with dask.config.set({"array.chunk-size": "8kB"}):
        pca = PCA(k, **options).fit(da.from_array(X, chunks=(-1, 90)))
    assert pca.report_.solver.startswith("covariance_eigh")
    assert pca.report_.passes >= 3
    assert_promise(pca, X)


def test_columns_with_weights_and_gaps():
    X, weights = factors(40, 700), np.arange(40) % 3.0
    lazy_weights = da.from_array(weights, chunks=7)
    with dask.config.set({"array.chunk-size": "30kB"}):
        assert_promise(
            PCA(4).fit(da.from_array(X, (-1, 90)), sample_weight=lazy_weights), X, weights
        )
        X[8, 333] = np.nan
        with pytest.raises(NonFiniteError, match="column 333, first at row 8"):
            PCA(4).fit(da.from_array(X, (-1, 90)))
        assert_promise(PCA(4, missing="drop").fit(da.from_array(X, (-1, 90))), np.delete(X, 8, 0))


@pytest.mark.parametrize("rows", [40, 300])
def test_files_and_labelled_arrays(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(OnDisk, "block_bytes", 100_000)
    X, genes = factors(rows, 400), [f"g{j}" for j in range(400)]
    obs, var = (pd.DataFrame(index=pd.Index(names, object)) for names in (genes[:rows], genes))
    anndata.AnnData(sparse.csr_matrix(X), obs, var).write_h5ad(tmp_path / "a.h5ad")
    backed = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    field = xr.DataArray(X, {"gene": genes}, ("cell", "gene")).chunk({"gene": 90})
    with h5py.File(tmp_path / "x.h5", "w") as file, closing(backed.file):
        for source in (file.create_dataset("X", data=X), backed, field):
            pca = PCA(3)
            assert_allclose(pca.fit_transform(source), PCA(3).fit_transform(X), atol=1e-6)
            assert_promise(pca, X)
            assert isinstance(source, h5py.Dataset) or list(pca.feature_names_in_) == genes


def test_data_that_changes_between_passes_is_refused():
    rng = np.random.default_rng(0)
    noisy = da.from_array(factors(300, 400), (100, -1)).map_blocks(
        lambda block: block + rng.standard_normal(block.shape), meta=np.empty((0, 0))
    )
    with pytest.raises(ValueError, match="same each time"):
        PCA(3).fit(noisy)


def test_tasks_and_sums_travel_to_workers():
    X = factors(300, 400)
    with Client(
        processes=False, n_workers=2, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ):
        assert_promise(PCA(3).fit(da.from_array(X, (50, -1))), X)
        assert_promise(PCA(3).fit(da.from_array(X, (-1, 50))), X)
