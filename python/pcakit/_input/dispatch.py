"""The way in: choosing the Source for an input, and reading all of it."""

from __future__ import annotations

import numpy as np

from .._base import Data, Run
from .batch import Batch
from .gaps import reject_empty_columns, warn_if_mostly_dropped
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
    rows = source_of(X).read(y, weights, supervised, run)
    if isinstance(rows, LabelledMoments):
        warn_if_mostly_dropped(*rows.row_counts())
    elif run.drop:
        reject_empty_columns(rows.x)
        if rows.y is not None:
            reject_empty_columns(rows.y, "y")
    return rows


def gather_moments(X: Data, weights: Data, run: Run) -> LabelledMoments:
    """As `gather` without y, but rows in memory are reduced to their moments too."""
    rows = gather(X, None, weights, False, run)
    return rows if isinstance(rows, LabelledMoments) else as_moments(rows, run).after(None, "", run)
