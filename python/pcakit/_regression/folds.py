"""Fitting every size in each fold, and pooling the held-out errors."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import Array, Centre, NonFiniteError, Run
from .._input import Batch, Columns, Schema, Table
from .._pca import PcaOptions
from .component_model import ScoreRegression
from .fold_rows import HeldRows, Rows, Selection, in_order, merged, parts_of, within
from .least_squares import lengths
from .methods import COEFFICIENT_TOLERANCE, Method, score_moments
from .splits import Split, times_chosen, training_rows

#: Up to this many rows, their Gram matrix is cheap enough to rotate wide data by.
_MOST_ROTATED_ROWS = 2048
#: Rotating costs the usual row as many digits as the farthest row is orders of magnitude farther.
_FARTHEST_ROTATED = 1e4


class Fold(NamedTuple):
    """One split's models of every size, and their held-out residuals."""

    directions: Array  # (sizes - 1, p)
    effects: Array  # (sizes - 1, targets)
    scale: Array
    x_centre: Centre
    y_centre: Centre
    weight: float
    rows: int
    spread: Array  # (sizes, targets): the length of the residuals about their mean
    bias: Array  # (sizes, targets): that mean

    @classmethod
    def of(cls, fit: ScoreRegression, test: _core.Moments, root: Array, mean: Array) -> Fold:
        """`root` and `mean` are those of the scores of the `test` rows, whose moments end in y."""
        t, (high, low) = len(fit.residual_norms), fit.y_centre
        y_mean = (test.mean[-t:] - high) + (test.mean_low[-t:] - low)
        scores, y = np.vstack([mean, root]), np.vstack([y_mean, test.root[:, -t:]])
        terms = np.concatenate([y.T[None], -fit.effects[:, :, None] * scores.T[:, None]])
        residuals = terms.cumsum(axis=0, out=terms)
        model = fit.directions, fit.effects, fit.axes.scale, (fit.axes.mean, fit.axes.mean_low)
        held_out = test.weight, test.count, lengths(residuals[..., 1:]), residuals[..., 0].copy()
        return cls(*model, fit.y_centre, *held_out)

    def slopes(self, size: int) -> Array:
        """(targets, p)"""
        return np.asarray(self.effects[:size].T @ self.directions[:size])


class Validation(NamedTuple):
    """What all the folds together say about every size."""

    by_target: Array  # (sizes, targets): the RMSEP
    rmsep: Array  # (sizes,): that of all targets together
    error: Array  # (sizes,): sd(residuals) / √n
    # For a size, (folds, targets, 1 + p): the intercepts, up to a common shift, and coefficients.
    # Then, if X is scaled, (folds, p): the divisors.
    estimates: Callable[[int], tuple[Array, Array | None]]
    # For a size, (n, targets): each row's held-out prediction, or NaN if it has none.
    predictions: Callable[[int], Array]
    # The moments of all rows, if the folds' own add up to them.
    moments: Callable[[], _core.Moments] | None = None


def validate_by_refitting(
    rows: Rows, splits: Sequence[Split], method: Method, run: Run
) -> Validation:
    space = None
    if isinstance(rows, HeldRows) and not method.scale:
        rows, space = _in_row_space(rows, method, run)
        method = method if space is None else dataclasses.replace(method, divisors=None)
    folds, moments = fit_folds(rows, splits, method, run)
    errors = pooled_errors(
        np.array([fold.bias for fold in folds]),
        np.array([fold.weight for fold in folds]),
        np.array([fold.spread for fold in folds]),
        sum(fold.rows for fold in folds),
    )

    def estimates(size: int) -> tuple[Array, Array | None]:
        found = fold_estimates(folds, size, folds[0].y_centre)
        if space is not None:
            axes = space.components / space.scale
            found = in_original_space(found[..., 0], found[..., 1:], axes, space.mean, run)
        return found, np.array([fold.scale for fold in folds]) if method.scale else None

    def predictions(size: int) -> Array:
        models = [
            (in_order(split.test), fold.x_centre, fold.slopes(size), fold.y_centre[0])
            for split, fold in zip(splits, folds, strict=True)
        ]
        found = np.vstack(list(rows.each(functools.partial(_predictions, models, run), run)))
        return np.where(rows.used[:, None], found, np.nan)

    return Validation(*errors, estimates, predictions, moments if space is None else None)


