"""Streams: iterables of batches, and Arrow streams."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .._base import Data, Run, import_extra
from .blocks import Placed
from .kinds import dimensions_of, is_arrow_stream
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
        first = self.X[0] if isinstance(self.X, (list, tuple)) else None
        return Source(first[0] if isinstance(first, tuple) else first).width

    def _batches(self) -> Iterator[Any]:
        return _arrow_batches(self.X) if is_arrow_stream(self.X) else iter(self.X)

    def map(self, function: Callable[[Any], Any]) -> Iterator[Any]:
        return map(function, self._batches())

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
        return (_placed(number, batch, (y, weights)) for number, batch in enumerate(batches))


def _placed(number: int, batch: Any, shared: tuple[Data, Data]) -> Placed:
    """Where a batch is, and its X, y and weights. Those that it lacks are the `shared` labels."""
    members = batch if isinstance(batch, tuple) else (batch,)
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
    yield from import_extra("pyarrow", "arrow").RecordBatchReader.from_stream(stream)


def is_stream(X: Data) -> bool:
    if isinstance(X, (list, tuple)):
        first = X[0] if X else None
        first = first[0] if isinstance(first, tuple) and first else first
        if dimensions_of(first) != 2:
            return False
        if _may_be_images(X):
            raise ValueError(
                f"X is a list of arrays with three dimensions, {np.shape(X)}. For batches of rows, "
                "pass iter(X). For images or other observations, pass np.reshape(X, (len(X), -1))"
            )
        return True
    in_memory = hasattr(X, "shape") or isinstance(X, (str, bytes, dict)) or hasattr(X, "__array__")
    return is_arrow_stream(X) or (not in_memory and isinstance(X, Iterable))


def _may_be_images(arrays: Sequence[Any]) -> bool:
    """Whether each could be one observation: they are alike, not tall, and not cut from a table."""
    first = arrays[0]
    alike = all(isinstance(a, np.ndarray) and a.shape == first.shape for a in arrays)
    if len(arrays) < 2 or not alike:
        return False
    rows, width = first.shape
    return rows <= _TALL * width and getattr(first.base, "shape", ())[1:] != (width,)
