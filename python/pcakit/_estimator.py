"""What all estimators share: fitting from any input, applying to any input, and saving."""

from __future__ import annotations

import functools
import html
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np

from . import _atomic, _core
from ._errors import NonFiniteError
from ._input.batch import Batch, Layout, read_batch
from ._input.diagnosis import warn_if_mostly_dropped
from ._input.dispatch import as_table, batches_of, is_dask
from ._input.numbers import REAL_TYPES
from ._input.table import Table
from ._input.tally import Tally, gather, gather_tally
from ._options import Run, run_for, showing_progress
from ._report import Report
from ._sklearn import Protocol, Request, default_params, not_fitted
from ._storage import Saveable, read_layout, write_layout
from ._types import Array, Data

if TYPE_CHECKING:
    from typing_extensions import Self

Model = TypeVar("Model")
Result = TypeVar("Result")


class Fit(Generic[Model]):
    """Everything that a fit produced. It is replaced whole, so a failed fit changes nothing."""

    __slots__ = ("cache", "checkpoint", "layout", "model", "params", "tally")

    def __init__(
        self,
        layout: Layout,
        tally: Tally | None,
        model: Model | None,
        params: Any = None,
        checkpoint: bool = False,
    ) -> None:
        self.layout, self.tally, self.model = layout, tally, model
        self.params = params  # for solving `tally` once the model is first needed
        self.checkpoint = checkpoint  # it came from partial_fit, so it is saved with its moments
        self.cache: dict[str, Any] = {}

    def replaced(self, **changes: Any) -> Fit[Model]:
        """A copy with these fields changed, and with nothing cached."""
        fields = {name: getattr(self, name) for name in Fit.__slots__ if name != "cache"}
        return Fit(**fields | changes)


