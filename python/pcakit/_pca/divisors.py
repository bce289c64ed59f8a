"""`scale` as a divisor for each column."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np

from .._base import Array
from .._input import Columns, as_table, is_flat, listing


def divisors_of(scale: Any, columns: Columns | None) -> Array | None:
    """The divisors in the order of the columns, if those are given; or None for True or False."""
    if isinstance(scale, (bool, np.bool_)):
        return None
    table = as_table(scale, "scale") if np.iterable(scale) and is_flat(scale) else None
    if table is None or table.columns.width != 1:
        raise ValueError(
            f"scale must be True or False, or a divisor for each column, not {reprlib.repr(scale)}"
        )
    values = table.to_doubles()[:, 0]
    if columns is None:
        return values
    if table.index is not None and columns.labels is not None:
        values = values[_positions(table.index, columns)]
    if len(values) != columns.width:
        raise ValueError(f"scale has {len(values)} divisors, but X has {columns.width} columns")
    if (bad := np.flatnonzero(~((values >= 0) & (values < np.inf)))).size:
        label, value = columns.keys()[int(bad[0])], values[bad[0]]
        raise ValueError(
            f"the divisor of column {label!r} must be positive and finite, not {value}"
        )
    return values


def _positions(index: Any, columns: Columns) -> Any:
    """Where each column's label is in the index."""
    labels = columns.to_index()
    if index.equals(labels):
        return slice(None)
    if not index.is_unique:
        raise ValueError(
            f"scale has several divisors for {listing(index[index.duplicated()].unique())}"
        )
    positions = index.get_indexer(labels)
    if (positions < 0).any():
        raise ValueError(
            f"scale has no divisor for {listing(labels[positions < 0])}. It is matched by label; "
            "only if it is in the order of the columns, pass scale.to_numpy()"
        )
    return positions
