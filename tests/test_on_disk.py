"""Data on disk is read in blocks, and gives the results of the same numbers in memory."""

import threading
import tracemalloc

import anndata
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import KFold

import pcakit
from pcakit import PCA, PCR, PCRCV, LinearRegression, NonFiniteError
from pcakit._base import DEFAULT_RUN
from pcakit._input import blocks, source_of, stored_sparse
from pcakit._input.on_disk import OnDisk

N, P = 600, 9
RNG = np.random.default_rng(0)
X = RNG.gamma(2, np.arange(1, P + 1), (N, P)) * (RNG.random((N, P)) < np.linspace(0.02, 1, P))
Y = X @ RNG.standard_normal(P) + RNG.standard_normal(N)
WEIGHTS = np.r_[np.zeros(150), RNG.integers(0, 4, N - 150)]  # whole blocks have no weight
GENES = pd.Index([f"g{j}" for j in range(P)], dtype=object)
CELLS = pd.Index([f"cell{i}" for i in range(N)], dtype=object)
FRAME = pd.DataFrame(X, columns=list(GENES))


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(OnDisk, "block_bytes", 4000)
    monkeypatch.setattr(blocks, "_ROWS_PER_COLUMN", 4)
    monkeypatch.setattr(blocks, "_LEAST_BYTES", 4000)


def hdf5(folder, values, **options):
    return h5py.File(folder / "x.h5", "w").create_dataset("X", data=values, **options)


def backed(folder, values, **options):
    frames = {"obs": pd.DataFrame(index=CELLS), "var": pd.DataFrame(index=GENES)}
    anndata.AnnData(values, **frames).write_h5ad(folder / "x.h5ad", **options)
    return anndata.read_h5ad(folder / "x.h5ad", backed="r")


def unsorted(matrix):
    for j in range(0, len(matrix.indptr) - 1, 2):
        entries = slice(*matrix.indptr[j : j + 2])
        matrix.data[entries] = matrix.data[entries][::-1]
        matrix.indices[entries] = matrix.indices[entries][::-1]
    return matrix


def sparse_in_zarr(folder, values):
    group = zarr.open_group(folder / "x.zarr", mode="w", zarr_format=2)
    anndata.io.write_elem(group, "X", sparse.csr_matrix(values))
    return anndata.io.sparse_dataset(group["X"])


def unread_data_array(folder, values):
    array = xr.DataArray(values, {"cell": CELLS, "gene": GENES}, ("cell", "gene"), name="X")
    array.to_zarr(folder / "x.zarr", zarr_format=2, encoding={"X": {"chunks": (100, P)}})
    return xr.open_dataset(folder / "x.zarr", engine="zarr")["X"]


def parquet(folder, values):
    frame = pd.DataFrame(values, columns=list(GENES))
    for i, top in enumerate(range(0, N, 250)):
        pq.write_table(pa.table(frame[top : top + 250]), folder / f"{i}.parquet", 100)
    return sorted(map(str, folder.glob("*.parquet")))


FORMS = {
    "h5py": hdf5,
    "h5py in chunks": lambda f, v: hdf5(f, v, chunks=(16, 4), compression="gzip"),
    "h5py records": lambda f, v: hdf5(f, pd.DataFrame(v, columns=GENES).to_records(index=False)),
    "zarr": lambda f, v: zarr.create_array(f / "x.zarr", data=v, chunks=(128, P)),
    "xarray": unread_data_array,
    "anndata dense": backed,
    "anndata csr": lambda f, v: backed(f, unsorted(sparse.csr_matrix(v)), compression="gzip"),
    "anndata csc": lambda f, v: backed(f, unsorted(sparse.csc_matrix(v))),
    "csr in zarr": sparse_in_zarr,
    "dataset": lambda f, v: ds.dataset(parquet(f, v)),
    "scanner": lambda f, v: ds.dataset(parquet(f, v)).scanner(columns=list(GENES)),
    "lazy frame": lambda f, v: pl.scan_parquet(parquet(f, v)),
}
WITH_INDEX = ("xarray", "anndata")
WITHOUT_LABELS = ("h5py", "h5py in chunks", "zarr", "csr in zarr")


