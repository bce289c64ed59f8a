"""Streams: iterables of batches, and Arrow streams."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .._base import Data, Run, import_extra
from .blocks import Placed
from .convert import lone_vectors
from .diagnosis import CELLS_EXAMINED, unsupported
from .kinds import (
    dimensions_of,
    has_members_by_key,
    is_arrow_dataset,
    is_arrow_stream,
    is_lazy_frame,
    is_tensor,
    type_name,
)
from .labels import column_keys
from .source import Source

#: Arrays with over this many rows for each column are taken for batches, and not for images.
_TALL = 4


class Stream(Source):
    lazy = True

    def __init__(self, X: Data) -> None:
        self.X, self.rereadable = X, isinstance(X, (list, tuple))

    @property
    def width(self) -> int:
        return Source(_x_of(self.X[0])).width if self.rereadable else 0

    def _batches(self) -> Iterator[Any]:
        return _arrow_batches(self.X) if is_arrow_stream(self.X) else iter(self.X)

    def map(self, function: Callable[[Any], Any]) -> Iterator[Any]:
        return (function(_x_of(batch)) for batch in self._batches())

    def parts(self, y: Data, weights: Data, run: Run) -> Iterator[Placed]:
        if any(value is not None and column_keys(value) is None for value in (y, weights)):
            raise ValueError(
                "with a stream, y and sample_weight must be column labels, or come with each batch "
                "as (X, y) or (X, y, sample_weight)"
            )
        batches = self._batches()
        if run.progress:
            batches = import_extra("tqdm.auto", "progress").tqdm(
                batches, "pcakit", unit=" batches", delay=0.2
            )
        return (
            _placed(self.X, number, batch, (y, weights)) for number, batch in enumerate(batches)
        )


def _holds_rows(X: Any) -> bool:
    """Whether it could be the X of a batch, and not just one row."""
    if (dimensions := dimensions_of(X)) == 1:
        return lone_vectors(X[:CELLS_EXAMINED], "X") is not None
    return dimensions == 2 or is_lazy_frame(X) or is_arrow_dataset(X)


def _has_members(batch: Any) -> bool:
    """Whether it is X and what goes with it, as from a DataLoader, and not a list of rows."""
    first = batch[0] if isinstance(batch, (list, tuple)) and batch else None
    return dimensions_of(first) > 2 or _holds_rows(first)


def _x_of(batch: Any) -> Any:
    return batch[0] if _has_members(batch) else batch


def _placed(stream: Data, number: int, batch: Any, shared: tuple[Data, Data]) -> Placed:
    """Where a batch is, and its X, y and weights. Those that it lacks are the `shared` labels."""
    members = tuple(batch) if isinstance(batch, tuple) or _has_members(batch) else (batch,)
    if members and (members[0] is None or np.isscalar(members[0])):
        raise TypeError(
            f"{unsupported(stream, 'X')}, which gives {type_name(members[0])} where the rows of a "
            "batch should be"
        )
    if not 1 <= len(members) <= 3:
        raise ValueError("a batch must be X, (X, y) or (X, y, sample_weight)")
    if any(isinstance(member, numbers.Number) for member in members[1:]):
        raise ValueError(
            f"batch {number} holds a bare number where y or sample_weight goes. Yield X "
            "alone, and pass any column labels as y= and sample_weight="
        )
    X, y, weights = (*members, *shared[len(members) - 1 :])
    return f"in batch {number}", X, y, weights


def _arrow_batches(stream: Any) -> Iterator[Any]:
    reader = import_extra("pyarrow", "arrow").RecordBatchReader.from_stream(stream)
    yield from not_empty(reader, reader.schema.empty_table())


def not_empty(batches: Iterable[Any], empty: Any) -> Iterator[Any]:
    """The batches that have rows, or else `empty`. One without would hide the length of a list."""
    found = False
    for batch in filter(len, batches):
        found = True
        yield batch
    if not found:
        yield empty


def is_stream(X: Data) -> bool:
    if isinstance(X, (list, tuple)):
        if not X or not _holds_rows(_x_of(X[0])):
            return False
        if _may_be_images(X):
            raise ValueError(
                f"X is a list of arrays with three dimensions, {(len(X), *X[0].shape)}. For "
                "batches of rows, pass [(batch,) for batch in X]. For images or other "
                "observations, pass np.reshape(X, (len(X), -1))"
            )
        return True
    if is_arrow_stream(X):
        return True
    in_memory = hasattr(X, "shape") or isinstance(X, (str, bytes)) or hasattr(X, "__array__")
    return isinstance(X, Iterable) and not in_memory and not has_members_by_key(X)


def _may_be_images(arrays: Sequence[Any]) -> bool:
    """Whether each could be one observation: they are alike, not tall, and not cut from a table."""
    first = arrays[0]
    alike = all(
        (isinstance(a, np.ndarray) or is_tensor(a)) and a.shape == first.shape for a in arrays
    )
    if len(arrays) < 2 or not alike or first.ndim != 2:
        return False
    (rows, width), base = first.shape, first._base if is_tensor(first) else first.base
    return bool(rows <= _TALL * width and getattr(base, "shape", ())[1:] != (width,))
