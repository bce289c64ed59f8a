"""The CSR and CSC matrices of a backed AnnData, in HDF5 or zarr."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._base import Array
from .on_disk import BlockRows
from .stored_matrix import StoredMatrix
from .stored_reader import read_runs

#: Passing over this many entries takes about as long as starting another read of the file.
_SHORT_GAP = 1 << 13
#: One read that serves several columns has at most this many entries.
_LONGEST_READ = 1 << 22


def _inconsistent() -> ValueError:
    return ValueError("the sparse matrix is inconsistent: its indices do not fit its shape")


class _StoredSparse(StoredMatrix):
    @functools.cached_property
    def _entries(self) -> tuple[Any, Any]:
        """The values and the indices, on disk."""
        return self.X.group["data"], self.X.group["indices"]

    @functools.cached_property
    def _starts(self) -> Array:
        starts = np.asarray(self.X.group["indptr"][:], np.int64)
        count = self._height if self.X.format == "csr" else self._width
        ordered = len(starts) == count + 1 and starts[0] == 0 and (np.diff(starts) >= 0).all()
        if not ordered or starts[-1] > min(array.shape[0] for array in self._entries):
            raise _inconsistent()
        return starts

    def _block_count(self, rows_for: BlockRows) -> int:
        entry_bytes = sum(array.dtype.itemsize for array in self._entries)
        row_bytes = self._starts.itemsize + entry_bytes * int(self._starts[-1]) / self._height
        return -(-self._height // rows_for(self._width, row_bytes))

    def _matrix(self, values: Array, indices: Array, starts: Array, rows: int) -> Any:
        if starts[-1] <= np.iinfo(np.int32).max and indices.dtype == np.int32:
            starts = starts.astype(np.int32)  # or else the indices would be widened to match
        if values.dtype.char == "e":  # which SciPy's matrices do not hold
            values = values.astype(np.float32)
        kind = sparse.csr_array if self.X.format == "csr" else sparse.csc_array
        return kind((values, indices, starts), (rows, self._width))


class StoredCsr(_StoredSparse):
    def edges(self, rows_for: BlockRows) -> list[int]:
        """Blocks are equal in size and not in rows, as some runs of rows may be far fuller."""
        sizes = self._starts + np.arange(self._height + 1)
        marks = np.linspace(0, sizes[-1], self._block_count(rows_for) + 1)
        return np.unique(np.searchsorted(sizes, marks)).tolist()  # type: ignore[no-any-return]

    def read_blocks(self, edges: list[int], numbers: Sequence[int]) -> Iterator[Any]:
        blocks = [self._starts[edges[i] : edges[i + 1] + 1] for i in numbers]
        runs = [(int(starts[0]), int(starts[-1])) for starts in blocks]
        entries = (read_runs(array, runs) for array in self._entries)
        for starts, values, indices in zip(blocks, *entries, strict=True):
            yield self._matrix(values, indices, starts - starts[0], len(starts) - 1)


class StoredCsc(_StoredSparse):
    """A block is a piece of each column. One pass over the indices finds where the pieces are."""

    _located: tuple[list[int], Array, Array] | None = None

    def edges(self, rows_for: BlockRows) -> list[int]:
        count = self._block_count(rows_for)
        return [i * self._height // count for i in range(count + 1)]

    def read_blocks(self, edges: list[int], numbers: Sequence[int]) -> Iterator[Any]:
        if self._located is None or self._located[0] != edges:
            self._located = edges, *self._locate(edges)
        _, above, ordered = self._located
        for i in numbers:
            yield self._block(edges[i], edges[i + 1], above[i], above[i + 1], ordered)

    def _locate(self, edges: list[int]) -> tuple[Array, Array]:
        """How many entries of each column are above each edge, and which columns are sorted."""
        above = np.empty((len(edges), self._width), np.int64)
        ordered = np.empty(self._width, bool)
        on_disk = self._entries[1]
        bounds = np.array(edges, np.result_type(on_disk.dtype, np.min_scalar_type(-edges[-1] - 1)))
        for j, rows in enumerate(_pieces(on_disk, self._starts[:-1], self._starts[1:])):
            ordered[j] = (rows[1:] >= rows[:-1]).all()
            above[:, j] = (rows if ordered[j] else np.sort(rows)).searchsorted(bounds)
        if above[0].any() or (above[-1] != np.diff(self._starts)).any():
            raise _inconsistent()
        return above, ordered

    def _block(self, top: int, bottom: int, before: Array, until: Array, ordered: Array) -> Any:
        # The block's entries may be anywhere in a column that is not sorted.
        firsts = self._starts[:-1] + np.where(ordered, before, 0)
        ends = np.where(ordered, self._starts[:-1] + until, self._starts[1:])
        starts = np.append(0, np.cumsum(until - before))
        values, indices = (np.empty(starts[-1], array.dtype) for array in self._entries)
        pieces = (_pieces(array, firsts, ends) for array in self._entries)
        for j, (numbers, rows) in enumerate(zip(*pieces, strict=True)):
            inside = slice(None) if ordered[j] else (top <= rows) & (rows < bottom)
            values[starts[j] : starts[j + 1]] = numbers[inside]
            indices[starts[j] : starts[j + 1]] = rows[inside] - top
        return self._matrix(values, indices, starts, bottom - top)


def _pieces(array: Any, firsts: Array, ends: Array) -> Iterator[Array]:
    """array[first:end] for ascending ranges. Those that are close together share one read."""
    # A compressed chunk is inflated whole, so nothing is saved by skipping less than one.
    gap = max(_SHORT_GAP, array.chunks[0] if array.chunks else 0)
    ranges, done = list(zip(firsts.tolist(), ends.tolist(), strict=True)), 0
    while done < len(ranges):
        (first, end), until = ranges[done], done + 1
        while (
            until < len(ranges)
            and ranges[until][0] - end <= gap
            and ranges[until][1] - first <= _LONGEST_READ
        ):
            end, until = ranges[until][1], until + 1
        span = array[first:end]
        yield from (span[a - first : b - first] for a, b in ranges[done:until])
        done = until
