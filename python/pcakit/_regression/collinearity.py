"""Variance inflation factors and other diagnostics of collinearity, from one factorisation."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from .. import _core
from .._base import Array, Data, Run, flag, pd, run_for
from .._input import Columns, gather_moments
from .least_squares import lengths, scaled_inverse_root, squared_lengths

#: A column is in an exact dependence if its squared weights in the null space sum to over this.
_IN_NULL_SPACE = 1e-16
#: A VIF must pass the threshold by this share, and VIFs within this share of the worst tie with it.
_ROUNDING, _TIE = 1e-12, 1e-9
#: Dropping a column with a VIF under this is safe by a downdate, without factorising again.
_LARGEST_DOWNDATE = 1e8


def _read(X: Data, missing: str, n_jobs: int | None) -> tuple[_core.Moments, Columns, Run]:
    run = run_for(n_jobs, missing)
    rows = gather_moments(X, None, run)
    return rows.moments(run), rows.schema.columns, run


def _inflation(design: _core.Design) -> Array:
    inverse = scaled_inverse_root(design)
    factors: Array = np.maximum(squared_lengths(inverse), 1)
    if dependent := design.dependent:  # these include the constant columns
        factors[dependent] = np.inf
        factors[design.norms == 0] = np.nan
    return factors


def vif(
    X: Data, *, center: bool = True, missing: str = "raise", n_jobs: int | None = None
) -> pd.Series[float]:
    """The variance inflation factor of each column: 1 / (1 - R²) of its regression on the others.

    Parameters
    ----------
    X : array, frame, sparse matrix, stream, Dask collection or Moments
        Without a column of ones.
    center : bool
        Give those regressions an intercept. Without one, a large mean looks like collinearity.
    missing, n_jobs
        As for `PCA`.

    Returns
    -------
    Series
        inf for a column that is a linear combination of others, and NaN for a constant one.

    Examples
    --------
    >>> vif([[1, 1], [1, -1], [-1, 1], [-1, -1]]).tolist()
    [1.0, 1.0]
    """
    moments, columns, run = _read(X, missing, n_jobs)
    factors = _inflation(_core.analyse_design(moments, flag("center", center), run))
    return pd.Series(factors, index=columns.to_index(), name="vif", copy=False)


def gvif(
    X: Data,
    groups: Mapping[Hashable, Iterable[Hashable]],
    *,
    missing: str = "raise",
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Fox and Monette's generalised VIF, for terms of several columns such as a factor's dummies.

    `groups` maps each term to its column labels, and any other column is a term of its own. The
    other parameters are as for `vif`. Each term gets `gvif`, its number of columns `df`, and
    `adjusted` = gvif^(1 / 2df), which compares with the square root of a VIF.
    """
    moments, columns, run = _read(X, missing, n_jobs)
    terms = []
    for term, keys in groups.items():
        keys = [keys] if isinstance(keys, (str, int)) else keys
        terms.append((term, [j for key in keys for j in columns.positions(key)]))
    grouped = [j for _, members in terms for j in members]
    if len(set(grouped)) < len(grouped) or not all(members for _, members in terms):
        raise ValueError("each term needs at least one column, and no column can be in two terms")
    terms += [(key, [j]) for j, key in enumerate(columns.keys()) if j not in grouped]

    design = _core.analyse_design(moments, True, run)
    factors, inverse = _inflation(design), scaled_inverse_root(design)
    root = moments.root / np.where(design.norms > 0, design.norms, 1)

    def log_gvif(members: list[int]) -> float:
        # The determinant of the term's block of the correlation matrix, times the inverse's.
        if not np.isfinite(worst := factors[members].max()):
            return float(worst)
        blocks = root[:, members], inverse[members].T
        return float(sum(2 * np.log(np.linalg.svd(b, compute_uv=False)).sum() for b in blocks))

    logs = np.array([log_gvif(members) for _, members in terms])
    df = np.array([len(members) for _, members in terms])
    index = pd.Index([term for term, _ in terms], tupleize_cols=False)
    return pd.DataFrame(
        {"gvif": np.exp(logs), "df": df, "adjusted": np.exp(logs / (2 * df))}, index=index
    )


def collinearity(
    X: Data, *, center: bool = False, missing: str = "raise", n_jobs: int | None = None
) -> pd.DataFrame:
    """Belsley's condition indices and variance-decomposition proportions.

    A row with an index above about 30 is a near dependence among the columns whose proportions in
    it are above about 0.5. There is a row for each singular value: `condition_index`, then each
    column's proportion.

    Unless `center`, the columns stay as they are, beside a column of ones called ``const``, as
    Belsley advises. The other parameters are as for `vif`.
    """
    moments, columns, run = _read(X, missing, n_jobs)
    root, labels = moments.root, columns.keys()
    rank = _core.analyse_design(moments, True, run).rank
    if not flag("center", center):
        level = np.sqrt(moments.weight) * np.r_[1, moments.mean]
        root = np.vstack([level, np.pad(root, ((0, 0), (1, 0)))])
        labels, rank = ["const", *labels], rank + 1
    norms = lengths(root.T)
    padding = (0, max(len(labels) - len(root), 0)), (0, 0)
    square = np.pad(root / np.where(norms > 0, norms, 1), padding)
    _, singular, axes = np.linalg.svd(square, full_matrices=False)
    indices = np.r_[singular[0] / singular[:rank], np.full(len(labels) - rank, np.inf)]

    # An exact dependence takes all of the variance of the columns in it, and none of the others'.
    shares = np.square(axes)
    exact = shares[rank:].sum(axis=0) > _IN_NULL_SPACE
    shares[:rank] *= np.square(indices[:rank, None]) * ~exact
    shares[rank:] *= exact
    table = np.column_stack([indices, shares / shares.sum(axis=0)])
    return pd.DataFrame(table, columns=pd.Index(["condition_index", *labels], tupleize_cols=False))


def drop_collinear(
    X: Data, threshold: float = 5.0, *, missing: str = "raise", n_jobs: int | None = None
) -> list[Hashable]:
    """Drop the column with the highest VIF, again and again, until none is above `threshold`.

    The data is read once. Constant columns go too, and of columns that tie, the last goes.
    Returns the labels of the columns to keep, or their positions if they have none. The other
    parameters are as for `vif`.
    """
    if not threshold >= 1:
        raise ValueError(f"threshold must be at least 1, the smallest VIF, not {threshold!r}")
    moments, columns, run = _read(X, missing, n_jobs)
    design = _core.analyse_design(moments, True, run)
    kept = np.flatnonzero(design.norms).tolist()
    inverse, factors = scaled_inverse_root(design)[kept], _inflation(design)[kept]
    while len(kept) > 1 and (worst := factors.max()) > threshold * (1 + _ROUNDING):
        j = int(np.flatnonzero(factors >= worst * (1 - _TIE))[-1])
        del kept[j]
        if worst < _LARGEST_DOWNDATE:  # project the column's row out of the others in H
            gone, inverse = inverse[j], np.delete(inverse, j, axis=0)
            inverse -= np.outer(inverse @ gone / worst, gone)
            factors = np.square(inverse).sum(axis=1)
        else:
            design = _core.analyse_design(moments.select(kept), True, run)
            inverse, factors = scaled_inverse_root(design), _inflation(design)
    keys = columns.keys()
    return [keys[j] for j in kept]
