"""Cross-validation's splits and groups, checked and matched to the rows of X."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base import Array, Data, is_integer, pd
from .._input import (
    Batch,
    Columns,
    Table,
    as_table,
    column_keys,
    is_pandas,
    read_batch,
    require_aligned,
)


class Split(NamedTuple):
    test: slice | Array
    train: slice | Array | None = None  # None means all rows that are not tested


class EachRow(Sequence[Split]):
    """Splits that test one of `rows` each, and train on all others. They are made on demand."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Split:  # type: ignore[override]
        row = int(self.rows[index])
        return Split(slice(row, row + 1))


def make_splits(cv: Any, X: Data, y: Data, groups: Data, batch: Batch) -> Sequence[Split]:
    """The splits that `cv` describes. They count every row of X, even those to be dropped."""
    n = batch.x.rows
    if is_integer(cv) or (isinstance(cv, str) and cv == "loo"):
        folds = n if cv == "loo" else int(cv)
        if not 2 <= folds <= n:
            raise ValueError(f"cv={cv!r} must be between 2 and the number of rows, n_samples={n}")
        if groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as GroupKFold")
        if folds == n:
            return EachRow(np.arange(n))
        edges = [i * (n // folds) + min(i, n % folds) for i in range(folds + 1)]
        return [Split(slice(a, b)) for a, b in itertools.pairwise(edges)]
    if hasattr(cv, "split") and not isinstance(cv, str):
        cv = cv.split(X, _for_splitter(y, batch), groups)
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        saved = isinstance(cv, str) and cv.endswith((")", "]", ">"))
        raise ValueError(
            f"cv must be a number of folds, 'loo', a splitter or (train, test) pairs, not {cv!r}"
            + ". A file keeps only that description; give cv again with set_params" * saved
        )

    rows, splits = np.arange(n), []
    for pair in cv:
        train, test = (_positions(part, rows, batch.x) for part in pair)
        if len(train) < 2 or len(test) < 1:
            raise ValueError("each split needs at least 2 rows to train on, and 1 to test")
        whole = len(train) + len(test) == n and np.bincount(np.r_[train, test], minlength=n).all()
        splits.append(Split(_as_slice(test), None if whole else _as_slice(train)))
    if not splits:
        raise ValueError("cv gave no splits; if it is an iterator that was read before, use a list")
    return splits


def _for_splitter(y: Data, batch: Batch) -> Data:
    """y as numbers, with a neighbour's value for one that is not finite, which splitters refuse."""
    assert batch.y is not None
    values = batch.y.to_doubles()
    known = np.asarray(np.isfinite(values).all(axis=1))
    if known.any() and not known.all():
        values = _filled(values, known)
    elif column_keys(y) is None and is_pandas(y) and y.ndim == 1 and y.dtype.kind in "biuf":
        return y
    return values[:, 0] if batch.schema.flat_target else values


def _filled(values: Array, known: Array) -> Array:
    """Each unknown row replaced by the last known one before it, or else by the first known."""
    return np.asarray(values[known][np.maximum(np.cumsum(known) - 1, 0)])


def _positions(part: Any, rows: Array, x: Table) -> Array:
    """The rows that one side of a split names, by position, mask or slice."""
    if isinstance(part, slice):
        return rows[part]
    n, chosen = len(rows), np.asarray(part)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "biu"):
        raise ValueError("each side of a split must be row positions, or a boolean mask of rows")
    if chosen.dtype.kind == "b":
        require_aligned(x, len(chosen), part, "mask")
        return np.flatnonzero(chosen)
    if (outside := chosen[(chosen < -n) | (chosen >= n)]).size:
        raise ValueError(
            f"a split names row {outside[0]}, but X has {n} rows; splits hold positions from 0, "
            "not index labels"
        )
    return rows[chosen.astype(np.intp, copy=False)]


def usable_splits(splits: Sequence[Split], used: Array) -> Sequence[Split]:
    """The splits that have at least 1 `used` row to test, and 2 to train on.

    If their test rows are one partition, every `train` is None. Otherwise none is. A partition
    into single rows is an `EachRow`.
    """
    count = np.count_nonzero(used)
    if isinstance(splits, EachRow) and count > 2:
        return EachRow(np.flatnonzero(used))
    splits = [s for s in splits if used[s.test].any() and training_count(s, used) >= 2]
    if not splits:
        raise ValueError(
            "no split has 2 rows to train on and 1 to test that are complete and have a weight "
            f"above zero (n_samples={count})"
        )
    if partition_length(splits, used) == len(splits):
        if len(splits) == count:
            return EachRow(np.flatnonzero(used))
        return [Split(split.test) for split in splits]
    return [split._replace(train=training_rows(split, len(used))) for split in splits]


def partition_length(splits: Sequence[Split], used: Array) -> int:
    """How many of the first splits make up a partition, or 0 if they make up none.

    In a partition each used row is tested once, and trained on in every other split.
    """
    if isinstance(splits, EachRow):
        return len(splits)
    untested, left = used.copy(), np.count_nonzero(used)
    for count, split in enumerate(splits, 1):
        if split.train is not None:
            times = times_chosen(split.train, len(used)) + times_chosen(split.test, len(used))
            if (times[used] != 1).any():
                break
        if (untested[split.test] != used[split.test]).any():
            break
        untested[split.test] = False
        left -= np.count_nonzero(used[split.test])
        if left == 0:
            return count
    return 0


def times_chosen(rows: slice | Array, n: int) -> Array:
    return np.bincount(np.arange(n)[rows], minlength=n)


def training_count(split: Split, used: Array) -> int:
    """How many different rows that are `used` the split trains on."""
    if split.train is None:
        return int(np.count_nonzero(used) - np.count_nonzero(used[split.test]))
    return int(np.count_nonzero(times_chosen(split.train, len(used))[used]))


def fewest_training_rows(splits: Sequence[Split], used: Array) -> int:
    if isinstance(splits, EachRow):
        return len(splits) - 1
    return min(training_count(split, used) for split in splits)


def _as_slice(rows: Array) -> slice | Array:
    """A slice where possible, since it selects rows without copying them."""
    consecutive = len(rows) and (np.diff(rows) == 1).all()
    return slice(int(rows[0]), int(rows[-1]) + 1) if consecutive else rows


def training_rows(split: Split, n: int) -> slice | Array:
    return np.delete(np.arange(n), split.test) if split.train is None else split.train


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
        require_aligned(batch.x, len(groups) if hasattr(groups, "__len__") else 1, groups, "groups")
    return batch, groups


def fill_unused_groups(groups: Data, used: Array) -> Data:
    """Fill in the missing groups of rows that the fit leaves out, as splitters refuse gaps."""
    if groups is None or np.ndim(groups) != 1:
        return groups
    values = np.asarray(groups)
    known = ~pd.isna(values)
    if known.all():
        return groups
    if len(gaps := np.flatnonzero(used & ~known)):
        raise ValueError(f"groups has a missing value, first at row {gaps[0]}")
    return _filled(values, known) if known.any() else groups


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