@pytest.mark.parametrize("form", FORMS)
def test_every_method_gives_the_result_of_rows_in_memory(form, tmp_path):
    stored = FORMS[form](tmp_path, X)
    index = CELLS if form.startswith(WITH_INDEX) else None
    rows = X if form in WITHOUT_LABELS else pd.DataFrame(X, index, GENES)
    source = source_of(stored)
    assert source.rereadable
    assert source.shape == (None if form in ("scanner", "lazy frame") else (N, P))
    assert len(list(source.parts(None, None, DEFAULT_RUN))) > 2

    def same(ours, expected):
        assert type(ours) is type(expected)
        assert_allclose(np.asarray(ours, float), np.asarray(expected, float), 1e-8, 1e-9)
        for axis, known in zip(
            getattr(ours, "axes", ()), getattr(expected, "axes", ()), strict=True
        ):
            assert list(axis) == list(known)

    pca, known = PCA(3), PCA(3).fit(rows)
    same(pca.fit_transform(stored), known.transform(rows))
    same(pca.loadings(), known.loadings())
    for method in ("scores", "score_samples", "outliers", "reconstruction_error"):
        same(getattr(pca, method)(stored), getattr(known, method)(rows))
    same(pca.outlier_contributions(stored, "t2"), known.outlier_contributions(rows, "t2"))
    same(pca.deflate(stored, components=[0]), known.deflate(rows, [0]))
    same(pca.score(stored, None, WEIGHTS), known.score(rows, None, WEIGHTS))
    same(pcakit.vif(stored), pcakit.vif(rows))

    model, known = (LinearRegression().fit(data, Y, WEIGHTS) for data in (stored, rows))
    same(model.predict(stored), known.predict(rows))
    same(model.score(stored, Y, WEIGHTS), known.score(rows, Y, WEIGHTS))
    same(*(model.predict_interval(data, sample_weight=WEIGHTS + 1) for data in (stored, rows)))
    same(*(model.summary(d, Y, "HC3", sample_weight=WEIGHTS).to_frame() for d in (stored, rows)))
    same(*(PCRCV(3, cv=KFold(3)).fit(data, Y).rmsep_ for data in (stored, rows)))


@pytest.mark.parametrize("form", FORMS)
def test_an_error_counts_rows_from_the_top_of_the_file(form, tmp_path):
    values = X.copy()
    values[517, 4] = np.nan
    stored, pca = FORMS[form](tmp_path, values), PCA(2).fit(X)
    for call in (PCA(2).fit, pca.transform, pca.outliers):
        with pytest.raises(
            NonFiniteError, match=r"^X .* column (4|'g4'), first at row 517"
        ) as info:
            call(stored)
        assert info.value.row == 517
    pca = PCA(2, missing="drop").fit(stored)
    assert pca.report_.rows_dropped == 1
    assert np.flatnonzero(pca.outliers(stored)["outlier"].isna()).tolist() == [517]


def test_y_and_weights_of_every_kind(tmp_path):
    stored = hdf5(tmp_path, X)
    expected = PCR(3).fit(X, Y, WEIGHTS).predict(X)
    for i, form in enumerate(
        [list, pd.Series, pl.Series, pa.array, xr.DataArray, zarr.array, None]
    ):
        y, weights = (
            form(v) if form else stored.file.create_dataset(f"{i}{name}", data=v)
            for name, v in (("y", Y), ("w", WEIGHTS))
        )
        assert_allclose(PCR(3).fit(stored, y, weights).predict(stored), expected, strict=True)
    targets = pl.LazyFrame({"a": Y, "b": -Y})
    assert_allclose(PCR(3).fit(stored, targets, WEIGHTS).predict(X), np.c_[expected, -expected])
    assert_allclose(PCR(3).fit(X, stored.file["6y"], WEIGHTS).predict(X), expected)
    assert PCA(2).fit(stored, sample_weight=2.0).n_samples_ == 2 * N
    for y in (Y[:-1], zarr.array(Y[:-1])):
        with pytest.raises(ValueError, match="X has 600 rows, but y has 599"):
            LinearRegression().fit(stored, y)


