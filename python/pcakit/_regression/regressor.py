"""What the three regressions share: predicting, scoring and inference from a linear model."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any

import numpy as np

from .. import _core
from .._base import Array, Data, pd, probability, special
from .._estimator import Estimator, by_name, cached, row_wise
from .._input import Batch, LabelledMoments, gather, is_dask, source_of
from .dependence import read_fitted_rows
from .inference import SummaryRequest, summarise
from .least_squares import (
    known_rank,
    lengths,
    leverages_of,
    r_squared,
    residual_scale,
    scoring_moments,
    undetermined_terms,
)
from .residuals import influence_of
from .summary import Summary

#: Terms this many times longer than y cancel two of float32's seven digits.
_HEAVY_CANCELLING = 100


class Regressor[Model: Any](Estimator[Model]):
    _supervised = True
    _estimator_type = "regressor"

    @property
    def _linear(self) -> _core.LinearModel:
        """The model, or the linear part of it."""
        return self._model

    def _by_target(self, values: Array, axis: int = 0) -> Array:
        """The values as an attribute, without the targets' axis if y had one dimension."""
        values = self._typed(values)
        return values.squeeze(axis)[()] if self._fitted.schema.flat_target else values

    @property
    def coef_(self) -> Array:
        """(p,), or (targets, p): the coefficients, in the original units."""
        return self._by_target(self._linear.coefficients)

    @property
    def intercept_(self) -> Any:
        """A number, or (targets,): the prediction at x = 0."""
        return self._by_target(self._linear.intercept)

    @property
    def rank_(self) -> int | None:
        """The number of independent columns or components that were used, without the intercept.

        It is None if a fit by iteration found dependent columns.
        """
        return known_rank(self._linear)

    @cached
    def _predictor(self) -> _core.AffineMap:
        return self._linear.predictor()

    @cached
    def _cancels(self) -> bool:
        """Whether the terms of a prediction cancel too many digits to be summed in float32."""
        model = self._linear
        terms = lengths(model.coefficients * model.design.norms)
        return bool((terms / _HEAVY_CANCELLING > model.target_norms).any())

    def predict(self, X: Data) -> Any:
        """The predictions, (n,) or (n, targets). Those of a stream or Dask collection are lazy."""
        widen = type(X) is np.ndarray and X.dtype.char == "f" and self._cancels
        if (values := self._apply_to_array(self._predictor, X, widen)) is None:
            if (lazy := self._map_lazily(X, "predict")) is not None:
                return lazy
            table = self._read_rows(X)
            widen = table.float32 and self._cancels
            values = table.apply(self._predictor, self._run(), widen)
        if widen:
            values = values.astype(np.float32)
        return values[:, 0] if self._fitted.schema.flat_target else values

    def affine(self) -> tuple[Any, Any]:
        """W and b such that ``X @ W + b`` is `predict`. Both are float64.

        With factors, W is labelled, and multiplies ``indicators(X)``.
        """
        model = self._linear
        W, b = model.coefficients.T.copy(), model.intercept.copy()
        W, b = (W[:, 0], b[0]) if self._fitted.schema.flat_target else (W, b)
        return self._by_indicator(W), b

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """R² of the predictions, averaged over the targets. The data is as for `fit`."""
        run, model = self._run(), self._linear
        if (source := source_of(X)).joins:
            reduce = self._snapshot(is_dask(source.X))._scoring_moments
            merge = functools.partial(LabelledMoments.plus, owner=source.name, run=run)
            total = source.total(reduce, merge, y, sample_weight, True, run)
            return r_squared(model, total.moments(run), True)
        rows = gather(X, y, sample_weight, True, run)
        if isinstance(rows, Batch):
            return r_squared(model, self._scoring_moments(rows).moments(), True)
        rows = rows.conformed(self._fitted.schema, type(self).__name__, run)
        return r_squared(model, rows.moments(run), False)

    def _scoring_moments(self, batch: Batch) -> LabelledMoments:
        batch = self._conform(batch)
        return LabelledMoments(batch.schema, scoring_moments(self._linear, batch, self._run()))

    def _target_position(self, target: Hashable) -> int:
        columns = self._fitted.schema.targets
        assert columns is not None
        if target is None and columns.width > 1:
            raise ValueError(f"the model has {columns.width} targets; choose one with target=")
        return 0 if target is None else columns.position(target)

    @by_name
    def summary(
        self,
        X: Data = None,
        y: Data = None,
        cov_type: str = "nonrobust",
        *,
        groups: Data = None,
        maxlags: int | None = None,
        sample_weight: Data = None,
        target: Hashable = None,
    ) -> Summary:
        """The coefficient table and the statistics of the fit, under statsmodels' names.

        Some tests do not hold for a PCR. They are NaN, and the summary's `notes` say why.

        Parameters
        ----------
        X, y, sample_weight : optional
            The data of the fit, which the model does not keep. It adds the tests on the residuals.
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"}
            All but the first allow for unequal variances, and need the data. "cluster" also allows
            for correlation within groups, and "HAC" for correlation between nearby rows.
        groups : array, Series or column label
            For "cluster": each row's group, as labels of any type.
        maxlags : int, optional
            For "HAC": how many rows apart noise may be correlated; by default 4·(n / 100)^(2/9).
        target : label or position, optional
            Which target, if there are several.
        """
        j, batch = self._target_position(target), None
        title, schema = type(self).__name__, self._fitted.schema
        if X is not None:
            batch, groups = read_fitted_rows(X, y, sample_weight, groups, schema)
            batch = self._conform(batch)
        request = SummaryRequest(title, schema, j, batch, cov_type, self._run(), groups, maxlags)
        return self._summarise(request)

    @by_name
    def influence(
        self, X: Data, y: Data = None, *, sample_weight: Data = None, target: Hashable = None
    ) -> pd.DataFrame:
        """How each row of the fit bears on it. The arguments are as for `summary`.

        The columns are `fitted`; `residual`, which is y less that; `leverage`; `studentized`, the
        residual over its standard error, with σ estimated from the other rows; and `cooks`, Cook's
        distance. A row that the fit left out is NaN, and so are the last two for a row of leverage
        1 or an exact fit. A regression on components takes those as given.
        """
        batch = self._conform(read_fitted_rows(X, y, sample_weight, None, self._fitted.schema)[0])
        return influence_of(self._linear, self._target_position(target), batch, self._run())

    def _summarise(self, request: SummaryRequest) -> Summary:
        return summarise(self._linear, request, undetermined_terms(self._linear.design))[0]

    @by_name
    @row_wise
    def predict_interval(
        self, X: Data, alpha: float = 0.05, *, sample_weight: Data = None, target: Hashable = None
    ) -> pd.DataFrame:
        """Predictions with their confidence and prediction intervals, at level 1 - alpha.

        The columns are `mean` and `mean_se`; `mean_ci_lower` and `mean_ci_upper`, for the mean; and
        `obs_ci_lower` and `obs_ci_upper`, for a new observation of variance σ² / `sample_weight`.
        They are NaN for a row that breaks a dependence among the columns. A PCR gives NaN for
        limits that would not hold, and the reason in ``attrs["notes"]``. `target` is as for
        `summary`.
        """
        table, _, weights, _ = self._read_weighted_rows(X, sample_weight)
        position = self._target_position(target)
        sigma, degrees = residual_scale(self._linear, position)
        quantile = -special.stdtrit(degrees or np.nan, probability("alpha", alpha) / 2)
        mean = table.apply(self._predictor, self._run())[:, position]
        se = sigma * np.sqrt(leverages_of(self._linear, table, self._run()))
        with np.errstate(divide="ignore", invalid="ignore"):  # a row of weight 0 can be anywhere
            noise = sigma / np.sqrt(1.0 if weights is None else weights)
        columns = {"mean": np.ascontiguousarray(mean), "mean_se": se}
        for name, error in (("mean", se), ("obs", np.hypot(se, noise))):
            margin = quantile * error
            columns[f"{name}_ci_lower"], columns[f"{name}_ci_upper"] = mean - margin, mean + margin
        return self._corrected(pd.DataFrame(columns, table.index, copy=False), position, alpha)

    def _corrected(self, intervals: pd.DataFrame, target: int, alpha: float) -> pd.DataFrame:
        return intervals

    def _overview(self) -> tuple[str, Any]:
        model, schema = self._linear, self._fitted.schema
        assert schema.targets is not None
        frame = pd.DataFrame(
            np.vstack([model.intercept, model.coefficients.T]),
            index=pd.Index(["const", *schema.columns.keys()], tupleize_cols=False),
            columns=["coef"] if schema.flat_target else schema.targets.to_index(),
        )
        rank = "unknown rank" if self.rank_ is None else f"rank {self.rank_}"
        line = f"{rank} from {model.count:,} rows and {schema.columns.width:,} columns"
        return line, frame
