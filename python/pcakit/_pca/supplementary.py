"""Columns that took no part in a fit, placed among its components."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import DEFAULT_RUN, Array, Data, is_integer, pd
from .._input import (
    Columns,
    Table,
    as_numbers,
    as_series,
    column_keys,
    column_of,
    frame_labels,
    index_of,
    is_pandas,
    levels_of,
    read_batch,
    require_aligned,
)


class Supplementary(NamedTuple):
    """The result of `PCA.supplementary`. Both frames have a column for each component."""

    correlations: pd.DataFrame  # a row for each numeric column
    centroids: pd.DataFrame  # a row for each variable and level: the mean scores of its rows


def supplementary_of(
    scores: pd.DataFrame, X: Data, extra: Data, weights: Data = None
) -> Supplementary:
    """`scores` are those of X. `extra` and the weights may name columns of X."""
    rows = Table([scores.to_numpy(float)], Columns(scores.shape[1]), index_of(X))
    columns = _extra_columns(X, extra, rows.rows)
    for column in columns:
        require_aligned(rows, len(column), extra if is_pandas(extra) else None, "extra")
    if isinstance(weights, str) or (is_integer(weights) and weights in frame_labels(X)):
        weights = column_of(X, weights, "sample_weight").to_numpy()
    weights = read_batch(rows, None, 1.0 if weights is None else weights, False).weights
    assert weights is not None
    _core.check_weights(weights, DEFAULT_RUN)
    return _placed(scores, columns, weights)


def _extra_columns(X: Data, extra: Data, rows: int) -> list[Any]:
    """Each as a named Series."""
    keys = column_keys(extra)
    # A list of texts may also be a level for each row.
    if keys is not None and (len(keys) != rows or keys[0] in frame_labels(X)):
        return [column_of(X, key, "extra") for key in keys]
    if is_pandas(extra):
        return [extra] if extra.ndim == 1 else [extra.iloc[:, j] for j in range(extra.shape[1])]
    if isinstance(extra, dict):
        return [as_series(values).rename(name) for name, values in extra.items()]
    if labels := frame_labels(extra):
        return [column_of(extra, label, "extra") for label in labels]
    if isinstance(extra, np.ndarray) and extra.ndim == 2:
        return [as_series(values).rename(j) for j, values in enumerate(extra.T)]
    return [as_series(extra)]


def _placed(scores: pd.DataFrame, columns: list[Any], weights: Array) -> Supplementary:
    """Each column uses the rows in which it has a value."""
    values = scores.to_numpy(float)
    usable = ~np.isnan(values).any(axis=1) & (weights > 0)
    correlations, names = [], []
    centroids: list[Array] = []
    levels: list[tuple[Any, Any]] = []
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
