"""Labelled arrays and columns of vectors give the results of a plain array."""

import anndata
import dask.array as da
import dask.dataframe as dd
import duckdb
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import scipy.io
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from reference import factors
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import pcakit
from pcakit import PCA, PCR, PCRCV, LinearRegression, NonFiniteError, NonNumericError
from pcakit._input import as_table

N, P = 120, 6
X = factors(N, P)
Y = X @ np.arange(P) + np.sin(np.arange(N))
WEIGHTS = np.arange(N) % 3 + 1.0
ROWS, NAMES = pd.Index([f"r{i}" for i in range(N)]), pd.Index(list("abcdef"))
FRAME = pd.DataFrame(X, ROWS, NAMES)
ELEMENTS = [f"v[{j}]" for j in range(P)]


def data_array(values):
    return xr.DataArray(values, {"row": ROWS, "column": NAMES}, ("row", "column"))


def annotated(values):
    return anndata.AnnData(values, pd.DataFrame(index=ROWS), pd.DataFrame(index=NAMES))


def fixed(values):
    return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def check_against_an_array(rows, y=Y, weights=WEIGHTS):
    pca, known = (PCA(3).fit(data, sample_weight=w) for data, w in ((rows, weights), (X, WEIGHTS)))
    assert_allclose(pca.transform(rows), known.transform(X), atol=1e-9)
    assert_allclose(pca.outliers(rows)["q"], known.outliers(X)["q"])
    assert_allclose(pca.project(rows, 1), known.project(X, 1))
    assert_allclose(pca.score(rows, None, weights), known.score(X, None, WEIGHTS))
    model, known = PCR(3).fit(rows, y, weights), PCR(3).fit(X, Y, WEIGHTS)
    assert_allclose(model.predict(rows), known.predict(X), strict=True)
    assert_allclose(model.score(rows, y, weights), known.score(X, Y, WEIGHTS))
    assert_allclose(PCRCV(3, cv=3).fit(rows, y).rmsep_, PCRCV(3, cv=3).fit(X, Y).rmsep_)
    assert_allclose(pcakit.vif(rows), pcakit.vif(X))


LABELLED = {
    "xarray": lambda: data_array(X),
    "xarray on dask": lambda: data_array(X).chunk(row=50, column=4),
    "anndata": lambda: annotated(X),
    "anndata csc": lambda: annotated(sparse.csc_matrix(X)),
    "anndata view": lambda: anndata.AnnData(FRAME.iloc[::-1, ::-1])[::-1, ::-1],
    "anndata on dask": lambda: annotated(da.from_array(X, (50, P)).map_blocks(sparse.csr_matrix)),
    "view of anndata on dask": lambda: anndata.AnnData(
        da.from_array(np.c_[X, Y], (50, -1)),
        pd.DataFrame(index=ROWS),
        pd.DataFrame(index=[*NAMES, "y"]),
    )[:, :P],
}


@pytest.mark.parametrize("form", LABELLED)
def test_labelled_arrays(form):
    rows = LABELLED[form]()
    y, weights = xr.DataArray(Y, {"row": ROWS}, name="y"), pd.Series(WEIGHTS, ROWS)
    check_against_an_array(rows, y.chunk(row=70) if "dask" in form else y, weights)
    pca = PCA(2).set_output(transform="pandas")
    results = [pca.fit_transform(rows), pca.scores(rows), pca.outliers(rows), pca.deflate(rows, 0)]
    assert all(list(result.index) == list(ROWS) for result in results["dask" in form :])
    assert list(pca.loadings().index) == list(pca.feature_names_in_) == list(NAMES)
    assert_allclose(LinearRegression().fit(rows, "c").coef_, LinearRegression().fit(X, 2).coef_)
    with pytest.raises(ValueError, match="another order"):
        PCA(2).fit(FRAME[NAMES[::-1]]).transform(rows)
    with pytest.raises(ValueError, match="different indexes"):
        LinearRegression().fit(rows, y[::-1])


