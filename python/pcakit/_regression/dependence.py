"""Reading the `groups` and `maxlags` of a summary."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base import Array, Data, is_integer, pd
from .._input import Batch, Schema, column_keys, is_dask, is_pandas, read_batch, require_aligned
from .noise import Dependence
from .residuals import FittedRows
from .splits import read_grouped


def check_dependence(cov_type: str, groups: Data, maxlags: Any) -> None:
    """Raise unless `groups` and `maxlags` suit the `cov_type`."""
    if cov_type == "cluster" and groups is None:
        raise ValueError("cov_type='cluster' needs groups=: a label for each row, or a column of X")
    for name, value, owner in (("groups", groups, "cluster"), ("maxlags", maxlags, "HAC")):
        if value is not None and cov_type != owner:
            raise ValueError(f"{name} goes with cov_type={owner!r}, not with {cov_type!r}")
    if maxlags is not None and not (is_integer(maxlags) and maxlags >= 0):
        raise ValueError(f"maxlags must be a whole number from 0 up, not {maxlags!r}")


def read_clustered(
    X: Data, y: Data, weights: Data, groups: Data, schema: Schema
) -> tuple[Batch, Data]:
    """The rows, and a group for each. A column that `groups` names stays if it is a predictor."""
    if is_dask(groups):
        raise ValueError("groups cannot be a Dask collection; name a column of X instead")
    if isinstance(groups, list) or column_keys(groups) is None:
        return read_grouped(X, y, weights, groups)
    if not hasattr(X, "columns"):
        raise ValueError(f"groups={groups!r} needs a frame; for other X, give a label for each row")
    if is_dask(X):
        from .._input.partitions import collect

        X, y, weights = collect(X, y, weights)
    if groups not in [label for label, _ in schema.terms()]:
        return read_grouped(X, y, weights, groups)
    batch, column = read_batch(X, y, weights, True), X[groups]
    require_aligned(batch.x, len(column), column, "groups")
    return batch, column


def dependence_of(rows: FittedRows, cov_type: str, groups: Data, maxlags: int | None) -> Dependence:
    count = rows.model.count
    if cov_type == "cluster":
        return Dependence(clusters=_cluster_numbers(groups, rows))
    if cov_type != "HAC":
        return Dependence()
    if maxlags is None:  # Newey and West's rule of thumb, as in statsmodels
        maxlags = min(int(4 * (count / 100) ** (2 / 9)), count - 1)
    if maxlags >= count:
        raise ValueError(f"maxlags must be less than the {count} rows, not {maxlags}")
    return Dependence(lags=int(maxlags))


def _cluster_numbers(groups: Data, rows: FittedRows) -> Array:
    """Labels of any type as numbers from 0. Only a row that the fit left out may have none."""
    numbers = pd.factorize(_as_series(groups))[0]
    if numbers.min() < 0 and len(gaps := np.flatnonzero((numbers < 0) & rows.counted)):
        raise ValueError(f"groups has a missing value, first at row {gaps[0]}")
    return np.asarray(numbers)


def _as_series(groups: Data) -> Any:
    if len(getattr(groups, "shape", ())) > 1:
        if groups.shape[1:] != (1,):
            raise ValueError(
                f"groups must be one column, but has the shape {groups.shape}. Errors can be "
                "clustered in only one way"
            )
        groups = groups.iloc[:, 0] if is_pandas(groups) else np.asanyarray(groups)[:, 0]
    if is_pandas(groups) or isinstance(groups, (pd.Index, pd.Categorical)):
        return groups
    listed = isinstance(groups, (list, tuple))
    return pd.Series(groups if listed else np.asanyarray(groups), copy=False)
