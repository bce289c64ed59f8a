"""Rows as points: what colours them, which to name, and which to draw when there are too many."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .._base import Array, Data, is_integer, pd
from .._input import (
    Table,
    as_dates,
    as_numbers,
    as_series,
    column_of,
    frame_labels,
    levels_of,
    require_aligned,
)
from ._models import count_of, largest
from ._style import DISTINCT_STYLES, GREY, colour, dot_style, portion, wording

#: How many rows to name; True for all; their labels; a mask; or each one's name, or that column.
type Labels = int | str | Iterable[Hashable]

#: Whole numbers with no more distinct values than this are taken for the names of groups.
MOST_CODES = 10
#: More labels than this would not find room, and looking for it takes time.
MOST_LABELS = 200
#: In the order of X, the late rows of a larger cloud would hide the colours of the early ones.
_MOST_UNSHUFFLED = 200


class Group(NamedTuple):
    name: str
    colour: str
    members: Array  # (n,) of bool
    values: Array | None = None  # (n,): numbers or datetime64 for a gradient, instead of `colour`


class Colouring(NamedTuple):
    groups: list[Group]
    title: str = ""


class Named(NamedTuple):
    """The rows that get a name, the most important first."""

    rows: Array
    names: list[str]
    wanted: int


NOBODY = Named(np.arange(0), [], 0)


@dataclasses.dataclass
class Cloud:
    points: Array  # (n, dimensions), with NaN for a row that has a missing value
    groups: list[Group]
    title: str  # what the colours show
    named: Named
    index: Any  # the labels of the rows, or None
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
        alone |= np.isin(self.shown[mine], self.named.rows)
        crowd = min(len(points), max(5, 2 * len(self.groups)) * len(alone))
        (size, opacity), bold = dot_style(crowd), dot_style(600)
        return np.maximum(size, bold[0] * alone), np.maximum(opacity, bold[1] * alone)


def make_cloud(
    points: Array,
    max_points: int | None,
    colouring: Colouring | None = None,
    named: Named = NOBODY,
    index: Any = None,
) -> Cloud:
    groups, title = colouring or Colouring([Group("", colour(0), np.ones(len(points), bool))])
    cloud = Cloud(points, groups, title, named, index, np.arange(0))
    cloud.shown = np.flatnonzero(cloud.complete)
    if len(cloud.shown) == 0:
        raise ValueError("X has no complete rows to draw")
    if max_points is not None and len(cloud.shown) > count_of("max_points", max_points, 1):
        cloud.shown = _thinned(cloud, max_points)
    if groups[0].values is not None and len(cloud.shown) > _MOST_UNSHUFFLED:
        cloud.shown = np.random.default_rng(0).permutation(cloud.shown)
    return cloud


def remoteness(points: Array) -> Array:
    """Each point's distance from the middle, with every axis in its own standard deviations."""
    complete, distances = np.isfinite(points).all(axis=1), np.full(len(points), np.nan)
    if complete.any():
        centred = points[complete] - points[complete].mean(axis=0)
        reach = np.abs(centred).max(axis=0)
        centred /= np.where(reach > 0, reach, 1)  # so that the squares neither overflow nor vanish
        deviations = centred.std(axis=0)
        centred /= np.where(deviations > 0, deviations, 1)
        distances[complete] = np.linalg.norm(centred, axis=1)
    return distances


