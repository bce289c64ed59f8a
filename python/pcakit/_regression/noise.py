"""The covariance of the noise in y: classical, or robust to unequal variances and correlation.

Every estimate is linear in z = Qᵀ·√w·y, where Q is the orthonormal basis of the weighted design.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import Array
from .residuals import FittedRows
from .wald import regular_wald, wald

#: Each `cov_type`, and the effective rows or clusters that its tests need. With fewer, simulated
#: tests of a rare level reject over a tenth of true hypotheses at the 5% level.
ERROR_TYPES = {
    "nonrobust": None,
    "HC0": (_core.ErrorType.hc0, 10),
    "HC1": (_core.ErrorType.hc1, 10),
    "HC2": (_core.ErrorType.hc2, 7),
    "HC3": (_core.ErrorType.hc3, 5),
    "cluster": (_core.ErrorType.cluster, 10),
    "HAC": (_core.ErrorType.hac, 10),
}
#: Exactly enough equal clusters must not fall short by their rounding.
_NEARLY = 1 - 1e-9


class Dependence(NamedTuple):
    """Which rows may be correlated: those in one cluster, or those up to `lags` apart."""

    clusters: Array = np.empty(0, dtype=np.intp)
    lags: int = 0


def estimates_root(model: _core.LinearModel) -> Array:
    """The matrix G for which the intercept and the coefficients vary as G·z."""
    return _core.estimates_root(model)


@dataclasses.dataclass(frozen=True)
class Noise:
    """The covariance of z is σ²·I."""

    sigma: float

    def on_few_rows(self, root: Array) -> Array:
        """Which estimates root·z rest on too few rows or clusters for a test."""
        return np.zeros(len(root), dtype=bool)

    def covariance_root(self, root: Array) -> Array:
        """A root of the covariance of the estimates root·z."""
        return root * self.sigma


@dataclasses.dataclass(frozen=True)
class RobustNoise(Noise):
    """The covariance of z is a sandwich estimate."""

    rows: FittedRows
    sandwich: _core.Sandwich
    kind: _core.ErrorType
    dependence: Dependence
    fewest: int

    @classmethod
    def of(
        cls, sigma: float, rows: FittedRows, cov_type: str, dependence: Dependence
    ) -> RobustNoise:
        robust = ERROR_TYPES[cov_type]
        assert robust is not None
        kind, fewest = robust
        sandwich = _core.sandwich(rows.model, rows.x.data, rows.found, kind, *dependence, rows.run)
        return cls(sigma, rows, sandwich, kind, dependence, fewest)

    @property
    def pinned_labels(self) -> list[Hashable]:
        """The rows of leverage 1, which are fitted exactly."""
        return self.rows.labels(self.sandwich.pinned_rows)

    def on_few_rows(self, root: Array) -> Array:
        rows = self.rows
        # No estimate rests on fewer rows than 1 / the highest leverage.
        independent = self.sandwich.parts == rows.model.count
        if independent and np.nanmax(rows.found.leverages) * self.fewest <= 1:
            return super().on_few_rows(root)
        parts = _core.effective_parts(
            rows.model, rows.x.data, rows.found, root, self.kind, *self.dependence, rows.run
        )
        return parts < self.fewest * _NEARLY

    def covariance_root(self, root: Array) -> Array:
        """It is NaN where a row of leverage 1 moves an estimate."""
        return self.sandwich.covariance_root(root, self.rows.run)

    def wald(self) -> float:
        """Wald's χ² for the hypothesis that only the constant matters."""
        model, found = self.rows.model, self.rows.found
        if self.sandwich.pinned_rows:
            return np.nan
        # The first coordinate is the intercept's, which is not tested.
        z, z_root = found.effects[1:], self.sandwich.root[1:]
        if len(model.constant_norms) and not model.has_intercept:
            others = np.linalg.svd(found.constant_effects[None, 1:])[2][1:]
            z, z_root = others @ z, others @ z_root
        if self.kind != _core.ErrorType.cluster:
            return wald(z, z_root)
        # The sums of G clusters add up to zero, so they show at most G − 1 directions. Nor do they
        # show that of a cluster's own indicator. No variance there does not make an effect certain.
        return regular_wald(z, z_root) if len(z) < self.sandwich.parts else np.nan
