"""A source that is read in parts, with some of its columns left out."""

from __future__ import annotations

import functools
from collections.abc import Callable

from .._base import Data, Run
from .batch import Batch
from .moments import LabelledMoments, as_moments
from .source import Source, Step


class SomeColumns(Source):
    """The columns at these positions, which count only those of X. It serves only to fit a PCA."""

    lazy = True

    def __init__(self, whole: Source, positions: list[int]) -> None:
        super().__init__(None)
        self._whole, self._positions = whole, positions
        self.name = whole.name

    @property
    def width(self) -> int:
        return len(self._positions)

    def part_run(self, run: Run) -> Run:
        return self._whole.part_run(run)

    def read(self, y: Data, weights: Data, supervised: bool, run: Run) -> LabelledMoments:
        on_parts = self.part_run(run)
        measure = functools.partial(as_moments, run=on_parts)
        add = functools.partial(LabelledMoments.plus, owner=self.name, run=on_parts)
        total: LabelledMoments = self.total(measure, add, y, weights, supervised, run)
        return total

    def fold[T](
        self,
        step: Step[T],
        add: Callable[[T, T], T],
        y: Data,
        weights: Data,
        supervised: bool,
        run: Run,
    ) -> T:
        narrow_step = functools.partial(_step_on, self._positions, step)
        return self._whole.fold(narrow_step, add, y, weights, supervised, run)


def _step_on[T](positions: list[int], step: Step[T], total: T | None, batch: Batch) -> T:
    x = batch.x.take_columns(positions)
    return step(total, batch._replace(x=x, schema=batch.schema._replace(columns=x.columns)))
