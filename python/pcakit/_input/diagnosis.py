"""Advice on input of the wrong kind, shape or type, misread CSV files, and many dropped rows."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base import NonNumericError, warn
from .kinds import dimensions_of, exports_arrow, has_members_by_key, is_pandas, is_xarray, type_name
from .labels import listing
from .table import Table

#: The advice on a rejected column rests on this many of its first cells.
CELLS_EXAMINED = 500
#: An error lists at most this many different faults.
_MOST_FAULTS = 6
#: A title above a header, or units below it, take at most this many lines.
_HEADER_LINES = 3
#: Column labels are compared with the range of this many of the first rows.
_ROWS_EXAMINED = 1000

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_COMMA_NUMBER = re.compile(r"\s*[-+]?[\d. ]*\d(,\d+)+(\.\d+)?\s*")
_SEPARATORS = ";\t|"
_TEXT = (
    "text. Drop it, or make each column a factor with {}. If the file has a title above its "
    "header, pass skiprows= to read_csv"
)
_TEXT_BESIDE_X = "text. Compare it with one of its values, to get True and False"


def unsupported(X: Any, name: str) -> TypeError:
    taken = "an array, a tensor, a list, a Series, a frame or a column's label"
    if name == "X":
        taken = (
            "an array (NumPy, SciPy sparse, torch, xarray, h5py, zarr, Dask), a frame (pandas, "
            "polars, Arrow, DuckDB, Dask), a column of vectors, an AnnData, a pyarrow Dataset, "
            "Moments, or an iterable of batches"
        )
    advice = ""
    if has_members_by_key(X):
        advice = f". Pass one of its members, as {name}[key], or make a frame of them"
    return TypeError(f"{name} must be {taken}, not {type_name(X)}{advice}")


def wrong_dimensions(X: Any, name: str) -> ValueError:
    dimensions = dimensions_of(X)
    advice = "Reshape your data: to (-1, 1) if it is one column, or to (1, -1) if it is one row"
    if is_xarray(X):
        advice = f"If it is one column, pass {name}.expand_dims('column', axis=-1)"
        if dimensions > 2:
            stack = f"{name}.stack(column={X.dims[1:]!r})"
            advice = f"If {X.dims[0]!r} counts the observations, pass {stack}"
    elif is_pandas(X) or exports_arrow(X):
        advice = (
            f"This {type_name(X)} is one column, and does not hold vectors of numbers. Pass a "
            "frame or table that has it"
        )
    elif dimensions > 2:
        advice = f"If the first counts the observations, reshape it to (len({name}), -1)"
    return ValueError(
        f"{name} must have two dimensions, rows and columns, but has {dimensions}. {advice}"
    )


class Rejected(NamedTuple):
    """A column that is not numeric."""

    label: Hashable
    kind: str  # the name of its type
    cells: list[Any]  # the first CELLS_EXAMINED


def reject_columns(columns: Iterable[Rejected], name: str, library: str = "numpy") -> None:
    """Raise NonNumericError if there are any, with advice on each in the terms of X's library."""
    groups: dict[str, list[Hashable]] = {}
    for column in columns:
        groups.setdefault(_advice(column), []).append(column.label)
    if text := groups.pop(_TEXT, None):
        advice = _TEXT.format(_to_categories(text, library)) if name == "X" else _TEXT_BESIDE_X
        groups = {advice: text, **groups}
    lines = [f"{listing(labels)}: {advice}" for advice, labels in groups.items()]
    if len(lines) > _MOST_FAULTS:
        lines[_MOST_FAULTS:] = [f"and {len(lines) - _MOST_FAULTS} more"]
    if lines:
        heading = f"{name} has columns that are not real numbers:"
        raise NonNumericError("\n  ".join([heading, *lines]))


def _to_categories(labels: list[Hashable], library: str) -> str:
    """The call that turns these columns of X into categories."""
    if library == "polars":
        return f"X.cast(dict.fromkeys({labels!r}, pl.Categorical))"
    frame = {"pandas": "X", "pyarrow": "X.to_pandas()"}.get(library, "pd.DataFrame(X)")
    return f"{frame}.astype({dict.fromkeys(labels, 'category')!r})"


def _separator_advice(label: Hashable) -> str | None:
    for separator in _SEPARATORS:
        if isinstance(label, str) and separator in label:
            comma = ", and decimal=',' if its numbers look like 2,6" if separator == ";" else ""
            return f"split at the wrong character. Pass sep={separator!r} to read_csv{comma}"
    return None


