"""What the three regressions share: predicting, scoring and inference from a linear model."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._errors import NonFiniteError
from ._estimator import Estimator, Model, cached
from ._input.batch import Batch
from ._input.diagnosis import warn_if_mostly_dropped
from ._input.table import Table
from ._input.tally import gather
from ._lengths import lengths, squared_lengths
from ._options import probability, run_for
from ._types import Array, Data

if TYPE_CHECKING:
    import pandas as pd

    from ._summary import Summary

#: Terms this many times longer than y cancel two of float32's seven digits.
_HEAVY_CANCELLING = 100


class Regressor(Estimator[Model]):
    _supervised = True
    _estimator_type = "regressor"

    @property
    def _linear(self) -> _core.LinearModel:
        raise NotImplementedError

    def _report(self) -> _core.Report:
        return self._linear.report

    def _by_target(self, values: Array, axis: int = 0) -> Any:
        """Without the targets' axis if y had one dimension."""
        values = self._typed(values)
        return values.squeeze(axis)[()] if self._fitted.layout.flat_target else values

    @property
    def coef_(self) -> Array:
        """(p,), or (targets, p): the coefficients, in the original units."""
        return self._by_target(self._linear.coefficients)  # type: ignore[no-any-return]

    @property
    def intercept_(self) -> Any:
        """A number, or (targets,): the prediction at x = 0."""
        return self._by_target(self._linear.intercept)

    @property
    def rank_(self) -> int:
        """The number of independent columns or components that were used, without the intercept."""
        return self._linear.design.rank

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
        """The prediction for each row.

        Parameters
        ----------
        X : array, frame, sparse matrix, stream or Dask collection

        Returns
        -------
        ndarray of shape (n,) or (n, targets)
            For a stream, an iterator of those. For a Dask collection, a lazy one.
        """
        widen = type(X) is np.ndarray and X.dtype.char == "f" and self._cancels
        if (values := self._apply_to_array(self._predictor, X, widen)) is None:
            if (lazy := self._map_rows(X, "predict")) is not None:
                return lazy
            table = self._read_rows(X)
            widen = table.float32 and self._cancels
            values = self._apply(self._predictor, table, widen)
        if widen:
            values = values.astype(np.float32)
        return values[:, 0] if self._fitted.layout.flat_target else values

    def _residuals(self, batch: Batch) -> tuple[Batch, Array]:
        """The rows, with any unusable ones of weight 0 replaced, and their residuals."""
        try:
            return batch.despite_unused(lambda rows: (rows, self._residuals_of_all(rows)))
        except NonFiniteError as error:
            raise batch.explain(error) from None

    def _residuals_of_all(self, batch: Batch) -> Array:
        """An error counts the columns of [X | y]."""
        assert batch.y is not None
        model, run = self._linear, run_for(self.n_jobs, self.missing)
        # Both sides are centred first, so that a large mean of y costs no digits.
        zeros = np.zeros(len(model.intercept))
        slopes = _core.AffineMap(model.centre, model.centre_low, model.coefficients, zeros)
        fitted = slopes.apply(batch.x.data, run, True)
        try:
            observed = centring(model.centre_value, model.centre_value_low).apply(
                batch.y.data, run, True
            )
        except NonFiniteError as error:
            error.column += len(model.centre)
            raise
        observed -= fitted
        return observed

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """R² of the predictions, averaged over the targets. The data is as for `fit`."""
        run, model = run_for(self.n_jobs, self.missing), self._linear
        t = len(model.intercept)
        rows = gather(X, y, sample_weight, True, run)
        if isinstance(rows, Batch):
            rows, residuals = self._residuals(self._conform(rows))
            assert rows.y is not None
            moments = _core.Moments(_core.Data([residuals, rows.y.data]), rows.weights, run)
            warn_if_mostly_dropped(moments.dropped, moments.dropped + moments.count)
            root, bias = moments.root[:, :t], moments.mean[:t]
        else:
            self._fitted.layout.joined(rows.layout, type(self).__name__)
            moments = rows.moments(run)
            root, bias = residual_moments(
                moments,
                (model.centre, model.centre_low),
                (model.centre_value, model.centre_value_low),
                model.coefficients,
            )
        if moments.count < 2:
            return float("nan")
        unexplained = np.hypot(lengths(root.T), np.sqrt(moments.weight) * bias)
        total = lengths(moments.root[:, -t:].T)
        ratio = np.divide(unexplained, total, out=(unexplained > 0) * 1.0, where=total > 0)
        return float(np.mean(1 - ratio**2))

    def _target_position(self, target: Hashable) -> int:
        columns = self._fitted.layout.targets
        assert columns is not None
        if target is None and columns.width > 1:
            raise ValueError(f"the model has {columns.width} targets; choose one with target=")
        return 0 if target is None else columns.position(target)

    def _levers(self, table: Table) -> Array:
        """Rows u with u·uᵀ = x·(XᵀX)⁺·xᵀ, the intercept's share first."""
        model = self._linear
        weights = np.vstack([np.zeros(table.columns.width), model.design.inverse_root.T])
        bias = np.zeros(len(weights))
        bias[0] = model.has_intercept / np.sqrt(model.weight)
        return self._apply(
            _core.AffineMap(model.centre, model.centre_low, weights, bias), table, True
        )

    def _leverages(self, table: Table) -> Array:
        """Of new rows. It is NaN for one that breaks a dependence which the fit's rows all kept."""
        model, design = self._linear, self._linear.design
        if design.inverse_root.shape[1] < design.rank:
            return np.full(table.rows, np.nan)
        leverages = squared_lengths(self._levers(table))
        if (null := design.null_directions.T).size:
            breaches = _core.AffineMap(model.centre, model.centre_low, null, np.zeros(len(null)))
            # A row far out is a long combination of the fit's rows, and so of their rounding.
            allowed = np.sqrt(1 + model.weight * leverages)
            leverages[lengths(self._apply(breaches, table, True)) > allowed] = np.nan
        return leverages

    def summary(
        self,
        X: Data = None,
        y: Data = None,
        cov_type: str = "nonrobust",
        *,
        sample_weight: Data = None,
        target: Hashable = None,
    ) -> Summary:
        """The coefficient table and the statistics of the fit, under statsmodels' names.

        Parameters
        ----------
        X, y, sample_weight : optional
            The data of the fit, which the model does not keep. It adds the tests on the residuals.
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3"}
            Standard errors that allow for unequal variances need the data.
        target : label or position, optional
            Which target, if there are several.

        Returns
        -------
        Summary
        """
        from ._inference import summarise

        return summarise(self, self._target_position(target), X, y, sample_weight, cov_type)

    def predict_interval(
        self, X: Data, alpha: float = 0.05, *, sample_weight: Data = None, target: Hashable = None
    ) -> pd.DataFrame:
        """Predictions with their confidence and prediction intervals, at level 1 - alpha.

        Parameters
        ----------
        X : array, frame or sparse matrix
        alpha : float
        sample_weight : array or column label, optional
            The new rows' weights: a row's noise has variance σ² / weight.
        target : label or position, optional
            Which target, if there are several.

        Returns
        -------
        DataFrame
            `mean` and `mean_se`; `mean_ci_lower` and `mean_ci_upper`, for the mean at each row;
            `obs_ci_lower` and `obs_ci_upper`, for a new observation. They are NaN for a row that
            breaks a dependence among the columns, such as one with a level that the fit never saw.
        """
        import pandas as pd
        from scipy import special

        from ._inference import residual_scale

        table, _, weights, _ = self._read_weighted_rows(X, sample_weight)
        position = self._target_position(target)
        sigma, degrees = residual_scale(self._linear, position)
        quantile = -special.stdtrit(degrees or np.nan, probability("alpha", alpha) / 2)
        mean = self._apply(self._predictor, table, True)[:, position]
        se = sigma * np.sqrt(self._leverages(table))
        with np.errstate(divide="ignore", invalid="ignore"):  # a row of weight 0 can be anywhere
            noise = sigma / np.sqrt(1.0 if weights is None else weights)
        columns = {"mean": np.ascontiguousarray(mean), "mean_se": se}
        for name, error in (("mean", se), ("obs", np.hypot(se, noise))):
            margin = quantile * error
            columns[f"{name}_ci_lower"], columns[f"{name}_ci_upper"] = mean - margin, mean + margin
        return pd.DataFrame(columns, index=table.index, copy=False)

    def _overview(self) -> tuple[str, Any]:
        import pandas as pd

        model, layout = self._linear, self._fitted.layout
        assert layout.targets is not None
        frame = pd.DataFrame(
            np.vstack([model.intercept, model.coefficients.T]),
            index=pd.Index(["const", *layout.columns.keys()], tupleize_cols=False),
            columns=["coef"] if layout.flat_target else layout.targets.to_index(),
        )
        return (
            f"rank {self.rank_} from {model.count:,} rows and {layout.columns.width:,} columns",
            frame,
        )


def centring(mean: Array, mean_low: Array) -> _core.AffineMap:
    return _core.AffineMap(mean, mean_low, np.eye(len(mean)), np.zeros(len(mean)))


def residual_moments(
    rows: _core.Moments,
    x_centre: tuple[Array, Array],
    y_centre: tuple[Array, Array],
    coefficients: Array,
) -> tuple[Array, Array]:
    """The root and the mean of the residuals of `rows`, [X | y], for any stack of models.

    Each centre is its nearest float64 and what that rounds away.
    """
    p, root = len(x_centre[0]), rows.root
    high, low = np.hstack([x_centre, y_centre])
    shift = (rows.mean - high) + (rows.mean_low - low)
    bias = shift[p:] - coefficients @ shift[:p]
    return root[:, p:] - root[:, :p] @ coefficients.swapaxes(-1, -2), bias
