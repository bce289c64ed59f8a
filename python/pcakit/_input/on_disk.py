"""What the sources on disk share: reading ahead, y and the weights, labels and progress."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from .._base import DEFAULT_RUN, Data, Run
from .blocks import Placed, block_rows, summarise_batches
from .convert import as_table
from .kinds import is_dask, is_flat, is_stored_array
from .labelled import with_labels
from .labels import column_keys
from .moments import LabelledMoments
from .queries import require_ordered
from .source import Source
from .table import Table

#: How many rows make a block, given their width and the bytes in each.
type BlockRows = Callable[[int, float], int]


class OnDisk(Source):
    """Rows that are read in blocks, of which two are in memory: one in use, and the next.

    A subclass defines `blocks`, and `count_rows` if it has no `shape`.
    """

    lazy = joins = True
    name = "this file"
    #: The size of a block. Those that become moments may be larger, to repay their factorisation.
    block_bytes = 64 << 20
    _passes = 0

    def blocks(self, rows_for: BlockRows) -> Iterator[Any]:
        """The rows in order, in at least one container that `as_table` takes.

        A block's memory may serve again for the next block but one.
        """
        raise NotImplementedError

    def count_rows(self) -> int:
        assert self.shape is not None
        return self.shape[0]

    def require_fixed_order(self, name: str) -> None:
        """Raise if `name`, which is y or the weights, cannot be matched to the rows by position."""

    def parts(self, y: Data, weights: Data, run: Run) -> Iterator[Placed]:
        return self._parts(y, weights, run, self._rows_for_a_pass)

    def read(self, y: Data, weights: Data, supervised: bool, run: Run) -> LabelledMoments:
        parts = self._parts(y if supervised else None, weights, run, self._rows_for_moments)
        total = summarise_batches(supervised, self.name, run.quiet, parts)
        assert total is not None
        return total

    def map(self, function: Callable[[Any], Any]) -> Any:
        """Not lazy: results are far smaller than the rows as a rule, so they come as one."""
        return self.joined(lambda batch: function(batch.x), None, DEFAULT_RUN)

    def _rows_for_a_pass(self, width: int, row_bytes: float) -> int:
        return int(self.block_bytes / max(row_bytes, 1)) + 1

    def _rows_for_moments(self, width: int, row_bytes: float) -> int:
        return max(block_rows(width, row_bytes), self._rows_for_a_pass(width, row_bytes))

    def _parts(self, y: Data, weights: Data, run: Run, rows_for: BlockRows) -> Iterator[Placed]:
        beside = self._beside(y, "y"), self._beside(weights, "sample_weight")
        total = self.count_rows() if run.progress else 0
        self._passes += 1
        for rows, members in _read_ahead(self._with_rows(rows_for, beside)):
            yield rows.start, *members
            if run.progress and total:
                run.progress(self._passes, rows.stop / total)

    def _with_rows(
        self, rows_for: BlockRows, beside: tuple[Callable[[slice], Data], ...]
    ) -> Iterator[tuple[slice, Any]]:
        """Where each block is, and its X, y and weights."""
        top = 0
        for block in self.blocks(rows_for):
            rows = slice(top, top + block.shape[0])
            if self.columns is not None:
                index = None if self.index is None else self.index[rows]
                block = with_labels(as_table(block), self.columns, index)
            yield rows, (block, *(take(rows) for take in beside))
            top = rows.stop

    def _beside(self, value: Data, name: str) -> Callable[[slice], Data]:
        """What gives y or the weights for some rows. Labels and numbers serve for any rows."""
        if value is None or isinstance(value, numbers.Real) or column_keys(value) is not None:
            return lambda rows: value
        self.require_fixed_order(name)
        if is_stored_array(value) and value.shape:
            count, take = value.shape[0], value.__getitem__
        else:
            count, take = _in_memory(value, name, self.X)
        if count != (expected := self.count_rows()):
            raise ValueError(f"X has {expected} rows, but {name} has {count}")
        return take  # type: ignore[no-any-return]


class _Column(Table):
    """Rows of a y that has one dimension, as its predictions then do."""

    __slots__ = ()

    @property
    def shape(self) -> tuple[int]:
        return (self.rows,)


def _in_memory(value: Data, name: str, X: Data) -> tuple[int, Callable[[slice], Table]]:
    if is_dask(value):
        from .partitions import collect

        value = collect(X, value)[1]
    require_ordered(name, value)
    table, flat = as_table(value, name), is_flat(value)

    def take(rows: slice) -> Table:
        some = table.take_rows(rows)
        return _Column(some.parts, some.columns, some.index) if flat else some

    return table.rows, take


def _read_ahead[T](items: Iterator[T]) -> Iterator[T]:
    """The same items. Each is produced in another thread, while the one before it is in use."""

    def start() -> Future[T | None]:
        # The thread ends with its item, so none is left behind by an error or an interrupt.
        pool = ThreadPoolExecutor(1, "pcakit-reader")
        future = pool.submit(next, items, None)
        pool.shutdown(wait=False)
        return future

    coming = start()
    while (item := coming.result()) is not None:
        coming = start()
        yield item
