"""Principal-component regression."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._base import Array, Run, flag, pd
from .._estimator import Incremental, cached
from .._input import Batch, LabelledMoments
from .._pca import PCA, PcaOptions, components_of
from .inference import SummaryRequest
from .jackknife import Jackknife
from .pcr_inference import corrected_intervals, summarise_pcr
from .pcr_model import PcrModel, fit_pcr, fit_pcr_moments, intercepts
from .regressor import Regressor
from .summary import Summary


class ComponentRegressor(Regressor[PcrModel]):
    """What PCR and PCRCV have in common once they are fitted."""

    scale: bool

    @property
    def _linear(self) -> _core.LinearModel:
        return self._model.linear

    @cached
    def pca_(self) -> PCA:
        """The PCA whose scores y was regressed on."""
        pca = PCA(self.n_components_, scale=self.scale, missing=self.missing, n_jobs=self.n_jobs)
        return pca._holding(self._model.pca, self._fitted.schema)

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
        return self._by_target(intercepts(model.path, model.pca, model.linear.centre_value), 1)

    def _summarise(self, request: SummaryRequest) -> Summary:
        return summarise_pcr(self._model, request)

    def _corrected(self, intervals: pd.DataFrame, target: int, alpha: float) -> pd.DataFrame:
        return corrected_intervals(intervals, self._model, target, alpha)

    def _write_model(self, model: PcrModel, archive: _core.Archive) -> None:
        archive.put(model.pca)
        archive.put(model.linear)
        archive.put_numbers("pcr.path", model.path.reshape(-1, model.path.shape[2]))
        if model.undetermined is not None and model.undetermined.any():
            archive.put_numbers("pcr.undetermined", model.undetermined.astype(float))
        if model.rmsep is not None and model.jackknife is not None:
            archive.put_numbers("pcr.rmsep", model.rmsep)
            model.jackknife.write(archive)
        if model.target_rmsep is not None:
            archive.put_numbers("pcr.target_rmsep", model.target_rmsep)

    def _read_model(self, archive: _core.Archive) -> tuple[PcrModel, int, int]:
        pca, linear = archive.pca(), archive.linear_model()
        (k, p), targets = pca.components.shape, len(linear.intercept)
        model = PcrModel(pca, linear, archive["pcr.path"].reshape(k, *linear.coefficients.shape))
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


class PCR(ComponentRegressor, Incremental[PcrModel], saved_as="PCR"):
    """Principal-component regression: least squares on the leading components of X.

    Every coefficient and intercept is in the original units, whether or not X is scaled.
    With all components, at most one for each row, the fit is least squares. The parameters are as
    for `PCA`.

    Examples
    --------
    >>> PCR(1).fit([[0, 0], [1, 1], [2, 2]], [1, 3, 5]).coef_.round(12)
    array([1., 1.])
    """

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        scale: bool = False,
        missing: str = "raise",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.missing = missing
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_params(self) -> PcaOptions:
        return PcaOptions(
            components_of(self.n_components), flag("scale", self.scale), ignore_rounding=True
        )

    def _fit_rows(self, batch: Batch, run: Run) -> tuple[PcrModel, _core.Moments | None]:
        return fit_pcr(batch, self._check_params(), run)

    def _fit_moments(self, rows: LabelledMoments, run: Run) -> PcrModel:
        width = rows.schema.columns.width
        return fit_pcr_moments(rows.moments(run), width, self._check_params(), run)
