"""Leaving out each row in turn, by downdating one decomposition of all rows."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._base import Array, Run
from .._input import Batch
from .._pca import PcaOptions
from .folds import Validation, fit_folds, fold_estimates, in_original_space, pooled_errors
from .least_squares import centred_targets
from .pcr_model import COEFFICIENT_TOLERANCE
from .splits import EachRow

#: Scores that correlate less than this are taken to be uncorrelated.
_UNCORRELATED = 1e-13
#: Up to this angle, the terms that a rotation's series leaves out are negligible.
_SMALL_ANGLE = 1e-4


def validate_by_downdating(
    batch: Batch, rows: Array, options: PcaOptions, run: Run
) -> Validation | None:
    """Unscaled PCR without each of `rows`, which are all that have a weight.

    Returns None if the only trouble is that most folds lose the last component, as when wide data
    repeats a row. The plain route refits those sooner, but its rotation is unsafe for distant rows.
    """
    assert batch.y is not None
    assert isinstance(options.components, int)
    n, largest = len(rows), options.components
    weights = np.ones(n) if batch.weights is None else batch.weights[rows]
    whole = options._replace(
        components=min(n - 1, batch.x.columns.width), tolerance=COEFFICIENT_TOLERANCE
    )
    pca, _ = _core.fit_pca(batch.x.data, batch.weights, *whole, run, None)
    used = np.flatnonzero(pca.score_deviation)
    # A null component counts towards a size, but adds nothing.
    real = np.searchsorted(used, np.arange(largest + 1))
    axes, deviations = pca.components[used], pca.score_deviation[used]
    scores = batch.x.centred_product((pca.mean, pca.mean_low), axes, run, batch.weights)[rows]
    if (turn := _decorrelation(scores, weights, deviations, real[-1], run)) is not None:
        scores, axes = scores @ turn, turn.T @ axes
    y = _core.Moments(batch.y.data, batch.weights, run)
    targets = centred_targets(batch, (y.mean, y.mean_low), run)[rows]

    def downdate(size: int, with_slopes: bool) -> tuple[Array, Array, list[int]]:
        errors, slopes, doubtful = _core.leave_one_out(
            scores, targets, weights, int(real[size]), with_slopes, run
        )
        return errors.reshape(n, -1, y.cols), slopes, doubtful

    residuals, _, doubtful = downdate(largest, False)
    if 2 * len(doubtful) > n and real[-1] == len(used) > 0:
        _, _, doubtful_before_last = downdate(int(used[-1]), False)
        if not doubtful_before_last:
            return None
    residuals = residuals[:, real]
    refits = fit_folds(batch, EachRow(rows[doubtful]), options, run) if doubtful else []
    for row, fold in zip(doubtful, refits, strict=True):
        residuals[row] = fold.bias

    def estimates(size: int) -> Array:
        slopes = downdate(size, True)[1].reshape(n, y.cols, len(axes))
        # A fold's residuals average 0 but for its own row's, which fixes its value at the mean.
        at_mean = -(weights / weights.sum())[:, None] * residuals[:, size]
        found = in_original_space(at_mean, slopes, axes, pca.mean)
        if refits:
            found[doubtful] = fold_estimates(refits, size, (y.mean, y.mean_low))
        return found

    return Validation(*pooled_errors(residuals, weights, [], n), estimates)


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
