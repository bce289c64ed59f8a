"""The way in: choosing the Source for an input, and reading all of it."""

from __future__ import annotations

import numpy as np

from .._base import Data, Run
from .batch import Batch, read_batch
from .diagnosis import warn_if_mostly_dropped
from .kinds import is_dask
from .moments import LabelledMoments, as_moments
from .source import InMemory, Source, Summarised
from .stream import Stream, is_stream


def source_of(X: Data) -> Source:
    if type(X) is np.ndarray:
        return InMemory(X)
    if hasattr(type(X), "_require_rows"):  # pcakit.Moments, which is built on this package
        return Summarised(X)
    if is_dask(X):
        from .cluster import DaskCollection

        return DaskCollection(X)
    return Stream(X) if is_stream(X) else InMemory(X)


def gather(X: Data, y: Data, weights: Data, supervised: bool, run: Run) -> Batch | LabelledMoments:
    """`Source.read` for a call that gets no more rows later, so their gaps can be judged now."""
    if type(X) is np.ndarray and not run.drop:  # the commonest call, where a microsecond counts
        return read_batch(X, y, weights, supervised)
    rows = source_of(X).read(y, weights, supervised, run)
    if isinstance(rows, LabelledMoments):
        warn_if_mostly_dropped(*rows.row_counts())
    elif run.drop:
        rows.x.reject_empty_columns()
        if rows.y is not None:
            rows.y.reject_empty_columns("y")
    return rows


def gather_moments(X: Data, weights: Data, run: Run) -> LabelledMoments:
    """As `gather` without y, but rows in memory are reduced to their moments too."""
    rows = gather(X, None, weights, False, run)
    moments = as_moments(rows, run)
    if run.drop and isinstance(rows, Batch):
        warn_if_mostly_dropped(*moments.row_counts())
    return moments