def test_a_dask_backed_array_stays_lazy():
    rows = data_array(X).chunk(row=50)
    assert isinstance(PCA(2).fit_transform(rows), da.Array)


def test_a_field_is_stacked_as_its_error_says():
    coords = {"time": pd.date_range("2000", periods=N), "lat": [10.0, 20.0], "lon": [0, 5, 10]}
    field = xr.DataArray(X.reshape(N, 2, 3), coords)
    for rows in (field, field.chunk(time=50)):
        with pytest.raises(ValueError, match=r"pass X.stack\(column=\('lat', 'lon'\)\)"):
            PCA().fit(rows)
    rows = field.stack(column=("lat", "lon"))
    pca = PCA(2).fit(rows)
    assert_array_equal(pca.loadings()["PC1"].to_xarray(), pca.components_[0].reshape(2, 3))
    assert pca.scores(rows).index.equals(coords["time"])
    assert pcakit.cov(xr.DataArray(X)).shape == (P, P)


def test_divisors_in_a_data_array_are_matched_by_label():
    rows = data_array(X)
    divisors = np.sqrt(rows.std("row"))
    assert_array_equal(PCA(2, scale=divisors[::-1]).fit(rows).scale_, divisors)
    assert_allclose(PCR(2, scale=divisors[::-1]).fit(rows, Y).pca_.scale_, divisors)
    with pytest.raises(ValueError, match="no divisor for 'a'"):
        PCA(2, scale=divisors[1:]).fit(rows)


def test_a_field_with_gaps_is_imputed():
    coords = {"time": np.arange(N), "lat": [10.0, 20.0], "lon": [0, 5, 10]}
    values = np.where(np.arange(N * P).reshape(N, P) % 17 == 0, np.nan, X)
    rows = xr.DataArray(values.reshape(N, 2, 3), coords).stack(cell=("lat", "lon"))
    ours, known = (PCA(2, missing="impute").fit(data).impute(data) for data in (rows, values))
    xr.testing.assert_allclose(ours, rows.copy(data=known))


def test_real_cells(data):
    counts = scipy.io.mmread(data / "pbmc68k_reduced_counts.mtx", spmatrix=False).tocsr().log1p()
    dense = counts.toarray().astype(float)
    expected = np.linalg.svd(dense - dense.mean(axis=0), compute_uv=False)[:20]
    assert_allclose(PCA(20).fit(anndata.AnnData(counts)).singular_values_, expected, rtol=1e-8)


LISTS = pa.array(X.tolist())
VECTORS = {
    "arrow list": lambda: LISTS,
    "arrow large list, sliced": lambda: pa.array([[0.0], *X.tolist()], pa.large_list(pa.float64()))[
        1:
    ],
    "arrow fixed, sliced": lambda: fixed(np.vstack([X, X]))[N:],
    "arrow chunks": lambda: pa.chunked_array([LISTS[:7], LISTS[:0], LISTS[7:]]),
    "arrow tensor": lambda: pa.FixedShapeTensorArray.from_numpy_ndarray(X.reshape(N, 2, 3).copy()),
    "arrow tensor, transposed": lambda: pa.FixedShapeTensorArray.from_numpy_ndarray(
        X.reshape(N, 2, 3).transpose(0, 2, 1).copy().transpose(0, 2, 1)
    ),
    "polars array": lambda: pl.Series("v", X),
    "polars matrices": lambda: pl.Series("v", X.reshape(N, 3, 2)),
    "polars list": lambda: pl.Series("v", X.tolist()),
    "pandas arrays": lambda: pd.Series(list(X)),
    "pandas lists": lambda: pd.Series(X.tolist()),
    "pandas arrow": lambda: pd.Series(LISTS, dtype=pd.ArrowDtype(LISTS.type)),
    "array of arrays": lambda: pd.Series(list(X)).to_numpy(),
}


