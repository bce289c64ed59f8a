"""What PCR and PLS have in common."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base import Array, Run, is_integer, pd
from .._estimator import FitState, Incremental
from .._input import Batch, Columns, LabelledMoments
from .._pca import divisors_of
from .component_inference import corrected_intervals, summarise_components
from .component_model import Axes, ComponentModel, intercepts
from .inference import SummaryRequest
from .jackknife import Jackknife
from .methods import Method
from .regressor import Regressor
from .summary import Summary


class ComponentRegressor(Regressor[ComponentModel]):
    """A regression on components. A subclass says which, and how its size is chosen."""

    scale: Any
    _method_type: ClassVar[type[Method]]

    def _of_size(self, n_components: int | None) -> FixedSize:
        """An estimator on the same kind of components and with the same options, not yet fitted."""
        raise NotImplementedError

    def _write_axes(self, axes: Any, archive: _core.Archive) -> None:
        raise NotImplementedError

    def _read_axes(self, archive: _core.Archive, linear: _core.LinearModel) -> Axes:
        raise NotImplementedError

    def _method(self, components: int | float | _core.Rule, columns: Columns | None) -> Method:
        divisors = divisors_of(self.scale, columns)
        return self._method_type(components, divisors is None and bool(self.scale), divisors)

    @property
    def _linear(self) -> _core.LinearModel:
        return self._model.linear

    @property
    def n_components_(self) -> int:
        """The number of components, k."""
        return len(self._model.path)

    @property
    def coef_path_(self) -> Array:
        """(k, p), or (k, targets, p): the coefficients for 1, 2, … k components."""
        return self._by_target(self._model.path, 1)

    @property
    def intercept_path_(self) -> Array:
        """(k,), or (k, targets): the intercepts that go with `coef_path_`."""
        model = self._model
        return self._by_target(intercepts(model.path, model.axes, model.linear.centre_value), 1)

    def truncate(self, n_components: int) -> FixedSize:
        """A new model with only the first components, as if it had been fitted with that many.

        That of a `PCRCV` or `PLSCV` is a `PCR` or `PLS`, since the jackknife was for another size.
        """
        if not is_integer(n_components) or not 0 <= n_components <= self.n_components_:
            raise ValueError(
                f"n_components={n_components!r} must be an integer between 0 and "
                f"{self.n_components_}"
            )
        model = self._model.truncated(int(n_components))
        if isinstance(self, FixedSize):
            return self._with_model(model, n_components=n_components)
        smaller = self._of_size(n_components)
        smaller._fit = FitState(self._fitted.schema, None, model)
        return smaller

    def _summarise(self, request: SummaryRequest) -> Summary:
        return summarise_components(self._model, request)

    def _corrected(self, intervals: pd.DataFrame, target: int, alpha: float) -> pd.DataFrame:
        return corrected_intervals(intervals, self._model, target, alpha)

    def _saved_params(self) -> dict[str, Any]:
        fit, params = self._fitted, super()._saved_params()
        scale = (fit.params or self.get_params())["scale"]
        if fit.model is None:
            divisors = divisors_of(scale, fit.schema.columns)
        else:
            divisors = None if np.ndim(scale) == 0 else fit.model.axes.scale
        return params if divisors is None else params | {"scale": divisors.tolist()}

    def _write_model(self, model: ComponentModel, archive: _core.Archive) -> None:
        self._write_axes(model.axes, archive)
        archive.put(model.linear)
        archive.put_numbers("pcr.path", model.path.reshape(-1, model.path.shape[2]))
        if model.undetermined is not None and model.undetermined.any():
            archive.put_numbers("pcr.undetermined", model.undetermined.astype(float))
        if model.rmsep is not None and model.jackknife is not None:
            archive.put_numbers("pcr.rmsep", model.rmsep)
            model.jackknife.write(archive)
        if model.target_rmsep is not None:
            archive.put_numbers("pcr.target_rmsep", model.target_rmsep)

    def _read_model(self, archive: _core.Archive) -> tuple[ComponentModel, int, int]:
        linear = archive.linear_model()
        axes = self._read_axes(archive, linear)
        (k, p), targets = axes.components.shape, len(linear.intercept)
        path = archive["pcr.path"].reshape(k, *linear.coefficients.shape)
        model = ComponentModel(axes, linear, path)
        if "pcr.undetermined" in archive:
            model = model._replace(undetermined=archive["pcr.undetermined"].reshape(1 + p) != 0)
        elif linear.design.rank == p:
            model = model._replace(undetermined=np.zeros(1 + p, dtype=bool))
        if "pcr.rmsep" in archive:
            rmsep = archive["pcr.rmsep"][0]
            each = rmsep[[k]] if targets == 1 else None
            if "pcr.target_rmsep" in archive:
                each = archive["pcr.target_rmsep"].reshape(targets)
            jackknife = Jackknife.read(archive, linear, getattr(self, "cv", None))
            model = model._replace(rmsep=rmsep, target_rmsep=each, jackknife=jackknife)
        return model, p, targets


class FixedSize(ComponentRegressor, Incremental[ComponentModel]):
    """A regression on as many components as `n_components` says."""

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        scale: Any = False,
        missing: str = "raise",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.missing = missing
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _size(self) -> int | float | _core.Rule:
        """`n_components`, checked and in the core's terms."""
        raise NotImplementedError

    def _check_params(self) -> Method:
        return self._method(self._size(), None)

    def _fit_rows(self, batch: Batch, run: Run) -> tuple[ComponentModel, _core.Moments | None]:
        return self._method(self._size(), batch.schema.columns).fit(batch, run)

    def _fit_moments(self, rows: LabelledMoments, run: Run) -> ComponentModel:
        method, columns = self._method(self._size(), rows.schema.columns), rows.schema.columns
        return method.fit_moments(rows.moments(run), columns.width, run)
