"""Choosing the way to fit a PCA: with gaps, by cross-validation, in passes, or in one reading."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from .. import _core
from .._base import Array, Data, Run, reword, run_with_gaps
from .._estimator import FitState, Incremental, Rows
from .._input import FILLS_NUMBERS, Batch, Columns, LabelledMoments, read_batch, source_of
from . import gaps
from .cross_validation import NEEDS_ROWS, fit_by_cv
from .mixed import as_mixed_data, mixed_options
from .options import PcaOptions, options_of, takes_float32_promise
from .passes import HasFactors, fit_in_passes, is_smaller_than_basis, suits_passes
from .spectrum import with_spectrum


class PcaFitting(Incremental[_core.Pca]):
    """The part of `PCA` that turns its parameters and some data into a model."""

    _supervised = False
    n_components: int | float | str | None

    @property
    def _by_cv(self) -> bool:
        return isinstance(self.n_components, str) and self.n_components == "cv"

    @property
    def _imputes(self) -> bool:
        return self.missing == "impute"

    def _options(self, columns: Columns | None = None) -> PcaOptions:
        return options_of(self, columns)

    def _check_params(self) -> object:
        if self._by_cv:
            raise ValueError(NEEDS_ROWS)
        return self._options()

    def _run(self) -> Run:
        return run_with_gaps(self.n_jobs, self.missing)

    def _fit_run(self) -> Run:
        return self._run()._replace(float32_moments=takes_float32_promise(self))

    def _new_fit(
        self, X: Data, y: Data, weights: Data, run: Run, **extra: Any
    ) -> FitState[_core.Pca]:
        if not self._imputes:
            return self._fit_complete(X, weights, run, **extra)

        def ordinary(X: Data, divisors: Array | None) -> FitState[_core.Pca]:
            fitter = self if divisors is None else copy.copy(self).set_params(scale=divisors)
            return fitter._fit_complete(X, weights, run, **extra)

        return gaps.fit_with_gaps(X, weights, self._options, self._by_cv, run, ordinary)

    def _fit_complete(self, X: Data, weights: Data, run: Run, **extra: Any) -> FitState[_core.Pca]:
        if self._by_cv:
            return fit_by_cv(X, weights, self._options, run)
        wide = self._fit_wide_source(X, weights, run)
        return wide or super()._new_fit(X, None, weights, run, **extra)

    def _fit_wide_source(self, X: Data, weights: Data, run: Run) -> FitState[_core.Pca] | None:
        """The fit of a source that is too wide for moments, or None for any other."""
        if type(X) is np.ndarray or not suits_passes(source := source_of(X), self._options(), run):
            return None
        if is_smaller_than_basis(source, self._options(), run):
            return self._fit_of(read_batch(X, None, weights, False), run)
        try:
            model, schema = fit_in_passes(source, weights, self._options, run)
        except HasFactors:
            return None
        except ValueError as error:
            reword(error)
            raise
        return FitState(schema, None, model)

    def _fit_of(self, rows: Rows, run: Run, **extra: Any) -> FitState[_core.Pca]:
        return with_spectrum(super()._fit_of(rows, run, **extra), self.n_components, rows, run)

    def _coded(self, rows: Rows, run: Run) -> Rows:
        if self._imputes:
            rows.schema.columns.require_numbers(FILLS_NUMBERS)
        return as_mixed_data(rows, self._options(), run)

    def _fit_rows(
        self, batch: Batch, run: Run, scores: list[Array] | None = None
    ) -> tuple[_core.Pca, _core.Moments | None]:
        data, weights, columns = batch.x.data, batch.weights, batch.schema.columns
        options = mixed_options(self._options(columns), data, weights, columns, run)
        return _core.fit_pca(data, weights, *options, run, scores)

    def _fit_moments(self, rows: LabelledMoments, run: Run) -> _core.Pca:
        run = run._replace(float32_moments=run.float32_moments and rows.schema.float32)
        moments, columns = rows.moments(run), rows.schema.columns
        options = mixed_options(self._options(columns), moments, None, columns, run)
        model = _core.fit_pca(moments, None, *options, run, None)[0]
        return _core.with_imputer(model, moments) if self._imputes else model

    def _add_rows(self, X: Data, y: Data, weights: Data, run: Run) -> None:
        with gaps.refusing(self._imputes, gaps.NOT_IN_PARTS):
            super()._add_rows(X, y, weights, run)

    def _without_moments(self) -> str:
        had_gaps = self._model.observed_share < 1 or len(gaps.empty_columns(self._model))
        return gaps.NO_MOMENTS if had_gaps else super()._without_moments()
