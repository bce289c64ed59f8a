"""What all estimators share: fitting from any input, applying to any input, and saving."""

from __future__ import annotations

import copy
import dataclasses
import functools
import html
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from . import _core
from ._base import (
    DEFAULT_RUN,
    Array,
    Data,
    NonFiniteError,
    Report,
    Request,
    Run,
    Saveable,
    SklearnMixin,
    default_params,
    not_fitted,
    pd,
    reword,
    run_for,
    showing_progress,
    update_atomically,
)
from ._input import (
    REAL_TYPES,
    Batch,
    LabelledMoments,
    Schema,
    Table,
    as_moments,
    as_table,
    gather,
    is_dask,
    picked,
    read_batch,
    read_schema,
    source_of,
    warn_if_mostly_dropped,
    write_schema,
)


class Measured(NamedTuple):
    """Some numbers for each row of X, along the last axis, and what else is known of the rows."""

    values: Array
    weights: Array | None
    labels: Any  # a pandas Index, or None
    float32: bool


type Rows = Batch | LabelledMoments


@dataclasses.dataclass(slots=True, eq=False)
class FitState[Model]:
    """Everything that a fit produced. It is replaced whole, so a failed fit changes nothing."""

    schema: Schema
    rows: LabelledMoments | None  # None if the fit did not form moments
    model: Model | None  # None until the rows from partial_fit are first needed
    params: Any = None  # the estimator's parameters at the last partial_fit, for solving later
    checkpoint: bool = False  # from partial_fit or a file with moments, so it is saved with them
    spectrum: Array | None = None  # the shares of the variance that a rule chose among
    cache: dict[str, Any] = dataclasses.field(default_factory=dict)

    def replaced(self, **changes: Any) -> FitState[Model]:
        """A copy with these fields changed, and with nothing cached."""
        return dataclasses.replace(self, cache={}, **changes)


