"""The levels of factors: their order, and matching those of one set of rows to another's."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from .. import _core
from .labels import Columns, Factor, SavedLabel, listing

Levels = tuple[Hashable, ...]


def _matcher(*lists: Iterable[Hashable]) -> Callable[[Hashable], Hashable]:
    """What levels are matched by: their values, or their text if a file has kept only that."""
    saved = any(SavedLabel in set(map(type, levels)) for levels in lists)
    return str if saved else lambda level: level


def places_among(levels: Sequence[Hashable], known: Sequence[Hashable]) -> list[int]:
    """The position of each level among the known ones, or -1."""
    key = _matcher(levels, known)
    places = {key(level): place for place, level in enumerate(known)}
    return [places.get(key(level), -1) for level in levels]


def _sorted(levels: Iterable[Any]) -> Levels:
    levels = list(levels)
    try:
        return tuple(sorted(levels))
    except TypeError:  # such as text beside numbers
        return tuple(sorted(levels, key=lambda level: (type(level).__name__, str(level))))


def arranged(levels: Levels, order: Levels) -> Levels:
    """The levels in the declared order if that has them all, and otherwise sorted."""
    if levels == order:
        return levels
    places = places_among(levels, order)
    if -1 in places:
        return _sorted(levels)
    return tuple(levels[i] for i in sorted(range(len(levels)), key=places.__getitem__))


def joined_order(a: Levels, b: Levels) -> Levels:
    """The longer of two declared orders. If they are as long and disagree, only sorting is left.

    So the order of the levels does not depend on how batches are ordered or grouped.
    """
    if len(a) != len(b):
        return max(a, b, key=len)
    return b if a == b or places_among(a, b) == list(range(len(a))) else _sorted(a)


def joined_columns(ours: Columns, theirs: Columns) -> Columns:
    """Our columns, with the levels of both. They must have the same terms."""

    def joined(a: Factor, b: Factor) -> Factor:
        if (a.levels, a.order) == (b.levels, b.order):
            return a
        key, order = _matcher(a.levels, b.levels), joined_order(a.order, b.order)
        levels = tuple({key(level): level for level in (*a.levels, *b.levels)}.values())
        return a._replace(levels=arranged(levels, order), order=order)

    factors = tuple(map(joined, ours.factors, theirs.factors, strict=False))
    return ours if factors == ours.factors else ours.with_factors(factors)


def with_every_level(columns: Columns) -> Columns:
    """The same terms, with a column for each baseline too."""
    return columns.with_factors(factor._replace(baseline=False) for factor in columns.factors)


def unseen_levels(factor: Factor, levels: Iterable[Hashable], owner: str, place: str = "") -> str:
    return (
        f"column {factor.label!r} has levels that {owner} has not seen: {listing(levels)}{place}. "
        f"It knows {listing(factor.levels)}"
    )


def recoded_moments(moments: _core.Moments, old: Columns, new: Columns) -> _core.Moments:
    """The moments for other columns of the same terms, which have at least the old levels.

    Each old baseline must have rows. Any columns after the old ones are targets, and stay last.
    """
    if all(
        (a.levels, a.baseline) == (b.levels, b.baseline)
        for a, b in zip(old.factors, new.factors, strict=True)
    ):
        return moments
    # In front go a column of zeros, for the levels that these rows lack, and each old baseline.
    baselines = [(factor.first, len(factor.positions), True) for factor in old.factors]
    added, done = 1 + len(baselines), 0
    chosen: list[int] = []
    for number, (a, b) in enumerate(zip(old.factors, new.factors, strict=True), start=1):
        chosen += range(added + done, added + a.first)
        of_level = [number] * a.baseline + [added + j for j in a.positions]
        places = places_among(b.levels[b.baseline :], a.levels) or [-1]
        chosen += [0 if place < 0 else of_level[place] for place in places]
        done = a.positions.stop
    chosen += range(added + done, added + moments.cols)
    return moments.with_indicators([(0, 0, False), *baselines]).select(chosen)