@pytest.mark.parametrize("form", VECTORS)
def test_a_column_of_vectors(form):
    column = VECTORS[form]()
    check_against_an_array(column)
    assert not hasattr(PCA().fit(column), "feature_names_in_")
    assert_allclose(LinearRegression().fit(X, column).predict(X), X, atol=1e-9)


@pytest.mark.parametrize("library", ["arrow", "polars", "pandas", "duckdb", "dataset", "lazy"])
def test_vectors_beside_other_columns(library, tmp_path):
    table = pa.table({"y": Y, "v": LISTS, "z": np.cos(Y), "w": WEIGHTS})
    pq.write_table(table, path := tmp_path / "x.parquet", row_group_size=50)
    rows = {
        "arrow": lambda: table,
        "polars": lambda: pl.read_parquet(path),
        "pandas": lambda: pd.read_parquet(path),
        "duckdb": lambda: duckdb.connect().read_parquet(str(path)),
        "dataset": lambda: ds.dataset(path).filter(ds.field("w") > 0),
        "lazy": lambda: pl.scan_parquet(path),
    }[library]
    model = LinearRegression().fit(rows(), "y", "w")
    expected = LinearRegression().fit(np.c_[X, np.cos(Y)], Y, WEIGHTS)
    assert list(model.feature_names_in_) == [*ELEMENTS, "z"]
    assert_allclose(model.predict(table), expected.predict(np.c_[X, np.cos(Y)]))
    model = LinearRegression().fit(rows(), "v")
    assert_allclose(
        model.predict(table),
        LinearRegression().fit(Z := np.c_[Y, np.cos(Y), WEIGHTS], X).predict(Z),
    )


@pytest.mark.parametrize("form", [fixed, pl.Series, lambda v: pd.Series(list(v))])
def test_a_list_of_columns_of_vectors_is_a_stream(form):
    pairs = [(form(X[rows]), Y[rows]) for rows in (slice(50), slice(50, N))]
    for batches in (pairs, [column for column, _ in pairs]):
        scores = np.vstack(list(PCA(2).fit_transform(batches)))
        assert_allclose(scores, PCA(2).fit_transform(X), atol=1e-9)
    predictions = np.concatenate(list(LinearRegression().fit(pairs).predict(pairs)))
    assert_allclose(predictions, LinearRegression().fit(X, Y).predict(X))


def test_vectors_in_records(tmp_path):
    records = np.array(list(zip(Y, X, strict=True)), [("y", float), ("v", float, P)])
    with h5py.File(tmp_path / "x.h5", "w") as file:
        for rows in (records, file.create_dataset("X", data=records)):
            model = LinearRegression().fit(rows, "y")
            assert list(model.feature_names_in_) == ELEMENTS
            assert_allclose(model.predict(rows), LinearRegression().fit(X, Y).predict(X))


@pytest.mark.parametrize("options", [{}, {"dtype_backend": "pyarrow"}])
@pytest.mark.parametrize("kept", [slice(0, N), slice(50, 100)])
def test_vectors_in_dask_where_some_partitions_are_empty(options, kept, tmp_path):
    table = pa.table({"row": np.arange(N), "v": LISTS, "y": Y})
    pq.write_table(table, path := tmp_path / "x.parquet", row_group_size=50)
    frame = dd.read_parquet(path, split_row_groups=True, **options)
    frame = frame.map_partitions(lambda part: part[part["row"].isin(range(N)[kept])])
    for rows in (frame["v"], frame[["v"]]):
        scores = PCA(2).fit_transform(rows).compute()
        assert_allclose(scores, PCA(2).fit_transform(X[kept]), atol=1e-9)
    model = LinearRegression().fit(frame[["v", "y"]], "y")
    expected = LinearRegression().fit(X[kept], Y[kept]).predict(X[kept])
    assert_allclose(model.predict(frame[["v", "y"]]).compute(), expected)
    assert model.predict(table.select(["v"])[:0]).shape == (0,)


