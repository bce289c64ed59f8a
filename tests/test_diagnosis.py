"""Columns that are not numbers, and files that read_csv misread."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reference import factors

from pcakit import PCA, NonNumericError


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["red", "green"] * 5, "'odd': text.*get_dummies"),
        (pd.Categorical(["1", "2"] * 5), "'odd': categories"),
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
        ("a;b\n" + "1,5;2,5\n2,5;3,75\n" * 5, "sep=';'.*decimal=','"),
        ("Survey of 2020,,\na,b,c\n" + "1,2,3\n" * 9, "title above"),
        ("Survey of 2020\na,b,c\n" + "1,2,3\n" * 9, "title above"),
        (",a,b\n" + "".join(f"{i},{i % 3},{i % 4}\n" for i in range(9)), "index_col=0"),
        ("2.5,-1.25\n" + "1,0\n3,-2\n" * 5, "header=None"),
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
        ("grus_pca.csv", {}, "header=None"),
    ],
)
def test_misread_public_files(data, name, options, message):
    with pytest.raises(ValueError, match=message):
        PCA().fit(pd.read_csv(data / name, **options))
