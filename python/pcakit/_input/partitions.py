"""Cutting several Dask collections into partitions whose rows correspond. It imports Dask."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import dask
import numpy as np

from .._base import Data, pd
from .kinds import is_dask, is_pandas
from .labels import column_keys

#: The names of Dask's tasks that put rows in the order in which they happen to arrive.
_UNORDERED = re.compile("diskshuffle|p2pshuffle|hashjoinp2p")


def is_dask_array(X: Any) -> bool:
    return hasattr(X, "chunks") and not hasattr(type(X), "map_partitions")


def whole_rows(X: Any) -> Any:
    return X.rechunk({1: -1}) if is_dask_array(X) and X.ndim == 2 and X.numblocks[1] > 1 else X


def _partitions(X: Any, optimise: bool = False) -> list[Any]:
    # Arrays are left unoptimised, so that X and y still share the tasks that they come from.
    if is_dask_array(X):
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
    if any(map(is_dask_array, collections)):
        if len(shuffles) > 1:
            raise ValueError(
                "Dask makes X, y and sample_weight by separate shuffles, so their rows may not "
                "correspond. Pass the frame's columns, not arrays, or persist() the frame first"
            )
        # An array that was made from a frame has the partitions of the optimised frame.
        return parts if equally_many else [_partitions(c, optimise=True) for c in collections]
    # The optimiser would be free to repeat a shared shuffle, and to cut separate sources
    # differently.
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
    return pd.Series([dict(enumerate(members))], dtype=object)


def _member(bundle: Any, position: int) -> Any:
    return bundle.iloc[0][position]


def partitions_of(members: Sequence[Data]) -> dict[int, list[Any]]:
    """The partitions of each member that is a collection, by its position among the members."""
    lazy = {i: whole_rows(member) for i, member in enumerate(members) if is_dask(member)}
    return dict(zip(lazy, _partitions_together(list(lazy.values())), strict=True))


def collect(*members: Data) -> list[Data]:
    """The members, with the collections among them computed together."""
    values = [m for m in members if not (m is None or np.isscalar(m) or column_keys(m))]
    lazy = list(filter(is_dask, values))
    if len(lazy) < len(values) and any(_shuffles(_task_names(_partitions(m))) for m in lazy):
        raise ValueError(
            "Dask orders the rows of a merge or shuffle anew each time, so they cannot be paired "
            "with rows in memory. Take X, y and sample_weight from one compute() of the frame"
        )
    (computed,) = dask.compute(partitions_of(members))
    return [_joined(computed[i]) if i in computed else member for i, member in enumerate(members)]


def _joined(partitions: list[Any]) -> Any:
    if is_pandas(partitions[0]):
        return pd.concat(partitions)
    from dask.array.dispatch import concatenate_lookup

    return concatenate_lookup.dispatch(type(partitions[0]))(partitions, axis=0)
