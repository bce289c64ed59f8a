"""The Dask array inside a DataArray or an AnnData, with its labels. It imports Dask."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .._base import Data
from .batch import require_aligned
from .blocks import Placed
from .cluster import DaskCollection
from .convert import as_table
from .labelled import index_of, is_labelled, values_of, with_labels
from .labels import Columns
from .table import Table
from .tensors import without_torch


class LabelledDask(DaskCollection):
    """Partitions get the labels of the columns. Those of the rows never leave this process."""

    joins = True
    columns: Columns

    def _tasks(self, on_parts: Callable[[list[Placed]], Any], y: Data, weights: Data) -> list[Any]:
        labelling = functools.partial(_on_labelled_parts, on_parts, self.columns)
        return super()._tasks(labelling, self._bare(y, "y"), self._bare(weights, "sample_weight"))

    def fold_columns(self, step: Any, add: Any, weights: Data) -> Any:
        return super().fold_columns(step, add, self._bare(weights, "sample_weight"))

    def map(self, function: Callable[[Any], Any]) -> Any:
        return super().map(functools.partial(_on_labelled_block, function, self.columns))

    def _bare(self, value: Data, name: str) -> Data:
        """y or the weights without their index, once that is found to be X's."""
        if (index := index_of(value)) is not None:
            ours = Table([], Columns(0), self.index, self.X.shape[0])
            require_aligned(ours, len(index), Table([], Columns(0), index, len(index)), name)
        return values_of(value) if is_labelled(value) else without_torch(value, name)


def _on_labelled_parts(
    on_parts: Callable[[list[Placed]], Any], columns: Columns, parts: list[Placed]
) -> Any:
    return on_parts([(at, with_labels(as_table(X), columns), y, w) for at, X, y, w in parts])


def _on_labelled_block(function: Callable[[Any], Any], columns: Columns, block: Any) -> Any:
    return function(with_labels(as_table(block), columns))
