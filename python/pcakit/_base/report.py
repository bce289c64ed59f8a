"""The record of how a fit was computed."""

from __future__ import annotations

import dataclasses
from typing import Any

from .. import _core


@dataclasses.dataclass(frozen=True)
class Report:
    """How a fit was computed.

    `solver` is the route, with hand-overs joined by " -> ", and `passes` counts reads of the data
    (of each batch, for a stream). PCA's `residual` is the estimate of max ‖Cv - λv‖ / λ₁ that was
    checked. Least squares' `condition` is the Frobenius condition number of the centred, scaled,
    independent columns. If it iterates, `residual` is the ‖Xᵀr‖ that was checked, for centred
    columns and a y of length 1.
    """

    solver: str
    passes: int
    threads: int
    instruction_set: str
    rows_dropped: int
    residual: float | None
    condition: float | None

    @classmethod
    def of(cls, r: _core.Report) -> Report:
        checked = r.residual or None, r.condition or None
        return cls(r.solver, r.passes, r.threads, r.instruction_set, r.rows_dropped, *checked)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]
