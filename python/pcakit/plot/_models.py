"""What the plots read from a fitted model."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from .._base import Array, Data, is_integer
from .._input import Batch, Columns, Table, picked, read_batch, source_of
from .._pca import PCA, Components, component_labels, component_positions, score_weights
from .._regression import Axes, ComponentRegressor, OnLatentAxes, OnPrincipalAxes, Regressor
from ._style import percent

#: A PCA, or a regression on components.
type Model = PCA | ComponentRegressor
#: What has components to draw: a PCA, which may be that of a PCR, or a PLS.
type Decomposition = PCA | OnLatentAxes
type Regression = Regressor[object]


def wrong_model(model: object, wanted: str, reason: str = "") -> TypeError:
    kind = type(model)
    name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
    return TypeError(f"the first argument must be a fitted pcakit {wanted}, not {name}{reason}")


def decomposition_of(model: Model, may_be_empty: bool = False) -> Decomposition:
    if not isinstance(model, (PCA, OnPrincipalAxes, OnLatentAxes)):
        raise wrong_model(model, "PCA, PCR, PCRCV, PLS or PLSCV")
    if model.n_components_ == 0 and not may_be_empty:
        raise ValueError("the model kept no components, so there is nothing to draw")
    return model.pca_ if isinstance(model, OnPrincipalAxes) else model


def pca_of(model: Model, subject: str) -> PCA:
    """For a `subject` that needs principal axes, which those of a PLS are not."""
    if not isinstance(model, (PCA, OnPrincipalAxes)):
        reason = f": {subject} needs principal axes, and those of a PLS depend on y"
        raise wrong_model(model, "PCA, PCR or PCRCV", reason * isinstance(model, OnLatentAxes))
    pca = decomposition_of(model)
    assert isinstance(pca, PCA)
    return pca


def require_regression(model: object) -> None:
    if not isinstance(model, Regressor):
        raise wrong_model(model, "LinearRegression, PCR, PCRCV, PLS or PLSCV")


def target_position(model: Regression, target: Hashable) -> int:
    """The model's own method would refuse a fit with positive=True, which has no inference."""
    return Regressor._target_position(model, target)


def fitted_axes(pca: Decomposition) -> Axes:
    return pca._model if isinstance(pca, PCA) else pca._axes


def columns_of(model: Model | Regression) -> Columns:
    return model._fitted.schema.columns


class View(NamedTuple):
    """The d components of p columns that a plot shows, rotated or not."""

    owner: Decomposition
    positions: list[int]
    labels: list[str]
    titles: list[str]  # the labels, with the shares of the variance
    weights: Array  # (d, p): the centred, scaled rows times these give the scores
    loadings: Array  # (d, p): the scores times these give their part of those rows

    def scores(self, table: Table) -> Array:
        """These columns of `scores`, without the time and memory that the others would take."""
        fit = fitted_axes(self.owner)
        centre = fit.mean, fit.mean_low
        return table.centred_product(centre, self.weights / fit.scale, self.owner._run())


def view_of(
    model: Model, components: Components, count: int | None = None, rotation: str | None = None
) -> View:
    """`count` is how many components the plot takes, if that is fixed."""
    owner = decomposition_of(model) if rotation is None else pca_of(model, "a rotation")
    if (k := owner.n_components_) < (count or 0):
        raise ValueError(f"this plot needs {count} components, but the model has {k}")
    if isinstance(owner, PCA):
        basis, whiten = owner._basis(rotation), owner._model.whiten
        prefix, shares, loadings = basis.prefix, basis.ratios, basis.axes.T
        weights = score_weights(owner._model, basis, whiten)
        loadings = basis.pattern.T if whiten else loadings
    else:
        fit, prefix = owner._axes, "LV"
        shares, weights, loadings = fit.explained_variance_ratio, fit.components, fit.loadings
    positions = component_positions(components, k, prefix)
    if count and len(positions) != count:
        raise ValueError(f"components must name {count} different components, not {components!r}")
    names = component_labels(k, prefix)
    labels = [names[i] for i in positions]
    titles = [f"{names[i]} ({percent(shares[i])})" for i in positions]
    return View(owner, positions, labels, titles, weights[positions], loadings[positions])


def own_columns(model: Model | Regression, X: Data, *beside: Data) -> Data:
    """X with only the model's columns, and those that `beside` names."""
    if (source := source_of(X)).lazy and not source.joins:
        raise TypeError("a plot needs its rows in memory; pass one batch, or a sample of the rows")
    return picked(X, columns_of(model), *beside)


def rows_of(model: Model, X: Data) -> Table:
    return model._read_rows(own_columns(model, X))


def batch_of(model: Regression, X: Data, y: Data, weights: Data) -> Batch:
    return model._conform(read_batch(own_columns(model, X, y, weights), y, weights, True))


def require_width(pca: PCA, width: int, plot: str) -> None:
    if (found := columns_of(pca).width) != width:
        raise ValueError(
            f"{plot} draws the data's own space, so it needs a model of {width} columns, not "
            f"{found}; fit one on {width} of them, or plot the scores"
        )


def count_of(name: str, value: object, least: int = 0) -> int:
    if not is_integer(value) or value < least:  # type: ignore[operator]
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
    return int(value)  # type: ignore[call-overload, no-any-return]


def largest(sizes: Array, count: int) -> Array:
    """The positions of the largest sizes, in descending order, with NaN last."""
    keys = -np.asarray(sizes, dtype=float)
    pool = np.argpartition(keys, count)[:count] if count < len(keys) else np.arange(len(keys))
    return np.asarray(pool[np.argsort(keys[pool], kind="stable")])
