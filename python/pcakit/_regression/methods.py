"""The two ways to choose components, which are all that PCR and PLS differ in."""

from __future__ import annotations

import dataclasses
from typing import ClassVar, Self

import numpy as np

from .. import _core
from .._base import Array, NonFiniteError, Run
from .._input import Batch
from .._pca import PcaOptions
from .component_model import ComponentModel, ScoreRegression
from .latent import LatentAxes

#: The tolerance for a PCA that coefficients rest on, as they are promised more digits than axes.
COEFFICIENT_TOLERANCE = 1e-12
#: The two passes for one PLS component take as long as the moments of this many columns.
_COLUMNS_PER_COMPONENT = 128
#: Past this width, the moments of ten folds take over a gigabyte.
_WIDEST_FOR_PLS = 3000


@dataclasses.dataclass(frozen=True)
class Method:
    """How to find components, and how many."""

    components: int | float | _core.Rule
    scale: bool  # by each fit's own standard deviations
    divisors: Array | None = None

    #: Whether y has a say in the directions.
    supervised: ClassVar[bool]

    def of_moments(self, rows: _core.Moments, p: int, run: Run) -> ScoreRegression:
        """From the moments of p columns, and then the targets."""
        raise NotImplementedError

    def of_rows(self, batch: Batch, run: Run) -> ScoreRegression:
        """Without a p × p matrix."""
        raise NotImplementedError

    def suits_moments(self, batch: Batch, fits: int = 1) -> bool:
        """Whether so many fits of these rows are better made from their moments."""
        return batch.x.columns.width <= _core.WIDEST_MOMENTS

    def sized(self, components: int) -> Self:
        return dataclasses.replace(self, components=components)

    def fit_moments(self, rows: _core.Moments, p: int, run: Run) -> ComponentModel:
        return ComponentModel.of(self.of_moments(rows, p, run), lambda: rows, run)

    def fit(self, batch: Batch, run: Run) -> tuple[ComponentModel, _core.Moments | None]:
        """The model, and the moments if they are narrow enough to keep."""
        if not self.suits_moments(batch):
            fit = self.of_rows(batch, run)
            return ComponentModel.of(fit, lambda: batch.moments(run), run.quiet), None
        rows, p = batch.moments(run), batch.x.columns.width
        return self.fit_moments(rows, p, run.quiet), rows if p <= _core.WIDEST_MOMENTS else None

    def pca_options(self) -> PcaOptions:
        return PcaOptions(self.components, self.scale, ignore_rounding=True, divisors=self.divisors)


class PcrMethod(Method):
    """The directions along which X varies most."""

    supervised = False

    def of_moments(self, rows: _core.Moments, p: int, run: Run) -> ScoreRegression:
        options = self._limited(rows.count, p).pca_options()
        pca, _ = _core.fit_pca(rows.select(range(p)), None, *options, run, None)
        path = _core.regress_on_axes(rows, rows.cols - p, _real_axes(pca), run)
        return ScoreRegression.of(pca, path)

    def of_rows(self, batch: Batch, run: Run) -> ScoreRegression:
        weights, count = batch.weights, batch.used_rows
        if run.drop and (usable := batch.usable_rows(run)).sum() < count:
            # PCA does not see the gaps in y. A NaN weight makes it drop those rows, and count them.
            given = np.ones(batch.x.rows) if weights is None else weights
            weights, count = np.where(usable | (given == 0), given, np.nan), int(usable.sum())
        method = self if weights is None else self._limited(count, batch.x.columns.width)
        options = method.pca_options()._replace(tolerance=COEFFICIENT_TOLERANCE)
        pca, _ = _core.fit_pca(batch.x.data, weights, *options, run, None)
        scores = batch.x.apply(pca.encoder(), run, weights=weights)
        if not (k := scores.shape[1]):  # the regression needs a column, if only one of zeros
            scores = np.zeros((len(scores), 1))
        rows = score_moments(scores, batch._replace(weights=weights), run)
        chosen = np.eye(k, scores.shape[1]) * (pca.score_deviation > 0)[:, None]
        path = _core.regress_on_axes(rows, rows.cols - scores.shape[1], chosen, run)
        fit = ScoreRegression.of(pca, path)
        return fit._replace(directions=path.directions[:, :k] @ _real_axes(pca))

    def _limited(self, rows: int, p: int) -> Self:
        """At most one component for each row. PCA would count a row of weight w as w rows."""
        return self.sized(rows) if self.components == _core.Rule.all and rows < p else self


class PlsMethod(Method):
    """The directions along which X covaries most with what is left of y."""

    supervised = True

    def of_moments(self, rows: _core.Moments, p: int, run: Run) -> ScoreRegression:
        pls = _core.solve_pls(rows, rows.cols - p, *self._arguments(rows.count, p), run)
        return ScoreRegression.of(LatentAxes.of(pls), pls.path)

    def of_rows(self, batch: Batch, run: Run) -> ScoreRegression:
        assert batch.y is not None
        exact = run.drop and self.components == _core.Rule.all
        count = int(batch.usable_rows(run).sum()) if exact else batch.used_rows
        arguments = self._arguments(count, batch.x.columns.width)
        pls = _core.fit_pls(batch.x.data, batch.y.data, batch.weights, *arguments, run)
        return ScoreRegression.of(LatentAxes.of(pls), pls.path)

    def suits_moments(self, batch: Batch, fits: int = 1) -> bool:
        p = batch.x.columns.width
        steps = fits * self._size(batch.x.rows, p)
        widest = min(batch.x.rows // 2, _COLUMNS_PER_COMPONENT * steps, _WIDEST_FOR_PLS)
        return super().suits_moments(batch) or (p <= widest and not batch.x.sparse)

    def _size(self, rows: int, p: int) -> int:
        return self.components if isinstance(self.components, int) else min(rows, p)

    def _arguments(self, rows: int, p: int) -> tuple[int, bool, Array]:
        return (
            self._size(rows, p),
            self.scale,
            np.empty(0) if self.divisors is None else self.divisors,
        )


def _real_axes(pca: _core.Pca) -> Array:
    """(k, p): the axes in the units of X, with zeros for those that are null."""
    return np.asarray(pca.components * (pca.score_deviation > 0)[:, None] / pca.scale)


def score_moments(scores: Array, batch: Batch, run: Run) -> _core.Moments:
    """The moments of [scores | y]."""
    assert batch.y is not None
    try:
        columns = _core.Data([scores, batch.y.data]) if scores.shape[1] else batch.y.data
        return _core.Moments(columns, batch.weights, run, batch.y.columns.width)
    except NonFiniteError as error:
        raise batch.y.explain(error, "y", scores.shape[1]) from None
