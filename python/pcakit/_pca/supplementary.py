"""Columns that took no part in a fit, placed among its components."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._base import Array, Data, pd
from .._input import as_numbers, as_series, column_keys, column_of, is_pandas, levels_of


class Supplementary(NamedTuple):
    """The result of `PCA.supplementary`. Both frames have a column for each component."""

    correlations: pd.DataFrame  # a row for each numeric column
    centroids: pd.DataFrame  # a row for each variable and level: the mean scores of its rows


def extra_columns(X: Data, extra: Data) -> list[Any]:
    """Each as a named Series. Only those that came as pandas objects keep an index."""
    if (keys := column_keys(extra)) is not None and not _is_one_per_row(X, extra):
        return [column_of(X, key, "extra") for key in keys]
    if is_pandas(extra):
        return [extra] if extra.ndim == 1 else [extra.iloc[:, j] for j in range(extra.shape[1])]
    if isinstance(extra, dict):
        return [as_series(values).rename(name) for name, values in extra.items()]
    if hasattr(extra, "columns"):
        names = getattr(extra, "column_names", None) or extra.columns
        return [column_of(extra, name, "extra") for name in names]
    if np.ndim(extra) == 2:
        return [as_series(values).rename(j) for j, values in enumerate(np.asarray(extra).T)]
    return [as_series(extra)]


def _is_one_per_row(X: Data, extra: Data) -> bool:
    """Whether a list of texts holds the rows' levels, rather than the labels of columns."""
    labels = getattr(X, "column_names", None) or getattr(X, "columns", ())
    return isinstance(extra, list) and len(extra) == np.shape(X)[0] and extra[0] not in labels


def place(scores: pd.DataFrame, columns: list[Any], weights: Array | None) -> Supplementary:
    """Each column uses the rows in which it has a value."""
    values = scores.to_numpy(float)
    weights = np.ones(len(values)) if weights is None else weights
    usable = ~np.isnan(values).any(axis=1) & (weights > 0)
    correlations, names, centroids, levels = [], [], [], []
    for column in columns:
        name = "extra" if column.name is None else column.name
        if (numbers := as_numbers(column)) is not None:
            if np.isinf(numbers[usable]).any():
                raise ValueError(f"extra has an infinity in column {name!r}; replace or remove it")
            rows = usable & ~np.isnan(numbers)
            correlations.append(_correlations(numbers[rows], values[rows], weights[rows]))
            names.append(name)
            continue
        codes, found = levels_of(column)
        rows = usable & (codes >= 0)
        totals, sums = np.zeros(len(found)), np.zeros((len(found), values.shape[1]))
        np.add.at(totals, codes[rows], weights[rows])
        np.add.at(sums, codes[rows], weights[rows, None] * values[rows])
        centroids.extend(sums[totals > 0] / totals[totals > 0, None])
        levels.extend((name, found[i]) for i in np.flatnonzero(totals))

    def frame(rows: list[Array], index: Any) -> pd.DataFrame:
        return pd.DataFrame(np.reshape(rows, (len(rows), values.shape[1])), index, scores.columns)

    return Supplementary(
        frame(correlations, pd.Index(names, tupleize_cols=False)),
        frame(centroids, pd.MultiIndex.from_tuples(levels, names=["variable", "level"])),
    )


def _correlations(column: Array, scores: Array, weights: Array) -> Array:
    """They are NaN where either side is constant."""
    if len(column) < 2:
        return np.full(scores.shape[1], np.nan)
    both = np.column_stack([column, scores])
    both -= both[0].copy()  # so that a large mean costs no digits, and a constant becomes 0
    reach = np.abs(both).max(axis=0)
    both /= np.where(reach > 0, reach, np.nan)
    both -= weights @ both / weights.sum()
    both /= np.sqrt(weights @ np.square(both))
    return np.asarray(np.clip((weights * both[:, 0]) @ both[:, 1:], -1, 1))
