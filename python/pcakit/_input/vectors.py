"""Columns whose cells are vectors of one length, as embeddings are stored."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from .._base import Array, import_extra, pd
from .kinds import is_tensor
from .labels import Columns
from .numbers import real_values, stacked, with_nan
from .table import Part


class Vectors(NamedTuple):
    """One column of a frame, which counts as all the columns of `values`."""

    values: Array


def spread_vectors(parts: list[Part], given: Columns) -> tuple[list[Part], Columns]:
    """The parts of a frame with their Vectors as matrices, and the columns that they then have."""
    if not any(type(part) is Vectors for part in parts):
        return parts, given
    spread = [part.values if type(part) is Vectors else part for part in parts]
    if given.labels is None:
        return spread, Columns(spread[0].shape[1])
    labels: list[Hashable] = []
    done = 0
    for part in parts:
        own = given.labels[done : done + (part.shape[1] if isinstance(part, np.ndarray) else 1)]
        labels += _element_labels(own[0], part.values.shape[1]) if type(part) is Vectors else own
        done += len(own)
    return spread, given._replace(width=len(labels), labels=labels)


@functools.lru_cache(maxsize=16, typed=True)  # every batch of a stream asks again
def _element_labels(label: Hashable, count: int) -> tuple[Hashable, ...]:
    if isinstance(label, tuple) and label:  # of a MultiIndex
        return tuple((*label[:-1], f"{label[-1]}[{i}]") for i in range(count))
    return tuple(f"{label}[{i}]" for i in range(count))


def with_elements(keys: list[Hashable], columns: Columns) -> list[Hashable]:
    """The keys, with the label of any column of vectors replaced by those of its elements."""
    found: list[Hashable] = []
    for key in keys:
        if columns.find(key) or not columns.labels:
            found.append(key)
        else:
            known = set(columns.labels)
            found += [e for e in _element_labels(key, columns.width) if e in known] or [key]
    return found


def may_hide_vectors(empty: Columns, known: Columns) -> bool:
    """Whether the columns of no rows may differ from `known` because they show no vector's length.

    Dask tries each method on such a table, and a filter may leave a partition with no rows.
    """
    labels = known.given().labels or ()
    return empty.width == 1 or any(str(label).endswith("[0]") for label in labels)


def _is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field")


def arrow_width(kind: Any) -> int | None:
    """How many numbers a cell of this Arrow type holds, or None if the type does not say."""
    kind = getattr(kind, "storage_type", kind)
    if not _is_list(kind):
        return 1
    inner = arrow_width(kind.value_type)
    return kind.list_size * inner if hasattr(kind, "list_size") and inner else None


def arrow_vectors(
    column: Any, label: Hashable, name: str, numbers: Callable[[Any], list[Array] | None]
) -> Vectors | None:
    """A chunked array of lists or tensors: a view, if it is one chunk without gaps.

    `numbers` reads a chunked array of the elements, or gives None if they are not numbers.
    """
    pa, declared = import_extra("pyarrow", "arrow"), column.type
    if not _is_list(kind := getattr(declared, "storage_type", declared)):
        return None
    chunks = [getattr(chunk, "storage", chunk) for chunk in column.chunks if len(chunk)]
    elements = pa.chunked_array([chunk.flatten() for chunk in chunks], kind.value_type)
    if hasattr(kind.value_type, "list_size"):
        inner = arrow_vectors(elements, label, name, numbers)
        pieces = inner and [inner.values]
    else:
        pieces = numbers(elements)
    if not pieces:
        return None
    missing = column.is_null().to_numpy() if column.null_count else np.zeros(len(column), bool)
    if (width := arrow_width(kind)) is None:
        lengths = [chunk.value_lengths().drop_null().to_numpy() for chunk in chunks]
        width = _common_length(np.concatenate(lengths or [[]]), missing, label, name)
        width *= arrow_width(kind.value_type) or 1
    values = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
    values = values.reshape(len(column) - column.null_count, width)
    if order := getattr(declared, "permutation", None):  # a tensor that is stored transposed
        tensors = values.reshape(-1, *declared.shape).transpose(0, *(1 + axis for axis in order))
        values = tensors.reshape(values.shape)
    return _with_missing_rows(values, missing)


def object_vectors(cells: Array, label: Hashable, name: str) -> Vectors | None:
    """A copy of a one-dimensional array of arrays, lists or tensors."""
    if not len(cells):
        return Vectors(np.empty((0, 1)))
    missing = pd.isna(cells)
    rows = cells[~missing].tolist()
    examples = dict(zip(map(type, rows), rows, strict=True)).values()
    if not rows or not all(map(_is_vector, examples)):
        return None
    _common_length(np.fromiter(map(len, rows), np.intp, len(rows)), missing, label, name)
    values = real_values(stacked(rows, name))
    return None if values is None else _with_missing_rows(values.reshape(len(rows), -1), missing)


def _is_vector(cell: Any) -> bool:
    is_array = isinstance(cell, np.ndarray) or is_tensor(cell)
    return cell.ndim > 0 if is_array else isinstance(cell, (list, tuple))


def _common_length(lengths: Array, missing: Array, label: Hashable, name: str) -> int:
    """The length of the vectors in the rows that are not `missing`. Raises if they differ."""
    if not len(missing):  # any length will do: see `may_hide_vectors`
        return 1
    column = "" if label is None else f" in column {label!r}"
    if not len(lengths):
        raise ValueError(
            f"{name} has no vector{column} in these {len(missing):,} rows, so their length is "
            "unknown. Leave the rows out, or store the vectors as lists of fixed size"
        )
    if (other := int(np.argmax(lengths != lengths[0]))) > 0:
        raise ValueError(
            f"{name} has vectors of unequal length{column}, first at row "
            f"{np.flatnonzero(~missing)[other]}: it has {lengths[other]} numbers, and the one "
            f"before it {lengths[0]}"
        )
    return int(lengths[0])


def _with_missing_rows(values: Array, missing: Array) -> Vectors:
    if not missing.any():
        return Vectors(values)
    rows = np.zeros((len(missing), values.shape[1]), values.dtype)
    rows[~missing] = values
    return Vectors(with_nan(rows, np.broadcast_to(missing[:, None], rows.shape)))
