"""A column of categories in memory."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from .. import _core
from .._base import Array
from .labels import Factor
from .levels import Levels, arranged, places_among

#: Codes are examined this many at a time, since the first of them usually show every level.
_BLOCK = 1 << 15


def translated(codes: Array, places: Sequence[int]) -> Array:
    """places[code] for each code, and -1 for a gap. It is no copy if no code changes."""
    if all(place == code for code, place in enumerate(places)):
        return codes
    narrowest = np.min_scalar_type(-1 - max(0, *places))
    return np.array([*places, -1], narrowest)[codes]


class Codes:
    """For each row, its position among `categories`, or -1 for a gap.

    `factor` says which columns that stands for. A category that is none of its levels is a gap.
    """

    __slots__ = ("categories", "factor", "values")

    def __init__(self, values: Array, categories: Levels, factor: Factor) -> None:
        self.values, self.categories, self.factor = values, categories, factor

    @classmethod
    def declared(cls, values: Array, categories: Levels, order: Levels) -> Codes:
        """With every category as a level. The factor gets its label and place from its Table."""
        return cls(values, categories, Factor(None, arranged(categories, order), order))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), len(self.factor.positions)

    def __getitem__(self, rows: slice | Array) -> Codes:
        return Codes(self.values[rows], self.categories, self.factor)

    def as_factor(self, factor: Factor) -> Codes:
        return Codes(self.values, self.categories, factor)

    def _levels(self) -> Array:
        """Each row's position among the factor's levels."""
        if self.categories == self.factor.levels:
            return self.values
        return translated(self.values, places_among(self.categories, self.factor.levels))

    def data(self) -> _core.Data:
        return _core.Data.factor(self._levels(), self.shape[1], int(self.factor.baseline))

    def indicators(self, columns: slice | Array = slice(None)) -> Array:
        """Some of the factor's columns as numbers."""
        levels, wanted = self._levels()[:, None], np.arange(self.shape[1]) + self.factor.baseline
        return np.where(levels < 0, np.nan, levels == wanted[columns])

    def category_of(self, row: int) -> Hashable | None:
        code = self.values[row]
        return None if code < 0 else self.categories[code]

    def in_use(self, rows: Array | None) -> Factor:
        """The factor with only the levels of the rows in this mask, or of all rows."""
        seen = np.zeros(len(self.categories) + 1, dtype=bool)  # the last is for the gaps
        for top in range(0, len(self.values), _BLOCK):
            some = slice(top, top + _BLOCK)
            seen[self.values[some] if rows is None else self.values[some][rows[some]]] = True
            if seen[:-1].all():
                break
        levels = tuple(self.categories[code] for code in np.flatnonzero(seen[:-1]).tolist())
        return self.factor._replace(levels=arranged(levels, self.factor.order))

    def rows_outside(self, factor: Factor) -> Array:
        """The positions of the rows whose category is no level of another factor."""
        unknown = np.array([*places_among(self.categories, factor.levels), 0]) < 0
        return np.flatnonzero(unknown[self.values] if unknown.any() else [])