class Estimator(Protocol, Saveable, Generic[Model]):
    _state = "_fit"
    _supervised: ClassVar[bool]
    _fit: Fit[Model] | None = None
    missing: str
    n_jobs: int | None
    verbose: bool = False

    def _fit_rows(self, batch: Batch, run: Run) -> tuple[Model, _core.Moments | None]:
        """The model of rows in memory, and their moments if the route had them."""
        raise NotImplementedError

    def _solve(self, tally: Tally, run: Run) -> Model:
        raise NotImplementedError

    def _report(self) -> _core.Report:
        raise NotImplementedError

    def _write_model(self, model: Model, archive: _core.Archive) -> None:
        raise NotImplementedError

    def _read_model(self, archive: _core.Archive) -> tuple[Model, int, int]:
        """The model, and how many columns and targets it has."""
        raise NotImplementedError

    def _overview(self) -> tuple[str, Any]:
        """A line about the fit, and a frame of its main numbers."""
        raise NotImplementedError

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Fit the model afresh. If that fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array, frame, sparse matrix, stream, Dask collection or Moments
            Rows of observations. It is never modified.
        y : array, Series, frame or column label(s)
            The target(s) of a regression. PCA ignores it.
        sample_weight : array or column label, optional
            One non-negative weight for each row.

        Returns
        -------
        self
        """
        self._fit = self._running(self._new_fit, X, y, sample_weight)
        return self

    def _running(self, work: Callable[..., Result], *data: Data) -> Result:
        run = run_for(self.n_jobs, self.missing)
        if not self.verbose:
            return work(*data, run)
        with showing_progress(run) as reporting:
            return work(*data, reporting)

    def _new_fit(self, X: Data, y: Data, weights: Data, run: Run) -> Fit[Model]:
        rows = gather(X, y, weights, self._supervised, run)
        if isinstance(rows, Tally):
            return Fit(rows.layout, rows, self._solve(rows, run.quiet))
        try:
            model, moments = self._fit_rows(rows, run)
        except NonFiniteError as error:
            raise (error if error.message else rows.explain(error)) from None
        fit = Fit(rows.layout, Tally(rows.layout, moments) if moments else None, model)
        if run.drop:
            self._warn_of_dropped(fit, rows)
        return fit

    def _warn_of_dropped(self, fit: Fit[Model], rows: Batch) -> None:
        """For a fit that is not yet in place, since a warning that is an error must undo it."""
        twin = object.__new__(type(self))
        twin._fit = fit
        warn_if_mostly_dropped(twin._report().rows_dropped, rows.used_rows)

    @property
    def _fitted(self) -> Fit[Model]:
        if self._fit is None:
            raise not_fitted(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._fit

    @property
    def _model(self) -> Model:
        fit = self._fitted
        return self._solved(fit) if fit.model is None else fit.model

    def _solved(self, fit: Fit[Model]) -> Model:
        if fit.model is None:
            assert fit.tally is not None
            solver = type(self)(**fit.params)
            fit.model = solver._solve(fit.tally, run_for(solver.n_jobs))
        return fit.model

    def _typed(self, values: Array) -> Array:
        """Results are float32 for float32 data, and read-only since the model does not use them."""
        values = values.astype(np.float32) if self._fitted.layout.float32 else values.view()
        values.setflags(write=False)
        return values

    def _read_rows(self, X: Data) -> Table:
        return self._fitted.layout.conform(as_table(X), type(self).__name__)

    def _read_weighted_rows(self, X: Data, weights: Data) -> Batch:
        """New rows with their weights, which are read and checked as in a fit."""
        if weights is None:
            return Batch(self._read_rows(X), None, None, self._fitted.layout)
        batch = self._conform(read_batch(X, None, weights, False))
        # The core holds the rule for weights, and these are the cheapest rows to apply it to.
        _core.Moments(np.zeros((batch.x.rows, 1)), batch.weights, run_for(1, self.missing))
        return batch

    def _conform(self, batch: Batch) -> Batch:
        layout, name = self._fitted.layout, type(self).__name__
        x = layout.conform(batch.x, name)
        return batch._replace(
            x=x, layout=layout.joined(batch.layout._replace(columns=x.columns), name)
        )

    def _apply(self, affine: _core.AffineMap, table: Table, widen: bool = False) -> Array:
        try:
            return affine.apply(table.data, run_for(self.n_jobs, self.missing), widen)
        except NonFiniteError as error:
            raise table.explain(error) from None

    def _apply_to_array(
        self, affine: _core.AffineMap, X: Data, widen: bool = False
    ) -> Array | None:
        """The short way for a plain array, or None if X needs converting or explaining."""
        if type(X) is np.ndarray and X.ndim == 2 and X.dtype.num in REAL_TYPES:
            try:
                return affine.apply(X, run_for(self.n_jobs, self.missing), widen)
            except NonFiniteError as error:
                raise as_table(X).explain(error) from None
            except (TypeError, ValueError):
                pass
        return None

    def _map_rows(self, X: Data, method: str) -> Any:
        """`method` of each batch or partition, lazily; or None if X is in memory."""
        if type(X) is np.ndarray:
            return None
        if is_dask(X):
            from ._input.cluster import map_rows

            # A copy, so that fitting again does not change a result that is yet to be computed.
            return map_rows(X, getattr(self._snapshot(self.n_jobs or 1, for_dask=True), method))
        batches = batches_of(X)
        return batches and map(getattr(self._snapshot(self.n_jobs), method), batches)

    def _snapshot(self, n_jobs: int | None, for_dask: bool = False) -> Self:
        twin, fit = object.__new__(type(self)), self._fitted
        vars(twin).update(vars(self), n_jobs=n_jobs, _fit=Fit(fit.layout, None, self._solved(fit)))
        return twin

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return self._fitted.layout.columns.width

    @property
    def feature_names_in_(self) -> Array:
        """The column labels. As in scikit-learn, it exists only if they are all text."""
        labels = self._fitted.layout.columns.labels
        if labels is None or not all(isinstance(label, str) for label in labels):
            raise AttributeError(
                "feature_names_in_ exists only after fitting columns with text labels"
            )
        return np.array(labels, dtype=object)

    @property
    def report_(self) -> Report:
        """How the fit was computed."""
        return Report.of(self._report())

    def __sklearn_is_fitted__(self) -> bool:
        return self._fit is not None

    def __str__(self) -> str:
        if self._fit is None or self._fit.model is None:
            return repr(self)
        line, frame = self._overview()
        return f"{self!r}: {line}\n{frame.to_string(max_rows=20, float_format='{:.6g}'.format)}"

    def _repr_html_(self) -> str:
        title = f"<code>{html.escape(repr(self))}</code>"
        if self._fit is None or self._fit.model is None:
            return title
        line, frame = self._overview()
        table = frame.to_html(max_rows=20, float_format="{:.6g}".format)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{title}: {html.escape(line)}{table}</div>'
        )

    def _write(self, archive: _core.Archive, moments: bool | None) -> dict[str, Any]:
        fit = self._fitted
        keep = fit.checkpoint if moments is None else moments
        try:
            self._solved(fit)
        except ValueError as error:  # a stream's first rows may not make a model yet
            if not keep:
                raise ValueError(
                    f"with moments=False there is nothing to save, as the rows so far make no "
                    f"model: {error}"
                ) from error
        if keep:
            if fit.tally is None:
                raise ValueError(f"moments=True cannot be met: {self._without_moments()}")
            archive.put(fit.tally.moments())
        if fit.model is not None:
            self._write_model(fit.model, archive)
        return {
            "params": {
                name: _plain(value) for name, value in (fit.params or self.get_params()).items()
            },
            "solved": fit.model is not None,
            "checkpoint": keep and fit.checkpoint,
            "output": vars(self).get("_sklearn_output_config"),
            **write_layout(fit.layout, archive),
        }

    def _without_moments(self) -> str:
        return f"this {type(self).__name__} keeps no moments"

    def _read(self, archive: _core.Archive, header: dict[str, Any]) -> None:
        params = header.get("params", {})
        for name, default in default_params(Saveable._kinds[self._kind]).items():
            setattr(self, name, params.get(name, default))
        if header.get("output"):
            self._sklearn_output_config = dict(header["output"])
        self._fit = self._read_fit(archive, header)

    def _read_fit(self, archive: _core.Archive, header: dict[str, Any]) -> Fit[Model]:
        moments = archive.moments() if "moments.root" in archive else None
        model: Model | None = None
        if header.get("solved", True):
            model, width, targets = self._read_model(archive)
        else:
            width, targets = header["columns"][0], (header["targets"] or [0])[0]
        if (model is None and moments is None) or (moments and moments.cols != width + targets):
            raise ValueError("the moments do not match the model")
        layout = read_layout(archive, header, width, targets)
        params = None if model is not None else dict(header["params"])
        checkpoint = moments is not None and (model is None or bool(header.get("checkpoint")))
        return Fit(layout, Tally(layout, moments) if moments else None, model, params, checkpoint)


def _plain(value: Any) -> Any:
    """A parameter as JSON. Objects, such as splitters, are kept as their description."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, (str, int, float)) else repr(value)