@pytest.mark.parametrize("form", ["anndata csr", "dataset", "lazy frame"])
def test_y_by_label(form, tmp_path):
    stored = FORMS[form](tmp_path, X)
    model, known = (LinearRegression().fit(data, "g7", "g8") for data in (stored, FRAME))
    assert_allclose(model.predict(stored), known.predict(FRAME))
    assert_allclose(model.score(stored, "g7"), known.score(FRAME, "g7"))


def test_rows_that_cannot_be_paired_are_refused(tmp_path):
    with pytest.raises(ValueError, match="different indexes"):
        LinearRegression().fit(backed(tmp_path, X), pd.Series(Y, CELLS)[::-1])
    query = pl.from_pandas(FRAME).lazy()
    model = LinearRegression().fit(FRAME, Y)
    for unordered in (query.unique(), query.join(query.select("g8"), on="g8"), query.sort("g0")):
        for call in (LinearRegression().fit, PCRCV(2).fit, model.score, model.influence):
            with pytest.raises(ValueError, match="y cannot be paired"):
                call(unordered, Y)
        for rows in (X, query):
            with pytest.raises(ValueError, match="y cannot be paired"):
                LinearRegression().fit(rows, unordered.select("g8"))
    ordered = query.sort("g8", maintain_order=True).unique(maintain_order=True)
    assert_allclose(LinearRegression().fit(ordered, Y[np.argsort(X[:, 8])]).coef_, model.coef_)
    assert LinearRegression().fit(query.unique(), "g8").n_features_in_ == P - 1


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_a_view_of_a_backed_anndata_stays_on_disk(layout, tmp_path):
    adata, kept = backed(tmp_path, layout(X)), (Y > 0) & (np.arange(N) // 200 != 1)
    frame = pd.DataFrame(X, CELLS, GENES)
    for rows, columns in [(kept, slice(None)), (slice(90, 500, 3), ["g7", "g2", "g5"])]:
        view, expected = adata[rows, columns], frame[rows].loc[:, columns]
        assert source_of(view).shape == expected.shape
        ours, known = (PCA(2).fit(data).scores(data) for data in (view, expected))
        pd.testing.assert_frame_equal(ours, known, check_index_type=False)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_imputing_complete_rows_gives_them_back(layout, tmp_path):
    adata = backed(tmp_path, layout(X))
    filled = PCA(2, missing="impute").fit(adata).impute(adata)
    assert_array_equal(filled.to_df(), X)
    assert list(filled.obs_names) == list(CELLS)


def test_a_list_of_files(tmp_path):
    for form in (ds.dataset, pl.scan_parquet):
        files = list(map(form, parquet(tmp_path, X)))
        assert_allclose(PCA(2).fit(files).components_, PCA(2).fit(X).components_)


def test_a_view_with_its_rows_in_another_order(tmp_path):
    rows, pca = [5, 3, 400, 8], PCA(2).fit(X)
    assert_allclose(pca.transform(backed(tmp_path, X)[rows]), pca.transform(X[rows]))


def test_long_columns_are_read_piece_by_piece(tmp_path, monkeypatch):
    monkeypatch.setattr(stored_sparse, "_SHORT_GAP", 20)
    monkeypatch.setattr(stored_sparse, "_LONGEST_READ", 100)
    group = h5py.File(tmp_path / "x.h5", "w")
    anndata.io.write_elem(group, "X", sparse.csc_matrix(X), dataset_kwargs={"chunks": (8,)})
    read, cells = h5py.Dataset.__getitem__, []

    def counting(array, key):
        values = read(array, key)
        cells.append(values.size * array.name.endswith("data"))
        return values

    monkeypatch.setattr(h5py.Dataset, "__getitem__", counting)
    assert_allclose(pcakit.cov(anndata.io.sparse_dataset(group["X"])), np.cov(X.T), atol=1e-12)
    assert sum(cells) < 1.2 * np.count_nonzero(X)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize(
    ("field", "value"), [("indices", 9999), ("indices", -1), ("indptr", 10**6)]
)
def test_a_damaged_sparse_file(layout, field, value, tmp_path):
    group = h5py.File(tmp_path / "x.h5", "w")
    anndata.io.write_elem(group, "X", layout(X))
    group["X"][field][3] = value
    with pytest.raises(ValueError, match="inconsistent"):
        PCA(2).fit(anndata.io.sparse_dataset(group["X"]))


@pytest.mark.parametrize(("chunk", "rows"), [(16, 48), (250, 250)])
def test_blocks_hold_whole_chunks(chunk, rows, tmp_path):
    source = source_of(hdf5(tmp_path, X, chunks=(chunk, 2)))
    assert [part[0] for part in source.parts(None, None, DEFAULT_RUN)] == list(range(0, N, rows))


def test_hdf5_is_read_into_two_buffers(tmp_path):
    parts = source_of(hdf5(tmp_path, X)).parts(None, None, DEFAULT_RUN)
    seen = [(block.base, block.copy()) for _, block, _, _ in parts]
    assert len({id(buffer) for buffer, _ in seen}) == 2
    assert_array_equal(np.vstack([block for _, block in seen]), X)


def test_memory_is_a_few_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(OnDisk, "block_bytes", 100_000)
    values = np.tile(X, (150, 1))
    stored, pca = hdf5(tmp_path, values), PCA(2).fit(X)
    tracemalloc.start()
    PCA(2).fit(stored)
    LinearRegression().fit(stored, 0).score(stored, 0)
    fitting = tracemalloc.get_traced_memory()[1]
    pca.transform(stored)
    applying = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fitting < values.nbytes / 10
    assert applying < values.nbytes * (2 / P + 1 / 10)


class Watched:
    """An array on disk that counts its reads."""

    chunks, shape, dtype = None, X.shape, X.dtype

    def __init__(self):
        self.reads = threading.Semaphore(0)

    def __getitem__(self, rows):
        self.reads.release()
        return X[rows]


def test_one_block_is_read_ahead_and_no_thread_outlives_an_interrupt():
    stored = Watched()

    def interrupted(batch):
        assert all(stored.reads.acquire(timeout=30) for _ in range(2))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        next(source_of(stored).each(interrupted, None, None, False, DEFAULT_RUN))
    for thread in threading.enumerate():
        if thread.name.startswith("pcakit"):
            thread.join(30)
            assert not thread.is_alive()
    assert not stored.reads.acquire(blocking=False)


@pytest.mark.parametrize("form", ["h5py", "anndata csr", "dataset", "lazy frame"])
def test_progress_knows_the_total(form, tmp_path):
    source, seen = source_of(FORMS[form](tmp_path, X)), []
    run = DEFAULT_RUN._replace(progress=lambda *report: seen.append(report))
    source.read(None, None, False, run)
    assert source.total(lambda batch: batch.x.rows, int.__add__, None, None, False, run) == N
    assert seen == sorted(set(seen))
    assert {(1, 1.0), (2, 1.0)} < set(seen)


def test_no_rows_and_wrong_dimensions(tmp_path):
    pca, file = PCA(2).fit(X), h5py.File(tmp_path / "x.h5", "w")
    files = parquet(tmp_path, X)
    for empty in (
        file.create_dataset("empty", (0, P), float),
        ds.dataset(files).filter(ds.field("g0") < 0),
        pl.scan_parquet(files).filter(pl.col("g0") < 0),
    ):
        assert pca.transform(empty).shape == (0, 2)
        with pytest.raises(ValueError, match="at least 2 rows"):
            PCA().fit(empty)
    with pytest.raises(ValueError, match="two dimensions, rows and columns, but has 3"):
        PCA().fit(file.create_dataset("images", (10**6, 10**3, 10**3), float, chunks=(1, 10, 10)))


def test_frames_as_output(tmp_path):
    adata, pca = backed(tmp_path, X.astype(np.float32)), PCA(2)
    scores = pca.fit_transform(adata)
    assert scores.dtype == np.float32
    frame = pca.set_output(transform="pandas").transform(adata)
    assert list(frame.index) == list(CELLS)
    assert_array_equal(frame, scores)
    assert_array_equal(pca.set_output(transform="polars").transform(adata), scores)
