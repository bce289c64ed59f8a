"""PCR with the number of components chosen by cross-validation."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core
from ._errors import NonFiniteError
from ._estimator import Fit
from ._folds import (
    Split,
    complete_rows,
    make_splits,
    split_moments,
    times_chosen,
    training_count,
    training_rows,
    usable_splits,
)
from ._groups import read_grouped, without_unused_gaps
from ._input.batch import Batch
from ._input.diagnosis import warn_if_mostly_dropped
from ._input.dispatch import batches_of, is_dask
from ._input.labels import Columns
from ._input.table import Table
from ._input.tally import HoldsTally
from ._jackknife import Jackknife
from ._options import Run, choice, flag, is_integer, run_for
from ._pca_options import PcaOptions
from ._pcr import ComponentRegressor, fit_batch
from ._pcr_model import PcrModel, Regression, suits_moments
from ._regressor import centring, residual_moments
from ._types import Array, Data

if TYPE_CHECKING:
    from typing_extensions import Self


class Fold(NamedTuple):
    """One split's models of every size, and the moments of their held-out residuals."""

    path: Array  # (sizes, targets, p)
    scale: Array
    x_centre: tuple[Array, Array]  # the nearest float64, and what that rounds away
    y_centre: tuple[Array, Array]
    weight: float
    rows: int
    root: Array  # (sizes, any, targets)
    bias: Array  # (sizes, targets)


class PCRCV(ComponentRegressor, saved_as="PCRCV"):
    """PCR that chooses its number of components by exact cross-validation of every size at once.

    Centring and scaling are redone inside each fold. The model is then fitted on all rows, and has
    the attributes of `PCR`.

    Parameters
    ----------
    max_components : int, optional
        The largest size to try. By default, as many as the smallest training set allows.
    scale : bool
        Divide each column by its standard deviation before the PCA.
    cv : int, "loo", a scikit-learn splitter, or (train, test) pairs
        An integer means that many folds of consecutive rows, as `KFold`.
    rule : {"min", "onesigma"}
        Take the size with the lowest RMSEP, or the smallest whose RMSEP is within one standard
        error of it.
    missing : {"raise", "drop"}
        With "drop", rows with a missing value are left out of their folds, which count all rows.
    n_jobs : int, optional
        The most threads to use.
    """

    def __init__(
        self,
        max_components: int | None = None,
        *,
        scale: bool = False,
        cv: Any = 10,
        rule: str = "min",
        missing: str = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self.max_components = max_components
        self.scale = scale
        self.cv = cv
        self.rule = rule
        self.missing = missing
        self.n_jobs = n_jobs

    @property
    def rmsep_(self) -> Array:
        """Entry k: the root mean squared error of prediction with k components, from 0."""
        assert self._model.rmsep is not None
        return self._typed(self._model.rmsep)

    @property
    def coef_se_(self) -> Array:
        """The jackknife standard error of each coefficient, from the folds' models."""
        assert self._model.jackknife is not None
        return self._by_target(self._model.jackknife.errors[:, 1:])  # type: ignore[no-any-return]

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None, groups: Data = None) -> Self:
        """As `PCR.fit`, for rows in memory. The splitter gets `groups`, which may name a column."""
        if is_dask(X) or isinstance(X, HoldsTally) or batches_of(X) is not None:
            raise ValueError(
                "PCRCV chooses rows for its folds, so it needs them in memory or memory-mapped"
            )
        run = run_for(self.n_jobs, self.missing)
        one_sigma = choice("rule", self.rule, {"min": False, "onesigma": True})
        batch, groups = read_grouped(X, y, sample_weight, groups)
        batch = batch._replace(x=batch.x.by_rows())
        batch.x.reject_empty_columns()
        splits = make_splits(self.cv, X, y, without_unused_gaps(groups, batch, run), batch)

        def select(rows: Batch) -> PcrModel:
            try:
                return self._select(rows, splits, one_sigma, run)
            except NonFiniteError:
                complete_rows(rows, run)  # to name the row in the whole, rather than in a fold
                raise

        model = batch.despite_unused(select)
        warn_if_mostly_dropped(model.linear.report.rows_dropped, batch.used_rows)
        self._fit = Fit(batch.layout, None, model)
        return self

    def _select(self, whole: Batch, splits: list[Split], one_sigma: bool, run: Run) -> PcrModel:
        kept = complete_rows(whole, run) if run.drop else np.ones(whole.x.rows, dtype=bool)
        used = kept if whole.weights is None else kept & (whole.weights != 0)
        if kept.any() and not used.any():
            raise ValueError("every weight is zero")
        splits, used = usable_splits(splits, kept, used), used[kept]
        batch = whole if kept.all() else whole.take_rows(np.flatnonzero(kept))
        largest, scale = self._largest_size(batch, splits, used), flag("scale", self.scale)
        batch, space = (batch, None) if scale else _in_row_space(batch, run)
        options = PcaOptions(largest, scale, ignore_rounding=True)
        make_folds = _folds_from_moments if suits_moments(batch) else _folds_from_rows
        try:
            folds = list(make_folds(batch, splits, options, run))
        except NonFiniteError:
            raise
        except ValueError as fault:
            raise ValueError(f"in a fold: {fault}") from None

        by_target, rmsep, error = _pooled_errors(folds)
        # Sizes past the rank tie with it, up to rounding.
        size = int(np.argmax(rmsep - (error if one_sigma else 0) <= rmsep.min() * (1 + 1e-12)))
        model, _ = fit_batch(whole, options._replace(components=size), run)
        scales = np.array([fold.scale for fold in folds]) / model.pca.scale if scale else None
        jackknife = Jackknife.of(_estimates(folds, size, space), scales, splits, used)
        return model._replace(rmsep=rmsep, target_rmsep=by_target[size], jackknife=jackknife)

    def _largest_size(self, batch: Batch, splits: list[Split], used: Array) -> int:
        fewest = min(training_count(split, used) for split in splits)
        limit = min(batch.x.columns.width, fewest - 1)
        if self.max_components is None:
            return limit
        if not is_integer(self.max_components) or not 0 <= self.max_components <= limit:
            raise ValueError(
                f"max_components={self.max_components!r} must be an integer between 0 and "
                f"{limit}, for n_features={batch.x.columns.width} and {fewest} rows to train on"
            )
        return int(self.max_components)