def _advice(column: Rejected) -> str:
    kind = column.kind.lower()
    cells = [c for c in column.cells if c is not None and not (isinstance(c, float) and c != c)]
    kinds = " ".join({type(cell).__name__.lower() for cell in cells} | {kind})
    if "categor" in kind or "dictionary" in kind:
        return "categories. Compare them with one of their values, to get True and False"
    if "complex" in kinds:
        return "Complex data not supported. Pass the real and imaginary parts as separate columns"
    if any(word in kinds for word in ("date", "time", "period", "duration")):
        return "dates or times. Convert them to numbers, such as days since a start, or drop them"
    texts = [c.decode(errors="replace") if isinstance(c, bytes) else c for c in cells]
    texts = [text for text in texts if isinstance(text, str)]
    if texts and re.match(r"Unnamed: [1-9]|sep=$", str(column.label)):
        return "text with no label. If the file has a title above its header, pass skiprows="
    if texts:
        return _separator_advice(column.label) or _text_advice(texts, len(cells))
    for cell in cells:
        try:
            float(cell)
        except (TypeError, ValueError) as error:
            return f"{type(cell).__name__} objects ({error}). Give each number a column of its own"
    return f"values of type {column.kind}. Convert them to numbers, or drop them"


def _text_advice(texts: list[str], cells: int) -> str:
    words = [text for text in texts if not _NUMBER.fullmatch(text)]
    commas = [word for word in words if _COMMA_NUMBER.fullmatch(word)]
    if not words:
        return "numbers stored as text, or mixed with text further down. Use pd.to_numeric"
    if 2 * len(commas) > len(words):
        return (
            "text with commas in numbers. Pass decimal=',' to read_csv if 2,6 means 2.6, or "
            "thousands=',' if 1,200 means 1200"
        )
    if (
        len(words) <= _HEADER_LINES
        and words[-1] in texts[: _HEADER_LINES + 1]
        and any(c.isalpha() for c in words[-1])
        and cells > 2 * _HEADER_LINES
    ):
        return (
            "text at the top, then numbers. For a title above the header or units below it, pass "
            "skiprows= or header= to read_csv; for a mark of missing values, na_values="
        )
    if 2 * len(words) < cells:
        return (
            f"numbers mixed with text like {words[0]!r}. If that marks a missing value, pass "
            "na_values= to read_csv; otherwise clean them"
        )
    return _TEXT


def warn_if_misread(table: Table) -> None:
    """Warn if numeric columns look like a misread file. They may be right, so it is no error."""
    labels = table.columns.labels
    if not labels or not isinstance(first := labels[0], str) or table.rows <= _HEADER_LINES:
        return
    if len(labels) == 1 and ";" in first:
        warn(f"X has one column, {first!r}, so it may have been {_separator_advice(first)}")
    elif first in ("Unnamed: 0", ""):
        values = table.take_columns([0]).to_doubles()[:, 0]
        if (values == np.round(values)).all() and len(np.unique(values)) == len(values):
            warn(
                f"column {first!r} is used as data, but looks like the row numbers of a saved "
                "frame. If it is, pass index_col=0 to read_csv"
            )
    elif _labels_are_a_row(table, labels):
        warn(
            f"the column labels {listing(labels, 4)} look like a row of the data. If the file has "
            "no header, pass header=None to read_csv"
        )


def _labels_are_a_row(table: Table, labels: Sequence[Hashable]) -> bool:
    if not all(isinstance(label, str) and _NUMBER.fullmatch(label) for label in labels):
        return False
    row = np.array(labels, dtype=float)
    steps = np.diff(row)
    counting = ((row == np.round(row)).all() and np.ptp(row) < 2 * len(row)) or len(row) == 1
    if (counting and len(set(row)) == len(row)) or (
        len(row) > 2 and abs(np.sign(steps).sum()) == len(steps)
    ):
        return False  # positions, years or wavelengths
    head = table.take_rows(slice(0, _ROWS_EXAMINED)).to_doubles()
    low, high = np.fmin.reduce(head), np.fmax.reduce(head)
    return bool(((row >= 2 * low - high) & (row <= 2 * high - low)).all())


def warn_if_mostly_dropped(dropped: int, kept: int) -> None:
    if dropped > kept:
        warn(
            f"missing='drop' left out {dropped:,} of {dropped + kept:,} rows, so the result may "
            "not represent the data. See whether a few columns hold most of the gaps"
        )
