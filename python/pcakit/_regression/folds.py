"""Fitting every size of PCR in each fold, and pooling the held-out errors."""

from __future__ import annotations

from collections.abc import Iterator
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


def in_row_space(batch: Batch, used: Array, run: Run) -> tuple[Batch, _core.Pca | None]:
    """Wide rows as their scores on all axes, and the PCA of those axes; other rows unchanged.

    A rotation changes no unscaled PCR, so the folds can work on n columns instead of p.
    """
    if batch.x.rows > min(batch.x.columns.width // 2, _MOST_ROTATED_ROWS) or batch.x.sparse:
        return batch, None
    weights = None if used.all() else used.astype(float)
    options = PcaOptions(_core.Rule.all, False, tolerance=COEFFICIENT_TOLERANCE)
    pca, _ = _core.fit_pca(batch.x.data, weights, *options, run)
    scores = batch.x.apply(pca.encoder(), run, weights=weights) * (pca.score_deviation > 0)
    return batch._replace(x=Table([scores], Columns(scores.shape[1]))), pca


def fit_folds(batch: Batch, splits: list[Split], options: PcaOptions, run: Run) -> list[Fold]:
    route = _folds_from_moments if suits_moments(batch) else _folds_from_rows
    try:
        return list(route(batch, splits, options, run))
    except NonFiniteError:
        raise
    except ValueError as fault:
        raise ValueError(f"in a fold: {fault}") from None


def _folds_from_moments(
    batch: Batch, splits: list[Split], options: PcaOptions, run: Run
) -> Iterator[Fold]:
    for train, test in _split_moments(batch, splits, run):
        fit = ScoreRegression.from_moments(train, batch.x.columns.width, options, run)
        path = fit.path()
        residuals = residual_moments(test, *fit.centres, path)
        yield Fold(path, fit.pca.scale, *fit.centres, test.weight, test.count, *residuals)


def _folds_from_rows(
    batch: Batch, splits: list[Split], options: PcaOptions, run: Run
) -> Iterator[Fold]:
    """Fit data that is too wide for moments. Weights select the training rows, to spare a copy."""
    n = batch.x.rows
    for split in splits:
        train = batch.reweighted(times_chosen(training_rows(split, n), n))
        fit = ScoreRegression.from_rows(train, options, run)
        path, test = fit.path(), batch.take_rows(split.test)
        sizes, targets, p = path.shape
        observed = np.tile(centred_targets(test, fit.centres[1], run), sizes)
        predicted = test.x.centred_product(fit.centres[0], path.reshape(-1, p), run, test.weights)
        held_out = _core.Moments(observed - predicted, test.weights, run)
        root = held_out.root.reshape(-1, sizes, targets).swapaxes(0, 1)
        bias = held_out.mean.reshape(sizes, targets)
        yield Fold(path, fit.pca.scale, *fit.centres, held_out.weight, held_out.count, root, bias)


def _split_moments(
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


def pooled_errors(folds: list[Fold]) -> tuple[Array, Array, Array]:
    """For each size: the RMSEP of each target, that of all together, and sd(residuals) / √n."""
    weights = np.array([fold.weight for fold in folds])
    n = sum(fold.rows for fold in folds)
    biases = np.array([fold.bias for fold in folds])
    unit = max(np.abs(biases).max(), *(np.abs(fold.root).max(initial=0) for fold in folds)) or 1.0
    within = sum(np.square(fold.root / unit).sum(axis=1) for fold in folds) / weights.sum()
    mean = np.average(biases / unit, axis=0, weights=weights)
    variance = within + np.average(np.square(biases / unit - mean), axis=0, weights=weights)
    squares = variance + mean**2
    error = np.sqrt(variance.mean(axis=1) / max(n - 1, 1))
    return unit * np.sqrt(squares), unit * np.sqrt(squares.mean(axis=1)), unit * error


def fold_estimates(folds: list[Fold], size: int, space: _core.Pca | None) -> Array:
    """(folds, targets, 1 + p): the intercepts, up to a common shift, and the coefficients."""
    slopes = np.array([fold.path[size] for fold in folds])
    means, y = np.array([f.x_centre[0] for f in folds]), np.array([f.y_centre for f in folds])
    intercepts = (y - y[0]).sum(axis=1) - np.einsum("ftp,fp->ft", slopes, means)
    if space is not None:
        slopes = slopes @ space.components
        intercepts -= slopes @ space.mean
    return np.concatenate([intercepts[..., None], slopes], axis=2)