def _estimates(folds: list[Fold], size: int, space: _core.Pca | None) -> Array:
    """(folds, targets, 1 + p): the intercepts, up to a common shift, and the coefficients."""
    slopes = np.array([fold.path[size] for fold in folds])
    means, y = np.array([f.x_centre[0] for f in folds]), np.array([f.y_centre for f in folds])
    intercepts = (y - y[0]).sum(axis=1) - np.einsum("ftp,fp->ft", slopes, means)
    if space is not None:
        slopes = slopes @ space.components
        intercepts -= slopes @ space.mean
    return np.concatenate([intercepts[..., None], slopes], axis=2)


def _in_row_space(batch: Batch, run: Run) -> tuple[Batch, _core.Pca | None]:
    """Wide rows as their scores on all axes, from the Gram matrix, and the PCA of those axes.

    A rotation changes no unscaled PCR, so the folds can work on n columns instead of p.
    """
    if batch.x.rows > min(batch.x.columns.width // 2, 2048) or batch.x.sparse:
        return batch, None
    pca, _ = _core.fit_pca(
        batch.x.data, None, *PcaOptions(_core.Rule.all, False, tolerance=1e-12), run
    )
    kept = pca.score_deviation > 0
    scores = pca.encoder().apply(batch.x.data, run, True) * kept
    return batch._replace(x=Table([scores], Columns(len(kept)))), pca


def _folds_from_moments(
    batch: Batch, splits: list[Split], options: PcaOptions, run: Run
) -> Iterator[Fold]:
    for train, test in split_moments(batch, splits, run):
        fit = Regression.from_moments(train, batch.x.columns.width, options, run)
        path = fit.path()
        centres = (fit.pca.mean, fit.pca.mean_low), (fit.y_mean, fit.y_mean_low)
        residuals = residual_moments(test, *centres, path)
        yield Fold(path, fit.pca.scale, *centres, test.weight, test.count, *residuals)


def _folds_from_rows(
    batch: Batch, splits: list[Split], options: PcaOptions, run: Run
) -> Iterator[Fold]:
    """For data too wide for moments. Weights select the training rows, so nothing is copied."""
    n = batch.x.rows
    for split in splits:
        weights = times_chosen(training_rows(split, n), n).astype(float)
        weights *= 1 if batch.weights is None else batch.weights
        fit = Regression.from_rows(batch._replace(weights=weights), options, run)
        path, test = fit.path(), batch.take_rows(split.test)
        assert test.y is not None
        sizes, targets, p = path.shape
        predictor = _core.AffineMap(
            fit.pca.mean, fit.pca.mean_low, path.reshape(-1, p), np.zeros(sizes * targets)
        )
        observed = centring(fit.y_mean, fit.y_mean_low).apply(test.y.data, run, True)
        residuals = np.tile(observed, sizes) - predictor.apply(test.x.data, run, True)
        held_out = _core.Moments(residuals, test.weights, run)
        root = held_out.root.reshape(-1, sizes, targets).swapaxes(0, 1)
        centres = (fit.pca.mean, fit.pca.mean_low), (fit.y_mean, fit.y_mean_low)
        bias = held_out.mean.reshape(sizes, targets)
        yield Fold(path, fit.pca.scale, *centres, held_out.weight, held_out.count, root, bias)


def _pooled_errors(folds: list[Fold]) -> tuple[Array, Array, Array]:
    """For each size: the RMSEP of each target, that of all together, and sd(residuals) / √n."""
    weights = np.array([fold.weight for fold in folds])
    n = sum(fold.rows for fold in folds)
    biases = np.array([fold.bias for fold in folds])
    unit = max(np.abs(biases).max(), *(np.abs(fold.root).max(initial=0) for fold in folds)) or 1.0
    within = sum(np.square(fold.root / unit).sum(axis=1) for fold in folds) / weights.sum()
    mean = np.average(biases / unit, axis=0, weights=weights)
    variance = within + np.average(np.square(biases / unit - mean), axis=0, weights=weights)
    squares = variance + mean**2
    error = np.sqrt(variance.mean(axis=1) / max(n - 1, 1))
    return unit * np.sqrt(squares), unit * np.sqrt(squares.mean(axis=1)), unit * error
