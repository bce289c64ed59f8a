"""Principal-component regression."""

from __future__ import annotations

from .. import _core
from .._estimator import cached
from .._pca import PCA, components_of
from .component_regressor import ComponentRegressor, FixedSize
from .cross_validated import CrossValidated
from .methods import PcrMethod


class OnPrincipalAxes(ComponentRegressor):
    """What PCR and PCRCV have that PLS has not."""

    _method_type = PcrMethod

    @cached
    def pca_(self) -> PCA:
        """The PCA whose scores y was regressed on."""
        axes = self._model.axes
        assert isinstance(axes, _core.Pca)
        pca = PCA(self.n_components_, scale=self.scale, missing=self.missing, n_jobs=self.n_jobs)
        return pca._holding(axes, self._fitted.schema)

    def _of_size(self, n_components: int | None) -> PCR:
        return PCR(n_components, scale=self.scale, missing=self.missing, n_jobs=self.n_jobs)

    def _write_axes(self, axes: _core.Pca, archive: _core.Archive) -> None:
        archive.put(axes)

    def _read_axes(self, archive: _core.Archive, linear: _core.LinearModel) -> _core.Pca:
        return archive.pca()


class PCR(OnPrincipalAxes, FixedSize, saved_as="PCR"):
    """Principal-component regression: least squares on the leading components of X.

    Every coefficient and intercept is in the original units, whether or not X is scaled.
    With all components, at most one for each row, the fit is least squares. The parameters are as
    for `PCA`.

    Examples
    --------
    >>> PCR(1).fit([[0, 0], [1, 1], [2, 2]], [1, 3, 5]).coef_.round(12)
    array([1., 1.])
    """

    def _size(self) -> int | float | _core.Rule:
        return components_of(self.n_components)


class PCRCV(OnPrincipalAxes, CrossValidated, saved_as="PCRCV"):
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
