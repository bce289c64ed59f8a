"""Dask collections: moments for each partition, merged in a tree. It imports Dask."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import dask
import numpy as np

from .._base import Array, Data, NonFiniteError, Run
from .batch import Batch, read_batch
from .blocks import Placed, block_rows, measure_batches, summarise_batches
from .kinds import is_dask
from .labels import Columns, column_keys
from .moments import LabelledMoments
from .partitions import is_dask_array, partitions_of, whole_rows
from .source import Source, Step, fold_with
from .table import Table

#: How many results one task adds.
_FAN_IN = 8
#: Short partitions share a task, but leave at least this many tasks for the workers.
_FEWEST_TASKS = 8


class DaskCollection(Source):
    lazy = True
    name = "this collection"

    def __init__(self, X: Data) -> None:
        self.X = X
        dense = is_dask_array(X) and X.ndim == 2 and isinstance(X._meta, np.ndarray)
        # A slab of whole columns is then no larger than a band of whole rows.
        self.suits_columns = dense and X.shape[0] < X.shape[1] and X.numblocks[0] <= X.numblocks[1]

    def part_run(self, run: Run) -> Run:
        return run.quiet._replace(threads=run.threads or 1)  # Dask already runs a task on each core

    def read(self, y: Data, weights: Data, supervised: bool, run: Run) -> LabelledMoments:
        run = self.part_run(run)
        summarise = functools.partial(summarise_batches, supervised, self.name, run)
        merge = functools.partial(LabelledMoments.plus, owner=self.name, run=run)
        tasks = self._tasks(summarise, y if supervised else None, weights)
        total: LabelledMoments = _sum(merge, tasks)
        return total

    def each[T](
        self, measure: Callable[[Batch], T], y: Data, weights: Data, supervised: bool, run: Run
    ) -> Iterator[T]:
        on_parts = functools.partial(_results, measure, supervised, self.name)
        for results in dask.compute(*self._tasks(on_parts, y if supervised else None, weights)):
            yield from results

    def fold[T](
        self,
        step: Step[T],
        add: Callable[[T, T], T],
        y: Data,
        weights: Data,
        supervised: bool,
        run: Run,
    ) -> T:
        on_parts = functools.partial(_fold, step, supervised, self.name)
        total: T = _sum(add, self._tasks(on_parts, y if supervised else None, weights))
        return total

    def fold_columns[T](
        self, step: Callable[[T | None, Batch, int], T], add: Callable[[T, T], T], weights: Data
    ) -> T:
        X, keys = self.X.rechunk({0: -1, 1: "auto"}), (self.columns or Columns(self.width)).keys()
        weights = weights.compute() if is_dask(weights) else weights
        task = dask.delayed(functools.partial(_fold_slab, step, weights, keys))
        slabs, firsts = X.to_delayed()[0], itertools.accumulate(X.chunks[1], initial=0)
        total: T = _sum(add, list(map(task, slabs, firsts, strict=False)))
        return total

    def _tasks(self, on_parts: Callable[[list[Placed]], Any], y: Data, weights: Data) -> list[Any]:
        """Lazy results of `on_parts`, for each partition or run of short ones."""
        X = self.X
        members = X, _cut_like(X, y, "y"), _cut_like(X, weights, "sample_weight")
        parts = partitions_of(members)
        xs, ys, ws = (parts.get(i, [member] * len(parts[0])) for i, member in enumerate(members))
        if len(ys) != len(xs) or len(ws) != len(xs):
            raise _not_beside("y" if len(ys) != len(xs) else "sample_weight")
        places = (f"in partition {i}" for i in range(len(xs)))
        batches, step = list(zip(places, xs, ys, ws, strict=True)), _partitions_per_task(X)
        task = dask.delayed(on_parts)
        return [task(batches[i : i + step]) for i in range(0, len(batches), step)]

    def map(self, function: Callable[[Any], Any]) -> Any:
        if not is_dask_array(self.X):
            return self.X.map_partitions(function, meta=function(self.X._meta))
        X, on_block = whole_rows(self.X), functools.partial(_array_of, function)
        meta = on_block(np.empty((0, *X.shape[1:]), X.dtype))
        dropped = [1] if meta.ndim == 1 else []
        chunks = (X.chunks[0], *((size,) for size in meta.shape[1:]))
        return X.map_blocks(on_block, chunks=chunks, drop_axis=dropped, meta=meta, dtype=meta.dtype)


def _partitions_per_task(X: Any) -> int:
    """As many as make a block, where their sizes are known."""
    if not is_dask_array(X) or X.ndim != 2 or np.isnan(X.shape).any():
        return 1
    rows, width = X.chunks[0], X.shape[1]
    fitting = block_rows(width, width * X.dtype.itemsize) // max(*rows, 1)
    return max(min(int(fitting), -(-len(rows) // _FEWEST_TASKS)), 1)


def _array_of(function: Callable[[Any], Any], block: Any) -> Array:
    return np.asarray(function(block))


def _cut_like(X: Any, value: Data, name: str) -> Data:
    """y or the weights, cut into X's partitions where possible. None and labels are unchanged."""
    if value is None or column_keys(value) is not None:
        return value
    if (
        is_dask_array(X)
        and not np.isnan(X.shape[0])
        and (is_dask_array(value) or not is_dask(value))
    ):
        from dask.array import asarray

        value = asarray(value)
        if value.shape[:1] != X.shape[:1]:
            rows = value.shape[0] if value.ndim else "no rows"
            raise ValueError(f"X has {X.shape[0]} rows, but {name} has {rows}")
        value = value.rechunk({0: X.chunks[0]})
    if not is_dask(value):
        raise _not_beside(name)
    return value


def _not_beside(name: str) -> ValueError:
    return ValueError(f"{name} must be a column's label, or a Dask collection partitioned as X is")


def _results[T](
    measure: Callable[[Batch], T], supervised: bool, owner: str, parts: list[Placed]
) -> list[T]:
    return list(measure_batches(measure, supervised, owner, parts))


def _fold[T](step: Step[T], supervised: bool, owner: str, parts: list[Placed]) -> T:
    return fold_with(step, lambda measure: measure_batches(measure, supervised, owner, parts))


def _fold_slab[T](
    step: Callable[[T | None, Batch, int], T], weights: Data, keys: Any, slab: Array, first: int
) -> T:
    batch = read_batch(slab, None, weights, False)
    try:
        return step(None, batch, first)
    except NonFiniteError as error:
        width = batch.x.columns.width
        labelled = Table(batch.x.parts, Columns(width, keys[first : first + width]))
        raise labelled.explain(error) from None


def _sum(add: Callable[[Any, Any], Any], level: list[Any]) -> Any:
    """Computes the lazy values, and adds them in a tree."""
    task = dask.delayed(functools.partial(functools.reduce, add))
    while len(level) > 1:
        level = [task(level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
    # What the tasks multiply by is part of the graph, so that it outlives any worker.
    # If `distributed` were first imported inside the block, leaving it would erase its settings.
    quiet = {"distributed.admin.large-graph-warning-threshold": "1TB"}
    with dask.config.set(quiet if "distributed" in dask.config.config else {}):
        return level[0].compute()
