"""The covariance of the noise in y: classical, or robust to unequal variances.

Every estimate is linear in z = Qᵀ·√w·y, where Q is the orthonormal basis of the weighted design.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence

import numpy as np

from .. import _core
from .._base import Array
from .least_squares import (
    centred_targets,
    centres_of,
    lengths,
    residual_scale,
    scaled_inverse_root,
    squared_lengths,
)
from .residuals import EPSILON, FittedRows

#: The power of 1 - leverage that divides each squared residual.
LEVERAGE_POWERS = {"nonrobust": None, "HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
#: A robust test needs this many effective rows. With fewer, simulated tests of a rare level reject
#: over a tenth of true hypotheses at the 5% level.
_FEWEST_ROWS = {"HC0": 10, "HC1": 10, "HC2": 7, "HC3": 5}
#: All rows of leverage under this together add less than it to 1 / effective rows.
_SLIGHT_LEVERAGE = 1e-3
#: A leverage is 1 if it is within 10·ε·κ of that, with this tolerance held between these bounds.
_LEVERAGE_TOLERANCES = 1e-10, 1e-4
#: z lies in the span of its covariance if it misses by under this share of itself, plus this share
#: of the terms that make it up.
_MISS_OF_Z, _MISS_OF_TERMS = 1e-8, 1e-12


def estimates_root(model: _core.LinearModel) -> Array:
    """The matrix G for which the intercept and the coefficients vary as G·z."""
    inverse = model.design.inverse_root
    root = np.zeros((1 + len(inverse), 1 + inverse.shape[1]))
    root[0] = model.has_intercept / np.sqrt(model.weight), *(-model.centre @ inverse)
    root[1:, 1:] = inverse
    return root


@dataclasses.dataclass(frozen=True)
class Noise:
    """The covariance of z: σ²·I, or z_root·z_rootᵀ if it is robust."""

    sigma: float
    z_root: Array | None = None
    pinned: Array | None = None  # the rows of Q with leverage 1, which are fitted exactly
    pinned_labels: Sequence[Hashable] = ()
    rounding: float = 0.0  # how far from 1 a leverage may be, and still count as 1
    influential: Array | None = None  # the rows of Q that count in `on_few_rows`, if any need to
    fewest_rows: int = 0

    def on_few_rows(self, root: Array) -> Array:
        """Which estimates root·z = a·y have too few effective rows, (Σa²)² / Σa⁴, for a test."""
        if self.influential is None:
            return np.zeros(len(root), dtype=bool)
        norms = lengths(root)[:, None]
        squares = np.square(root / np.where(norms > 0, norms, 1) @ self.influential.T)
        return squared_lengths(squares) * self.fewest_rows > 1

    def covariance_root(self, root: Array) -> Array:
        """A root of the covariance of the estimates root·z: NaN where a pinned row moves one."""
        if self.z_root is None or self.pinned is None:
            return root * self.sigma
        result = root @ self.z_root
        result[lengths(root @ self.pinned.T) > np.sqrt(self.rounding) * lengths(root)] = np.nan
        return result


def robust_noise(rows: FittedRows, cov_type: str, has_constant: bool) -> tuple[Noise, float]:
    """The sandwich estimate, and Wald's χ² for the hypothesis that only the constant matters."""
    model, target, run, basis = rows.model, rows.target, rows.run, rows.basis()
    sigma, df_resid = residual_scale(model, target)

    observed = centred_targets(rows.batch, centres_of(model)[1], run)[rows.used, target]
    if has_constant:  # the test ignores the mean, which would only cost digits
        observed -= np.average(observed, weights=rows.root_weights**2)
    z, constant = (rows.root_weights * observed) @ basis, rows.root_weights @ basis

    # The residual of a row of leverage 1 is zero, and what was computed is rounding.
    condition = lengths(scaled_inverse_root(model.design).ravel())
    rounding = float(np.clip(10 * EPSILON * condition, *_LEVERAGE_TOLERANCES))
    slack = 1 - squared_lengths(basis)
    exact, fewest = slack < rounding, _FEWEST_ROWS[cov_type]
    # No estimate has fewer effective rows than 1 / the highest leverage.
    influential = basis[1 - slack > _SLIGHT_LEVERAGE] if (1 - slack.min()) * fewest > 1 else None
    pinned, slack[exact] = basis[exact], 1
    power = LEVERAGE_POWERS[cov_type] or 0
    basis *= (np.where(exact, 0, rows.residuals) / slack ** (power / 2))[:, None]
    meat = _core.Moments(basis, None, run._replace(drop=False))
    z_root = np.vstack([meat.root, np.sqrt(meat.weight) * meat.mean]).T
    z_root *= np.sqrt(model.count / df_resid) if cov_type == "HC1" else 1

    noise = Noise(sigma, z_root, pinned, rows.labels(exact), rounding, influential, fewest)
    if len(pinned):
        return noise, np.nan
    # The first coordinate is the intercept's, which is not tested.
    z, z_root = z[1:], z_root[1:]
    if has_constant and not model.has_intercept:
        others = np.linalg.svd(constant[None, 1:])[2][1:]
        z, z_root = others @ z, others @ z_root
    return noise, _wald(z, z_root)


def _wald(z: Array, z_root: Array) -> float:
    """zᵀ·(z_root·z_rootᵀ)⁺·z."""
    standard = np.linalg.lstsq(z_root, z, rcond=None)[0]
    # An effect along a direction with no variance is certain.
    terms = lengths(z_root.ravel()) * lengths(standard)
    rounding = _MISS_OF_Z * lengths(z) + _MISS_OF_TERMS * terms
    return np.inf if lengths(z - z_root @ standard) > rounding else float(standard @ standard)
