"""Data as users hold it gives the result of a clean float64 array, or a clear error."""

import decimal
import io
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import factors, regression, signs
from scipy import sparse

import pcakit
from pcakit import PCA, PCR, PCRCV, LinearRegression, Moments, NonFiniteError
from pcakit._input import as_table

WHOLE = np.random.default_rng(0).integers(0, 100, (300, 21)).astype(float)
NAMES = [f"c{j}" for j in range(21)]
FRAME = pd.DataFrame(WHOLE, columns=NAMES)
DTYPES = [
    "u1",
    "i1",
    "u2",
    "i2",
    "u4",
    "i4",
    "u8",
    "i8",
    "f8",
    "g",
    ">f8",
    ">i2",
    ">i8",
    "O",
]


def unaligned(X):
    buffer = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    buffer[:] = X
    buffer.flags.writeable = False
    return buffer


def mixed(types):
    return FRAME.astype({name: types[j % len(types)] for j, name in enumerate(NAMES)})


def chunked(table):
    cuts = [[c[:j], c[j:j], c[j : 100 + j], c[100 + j :]] for j, c in enumerate(table.columns)]
    return pa.table([pa.chunked_array([p.combine_chunks() for p in c]) for c in cuts], NAMES)


FORMS = {
    **{dtype: WHOLE.astype(dtype) for dtype in DTYPES},
    "fortran": np.asfortranarray(WHOLE),
    "negative strides": WHOLE[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned and read-only": unaligned(WHOLE),
    "lists": WHOLE.tolist(),
    "list of rows": list(WHOLE),
    "masked": np.ma.array(WHOLE),
    "records": FRAME.to_records(index=False),
    "coo": sparse.coo_array(WHOLE.astype(np.int16)),
    "pandas": FRAME,
    "pandas mixed": mixed(["int8", "float32", "float64", "uint64", "float16", object]),
    "pandas nullable": mixed(["Int64", "Float64", "UInt8"]),
    "pandas arrow": mixed(["int32[pyarrow]", "double[pyarrow]"]),
    "pandas decimal": FRAME.map(decimal.Decimal),
    "pandas sparse": FRAME.astype(pd.SparseDtype(float, 0)),
    "pandas reordered": FRAME[NAMES[::-1]].copy()[NAMES],
    "polars": pl.from_pandas(mixed(["int8", "float64"])),
    "polars decimal": pl.from_pandas(FRAME).cast(pl.Decimal(10, 2)),
    "arrow": pa.Table.from_pandas(FRAME.set_axis(np.arange(300) ** 2)),
    "arrow batch": pa.RecordBatch.from_pandas(FRAME),
    "arrow chunks": chunked(pa.Table.from_pandas(FRAME)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_result(form):
    X, y = FORMS[form], WHOLE[:, 0] * WHOLE[:, 1]
    for solver in ("auto", "lanczos"):
        pca, expected = (PCA(3, svd_solver=solver).fit(rows) for rows in (X, WHOLE))
        assert_allclose(pca.transform(X), expected.transform(WHOLE), atol=1e-6)
    assert_allclose(pca.outliers(X)["q"], expected.outliers(WHOLE)["q"], rtol=1e-7)
    assert_allclose(
        LinearRegression().fit(X, y).coef_, LinearRegression().fit(WHOLE, y).coef_, rtol=1e-10
    )
    assert_allclose(
        PCRCV(3, cv=4).fit(X, y).rmsep_, PCRCV(3, cv=4).fit(WHOLE, y).rmsep_, rtol=1e-10
    )
    assert_allclose(pcakit.vif(X), pcakit.vif(WHOLE), rtol=1e-12)


@settings(max_examples=60)
@given(
    st.integers(2, 40),
    st.lists(st.sampled_from(["i1", "f4", "f8", "i8", "?"]), min_size=1, max_size=70),
)
def test_mixed_columns_tall_or_wide(n, dtypes):
    values = np.random.default_rng(n).integers(0, 3, (len(dtypes), n))
    frame = pd.DataFrame(
        {j: v.astype(t) for j, (v, t) in enumerate(zip(values, [*dtypes[:-1], "f8"], strict=True))}
    )
    assert_allclose(
        PCA().fit(frame).explained_variance_,
        PCA().fit(frame.to_numpy(float)).explained_variance_,
        atol=1e-13,
    )


@pytest.mark.parametrize("form", ["array", "one block", "columns", "polars", "arrow", "memmap"])
def test_nothing_is_copied(form, tmp_path):
    X = factors(100_000, 10)
    frame = pd.DataFrame(X).add_prefix("c")
    np.save(tmp_path / "x.npy", X)
    rows = {
        "array": lambda: X[::-1],
        "one block": lambda: frame,
        "columns": lambda: frame.astype({"c3": "float32", "c5": "double[pyarrow]"}),
        "polars": lambda: pl.from_pandas(frame),
        "arrow": lambda: pa.table(frame),
        "memmap": lambda: np.load(tmp_path / "x.npy", mmap_mode="r"),
    }[form]()
    PCA(2).fit(rows)
    before = pa.total_allocated_bytes()
    tracemalloc.start()
    LinearRegression().fit(rows, "c4" if hasattr(rows, "columns") else 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + pa.total_allocated_bytes() - before < X.nbytes / 20


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        pd.DataFrame,
        sparse.csr_array,
        lambda X: iter(np.split(X, 4)),
        lambda X: X.astype(object),
    ],
)
@pytest.mark.parametrize("level", [2**60, 2**60 + 101, -(2**63) + 5])
def test_integers_past_float64(form, level):
    X = (level + 2 * signs()[0].astype(np.int64))[:, None]
    pca = PCA().fit(form(X))
    assert_allclose(pca.explained_variance_, [256 / 63])
    assert_allclose(pca.transform(X)[:2], [[2], [-2]])


def test_nullable_integers_past_float64():
    frame = pd.DataFrame({"t": pd.array([2**60 + 2, None, 2**60 - 2], "Int64")})
    assert_allclose(PCA(missing="drop").fit(frame).explained_variance_, [8])


def with_gap(form):
    frame = FRAME.iloc[:, :5].copy()
    frame.loc[[17, 250], "c3"] = np.nan
    frame.loc[40, "c1"] = np.nan
    return {
        "array": lambda: frame.to_numpy(),
        "masked": lambda: np.ma.array(frame.fillna(0).to_numpy(int), mask=frame.isna()),
        "objects": lambda: frame.astype(object).where(frame.notna(), None),
        "csr": lambda: sparse.csr_array(frame.to_numpy()),
        "csc": lambda: sparse.csc_array(frame.to_numpy()),
        "pandas": lambda: frame,
        "nullable": lambda: frame.astype("Int32"),
        "arrow-backed": lambda: frame.astype("int32[pyarrow]"),
        "polars": lambda: pl.from_pandas(frame).cast(pl.Int16),
        "arrow": lambda: pa.table(frame),
    }[form]()


@pytest.mark.parametrize(
    "form",
    [
        "array",
        "masked",
        "objects",
        "csr",
        "csc",
        "pandas",
        "nullable",
        "arrow-backed",
        "polars",
        "arrow",
    ],
)
def test_missing_values(form):
    X, y = with_gap(form), WHOLE[:, 7]
    complete = np.delete(np.arange(300), [17, 40, 250])
    clean = PCA(2).fit(WHOLE[complete, :5])
    for call in (
        PCA(2).fit,
        PCA(2, svd_solver="lanczos").fit,
        clean.transform,
        pcakit.vif,
        pcakit.cov,
        Moments,
    ):
        with pytest.raises(
            NonFiniteError, match=r"missing value \(NaN\) in column ('c3'|3), first at row 17"
        ):
            call(X)

    pca = PCA(2, missing="drop").fit(X)
    assert (pca.report_.rows_dropped, pca.n_samples_) == (3, 297)
    assert_allclose(pca.components_, clean.components_)
    assert np.isnan(pca.transform(X)).any(axis=1).nonzero()[0].tolist() == [17, 40, 250]
    ours = LinearRegression(missing="drop").fit(X, y).summary(X, y, "HC3")
    rows = WHOLE[complete, :5], y[complete]
    assert_allclose(ours.to_frame(), LinearRegression().fit(*rows).summary(*rows, "HC3").to_frame())
    assert "3 rows with missing values" in str(ours)


@pytest.mark.parametrize("missing", ["raise", "drop"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_infinity_is_never_dropped(missing, dtype):
    frame = pd.DataFrame(factors(30_000, 20, dtype=dtype)).rename(index="r{}".format)
    pca = PCA(2, missing=missing).fit(frame)
    frame.iloc[29_000, 19] = -np.inf
    for call in (pca.fit, pca.transform):
        with pytest.raises(
            ValueError, match=r"infinity in column 19, first at row 29000 \(index r29000\)"
        ):
            call(frame)


def test_missing_targets_and_weights():
    X, y = regression()
    y[5], weights = np.nan, np.r_[np.nan, np.ones(199)]
    with pytest.raises(ValueError, match=r"y has a missing value \(NaN\) first at row 5"):
        LinearRegression().fit(X, y)
    assert LinearRegression(missing="drop").fit(X, y, weights).report_.rows_dropped == 2


@pytest.mark.parametrize("labels", [list("abc"), [0, 1, 2], [("x", 1), ("x", 2), ("y", 1)]])
def test_columns_are_never_matched_by_position(labels):
    frame, y = pd.DataFrame(factors(50, 3), columns=pd.Index(labels)), np.arange(50)
    pca, model = PCA().fit(frame), PCR().fit(frame, y)
    calls = [pca.transform, pca.partial_fit, pca.score, model.predict, Moments(frame).update]
    for call in (*calls, lambda X: model.score(X, y), lambda X: PCA().fit([frame, X])):
        with pytest.raises(ValueError, match=r"another order.*at position 0"):
            call(frame.iloc[:, ::-1])
        with pytest.raises(ValueError, match="missing columns"):
            call(frame.iloc[:, :2])
    with pytest.raises(ValueError, match="another order"):
        pca.inverse_transform(pca.scores(frame).iloc[:, ::-1])


def test_labels_of_every_kind_come_back():
    columns = pd.MultiIndex.from_tuples([("a", 1), ("a", 1), ("b", 2)], names=["site", "depth"])
    frame = pd.DataFrame(factors(20, 3), pd.date_range("2020", periods=20, name="day"), columns)
    pca = PCA().fit(frame)
    for labels in (
        pca.loadings().index,
        pcakit.vif(frame).index,
        pcakit.corr(frame).columns,
        Moments(frame).mean.index,
    ):
        pd.testing.assert_index_equal(labels, columns)
    pd.testing.assert_index_equal(pca.scores(frame).index, frame.index)
    assert not hasattr(pca, "feature_names_in_")
    assert list(PCA().fit(FORMS["polars"]).loadings().index) == NAMES


@pytest.mark.parametrize(
    "form", ["pandas", "pandas mixed", "pandas sparse", "polars", "arrow chunks"]
)
def test_y_and_weights_by_label(form):
    model = LinearRegression().fit(FORMS[form], "c4", "c9")
    X = FRAME.drop(columns=["c4", "c9"])
    expected = LinearRegression().fit(X, FRAME["c4"], FRAME["c9"])
    assert_array_equal(model.feature_names_in_, X.columns)
    assert_allclose(model.predict(FORMS[form]), expected.predict(X))
    assert_allclose(model.score(FORMS[form], "c4"), expected.score(X, FRAME["c4"]))
    assert LinearRegression().fit(FORMS[form], ["c4", "c2"]).coef_.shape == (2, 19)
    assert PCA(2).fit_transform(FORMS[form], sample_weight="c9").shape == (300, 2)
    with pytest.raises(ValueError, match="no column 'c99'"):
        LinearRegression().fit(FORMS[form], "c99")


@pytest.mark.parametrize(
    "y",
    [
        pl.Series("y", WHOLE[:, 0]),
        pa.array(WHOLE[:, 0]),
        pa.chunked_array([WHOLE[:, 0]]),
        list(WHOLE[:, 0]),
    ],
)
def test_targets_of_any_kind(y):
    assert_array_equal(
        LinearRegression().fit(WHOLE[:, 1:], y).coef_,
        LinearRegression().fit(WHOLE[:, 1:], WHOLE[:, 0]).coef_,
    )


def test_indexes_must_agree():
    with pytest.raises(ValueError, match="different indexes"):
        LinearRegression().fit(FRAME, FRAME["c0"].sort_values())
    with pytest.raises(ValueError, match="different indexes"):
        PCA().fit(FRAME, sample_weight=FRAME["c0"][::-1])


def test_a_path_is_not_data():
    with pytest.raises(TypeError, match="read the file with pandas"):
        PCA().fit("data.csv")


@pytest.mark.parametrize(
    ("field", "value"), [("indices", 99), ("indices", -1), ("indptr", 10**6), ("indptr", -5)]
)
def test_inconsistent_sparse_indices(field, value):
    X, y = sparse.csr_array(WHOLE), WHOLE[:, 0]
    pca = PCA(2).fit(X)
    getattr(X, field)[3] = value
    for call in (
        pca.fit,
        pca.transform,
        pca.outliers,
        lambda X: PCRCV().fit(X, y),
        lambda X: PCR().fit(X, 0),
    ):
        with pytest.raises(ValueError, match="inconsistent"):
            call(X)


def test_numbered_columns_match_the_same_numbers_however_they_are_held():
    numbered = pd.DataFrame(factors(30, 3))
    listed = numbered.set_axis(pd.Index([0, 1, 2], dtype="int64"), axis=1)
    for first, second in ((numbered, listed), (listed, numbered)):
        pca = PCA().fit(first)
        assert_array_equal(pca.transform(second), pca.transform(first))
        assert pca.partial_fit(second).n_samples_ == 60
        assert list(pca.loadings().index) == [0, 1, 2]
        with pytest.raises(ValueError, match="another order"):
            pca.transform(numbered.iloc[:, ::-1])


@pytest.mark.parametrize("order", "CF")
def test_every_float16_is_read_exactly(order):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    X = np.asarray(halves[np.isfinite(halves)].reshape(-1, 32), order=order)
    identity = LinearRegression(fit_intercept=False).fit(np.eye(32), np.eye(32))
    assert_allclose(identity.predict(X), X.astype(float), rtol=1e-12, atol=1e-20)
    for value, name in ((np.nan, "NaN"), (-np.inf, "infinity")):
        X[700, 17] = value
        with pytest.raises(NonFiniteError, match=f"{name}.* in column 17, first at row 700"):
            PCA().fit(X)


@pytest.mark.parametrize(
    ("level", "dtype"),
    [(0, "i8"), (2**31, "i8"), (-(2**32), "i8"), (2**53, "i8"), (2**63 - 99, "i8"), (2**63, "u8")],
)
@pytest.mark.parametrize("order", "CF")
def test_64_bit_integers_keep_every_digit(level, dtype, order):
    X = np.array(WHOLE.astype(int).astype(object) + (level - 50), dtype, order=order)
    assert_allclose(PCA().fit_transform(X), PCA().fit_transform(WHOLE), atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, lambda X: np.repeat(X, 2, 0)[::2]])
@pytest.mark.parametrize("p", [3, 70])
def test_missing_values_are_found_anywhere(form, p):
    X = factors(1000, p)
    X.flat[np.random.default_rng(0).integers(X.size, size=60)] = X[-1, -1] = np.nan
    complete = X[~np.isnan(X).any(axis=1)]
    pca = PCA(missing="drop").fit(form(X))
    assert pca.n_samples_ == len(complete)
    assert_allclose(pca.explained_variance_, PCA().fit(complete).explained_variance_)


def test_long_runs_of_one_type_in_a_mixed_frame():
    X = np.random.default_rng(0).integers(0, 100, (900, 230)).astype(float)
    kinds = {
        (0, 3): "i1",
        (3, 100): "f8",
        (100, 101): "Float64",
        (101, 220): "i8",
        (220, 230): "f4",
    }
    frame = pd.concat(
        [pd.DataFrame(X).iloc[:, a:b].astype(t) for (a, b), t in kinds.items()], axis=1
    )
    assert_allclose(PCA(3).fit_transform(frame), PCA(3).fit_transform(X), atol=1e-8)
    expected = LinearRegression().fit(np.delete(X, 50, axis=1), X[:, 50]).coef_
    assert_allclose(LinearRegression().fit(frame, 50).coef_, expected, atol=1e-12)
    frame[100] = "text"
    with pytest.raises((ValueError, TypeError), match="100"):
        PCA().fit(frame)


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]", object])
@pytest.mark.parametrize("rows", [100, 40_000])
def test_a_late_gap_costs_long_integers_no_digits(dtype, rows):
    steps = np.arange(rows) % 9
    frame = pd.DataFrame({"t": pd.Series(2**61 + steps).astype(dtype)})
    frame.iloc[77] = np.nan
    assert_allclose(pcakit.cov(frame, missing="drop"), np.delete(steps, 77).var(ddof=1))


@pytest.mark.parametrize("name", ["float8_e5m2", "float8_e4m3fn", "bfloat16", "int4"])
def test_types_of_other_libraries(name):
    X = (WHOLE / 15).astype(getattr(pytest.importorskip("ml_dtypes"), name))
    exact = X.astype(float if name == "int4" else np.float32)
    pca = PCA(2).fit(exact)
    for rows, same in ((X, exact), (pd.DataFrame(X), pd.DataFrame(dict(enumerate(exact.T))))):
        assert_allclose(PCA(2).fit(rows).components_, PCA(2).fit(same).components_, strict=True)
        assert_allclose(pca.transform(rows), pca.transform(exact), atol=1e-6, strict=True)


def test_masked_rows_in_a_list():
    X = with_gap("masked")
    for rows in (list(X), [X[0].data, *X[1:]], tuple(X)):
        assert PCA(missing="drop").fit(rows).report_.rows_dropped == 3
    with pytest.raises(NonFiniteError, match="first at row 17"):
        LinearRegression().fit(WHOLE, list(X[:, 3:4]))


@pytest.mark.parametrize("shape", [(30, 6, 6), (3, 20, 7)])
def test_a_list_of_images_is_not_a_stream(shape):
    images = list(np.random.default_rng(0).random(shape))
    for call in (PCA().fit, PCA().fit(iter(images)).transform, Moments):
        with pytest.raises(ValueError, match=r"three dimensions.*\[\(batch,\) for batch in X\]"):
            call(images)
    batches = [(batch,) for batch in images]
    scores = np.vstack(list(PCA(2).fit_transform(batches)))
    assert_allclose(scores, PCA(2).fit_transform(np.vstack(images)), atol=1e-9)


def test_a_list_of_tall_arrays_or_of_slices_is_a_stream():
    X = np.random.default_rng(0).random((120, 6))
    for batches in (np.split(X, 20), [part.copy() for part in np.split(X, 3)]):
        assert PCA().fit(batches).n_samples_ == 120


def test_an_arrow_column_that_was_an_index():
    file = io.BytesIO()
    FRAME[["c0", "c1", "c2"]].set_index("c2").to_parquet(file)
    table = pq.read_table(file)
    assert list(pcakit.cov(table)) == ["c0", "c1"]
    assert list(pcakit.cov(table.select(["c2", "c0"]))) == ["c2", "c0"]
    fewer = table.drop_columns(["c1"])
    assert_allclose(pcakit.cov(fewer), [[WHOLE[:, 0].var(ddof=1)]])
    assert list(pcakit.cov(fewer.append_column("new", table["c1"]))) == ["c0", "new"]
    expected = LinearRegression().fit(WHOLE[:, :2], WHOLE[:, 2]).coef_
    for rows in (table, table.to_reader()):
        assert_allclose(LinearRegression().fit(rows, "c2").coef_, expected)
    assert list(pcakit.cov(FORMS["arrow"].drop_columns(["c0"]))) == NAMES[1:]


@pytest.mark.parametrize("dummy", [bool, float, "uint8"])
@pytest.mark.parametrize("dense", ["f8", "f4", "Int64", "long"])
def test_a_mostly_sparse_frame_stays_sparse(dummy, dense):
    rng = np.random.default_rng(0)
    x, level = pd.Series(rng.integers(0, 50, 3000)), rng.integers(0, 60, 3000)
    plain = pd.get_dummies(level, drop_first=True, dtype=float).assign(x=x)
    frame = pd.get_dummies(level, drop_first=True, dtype=dummy, sparse=True)
    frame["x"] = x + 2**60 if dense == "long" else x.astype(dense)
    assert as_table(frame).sparse
    assert_allclose(pcakit.cov(frame), pcakit.cov(plain), atol=1e-12)
    if dense == "Int64":
        frame.loc[5, "x"] = pd.NA
        with pytest.raises(NonFiniteError, match="column 'x', first at row 5"):
            pcakit.cov(frame)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_float32_predictions_survive_cancelling_coefficients(form):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 500))
    X = np.column_stack([a, a + 2e-5 * b]).astype(np.float32)
    model = LinearRegression().fit(X, b)
    predictions = model.predict(form(X))
    assert predictions.dtype == np.float32
    assert_allclose(predictions, model.predict(X.astype(float)), rtol=1e-7)
