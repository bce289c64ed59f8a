"""Partial least squares."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._base import Array, Data, choice, is_integer, pd
from .._estimator import by_name, cached, row_wise
from .._pca import components_of
from .component_inference import score_labels
from .component_regressor import ComponentRegressor, FixedSize
from .cross_validated import CrossValidated
from .latent import LatentAxes
from .methods import PlsMethod


class OnLatentAxes(ComponentRegressor):
    """What PLS and PLSCV have that PCR has not."""

    _method_type = PlsMethod

    @property
    def _axes(self) -> LatentAxes:
        axes = self._model.axes
        assert isinstance(axes, LatentAxes)
        return axes

    @cached
    def vip_(self) -> Array:
        """(p,): each variable's importance in the projection. The squares average 1."""
        return self._typed(self._axes.importances())

    @property
    def explained_variance_ratio_(self) -> Array:
        """(k,): each component's share of the variance of the centred, scaled X."""
        return self._typed(self._axes.explained_variance_ratio)

    @by_name
    @row_wise
    def scores(self, X: Data) -> Any:
        """The scores, or latent variables, as a frame with columns LV1, LV2… and the index of X."""
        if (lazy := self._map_lazily(X, "scores")) is not None:
            return lazy
        table, axes = self._read_rows(X), self._axes
        centre = axes.mean, axes.mean_low
        scores = table.centred_product(centre, axes.components / axes.scale, self._run())
        scores = scores.astype(np.float32) if table.float32 else scores
        return pd.DataFrame(scores, table.index, score_labels(self._model), copy=False)

    def loadings(self, kind: str = "loading") -> pd.DataFrame:
        """How the variables relate to the components, with a row for each variable.

        Parameters
        ----------
        kind : {"loading", "weight", "rotation", "correlation"}
            The slope of each centred, scaled variable on the scores; the orthonormal weights, each
            of which applies to what earlier components leave of X; the factors that give the scores
            from the centred, scaled X itself; or the correlation of variables and scores.
        """
        axes = self._axes
        deviations = np.where(axes.deviation > 0, axes.deviation / axes.scale, np.nan)
        correlations = np.clip(axes.loadings * axes.score_deviation[:, None] / deviations, -1, 1)
        kinds = {
            "loading": axes.loadings,
            "weight": axes.weights,
            "rotation": axes.components,
            "correlation": correlations,
        }
        values = self._typed(choice("kind", kind, kinds)).T.copy()
        variables = self._fitted.schema.columns.to_index()
        return pd.DataFrame(values, variables, score_labels(self._model), copy=False)

    def _of_size(self, n_components: int | None) -> PLS:
        return PLS(n_components, scale=self.scale, missing=self.missing, n_jobs=self.n_jobs)

    def _write_axes(self, axes: LatentAxes, archive: _core.Archive) -> None:
        axes.write(archive)

    def _read_axes(self, archive: _core.Archive, linear: _core.LinearModel) -> LatentAxes:
        return LatentAxes.read(archive, linear)


class PLS(OnLatentAxes, FixedSize, saved_as="PLS"):
    """Partial least squares: least squares on the components of X that covary most with y.

    It has the attributes of `PCR`, but for `pca_`. Several targets share their components, and are
    not scaled, so one in larger units has more say. With all components the fit is least squares.

    Parameters
    ----------
    n_components : int, optional
        By default, all of them. `PLSCV` chooses the number.
    scale, missing, n_jobs, verbose
        As for `PCA`.

    Examples
    --------
    >>> PLS(1).fit([[9, 0], [-9, 0], [0, 1], [0, -1]], [0, 0, 2, -2]).coef_.round(12)
    array([0., 2.])
    """

    def _size(self) -> int | float | _core.Rule:
        if self.n_components is not None and not is_integer(self.n_components):
            raise ValueError(
                f"n_components must be an integer or None, not {self.n_components!r}, as the "
                "spectrum of X does not say how many PLS needs. PLSCV chooses the number"
            )
        return components_of(self.n_components)


class PLSCV(OnLatentAxes, CrossValidated, saved_as="PLSCV"):
    """PLS that chooses its number of components by exact cross-validation of every size at once.

    The parameters are those of `PCRCV`. The model has the attributes of `PLS`.
    """
