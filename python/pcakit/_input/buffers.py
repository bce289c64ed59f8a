"""Room for the rows of one part of a Table, batch after batch."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._base import Array
from .codes import Codes, translated
from .table import Part

#: A sparse buffer has room for rows that are this many times as full as its first ones.
_SPARE_ENTRIES = 1.25


def bytes_of(part: Part) -> int:
    if isinstance(part, list):
        return sum(chunk.nbytes for chunk in part)
    if isinstance(part, np.ndarray):
        return part.nbytes
    if isinstance(part, Codes):
        return part.values.nbytes
    return int(part.data.nbytes + part.indices.nbytes + part.indptr.nbytes)


def buffer_for(part: Part, rows: int) -> DenseBuffer | SparseBuffer | CodesBuffer:
    """Room for this many rows like those of `part`. Memory is taken only as it is filled."""
    if isinstance(part, Codes):
        return CodesBuffer(rows)
    is_dense = isinstance(part, (list, np.ndarray))
    return DenseBuffer(part, rows) if is_dense else SparseBuffer(part, rows)


def _chunks(part: Part) -> list[Array]:
    return part if isinstance(part, list) else [part]


class DenseBuffer:
    """For a 2-D array, or one column in chunks. It keeps the type and the order in memory."""

    def __init__(self, part: Part, rows: int) -> None:
        first = _chunks(part)[0]
        by_columns = first.ndim == 2 and abs(first.strides[0]) < abs(first.strides[1])
        order: Any = "F" if by_columns and len(first) > 1 else "C"
        self._values = np.empty((rows, *first.shape[1:]), np.result_type(*_chunks(part)), order)
        self.rows = 0

    def has_room_for(self, part: Part) -> bool:
        if not isinstance(part, (list, np.ndarray)):
            return False
        values, chunks = self._values, _chunks(part)
        return (
            chunks[0].shape[1:] == values.shape[1:]
            and np.result_type(*chunks) == values.dtype
            and self.rows + sum(map(len, chunks)) <= len(values)
        )

    def append(self, part: Part) -> None:
        for chunk in _chunks(part):
            self._values[self.rows : self.rows + len(chunk)] = chunk
            self.rows += len(chunk)

    def part(self) -> Part:
        values = self._values[: self.rows]
        return [values] if values.ndim == 1 else values


class CodesBuffer:
    """For one factor. It gives each category the next code when it first meets it."""

    def __init__(self, rows: int) -> None:
        self._values = np.empty(rows, np.int32)
        self._codes: dict[Hashable, int] = {}
        self.rows = 0

    def has_room_for(self, part: Part) -> bool:
        return isinstance(part, Codes) and self.rows + len(part.values) <= len(self._values)

    def append(self, part: Part) -> None:
        codes, end = self._codes, self.rows + len(part.values)
        places = [codes.setdefault(category, len(codes)) for category in part.categories]
        self._values[self.rows : end] = translated(part.values, places)
        self.rows = end

    def part(self) -> Part:
        categories = tuple(self._codes)
        return Codes.declared(self._values[: self.rows], categories, categories)


class SparseBuffer:
    """For CSR matrices whose indices have been checked."""

    def __init__(self, part: Part, rows: int) -> None:
        entries = int(_SPARE_ENTRIES * rows * (part.nnz + 1) / part.shape[0])
        self._type, self._width = type(part), part.shape[1]
        positions = np.int32 if max(entries, self._width) < 2**31 else np.int64
        self._values, self._indices = np.empty(entries, part.dtype), np.empty(entries, positions)
        self._starts = np.zeros(rows + 1, positions)
        self.rows = 0

    def has_room_for(self, part: Part) -> bool:
        return bool(
            type(part) is self._type
            and (part.dtype, part.shape[1]) == (self._values.dtype, self._width)
            and self.rows + part.shape[0] < len(self._starts)
            and int(self._starts[self.rows]) + part.nnz <= len(self._values)
        )

    def append(self, part: Part) -> None:
        first, count, top = int(self._starts[self.rows]), part.nnz, self.rows + 1
        self._values[first : first + count] = part.data[:count]
        self._indices[first : first + count] = part.indices[:count]
        self._starts[top : top + part.shape[0]] = part.indptr[1:] + first
        self.rows += part.shape[0]

    def part(self) -> Part:
        # The constructor would copy arrays that fill under half of their buffers.
        matrix, end = self._type((self.rows, self._width)), self._starts[self.rows]
        matrix.data, matrix.indices = self._values[:end], self._indices[:end]
        matrix.indptr = self._starts[: self.rows + 1]
        return matrix
