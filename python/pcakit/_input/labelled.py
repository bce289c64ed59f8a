"""xarray's DataArray and AnnData: any kind of array, with labels for its rows and columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base import Array
from .frames import labels_of
from .kinds import is_anndata, is_pandas, is_xarray
from .labels import Columns
from .table import Table


def is_labelled(X: Any) -> bool:
    return is_xarray(X) or is_anndata(X)


def values_of(X: Any) -> Any:
    """The array inside. One that is on disk stays there, unless X is a view of an AnnData."""
    if is_xarray(X):
        unread = X.chunks is None and not X.variable._in_memory
        return X.variable if unread else X.data
    if (values := X.X) is None:
        raise ValueError("this AnnData has no X; pass one of its layers, or an entry of its obsm")
    return values


def selection_of(X: Any) -> tuple[Any, Array | None, Array | None]:
    """An array, and the positions of X's rows and columns in it, or None for all in order.

    A view of an AnnData would read or copy its numbers whenever it is asked for them.
    """
    if not getattr(type(X), "is_view", None) or not X.is_view:
        return values_of(X), None, None
    whole = X._adata_ref

    def positions(count: int, chosen: Any) -> Array | None:
        every = np.arange(count)
        return None if np.array_equal(every[chosen], every) else every[chosen]

    return values_of(whole), positions(whole.n_obs, X._oidx), positions(whole.n_vars, X._vidx)


def index_of(X: Any) -> Any:
    """The labels of the rows as a pandas Index, or None."""
    if is_xarray(X):
        return X.indexes.get(X.dims[0])
    return X.index if is_pandas(X) else X.obs_names if is_anndata(X) else None


def columns_of(X: Any) -> Columns:
    if len(X.shape) == 1:
        return Columns(1, None if X.name is None else [X.name])
    labels = X.indexes.get(X.dims[1]) if is_xarray(X) else X.var_names
    return Columns(X.shape[1]) if labels is None else labels_of(labels)


def with_labels(table: Table, columns: Columns, index: Any = None) -> Table:
    if columns.width != table.columns.width:  # each cell held a vector or a record
        columns = table.columns
    return Table(table.parts, columns, index, table.rows)
