"""Choosing the number of components by cross-validation."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from .._base import Array, Data, NonFiniteError, Run, choice, is_integer
from .._estimator import FitState, by_name
from .._input import warn_if_mostly_dropped
from .component_model import ComponentModel
from .component_regressor import ComponentRegressor
from .fold_rows import HeldRows, Rows, read_rows
from .folds import Validation, validate_by_refitting
from .jackknife import Jackknife
from .leave_one_out import validate_by_downdating
from .methods import Method
from .splits import EachRow, Split, fewest_training_rows

#: Sizes whose errors agree to within this share tie, as all those past the rank do.
_TIE = 1e-12


class CrossValidated(ComponentRegressor):
    """A regression on components that tries every size in every fold, and then fits all rows."""

    def __init__(
        self,
        max_components: int | None = None,
        *,
        scale: Any = False,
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
        """As `PCR.fit`, for rows in memory or in a source that can be read again.

        The splitter gets `groups`, which may name a column unless the rows come in batches.
        """
        run = self._run()
        one_sigma = choice("rule", self.rule, {"min": False, "onesigma": True})
        rows, splits = read_rows(X, y, sample_weight, groups, self.cv, type(self).__name__, run)
        with _placing_gaps(rows, run):
            model = self._select(rows, splits, one_sigma, run)
        warn_if_mostly_dropped(model.report.rows_dropped, model.linear.count)
        self._fit = FitState(rows.schema, None, model)
        return self

    @by_name
    def cv_predictions(
        self, X: Data, y: Data = None, sample_weight: Data = None, groups: Data = None
    ) -> Array:
        """Each row's prediction by a model of the chosen size that was fitted without it.

        The arguments are those of `fit`, as the model keeps no rows. The folds are made again from
        `cv`, so a splitter that shuffles needs a seed to repeat them. A row that is tested several
        times gets the mean of its predictions. One that is never tested, or is left out, gets NaN.
        """
        run, schema, name = self._run(), self._fitted.schema, type(self).__name__
        rows, splits = read_rows(X, y, sample_weight, groups, self.cv, name, run)
        schema.joined(rows.schema, name)
        size = _checked_size("n_components_", self.n_components_, rows, splits)
        method = self._method(size, rows.schema.columns)
        with _placing_gaps(rows, run):
            found = _validate(rows, splits, method, run).predictions(size)
        found = found.astype(np.float32) if rows.schema.float32 else found
        return found[:, 0] if schema.flat_target else found

    def _select(
        self, rows: Rows, splits: Sequence[Split], one_sigma: bool, run: Run
    ) -> ComponentModel:
        largest = _checked_size("max_components", self.max_components, rows, splits)
        method = self._method(largest, rows.schema.columns)
        found = _validate(rows, splits, method, run)
        reach = found.rmsep - (found.error if one_sigma else 0)
        size = int(np.argmax(reach <= found.rmsep.min() * (1 + _TIE)))
        if found.moments is not None:
            model = method.sized(size).fit_moments(found.moments(), rows.schema.columns.width, run)
        else:
            assert isinstance(rows, HeldRows)
            model, _ = method.sized(size).fit(rows.given, run)
        estimates, scales = found.estimates(size)
        scales = None if scales is None else scales / model.axes.scale
        return model._replace(
            rmsep=found.rmsep,
            target_rmsep=found.by_target[size],
            jackknife=Jackknife.of(estimates, scales, splits, rows.used, run),
        )

    def _overview(self) -> tuple[str, Any]:
        line, frame = super()._overview()
        size, rmsep = self.n_components_, self.rmsep_
        chosen = f"{size} of {len(rmsep) - 1} components chosen, RMSEP {rmsep[size]:.6g}"
        return f"{chosen}; {line}", frame


def _validate(rows: Rows, splits: Sequence[Split], method: Method, run: Run) -> Validation:
    found = None
    if isinstance(splits, EachRow) and isinstance(rows, HeldRows):
        found = validate_by_downdating(rows, method, run)
    return found or validate_by_refitting(rows, splits, method, run)


def _checked_size(name: str, size: int | None, rows: Rows, splits: Sequence[Split]) -> int:
    """The size if every fold can have it. None means the largest that they can."""
    fewest, p = fewest_training_rows(splits, rows.used), rows.schema.columns.width
    limit = min(p, fewest - 1)
    if size is None:
        return limit
    if not is_integer(size) or not 0 <= size <= limit:
        raise ValueError(
            f"{name}={size!r} must be an integer between 0 and {limit}, for n_features={p} and "
            f"{fewest} rows to train on"
        )
    return int(size)


@contextlib.contextmanager
def _placing_gaps(rows: Rows, run: Run) -> Iterator[None]:
    """Gives the error for a gap again, with the row's position in X and not in a fold."""
    try:
        yield
    except NonFiniteError:
        if isinstance(rows, HeldRows):
            rows.given.usable_rows(run)
        raise
