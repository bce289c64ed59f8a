"""The groups of a cross-validation, lined up with X."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from .._base import Data, Run, pd
from .._input import Batch, Columns, as_table, column_keys, is_pandas, read_batch, require_aligned
from .splits import filled


def read_grouped(X: Data, y: Data, weights: Data, groups: Data) -> tuple[Batch, Data]:
    """The rows, and a group for each. A column that `groups` names is no predictor."""
    # A list of texts holds the groups themselves.
    if isinstance(groups, list) or column_keys(groups) is None:
        batch = read_batch(X, y, weights, True)
    elif hasattr(X, "columns"):
        batch, groups = _from_frame(X, y, weights, groups)
    else:
        batch, whole = read_batch(X, y, weights, True, aside=groups), as_table(X)
        groups = whole.take_columns([whole.columns.position(groups)]).to_doubles()[:, 0]
    if groups is not None:
        rows = len(groups) if hasattr(groups, "__len__") else 1
        require_aligned(batch.x, rows, groups.index if is_pandas(groups) else None, "groups")
    return batch, groups


def fill_unused_groups(groups: Data, batch: Batch, run: Run) -> Data:
    """Fill in the missing groups of rows that the fit leaves out, as splitters refuse gaps."""
    if groups is None or np.ndim(groups) != 1:
        return groups
    values = np.asarray(groups)
    known = ~pd.isna(values)
    if known.all():
        return groups
    if len(gaps := np.flatnonzero(batch.usable_rows(run) & ~known)):
        raise ValueError(f"groups has a missing value, first at row {gaps[0]}")
    return filled(values, known) if known.any() else groups


def _from_frame(X: Data, y: Data, weights: Data, label: Hashable) -> tuple[Batch, Data]:
    """The column is taken out before the frame is read, since it need not hold numbers."""
    labels = list(X.columns if is_pandas(X) else getattr(X, "column_names", X.columns))
    j = Columns(len(labels), labels).position(label)
    groups = X.iloc[:, j] if is_pandas(X) else np.asarray(X[label])
    if label in [*(column_keys(y) or ()), *(column_keys(weights) or ())]:
        return read_batch(X, y, weights, True), groups
    rest = X.drop(columns=[label]) if is_pandas(X) else X.select(labels[:j] + labels[j + 1 :])
    batch = read_batch(rest, y, weights, True)
    schema = batch.schema._replace(set_aside=(*batch.schema.set_aside, label))
    return batch._replace(schema=schema), groups
