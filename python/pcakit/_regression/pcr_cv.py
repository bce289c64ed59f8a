"""PCR with the number of components chosen by cross-validation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base import Array, Data, NonFiniteError, Run, Self, choice, flag, is_integer
from .._estimator import FitState
from .._input import Batch, InMemory, loaded, source_of, warn_if_mostly_dropped
from .._pca import PcaOptions
from .folds import validate_by_refitting
from .jackknife import Jackknife
from .leave_one_out import validate_by_downdating
from .pcr import ComponentRegressor
from .pcr_model import PcrModel, fit_pcr
from .splits import (
    EachRow,
    Split,
    fewest_training_rows,
    fill_unused_groups,
    make_splits,
    read_grouped,
    usable_splits,
)

#: Sizes whose errors agree to within this share tie, as all those past the rank do.
_TIE = 1e-12


class PCRCV(ComponentRegressor, saved_as="PCRCV"):
    """PCR that chooses its number of components by exact cross-validation of every size at once.

    Centring and scaling are redone inside each fold. The model is then fitted on all rows, and has
    the attributes of `PCR`.

    Parameters
    ----------
    max_components : int, optional
        The largest size to try. By default, as many as the smallest training set allows.
    cv : int, "loo", a scikit-learn splitter, or (train, test) pairs
        An integer means that many folds of consecutive rows, as `KFold`.
    rule : {"min", "onesigma"}
        Take the size with the lowest RMSEP, or the smallest whose RMSEP is within one standard
        error of it.
    scale, missing, n_jobs
        As for `PCA`. The folds count all rows, even those that are dropped.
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
        return self._by_target(self._model.jackknife.errors[:, 1:])

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None, groups: Data = None) -> Self:
        """As `PCR.fit`, for rows in memory. The splitter gets `groups`, which may name a column."""
        if not isinstance(source := source_of(X), InMemory) and not source.joins:
            raise ValueError(
                "PCRCV chooses rows for its folds, so it needs them in memory or memory-mapped"
            )
        X, run = loaded(X), self._run()
        one_sigma = choice("rule", self.rule, {"min": False, "onesigma": True})
        batch, groups = read_grouped(X, y, sample_weight, groups)
        batch = batch._replace(x=batch.x.by_rows())
        batch.x.reject_empty_columns()
        splits = make_splits(self.cv, X, y, fill_unused_groups(groups, batch, run), batch)
        try:
            model = self._select(batch, splits, one_sigma, run)
        except NonFiniteError:
            batch.usable_rows(run)  # raises again, with the row's position in X and not in a fold
            raise
        dropped = model.report.rows_dropped
        warn_if_mostly_dropped(dropped, batch.used_rows - dropped)
        self._fit = FitState(batch.schema, None, model)
        return self

    def _select(self, whole: Batch, splits: Sequence[Split], one_sigma: bool, run: Run) -> PcrModel:
        used = np.ones(whole.x.rows, dtype=bool) if whole.weights is None else whole.weights != 0
        if len(used) and not used.any():
            raise ValueError("every weight is zero")
        batch = whole
        if run.drop and not (used := whole.usable_rows(run)).all():
            batch = whole.reweighted(used)
        splits = usable_splits(splits, used)
        largest, scale = self._largest_size(batch, splits, used), flag("scale", self.scale)
        options = PcaOptions(largest, scale, ignore_rounding=True)
        found = None
        if isinstance(splits, EachRow) and not scale:
            found = validate_by_downdating(batch, splits.rows, options, run)
        found = found or validate_by_refitting(batch, splits, used, options, run)

        by_target, rmsep, error, estimates, scales = found
        size = int(np.argmax(rmsep - (error if one_sigma else 0) <= rmsep.min() * (1 + _TIE)))
        model, _ = fit_pcr(whole, options._replace(components=size), run)
        scales = None if scales is None else scales / model.pca.scale
        jackknife = Jackknife.of(estimates(size), scales, splits, used)
        return model._replace(rmsep=rmsep, target_rmsep=by_target[size], jackknife=jackknife)

    def _largest_size(self, batch: Batch, splits: Sequence[Split], used: Array) -> int:
        fewest = fewest_training_rows(splits, used)
        limit = min(batch.x.columns.width, fewest - 1)
        if self.max_components is None:
            return limit
        if not is_integer(self.max_components) or not 0 <= self.max_components <= limit:
            raise ValueError(
                f"max_components={self.max_components!r} must be an integer between 0 and "
                f"{limit}, for n_features={batch.x.columns.width} and {fewest} rows to train on"
            )
        return int(self.max_components)
