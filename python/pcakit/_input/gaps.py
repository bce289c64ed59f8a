"""What users are told about missing values and infinities."""

from __future__ import annotations

import numpy as np

from .._base import NonFiniteError, warn
from .table import Table


def explain(
    table: Table, error: NonFiniteError, name: str = "X", first_column: int = 0
) -> NonFiniteError:
    """`error` with labels and advice. The core counted the table's columns from `first_column`."""
    row, j = error.row, error.column - first_column
    if row == 0 and error.is_nan:
        reject_empty_columns(table, name)
    place = f"first at row {row}"
    if name == "X" or table.columns.width > 1:
        place = f"in column {table.columns.keys()[j]!r}, {place}"
    if table.index is not None and str(label := table.index[row]) != str(row):
        place += f" (index {label})"
    message = f"{name} has an infinity {place}; replace or remove it"
    if error.is_nan:
        message = (
            f"{name} has a missing value (NaN) {place}; fill it in, or pass missing='drop' to "
            "leave such rows out"
        )
    return NonFiniteError(row, j, error.is_nan, message)


def reject_empty_columns(table: Table, name: str = "X") -> None:
    if table.rows < 2 or table.sparse or not table.parts:
        return
    gaps = np.isnan(table.take_rows(slice(0, 1)).to_doubles())[0]
    for j in np.flatnonzero(gaps).tolist():
        if np.isnan(table.take_columns([j]).to_doubles()).all():
            label, advice = table.columns.keys()[j], "fill it in, or fit without it"
            if table.index is not None and gaps[j:].all():
                advice = (
                    "if the file's rows end in a separator and its header does not, every "
                    f"column is shifted, so pass index_col=False to read_csv. If not, {advice}"
                )
            message = (
                f"{name} has an empty column {label!r}, missing (NaN) in all of these "
                f"{table.rows:,} rows; {advice}"
            )
            raise NonFiniteError(0, j, True, message) from None


def mostly_dropped(dropped: int, kept: int) -> bool:
    return dropped > kept


def warn_if_mostly_dropped(dropped: int, kept: int) -> None:
    if mostly_dropped(dropped, kept):
        warn(
            f"missing='drop' left out {dropped:,} of {dropped + kept:,} rows, so the result may "
            "not represent the data. See whether a few columns hold most of the gaps",
            UserWarning,
        )
