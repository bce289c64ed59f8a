"""The way in: choosing the Source for an input, and reading all of it."""

from __future__ import annotations

import numpy as np

from .._base import Array, Data, Run
from .batch import Batch, read_batch
from .diagnosis import warn_if_mostly_dropped
from .kinds import (
    is_arrow_dataset,
    is_dask,
    is_lazy_frame,
    is_pandas,
    is_stored_array,
    is_stored_sparse,
)
from .labelled import columns_of, index_of, is_labelled, selection_of, values_of
from .moments import LabelledMoments, as_moments
from .source import InMemory, Source, Summarised
from .stream import Stream, is_stream


def source_of(X: Data) -> Source:
    if type(X) is np.ndarray or is_pandas(X):
        return InMemory(X)
    if isinstance(X, Source):
        return X
    if hasattr(type(X), "_require_rows"):  # pcakit.Moments, which is built on this package
        return Summarised(X)
    if is_dask(X):
        from .cluster import DaskCollection

        return DaskCollection(X)
    if is_labelled(X):
        return _labelled_source(X)
    if is_arrow_dataset(X) or is_lazy_frame(X):
        from .stored_table import ArrowDataset, LazyFrame

        return LazyFrame(X) if is_lazy_frame(X) else ArrowDataset(X)
    return _stored_matrix(X) or (Stream(X) if is_stream(X) else InMemory(X))


def _stored_matrix(
    X: Data, rows: Array | None = None, columns: Array | None = None
) -> Source | None:
    if is_stored_sparse(X):
        from .stored_sparse import StoredCsc, StoredCsr

        return (StoredCsr if X.format == "csr" else StoredCsc)(X, rows, columns)
    if is_stored_array(X) and len(X.shape) == (1 if X.dtype.names else 2):
        from .stored_matrix import StoredArray

        return StoredArray(X, rows, columns)
    return None


def _labelled_source(X: Data) -> Source:
    whole, rows, columns = selection_of(X)
    source: Source | None = None
    if is_dask(whole) and whole.ndim == 2:
        from .labelled_dask import LabelledDask

        source = LabelledDask(values_of(X))
    elif rows is None or (np.diff(rows) >= 0).all():
        source = _stored_matrix(whole, rows, columns)
    if source is None:
        return InMemory(X)
    source.columns, source.index = columns_of(X), index_of(X)
    return source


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
