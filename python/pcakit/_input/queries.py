"""Whether the rows of a polars query can be paired with others by their positions."""

from __future__ import annotations

import re

from .._base import Data
from .kinds import is_lazy_frame

#: The steps of a plan whose rows may come in another order each time. A plan does not show whether
#: a join keeps the order.
_UNORDERED = re.compile(
    r"^\s*(\w+ JOIN\b|SORT BY(?!.*maintain_order: true)|\w+\[maintain_order: false)", re.MULTILINE
)


def require_ordered(name: str, *sides: Data) -> None:
    """Raise if X or `name`, which are the `sides`, is a query whose rows have no fixed order."""
    if any(is_lazy_frame(s) and _UNORDERED.search(s.explain(optimized=False)) for s in sides):
        raise ValueError(
            "polars may order the rows of a join anew each time, and those of a group_by, unique, "
            f"union or sort without maintain_order=True, so {name} cannot be paired with X. Make "
            "it a column of X, and pass its label"
        )
