"""Reading a fitted PCA: labelled tables, projections and outliers."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._control_limits import ControlLimits
from ._errors import NonFiniteError
from ._estimator import Incremental, cached
from ._input.table import Table
from ._options import choice, is_integer, probability, run_for
from ._types import Array, Data
from ._varimax import varimax

if TYPE_CHECKING:
    import pandas as pd

#: Positions from 0 or labels such as "PC1": one, or several.
Components = int | str | Iterable[int | str]

_LOADINGS = ("weight", "correlation", "cos2", "contribution")


@functools.cache
def _outlier_columns() -> pd.Index[str]:
    import pandas as pd

    return pd.Index(["t2", "t2_limit", "q", "q_limit", "outlier"])


class PcaResults(Incremental[_core.Pca]):
    @cached
    def _encoder(self) -> _core.AffineMap:
        return self._model.encoder()

    def _labels(self) -> list[str]:
        return [f"PC{i + 1}" for i in range(len(self._model.singular_values))]

    @cached
    def _kept_label_index(self) -> pd.Index[str]:
        import pandas as pd

        return pd.Index(self._labels())

    def _label_index(self) -> pd.Index[str]:
        """A copy, since an Index of text is slow to build and can be changed."""
        index: pd.Index[str] = self._kept_label_index.copy(deep=True)
        return index

    def _positions(self, components: Components) -> list[int]:
        labels = self._labels()
        found = []
        for key in (
            [components]
            if isinstance(components, str) or not isinstance(components, Iterable)
            else components
        ):
            if isinstance(key, str) and key in labels:
                found.append(labels.index(key))
            elif is_integer(key) and -len(labels) <= int(key) < len(labels):
                found.append(int(key) % len(labels))
            else:
                raise ValueError(
                    f"there is no component {key!r}: they are 0 to {len(labels) - 1}, "
                    f"or 'PC1' to 'PC{len(labels)}'"
                )
        return list(dict.fromkeys(found))

    def scores(self, X: Data) -> pd.DataFrame:
        """`transform` as a frame with columns PC1, PC2… and the index of X."""
        import pandas as pd

        if (lazy := self._map_rows(X, "scores")) is not None:
            return lazy  # type: ignore[no-any-return]
        table = self._read_rows(X)
        values = self._apply(self._encoder, table)
        return pd.DataFrame(values, index=table.index, columns=self._label_index(), copy=False)

    def summary(self) -> pd.DataFrame:
        """Each component's `std` and `variance`, and its share: `ratio` and `cumulative`."""
        import pandas as pd

        model = self._model
        columns = {
            "std": self._spread(),
            "variance": model.explained_variance,
            "ratio": model.explained_variance_ratio,
            "cumulative": np.minimum(model.explained_variance_ratio.cumsum(), 1),
        }
        return pd.DataFrame(columns, index=self._label_index())

    def _overview(self) -> tuple[str, Any]:
        k, p = self._model.components.shape
        return (
            f"{k} components of {self._model.samples:,.10g} rows and {p:,} columns",
            self.summary(),
        )

    def loadings(self, kind: str = "weight", rotation: str | None = None) -> pd.DataFrame:
        """How each variable relates to each component.

        Parameters
        ----------
        kind : {"weight", "correlation", "cos2", "contribution"}
            The entries of the axes; each variable's correlation with the scores; its square, which
            is the share of the variable that the component explains; or the squared weights in per
            cent, which sum to 100 for each component.
        rotation : None or "varimax"
            Rotate the kept components towards a simple structure, with Kaiser's normalisation.
            The axes are stretched by their standard deviations first, as in R's psych::principal.

        Returns
        -------
        DataFrame with a row for each variable, and columns PC1, PC2…
        """
        import pandas as pd

        choice("kind", kind, dict.fromkeys(_LOADINGS))
        axes, spread = self._model.components.T, self._spread()
        if choice("rotation", rotation, {None: False, "varimax": True}):
            unit = spread.max(initial=0) or 1.0
            stretched = varimax(axes * (spread / unit))
            lengths = np.linalg.norm(stretched, axis=0)
            axes, spread = stretched / np.where(lengths > 0, lengths, 1), lengths * unit
        index = self._fitted.layout.columns.to_index()
        values = self._loadings(kind, axes, spread)
        return pd.DataFrame(values, index=index, columns=self._label_index(), copy=True)

    def _spread(self) -> Array:
        return np.asarray(self._model.singular_values / np.sqrt(self._model.divisor))

    def _loadings(self, kind: str, axes: Array, spread: Array) -> Array:
        """For the columns of `axes`, whose scores have these standard deviations."""
        if kind in ("weight", "contribution"):
            return axes if kind == "weight" else 100 * axes**2
        model = self._model
        deviation = np.where(model.deviation > 0, model.deviation / model.scale, np.nan)
        correlations: Array = np.clip(axes * spread / deviation[:, None], -1, 1)
        return correlations if kind == "correlation" else correlations**2

    def top_variables(self, component: int | str = 0, n: int = 10) -> pd.DataFrame:
        """The `n` variables that drive a component, with every kind of loading, largest first."""
        import pandas as pd

        (position,) = self._positions(component)
        axis, spread = self._model.components[position, :, None], self._spread()[position]
        columns = {kind: self._loadings(kind, axis, spread)[:, 0] for kind in _LOADINGS}
        table = pd.DataFrame(columns, index=self._fitted.layout.columns.to_index())
        return table.sort_values("contribution", ascending=False, kind="stable").head(n)

    def _plain_scores(self, table: Table) -> Array:
        """In float64 and never whitened."""
        model = self._model
        weights, bias = model.components / model.scale, np.zeros(len(model.components))
        return self._apply(_core.AffineMap(model.mean, model.mean_low, weights, bias), table, True)

    def _rebuild(self, scores: Array, positions: list[int] | slice, bias: Array) -> Array:
        """The rows with these scores on these components, plus `bias`, in the original units."""
        axes = self._model.components[positions] * self._model.scale
        origin = np.zeros(len(axes))
        affine = _core.AffineMap(origin, origin, axes.T, bias)
        return affine.apply(scores[:, positions], run_for(self.n_jobs, "drop"), True)

    def _remainder(self, table: Table, scores: Array, positions: list[int] | slice) -> Array:
        rest = table.to_doubles(minus=self._model.mean)
        rest -= self._rebuild(scores, positions, self._model.mean_low)
        return rest

    def _like(self, table: Table, values: Array) -> Array | pd.DataFrame:
        values = values.astype(np.float32) if table.float32 else values
        if table.columns.labels is None:
            return values
        import pandas as pd

        return pd.DataFrame(values, index=table.index, columns=table.columns.to_index(), copy=False)

    def project(self, X: Data, components: Components) -> Array | pd.DataFrame:
        """X rebuilt from the mean and the listed components alone, in its own units.

        Parameters
        ----------
        X : array, frame or sparse matrix
        components : int, str or a list of them
            Positions from 0, or labels such as "PC1".

        Returns
        -------
        ndarray, or DataFrame if X has labels
        """
        table = self._read_rows(X)
        return self._like(
            table,
            self._rebuild(self._plain_scores(table), self._positions(components), self._model.mean),
        )

    def deflate(self, X: Data, components: Components) -> Array | pd.DataFrame:
        """X without the mean and the listed components: ``X - project(X, components)``."""
        table = self._read_rows(X)
        return self._like(
            table, self._remainder(table, self._plain_scores(table), self._positions(components))
        )

    def _distances(self, table: Table, original_units: bool = False) -> Array:
        """Hotelling's T² and the Q residual of the rows, as two rows."""
        run = run_for(self.n_jobs, self.missing)
        if table.sparse:  # the residuals are dense anyway
            self._plain_scores(table)  # so that an error counts rows from the top
            parts = [
                self._model.distances(rows, run, original_units) for rows in table.dense_blocks()
            ]
            return np.concatenate([np.empty((0, 2)), *parts]).T
        try:
            return self._model.distances(table.data, run, original_units).T
        except NonFiniteError as error:
            raise table.explain(error) from None

    def reconstruction_error(self, X: Data) -> pd.Series[float]:
        """Each row's squared distance from its reconstruction, in the units of X."""
        import pandas as pd

        table = self._read_rows(X)
        errors = self._distances(table, original_units=True)[1]
        return pd.Series(errors, index=table.index, name="reconstruction_error")

    @cached
    def _control_limits(self) -> ControlLimits:
        return ControlLimits(self._model)

    def outliers(
        self, X: Data, alpha: float = 0.05, *, training: bool | None = None
    ) -> pd.DataFrame:
        """Rows that lie far out within the components (T²), or far from them (Q).

        Parameters
        ----------
        X : array, frame or sparse matrix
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
        """
        import pandas as pd

        alpha, table = probability("alpha", alpha), self._read_rows(X)
        t2, q = self._distances(table)
        if training is None:
            training = self._control_limits.are_training_rows(t2, q, table.float32)
        t2_limit, q_limit = self._control_limits.at(alpha, bool(training), table.float32)
        numbers = np.empty((4, len(t2)))
        numbers[0], numbers[1], numbers[2], numbers[3] = t2, t2_limit, q, q_limit
        frame = pd.DataFrame(numbers.T, index=table.index, copy=False)
        flagged = (t2 > t2_limit) | (q > q_limit)
        unchecked = ~(flagged | (t2 <= t2_limit) & (q <= q_limit))
        # Before pandas 2.2, even a complete nullable column reaches NumPy as objects.
        flags: Any = pd.arrays.BooleanArray(flagged, unchecked) if unchecked.any() else flagged
        frame.insert(4, 4, flags)
        frame.columns = _outlier_columns().copy(deep=True)
        return frame

    def outlier_contributions(self, X: Data, statistic: str = "q") -> pd.DataFrame:
        """Each variable's part in each row's "q" or "t2". A row's parts add up to its statistic."""
        import pandas as pd

        table, model = self._read_rows(X), self._model
        scores = self._plain_scores(table)
        if choice("statistic", statistic, {"q": True, "t2": False}):
            roots = self._remainder(table, scores, slice(None)) / model.scale
        else:
            spread = model.score_deviation
            roots = scores / np.where(spread > 0, spread, np.inf) @ model.components
        return pd.DataFrame(
            roots**2, index=table.index, columns=self._fitted.layout.columns.to_index()
        )
