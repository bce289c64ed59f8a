"""Joint tests of several estimates."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

import numpy as np

from .._base import Array
from .least_squares import lengths

#: z lies in the span of its covariance if it misses by under this share of itself, plus this share
#: of the terms that make it up.
_MISS_OF_Z, _MISS_OF_TERMS = 1e-8, 1e-12
#: The normal equations serve if their solution misses z by under this share of it.
_MISS_OF_NORMAL_EQUATIONS = 1e-10
#: A robust F of k coefficients needs k^1.5 to be under this share of the rows. At three times as
#: much, even HC3 rejects a fifth of true hypotheses at the 5% level.
_SHARE_OF_ROWS = 0.5
#: The same for clusters, runs of lags or folds. At twice as much, clusters reject a seventh.
_SHARE_OF_CLUSTERS = 0.25


class FTest(NamedTuple):
    """The result of `Summary.f_test`, under statsmodels' names."""

    fvalue: float
    pvalue: float
    df_num: int
    df_denom: int


def is_crowded(coefficients: int, parts: int, cov_type: str) -> bool:
    """Whether so many independent rows or clusters are too few for a robust joint test."""
    share = _SHARE_OF_ROWS if cov_type.startswith("HC") else _SHARE_OF_CLUSTERS
    return cov_type != "nonrobust" and coefficients > 1 and coefficients**1.5 > share * parts


def wald(z: Array, root: Array) -> float:
    """zᵀ·(root·rootᵀ)⁺·z, which is the squared length of the shortest s with root·s = z."""
    if not np.isnan(regular := regular_wald(z, root)):
        return regular
    standard = np.linalg.lstsq(root, z, rcond=None)[0]
    # An effect along a direction with no variance is certain.
    terms = lengths(root.ravel()) * lengths(standard)
    rounding = _MISS_OF_Z * lengths(z) + _MISS_OF_TERMS * terms
    return np.inf if lengths(z - root @ standard) > rounding else float(standard @ standard)


def regular_wald(z: Array, root: Array) -> float:
    """The same in a tenth of the time, but NaN if the covariance is singular or nearly so."""
    unit = np.abs(root).max(initial=0) or 1
    z, root = z / unit, root / unit
    with contextlib.suppress(np.linalg.LinAlgError), np.errstate(over="ignore", invalid="ignore"):
        standard = np.linalg.solve(root @ root.T, z) @ root
        if lengths(z - root @ standard) <= _MISS_OF_NORMAL_EQUATIONS * lengths(z):
            return float(standard @ standard)
    return np.nan
