"""Matrices on disk, of which any run of rows can be read: h5py and zarr arrays among them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._base import Array, Data, is_integer
from .convert import as_table
from .kinds import is_sparse
from .on_disk import BlockRows, OnDisk
from .stored_reader import read_runs

#: A block may grow to this many bytes, so that it holds whole chunks and none is inflated twice.
_MOST_BYTES = 256 << 20


class StoredMatrix(OnDisk):
    """X, or its rows and columns at these positions. Those of the rows must ascend."""

    shape: tuple[int, int]

    def __init__(self, X: Data, rows: Array | None = None, columns: Array | None = None) -> None:
        self.X, self._rows, self._columns = X, rows, columns
        self._height = int(X.shape[0])
        self._width = int(X.shape[1]) if len(X.shape) == 2 else _record_width(X.dtype)
        self.shape = (
            self._height if rows is None else len(rows),
            self._width if columns is None else len(columns),
        )

    def edges(self, rows_for: BlockRows) -> list[int]:
        """The first row of each block of X, and then the number of rows."""
        raise NotImplementedError

    def read_blocks(self, edges: list[int], numbers: Sequence[int]) -> Iterator[Any]:
        """These among the blocks that have these edges."""
        raise NotImplementedError

    def blocks(self, rows_for: BlockRows) -> Iterator[Any]:
        if 0 in self.shape:
            yield np.empty(self.shape, float if self.X.dtype.names else self.X.dtype)
            return
        edges = self.edges(rows_for)
        if self._rows is None:
            chosen = dict.fromkeys(range(len(edges) - 1))
        else:
            spans = enumerate(itertools.pairwise(np.searchsorted(self._rows, edges)))
            chosen = {i: self._rows[a:b] - edges[i] for i, (a, b) in spans if a < b}
        for rows, block in zip(chosen.values(), self.read_blocks(edges, list(chosen)), strict=True):
            if is_sparse(block) and (rows is not None or self._columns is not None):
                block = as_table(block).by_rows().parts[0]  # checked, as SciPy trusts its indices
            block = block if rows is None else block[rows]
            yield block if self._columns is None else block[:, self._columns]


class StoredArray(StoredMatrix):
    def edges(self, rows_for: BlockRows) -> list[int]:
        cells = self._width if len(self.X.shape) == 2 else 1
        row_bytes = cells * np.dtype(self.X.dtype).itemsize
        step, chunk = rows_for(self._width, row_bytes), _chunk_rows(self.X)
        if chunk <= step:
            step -= step % chunk
        else:  # a chunk is a block, or as few equal blocks as memory allows
            pieces = -(-chunk * row_bytes // _MOST_BYTES)
            step = max(step, -(-chunk // pieces))
        return [*range(0, self._height, step), self._height]

    def read_blocks(self, edges: list[int], numbers: Sequence[int]) -> Iterator[Any]:
        return read_runs(self.X, [(edges[i], edges[i + 1]) for i in numbers])


def _record_width(dtype: Any) -> int:
    return sum(math.prod(dtype[name].shape) for name in dtype.names)


def _chunk_rows(X: Any) -> int:
    chunks = getattr(X, "encoding", {}).get("preferred_chunks")  # of a variable of xarray's
    rows = chunks.get(X.dims[0]) if chunks else X.chunks and X.chunks[0]
    return int(rows) if is_integer(rows) else 1