class Estimator[Model: Any](SklearnMixin, Saveable):
    """The base of every model. A subclass defines the methods that are not implemented here."""

    _state = "_fit"
    _supervised: ClassVar[bool]
    _fit: FitState[Model] | None = None
    missing: str
    n_jobs: int | None
    verbose: bool = False

    def _fit_rows(self, batch: Batch, run: Run) -> tuple[Model, _core.Moments | None]:
        """The model of rows in memory, and their moments if the route had them."""
        raise NotImplementedError

    def _fit_moments(self, rows: LabelledMoments, run: Run) -> Model:
        raise NotImplementedError

    def _coded(self, rows: Rows, run: Run) -> Rows:
        """Rows that have factors, with the columns that the model wants for their levels."""
        return rows

    def _write_model(self, model: Model, archive: _core.Archive) -> None:
        archive.put(model)

    def _read_model(self, archive: _core.Archive) -> tuple[Model, int, int]:
        """The model, and how many columns and targets it has."""
        raise NotImplementedError

    def _overview(self) -> tuple[str, Any]:
        """A line about the fit, and a frame of its main numbers."""
        raise NotImplementedError

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Fit afresh, and return self. If that fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array, frame, sparse matrix, data on disk, stream, Dask collection or Moments
            Rows of observations. It is never modified.
        y : array, Series, frame or column label(s)
            The target(s) of a regression. PCA ignores it.
        sample_weight : array or column label, optional
            One non-negative weight for each row.
        """
        self._fit = self._running(self._new_fit, X, y, sample_weight)
        return self

    def _run(self) -> Run:
        return run_for(self.n_jobs, self.missing)

    def _fit_run(self) -> Run:
        """As `_run`, for a call that fits."""
        return self._run()

    def _running[Result](self, work: Callable[..., Result], *data: Data) -> Result:
        if not self.verbose:
            return work(*data, self._fit_run())
        with showing_progress(self._fit_run()) as reporting:
            return work(*data, reporting)

    def _new_fit(self, X: Data, y: Data, weights: Data, run: Run, **extra: Any) -> FitState[Model]:
        """`extra` goes to `_fit_rows`."""
        return self._fit_of(gather(X, y, weights, self._supervised, run), run, **extra)

    def _fit_of(self, rows: Rows, run: Run, **extra: Any) -> FitState[Model]:
        if rows.schema.columns.factors:
            rows = self._coded(rows, run)
        try:
            if isinstance(rows, LabelledMoments):
                return FitState(rows.schema, rows, self._fit_moments(rows, run.quiet))
            model, moments = self._fit_rows(rows, run, **extra)
        except ValueError as error:
            if isinstance(error, NonFiniteError) and not error.message and isinstance(rows, Batch):
                raise rows.explain(error) from None
            reword(error)
            raise
        if run.drop:
            dropped = model.report.rows_dropped
            warn_if_mostly_dropped(dropped, rows.used_rows - dropped)
        kept = LabelledMoments(rows.schema, moments) if moments else None
        return FitState(rows.schema, kept, model)

    @property
    def _fitted(self) -> FitState[Model]:
        if self._fit is None:
            raise not_fitted(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._fit

    @property
    def _model(self) -> Model:
        return self._solved(self._fitted)

    def _solved(self, fit: FitState[Model]) -> Model:
        if fit.model is None:
            assert fit.rows is not None
            solver = type(self)(**fit.params)
            try:
                fit.model = solver._fit_moments(fit.rows, solver._fit_run()._replace(drop=False))
            except ValueError as error:
                reword(error)
                raise
        return fit.model

    def _with_model(self, model: Model, **params: Any) -> Self:
        """A copy that holds another model of the same rows, and the parameters that suit it."""
        twin, fit = copy.deepcopy(self).set_params(**params), self._fitted
        twin._fit = fit.replaced(model=model, params=fit.params and fit.params | params)
        return twin

    def _typed(self, values: Array) -> Array:
        """Values for an attribute: float32 if the data was, and read-only, as edits do nothing."""
        values = values.astype(np.float32) if self._fitted.schema.float32 else values.view()
        values.setflags(write=False)
        return values

    def _read_rows(self, X: Data) -> Table:
        return self._fitted.schema.conform(as_table(X), type(self).__name__)

    def _read_weighted_rows(self, X: Data, weights: Data) -> Batch:
        """New rows with their weights, which are read and checked as in a fit."""
        if weights is None:
            schema = self._fitted.schema
            return Batch(schema.conform(as_table(X), type(self).__name__), None, None, schema)
        batch = self._conform(read_batch(X, None, weights, False))
        assert batch.weights is not None
        _core.check_weights(batch.weights, self._run())
        return batch

    def _conform(self, batch: Batch) -> Batch:
        schema, name = self._fitted.schema, type(self).__name__
        x = schema.conform(batch.x, name, batch.y, batch.weights)
        schema = schema.joined(batch.schema._replace(columns=x.columns), name)
        return batch._replace(x=x, schema=schema)

    def _apply_to_array(
        self, affine: _core.AffineMap, X: Data, widen: bool = False
    ) -> Array | None:
        """The fast path for a plain array. None means that X must go through `_read_rows`."""
        plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.num in REAL_TYPES
        if plain and not self._fitted.schema.columns.factors:
            try:
                return affine.apply(X, self._run(), widen)
            except TypeError, ValueError:
                pass  # the general path converts X, or explains what is wrong with it
        return None

    def _map_lazily(self, X: Data, method: str, **options: Any) -> Any:
        """`method` of each part of X, as `Source.map` gives them; or None if X is in memory."""
        if not (source := source_of(X)).lazy:
            return None
        call = getattr(self._snapshot(is_dask(source.X)), method)
        return source.map(functools.partial(call, **options) if options else call)

    def _measure_rows(
        self, X: Data, measure: Callable[[Self, Batch], Array], weights: Data = None
    ) -> Measured:
        """`measure` of this model and X, which is read a block at a time if it is on disk."""
        if not (source := source_of(X)).joins:
            batch = self._read_weighted_rows(X, weights)
            return Measured(measure(self, batch), batch.weights, batch.x.index, batch.x.float32)
        twin = self._snapshot(is_dask(source.X))

        def of_block(batch: Batch) -> Measured:
            return twin._measure_rows(batch.x, measure, batch.weights)

        values, each, _, float32 = zip(
            *source.each(of_block, None, weights, False, DEFAULT_RUN), strict=True
        )
        weights = None if weights is None else np.concatenate(each)
        return Measured(np.concatenate(values, axis=-1), weights, source.index, all(float32))

    def _snapshot(self, for_dask: bool) -> Self:
        """A copy for a result that is yet to be computed, which fitting again must not change."""
        twin, fit = object.__new__(type(self)), self._fitted
        vars(twin).update(vars(self), _fit=FitState(fit.schema, None, self._solved(fit)))
        if for_dask:  # Dask already runs a task on each core
            twin.n_jobs = self.n_jobs or 1
        return twin

    def indicators(self, X: Data) -> pd.DataFrame:
        """The numbers that the model sees: X, with the indicators of each factor in its place."""
        table, columns = self._read_rows(X), self._fitted.schema.columns
        return pd.DataFrame(table.to_doubles(), table.index, columns.to_index(), copy=False)

    def _by_indicator(self, W: Array) -> Any:
        """W, labelled if there are factors, so that no other coding of them can multiply it."""
        columns = self._fitted.schema.columns
        if not columns.factors:
            return W
        return (pd.Series if W.ndim == 1 else pd.DataFrame)(W, columns.to_index())

    @property
    def n_features_in_(self) -> int:
        """The number of columns, of which a factor is one."""
        return self._fitted.schema.columns.given().width

    @property
    def feature_names_in_(self) -> Array:
        """The column labels. As in scikit-learn, it exists only if they are all text."""
        labels = self._fitted.schema.columns.given().labels
        if labels is None or not all(isinstance(label, str) for label in labels):
            raise AttributeError("feature_names_in_ needs a fit of columns with text labels")
        return np.array(labels, dtype=object)

    @property
    def report_(self) -> Report:
        """How the fit was computed."""
        return Report.of(self._model.report)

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
                raise ValueError(f"with moments=False there is nothing to save: {error}") from error
        if keep:
            if fit.rows is None:
                raise ValueError(f"moments=True cannot be met: {self._without_moments()}")
            archive.put(fit.rows.moments())
        if fit.model is not None:
            self._write_model(fit.model, archive)
        return {
            "params": self._saved_params(),
            "solved": fit.model is not None,
            "output": vars(self).get("_sklearn_output_config"),
            **write_schema(fit.schema, archive),
        }

    def _saved_params(self) -> dict[str, Any]:
        params = self._fitted.params or self.get_params()
        return {name: _plain(value) for name, value in params.items()}

    def _without_moments(self) -> str:
        return f"this {type(self).__name__} keeps no moments"

    def _read(self, archive: _core.Archive, header: dict[str, Any]) -> None:
        params = header.get("params", {})
        for name, default in default_params(Saveable._kinds[self._kind]).items():
            setattr(self, name, params.get(name, default))
        if header.get("output"):
            self._sklearn_output_config = dict(header["output"])
        self._fit = self._read_fit(archive, header)

    def _read_fit(self, archive: _core.Archive, header: dict[str, Any]) -> FitState[Model]:
        moments = archive.moments() if "moments.count" in archive else None
        model: Model | None = None
        if header.get("solved", True):
            model, width, targets = self._read_model(archive)
        else:
            width, targets = header["columns"][0], (header["targets"] or [0])[0]
        if (model is None and moments is None) or (moments and moments.cols != width + targets):
            raise ValueError("the moments do not match the model")
        schema = read_schema(archive, header, width, targets)
        params = dict(header["params"]) if model is None else None
        rows = LabelledMoments(schema, moments) if moments else None
        return FitState(schema, rows, model, params, checkpoint=rows is not None)


def _plain(value: Any) -> Any:
    """A parameter as JSON. Objects, such as splitters, are kept as their description."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, (str, int, float)) else repr(value)


