"""Varimax, and the control limits of T² and Q."""

from __future__ import annotations

import numpy as np

from . import _core
from ._errors import ConvergenceError
from ._types import Array


def varimax(loadings: Array) -> Array:
    """Rotate to maximise the variance of the squared loadings, with rows scaled to length 1."""
    k = loadings.shape[1]
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    varying = lengths[:, 0] > 0
    if k < 2 or not varying.any():
        return loadings
    # Kaiser's plane rotations, which cannot oscillate. With z = x + iy, the best angle for a pair
    # of columns is a quarter of the argument of Σ (z² - mean z²)². Disjoint pairs turn together.
    rotated = (loadings[varying] / lengths[varying]).T.copy()
    seats = np.arange(k + k % 2)
    for _ in range(5000):
        largest = 0.0
        for _ in range(len(seats) - 1):
            pairs = np.sort([seats[: len(seats) // 2], seats[: len(seats) // 2 - 1 : -1]], axis=0)
            a, b = pairs[:, pairs[1] < k]
            z = rotated[a] + 1j * rotated[b]
            squares = z * z
            slope = ((squares - squares.mean(axis=1, keepdims=True)) ** 2).mean(axis=1)
            angle = np.where(np.abs(slope) > 1e-14, np.angle(slope) / 4, 0)
            z *= np.exp(-1j * angle)[:, None]
            rotated[a], rotated[b] = z.real, z.imag
            largest = max(largest, np.abs(angle * slope).max())
            seats[1:] = np.roll(seats[1:], 1)
        if largest < 1e-11:
            result = np.zeros_like(loadings)
            result[varying] = rotated.T * lengths[varying]
            return result
    raise ConvergenceError("varimax did not converge; rotate fewer components")


def control_limits(
    model: _core.Pca, alpha: float, training: bool, float32: bool
) -> tuple[float, float]:
    """The limits of T² and Q that an ordinary row stays under with probability 1 - alpha."""
    from scipy import special

    n, k = model.samples, np.count_nonzero(model.score_deviation)
    free = n - 1 - k  # degrees of freedom left for the residuals
    has_residuals = model.residual_deviation > 0 and free > 1
    # The two statistics are independent, so each gets Šidák's share of alpha.
    level = np.sqrt(1 - alpha) if has_residuals and k > 0 else 1 - alpha

    t2_limit = np.inf
    if k > 0 and not training:
        t2_limit = k * (n * n - 1) / (n * (n - k)) * special.fdtri(k, n - k, level)
    elif k > 0 and free > 0:
        t2_limit = (n - 1) ** 2 / n * special.betaincinv(k / 2, free / 2, level)

    size = (np.abs(model.mean) + 10 * model.deviation) / model.scale
    rounding = float(np.linalg.norm(size) * (1e-6 if float32 else 1e-14)) ** 2
    if not has_residuals:
        # With no rows to spare, nothing is known of the residuals. Otherwise there were none.
        return float(t2_limit), np.inf if free <= 1 else rounding

    # Box: Q is close to a scaled χ² with the same mean and variance. The sample's θ₂ exceeds the
    # population's by θ₁² / free, and a row's leverage adds a little variance of its own.
    mean = (
        model.residual_deviation**2 * (n - 1) / free * (1 + (-1 if training else 1) * (k + 1) / n)
    )
    inverse = (1 / model.residual_degrees - 1 / free) * free**2 / ((free + 2) * (free - 1))
    inverse = max(inverse, 1 / (len(model.mean) - k)) * (1 + (-1 if training else 1) / free)
    degrees = 1 / (inverse + k / n**2)
    return float(t2_limit), max(
        float(mean * special.chdtri(degrees, 1 - level) / degrees), rounding
    )
