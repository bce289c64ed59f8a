"""PCR with the number of components chosen by cross-validation."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core
from ._errors import NonFiniteError
from ._estimator import Fit
from ._folds import Split, make_splits, split_moments, training_rows
from ._input.batch import Batch, read_batch
from ._input.dispatch import batches_of, is_dask
from ._input.labels import Columns
from ._input.table import Table
from ._input.tally import HoldsTally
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
        With "drop", rows with a missing value are left out before the folds are made.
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
        assert self._model.coef_se is not None
        return self._by_target(self._model.coef_se)  # type: ignore[no-any-return]

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None, groups: Data = None) -> Self:
        """As `PCR.fit`, for rows in memory. `groups` goes to the splitter."""
        if is_dask(X) or isinstance(X, HoldsTally) or batches_of(X) is not None:
            raise ValueError(
                "PCRCV chooses rows for its folds, so it needs them in memory or memory-mapped"
            )
        run = run_for(self.n_jobs, self.missing)
        one_sigma = choice("rule", self.rule, {"min": False, "onesigma": True})
        batch = read_batch(X, y, sample_weight, True)
        batch = batch._replace(x=batch.x.by_rows())
        batch.x.reject_empty_columns()

        def select(rows: Batch) -> PcrModel:
            try:
                return self._select(rows, groups, one_sigma, run)
            except NonFiniteError:
                _complete_rows(rows, run)  # to name the row in the whole, rather than in a fold
                raise

        self._fit = Fit(batch.layout, None, batch.despite_unused(select))
        return self

    def _select(self, whole: Batch, groups: Data, one_sigma: bool, run: Run) -> PcrModel:
        batch = whole
        if run.drop and not (complete := _complete_rows(whole, run)).all():
            batch = whole.take_rows(np.flatnonzero(complete))
            groups = None if groups is None else np.asarray(groups)[complete]
        splits = make_splits(self.cv, batch, groups)
        largest, scale = self._largest_size(batch, splits), flag("scale", self.scale)
        batch, axes = (batch, None) if scale else _in_row_space(batch, run)
        options = PcaOptions(largest, scale)
        make_folds = _folds_from_moments if suits_moments(batch) else _folds_from_rows
        try:
            folds = list(make_folds(batch, splits, options, run))
        except NonFiniteError:
            raise
        except ValueError as fault:
            raise ValueError(f"in a fold: {fault}") from None

        rmsep, error = _pooled_errors(folds)
        # Sizes past the rank tie with it, up to rounding.
        size = int(np.argmax(rmsep - (error if one_sigma else 0) <= rmsep.min() * (1 + 1e-12)))
        estimates = np.array([fold.path[size] for fold in folds])
        estimates = estimates if axes is None else estimates @ axes
        coef_se = np.sqrt((len(folds) - 1) * estimates.var(axis=0))
        model, _ = fit_batch(whole, options._replace(components=size), run)
        return model._replace(rmsep=rmsep, coef_se=coef_se)

    def _largest_size(self, batch: Batch, splits: list[Split]) -> int:
        n = batch.x.rows
        used = np.ones(n, dtype=bool) if batch.weights is None else batch.weights != 0
        total = np.count_nonzero(used)
        if total == 0:
            raise ValueError("every weight is zero")
        fewest = min(
            int(total - used[s.test].sum() if s.train is None else used[s.train].sum())
            for s in splits
        )
        limit = min(batch.x.columns.width, fewest - 1)
        if self.max_components is None:
            return max(limit, 0)
        if not is_integer(self.max_components) or not 0 <= self.max_components <= limit:
            raise ValueError(
                f"max_components={self.max_components!r} must be an integer between 0 and "
                f"{limit}, for n_features={batch.x.columns.width} and {fewest} rows to train on"
            )
        return int(self.max_components)


def _row_sums(table: Table, run: Run, name: str) -> Array:
    """Zero, or NaN for a row with a missing value."""
    zeros = np.zeros(table.columns.width)
    try:
        return _core.AffineMap(zeros, zeros, zeros, [0.0]).apply(table.data, run, True)[:, 0]
    except NonFiniteError as error:
        raise table.explain(error, name) from None


def _complete_rows(batch: Batch, run: Run) -> Array:
    """Which rows have no missing value. Raises for one that has, unless it may be dropped."""
    assert batch.y is not None
    marks = _row_sums(batch.x, run, "X") + _row_sums(batch.y, run, "y")
    return np.asarray(~np.isnan(marks if batch.weights is None else marks + batch.weights))


def _in_row_space(batch: Batch, run: Run) -> tuple[Batch, Array | None]:
    """Wide rows as their scores on all axes, from the Gram matrix, and those axes.

    A rotation changes no unscaled PCR, so the folds can work on n columns instead of p.
    """
    if batch.x.rows > min(batch.x.columns.width // 2, 2048) or batch.x.sparse:
        return batch, None
    pca, _ = _core.fit_pca(
        batch.x.data, None, *PcaOptions(_core.Rule.all, False, tolerance=1e-12), run
    )
    kept = pca.score_deviation > 0
    scores = pca.encoder().apply(batch.x.data, run, True) * kept
    return batch._replace(x=Table([scores], Columns(len(kept)))), pca.components


def _folds_from_moments(
    batch: Batch, splits: list[Split], options: PcaOptions, run: Run
) -> Iterator[Fold]:
    for train, test in split_moments(batch, splits, run):
        fit = Regression.from_moments(train, batch.x.columns.width, options, run)
        path = fit.path()
        centres = (fit.pca.mean, fit.pca.mean_low), (fit.y_mean, fit.y_mean_low)
        yield Fold(path, test.weight, test.count, *residual_moments(test, *centres, path))


def _folds_from_rows(
    batch: Batch, splits: list[Split], options: PcaOptions, run: Run
) -> Iterator[Fold]:
    """For data too wide for moments. Weights select the training rows, so nothing is copied."""
    n = batch.x.rows
    for split in splits:
        weights = np.bincount(np.arange(n)[training_rows(split, n)], minlength=n).astype(float)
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
        yield Fold(
            path, held_out.weight, held_out.count, root, held_out.mean.reshape(sizes, targets)
        )


def _pooled_errors(folds: list[Fold]) -> tuple[Array, Array]:
    """For each size: the RMSEP over all folds and targets, and sd(residuals) / √n."""
    weights = np.array([fold.weight for fold in folds])
    n = sum(fold.rows for fold in folds)
    biases = np.array([fold.bias for fold in folds])
    unit = max(np.abs(biases).max(), *(np.abs(fold.root).max(initial=0) for fold in folds)) or 1.0
    within = sum(np.square(fold.root / unit).sum(axis=1) for fold in folds) / weights.sum()
    mean = np.average(biases / unit, axis=0, weights=weights)
    variance = within + np.average(np.square(biases / unit - mean), axis=0, weights=weights)
    rmsep = np.sqrt((variance + mean**2).mean(axis=1))
    return unit * rmsep, unit * np.sqrt(variance.mean(axis=1) / max(n - 1, 1))
