"""The interface to every kind of input, and the two kinds that need no streaming."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._base import Data, Run
from .batch import Batch, read_batch
from .moments import LabelledMoments


class Source:
    """Somewhere that rows come from. `source_of` chooses the subclass."""

    #: Whether the rows can be read a second time, as `fit_transform` needs.
    rereadable = True
    #: Whether the rows come in parts, on demand. Only such a source has `map`.
    lazy = False

    def __init__(self, X: Data) -> None:
        self.X = X

    def read(self, y: Data, weights: Data, supervised: bool, run: Run) -> Batch | LabelledMoments:
        """Views of the rows if they are in memory, and otherwise their moments."""
        raise NotImplementedError

    def map(self, function: Callable[[Any], Any]) -> Any:
        """A lazy collection of the same kind, with `function` applied to each part."""
        raise NotImplementedError


class InMemory(Source):
    """An array, a frame, a sparse matrix, or anything else that `as_table` takes."""

    def read(self, y: Data, weights: Data, supervised: bool, run: Run) -> Batch:
        return read_batch(self.X, y, weights, supervised)


class Summarised(Source):
    """Rows of which only the LabelledMoments are left."""

    rereadable = False

    def read(self, y: Data, weights: Data, supervised: bool, run: Run) -> LabelledMoments:
        if weights is not None:
            raise ValueError("Moments cannot be weighted afterwards; give the weights to update()")
        moments: LabelledMoments = self.X._require_rows()
        return moments.with_targets(y) if supervised else moments
