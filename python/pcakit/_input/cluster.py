"""Dask collections: moments for each partition, merged in a tree. Dask does the scheduling."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import dask
import numpy as np

from .._options import Run
from .._types import Array, Data
from .batch import column_keys
from .dispatch import is_dask
from .tally import Tally, tally_part

_FAN_IN = 8


def _is_array(X: Any) -> bool:
    return hasattr(X, "chunks") and not hasattr(type(X), "map_partitions")


def _whole_rows(X: Any) -> Any:
    return X.rechunk({1: -1}) if _is_array(X) and X.ndim == 2 and X.numblocks[1] > 1 else X


def _partitions(X: Any) -> list[Any]:
    # Arrays are left unoptimised, so that X and y still share the tasks that they come from.
    X = _whole_rows(X)
    return list(X.to_delayed(optimize_graph=False).ravel() if _is_array(X) else X.to_delayed())


def _beside(X: Any, value: Data, name: str, count: int) -> list[Any]:
    """y or the weights, cut as X is."""
    if value is None or column_keys(value) is not None:
        return [value] * count
    if _is_array(X) and not np.isnan(X.shape[0]) and (_is_array(value) or not is_dask(value)):
        from dask.array import asarray

        value = asarray(value)
        if value.shape[0] != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows, but {name} has {value.shape[0]}")
        value = value.rechunk({0: X.chunks[0]})
    if not is_dask(value) or len(parts := _partitions(value)) != count:
        raise ValueError(
            f"{name} must be a column's label, or a Dask collection partitioned as X is"
        )
    return parts


def _merge(run: Run, *parts: Tally) -> Tally:
    return functools.reduce(lambda a, b: a.plus(b, "this collection", run), parts)


def tally_partitions(X: Any, y: Data, weights: Data, supervised: bool, run: Run) -> Tally:
    xs = _partitions(X)
    ys = _beside(X, y if supervised else None, "y", len(xs))
    ws = _beside(X, weights, "sample_weight", len(xs))
    # Dask already runs a task on each core.
    run = Run(run.threads or 1, run.drop)
    summarise = dask.delayed(functools.partial(_summarise, supervised, run))
    merge = dask.delayed(functools.partial(_merge, run))
    level = [summarise(i, *members) for i, members in enumerate(zip(xs, ys, ws, strict=True))]
    while len(level) > 1:
        level = [merge(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
    total: Tally = level[0].compute()
    return total


def _summarise(supervised: bool, run: Run, number: int, *members: Data) -> Tally:
    return tally_part(members, supervised, run, f"in partition {number}")


def map_rows(X: Any, function: Callable[[Any], Any]) -> Any:
    """`function` of each partition, lazily: a frame if it returns frames, and else an array."""
    if _is_array(X):
        X = _whole_rows(X)
        on_block = functools.partial(_as_array, function)
        meta = on_block(np.empty((0, *X.shape[1:]), X.dtype))
        dropped = [1] if meta.ndim == 1 else []
        chunks = (X.chunks[0], *((size,) for size in meta.shape[1:]))
        return X.map_blocks(on_block, chunks=chunks, drop_axis=dropped, meta=meta, dtype=meta.dtype)
    return X.map_partitions(function, meta=function(X._meta))


def _as_array(function: Callable[[Any], Any], block: Any) -> Array:
    return np.asarray(function(block))
