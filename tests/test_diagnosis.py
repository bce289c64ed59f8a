"""Columns that are not numbers, and files that read_csv misread."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reference import factors

import pcakit
from pcakit import PCA, PCR, LinearRegression, Moments, NonNumericError


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["red", "green"] * 5, "'odd': text.*a factor with X"),
        (pd.date_range("2020", periods=10), "'odd': dates"),
        (np.arange(10) * 1j, "'odd': Complex"),
        (["2,6", "11,9"] * 5, "decimal=','"),
        (["1", "2"] * 5, "pd.to_numeric"),
        (["1", "2", "3", "4", "?"] * 2, r"text like '\?'.*na_values"),
    ],
)
def test_columns_that_are_not_numbers(column, message):
    frame = pd.DataFrame({"fine": np.arange(10.0), "odd": column})
    for X in (frame, *([] if "Complex" in message else [pa.table(frame), pl.from_pandas(frame)])):
        with pytest.raises(NonNumericError, match=message):
            PCA().fit(X)


def test_an_empty_column_is_called_that():
    for missing in ("raise", "drop"):
        with pytest.raises(ValueError, match="empty column 'blank'"):
            PCA(missing=missing).fit(pd.DataFrame(factors(20, 3)).assign(blank=np.nan))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b;c\n" + "1.5;2;3\n" * 9, "sep=';'"),
        ("a\tb\n" + "1.5\t2\n" * 9, r"sep='\\t'"),
        ("Survey of 2020,,\na,b,c\n" + "1,2,3\n" * 9, "title above"),
        ("Survey of 2020\na,b,c\n" + "1,2,3\n" * 9, "title above"),
        ("a,b,c\n" + "".join(f"{i / 2},{i},{i % 4},\n" for i in range(9)), "index_col=False"),
    ],
)
def test_misread_files(text, message):
    with pytest.raises(ValueError, match=message):
        PCA().fit(pd.read_csv(io.StringIO(text)))


@pytest.mark.parametrize(
    "labels", [["0", "1", "2"], ["0.5", "1.0", "1.5"], ["900.5", "100.5", "300.5"]]
)
def test_numeric_labels_are_not_mistaken_for_data(labels):
    assert PCA().fit(pd.DataFrame(factors(50, 3), columns=labels)).n_features_in_ == 3


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("winequality-red.csv", {}, "sep=';'"),
        ("AirQualityUCI.csv", {}, "sep=';'"),
        ("AirQualityUCI.csv", {"sep": ";"}, "decimal=','"),
        (
            "AirQualityUCI.csv",
            {"sep": ";", "decimal": ",", "usecols": range(2, 17)},
            "empty column 'Unnamed: 15'",
        ),
    ],
)
def test_misread_public_files(data, name, options, message):
    with pytest.raises(ValueError, match=message):
        PCA().fit(pd.read_csv(data / name, **options))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b\n" + "".join(f"{i},{i % 3},{i % 4}\n" for i in range(9)), "index_col=0"),
        ("2.5,-1.25\n" + "1,0\n3,-2\n" * 5, "header=None"),
        ("a;b\n" + "1,5;2,5\n2,5;3,75\n" * 5, "sep=';'.*decimal=','"),
    ],
)
def test_a_numeric_frame_is_never_refused_on_a_guess(text, message):
    frame = pd.read_csv(io.StringIO(text))
    with pytest.warns(UserWarning, match=message):
        assert PCA().fit(frame).n_features_in_ == frame.shape[1]


def test_a_public_file_without_a_header(data):
    with pytest.warns(UserWarning, match="header=None"):
        PCA().fit(pd.read_csv(data / "grus_pca.csv"))


@pytest.mark.parametrize("missing", ["raise", "drop"])
@pytest.mark.parametrize("target", ["a", "c"])
def test_a_trailing_comma_is_named_wherever_the_empty_column_goes(target, missing):
    rows = "a,b,c\n" + "".join(f"{i},{i % 3},{i % 4},\n" for i in range(9))
    with pytest.raises(ValueError, match="index_col=False"):
        LinearRegression(missing=missing).fit(pd.read_csv(io.StringIO(rows)), target)


DROPPING = {
    "pca": lambda X: PCA(2, missing="drop").fit(X),
    "lanczos": lambda X: PCA(2, svd_solver="lanczos", missing="drop").fit(X),
    "linear": lambda X: LinearRegression(missing="drop").fit(X, 0),
    "pcr": lambda X: PCR(2, missing="drop").fit(X, 0),
    "partial_fit": lambda X: PCA(2, missing="drop").partial_fit(X),
    "moments": lambda X: Moments(X, missing="drop"),
    "cov": lambda X: pcakit.cov(X, missing="drop"),
    "vif": lambda X: pcakit.vif(X, missing="drop"),
}


@pytest.mark.parametrize("call", DROPPING)
@pytest.mark.parametrize(
    "form", [lambda X: X, lambda X: iter([X[:900], X[900:]]), lambda X: dd.from_pandas(X, 3)]
)
def test_dropping_most_rows_warns_once(call, form):
    frame = pd.DataFrame(factors(2000, 5))
    frame.iloc[:1000, 2] = np.nan
    DROPPING[call](form(frame))
    frame.iloc[-1, 0] = np.nan
    with pytest.warns(UserWarning, match="1,001 of 2,000 rows") as caught:
        DROPPING[call](form(frame))
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("model", [PCA(2, missing="drop"), PCR(2, missing="drop")], ids=repr)
def test_dropping_most_wide_rows_warns(model):
    X, y = factors(30, 600), np.arange(30)
    model.fit(X, y)
    X[:20, 5] = np.nan
    for call in (model.score, model.fit):
        with pytest.warns(UserWarning, match="20 of 30 rows"):
            call(X, y)
