"""Cross-validation splits."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._errors import NonFiniteError
from ._input.batch import Batch, column_keys
from ._input.dispatch import is_pandas
from ._input.table import Table
from ._options import Run, is_integer
from ._types import Array, Data


class Split(NamedTuple):
    test: slice | Array
    train: slice | Array | None = None  # None is every other row


def make_splits(cv: Any, X: Data, y: Data, groups: Data, batch: Batch) -> list[Split]:
    """Of `cv`, over every row of X as it was given."""
    n = batch.x.rows
    if is_integer(cv) or (isinstance(cv, str) and cv == "loo"):
        folds = n if cv == "loo" else int(cv)
        if not 2 <= folds <= n:
            raise ValueError(f"cv={cv!r} must be between 2 and the number of rows, n_samples={n}")
        if groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as GroupKFold")
        edges = [i * (n // folds) + min(i, n % folds) for i in range(folds + 1)]
        return [Split(slice(a, b)) for a, b in itertools.pairwise(edges)]
    if hasattr(cv, "split") and not isinstance(cv, str):
        cv = cv.split(X, _for_splitter(y, batch), groups)
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        raise ValueError(
            f"cv must be a number of folds, 'loo', a splitter or (train, test) pairs, not {cv!r}"
        )

    rows, splits = np.arange(n), []
    for pair in cv:
        train, test = (_positions(part, rows, batch.x.index) for part in pair)
        if len(train) < 2 or len(test) < 1:
            raise ValueError("each split needs at least 2 rows to train on, and 1 to test")
        whole = len(train) + len(test) == n and np.bincount(np.r_[train, test], minlength=n).all()
        splits.append(Split(_as_slice(test), None if whole else _as_slice(train)))
    if not splits:
        raise ValueError("cv gave no splits")
    return splits


def _for_splitter(y: Data, batch: Batch) -> Data:
    """y as numbers, with a neighbour's value for one that is not finite, which splitters refuse."""
    assert batch.y is not None
    values = batch.y.to_doubles()
    known = np.asarray(np.isfinite(values).all(axis=1))
    if known.any() and not known.all():
        values = filled(values, known)
    elif column_keys(y) is None and is_pandas(y) and y.ndim == 1 and y.dtype.kind in "biuf":
        return y
    return values[:, 0] if batch.layout.flat_target else values


def filled(values: Array, known: Array) -> Array:
    """With the last known row, or else the first, standing in for each that is not."""
    return np.asarray(values[known][np.maximum(np.cumsum(known) - 1, 0)])


def _positions(part: Any, rows: Array, index: Any) -> Array:
    """The rows that one side of a split names, by position, mask or slice."""
    if isinstance(part, slice):
        return rows[part]
    n, chosen = len(rows), np.asarray(part)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "biu"):
        raise ValueError("each side of a split must be row positions, or a boolean mask of rows")
    if chosen.dtype.kind == "b":
        if len(chosen) != n:
            raise ValueError(f"X has {n} rows, but a split's mask has {len(chosen)}")
        if index is not None and is_pandas(part) and not part.index.equals(index):
            raise ValueError(
                "X and a split's mask have different indexes, so their rows may not correspond"
            )
        return np.flatnonzero(chosen)
    if (outside := chosen[(chosen < -n) | (chosen >= n)]).size:
        raise ValueError(
            f"a split names row {outside[0]}, but X has {n} rows; splits hold positions from 0, "
            "not index labels"
        )
    return rows[chosen.astype(np.intp, copy=False)]


def usable_splits(splits: list[Split], kept: Array, used: Array) -> list[Split]:
    """The same splits, by position among the `kept` rows, of which only the `used` ones count.

    A split is left out if it has no row to test, or fewer than 2 to train on. Then either the test
    rows form a partition, or all splits have their training rows.
    """
    if not kept.all():
        places = np.cumsum(kept) - 1

        def moved(rows: slice | Array) -> slice | Array:
            return _as_slice(places[rows][kept[rows]])

        splits = [
            Split(moved(s.test), s.train if s.train is None else moved(s.train)) for s in splits
        ]
        used = used[kept]
    splits = [s for s in splits if used[s.test].any() and training_count(s, used) >= 2]
    if not splits:
        raise ValueError(
            "no split has 2 rows to train on and 1 to test that are complete and have a weight "
            f"above zero (n_samples={np.count_nonzero(used)})"
        )
    if partition_length(splits, used) == len(splits):
        return [Split(split.test) for split in splits]
    return [split._replace(train=training_rows(split, len(used))) for split in splits]


def partition_length(splits: list[Split], used: Array) -> int:
    """How many of the first splits test each used row once, and train on all others; or else 0."""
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


def complete_rows(batch: Batch, run: Run) -> Array:
    """Which rows have no missing value. Raises for one that has, unless it may be dropped."""
    assert batch.y is not None
    marks = _row_sums(batch.x, run, "X") + _row_sums(batch.y, run, "y")
    return np.asarray(~np.isnan(marks if batch.weights is None else marks + batch.weights))


def _row_sums(table: Table, run: Run, name: str) -> Array:
    """Zero, or NaN for a row with a missing value."""
    zeros = np.zeros(table.columns.width)
    try:
        return _core.AffineMap(zeros, zeros, zeros, [0.0]).apply(table.data, run, True)[:, 0]
    except NonFiniteError as error:
        raise table.explain(error, name) from None


def _as_slice(rows: Array) -> slice | Array:
    """A slice where possible, since it selects rows without copying them."""
    consecutive = len(rows) and (np.diff(rows) == 1).all()
    return slice(int(rows[0]), int(rows[-1]) + 1) if consecutive else rows


def training_rows(split: Split, n: int) -> slice | Array:
    return np.delete(np.arange(n), split.test) if split.train is None else split.train


def split_moments(
    batch: Batch, splits: list[Split], run: Run
) -> Iterator[tuple[_core.Moments, _core.Moments]]:
    """The moments of each split's training rows and test rows. A partition takes one pass."""
    tests = [batch.take_rows(split.test).moments(run) for split in splits]
    if splits[0].train is None:
        trains = _all_but_one(tests, [], run)
    else:
        trains = (batch.take_rows(training_rows(s, batch.x.rows)).moments(run) for s in splits)
    return zip(trains, tests, strict=True)


def _all_but_one(
    folds: list[_core.Moments], outside: list[_core.Moments], run: Run
) -> Iterator[_core.Moments]:
    """For each fold, the others merged: by halving, since subtracting would cancel digits."""
    if len(folds) == 1:
        yield outside[0]
        return
    halves = folds[: len(folds) // 2], folds[len(folds) // 2 :]
    for inside, other in (halves, halves[::-1]):
        yield from _all_but_one(inside, [_core.Moments.merged(outside + other, run)], run)
