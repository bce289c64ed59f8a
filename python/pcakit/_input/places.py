"""Saying where in a source an error is."""

from __future__ import annotations

import re

from .._base import NonFiniteError

#: Where a batch is: in words, or as the position of its first row among all of the source's.
Place = str | int

_ROW = re.compile(r"(?<=first at row )\d+")


def is_about_rows(error: ValueError) -> bool:
    return isinstance(error, NonFiniteError) or bool(_ROW.search(str(error)))


def placed(error: ValueError, place: Place) -> ValueError:
    """An error about the rows of one batch, in the terms of the whole source."""
    top = 0 if isinstance(place, str) else place
    message, rows_named = _ROW.subn(lambda row: str(top + int(row[0])), str(error))
    if isinstance(place, str):
        message = f"{place}: {message}"
    elif top and not rows_named:
        message = f"from row {top}: {message}"
    if isinstance(error, NonFiniteError):
        return NonFiniteError(top + error.row, error.column, error.is_nan, message)
    return type(error)(message)
