"""Regression on principal components, and the way back to the original units."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import _core
from ._errors import NonFiniteError
from ._folds import complete_rows
from ._input.batch import Batch
from ._jackknife import Jackknife
from ._lengths import lengths
from ._options import Run
from ._pca_options import PcaOptions
from ._types import Array

#: A residual this much longer, as a share of y and at right angles, costs R² its sixth digit.
_LOST_FIT = 1e-3
#: Of each column of the moments' root, relative to its length.
_ROOT_ERROR = 1e-15


class Regression(NamedTuple):
    """The least-squares fits of y on the first 1, 2, … k scores.

    With [T | y] = Q·R, the fit on j scores is the sum of the first j columns of R⁻¹, each times its
    row of Qᵀy. So one factorisation gives them all, and a null component adds nothing.
    """

    pca: _core.Pca
    rows: _core.Moments  # their last columns are y
    used: Array  # the components that are not null
    directions: Array  # (used, p): the columns of R⁻¹, in the units of X
    effects: Array  # (used, targets): Qᵀy
    leftover: Array  # (targets,): the norms of the residuals

    @classmethod
    def solve(cls, pca: _core.Pca, rows: _core.Moments, scores: Array, y: Array) -> Regression:
        """`scores` and `y` together are a root of the scatter of the scores and the targets."""
        used = np.flatnonzero(pca.score_deviation)
        k, spread = len(used), pca.singular_values[used]
        triangle = np.zeros((k + y.shape[1],) * 2)
        if len(y):
            factor = np.linalg.qr(np.hstack([scores[:, used] / spread, y]), mode="r")
            triangle[: len(factor)] = factor
        # t = V·(x - mean) / scale, so a coefficient on t is Vᵀ / scale times it on x.
        axes = pca.components[used] / spread[:, None] / pca.scale
        directions = np.linalg.inv(triangle[:k, :k]).T @ axes
        return cls(pca, rows, used, directions, triangle[:k, k:], lengths(triangle[k:, k:].T))

    @classmethod
    def from_moments(cls, rows: _core.Moments, p: int, options: PcaOptions, run: Run) -> Regression:
        if options.components == _core.Rule.all:
            options = _at_most(options, rows.count, p)
        pca, _ = _core.fit_pca(rows.select(range(p)), None, *options, run)
        root = rows.root
        return cls.solve(pca, rows, root[:, :p] @ (pca.components / pca.scale).T, root[:, p:])

    @classmethod
    def from_rows(cls, batch: Batch, options: PcaOptions, run: Run) -> Regression:
        """By PCA's own routes, for data that is wide or sparse."""
        assert batch.y is not None
        weights = batch.weights
        if run.drop and (unknown := np.isnan(batch.y.to_doubles()).any(axis=1)).any():
            weights = np.where(unknown, np.nan, 1.0 if weights is None else weights)
        # Coefficients are promised more digits than components are.
        options = options._replace(tolerance=1e-12)
        if options.components == _core.Rule.all and weights is not None:
            used = (weights > 0) & (complete_rows(batch, run) if run.drop else True)
            options = _at_most(options, int(used.sum()), batch.x.columns.width)
        pca, _ = _core.fit_pca(batch.x.data, weights, *options, run)
        scores = pca.encoder().apply(batch.x.data, run._replace(drop=True), True)
        k = scores.shape[1]
        try:
            rows = _core.Moments(_core.Data([scores, batch.y.data]), weights, run)
        except NonFiniteError as error:
            raise batch.y.explain(error, "y", k) from None
        root = rows.root
        return cls.solve(pca, rows, root[:, :k], root[:, k:])

    @property
    def y_mean(self) -> Array:
        return self.rows.mean[-len(self.leftover) :]

    @property
    def y_mean_low(self) -> Array:
        return self.rows.mean_low[-len(self.leftover) :]

    def path(self) -> Array:
        """(k + 1, targets, p): the coefficients for 0, 1, … k components."""
        steps = np.zeros(
            (len(self.pca.singular_values) + 1, len(self.leftover), len(self.pca.mean))
        )
        steps[1 + self.used] = self.effects[:, :, None] * self.directions[:, None, :]
        return steps.cumsum(axis=0, out=steps)

    def linear_model(self, coefficients: Array, null_directions: Array) -> _core.LinearModel:
        pca, rows = self.pca, self.rows
        return _core.LinearModel(
            coefficients=coefficients,
            intercept=intercepts(coefficients, pca, self.y_mean),
            centre=pca.mean,
            centre_low=pca.mean_low,
            centre_value=self.y_mean,
            centre_value_low=self.y_mean_low,
            residual_norms=self.leftover,
            target_norms=np.hypot(self.leftover, lengths(self.effects.T)),
            norms=pca.deviation * np.sqrt(pca.divisor),
            inverse_root=self.directions.T,
            null_directions=null_directions,
            count=rows.count,
            weight=rows.weight,
            log_weight=rows.log_weight,
            report=pca.report,
        )


