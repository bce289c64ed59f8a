"""Rows as points: what colours them, and which of them to draw when there are too many."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from .._base import Array, Data, pd
from .._input import Table, is_pandas, require_aligned
from ._models import Model, columns_of, count_of, decomposition_of, largest, rows_of, scores_on
from ._style import GREY, colour, dot_style, portion, wording

MOST_GROUPS = 14
#: Whole numbers with no more distinct values than this are taken for the names of groups.
MOST_CODES = 10


class Group(NamedTuple):
    name: str
    colour: str
    members: Array  # (n,) of bool
    values: Array | None = None  # (n,): shown on a gradient, instead of `colour`


@dataclasses.dataclass
class Cloud:
    points: Array  # (n, dimensions), with NaN for a row that has a missing value
    index: Any
    groups: list[Group]
    title: str  # what the colours show
    shown: Array  # the positions of the rows to draw

    @property
    def complete(self) -> Array:
        return np.asarray(np.isfinite(self.points).all(axis=1))

    @property
    def note(self) -> str:
        return portion(len(self.shown), len(self.points), "rows")

    def shown_of(self, group: Group) -> Array:
        return np.asarray(self.shown[group.members[self.shown]])

    def dot_styles(self, group: Group) -> tuple[Array, Array]:
        """Each dot's diameter and opacity. Small groups and lone dots must not get lost."""
        points, mine = self.points[self.shown], group.members[self.shown]
        span = np.ptp(points, axis=0)
        steps = ((points - points.min(axis=0)) / np.where(span > 0, span, 1) * 11.99).astype(int)
        cells = steps @ 12 ** np.arange(points.shape[1])
        alone = np.bincount(cells)[cells[mine]] <= 2
        (size, opacity), bold = dot_style(min(len(points), 5 * len(alone))), dot_style(600)
        return np.maximum(size, bold[0] * alone), np.maximum(opacity, bold[1] * alone)

    def names(self, rows: Array) -> list[str]:
        return [wording(label) for label in (rows if self.index is None else self.index[rows])]


def make_cloud(
    points: Array,
    index: Any,
    max_points: int | None,
    groups: list[Group] | None = None,
    title: str = "",
) -> Cloud:
    groups = groups or [Group("", colour(0), np.ones(len(points), dtype=bool))]
    cloud = Cloud(points, index, groups, title, np.arange(0))
    cloud.shown = np.flatnonzero(cloud.complete)
    if len(cloud.shown) == 0:
        raise ValueError("X has no complete rows to draw")
    if max_points is not None and len(cloud.shown) > count_of("max_points", max_points, 1):
        cloud.shown = _thinned(cloud, max_points)
    return cloud


def score_cloud(
    model: Model, X: Data, color: Data, positions: list[int], max_points: int | None
) -> Cloud:
    pca = decomposition_of(model)
    name = color if isinstance(color, str) else getattr(color, "name", None)
    if isinstance(color, str):
        X, color = _split_off(model, X, color)
    table = rows_of(model, X)
    groups = None if color is None else _colouring(color, table)
    title = "" if name is None else wording(name)
    return make_cloud(scores_on(pca, table, positions), table.index, max_points, groups, title)


def remoteness(points: Array) -> Array:
    """Each point's distance from the middle, with every axis in its own standard deviations."""
    centred = points - points.mean(axis=0)
    reach = np.abs(centred).max(axis=0)
    centred /= np.where(reach > 0, reach, 1)  # so that the squares neither overflow nor vanish
    deviations = centred.std(axis=0)
    return np.asarray(np.linalg.norm(centred / np.where(deviations > 0, deviations, 1), axis=1))


def _thinned(cloud: Cloud, count: int) -> Array:
    """A fixed random sample, with the outermost rows and the small groups that it would miss."""
    rows = cloud.shown
    priority = np.random.default_rng(0).random(len(rows))
    for group in cloud.groups:
        members = np.flatnonzero(group.members[rows])
        priority[members[largest(priority[members], max(count // 200, 1))]] += 1
    priority[largest(remoteness(cloud.points[rows]), max(count // 200, 1))] += 2
    return np.sort(rows[largest(priority, count)])


def _split_off(model: Model, X: Data, name: str) -> tuple[Data, Data]:
    """X without the column that colours it, unless the model uses that one too; and the column."""
    if name not in list(getattr(X, "column_names", getattr(X, "columns", ()))):
        raise ValueError(f"color={name!r} is not a column of X; name one, or give a value per row")
    if name in columns_of(model).given().keys():  # noqa: SIM118
        return X, X[name]
    return X.drop(columns=name) if is_pandas(X) else X.drop(name), X[name]


def _colouring(color: Data, table: Table) -> list[Group]:
    rows = table.rows
    shape = color.shape if hasattr(color, "shape") else np.shape(color)
    if shape != (rows,):
        raise ValueError(f"color needs one value for each of the {rows} rows, not shape {shape}")
    require_aligned(table, rows, color, "color")
    series = pd.Series(color).infer_objects()
    values = series.to_numpy(float, na_value=np.nan) if series.dtype.kind in "iuf" else None
    if values is None or _are_codes(values):
        groups, unknown = _categories(series), series.isna().to_numpy()
    else:
        unknown = ~np.isfinite(values)
        groups = [Group("", colour(0), ~unknown, values)]
    if unknown.any():
        groups.append(Group("missing", GREY, unknown))
    return groups


def _are_codes(values: Array) -> bool:
    known = values[~np.isnan(values)]
    return bool((known == known.round()).all()) and len(np.unique(known)) <= MOST_CODES


def _categories(series: Any) -> list[Group]:
    """The groups in order, with the smallest merged if a legend could not tell them all apart."""
    codes, names = series.factorize(sort=True)
    counts = np.bincount(codes[codes >= 0], minlength=len(names))
    kept = np.sort(largest(counts, MOST_GROUPS - (len(names) > MOST_GROUPS)))
    whole = series.dtype.kind == "f"  # integers with a gap arrive as floats
    groups = [
        Group(f"{names[code]:.0f}" if whole else wording(names[code]), colour(i), codes == code)
        for i, code in enumerate(kept)
    ]
    if rest := len(names) - len(kept):
        groups.append(Group(f"{rest:,} others", GREY, (codes >= 0) & ~np.isin(codes, kept)))
    return groups
