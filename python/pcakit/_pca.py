"""Principal component analysis: fitting, and scikit-learn's interface."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _atomic, _core
from ._errors import NonFiniteError
from ._estimator import Fit, cached
from ._input.batch import Batch, Layout
from ._input.diagnosis import warn_if_mostly_dropped
from ._input.dispatch import as_table, batches_of
from ._input.labels import Columns
from ._input.table import Table
from ._input.tally import HoldsTally, Tally
from ._moments import whole_if_exact
from ._options import Run, flag
from ._pca_options import options_of
from ._pca_results import PcaResults
from ._sklearn import OutputChoice
from ._types import Array, Data

if TYPE_CHECKING:
    from typing_extensions import Self


class PCA(PcaResults, OutputChoice, saved_as="PCA"):
    """Principal component analysis of data of any shape, by the fastest route that is accurate.

    Parameters
    ----------
    n_components : int, float, {"mle", "gavish-donoho", "parallel"} or None
        How many components to keep: a number; the fewest that explain more than this share of the
        variance; as many as a rule finds above the noise; or all min(n, p).
    scale : bool
        Divide each column by its standard deviation, for a PCA of the correlation matrix.
    whiten : bool
        Give the scores unit variance. A null component scores 0. It may be changed after the fit.
    svd_solver : {"auto", "power", "lanczos", "covariance_eigh", "full"}
        All are equally accurate, and hand over to another where they cannot be. "arpack" and
        "randomized" mean "lanczos".
    tol : float
        The relative residual at which Lanczos stops. 0 keeps the accuracy promise, and a large
        value gives it up. Under 2e-5, float32 data is solved as accurately as float64.
    random_state : int, Generator or RandomState, optional
        Seeds the iterative solvers and "parallel". None is a fixed seed.
    copy : bool
        Has no effect, as X is neither copied nor modified.
    missing : {"raise", "drop"}
        With "drop", rows with a missing value are left out of a fit, and get NaN scores.
    n_jobs : int, optional
        The most threads to use. Results have the same bits for any number.
    verbose : bool
        Show a progress bar during long fits.

    Examples
    --------
    >>> pca = PCA(1).fit([[1, 1], [2, 2], [3, 3]])
    >>> pca.explained_variance_.round(12)
    array([2.])
    """

    _supervised = False

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        scale: bool = False,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        random_state: Any = None,
        copy: bool = True,
        missing: str = "raise",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.random_state = random_state
        self.copy = copy
        self.missing = missing
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def whiten(self) -> bool:
        """Whether scores have unit variance. Setting it changes a fitted model at once."""
        return self._whiten

    @whiten.setter
    def whiten(self, value: bool) -> None:
        if self._fit is not None:
            _atomic.replace(self, "_fit", lambda fit: _whitened(fit, flag("whiten", value)))
        self._whiten = value

    def _check_params(self) -> object:
        return options_of(self)

    def _fit_rows(self, batch: Batch, run: Run) -> tuple[_core.Pca, _core.Moments | None]:
        return _core.fit_pca(batch.x.data, batch.weights, *options_of(self), run)

    def _solve(self, tally: Tally, run: Run) -> _core.Pca:
        return _core.fit_pca(tally.moments(run), None, *options_of(self), run)[0]

    def _holding(self, model: _core.Pca, layout: Layout) -> PCA:
        self._fit = Fit(layout._replace(targets=None, flat_target=False), None, model)
        return self

    def _report(self) -> _core.Report:
        return self._model.report

    def _write_model(self, model: _core.Pca, archive: _core.Archive) -> None:
        archive.put(model)

    def _read_model(self, archive: _core.Archive) -> tuple[_core.Pca, int, int]:
        model = archive.pca()
        if "python" not in archive:  # saved from C++, so the parameters follow from the model
            self.n_components, self.whiten = len(model.components), model.whiten
            self.scale = bool((model.scale != 1).any())
        return model, len(model.mean), 0

    def _read_fit(self, archive: _core.Archive, header: dict[str, Any]) -> Fit[_core.Pca]:
        return _whitened(super()._read_fit(archive, header), bool(self.whiten))

    def _snapshot(self, n_jobs: int | None, for_dask: bool = False) -> Self:
        # scikit-learn's setting holds for this thread and for now, and Dask's frames are pandas'.
        container = self._output_container()
        container = "pandas" if for_dask and container == "polars" else container
        return super()._snapshot(n_jobs).set_output(transform=container)

    @cached
    def components_(self) -> Array:
        """(k, p): the axes, as orthonormal rows whose largest entry is positive."""
        return self._typed(self._model.components)

    @property
    def explained_variance_(self) -> Array:
        """(k,): the variance along each axis, with divisor n - 1."""
        return self._typed(self._model.explained_variance)

    @property
    def explained_variance_ratio_(self) -> Array:
        """(k,): each axis's share of the total variance."""
        return self._typed(self._model.explained_variance_ratio)

    @property
    def singular_values_(self) -> Array:
        """(k,): of the centred, scaled data."""
        return self._typed(self._model.singular_values)

    @property
    def mean_(self) -> Array:
        """(p,): each column's mean."""
        return self._typed(self._model.mean)

    @property
    def scale_(self) -> Array:
        """(p,): what each column is divided by: 1 unless `scale`, and for a constant column."""
        return self._typed(self._model.scale)

    @property
    def noise_variance_(self) -> float:
        """The mean of the min(n, p) - k eigenvalues that were left out."""
        return self._model.noise_variance

    @property
    def n_components_(self) -> int:
        """The number of components, k."""
        return len(self._model.singular_values)

    @property
    def n_samples_(self) -> int | float:
        """The number of rows, or the sum of their weights."""
        return whole_if_exact(self._model.samples)

    def transform(self, X: Data) -> Any:
        """The scores of each row.

        Parameters
        ----------
        X : array, frame, sparse matrix, stream or Dask collection

        Returns
        -------
        ndarray of shape (n, k), unless `set_output` says otherwise
            For a stream, an iterator of those. For a Dask collection, a lazy one.
        """
        container = self._output_container()
        if (
            container == "default"
            and (scores := self._apply_to_array(self._encoder, X)) is not None
        ):
            return scores
        if (lazy := self._map_rows(X, "transform")) is not None:
            return lazy
        table = self._read_rows(X)
        scores = self._apply(self._encoder, table)
        if container == "default":
            return scores
        names = self.get_feature_names_out().tolist()
        if container == "polars":
            import polars as pl

            return pl.DataFrame(scores, schema=names, orient="row")
        import pandas as pd

        return pd.DataFrame(scores, index=table.index, columns=names, copy=False)

    def fit_transform(self, X: Data, y: Data = None, sample_weight: Data = None) -> Any:
        """`fit`, then `transform` of the same rows."""
        one_shot = not isinstance(X, (np.ndarray, list, tuple)) and batches_of(X) is not None
        if one_shot or isinstance(X, HoldsTally):
            raise ValueError(
                "fit_transform reads the rows twice; call fit, then transform them anew"
            )
        return self.fit(X, y, sample_weight).transform(X)

    @cached
    def _decoder(self) -> _core.AffineMap:
        return self._model.decoder()

    def inverse_transform(self, X: Data) -> Any:
        """The rows, in the original units, that have the scores X: an ndarray of shape (n, p)."""
        if (rows := self._apply_to_array(self._decoder, X)) is not None:
            return rows
        if (lazy := self._map_rows(X, "inverse_transform")) is not None:
            return lazy
        table, k = as_table(X), self.n_components_
        expected = Columns(k)
        for names in (
            (self.get_feature_names_out().tolist(), self._labels()) if table.columns.labels else ()
        ):
            if set(names) & set(table.columns.keys()):
                expected = Columns(k, list(names))
        expected.require_same(table.columns, "inverse_transform")
        return self._apply(self._decoder, table)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """The names of `transform`'s columns: pca0, pca1 and so on."""
        if input_features is not None:
            names = getattr(self, "feature_names_in_", None)
            if names is not None and not np.array_equal(names, input_features):
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to number of features "
                    f"({self.n_features_in_}), got {len(input_features)}"
                )
        return np.array([f"pca{i}" for i in range(self.n_components_)], dtype=object)

    def _spectral_matrix(self, along: Array, elsewhere: float, units: Array) -> Array:
        axes = self._model.components
        matrix = (axes.T * (along - elsewhere)) @ axes
        matrix.flat[:: len(matrix) + 1] += elsewhere
        return (matrix * units * units[:, None]).astype(self.mean_.dtype, copy=False)

    def _is_singular(self) -> bool:
        model = self._model
        k, p = model.components.shape
        return not model.score_deviation.all() or (k < p and model.noise_variance == 0)

    def get_covariance(self) -> Array:
        """The covariance of the probabilistic PCA model, in the original units."""
        model = self._model
        return self._spectral_matrix(model.explained_variance, model.noise_variance, model.scale)

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`. Raises LinAlgError if that is singular."""
        model = self._model
        if self._is_singular():
            raise np.linalg.LinAlgError("the model's covariance is singular; keep fewer components")
        noise = model.noise_variance and 1 / model.noise_variance
        return self._spectral_matrix(1 / model.explained_variance, noise, 1 / model.scale)

    def score_samples(self, X: Data) -> Array:
        """Each row's log-likelihood under probabilistic PCA; -inf if its covariance is singular."""
        return self._log_likelihoods(self._read_rows(X))

    def _log_likelihoods(self, table: Table) -> Array:
        model = self._model
        t2, q = self._distances(table)
        if self._is_singular():
            return np.where(np.isnan(t2 + q), np.nan, -np.inf)
        k, p = model.components.shape
        noise = model.noise_variance or 1.0  # not used if k = p
        log_det = 2 * (np.log(model.score_deviation).sum() + np.log(model.scale).sum())
        total = t2 + q / noise + log_det + (p - k) * np.log(noise) + p * np.log(2 * np.pi)
        return np.asarray(-total / 2, dtype=np.float32 if table.float32 else float)

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """The mean log-likelihood of the rows under probabilistic PCA."""
        batch = self._read_weighted_rows(X, sample_weight)
        try:
            values = batch.despite_unused(lambda rows: self._log_likelihoods(rows.x)).astype(float)
        except NonFiniteError as error:
            raise batch.explain(error) from None
        weights = batch.weights
        kept = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
        if not (count := int(np.count_nonzero(kept))):
            raise ValueError("there are no complete rows of weight above zero to score")
        warn_if_mostly_dropped(batch.used_rows - count, batch.used_rows)
        return float(np.average(values[kept], weights=None if weights is None else weights[kept]))


def _whitened(fit: Fit[_core.Pca], whiten: bool) -> Fit[_core.Pca]:
    """The same fit with or without whitening, whether or not it has been solved yet."""
    model = fit.model
    if model is not None and model.whiten != whiten:
        model = model.whitened(whiten)
    return fit.replaced(model=model, params=fit.params and fit.params | {"whiten": whiten})
