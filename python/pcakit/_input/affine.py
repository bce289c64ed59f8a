"""Affine maps of the rows of a Table."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._base import Array, Centre, NonFiniteError, Run
from .gaps import explain
from .table import Table


def apply_map(
    affine: _core.AffineMap,
    table: Table,
    run: Run,
    widen: bool = True,
    weights: Array | None = None,
    name: str = "X",
) -> Array:
    """The image of each row, in float64 if `widen`. A row of weight 0 is not read, and gives 0."""
    weights = None if weights is None or weights.all() else weights
    try:
        result = affine.apply(table.data, run, widen, weights)
    except NonFiniteError as error:
        raise explain(table, error, name) from None
    if weights is not None:
        result[weights == 0] = 0
    return result


def centred_map(centre: Centre, matrix: Array | None = None) -> _core.AffineMap:
    """x ↦ matrix·(x − centre), which loses no digits to a large centre. None is the identity."""
    matrix = np.eye(len(centre[0])) if matrix is None else matrix
    return _core.AffineMap(*centre, matrix, np.zeros(len(matrix)))
