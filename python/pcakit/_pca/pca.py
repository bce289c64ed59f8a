"""The PCA class: its parameters, attributes and documented methods."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .. import _core
from .._base import (
    Array,
    Data,
    choice,
    flag,
    is_integer,
    output_container,
    pd,
    probability,
    run_with_gaps,
    update_atomically,
    whole_if_exact,
)
from .._estimator import FitState, Measured, by_name, cached, row_wise
from .._input import (
    Batch,
    Columns,
    Gapped,
    Schema,
    Table,
    as_table,
    index_of,
    is_pandas,
    picked,
    put_back,
    read_gapped,
    relabelled,
    source_of,
    with_fills,
)
from . import gaps
from .control_limits import ControlLimits
from .divisors import divisors_of
from .fitting import PcaFitting
from .likelihood import covariance_of, log_likelihoods, mean_log_likelihood, precision_of
from .loadings import LOADING_KINDS, SCORE_KINDS, loadings_of, loadings_on, scores_of
from .rotation import Basis, basis_of
from .scores import (
    Components,
    component_labels,
    component_positions,
    contributions,
    distances,
    like_table,
    outlier_frame,
    projections,
    residual_rows,
)
from .spectrum import known_spectrum
from .supplementary import Supplementary, supplementary_of


class PCA(PcaFitting, saved_as="PCA"):
    """Principal component analysis of data of any shape, by the fastest route that is accurate.

    Parameters
    ----------
    n_components : int, float, {"cv", "mle", "gavish-donoho", "parallel"} or None
        How many components to keep: a number; the fewest that explain more than this share of the
        variance; as many as best predict held-out cells, or as a rule finds above the noise; or
        all min(n, p).
    scale : bool, array or Series
        Divide each column by its standard deviation, for a PCA of the correlation matrix; or by
        these divisors. A Series is matched to labelled columns by label. With category columns,
        True gives the factor analysis of mixed data.
    center : bool
        If False, no mean is subtracted, which gives the truncated SVD of X. Every variance is then
        a second moment, Σx² / n, and `scale=True` divides by its root.
    whiten : bool
        Give the scores unit variance. A null component scores 0. It may be changed after the fit.
    svd_solver : {"auto", "power", "lanczos", "covariance_eigh", "full"}
        All are equally accurate, and hand over to another where they cannot be. "arpack" and
        "randomized" mean "lanczos".
    tol : float
        The relative residual at which Lanczos stops. 0 keeps the accuracy promise, and a large
        value gives it up. Under 2e-5, float32 data is solved as accurately as float64. With
        gaps, it also replaces the tolerance at which their estimation stops.
    random_state : int, Generator or RandomState, optional
        Seeds the iterative solvers, "cv" and "parallel". None is a fixed seed.
    copy, iterated_power, n_oversamples, power_iteration_normalizer
        Taken so that code for scikit-learn runs. They have no effect, as X is neither copied nor
        modified, and iterations go on until they are accurate.
    missing : {"raise", "drop", "impute"}
        With "drop", rows with a missing value are left out of a fit, and get NaN results. With
        "impute", the fit uses every observed cell, and gaps are filled by their conditional means.
    n_jobs : int, optional
        The most threads to use. It changes no bit of any result.
    verbose : bool
        Show a progress bar during long fits.

    Examples
    --------
    >>> pca = PCA(1).fit([[1, 1], [2, 2], [3, 3]])
    >>> pca.explained_variance_.round(12)
    array([2.])
    """

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        scale: Any = False,
        center: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        random_state: Any = None,
        copy: bool = True,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        missing: str = "raise",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.center = center
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.random_state = random_state
        self.copy = copy
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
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
            update_atomically(self, "_fit", lambda fit: _whitened(fit, flag("whiten", value)))
        self._whiten = value

    def _read_gapped(self, X: Data) -> Gapped:
        return read_gapped(X, self._fitted.schema, type(self).__name__)

    def _read_rows(self, X: Data) -> Table:
        if self._imputes:
            return gaps.filled_table(self._model, self._read_gapped(X), self._run())
        return super()._read_rows(X)

    def _scores_and_index(self, X: Data) -> tuple[Array, Any]:
        if self._imputes:  # which, unlike `_read_rows`, needs no filled copy
            rows = self._read_gapped(X)
            scores = gaps.scores_with_gaps(self._model, self._encoder, rows, self._run())
            return scores, rows.table.index
        table = self._read_rows(X)
        return table.apply(self._encoder, self._run(), widen=False), table.index

    @cached
    def _empty_columns(self) -> Array:
        return gaps.empty_columns(self._model)

    def _still_missing(self, rows: Array) -> Array:
        """The rows, with NaN put into the columns that had no values."""
        if len(self._empty_columns):
            rows[..., self._empty_columns] = np.nan
        return rows

    def _holding(self, model: _core.Pca, schema: Schema) -> PCA:
        self._fit = FitState(schema._replace(targets=None, flat_target=False), None, model)
        return self

    def _saved_params(self) -> dict[str, Any]:
        fit, params = self._fitted, super()._saved_params()
        scale = (fit.params or self.get_params())["scale"]
        if (
            divisors := divisors_of(scale, fit.schema.columns if fit.model is None else None)
        ) is None:
            return params
        return params | {"scale": (divisors if fit.model is None else fit.model.scale).tolist()}

    def _read_model(self, archive: _core.Archive) -> tuple[_core.Pca, int, int]:
        model = archive.pca()
        if "python" not in archive:  # saved from C++, so the parameters follow from the model
            self.n_components, self.whiten = len(model.components), model.whiten
            standard = (model.scale == np.where(model.deviation > 0, model.deviation, 1)).all()
            self.scale = bool((model.scale != 1).any()) and (bool(standard) or model.scale)
            self.center = model.centred
            self.missing = "impute" if "gaps.width" in archive else "raise"
        return model, len(model.mean), 0

    def _read_fit(self, archive: _core.Archive, header: dict[str, Any]) -> FitState[_core.Pca]:
        fit = _whitened(super()._read_fit(archive, header), bool(self.whiten))
        fit.spectrum = archive["pca.spectrum"].ravel() if "pca.spectrum" in archive else None
        return fit

    def _snapshot(self, for_dask: bool) -> Self:
        # scikit-learn's global setting may differ by the time, and in the thread, that the copy
        # runs, so it is fixed now. A Dask frame cannot hold polars frames.
        container = output_container(self)
        container = "pandas" if for_dask and container == "polars" else container
        return super()._snapshot(for_dask).set_output(transform=container)

    @cached
    def components_(self) -> Array:
        """(k, p): the axes, as orthonormal rows whose largest entry is positive."""
        return self._typed(self._model.components)

    @property
    def explained_variance_(self) -> Array:
        """(k,): the variance along each axis, with divisor n - 1; or n without `center`."""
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
        """(p,): each column's mean, or 0 without `center`; NaN if it had no values."""
        return self._typed(self._still_missing(self._model.mean.copy()))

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

    @property
    def n_samples_seen_(self) -> int | float:
        """`n_samples_`, under the name that IncrementalPCA gives it."""
        fit = self._fitted
        return whole_if_exact(fit.rows.moments().weight) if fit.rows else self.n_samples_

    @property
    def rmsep_(self) -> Array:
        """After "cv": the root mean square error of a held-out cell with 0, 1… components."""
        if not len(self._model.rmsep):
            raise AttributeError("rmsep_ needs a fit with n_components='cv'")
        return self._typed(self._model.rmsep)

    def truncate(self, n_components: int) -> Self:
        """A new model with only the first components, as if it had been fitted with that many."""
        if not is_integer(n_components):
            raise ValueError(f"n_components must be an integer, not {n_components!r}")
        return self._with_model(self._model.truncated(n_components), n_components=n_components)

    def flip(self, components: Components) -> Self:
        """A new model with these axes reversed: positions from 0, or labels such as "PC1"."""
        return self._with_model(self._model.flipped(self._positions(components)))

    @cached
    def _encoder(self) -> _core.AffineMap:
        return self._model.encoder()

    def affine(self) -> tuple[Any, Array]:
        """W, of shape (p, k), and b such that ``X @ W + b`` is `transform`. Both are float64.

        With factors, W is labelled, and multiplies ``indicators(X)``.
        """
        origin = np.zeros((1, len(self._model.mean)))
        W = self._by_indicator(self._encoder.weights.T.copy())
        return W, self._encoder.apply(origin, self._run(), True)[0]

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` returns: "default" (an array), "pandas" or "polars"."""
        if transform is not None:
            choice("transform", transform, dict.fromkeys(["default", "pandas", "polars"]))
            self._sklearn_output_config = {"transform": transform}  # the name that clone() copies
        return self

    def transform(self, X: Data) -> Any:
        """The scores of each row: an ndarray of shape (n, k), unless `set_output` says otherwise.

        For a stream it is an iterator of those, and for a Dask collection a lazy one. Data on disk
        is read a block at a time.
        """
        plain = output_container(self) == "default" and not self._imputes
        if plain and (scores := self._apply_to_array(self._encoder, X)) is not None:
            return scores
        if (lazy := self._map_lazily(X, "transform")) is not None:
            return lazy
        return self._contained(*self._scores_and_index(X))

    def impute(self, X: Data) -> Any:
        """A copy of X, as the same kind of table, with each gap filled by its conditional mean.

        Observed cells are untouched, and so are the gaps of a column that had no values in the fit.
        Integers with gaps become floats. For a stream or a Dask collection the result is lazy, and
        for data on disk it is an array or a frame.
        """
        lazy = self._map_lazily(X, "_impute_part")
        return relabelled(X, self._impute_part(X, one_of_many=False) if lazy is None else lazy)

    def _impute_part(self, X: Data, one_of_many: bool = True) -> Any:
        if (own := picked(X, self._fitted.schema.columns)) is not X:
            return put_back(X, self._impute_part(own, one_of_many))
        rows, run = self._read_gapped(X), run_with_gaps(self.n_jobs, "impute")
        if rows.table.sparse and not gaps.has_gaps(rows, run):
            return (X if is_pandas(X) else rows.table.parts[0]).copy()
        return with_fills(X, rows.table, gaps.fills(self._model, rows, run), one_of_many)

    def _contained(self, scores: Array, index: Any) -> Any:
        container = output_container(self)
        if container == "default":
            return scores
        names = self.get_feature_names_out().tolist()
        if container == "polars":
            import polars as pl

            return pl.DataFrame(scores, schema=names, orient="row")
        return pd.DataFrame(scores, index=index, columns=names, copy=False)

    def fit_transform(self, X: Data, y: Data = None, sample_weight: Data = None) -> Any:
        """`fit`, then `transform` of the same rows."""
        if type(X) is not np.ndarray and not source_of(X).rereadable:
            raise ValueError("fit_transform reads the rows twice; call fit, then transform")
        if type(self) is not PCA:  # a subclass may have changed either step
            weights = {} if sample_weight is None else {"sample_weight": sample_weight}
            return self.fit(X, y, **weights).transform(X)
        found: list[Array] = []
        fit = functools.partial(self._new_fit, scores=found)
        self._fit = self._running(fit, X, y, sample_weight)
        if not found:
            return self.transform(X)
        scores = found[0].astype(np.float32) if self._fit.schema.float32 else found[0]
        return self._contained(scores, index_of(X))

    @cached
    def _decoder(self) -> _core.AffineMap:
        return self._model.decoder()

    def inverse_transform(self, X: Data) -> Any:
        """The rows, in the original units, that have the scores X: an ndarray of shape (n, p)."""
        if (rows := self._apply_to_array(self._decoder, X)) is not None:
            return self._still_missing(rows)
        if (lazy := self._map_lazily(X, "inverse_transform")) is not None:
            return lazy
        table, k = as_table(X), self.n_components_
        expected = Columns(k)
        if labels := table.columns.labels:  # scores under our own names must be in our order
            for names in (self.get_feature_names_out().tolist(), component_labels(k)):
                if set(names) & set(labels):
                    expected = Columns(k, names)
        expected.require_same(table.columns, "inverse_transform")
        return self._still_missing(table.apply(self._decoder, self._run(), widen=False))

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

    def get_covariance(self) -> Array:
        """The covariance of the probabilistic PCA model, in the original units."""
        return self._of_pairs(covariance_of(self._narrow_model))

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`. Raises LinAlgError if that is singular."""
        return self._of_pairs(precision_of(self._narrow_model))

    @cached
    def _narrow_model(self) -> _core.Pca:
        """The model without the columns that had no values."""
        return _core.without_empty_columns(self._model) if len(self._empty_columns) else self._model

    def _of_pairs(self, matrix: Array) -> Array:
        return gaps.missing_in(self._empty_columns, matrix).astype(self.mean_.dtype, copy=False)

    @row_wise
    def score_samples(self, X: Data) -> Array:
        """Each row's log-likelihood under probabilistic PCA; -inf if its covariance is singular."""
        return self._log_likelihoods(self._read_weighted_rows(X, None))

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """The mean log-likelihood of the rows under probabilistic PCA."""
        rows = self._measure_rows(X, PCA._log_likelihoods, sample_weight)
        return mean_log_likelihood(rows.values, rows.weights)

    def _log_likelihoods(self, batch: Batch) -> Array:
        with gaps.refusing(self._imputes, gaps.NO_LIKELIHOOD):
            table = gaps.without_columns(batch.x, self._empty_columns)
            return log_likelihoods(self._narrow_model, table, self._run(), batch.weights)

    @cached
    def _labels(self) -> pd.Index[str]:
        return pd.Index(component_labels(self.n_components_))

    def _label_index(self) -> Any:
        """A copy for a result to own. Copying an Index of text is quicker than building one."""
        return self._labels.copy(deep=True)

    def _positions(self, components: Components) -> list[int]:
        return component_positions(components, self.n_components_)

    @cached
    def _spectrum(self) -> Array | None:
        return known_spectrum(self._fitted, self._model, self._run())

    def _write_model(self, model: _core.Pca, archive: _core.Archive) -> None:
        archive.put(model)
        if isinstance(self.n_components, str) and self._spectrum is not None:
            archive.put_numbers("pca.spectrum", self._spectrum)

    def _basis(self, rotation: str | None) -> Basis:
        cache, name = self._fitted.cache, f"basis {rotation!r}"
        if name not in cache:
            cache[name] = basis_of(self._model, rotation)
        return cache[name]  # type: ignore[no-any-return]

    def _labels_of(self, basis: Basis) -> Any:
        return pd.Index(component_labels(self.n_components_, basis.prefix))

    @by_name
    @row_wise
    def scores(
        self, X: Data, kind: str = "coordinate", rotation: str | None = None
    ) -> pd.DataFrame:
        """How each row of X relates to each component, as a frame with the index of X.

        Parameters
        ----------
        kind : {"coordinate", "cos2", "contribution"}
            What `transform` gives; the squared cosine of the angle between the row and the axis;
            or the row's share of the component's variance in per cent, for each unit of weight.
        rotation : {None, "varimax", "promax"}
            As for `loadings`.
        """
        choice("kind", kind, dict.fromkeys(SCORE_KINDS))
        basis = None if kind == "coordinate" and rotation is None else self._basis(rotation)
        if (lazy := self._map_lazily(X, "scores", kind=kind, rotation=rotation)) is not None:
            return lazy  # type: ignore[no-any-return]
        if basis is not None:
            found = scores_of(self._model, basis, kind, rows := self._read_rows(X), self._run())
            found = found.astype(np.float32) if rows.float32 else found
            return pd.DataFrame(found, rows.index, self._labels_of(basis), copy=False)
        values, index = self._scores_and_index(X)
        return pd.DataFrame(values, index=index, columns=self._label_index(), copy=False)

    def supplementary(
        self, X: Data, extra: Data, *, rotation: str | None = None, sample_weight: Data = None
    ) -> Supplementary:
        """Where columns that took no part in the fit lie among the components.

        Parameters
        ----------
        extra : frame, Series, array, or the label(s) of columns of X
            A value for each row. Each column uses the rows in which it has one.
        rotation, sample_weight
            As for `loadings` and `fit`.

        Returns
        -------
        A named pair of frames, with a column for each component
            `correlations` has those of each column of numbers or dates with the scores.
            `centroids` has the mean scores of each level of the other columns.
        """
        if (source := source_of(X)).lazy and not source.joins:
            raise TypeError("supplementary needs its rows in memory; pass one batch, or a sample")
        return supplementary_of(self.scores(X, rotation=rotation), X, extra, sample_weight)

    def summary(self, rotation: str | None = None) -> pd.DataFrame:
        """Each component's `std` and `variance`, and its share: `ratio` and `cumulative`.

        `rotation` is as for `loadings`. It moves variance between components, and keeps the total.
        """
        basis = self._basis(rotation)
        columns = {
            "std": basis.deviations,
            "variance": basis.deviations**2 if rotation else self._model.explained_variance,
            "ratio": basis.ratios,
            "cumulative": np.minimum(basis.ratios.cumsum(), 1),
        }
        return pd.DataFrame(columns, index=self._labels_of(basis))

    def _overview(self) -> tuple[str, Any]:
        k, p = self._model.components.shape
        line = f"{k} components of {self._model.samples:,.10g} rows and {p:,} columns"
        return line, self.summary()

    def loadings(self, kind: str = "weight", rotation: str | None = None) -> pd.DataFrame:
        """How each variable, a row, relates to each component, a column.

        Parameters
        ----------
        kind : {"weight", "correlation", "cos2", "contribution", "pattern"}
            The entries of the axes; each variable's correlation with the scores; its square, which
            is the share of the variable that the component explains; the squared weights in per
            cent, which sum to 100 for each component; or the variable's standardised slopes on the
            scores, which differ from the correlations only after "promax".
        rotation : {None, "varimax", "promax"}
            Rotate the kept components towards a simple structure, with Kaiser's normalisation.
            The axes are stretched by their standard deviations first, as in R's psych::principal.
            Promax lets the scores correlate. The results are RC1, RC2…, by falling variance.
        """
        choice("kind", kind, dict.fromkeys([*LOADING_KINDS, "pattern"]))
        basis, index = self._basis(rotation), self._fitted.schema.columns.to_index()
        values = loadings_of(self._model, basis, kind)
        return pd.DataFrame(values, index=index, columns=self._labels_of(basis), copy=True)

    def top_variables(self, component: int | str = 0, n: int = 10) -> pd.DataFrame:
        """The `n` variables that drive a component, with every kind of loading, largest first."""
        (position,) = self._positions(component)
        columns = loadings_on(self._model, position)
        table = pd.DataFrame(columns, index=self._fitted.schema.columns.to_index())
        return table.sort_values("contribution", ascending=False, kind="stable").head(n)

    @by_name
    @row_wise
    def project(self, X: Data, components: Components) -> Array | pd.DataFrame:
        """X rebuilt from the mean and the listed components alone, in its own units.

        `components` are positions from 0, or labels such as "PC1". Any labels of X are kept.
        """
        table = self._read_rows(X)
        rows = projections(self._model, table, self._positions(components), self._run())
        return like_table(table, self._still_missing(rows))

    @by_name
    @row_wise
    def deflate(self, X: Data, components: Components) -> Array | pd.DataFrame:
        """X without the mean and the listed components: ``X - project(X, components)``."""
        table = self._read_rows(X)
        rows = residual_rows(self._model, table, self._positions(components), self._run())
        return like_table(table, self._still_missing(rows))

    @by_name
    @row_wise
    def reconstruction_error(self, X: Data) -> pd.Series[float]:
        """Each row's squared distance from its reconstruction, in the units of X."""
        table = self._read_rows(X)
        errors = distances(self._model, table, self._run(), original_units=True)[1]
        return pd.Series(errors, index=table.index, name="reconstruction_error")

    @cached
    def _control_limits(self) -> ControlLimits:
        return ControlLimits(self._model, self._fitted.schema.fractional_counts)

    @by_name
    def outliers(
        self, X: Data, alpha: float = 0.05, *, training: bool | None = None
    ) -> pd.DataFrame:
        """Rows that lie far out within the components (T²), or far from them (Q).

        Parameters
        ----------
        alpha : float
            The chance that an ordinary, normally distributed row is flagged. The two limits
            share it.
        training : bool, optional
            Whether the model was fitted on these rows, which have limits of their own. By default
            it is true if X is all of the training rows, each as many times as its weight.

        Returns
        -------
        DataFrame with columns t2, t2_limit, q, q_limit and outlier
            A limit that cannot be calibrated is NaN, with a warning. `outlier` is missing for a row
            that could not be checked, and the column is then of pandas' nullable "boolean" type.
            A row whose gaps were filled lies nearer than a complete one, and has lower limits.
        """
        alpha = probability("alpha", alpha)
        if self._imputes and not source_of(X).joins:  # so that masks need no copy in floats
            gapped = self._read_gapped(X)
            values = gaps.distances_with_gaps(self._model, gapped, alpha, self._run())
            rows = Measured(values, None, gapped.table.index, gapped.table.float32)
        else:
            rows = self._measure_rows(X, functools.partial(PCA._distances, alpha=alpha))
        return outlier_frame(self._control_limits, rows, alpha, training)

    def _distances(self, batch: Batch, alpha: float) -> Array:
        if self._imputes:
            return gaps.distances_with_gaps(self._model, Gapped(batch.x), alpha, self._run())
        return distances(self._model, batch.x, self._run())

    @by_name
    @row_wise
    def outlier_contributions(self, X: Data, statistic: str = "q") -> pd.DataFrame:
        """Each variable's part in each row's "q" or "t2". A row's parts add up to its statistic."""
        table = self._read_rows(X)
        parts = contributions(self._model, table, statistic, self._run())
        return pd.DataFrame(parts, table.index, self._fitted.schema.columns.to_index())


def _whitened(fit: FitState[_core.Pca], whiten: bool) -> FitState[_core.Pca]:
    """The same fit with or without whitening, whether or not it has been solved yet."""
    model = fit.model
    if model is not None and model.whiten != whiten:
        model = model.whitened(whiten)
    return fit.replaced(model=model, params=fit.params and fit.params | {"whiten": whiten})