def test_vectors_are_not_copied_where_they_lie_in_a_row():
    values = np.ascontiguousarray(factors(20_000, 16, dtype=np.float32))
    offsets = np.arange(0, values.size + 1, 16, dtype=np.int32)
    for column in (fixed(values), pa.ListArray.from_arrays(offsets, values.ravel())):
        for rows in (column, pa.table({"v": column}), pl.from_arrow(pa.table({"v": column}))):
            assert np.shares_memory(as_table(rows).parts[0], values)
            assert PCA(2).fit_transform(rows).dtype == np.float32


@pytest.mark.parametrize(
    "form", [pa.array, pl.Series, pd.Series, lambda v: pa.array(v, pa.list_(pa.float64(), P))]
)
def test_missing_vectors_and_elements(form):
    cells = X.tolist()
    cells[0] = cells[40] = cells[9][2] = None
    with pytest.raises(NonFiniteError, match="first at row 0"):
        PCA().fit(form(cells))
    pca = PCA(2, missing="drop").fit(form(cells))
    assert_allclose(pca.components_, PCA(2).fit(np.delete(X, [0, 9, 40], 0)).components_)
    assert np.isnan(pca.transform(form(cells))).any(axis=1).nonzero()[0].tolist() == [0, 9, 40]


def test_vectors_of_unequal_length_name_their_row(tmp_path):
    cells = X.tolist()
    cells[3], cells[77], cells[78] = None, cells[77][1:], [0.0, *cells[78]]
    table = pa.table({"v": cells})
    pq.write_table(table, path := tmp_path / "x.parquet", row_group_size=50)
    message = (
        "unequal length in column 'v', first at row {}: it has 5 numbers, and the one before it 6"
    )
    for rows in (table, table.to_pandas(), pl.from_arrow(table)["v"], ds.dataset(path)):
        with pytest.raises(ValueError, match=message.format(77)):
            PCA(missing="drop").fit(rows)
    with pytest.raises(ValueError, match=f"in batch 1: .*{message.format(27)}"):
        PCA(missing="drop").fit(table.to_reader(50))
    with pytest.raises(ValueError, match="different lengths, first at row 73"):
        PCA().fit(cells[4:])
    with pytest.raises(ValueError, match="their length is unknown"):
        PCA().fit(table[3:4])


def test_lists_of_other_things_are_not_vectors():
    for cells in ([["a", "b"]] * 3, [[{"a": 1}]] * 3):
        for rows in (pa.table({"v": cells}), pd.DataFrame({"v": cells})):
            with pytest.raises(NonNumericError, match=r"'v': .* objects"):
                PCA().fit(rows)
    with pytest.raises(NonNumericError, match="'v'"):
        PCA().fit(pa.table({"v": pa.array([[(1, 2.0)]] * 3, pa.map_(pa.int8(), pa.float64()))}))


def test_anything_else_is_named(tmp_path):
    file = h5py.File(tmp_path / "x.h5", "w")
    file["X"] = X
    others = {
        "object": object(),
        "NoneType": None,
        "float": 1.5,
        "dict": {"a": Y},
        "set": {1, 2},
        "h5py.File": file,
        "xarray.Dataset": data_array(X).to_dataset(name="v"),
        "scipy.MatrixLinearOperator": aslinearoperator(X),
        "pandas.DataFrameGroupBy": FRAME.groupby(WEIGHTS),
    }
    for name, other in others.items():
        for call in (PCA().fit, PCA().fit(X).outliers):
            with pytest.raises(TypeError, match=rf"X must be an array \(NumPy.*, not {name}\b"):
                call(other)
    with pytest.raises(TypeError, match=r"y must be an array, .* label, not dict"):
        LinearRegression().fit(X, {"y": Y})
    for column in (FRAME["a"], pl.Series(Y), pa.array(Y), xr.DataArray(Y)):
        with pytest.raises(ValueError, match="one column") as info:
            PCA().fit(column)
        assert "Reshape" not in str(info.value)
    with pytest.raises(ValueError, match="AnnData has no X"):
        PCA().fit(anndata.AnnData(obs=FRAME))
