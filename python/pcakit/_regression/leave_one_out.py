"""Leaving out each row in turn, by downdating one decomposition of all rows."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._base import Array, Run
from .fold_rows import HeldRows
from .folds import Validation, fit_folds, fold_estimates, in_original_space, pooled_errors
from .least_squares import centred_targets
from .methods import COEFFICIENT_TOLERANCE, Method
from .splits import EachRow

#: Scores that correlate less than this are taken to be uncorrelated.
_UNCORRELATED = 1e-13
#: Up to this angle, the terms that a rotation's series leaves out are negligible.
_SMALL_ANGLE = 1e-4


def validate_by_downdating(held: HeldRows, method: Method, run: Run) -> Validation | None:
    """The fits without each row that is used, or None if they are better made afresh.

    They are for scaled PCR, where no fold's axes follow from those of all rows. They are too if the
    only trouble is that most folds lose the last component, as when wide data repeats a row.
    """
    if method.scale and not method.supervised:
        return None
    batch, rows = held.batch, np.flatnonzero(held.used)
    assert batch.y is not None
    assert isinstance(method.components, int)
    n, largest, p = len(rows), method.components, batch.x.columns.width
    weights = np.ones(n) if batch.weights is None else batch.weights[rows]
    whole = method.sized(min(n - 1, p)).pca_options()._replace(tolerance=COEFFICIENT_TOLERANCE)
    pca, _ = _core.fit_pca(batch.x.data, batch.weights, *whole, run, None)
    used = np.flatnonzero(pca.score_deviation)
    # A null component counts towards a size, but adds nothing. Those of PLS all come last.
    sizes = np.arange(largest + 1)
    real = np.minimum(sizes, len(used)) if method.supervised else np.searchsorted(used, sizes)
    axes, deviations = pca.components[used], pca.score_deviation[used]
    axes[:, pca.deviation == 0] = 0
    centre = pca.mean, pca.mean_low
    scores = batch.x.centred_product(centre, axes / pca.scale, run, batch.weights)[rows]
    needed = len(used) if method.supervised else int(real[-1])
    if (turn := _decorrelation(scores, weights, deviations, needed, run)) is not None:
        scores, axes = scores @ turn, turn.T @ axes
    y = _core.Moments(batch.y.data, batch.weights, run)
    targets = centred_targets(batch, (y.mean, y.mean_low), run)[rows]
    pls_axes = (axes if method.scale else np.empty((0, 0))) if method.supervised else None

    def downdate(size: int, with_slopes: bool) -> tuple[Array, Array, list[int], Array]:
        k = int(real[size])
        return _core.leave_one_out(scores, targets, weights, k, with_slopes, run, pls_axes)

    errors, _, doubtful, _ = downdate(largest, False)
    mostly_doubtful = 2 * len(doubtful) > n and real[-1] == len(used) > 0
    if mostly_doubtful and not method.supervised and not downdate(int(used[-1]), False)[2]:
        return None
    residuals = errors.reshape(n, -1, y.cols)[:, real]
    refits = fit_folds(held, EachRow(rows[doubtful]), method, run)[0] if doubtful else []
    for row, fold in zip(doubtful, refits, strict=True):
        residuals[row] = fold.bias

    def estimates(size: int) -> tuple[Array, Array | None]:
        _, slopes, _, shrinkage = downdate(size, True)
        # A fold's residuals average 0 but for its own row's, which fixes its value at the mean.
        at_mean = -(weights / weights.sum())[:, None] * residuals[:, size]
        scales = None
        if method.scale:
            slopes = slopes.reshape(n, y.cols, p) / pca.scale
            found = np.concatenate([(at_mean - slopes @ pca.mean)[..., None], slopes], axis=2)
            scales = pca.scale * shrinkage * np.sqrt(pca.divisor / _divisors(weights))[:, None]
            for row, fold in zip(doubtful, refits, strict=True):
                scales[row] = fold.scale
        else:
            found = in_original_space(at_mean, slopes, axes / pca.scale, pca.mean, run)
        if refits:
            found[doubtful] = fold_estimates(refits, size, (y.mean, y.mean_low))
        return found, scales

    def predictions(size: int) -> Array:
        found = np.full((batch.x.rows, y.cols), np.nan)
        found[rows] = y.mean + (y.mean_low + (targets - residuals[:, size]))
        return found

    return Validation(*pooled_errors(residuals, weights, np.empty(0), n), estimates, predictions)


def _divisors(weights: Array) -> Array:
    """The divisor of a variance without each row, but NaN for one with most of the weight."""
    counted, total = weights * np.minimum(weights, 1), weights.sum()
    rest = np.where(weights / total > 0.5, np.nan, total - weights)
    return np.asarray(rest - (counted.sum() - counted) / rest)


def _decorrelation(
    scores: Array, weights: Array, deviations: Array, k: int, run: Run
) -> Array | None:
    """The small rotation that leaves the scores uncorrelated, or None if k components need none.

    A downdate takes their scatter S to be diagonal, but PCA may leave correlations of 1e-8 among
    its smallest components. To first order, axis l must turn by Sⱼₗ / (Sₗₗ − Sⱼⱼ) towards axis j.
    """
    if len(deviations) < 2 or k == 0:
        return None
    identity = np.eye(len(deviations))
    excess = _core.dispersion(scores, weights, True, run) - identity
    reach = np.minimum(deviations / deviations[k - 1], 1)  # far smaller ones hardly move the kth
    if np.abs(excess * reach * reach[:, None]).max() < _UNCORRELATED:
        return None
    ratios = deviations / deviations[:, None]
    gaps = ratios - ratios.T
    apart = np.abs(excess) < _SMALL_ANGLE * np.abs(gaps)
    angles = np.divide(excess, gaps, out=np.zeros_like(gaps), where=apart)
    return np.asarray(identity + angles + angles @ angles / 2)
