"""Varimax and promax: other axes for the space that the components span."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import Array, ConvergenceError, choice

_MOST_SWEEPS = 5000
#: Where the criterion's slope is under this it is rounding, and its angle means nothing.
_FLAT = 1e-14
#: A sweep in which no angle times its slope reaches this is the last.
_CONVERGED = 1e-11
#: Promax aims at the varimax loadings to this power, as Hendrickson and White advise.
_PROMAX_POWER = 4
#: Entries of an axis count as equally large within this share, and the first then sets its sign.
_TIE = 1e-7


class Basis(NamedTuple):
    """k components of p columns, rotated or not. A column is about `pattern` times unit scores."""

    prefix: str
    axes: Array  # (p, k): `pattern` over `deviations`
    deviations: Array  # (k,)
    ratios: Array  # (k,): the shares of the variance
    to_unit_scores: Array | None = None  # (k, k): from the principal scores, if it is rotated
    correlations: Array | None = None  # (k, k): those of the scores, if it is oblique

    @property
    def pattern(self) -> Array:
        return np.asarray(self.axes * self.deviations)


def axis_deviations(model: _core.Pca) -> Array:
    """The standard deviation along each axis. Unlike `score_deviation`, it is not 0 if null."""
    return np.asarray(model.singular_values / np.sqrt(model.divisor))


def basis_of(model: _core.Pca, rotation: str | None) -> Basis:
    """Rotated components are in order of falling variance, each with its largest entry positive."""
    oblique = choice("rotation", rotation, {None: False, "varimax": False, "promax": True})
    deviations, ratios = axis_deviations(model), model.explained_variance_ratio
    if rotation is None:
        return Basis("PC", model.components.T, deviations, ratios)

    # Null components are only rounding, so they take no part, and follow the others.
    real, null = np.flatnonzero(model.score_deviation), np.flatnonzero(model.score_deviation == 0)
    unit, k = deviations.max(initial=0) or 1.0, len(deviations)
    sizes = deviations[real] / unit
    loadings = model.components[real].T * sizes
    turn = _varimax(loadings)
    if oblique and len(real) > 1:
        turn = turn @ _promax(loadings @ turn)
    inverse = np.linalg.inv(turn)
    # A component's variance is Σ pattern·structure over the columns, so that the variances add up.
    shares = (inverse * turn.T).T
    variances = np.square(sizes) @ shares
    if not (variances > 0).all():
        raise ValueError(
            "promax leaves a component with no variance of its own; use 'varimax', fewer "
            "components, or scale=True"
        )
    order = np.argsort(-variances, kind="stable")
    axes = (loadings @ turn / np.sqrt(variances))[:, order]
    leaders = (np.abs(axes) >= (1 - _TIE) * np.abs(axes).max(axis=0)).argmax(axis=0)
    signs = np.sign(axes[leaders, np.arange(len(real))])
    inverse = inverse[order] * signs[:, None]

    to_unit_scores, correlations = np.zeros((k, k)), np.eye(k)
    to_unit_scores[real, : len(real)] = inverse.T / deviations[real, None]
    correlations[: len(real), : len(real)] = inverse @ inverse.T
    return Basis(
        "RC",
        np.hstack([axes * signs, model.components[null].T]),
        np.r_[np.sqrt(variances[order]) * unit, deviations[null]],
        np.r_[(ratios[real] @ shares)[order], ratios[null]],
        to_unit_scores,
        correlations if oblique else None,
    )


def _promax(loadings: Array) -> Array:
    """The map that brings varimax loadings nearest to their powers, and keeps scores of size 1."""
    target = np.sign(loadings) * np.abs(loadings / np.abs(loadings).max(axis=0)) ** _PROMAX_POWER
    lengths = np.linalg.norm(loadings, axis=0)
    fitted = np.linalg.lstsq(loadings / lengths, target, rcond=None)[0] / lengths[:, None]
    return np.asarray(fitted * np.linalg.norm(np.linalg.inv(fitted), axis=1))


def _varimax(loadings: Array) -> Array:
    """The rotation that most spreads the squared loadings, with their rows scaled to length 1."""
    k = loadings.shape[1]
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    varying = lengths[:, 0] > 0
    if k < 2 or not varying.any():
        return np.eye(k)
    # Kaiser's plane rotations, which cannot oscillate. With z = x + iy, the best angle for a pair
    # of columns is a quarter of the argument of Σ (z² - mean z²)². Disjoint pairs turn together.
    rotated, turns = (loadings[varying] / lengths[varying]).T.copy(), np.eye(k)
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
            turn = np.exp(-1j * angle)[:, None]
            for rows, turned in ((rotated, z * turn), (turns, (turns[a] + 1j * turns[b]) * turn)):
                rows[a], rows[b] = turned.real, turned.imag
            largest = max(largest, np.abs(angle * slope).max())
            seats[1:] = np.roll(seats[1:], 1)
        if largest < _CONVERGED:
            return turns.T
    raise ConvergenceError("varimax did not converge; rotate fewer components")
