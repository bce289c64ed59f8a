"""Least squares with coefficients of at least 0, by SciPy's solver on the root of the moments."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._base import ConvergenceError
from .least_squares import lengths

#: Lawson and Hanson allow 3 steps for each column, which nearly dependent ones can exceed.
_STEPS_EACH = 30


def non_negative(model: _core.LinearModel, moments: _core.Moments) -> _core.LinearModel:
    """The constrained form of `model`, which is the least-squares fit of these moments."""
    from scipy.optimize import nnls

    p, root = len(model.centre), moments.root
    if not model.has_intercept:  # the scatter about 0 has one more row
        root = np.vstack([root, np.sqrt(moments.weight) * moments.mean])
    # Columns of length 1 make the solver's tolerance independent of their units.
    varying = np.flatnonzero(model.design.norms)
    norms = model.design.norms[varying]
    columns = root[:, varying] / norms
    coefficients = np.zeros_like(model.coefficients)
    for j in np.flatnonzero(model.target_norms * len(varying)):
        unit = model.target_norms[j]
        try:
            solution = nnls(columns, root[:, p + j] / unit, maxiter=_STEPS_EACH * p)[0]
        except RuntimeError as error:
            raise ConvergenceError(f"positive=True found no solution: {error}") from error
        coefficients[j, varying] = solution / norms * unit
    intercept = model.centre_value - coefficients @ model.centre
    residuals = root[:, p:] - root[:, :p] @ coefficients.T
    return model.with_coefficients(coefficients, intercept, lengths(residuals.T))