def _predictions(
    models: list[tuple[Selection, Centre, Array, Array]], run: Run, first: int, batch: Batch
) -> Array:
    """The mean of each row's predictions by the models that it is a test row of."""
    assert batch.y is not None
    n = batch.x.rows
    total, times = np.zeros((n, batch.y.columns.width)), np.zeros(n)
    for test, centre, slopes, level in models:
        if (rows := within(test, first, n)) is not None:
            rows = rows if isinstance(rows, slice) else np.unique(rows)
            affine = _core.AffineMap(*centre, slopes, level)
            parts = parts_of(batch, rows)
            total[rows] += np.vstack(
                [part.x.apply(affine, run, True, part.weights) for part in parts]
            )
            times[rows] += 1
    return total / np.where(times > 0, times, np.nan)[:, None]


def _in_row_space(rows: HeldRows, method: Method, run: Run) -> tuple[HeldRows, _core.Pca | None]:
    """Wide rows as their scores on all axes, and the PCA of those axes; other rows unchanged.

    A rotation changes no unscaled PCR or PLS, so the folds can work on n columns instead of p.
    """
    batch, used = rows.batch, rows.used
    if batch.x.rows > min(batch.x.columns.width // 2, _MOST_ROTATED_ROWS) or batch.x.sparse:
        return rows, None
    weights = None if used.all() else used.astype(float)
    options = PcaOptions(
        _core.Rule.all, False, tolerance=COEFFICIENT_TOLERANCE, divisors=method.divisors
    )
    pca, _ = _core.fit_pca(batch.x.data, weights, *options, run, None)
    scores = batch.x.apply(pca.encoder(), run, weights=weights) * (pca.score_deviation > 0)
    distances = lengths(scores[used] - np.median(scores[used], axis=0))
    if distances.max() > _FARTHEST_ROTATED * np.median(distances):
        return rows, None
    rotated = batch._replace(x=Table([scores], Columns(scores.shape[1])))
    return HeldRows(rotated, rotated, used), pca


def fit_folds(
    rows: Rows, splits: Sequence[Split], method: Method, run: Run
) -> tuple[list[Fold], Callable[[], _core.Moments] | None]:
    """The folds, and a way to the moments of all rows if they were fitted from moments.

    If the splits name no rows to train on, they must test different rows.
    """
    try:
        if isinstance(rows, HeldRows) and not method.suits_moments(rows.batch, len(splits)):
            return [_fold_from_rows(rows.batch, split, method, run) for split in splits], None
        pairs, whole = _split_moments(rows, splits, run)
        return [_fold_from_moments(*pair, rows.schema, method, run) for pair in pairs], whole
    except NonFiniteError:
        raise
    except ValueError as fault:
        raise ValueError(f"in a fold: {fault}") from None


def _fold_from_moments(
    train: _core.Moments, test: _core.Moments, schema: Schema, method: Method, run: Run
) -> Fold:
    assert schema.targets is not None
    p = train.cols - schema.targets.width
    fit = method.of_moments(train, p, run)
    shift = (test.mean[:p] - fit.axes.mean) + (test.mean_low[:p] - fit.axes.mean_low)
    scores = _product(np.vstack([shift, test.root[:, :p]]), fit.directions, run)
    return Fold.of(fit, test, scores[1:], scores[0])


def _fold_from_rows(batch: Batch, split: Split, method: Method, run: Run) -> Fold:
    """Fit data that is too wide for moments. Weights select the training rows, to spare a copy."""
    n = batch.x.rows
    fit = method.of_rows(batch.reweighted(times_chosen(training_rows(split, n), n)), run)
    centre, k = (fit.axes.mean, fit.axes.mean_low), len(fit.directions)
    parts = [
        score_moments(part.x.centred_product(centre, fit.directions, run, part.weights), part, run)
        for part in parts_of(batch, split.test)
    ]
    test = merged(parts, run)
    return Fold.of(fit, test, test.root[:, :k], test.mean[:k])


def _split_moments(
    rows: Rows, splits: Sequence[Split], run: Run
) -> tuple[Iterator[tuple[_core.Moments, _core.Moments]], Callable[[], _core.Moments]]:
    """The moments of each split's training rows and test rows, and then those of all rows.

    A partition reads each row once.
    """
    n, count, selections = len(rows.used), len(splits), [split.test for split in splits]
    if splits[0].train is not None:
        selections += [*(training_rows(split, n) for split in splits), slice(0, n)]
        found = rows.moments(selections, run)
        tests = list(itertools.islice(found, count))
        return zip(itertools.islice(found, count), tests, strict=True), lambda: next(found)
    untested = np.ones(n, dtype=bool)
    for test in selections:
        untested[test] = False
    parts = list(rows.moments(selections + [np.flatnonzero(untested)] * bool(untested.any()), run))
    trains = _all_but_one(parts[:count], parts[count:], run)
    return zip(trains, parts[:count], strict=True), lambda: merged(parts, run)


def _all_but_one(
    folds: list[_core.Moments], outside: list[_core.Moments], run: Run
) -> Iterator[_core.Moments]:
    """For each fold, the others merged: by halving, since subtracting would cancel digits."""
    if len(folds) == 1:
        yield outside[0]
        return
    halves = folds[: len(folds) // 2], folds[len(folds) // 2 :]
    for inside, other in (halves, halves[::-1]):
        yield from _all_but_one(inside, [merged(outside + other, run)], run)


def pooled_errors(
    biases: Array, weights: Array, spreads: Array, n: int
) -> tuple[Array, Array, Array]:
    """The first fields of a `Validation`, from those of the folds. Single rows need no spreads."""
    spreads = spreads / np.sqrt(weights.sum())
    unit = max(np.abs(biases).max(), spreads.max(initial=0)) or 1.0
    inside = np.square(spreads / unit).sum(axis=0)
    mean = np.average(biases / unit, axis=0, weights=weights)
    variance = inside + np.average(np.square(biases / unit - mean), axis=0, weights=weights)
    squares = variance + mean**2
    error = np.sqrt(variance.mean(axis=1) / max(n - 1, 1))
    return unit * np.sqrt(squares), unit * np.sqrt(squares.mean(axis=1)), unit * error


def fold_estimates(folds: list[Fold], size: int, origin: Centre) -> Array:
    """(folds, targets, 1 + p): the intercepts less `origin`, and the coefficients."""
    slopes = np.array([fold.slopes(size) for fold in folds])
    means, y = np.array([f.x_centre[0] for f in folds]), np.array([f.y_centre for f in folds])
    intercepts = (y - np.array(origin)).sum(axis=1) - np.einsum("ftp,fp->ft", slopes, means)
    return np.concatenate([intercepts[..., None], slopes], axis=2)


def in_original_space(
    intercepts: Array, slopes: Array, axes: Array, mean: Array, run: Run
) -> Array:
    """(folds, targets, 1 + p): the estimates for X, from those for its scores on these axes."""
    slopes = slopes.reshape(intercepts.size, len(axes))
    estimates = np.zeros((1 + len(mean), intercepts.size))
    if len(axes):
        estimates[1:] = _product(axes.T, slopes, run)
    estimates[0] = intercepts.ravel() - np.einsum("j,jf->f", mean, estimates[1:])
    return estimates.T.reshape(*intercepts.shape, -1)


def _product(a: Array, b: Array, run: Run) -> Array:
    """a·bᵀ by the core. The threads of NumPy's BLAS would go on spinning in its next call."""
    origin = np.zeros(a.shape[1])
    return Table([a], Columns(len(origin))).centred_product((origin, origin), b, run)
