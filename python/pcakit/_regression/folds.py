"""Fitting every size of PCR in each fold, and pooling the held-out errors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import Array, Centre, NonFiniteError, Run
from .._input import Batch, Columns, Table
from .._pca import PcaOptions
from .least_squares import centred_targets, residual_moments
from .pcr_model import COEFFICIENT_TOLERANCE, ScoreRegression, suits_moments
from .splits import Split, times_chosen, training_rows

#: Up to this many rows, their Gram matrix is cheap enough to rotate wide data by.
_MOST_ROTATED_ROWS = 2048
#: Scattered rows are gathered in this many parts of X, unless that leaves a part under 2 MB.
_PARTS, _FEWEST_PART_CELLS = 16, 1 << 18


class Fold(NamedTuple):
    """One split's models of every size, and the moments of their held-out residuals."""

    path: Array  # (sizes, targets, p)
    scale: Array
    x_centre: Centre
    y_centre: Centre
    weight: float
    rows: int
    root: Array  # (sizes, any, targets)
    bias: Array  # (sizes, targets)


class Validation(NamedTuple):
    """What all the folds together say about every size."""

    by_target: Array  # (sizes, targets): the RMSEP
    rmsep: Array  # (sizes,): that of all targets together
    error: Array  # (sizes,): sd(residuals) / √n
    # For a size, (folds, targets, 1 + p): the intercepts, up to a common shift, and coefficients.
    estimates: Callable[[int], Array]
    scales: Array | None = None  # (folds, p), if X is scaled


def validate_by_refitting(
    batch: Batch, splits: Sequence[Split], used: Array, options: PcaOptions, run: Run
) -> Validation:
    batch, space = (batch, None) if options.scale else _in_row_space(batch, used, run)
    folds = fit_folds(batch, splits, options, run)
    errors = pooled_errors(
        np.array([fold.bias for fold in folds]),
        np.array([fold.weight for fold in folds]),
        [fold.root for fold in folds],
        sum(fold.rows for fold in folds),
    )

    def estimates(size: int) -> Array:
        found = fold_estimates(folds, size, folds[0].y_centre)
        if space is None:
            return found
        return in_original_space(found[..., 0], found[..., 1:], space.components, space.mean)

    scales = np.array([fold.scale for fold in folds]) if options.scale else None
    return Validation(*errors, estimates, scales)