class Incremental(Estimator[Model]):
    """An estimator that can go on from the moments of the rows so far."""

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Add rows. The model is then that of `fit` on all rows so far, whatever the batch sizes.

        It is solved when it is next used, so many small calls are cheap. The parameters are as for
        `fit`. If the call fails or is interrupted, the model stays as it was.
        """
        self._running(self._add_rows, X, y, sample_weight)
        return self

    def set_partial_fit_request(self, **requests: Request) -> Self:
        """As `set_fit_request`, for `partial_fit`."""
        return self._set_request("partial_fit", requests)

    def _add_rows(self, X: Data, y: Data, weights: Data, run: Run) -> None:
        self._check_params()
        more, name = gather_tally(X, y, weights, self._supervised, run, False), type(self).__name__

        def longer(fit: Fit[Model] | None) -> Fit[Model]:
            if fit is not None and fit.tally is None:
                fit.layout.joined(more.layout, name)
                raise ValueError(f"partial_fit has nothing to add to: {self._without_moments()}")
            total = more.after(fit.tally if fit else None, name, run)
            return Fit(total.layout, total, None, self.get_params(), checkpoint=True)

        _atomic.replace(self, "_fit", longer)

    def _without_moments(self) -> str:
        return (
            f"this {type(self).__name__} has no moments of its rows. If it was loaded or "
            "unpickled, write it with save(file, moments=True) to keep them. If its fit did not "
            "form them, give every batch to partial_fit, the first one too, or fit on Moments"
        )

    def _check_params(self) -> object:
        """Raise now what solving would raise later."""
        raise NotImplementedError


def cached(method: Callable[[Any], Any]) -> Any:
    """A property that is computed once for each fit."""
    name = method.__name__

    @functools.wraps(method)
    def getter(self: Estimator[Any]) -> Any:
        cache = (self._fit or self._fitted).cache
        if name not in cache:
            cache[name] = method(self)
        return cache[name]

    return property(getter)
