"""Why a table is not numeric, and the marks that a misread CSV file leaves on a frame."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._errors import NonNumericError
from .labels import listing
from .table import Table

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_COMMA_NUMBER = re.compile(r"\s*[-+]?[\d. ]*\d(,\d+)+(\.\d+)?\s*")
_SEPARATORS = ";\t|"


class Rejected(NamedTuple):
    """A column that is not numeric."""

    label: Hashable
    kind: str  # the name of its type
    cells: list[Any]  # the first few hundred


def not_numeric(columns: Sequence[Rejected], name: str) -> NonNumericError:
    groups: dict[str, list[Hashable]] = {}
    for column in columns:
        groups.setdefault(_advice(column), []).append(column.label)
    lines = [f"{listing(labels)}: {advice}" for advice, labels in groups.items()]
    rest = [f"and {len(lines) - 6} more"] if len(lines) > 6 else []
    return NonNumericError(
        "\n  ".join([f"{name} has columns that are not real numbers:", *lines[:6], *rest])
    )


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
        return "categories. Encode them, as with pd.get_dummies(X, drop_first=True), or drop them"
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
            "text with commas in numbers, like 2,6. Pass decimal=',' or thousands=',' to read_csv"
        )
    if (
        len(words) <= 3
        and words[-1] in texts[:4]
        and any(c.isalpha() for c in words[-1])
        and cells > 6
    ):
        return (
            "text at the top, then numbers. For a title above the header or units below it, pass "
            "skiprows= or header= to read_csv; for a mark of missing values, na_values="
        )
    if 2 * len(words) < cells:
        return (
            f"numbers mixed with text like {words[0]!r}. Pass na_values= to read_csv, or clean them"
        )
    return (
        "text. Drop it, as with X.select_dtypes('number'), or encode it with pd.get_dummies. If "
        "the file has a title above its header, pass skiprows= to read_csv"
    )


def reject_misread(table: Table) -> None:
    """Raise if numeric columns show that a file was read wrongly, which would change the result."""
    labels = table.columns.labels
    if not labels or not isinstance(first := labels[0], str) or table.rows < 4:
        return
    if len(labels) == 1 and ";" in first and (advice := _separator_advice(first)):
        raise ValueError(f"X has one column, {first!r}: {advice}. If it is right, rename it")
    if first in ("Unnamed: 0", ""):
        values = table.take_columns([0]).to_doubles()[:, 0]
        if (values == np.round(values)).all() and len(np.unique(values)) == len(values):
            raise ValueError(
                f"column {first!r} looks like the row numbers of a saved frame. Pass index_col=0 "
                "to read_csv, or drop it. If it is data, rename it"
            )
    if _NUMBER.fullmatch(first) and _labels_are_a_row(table, labels):
        raise ValueError(
            f"the column labels {listing(labels, 4)} look like a row of the data. If the file has "
            "no header, pass header=None to read_csv. If they are labels, rename them"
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
    head = table.take_rows(slice(0, 1000)).to_doubles()
    low, high = np.fmin.reduce(head), np.fmax.reduce(head)
    return bool(((row >= 2 * low - high) & (row <= 2 * high - low)).all())
