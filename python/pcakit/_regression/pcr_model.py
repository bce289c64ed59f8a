"""Regression on principal components, and the way back to the original units."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import Array, Centre, NonFiniteError, Run
from .._input import Batch
from .._pca import PcaOptions
from .jackknife import Jackknife
from .least_squares import lengths, undetermined_terms

#: An extra residual of this share of y, at right angles to the best one, costs R² its sixth digit.
_LOST_FIT = 1e-3
#: The rounding error in each column of the moments' root, relative to the column's length.
_ROOT_ERROR = 1e-15
#: If the deviation left out is under this share of the last one kept, X may have no more rank.
_SHEER_DROP = 1e-4
#: The tolerance for a PCA that coefficients rest on, as they are promised more digits than axes.
COEFFICIENT_TOLERANCE = 1e-12


class ScoreRegression(NamedTuple):
    """The least-squares fits of y on the first 1, 2, … k scores.

    With [T | y] = Q·R, the fit on j scores is the sum of the first j columns of R⁻¹, each times its
    row of Qᵀy. So one factorisation gives them all, and a null component adds nothing.
    """

    pca: _core.Pca
    rows: _core.Moments  # their last columns are y
    used: Array  # the components that are not null
    directions: Array  # (used, p): the columns of R⁻¹, in the units of X
    effects: Array  # (used, targets): Qᵀy
    residual_norms: Array  # (targets,)

    @classmethod
    def solve(cls, pca: _core.Pca, rows: _core.Moments, scores: Array, y: Array) -> ScoreRegression:
        """`scores` and `y` together are a root of the scatter of the scores and the targets."""
        used = np.flatnonzero(pca.score_deviation)
        k, norms = len(used), pca.singular_values[used]
        basis, triangle = np.linalg.qr(scores[:, used] / norms)
        effects = basis.T @ y
        # A square basis fits every target exactly.
        residuals = y - basis @ effects if len(y) > k else y[:0]
        # t = V·(x - mean) / scale, so a coefficient on t is Vᵀ / scale times it on x.
        axes = pca.components[used] / norms[:, None] / pca.scale
        directions = np.linalg.inv(triangle).T @ axes
        return cls(pca, rows, used, directions, effects, lengths(residuals.T))

    @classmethod
    def from_moments(
        cls, rows: _core.Moments, p: int, options: PcaOptions, run: Run
    ) -> ScoreRegression:
        if options.components == _core.Rule.all:
            options = _at_most(options, rows.count, p)
        pca, _ = _core.fit_pca(rows.select(range(p)), None, *options, run, None)
        root = rows.root
        return cls.solve(pca, rows, root[:, :p] @ (pca.components / pca.scale).T, root[:, p:])

    @classmethod
    def from_rows(cls, batch: Batch, options: PcaOptions, run: Run) -> ScoreRegression:
        """Fit by PCA's own routes, for data that is too wide for moments."""
        assert batch.y is not None
        weights, options = batch.weights, options._replace(tolerance=COEFFICIENT_TOLERANCE)
        count = batch.used_rows
        if run.drop and (usable := batch.usable_rows(run)).sum() < count:
            # PCA does not see the gaps in y. A NaN weight makes it drop those rows, and count them.
            given = np.ones(batch.x.rows) if weights is None else weights
            weights, count = np.where(usable | (given == 0), given, np.nan), int(usable.sum())
        if options.components == _core.Rule.all and weights is not None:
            options = _at_most(options, count, batch.x.columns.width)
        pca, _ = _core.fit_pca(batch.x.data, weights, *options, run, None)
        scores = batch.x.apply(pca.encoder(), run, weights=weights)
        k = scores.shape[1]
        try:
            rows = _core.Moments(
                _core.Data([scores, batch.y.data]), weights, run, batch.y.columns.width
            )
        except NonFiniteError as error:
            raise batch.y.explain(error, "y", k) from None
        root = rows.root
        return cls.solve(pca, rows, root[:, :k], root[:, k:])

    @property
    def centres(self) -> tuple[Centre, Centre]:
        """Those of X and of y."""
        pca, rows, t = self.pca, self.rows, len(self.residual_norms)
        return (pca.mean, pca.mean_low), (rows.mean[-t:], rows.mean_low[-t:])

    def path(self) -> Array:
        """(k + 1, targets, p): the coefficients for 0, 1, … k components."""
        k, p = self.pca.components.shape
        steps = np.zeros((k + 1, len(self.residual_norms), p))
        steps[1 + self.used] = self.effects[:, :, None] * self.directions[:, None, :]
        return steps.cumsum(axis=0, out=steps)

    def linear_model(self, coefficients: Array, null_directions: Array) -> _core.LinearModel:
        pca, rows, (y_mean, y_mean_low) = self.pca, self.rows, self.centres[1]
        return _core.LinearModel(
            coefficients=coefficients,
            intercept=intercepts(coefficients, pca, y_mean),
            centre=pca.mean,
            centre_low=pca.mean_low,
            centre_value=y_mean,
            centre_value_low=y_mean_low,
            residual_norms=self.residual_norms,
            target_norms=np.hypot(self.residual_norms, lengths(self.effects.T)),
            norms=pca.deviation * np.sqrt(pca.divisor),
            inverse_root=self.directions.T,
            null_directions=null_directions,
            count=rows.count,
            weight=rows.weight,
            log_weight=rows.log_weight,
            report=pca.report,
        )


