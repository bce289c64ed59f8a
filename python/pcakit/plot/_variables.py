"""The variables of a plot: their names, which to show, and whether they lie along an axis."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from .._base import Array, flag, pd
from .._input import Columns, as_dates, as_numbers, as_series
from ._models import count_of, largest
from ._style import wording

#: How many, the most prominent first; or their labels; or None for all.
type Variables = int | Iterable[Hashable] | None

#: By default this many variables are named, unless they lie along an axis.
USUAL_COUNT = 20
#: Up to this many variables can be read as bars.
MOST_BARS = 50
_FEWEST_ON_AXIS = 5
#: The mean squared step between neighbours is twice the variance if their order means nothing.
_SMOOTH = 0.25
_NUMBERED = re.compile(r"(?P<stem>\D*?)(?P<number>(?:^-)?\d+(?:\.\d+)?)(?P<unit>\D*(?:-1)?)")


class Axis(NamedTuple):
    """Where each variable lies, as the wavelengths of a spectrum do."""

    places: Array  # numbers or datetime64
    title: str


def variable_names(columns: Columns) -> list[str]:
    return [wording(f"x{key}" if columns.labels is None else key) for key in columns.keys()]  # noqa: SIM118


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


def arrange(
    columns: Columns, variables: Variables, sizes: Array, profile: Array, curve: bool | None
) -> tuple[Array, Axis | None]:
    """The positions to show, and their axis if they are to be a curve.

    `profile` is any number for each variable that would be smooth along a spectrum. With "auto",
    a curve has every variable.
    """
    curve = None if curve is None else flag("curve", curve)
    axis = None if curve is False else _axis_of(columns, profile, bool(curve))
    if isinstance(variables, str) and variables == "auto":
        variables = None if axis else USUAL_COUNT
    chosen = choose_variables(columns, variables, sizes)
    few = len(chosen) < columns.width and len(chosen) <= MOST_BARS
    return chosen, None if few and not curve else axis


def _axis_of(columns: Columns, profile: Array, forced: bool) -> Axis | None:
    """Labels that are numbers or dates give an axis, and so do those like "NIR 900 nm".

    Those that only count or identify the columns, as 0, 1, 2… and "x17" may, need a smooth profile.
    """
    p, name = columns.width, columns.level_names[0]
    title = "" if name is None else wording(name)
    by_position = Axis(np.arange(p), "Column") if forced else None
    if columns.factors or (p < _FEWEST_ON_AXIS and not forced):
        return by_position
    labels = as_series(pd.Index(columns.keys(), tupleize_cols=False))
    if (dates := as_dates(labels)) is not None:
        return Axis(dates, title)
    stem = unit = ""
    if (places := as_numbers(labels)) is None:
        parts = [_NUMBERED.fullmatch(str(label)) for label in labels]
        forms = {part and part.group("stem", "unit") for part in parts}
        if len(forms) > 1 or not (form := forms.pop()):
            return by_position
        places = np.array([float(part["number"]) for part in parts if part])
        stem, unit = (text.strip(" ._-()[]") for text in form)
    if len(np.unique(places[np.isfinite(places)])) < p:
        return by_position
    counting = places.min() <= 1 and (np.diff(np.sort(places)) == 1).all()
    if not forced and (counting or (stem and not unit)):
        steps = np.diff(ordered := profile[np.argsort(places)] / (np.abs(profile).max() or 1))
        if p <= MOST_BARS or not np.square(steps).mean() < _SMOOTH * ordered.var():
            return None
    worded = f"{stem} ({unit})" if stem and unit else stem or unit
    return Axis(places, title or worded or "Column")


def runs(places: Array) -> Array:
    """Positions in order of place, with -1 wherever a line must break as places are skipped."""
    order = np.argsort(places, kind="stable")
    steps = np.diff(places[order]).astype(float)
    if len(steps) < USUAL_COUNT:  # a few places, such as the terms of bonds, are seldom even
        return order
    usual = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(steps, 4, "reflect"), 9), 1)
    return np.insert(order, np.flatnonzero((steps > 3.5 * usual) & (usual > 0)) + 1, -1)
