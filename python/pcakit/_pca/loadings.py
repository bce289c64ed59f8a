"""The kinds of loadings, and their varimax rotation."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._base import Array, ConvergenceError

LOADING_KINDS = ("weight", "correlation", "cos2", "contribution")

_MOST_SWEEPS = 5000
#: Where the criterion's slope is under this it is rounding, and its angle means nothing.
_FLAT = 1e-14
#: A sweep in which no angle times its slope reaches this is the last.
_CONVERGED = 1e-11


def axis_deviations(model: _core.Pca) -> Array:
    """The standard deviation along each axis. Unlike `score_deviation`, it is not 0 if null."""
    return np.asarray(model.singular_values / np.sqrt(model.divisor))


def loadings_of(model: _core.Pca, kind: str, rotate: bool) -> Array:
    """(p, k): one kind of loading, on every component."""
    axes, deviations = model.components.T, axis_deviations(model)
    if rotate:
        unit = deviations.max(initial=0) or 1.0
        stretched = _varimax(axes * (deviations / unit))
        norms = np.linalg.norm(stretched, axis=0)
        axes, deviations = stretched / np.where(norms > 0, norms, 1), norms * unit
    return _loadings(model, kind, axes, deviations)


def loadings_on(model: _core.Pca, position: int) -> dict[str, Array]:
    """Every kind of loading, on one component."""
    axis, deviation = model.components[position, :, None], axis_deviations(model)[position]
    return {kind: _loadings(model, kind, axis, deviation)[:, 0] for kind in LOADING_KINDS}


def _loadings(model: _core.Pca, kind: str, axes: Array, deviations: Array) -> Array:
    """The loadings on the columns of `axes`, whose scores have these standard deviations."""
    if kind in ("weight", "contribution"):
        return axes if kind == "weight" else 100 * axes**2
    of_columns = np.where(model.deviation > 0, model.deviation / model.scale, np.nan)
    correlations: Array = np.clip(axes * deviations / of_columns[:, None], -1, 1)
    return correlations if kind == "correlation" else correlations**2


def _varimax(loadings: Array) -> Array:
    """Rotate to maximise the variance of the squared loadings, with rows scaled to length 1."""
    k = loadings.shape[1]
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    varying = lengths[:, 0] > 0
    if k < 2 or not varying.any():
        return loadings
    # Kaiser's plane rotations, which cannot oscillate. With z = x + iy, the best angle for a pair
    # of columns is a quarter of the argument of Σ (z² - mean z²)². Disjoint pairs turn together.
    rotated = (loadings[varying] / lengths[varying]).T.copy()
    seats = np.arange(k + k % 2)  # a round-robin tournament, so that every pair meets
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for _ in range(len(seats) - 1):
            pairs = np.sort([seats[: len(seats) // 2], seats[: len(seats) // 2 - 1 : -1]], axis=0)
            a, b = pairs[:, pairs[1] < k]
            z = rotated[a] + 1j * rotated[b]
            squares = z * z
            slope = ((squares - squares.mean(axis=1, keepdims=True)) ** 2).mean(axis=1)
            angle = np.where(np.abs(slope) > _FLAT, np.angle(slope) / 4, 0)
            z *= np.exp(-1j * angle)[:, None]
            rotated[a], rotated[b] = z.real, z.imag
            largest = max(largest, np.abs(angle * slope).max())
            seats[1:] = np.roll(seats[1:], 1)
        if largest < _CONVERGED:
            result = np.zeros_like(loadings)
            result[varying] = rotated.T * lengths[varying]
            return result
    raise ConvergenceError("varimax did not converge; rotate fewer components")
