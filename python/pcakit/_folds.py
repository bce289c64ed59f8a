"""Cross-validation splits."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._input.batch import Batch
from ._options import Run, is_integer
from ._types import Array, Data


class Split(NamedTuple):
    test: slice | Array
    train: slice | Array | None = None  # None is every other row


def make_splits(cv: Any, batch: Batch, groups: Data) -> list[Split]:
    """Of `cv`. Either all of them have their training rows, or the test rows form a partition."""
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
        assert batch.y is not None
        y = batch.y.to_doubles()
        cv = cv.split(np.empty((n, 0)), y[:, 0] if batch.layout.flat_target else y, groups)
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        raise ValueError(
            f"cv must be a number of folds, 'loo', a splitter or (train, test) pairs, not {cv!r}"
        )

    rows, times_tested, splits = np.arange(n), np.zeros(n, dtype=int), []
    for train, test in cv:
        train, test = rows[train], rows[test]
        if len(train) < 2 or len(test) < 1:
            raise ValueError("each split needs at least 2 rows to train on, and 1 to test")
        np.add.at(times_tested, test, 1)
        whole = len(train) + len(test) == n and np.bincount(np.r_[train, test], minlength=n).all()
        splits.append(Split(_as_slice(test), None if whole else _as_slice(train)))
    if not splits:
        raise ValueError("cv gave no splits")
    if (times_tested == 1).all() and all(split.train is None for split in splits):
        return splits
    return [split._replace(train=training_rows(split, n)) for split in splits]


def _as_slice(rows: Array) -> slice | Array:
    """A slice where possible, since it selects rows without copying them."""
    return slice(int(rows[0]), int(rows[-1]) + 1) if (np.diff(rows) == 1).all() else rows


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
