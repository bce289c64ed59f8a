"""Column labels, and checking that new data has the same ones."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base import is_integer, pd


def listing(items: Iterable[Any], most: int = 8) -> str:
    """The first few items, for a message."""
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


class Columns(NamedTuple):
    """How many columns there are, and their labels if they have any."""

    width: int
    labels: Sequence[Hashable] | None = None
    level_names: Sequence[Hashable] = (None,)

    def keys(self) -> Sequence[Hashable]:
        """The labels, or else the positions."""
        return range(self.width) if self.labels is None else self.labels

    def to_index(self) -> pd.Index[Any]:
        if self.labels is None:
            return pd.RangeIndex(self.width)
        if len(self.level_names) > 1:
            return pd.MultiIndex.from_tuples(self.labels, names=self.level_names)  # type: ignore[arg-type]
        return pd.Index(self.labels, name=self.level_names[0], tupleize_cols=False)

    def take(self, positions: Sequence[int]) -> Columns:
        labels = None if self.labels is None else [self.labels[j] for j in positions]
        return Columns(len(positions), labels, self.level_names)

    def find(self, key: Hashable) -> list[int]:
        """Where the columns with this label are, if there are any."""
        if self.labels is None and is_integer(key) and -self.width <= key < self.width:  # type: ignore[operator]
            return [key % self.width]  # type: ignore[operator]
        return [j for j, label in enumerate(self.labels or ()) if label == key]

    def positions(self, key: Hashable) -> list[int]:
        if not (found := self.find(key)):
            raise ValueError(f"there is no column {key!r} among {listing(self.keys())}")
        return found

    def position(self, key: Hashable) -> int:
        found = self.positions(key)
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are called {key!r}; give them distinct labels")
        return found[0]

    def require_same(self, other: Columns, owner: str, name: str = "X") -> None:
        """Raise if the widths differ, or if both have labels and those differ, even in order."""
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
