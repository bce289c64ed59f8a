"""Variance inflation factors and other diagnostics of collinearity, from one factorisation."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence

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


def _log_volume(vectors: Array) -> float:
    """The logarithm of the determinant of the columns' Gram matrix."""
    return float(2 * np.log(np.abs(np.diagonal(np.linalg.qr(vectors, "r")))).sum())


def _log_gvif(root: Array, inverse: Array, factors: Array) -> float:
    """Of a term, from its columns of a root of the correlations, its rows of H, and its VIFs."""
    if len(factors) == 1 or not np.isfinite(factors).all():
        return float(np.log(factors.max()))
    # The determinant of the term's block of the correlation matrix, times the inverse's.
    return max(_log_volume(root) + _log_volume(inverse.T), 0.0)


def _correlation_root(moments: _core.Moments, design: _core.Design, centre: bool = True) -> Array:
    root = (
        moments.root
        if centre
        else np.vstack([np.sqrt(moments.weight) * moments.mean, moments.root])
    )
    return np.asarray(root / np.where(design.norms > 0, design.norms, 1))


def _log_gvifs(
    moments: _core.Moments, terms: Iterable[Sequence[int]], centre: bool, run: Run
) -> Array:
    design = _core.analyse_design(moments, centre, run)
    root, inverse = _correlation_root(moments, design, centre), scaled_inverse_root(design)
    factors = _inflation(design)
    return np.array([_log_gvif(root[:, js], inverse[js], factors[js]) for js in map(list, terms)])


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
        inf for a column that is a linear combination of others, and NaN for a constant one. A
        factor has one entry, its generalised VIF, which `gvif` also adjusts for its levels.

    Examples
    --------
    >>> vif([[1, 1], [1, -1], [-1, 1], [-1, -1]]).tolist()
    [1.0, 1.0]
    """
    moments, columns, run = _read(X, missing, n_jobs)
    center = flag("center", center)
    if columns.factors:
        factors = np.exp(_log_gvifs(moments, (js for _, js in columns.terms()), center, run))
    else:
        factors = _inflation(_core.analyse_design(moments, center, run))
    return pd.Series(factors, index=columns.given().to_index(), name="vif", copy=False)


def gvif(
    X: Data,
    groups: Mapping[Hashable, Iterable[Hashable]] | None = None,
    *,
    missing: str = "raise",
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Fox and Monette's generalised VIF, for factors and other terms of several columns.

    `groups` maps terms to their column labels, and any other column or factor is a term of its own.
    The other parameters are as for `vif`. Each term gets `gvif`, its number of columns `df`, and
    `adjusted` = gvif^(1 / 2df), which compares with the square root of a VIF.
    """
    moments, columns, run = _read(X, missing, n_jobs)
    terms: list[tuple[Hashable, Sequence[int]]] = []
    for term, keys in (groups or {}).items():
        keys = [keys] if isinstance(keys, (str, int)) else keys
        terms.append((term, [j for key in keys for j in columns.positions(key)]))
    grouped = {j for _, members in terms for j in members}
    terms += [term for term in columns.terms() if not grouped.issuperset(term[1])]
    if sum(len(members) for _, members in terms) > columns.width or not all(m for _, m in terms):
        raise ValueError("each term needs at least one column, and no column can be in two terms")

    logs = _log_gvifs(moments, (members for _, members in terms), True, run)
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

    The data is read once. Constant columns go too, and of columns that tie, the last goes. A factor
    stays or goes whole, by gvif^(1 / df), which compares with a VIF however many levels it has.
    Returns the labels of the columns to keep, or their positions if they have none. The other
    parameters are as for `vif`.
    """
    if not threshold >= 1:
        raise ValueError(f"threshold must be at least 1, the smallest VIF, not {threshold!r}")
    moments, columns, run = _read(X, missing, n_jobs)
    design = _core.analyse_design(moments, True, run)
    terms = [term for term in columns.terms() if design.norms[term[1].start] > 0]
    kept = [j for _, members in terms for j in members]
    root = _correlation_root(moments, design) if columns.factors else None
    inverse, factors = scaled_inverse_root(design)[kept], _inflation(design)[kept]
    sizes = np.array([len(members) for _, members in terms], dtype=int)
    while len(terms) > 1:
        starts = sizes.cumsum() - sizes
        scores = factors[starts]
        for i in np.flatnonzero(sizes > 1).tolist():
            assert root is not None
            own = slice(starts[i], starts[i] + sizes[i])
            scores[i] = np.exp(_log_gvif(root[:, kept[own]], inverse[own], factors[own]) / sizes[i])
        if not (worst := scores.max()) > threshold * (1 + _ROUNDING):
            break
        i = int(np.flatnonzero(scores >= worst * (1 - _TIE))[-1])
        j, size, sizes = starts[i], sizes[i], np.delete(sizes, i)
        del terms[i], kept[j : j + size]
        if size == 1 and worst < _LARGEST_DOWNDATE:  # project its row out of the others in H
            gone, inverse = inverse[j], np.delete(inverse, j, axis=0)
            inverse -= np.outer(inverse @ gone / worst, gone)
            factors = np.square(inverse).sum(axis=1)
        else:
            design = _core.analyse_design(moments.select(kept), True, run)
            inverse, factors = scaled_inverse_root(design), _inflation(design)
    return [label for label, _ in terms]