def _at_most(options: PcaOptions, rows: int, p: int) -> PcaOptions:
    """Limit "all components" to one for each row. PCA would count a row of weight w as w rows."""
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
    # The rest are PCRCV's.
    rmsep: Array | None = None
    target_rmsep: Array | None = None  # (targets,), at the chosen size
    jackknife: Jackknife | None = None

    @property
    def report(self) -> _core.Report:
        return self.linear.report

    @classmethod
    def of(
        cls, regression: ScoreRegression, moments: Callable[[], _core.Moments], run: Run
    ) -> PcrModel:
        """`moments` gives those of [X | y], and is called only if columns seem to be dependent."""
        pca, rank, path = regression.pca, len(regression.used), regression.path()
        p = len(pca.mean)
        model = cls(pca, regression.linear_model(path[-1], np.empty((p, 0))), path[1:])
        if rank in (p, regression.rows.count - 1):
            return model._replace(undetermined=np.full(1 + p, rank < p))
        # The components may still span X: if the last is null, or what is left out is far smaller.
        last = pca.score_deviation[-1] if len(pca.score_deviation) else np.nan
        if last == 0 or pca.residual_deviation <= _SHEER_DROP * last:
            with contextlib.suppress(MemoryError):  # least squares itself is out of reach
                return model._beside_least_squares(regression, moments(), run)
        return model

    def _beside_least_squares(
        self, fit: ScoreRegression, rows: _core.Moments, run: Run
    ) -> PcrModel:
        """Compare with least squares, which at the same rank should be the same model.

        If so, adopt its list of dependent columns. Adopt its coefficients too if they fit better,
        as they can when an axis is no longer than the rounding of far longer columns.
        """
        ours, p = self.linear, len(self.pca.mean)
        theirs = _core.solve_least_squares(rows, rows.cols - p, True, run)
        design = theirs.design
        if design.rank != ours.design.rank:
            return self
        undetermined = undetermined_terms(design)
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


def fit_pcr_moments(moments: _core.Moments, p: int, options: PcaOptions, run: Run) -> PcrModel:
    return PcrModel.of(ScoreRegression.from_moments(moments, p, options, run), lambda: moments, run)


def fit_pcr(batch: Batch, options: PcaOptions, run: Run) -> tuple[PcrModel, _core.Moments | None]:
    if not suits_moments(batch):
        fit = ScoreRegression.from_rows(batch, options, run)
        return PcrModel.of(fit, lambda: batch.moments(run), run.quiet), None
    moments = batch.moments(run)
    return fit_pcr_moments(moments, batch.x.columns.width, options, run.quiet), moments