def _at_most(options: PcaOptions, rows: int, p: int) -> PcaOptions:
    """For all components: PCA counts a heavy row many times, but it adds only one direction."""
    return options._replace(components=rows) if rows < p else options


def intercepts(coefficients: Array, pca: _core.Pca, y_mean: Array) -> Array:
    """The scores are centred and X is not, so the intercept is not the mean of y."""
    return np.asarray(y_mean - coefficients @ pca.mean - coefficients @ pca.mean_low)


class PcrModel(NamedTuple):
    pca: _core.Pca
    linear: _core.LinearModel
    path: Array  # (k, targets, p)
    # If the model is least squares: whether dependent columns leave the intercept, and then each
    # coefficient, undetermined. None if it leaves components out.
    undetermined: Array | None = None
    rmsep: Array | None = None
    target_rmsep: Array | None = None  # (targets,), at the chosen size
    jackknife: Jackknife | None = None

    @classmethod
    def of(cls, regression: Regression, moments: Callable[[], _core.Moments], run: Run) -> PcrModel:
        """`moments` gives those of [X | y], and is called only if columns seem to be dependent."""
        pca, rank, path = regression.pca, len(regression.used), regression.path()
        p = len(pca.mean)
        model = cls(pca, regression.linear_model(path[-1], np.empty((p, 0))), path[1:])
        if rank in (p, regression.rows.count - 1):
            return model._replace(undetermined=np.full(1 + p, rank < p))
        # What follows a null component is null. Otherwise, only a sheer drop can be the end of X.
        last = pca.score_deviation[-1] if len(pca.score_deviation) else np.nan
        if last == 0 or pca.residual_deviation <= 1e-4 * last:
            with contextlib.suppress(MemoryError):  # least squares itself is out of reach
                return model._beside_least_squares(regression, moments(), run)
        return model

    def _beside_least_squares(self, fit: Regression, rows: _core.Moments, run: Run) -> PcrModel:
        """If this is least squares on dependent columns: with their dependences, and its fit.

        Axes that lie near the rounding of far longer columns can fit worse than least squares.
        """
        ours, p = self.linear, len(self.pca.mean)
        theirs = _core.solve_least_squares(rows, rows.cols - p, True, run)
        design = theirs.design
        if design.rank != ours.design.rank:
            return self
        undetermined = np.append(design.ties_intercept, np.isin(np.arange(p), design.dependent))
        root = rows.root
        left = lengths((root[:, p:] - root[:, :p] @ ours.coefficients.T).T)
        left += _ROOT_ERROR * lengths(ours.coefficients * design.norms)
        if (left <= np.hypot(theirs.residual_norms, _LOST_FIT * theirs.target_norms)).all():
            linear = fit.linear_model(ours.coefficients, design.null_directions)
            return self._replace(linear=linear, undetermined=undetermined)
        path = self.path.copy()
        path[fit.used[-1] :] = theirs.coefficients
        return self._replace(linear=theirs, path=path, undetermined=undetermined)


def suits_moments(batch: Batch) -> bool:
    return batch.x.columns.width <= _core.WIDEST_MOMENTS