def _in_row_space(batch: Batch, used: Array, run: Run) -> tuple[Batch, _core.Pca | None]:
    """Wide rows as their scores on all axes, and the PCA of those axes; other rows unchanged.

    A rotation changes no unscaled PCR, so the folds can work on n columns instead of p.
    """
    if batch.x.rows > min(batch.x.columns.width // 2, _MOST_ROTATED_ROWS) or batch.x.sparse:
        return batch, None
    weights = None if used.all() else used.astype(float)
    options = PcaOptions(_core.Rule.all, False, tolerance=COEFFICIENT_TOLERANCE)
    pca, _ = _core.fit_pca(batch.x.data, weights, *options, run, None)
    scores = batch.x.apply(pca.encoder(), run, weights=weights) * (pca.score_deviation > 0)
    return batch._replace(x=Table([scores], Columns(scores.shape[1]))), pca


def fit_folds(batch: Batch, splits: Sequence[Split], options: PcaOptions, run: Run) -> list[Fold]:
    """If the splits name no rows to train on, they must test different rows."""
    route = _folds_from_moments if suits_moments(batch) else _folds_from_rows
    try:
        return list(route(batch, splits, options, run))
    except NonFiniteError:
        raise
    except ValueError as fault:
        raise ValueError(f"in a fold: {fault}") from None


def _folds_from_moments(
    batch: Batch, splits: Sequence[Split], options: PcaOptions, run: Run
) -> Iterator[Fold]:
    for train, test in _split_moments(batch, splits, run):
        fit = ScoreRegression.from_moments(train, batch.x.columns.width, options, run)
        path = fit.path()
        residuals = residual_moments(test, *fit.centres, path)
        yield Fold(path, fit.pca.scale, *fit.centres, test.weight, test.count, *residuals)


def _folds_from_rows(
    batch: Batch, splits: Sequence[Split], options: PcaOptions, run: Run
) -> Iterator[Fold]:
    """Fit data that is too wide for moments. Weights select the training rows, to spare a copy."""
    n = batch.x.rows
    for split in splits:
        train = batch.reweighted(times_chosen(training_rows(split, n), n))
        fit = ScoreRegression.from_rows(train, options, run)
        path = fit.path()
        sizes, targets, _ = path.shape
        residuals = [_residuals(part, fit, path, run) for part in _parts(batch, split.test)]
        weights = None if batch.weights is None else batch.weights[split.test]
        held_out = _core.Moments(np.vstack(residuals), weights, run)
        root = held_out.root.reshape(-1, sizes, targets).swapaxes(0, 1)
        bias = held_out.mean.reshape(sizes, targets)
        yield Fold(path, fit.pca.scale, *fit.centres, held_out.weight, held_out.count, root, bias)


def _residuals(rows: Batch, fit: ScoreRegression, path: Array, run: Run) -> Array:
    """(rows, sizes · targets)"""
    sizes, _, p = path.shape
    predicted = rows.x.centred_product(fit.centres[0], path.reshape(-1, p), run, rows.weights)
    return np.asarray(np.tile(centred_targets(rows, fit.centres[1], run), sizes) - predicted)


def _parts(batch: Batch, rows: slice | Array) -> Iterator[Batch]:
    """These rows as one view, or else as copies of a few at a time, so that X is never copied."""
    if isinstance(rows, slice):
        yield batch.take_rows(rows)
        return
    step = max(batch.x.rows // _PARTS, _FEWEST_PART_CELLS // batch.x.columns.width, 1)
    for top in range(0, len(rows), step):
        yield batch.take_rows(rows[top : top + step])


def _moments_of(batch: Batch, rows: slice | Array, run: Run) -> _core.Moments:
    parts = [part.moments(run) for part in _parts(batch, rows)]
    return parts[0] if len(parts) == 1 else _core.Moments.merged(parts, run)


def _split_moments(
    batch: Batch, splits: Sequence[Split], run: Run
) -> Iterator[tuple[_core.Moments, _core.Moments]]:
    """The moments of each split's training rows and test rows. A partition takes one pass."""
    n = batch.x.rows
    tests = [_moments_of(batch, split.test, run) for split in splits]
    if splits[0].train is None:
        untested = np.ones(n, dtype=bool) if batch.weights is None else batch.weights != 0
        for split in splits:
            untested[split.test] = False
        rest = [batch.reweighted(untested).moments(run)] if untested.any() else []
        trains = _all_but_one(tests, rest, run)
    else:
        trains = (_moments_of(batch, training_rows(split, n), run) for split in splits)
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


def pooled_errors(
    biases: Array, weights: Array, roots: list[Array], n: int
) -> tuple[Array, Array, Array]:
    """The first fields of a `Validation`, from those of the folds. Single rows need no roots."""
    unit = max([np.abs(biases).max(), *(np.abs(root).max(initial=0) for root in roots)]) or 1.0
    within = sum(np.square(root / unit).sum(axis=1) for root in roots) / weights.sum()
    mean = np.average(biases / unit, axis=0, weights=weights)
    variance = within + np.average(np.square(biases / unit - mean), axis=0, weights=weights)
    squares = variance + mean**2
    error = np.sqrt(variance.mean(axis=1) / max(n - 1, 1))
    return unit * np.sqrt(squares), unit * np.sqrt(squares.mean(axis=1)), unit * error


def fold_estimates(folds: list[Fold], size: int, origin: Centre) -> Array:
    """(folds, targets, 1 + p): the intercepts less `origin`, and the coefficients."""
    slopes = np.array([fold.path[size] for fold in folds])
    means, y = np.array([f.x_centre[0] for f in folds]), np.array([f.y_centre for f in folds])
    intercepts = (y - np.array(origin)).sum(axis=1) - np.einsum("ftp,fp->ft", slopes, means)
    return np.concatenate([intercepts[..., None], slopes], axis=2)


def in_original_space(intercepts: Array, slopes: Array, axes: Array, mean: Array) -> Array:
    """(folds, targets, 1 + p): the estimates for X, from those for its scores on these axes."""
    flat = slopes.reshape(intercepts.size, len(axes)) @ axes
    estimates = np.column_stack([intercepts.ravel() - flat @ mean, flat])
    return estimates.reshape(*intercepts.shape, -1)
