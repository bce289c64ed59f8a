"""The interface to every kind of input, and the two kinds that need no streaming."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from .._base import Data, Run
from .batch import Batch, read_batch
from .blocks import Placed, measure_batches, summarise_batches
from .moments import LabelledMoments

T = TypeVar("T")


class Source:
    """Somewhere that rows come from. `source_of` chooses the subclass.

    A subclass whose rows come in parts need define only `parts` and `map`.
    """

    #: Whether the rows can be read again, and are then the same rows.
    rereadable = True
    #: Whether the rows come in parts, on demand. Only such a source has `map`.
    lazy = False
    #: What error messages call it.
    name = "this stream"

    def __init__(self, X: Data) -> None:
        self.X = X

    def parts(self, y: Data, weights: Data, run: Run) -> Iterator[Placed]:
        """The rows in order, a part at a time. Each call reads them anew."""
        raise NotImplementedError

    def map(self, function: Callable[[Any], Any]) -> Any:
        """A lazy collection of the same kind, with `function` applied to each part."""
        raise NotImplementedError

    def read(self, y: Data, weights: Data, supervised: bool, run: Run) -> Batch | LabelledMoments:
        """Views of the rows if they are in memory, and otherwise their moments."""
        parts = self.parts(y if supervised else None, weights, run)
        total = summarise_batches(supervised, self.name, run.quiet, parts)
        if total is None:
            raise ValueError("the stream has no batches; if it was read before, make a new one")
        return total

    def each(
        self, measure: Callable[[Batch], T], y: Data, weights: Data, supervised: bool, run: Run
    ) -> Iterator[T]:
        """One pass: `measure` of each batch, in order. It must not keep the batch's memory."""
        parts = self.parts(y if supervised else None, weights, run)
        return measure_batches(measure, supervised, self.name, parts)

    def total(
        self,
        measure: Callable[[Batch], T],
        add: Callable[[T, T], T],
        y: Data,
        weights: Data,
        supervised: bool,
        run: Run,
    ) -> T:
        """One pass: the results of `each`, added in order but in any grouping."""
        return functools.reduce(add, self.each(measure, y, weights, supervised, run))

    def part_run(self, run: Run) -> Run:
        """How the core is to run on one batch of a pass."""
        return run.quiet


class InMemory(Source):
    """An array, a frame, a sparse matrix, or anything else that `as_table` takes."""

    def read(self, y: Data, weights: Data, supervised: bool, run: Run) -> Batch:
        return read_batch(self.X, y, weights, supervised)

    def each(
        self, measure: Callable[[Batch], T], y: Data, weights: Data, supervised: bool, run: Run
    ) -> Iterator[T]:
        yield measure(self.read(y, weights, supervised, run))


class Summarised(Source):
    """Rows of which only the LabelledMoments are left."""

    rereadable = False

    def read(self, y: Data, weights: Data, supervised: bool, run: Run) -> LabelledMoments:
        if weights is not None:
            raise ValueError("Moments cannot be weighted afterwards; give the weights to update()")
        moments: LabelledMoments = self.X._require_rows()
        return moments.with_targets(y) if supervised else moments
