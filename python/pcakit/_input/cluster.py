"""Dask collections: moments for each partition, merged in a tree. Dask does the scheduling."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import dask
import numpy as np

from .._options import Run
from .._types import Array, Data
from .batch import column_keys
from .dispatch import is_dask, is_pandas
from .tally import Tally, tally_part

_FAN_IN = 8
#: The names of Dask's tasks that put rows in the order in which they happen to arrive.
_UNORDERED = re.compile("diskshuffle|p2pshuffle|hashjoinp2p")


def _is_array(X: Any) -> bool:
    return hasattr(X, "chunks") and not hasattr(type(X), "map_partitions")


def _whole_rows(X: Any) -> Any:
    return X.rechunk({1: -1}) if _is_array(X) and X.ndim == 2 and X.numblocks[1] > 1 else X


def _partitions(X: Any, optimise: bool = False) -> list[Any]:
    # Arrays are left unoptimised, so that X and y still share the tasks that they come from.
    if _is_array(X):
        return list(X.to_delayed(optimize_graph=False).ravel())
    return list(X.to_delayed(optimize_graph=optimise))


def _task_names(partitions: list[Any]) -> set[str]:
    return {str(key[0] if isinstance(key, tuple) else key) for key in partitions[0].dask}


def _shuffles(names: set[str]) -> frozenset[str]:
    return frozenset(filter(_UNORDERED.match, names))


def _partitions_together(collections: list[Any]) -> list[list[Any]]:
    """The partitions of each, from tasks that they share, so that their rows stay matched.

    Optimised one by one, each would get its own reads of the source, and its own shuffles.
    """
    if len(collections) == 1:
        return [_partitions(collections[0], optimise=True)]
    parts = [_partitions(collection) for collection in collections]
    names = [_task_names(partitions) for partitions in parts]
    shuffles = set(map(_shuffles, names)) - {frozenset()}
    equally_many = len(set(map(len, parts))) == 1
    if any(map(_is_array, collections)):
        if len(shuffles) > 1:
            raise ValueError(
                "X, y and sample_weight come from separate shuffles, so their rows may not "
                "correspond: Dask repeats a merge or shuffle for each array that is made from a "
                "frame. Pass the frame's columns themselves, or persist() the frame first"
            )
        # An array that was made from a frame has the partitions of the optimised frame.
        return parts if equally_many else [_partitions(c, optimise=True) for c in collections]
    # The optimiser would be free to repeat a shared shuffle, and to cut separate sources
    # differently. Before 2025 Dask has optimised each by now, which leaves several shuffles.
    separate = not shuffles and not set.intersection(*names)
    if len(shuffles) == 1 or separate or not equally_many:
        return parts
    # As one frame they are optimised together, so only the columns that they need are read.
    bundles = collections[0].map_partitions(
        _bundle,
        *collections[1:],
        meta=(None, float),  # were it said to hold objects, Dask might turn them into text
        align_dataframes=False,
        enforce_metadata=False,
        transform_divisions=False,
    )
    member, delayed = dask.delayed(_member), bundles.to_delayed()
    return [[member(bundle, i) for bundle in delayed] for i in range(len(collections))]


def _bundle(*members: Any) -> Any:
    import pandas as pd

    return pd.Series([dict(enumerate(members))], dtype=object)


def _member(bundle: Any, position: int) -> Any:
    return bundle.iloc[0][position]


def _cut_like(X: Any, value: Data, name: str) -> Data:
    """y or the weights: None, column labels, or a collection with X's partitions if it can be."""
    if value is None or column_keys(value) is not None:
        return value
    if _is_array(X) and not np.isnan(X.shape[0]) and (_is_array(value) or not is_dask(value)):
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


def _partitions_by_place(members: Sequence[Data]) -> dict[int, list[Any]]:
    """The partitions of those members that are collections."""
    lazy = {i: _whole_rows(member) for i, member in enumerate(members) if is_dask(member)}
    return dict(zip(lazy, _partitions_together(list(lazy.values())), strict=True))


def collect(*members: Data) -> list[Data]:
    """The members, with the collections among them computed together."""
    (computed,) = dask.compute(_partitions_by_place(members))
    return [_joined(computed[i]) if i in computed else member for i, member in enumerate(members)]


def _joined(partitions: list[Any]) -> Any:
    if is_pandas(partitions[0]):
        import pandas as pd

        return pd.concat(partitions)
    from dask.array.dispatch import concatenate_lookup

    return concatenate_lookup.dispatch(type(partitions[0]))(partitions, axis=0)


def _merge(run: Run, *parts: Tally) -> Tally:
    return functools.reduce(lambda a, b: a.plus(b, "this collection", run), parts)


def tally_partitions(X: Any, y: Data, weights: Data, supervised: bool, run: Run) -> Tally:
    members = (
        X,
        _cut_like(X, y if supervised else None, "y"),
        _cut_like(X, weights, "sample_weight"),
    )
    parts = _partitions_by_place(members)
    xs, ys, ws = (parts.get(i, [member] * len(parts[0])) for i, member in enumerate(members))
    if len(ys) != len(xs) or len(ws) != len(xs):
        raise _not_beside("y" if len(ys) != len(xs) else "sample_weight")
    # Dask already runs a task on each core.
    run = Run(run.threads or 1, run.drop)
    summarise = dask.delayed(functools.partial(_summarise, supervised, run))
    merge = dask.delayed(functools.partial(_merge, run))
    level = [summarise(i, *batch) for i, batch in enumerate(zip(xs, ys, ws, strict=True))]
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
