"""The interface to every kind of input, and the two kinds that need no streaming."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterator
from typing import Any

from .._base import Data, Run
from .batch import Batch, read_batch
from .blocks import Placed, measure_batches, summarise_batches
from .joining import join_results
from .labels import Columns
from .moments import LabelledMoments

type Step[T] = Callable[[T | None, Batch], T]

_NO_BATCHES = "the stream has no batches; if it was read before, make a new one"


class Source:
    """Somewhere that rows come from. `source_of` chooses the subclass.

    A subclass whose rows come in parts need define only `parts` and `map`.
    """

    #: Whether the rows can be read again, and are then the same rows.
    rereadable = True
    #: Whether the rows come in parts, on demand. Only such a source has `map`.
    lazy = False
    #: Whether it is better read some columns at a time. Only such a source has `fold_columns`.
    suits_columns = False
    #: Whether the results for its parts are given as one array or frame, by `joined`.
    joins = False
    #: What error messages call it.
    name = "this stream"
    #: The numbers of rows and columns of a source on disk, if they are known without reading it.
    shape: tuple[int, int] | None = None
    #: Labels that are kept apart from the numbers, as in a DataArray or an AnnData.
    columns: Columns | None = None
    index: Any = None

    def __init__(self, X: Data) -> None:
        self.X = X

    @property
    def width(self) -> int:
        """About how many columns there are, or 0 if only reading would tell."""
        shape: Any = self.shape or getattr(self.X, "shape", ())
        return int(shape[1]) if len(shape) == 2 else 0

    def parts(self, y: Data, weights: Data, run: Run) -> Iterator[Placed]:
        """The rows in order, a part at a time. Each call reads them anew."""
        raise NotImplementedError

    def map(self, function: Callable[[Any], Any]) -> Any:
        """`function` of each part's X: a lazy collection of the same kind, if there is one."""
        raise NotImplementedError

    def read(self, y: Data, weights: Data, supervised: bool, run: Run) -> Batch | LabelledMoments:
        """Views of the rows if they are in memory, and otherwise their moments."""
        parts = self.parts(y if supervised else None, weights, run)
        total = summarise_batches(supervised, self.name, run.quiet, parts)
        if total is None:
            raise ValueError(_NO_BATCHES)
        return total

    def each[T](
        self, measure: Callable[[Batch], T], y: Data, weights: Data, supervised: bool, run: Run
    ) -> Iterator[T]:
        """One pass: `measure` of each batch, in order. It must not keep the batch's memory."""
        parts = self.parts(y if supervised else None, weights, run)
        return measure_batches(measure, supervised, self.name, parts)

    def fold[T](
        self,
        step: Step[T],
        add: Callable[[T, T], T],
        y: Data,
        weights: Data,
        supervised: bool,
        run: Run,
    ) -> T:
        """One pass: `step` takes each batch into a sum, which starts as None and is its own to
        change. Where runs of batches have sums of their own, `add` joins them in order."""
        return fold_with(step, lambda measure: self.each(measure, y, weights, supervised, run))

    def fold_columns[T](
        self, step: Callable[[T | None, Batch, int], T], add: Callable[[T, T], T], weights: Data
    ) -> T:
        """As `fold`, over slabs of whole columns. `step` is also told where each one starts."""
        raise NotImplementedError

    def total[T](
        self,
        measure: Callable[[Batch], T],
        add: Callable[[T, T], T],
        y: Data,
        weights: Data,
        supervised: bool,
        run: Run,
    ) -> T:
        """One pass: the results of `each`, added in order but in any grouping."""
        step = functools.partial(_add_measure, measure, add)
        return self.fold(step, add, y, weights, supervised, run)

    def part_run(self, run: Run) -> Run:
        """How the core is to run on one part."""
        return run.quiet

    def joined(self, measure: Callable[[Batch], Any], weights: Data, run: Run) -> Any:
        """One pass: the results of `each`, which have a row for each row, as one."""
        results = self.each(measure, None, weights, False, run)
        return join_results(results, self.shape[0] if self.shape else None, self.index)


def fold_with[T](step: Step[T], each: Callable[[Callable[[Batch], None]], Iterator[None]]) -> T:
    """The sum that `step` makes of the batches which `each` visits."""
    total: T | None = None

    def take(batch: Batch) -> None:
        nonlocal total
        total = step(total, batch)

    collections.deque(each(take), maxlen=0)
    if total is None:
        raise ValueError(_NO_BATCHES)
    return total


def _add_measure[T](
    measure: Callable[[Batch], T], add: Callable[[T, T], T], total: T | None, batch: Batch
) -> T:
    return measure(batch) if total is None else add(total, measure(batch))


class InMemory(Source):
    """An array, a frame, a sparse matrix, or anything else that `as_table` takes."""

    def read(self, y: Data, weights: Data, supervised: bool, run: Run) -> Batch:
        batch = read_batch(self.X, y, weights, supervised)
        return batch.with_levels_in_use(run) if run.drop else batch

    def each[T](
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
