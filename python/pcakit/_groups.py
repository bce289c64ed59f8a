"""The groups of a cross-validation, lined up with X."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from ._folds import complete_rows, filled
from ._input.batch import Batch, column_keys, read_batch
from ._input.dispatch import as_table, is_pandas
from ._input.labels import Columns
from ._options import Run
from ._types import Data


def read_grouped(X: Data, y: Data, weights: Data, groups: Data) -> tuple[Batch, Data]:
    """The rows, and a group for each. A column that `groups` names is no predictor."""
    # A list of texts holds the groups themselves.
    if isinstance(groups, list) or column_keys(groups) is None:
        batch = read_batch(X, y, weights, True)
    elif hasattr(X, "columns"):
        batch, groups = _from_frame(X, y, weights, groups)
    else:
        batch, groups = _from_table(X, y, weights, groups)
    if groups is None:
        return batch, None

    rows = len(groups) if hasattr(groups, "__len__") else 1
    if rows != batch.x.rows:
        raise ValueError(f"X has {batch.x.rows} rows, but groups has {rows}")
    if is_pandas(groups) and batch.x.index is not None and not groups.index.equals(batch.x.index):
        raise ValueError(
            "X and groups have different indexes, so their rows may not correspond. Align them, "
            "as with groups.loc[X.index], or pass groups.to_numpy() to match by position"
        )
    return batch, groups


def without_unused_gaps(groups: Data, batch: Batch, run: Run) -> Data:
    """A row that the fit leaves out needs no group, but splitters refuse a missing one."""
    if groups is None or np.ndim(groups) != 1:
        return groups
    import pandas as pd

    values = np.asarray(groups)
    known = ~pd.isna(values)
    if known.all():
        return groups
    used = batch.despite_unused(lambda rows: complete_rows(rows, run))
    used &= True if batch.weights is None else batch.weights != 0
    if len(gaps := np.flatnonzero(used & ~known)):
        raise ValueError(f"groups has a missing value, first at row {gaps[0]}")
    return filled(values, known) if known.any() else groups


def _other_keys(y: Data, weights: Data) -> list[Hashable]:
    return [*(column_keys(y) or ()), *(column_keys(weights) or ())]


def _from_frame(X: Data, y: Data, weights: Data, label: Hashable) -> tuple[Batch, Data]:
    """The column is taken out before the frame is read, since it need not hold numbers."""
    labels = list(X.columns if is_pandas(X) else getattr(X, "column_names", X.columns))
    j = Columns(len(labels), labels).position(label)
    groups = X.iloc[:, j] if is_pandas(X) else np.asarray(X[label])
    if label in _other_keys(y, weights):
        return read_batch(X, y, weights, True), groups
    rest = X.drop(columns=[label]) if is_pandas(X) else X.select(labels[:j] + labels[j + 1 :])
    batch = read_batch(rest, y, weights, True)
    layout = batch.layout._replace(set_aside=(*batch.layout.set_aside, label))
    return batch._replace(layout=layout), groups


def _from_table(X: Data, y: Data, weights: Data, key: Hashable) -> tuple[Batch, Data]:
    whole, batch = as_table(X), read_batch(X, y, weights, True)
    j, taken = (
        whole.columns.position(key),
        set(map(whole.columns.position, _other_keys(y, weights))),
    )
    left = [i for i in range(whole.columns.width) if i not in taken]
    x = batch.x.take_columns([place for place, i in enumerate(left) if i != j])
    if x.columns.width == 0:
        raise ValueError("X has no columns besides its groups")
    set_aside = tuple(whole.columns.take(sorted({j, *taken})).labels or ())
    layout = batch.layout._replace(columns=x.columns, set_aside=set_aside)
    return batch._replace(x=x, layout=layout), whole.take_columns([j]).to_doubles()[:, 0]
