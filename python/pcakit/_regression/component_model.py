"""Regression on components, and the way back to the original units."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import Array, Centre, Run
from .jackknife import Jackknife
from .latent import LatentAxes
from .least_squares import centres_of, has_inverse, lengths, undetermined_terms

#: An extra residual of this share of y, at right angles to the best one, costs R² its sixth digit.
_LOST_FIT = 1e-3
#: The rounding error in each column of the moments' root, relative to the column's length.
_ROOT_ERROR = 1e-15
#: If the deviation left out is under this share of the last one kept, X may have no more rank.
_SHEER_DROP = 1e-4
#: The rounding error in the sum of the components' shares of the variance.
_SHARES_ERROR = 1e-13

type Axes = _core.Pca | LatentAxes


def loadings_of(axes: Axes) -> Array:
    """(k, p): the scores times these give their part of the centred, scaled X."""
    return axes.loadings if isinstance(axes, LatentAxes) else axes.components


class ScoreRegression(NamedTuple):
    """The least-squares fits of y on the first 1, 2, … k scores. See `RegressionPath` in C++."""

    axes: Axes
    directions: Array  # (k, p): the centred X times these gives an orthonormal basis Q, or zeros
    effects: Array  # (k, targets): Qᵀy
    residual_norms: Array  # (targets,)
    y_centre: Centre
    rows: _core.RegressionPath | _core.LinearModel  # for their count and weights

    @classmethod
    def of(cls, axes: Axes, path: _core.RegressionPath) -> ScoreRegression:
        centre = path.y_mean, path.y_mean_low
        return cls(axes, path.directions, path.effects, path.residual_norms, centre, path)

    @property
    def used(self) -> Array:
        """The positions of the components that are not null."""
        return np.flatnonzero(self.axes.score_deviation)

    def path(self) -> Array:
        """(k + 1, targets, p): the coefficients for 0, 1, … k components."""
        k, p = self.directions.shape
        steps = np.zeros((k + 1, len(self.residual_norms), p))
        np.multiply(self.effects[:, :, None], self.directions[:, None, :], out=steps[1:])
        return steps.cumsum(axis=0, out=steps)

    def linear_model(
        self, coefficients: Array, design: _core.Design | None = None
    ) -> _core.LinearModel:
        """`design` is that of least squares, if the model is no other."""
        axes, rows, (y_mean, y_mean_low) = self.axes, self.rows, self.y_centre
        inverse_root = self.directions[self.used].T
        if design is not None and design.rank > len(self.used):
            inverse_root = design.inverse_root
        return _core.LinearModel(
            coefficients=coefficients,
            intercept=intercepts(coefficients, axes, y_mean),
            centre=axes.mean,
            centre_low=axes.mean_low,
            centre_value=y_mean,
            centre_value_low=y_mean_low,
            residual_norms=self.residual_norms,
            target_norms=np.hypot(self.residual_norms, lengths(self.effects.T)),
            norms=axes.deviation * np.sqrt(axes.divisor),
            inverse_root=inverse_root,
            null_directions=design.null_directions if design else np.empty((len(axes.mean), 0)),
            count=rows.count,
            weight=rows.weight,
            log_weight=rows.log_weight,
            report=axes.report,
        )

    def may_be_least_squares(self) -> bool:
        """Whether the last component is null, or what is left of X is far smaller than it."""
        axes, (k, p) = self.axes, self.directions.shape
        if k == 0:
            return False
        last = axes.score_deviation[-1]
        if not isinstance(axes, LatentAxes):
            return bool(last == 0 or axes.residual_deviation <= _SHEER_DROP * last)
        # PLS can reach least squares in a few steps, even where that could not be solved outright.
        if p > _core.WIDEST_MOMENTS and k < min(p, self.rows.count - 1):
            return False
        shares = axes.explained_variance_ratio
        return bool(last == 0 or 1 - shares.sum() <= _SHEER_DROP**2 * shares[-1] + _SHARES_ERROR)


def intercepts(coefficients: Array, axes: Axes, y_mean: Array) -> Array:
    """The scores are centred and X is not, so the intercept is not the mean of y."""
    return np.asarray(y_mean - coefficients @ axes.mean - coefficients @ axes.mean_low)


class ComponentModel(NamedTuple):
    axes: Axes
    linear: _core.LinearModel
    path: Array  # (k, targets, p)
    # If the model is least squares: whether dependent columns leave the intercept, and then each
    # coefficient, undetermined. None if it leaves components out.
    undetermined: Array | None = None
    # The rest come from cross-validation.
    rmsep: Array | None = None
    target_rmsep: Array | None = None  # (targets,), at the chosen size
    jackknife: Jackknife | None = None

    @property
    def report(self) -> _core.Report:
        return self.linear.report

    @property
    def supervised(self) -> bool:
        """Whether y had a say in the directions."""
        return isinstance(self.axes, LatentAxes)

    @classmethod
    def of(
        cls, fit: ScoreRegression, moments: Callable[[], _core.Moments], run: Run
    ) -> ComponentModel:
        """`moments` gives those of [X | y], and is called only if the fit may be least squares."""
        rank, path, p = len(fit.used), fit.path(), len(fit.axes.mean)
        model = cls(fit.axes, fit.linear_model(path[-1]), path[1:])
        if rank in (p, fit.rows.count - 1):
            return model._replace(undetermined=np.full(1 + p, rank < p))
        if fit.may_be_least_squares():
            with contextlib.suppress(MemoryError):  # least squares itself is out of reach
                return model._beside_least_squares(fit, moments(), run)
        return model

    def _beside_least_squares(
        self, fit: ScoreRegression, rows: _core.Moments, run: Run
    ) -> ComponentModel:
        """Compare with least squares: the same model at the same rank, or if PLS stopped early.

        If so, adopt its list of dependent columns. Adopt its coefficients too if they fit better,
        as they can when an axis is no longer than the rounding of far longer columns.
        """
        ours, p = self.linear, len(self.axes.mean)
        theirs = _core.solve_least_squares(rows, rows.cols - p, True, run)
        design, rank = theirs.design, ours.design.rank
        stopped_early = self.supervised and rank < min(len(self.path), design.rank)
        if design.rank != rank and not stopped_early:
            return self
        undetermined = undetermined_terms(design)
        root = rows.root
        left = lengths((root[:, p:] - root[:, :p] @ ours.coefficients.T).T)
        left += _ROOT_ERROR * lengths(ours.coefficients * design.norms)
        allowed = np.hypot(theirs.residual_norms, _LOST_FIT * theirs.target_norms)
        if ((left <= allowed) | (theirs.target_norms == 0)).all() or rank == 0:
            if stopped_early and not has_inverse(design):
                return self
            linear = fit.linear_model(ours.coefficients, design)
            return self._replace(linear=linear, undetermined=undetermined)
        path = self.path.copy()
        path[fit.used[-1] :] = theirs.coefficients
        return self._replace(linear=theirs, path=path, undetermined=undetermined)

    def truncated(self, k: int) -> ComponentModel:
        """The model of the first k components, without what cross-validation added."""
        linear, whole, axes = self.linear, self.axes, self.axes.truncated(k)
        path = self.path[:k].copy()
        coefficients = path[-1] if k else np.zeros_like(linear.coefficients)
        if k and not whole.score_deviation[k:].any():
            return ComponentModel(axes, linear, path, self.undetermined)
        steps = np.diff(self.path, axis=0, prepend=0)
        effects = np.einsum("ktp,kp->kt", steps, loadings_of(whole) * whole.scale)
        effects *= whole.singular_values[:, None]
        norms = np.where(axes.score_deviation > 0, axes.singular_values, np.inf)
        directions = axes.components / norms[:, None] / axes.scale
        residual_norms = np.hypot(linear.residual_norms, lengths(effects[k:].T))
        y_centre = centres_of(linear)[1]
        fit = ScoreRegression(axes, directions, effects[:k], residual_norms, y_centre, linear)
        return ComponentModel(axes, fit.linear_model(coefficients), path)
