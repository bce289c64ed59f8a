"""The varimax rotation of loadings."""

from __future__ import annotations

import numpy as np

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
