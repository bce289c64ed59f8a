"""Principal-component regression."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from . import _core
from ._estimator import Incremental, cached
from ._input.batch import Batch
from ._input.tally import Tally
from ._options import Run, flag
from ._pca import PCA
from ._pca_options import PcaOptions, components_of
from ._pcr_model import PcrModel, Regression, intercepts, suits_moments
from ._regressor import Regressor
from ._types import Array, Data

if TYPE_CHECKING:
    from ._summary import Summary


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
        return pca._holding(self._model.pca, self._fitted.layout)

    @property
    def n_components_(self) -> int:
        """The number of components, k."""
        return len(self._model.path)

    @property
    def coef_path_(self) -> Array:
        """(k, p), or (k, targets, p): the coefficients for 1, 2, … k components."""
        return self._by_target(self._model.path, 1)  # type: ignore[no-any-return]

    @property
    def intercept_path_(self) -> Array:
        """(k,), or (k, targets): the intercepts that go with `coef_path_`."""
        model = self._model
        return self._by_target(intercepts(model.path, model.pca, model.linear.centre_value), 1)  # type: ignore[no-any-return]

    def summary(
        self,
        X: Data = None,
        y: Data = None,
        cov_type: str = "nonrobust",
        *,
        sample_weight: Data = None,
        target: Hashable = None,
    ) -> Summary:
        """As `LinearRegression.summary`, for the coefficients in the original units.

        Its `components` attribute is the summary of the regression on the scores. The standard
        errors take the components as given, and leave out the bias from dropping the others.
        """
        import pandas as pd

        whole = super().summary(X, y, cov_type, sample_weight=sample_weight, target=target)
        pca, root = self._model.pca, whole.covariance_root
        # Back from x to the scores: γ = V·(scale·β), and the constant is the value at the mean.
        axes = pca.components * pca.scale * (pca.score_deviation > 0)[:, None]
        at_mean = self._linear.centre_value[self._target_position(target)]
        params = pd.Series(
            [at_mean, *axes @ whole.params.to_numpy()[1:]], index=["const", *self.pca_._labels()]
        )
        on_scores = np.vstack([root[0] + pca.mean @ root[1:], axes @ root[1:]])
        on_scores[1:][pca.score_deviation == 0] = np.nan
        whole.components = dataclasses.replace(whole, params=params, covariance_root=on_scores)
        return whole

    def _write_model(self, model: PcrModel, archive: _core.Archive) -> None:
        archive.put(model.pca)
        archive.put(model.linear)
        archive.put_numbers("pcr.path", model.path.reshape(-1, model.path.shape[2]))
        if model.rmsep is not None and model.coef_se is not None:
            archive.put_numbers("pcr.rmsep", model.rmsep)
            archive.put_numbers("pcr.coef_se", model.coef_se)

    def _read_model(self, archive: _core.Archive) -> tuple[PcrModel, int, int]:
        pca, linear = archive.pca(), archive.linear_model()
        (k, p), targets = pca.components.shape, len(linear.intercept)
        model = PcrModel(pca, linear, archive["pcr.path"].reshape(k, *linear.coefficients.shape))
        if "pcr.rmsep" in archive:
            model = model._replace(
                rmsep=archive["pcr.rmsep"][0], coef_se=archive["pcr.coef_se"].reshape(targets, p)
            )
        return model, p, targets


def fit_batch(batch: Batch, options: PcaOptions, run: Run) -> tuple[PcrModel, _core.Moments | None]:
    if not suits_moments(batch):
        fit = batch.despite_unused(lambda rows: Regression.from_rows(rows, options, run))
        return PcrModel.of(fit), None
    moments = batch.moments(run)
    return PcrModel.of(
        Regression.from_moments(moments, batch.x.columns.width, options, run.quiet)
    ), moments


class PCR(ComponentRegressor, Incremental[PcrModel], saved_as="PCR"):
    """Principal-component regression: least squares on the leading components of X.

    Every coefficient and intercept is in the original units, whether or not X is scaled.

    Parameters
    ----------
    n_components : int, float, {"mle", "gavish-donoho", "parallel"} or None
        As for `PCA`. With all of them, the fit is that of least squares.
    scale : bool
        Divide each column by its standard deviation before the PCA.
    missing : {"raise", "drop"}
        With "drop", rows with a missing value are left out of a fit, and get NaN predictions.
    n_jobs : int, optional
        The most threads to use.
    verbose : bool
        Show a progress bar during long fits.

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
        return PcaOptions(components_of(self.n_components), flag("scale", self.scale))

    def _fit_rows(self, batch: Batch, run: Run) -> tuple[PcrModel, _core.Moments | None]:
        return fit_batch(batch, self._check_params(), run)

    def _solve(self, tally: Tally, run: Run) -> PcrModel:
        width = tally.layout.columns.width
        return PcrModel.of(
            Regression.from_moments(tally.moments(run), width, self._check_params(), run)
        )
