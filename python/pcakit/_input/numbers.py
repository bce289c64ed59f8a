"""Columns of any type as arrays of real numbers, with NaN for missing values."""

from __future__ import annotations

import decimal
import numbers
import sys
from typing import Any

import numpy as np

from .._base import Array
from .tensors import without_torch

#: The `dtype.num` of each type that the core reads. Other libraries' types may share their `kind`.
REAL_TYPES = frozenset(np.dtype(code).num for code in "?bBhHiIlLqQefdg")
#: float64 holds every integer of smaller magnitude exactly.
EXACT_INTEGERS = 2**53


def with_nan(values: Array, missing: Array) -> Array:
    """A copy with NaN where `missing`, in a type that holds the rest exactly."""
    dtype: Any = values.dtype if values.dtype.kind == "f" else np.float64
    if values.dtype.kind in "iu" and np.any(
        np.abs(values.astype(float)) >= EXACT_INTEGERS, where=~missing
    ):
        dtype = np.longdouble
    result = values.astype(dtype)
    result[missing] = np.nan
    return result


def real_values(array: Array) -> Array | None:
    """The array as real numbers, or None if it holds anything else. Copies only if it must."""
    missing = None
    if type(array) is not np.ndarray:
        if hasattr(array, "mask") and np.ma.is_masked(array):
            missing = np.ma.getmaskarray(array)
        array = np.asarray(array)
    if array.dtype.kind == "O":
        return _from_objects(array if missing is None else np.where(missing, None, array))  # type: ignore[call-overload]
    if array.dtype.num not in REAL_TYPES:
        # bfloat16, 4-bit integers and the like take the first type that holds them exactly.
        if not (exact := [t for t in ("i1", "f4", "f8") if np.can_cast(array.dtype, t)]):
            return None
        array = array.astype(exact[0])
    return array if missing is None else with_nan(array, missing)


def stacked(rows: Any, name: str) -> Array:
    """A sequence of numbers, lists, arrays or tensors as one array, which may hold objects."""
    listed = rows if isinstance(rows, (list, tuple)) else ()
    kinds = set(map(type, listed))
    if any(hasattr(kind, "__torch_function__") for kind in kinds):
        rows = [without_torch(row, name) for row in rows]
    masked = any(issubclass(kind, np.ndarray) and hasattr(kind, "mask") for kind in kinds)
    try:
        array = np.ma.stack(rows) if masked else np.asanyarray(rows)
    except ValueError as error:
        sizes = [len(row) if hasattr(row, "__len__") else 1 for row in listed]
        odd = next((i for i, size in enumerate(sizes) if size != sizes[0]), None)
        place = "" if odd is None else f", first at row {odd}"
        raise ValueError(f"the rows of {name} have different lengths{place}") from error
    # One text cell would turn every number into text.
    return np.array(rows, dtype=object) if array.dtype.kind in "US" else array


def _from_objects(array: Array) -> Array | None:
    cells = array.ravel().tolist()
    blanks = {type(None), type(getattr(sys.modules.get("pandas"), "NA", None))}
    kinds = set(map(type, cells)) - blanks
    if not all(issubclass(kind, (numbers.Real, decimal.Decimal, np.bool_)) for kind in kinds):
        return None
    # A NaN is a gap too, and must not turn a column of long integers into floats.
    gaps = [type(cell) in blanks or (isinstance(cell, float) and cell != cell) for cell in cells]
    missing = np.array(gaps, dtype=bool)
    values = np.array([0 if gap else cell for cell, gap in zip(cells, gaps, strict=True)])
    if values.dtype.kind == "O":  # decimals, fractions or integers past 64 bits
        values = values.astype(np.longdouble if kinds == {int} else float)
    return (with_nan(values, missing) if missing.any() else values).reshape(array.shape)