def _thinned(cloud: Cloud, count: int) -> Array:
    """A fixed random sample, with the named and outermost rows, and the small groups."""
    rows = cloud.shown
    priority = np.random.default_rng(0).random(len(rows))
    for group in cloud.groups:
        members = np.flatnonzero(group.members[rows])
        priority[members[largest(priority[members], max(count // 200, 1))]] += 1
    priority[largest(remoteness(cloud.points[rows]), max(count // 200, 1))] += 2
    priority[np.isin(rows, cloud.named.rows)] += 4
    return np.sort(rows[largest(priority, count)])


def index_of_rows(table: Table) -> Any:
    return pd.RangeIndex(table.rows) if table.index is None else table.index


def rows_called(index: Any, label: Hashable) -> Array:
    """The rows with this label. If the labels are not numbers, an integer is a position."""
    if is_integer(label) and index.dtype.kind not in "iuf" and label not in index:
        return np.flatnonzero(np.arange(len(index)) == label)
    try:
        return np.ravel(np.arange(len(index))[index.get_loc(label)])
    except KeyError, TypeError, pd.errors.InvalidIndexError:
        return np.arange(0)


def name_rows(labels: Labels, X: Data, table: Table, ranks: Array, notable: Data = True) -> Named:
    """A count takes the `notable` rows of highest rank. Rows of rank NaN are never named."""
    names, count = index_of_rows(table), len(ranks)
    pool = np.flatnonzero(~np.isnan(ranks) & notable)
    if isinstance(labels, str):
        names = pd.Index(column_of(X, labels, "labels"))
    elif isinstance(labels, (bool, np.bool_)):
        count *= int(labels)
    elif not isinstance(labels, Iterable):
        count = count_of("labels", labels)
    elif (
        len(labels := list(labels)) == table.rows and pd.api.types.infer_dtype(labels) == "boolean"
    ):
        pool = np.flatnonzero(~np.isnan(ranks) & np.array(labels, bool))
    elif len(labels) == table.rows and not all(map(names.__contains__, labels)):
        names = pd.Index(labels, tupleize_cols=False)
    else:
        found = [rows_called(names, label) for label in labels]
        if unknown := [label for label, rows in zip(labels, found, strict=True) if not len(rows)]:
            raise ValueError(
                f"labels names {unknown[0]!r}, but X has no such row; give labels from its index, "
                f"or a name for each of its {table.rows:,} rows"
            )
        pool = np.intersect1d(np.concatenate([pool[:0], *found]), np.flatnonzero(~np.isnan(ranks)))
    rows = pool[largest(ranks[pool], min(count, MOST_LABELS))]
    return Named(rows, [wording(name) for name in names[rows]], min(count, len(pool)))


def colouring_of(color: Data, X: Data, table: Table) -> Colouring | None:
    """`color` is a value for each row, or the name of a column of X or of its index."""
    if color is None:
        return None
    if isinstance(color, str):
        in_index = color in getattr(table.index, "names", ()) and color not in frame_labels(X)
        color = table.index.get_level_values(color) if in_index else column_of(X, color, "color")
    else:
        shape = color.shape if hasattr(color, "shape") else np.shape(color)
        if shape != (table.rows,):
            raise ValueError(
                f"color needs one value for each of the {table.rows} rows, not shape {shape}"
            )
        require_aligned(table, table.rows, color, "color")
    series = as_series(color)
    title = "" if series.name is None else wording(series.name)
    values, dates = as_numbers(series), as_dates(series)
    if values is None or (dates is None and series.dtype.kind != "m" and _are_codes(values)):
        groups, unknown = _categories(series), series.isna().to_numpy()
    else:
        unknown = ~np.isfinite(values)
        groups = [Group("", colour(0), ~unknown, values if dates is None else dates)]
        groups = groups[: not unknown.all()]
        title += " (days)" * (series.dtype.kind == "m")
    if unknown.any():
        groups.append(Group("missing", GREY, unknown))
    return Colouring(groups, title)


def _are_codes(values: Array) -> bool:
    known = values[~np.isnan(values)]
    return bool((known == known.round()).all()) and len(np.unique(known)) <= MOST_CODES


def _categories(series: Any) -> list[Group]:
    """The groups in order, with the smallest merged if a legend could not tell them all apart."""
    codes, names = levels_of(series)
    counts = np.bincount(codes[codes >= 0], minlength=len(names))
    # Where styles run out the values hardly name groups, and one round of colours is enough.
    kept = np.sort(largest(counts, len(names) if len(names) <= DISTINCT_STYLES else MOST_CODES))
    whole = series.dtype.kind == "f"  # integers with a gap arrive as floats
    groups = [
        Group(f"{names[code]:.0f}" if whole else wording(names[code]), colour(i), codes == code)
        for i, code in enumerate(kept)
    ]
    if rest := len(names) - len(kept):
        groups.append(Group(f"{rest:,} others", GREY, (codes >= 0) & ~np.isin(codes, kept)))
    return groups
