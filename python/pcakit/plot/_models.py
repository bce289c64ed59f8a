"""What the plots read from a fitted model."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np

from .._base import Array, Data, is_integer
from .._input import Columns, Table, source_of
from .._pca import PCA, Components, component_positions
from .._regression import Axes, ComponentRegressor, OnLatentAxes, OnPrincipalAxes
from ._style import wording

#: A PCA, or a regression on components.
type Model = PCA | ComponentRegressor
#: What has components to draw: a PCA, which may be that of a PCR, or a PLS.
type Decomposition = PCA | OnLatentAxes

type Variables = int | Iterable[Hashable] | None


def wrong_model(model: object, wanted: str) -> TypeError:
    kind = type(model)
    name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
    return TypeError(f"the first argument must be a fitted pcakit {wanted}, not {name}")


def decomposition_of(model: Model) -> Decomposition:
    if not isinstance(model, (PCA, OnPrincipalAxes, OnLatentAxes)):
        raise wrong_model(model, "PCA, PCR, PCRCV, PLS or PLSCV")
    if model.n_components_ == 0:
        raise ValueError("the model kept no components, so there is nothing to draw")
    return model.pca_ if isinstance(model, OnPrincipalAxes) else model


def pca_of(model: Model) -> PCA:
    """For a plot that needs orthogonal axes, which those of a PLS are not."""
    if not isinstance(model, (PCA, OnPrincipalAxes)):
        raise wrong_model(model, "PCA, PCR or PCRCV")
    pca = decomposition_of(model)
    assert isinstance(pca, PCA)
    return pca


def fitted_axes(pca: Decomposition) -> Axes:
    return pca._model if isinstance(pca, PCA) else pca._axes


def _prefix(pca: Decomposition) -> str:
    return "PC" if isinstance(pca, PCA) else "LV"


def positions_of(pca: Decomposition, components: Components) -> list[int]:
    return component_positions(components, pca.n_components_, _prefix(pca))


def columns_of(model: Model) -> Columns:
    return model._fitted.schema.columns


def variable_names(model: Model) -> list[str]:
    columns = columns_of(model)
    return [wording(f"x{key}" if columns.labels is None else key) for key in columns.keys()]  # noqa: SIM118


def require_components(pca: Decomposition, count: int) -> None:
    if (kept := pca.n_components_) < count:
        raise ValueError(f"this plot needs {count} components, but the model has {kept}")


def axes_of(pca: Decomposition, components: Components, count: int) -> list[int]:
    """The positions of the components that go along the plot's `count` axes."""
    require_components(pca, count)
    positions = positions_of(pca, components)
    if len(positions) != count:
        raise ValueError(f"components must name {count} different components, not {components!r}")
    return positions


def component_title(pca: Decomposition, position: int) -> str:
    share = 100 * pca.explained_variance_ratio_[position]
    return f"{_prefix(pca)}{position + 1} ({share:{'.1f' if share >= 0.1 else '.1g'}}%)"


def rows_of(model: Model, X: Data) -> Table:
    if (source := source_of(X)).lazy and not source.joins:
        raise TypeError("a plot needs its rows in memory; pass one batch, or a sample of the rows")
    return model._read_rows(X)


def score_units(pca: Decomposition, positions: list[int]) -> Array:
    """How far one unit of each score goes along its axis."""
    whitens = isinstance(pca, PCA) and pca._model.whiten
    return fitted_axes(pca).score_deviation[positions] if whitens else np.ones(len(positions))


def scores_on(pca: Decomposition, table: Table, positions: list[int]) -> Array:
    """These columns of `transform`, without the time and memory that the others would take."""
    model, units = fitted_axes(pca), score_units(pca, positions)
    weights = model.components[positions] / np.where(units > 0, units, np.inf)[:, None]
    return table.centred_product((model.mean, model.mean_low), weights / model.scale, pca._run())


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


def choose_variables(columns: Columns, variables: Variables, sizes: Array) -> Array:
    """Positions: in the order asked for, or else of the columns if all fit, or else by size."""
    if variables is None:
        return np.arange(columns.width)
    if not isinstance(variables, Iterable):
        count = count_of("variables", variables, 1)
        return largest(sizes, count) if count < columns.width else np.arange(columns.width)
    keys = [variables] if isinstance(variables, str) else variables
    if not (found := [j for key in keys for j in columns.positions(key)]):
        raise ValueError("variables is empty; name at least one column")
    return np.array(found)
