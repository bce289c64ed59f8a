"""Column labels, and checking that new data has the same ones."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base import NonNumericError, is_integer, pd


def listing(items: Iterable[Any], most: int = 8) -> str:
    """The first few items, for a message."""
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


class Factor(NamedTuple):
    """A column of categories. It stands for an indicator column of each level but the baseline."""

    label: Hashable
    levels: tuple[Hashable, ...] = ()
    order: tuple[Hashable, ...] = ()  # the categories as they were declared, if their order counts
    baseline: bool = True  # whether the first level has no column
    first: int = 0  # the position of its first column

    @property
    def positions(self) -> range:
        """Those of its columns. With no level to indicate it has one of zeros, to show its gaps."""
        return range(self.first, self.first + max(len(self.levels) - self.baseline, 1))

    def column_labels(self) -> list[Hashable]:
        label, levels = self.label, self.levels[self.baseline :]
        if isinstance(label, tuple) and label:  # of a MultiIndex
            return [(*label[:-1], f"{label[-1]}[{level}]") for level in levels] or [label]
        return [f"{label}[{level}]" for level in levels] or [label]


class Columns(NamedTuple):
    """How many columns there are, and their labels if they have any.

    These are the columns of numbers that a model sees, so a factor counts as its indicators.
    """

    width: int
    labels: Sequence[Hashable] | None = None
    level_names: Sequence[Hashable] = (None,)
    factors: tuple[Factor, ...] = ()

    def keys(self) -> Sequence[Hashable]:
        """The labels, or else the positions."""
        return range(self.width) if self.labels is None else self.labels

    def to_index(self) -> pd.Index[Any]:
        if self.labels is None:
            return pd.RangeIndex(self.width)
        if len(self.level_names) > 1:
            return pd.MultiIndex.from_tuples(self.labels, names=self.level_names)  # type: ignore[arg-type]
        return pd.Index(self.labels, name=self.level_names[0], tupleize_cols=False)

    def terms(self) -> list[tuple[Hashable, range]]:
        """The label of each column as it was given, and the positions that it has here."""
        keys, factors = self.keys(), {factor.first: factor for factor in self.factors}
        terms, j = [], 0
        while j < self.width:
            factor = factors.get(j)
            terms.append((factor.label, factor.positions) if factor else (keys[j], range(j, j + 1)))
            j = terms[-1][1].stop
        return terms

    def given(self) -> Columns:
        """The columns as they were given, with one for each factor."""
        if not self.factors:
            return self
        labels = [label for label, _ in self.terms()]
        return Columns(len(labels), labels, self.level_names)

    def with_factors(self, factors: Iterable[Factor]) -> Columns:
        """The same terms, with these factors in the places of its own."""
        keys, done = self.keys(), 0
        labels: list[Hashable] = []
        placed = []
        for old, new in zip(self.factors, factors, strict=True):
            labels += keys[done : old.first]
            placed.append(new._replace(first=len(labels)))
            labels += new.column_labels()
            done = old.positions.stop
        labels += keys[done:]
        return Columns(len(labels), labels, self.level_names, tuple(placed))

    def factor_at(self, position: int) -> Factor | None:
        return next((factor for factor in self.factors if position in factor.positions), None)

    def take(self, positions: Sequence[int]) -> Columns:
        """These columns. A factor stays one if all of its columns are taken, in their order."""
        labels = None if self.labels is None else [self.labels[j] for j in positions]
        places = {j: place for place, j in enumerate(positions)} if self.factors else {}
        whole = [
            factor._replace(first=places[factor.first])
            for factor in self.factors
            if factor.first in places
            and all(
                places.get(j) == places[factor.first] + j - factor.first for j in factor.positions
            )
        ]
        whole.sort(key=lambda factor: factor.first)
        return Columns(len(positions), labels, self.level_names, tuple(whole))

    def find(self, key: Hashable) -> list[int]:
        """Where the columns with this label are, or those of such a factor, if there are any."""
        if self.labels is None and is_integer(key) and -self.width <= key < self.width:  # type: ignore[operator]
            return [key % self.width]  # type: ignore[operator]
        found = [j for j, label in enumerate(self.labels or ()) if label == key]
        levels = [j for factor in self.factors if factor.label == key for j in factor.positions]
        return sorted({*found, *levels}) if levels else found

    def positions(self, key: Hashable) -> list[int]:
        if not (found := self.find(key)):
            raise ValueError(f"there is no column {key!r} among {listing(self.given().keys())}")
        return found

    def position(self, key: Hashable) -> int:
        found = self.positions(key)
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are called {key!r}; give them distinct labels")
        return found[0]

    def numeric_position(self, key: Hashable, name: str) -> int:
        """The position of the column that is to serve as `name`, which no factor can."""
        if self.factors and (factor := self.factor_at(self.positions(key)[0])):
            raise NonNumericError(
                f"{name} must be numbers, but column {factor.label!r} holds categories. Compare "
                "it with one of them, to get True and False"
            )
        return self.position(key)

    def require_numbers(self, reason: str) -> None:
        """Raise if some columns are factors."""
        if self.factors:
            labels = listing(factor.label for factor in self.factors)
            raise NonNumericError(f"X has category columns, {labels}, but {reason}")

    def require_same(self, other: Columns, owner: str, name: str = "X") -> None:
        """Raise if the widths differ, or if both have labels and those differ, even in order.

        The same columns must be factors, but their levels may differ.
        """
        if self.factors or other.factors:
            return _require_same_terms(self, other, owner, name)
        if self.labels is not None and other.labels is not None and self.labels != other.labels:
            _explain_difference(self.labels, other.labels, owner, name)
        if other.width != self.width:
            raise ValueError(
                f"{name} has {other.width} features, but {owner} is expecting {self.width} "
                "features as input."
            )


class SavedLabel(str):
    """Stands in a loaded model for a label of a type that files do not hold.

    Pickles name this class by its path, so it must stay in this module.
    """


def _require_same_terms(known: Columns, given: Columns, owner: str, name: str) -> None:
    if given.labels is None:
        # Codes that were taken for numbers would give wrong results, and no sign of it.
        raise ValueError(
            f"{owner} has the factors {listing(factor.label for factor in known.factors)}, so "
            f"{name} must be a frame with those columns as categories, not an array"
        )
    known.given().require_same(given.given(), owner, name)
    were, are = ({factor.first for factor in columns.factors} for columns in (known, given))
    pairs = zip(known.terms(), given.terms(), strict=True)
    kinds = [(label, old.start in were, new.start in are) for (_, old), (label, new) in pairs]
    if lost := {label: "category" for label, was, now in kinds if was and not now}:
        raise ValueError(
            f"{owner} has seen categories in {listing(lost)}, but {name} has numbers there. If "
            f"they are levels, pass {name}.astype({lost!r})"
        )
    if gained := [label for label, was, now in kinds if now and not was]:
        raise ValueError(
            f"{owner} has seen numbers in {listing(gained)}, but {name} has categories there"
        )


def _explain_difference(
    known: Sequence[Hashable], given: Sequence[Hashable], owner: str, name: str
) -> None:
    as_text = any(isinstance(label, SavedLabel) for label in known)

    def key(label: Hashable) -> Hashable:
        return str(label) if as_text or (isinstance(label, float) and label != label) else label

    known, given = list(map(key, known)), list(map(key, given))
    if known == given:
        return
    known_set, given_set = set(known), set(given)
    faults = []
    if unseen := [label for label in given if label not in known_set]:
        faults.append(f"new columns: {listing(unseen)}")
    if absent := [label for label in known if label not in given_set]:
        faults.append(f"missing columns: {listing(absent)}")
    if not faults and len(known) != len(given):
        faults.append(f"{len(given)} columns instead of {len(known)}, as labels repeat")
    if not faults:
        j = next(j for j in range(len(known)) if known[j] != given[j])
        faults.append(
            f"they are in another order, with {given[j]!r} at position {j} instead of "
            f"{known[j]!r}; select them in the same order"
        )
    raise ValueError(
        f"the columns of {name} are not those that {owner} has seen: " + "; ".join(faults)
    )


def column_keys(value: Any) -> list[Hashable] | None:
    """The labels that `y` or the weights name, if they name columns rather than hold numbers."""
    if type(value) is np.ndarray:
        return None
    if isinstance(value, str) or is_integer(value):
        return [value]
    if isinstance(value, (list, tuple)) and value and all(isinstance(v, str) for v in value):
        return list(value) if isinstance(value, list) else [value]
    return None