class Incremental[Model: Any](Estimator[Model]):
    """An estimator that can go on from the moments of the rows so far."""

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Add rows. The model is then that of `fit` on all rows so far, whatever the batch sizes.

        It is solved when it is next used, so many small calls are cheap. All else is as for `fit`.
        """
        self._running(self._add_rows, X, y, sample_weight)
        return self

    def set_partial_fit_request(self, **requests: Request) -> Self:
        """As `set_fit_request`, for `partial_fit`."""
        return self._set_request("partial_fit", requests)

    def _add_rows(self, X: Data, y: Data, weights: Data, run: Run) -> None:
        self._check_params()
        more = as_moments(source_of(X).read(y, weights, self._supervised, run), run)
        name = type(self).__name__

        def longer(fit: FitState[Model] | None) -> FitState[Model]:
            if fit is not None and fit.rows is None:
                fit.schema.joined(more.schema, name)
                raise ValueError(f"partial_fit has nothing to add to: {self._without_moments()}")
            total = more.after(fit.rows if fit else None, name, run)
            if total.schema.columns.factors:
                total = as_moments(self._coded(total, run), run)
            return FitState(total.schema, total, None, self.get_params(), checkpoint=True)

        update_atomically(self, "_fit", longer)

    def _without_moments(self) -> str:
        return (
            f"this {type(self).__name__} has no moments. To keep them in a file, use "
            "save(file, moments=True). If fit formed none, give every batch to partial_fit"
        )

    def _check_params(self) -> object:
        """Raise for a bad parameter now, rather than when the model is solved."""
        raise NotImplementedError


def row_wise[Method: Callable[..., Any]](method: Method) -> Method:
    """Makes a method that has a result for each row read an X on disk a block at a time."""

    @functools.wraps(method)
    def in_blocks(self: Estimator[Any], X: Data, *args: Any, **options: Any) -> Any:
        if not (source := source_of(X)).joins:
            return method(self, X, *args, **options)
        twin, weights = self._snapshot(is_dask(source.X)), options.get("sample_weight")

        def of_block(batch: Batch) -> Any:
            own = {} if weights is None else {"sample_weight": batch.weights}
            return method(twin, batch.x, *args, **(options | own))

        return source.joined(of_block, weights, DEFAULT_RUN)

    return cast(Method, in_blocks)


def by_name[Method: Callable[..., Any]](method: Method) -> Method:
    """Lets a method take a frame that has other columns too, or has them in another order."""
    parameters = list(inspect.signature(method).parameters)[2:]

    @functools.wraps(method)
    def picking(self: Estimator[Any], X: Data = None, *args: Any, **options: Any) -> Any:
        if X is not None and type(X) is not np.ndarray:
            given = dict(zip(parameters, args, strict=False)) | options
            beside = map(given.get, ("y", "sample_weight", "groups"))
            X = picked(X, self._fitted.schema.columns, *beside)
        return method(self, X, *args, **options)

    return cast(Method, picking)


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
