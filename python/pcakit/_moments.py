"""Moments, covariance and correlation."""

from __future__ import annotations

from typing import Any

from . import _core
from ._base import (
    Array,
    Data,
    NonFiniteError,
    Run,
    Saveable,
    pd,
    run_for,
    run_with_gaps,
    update_atomically,
    whole_if_exact,
)
from ._input import (
    Batch,
    Columns,
    LabelledMoments,
    Schema,
    as_moments,
    estimate,
    gather,
    gather_moments,
    read_schema,
    source_of,
    write_schema,
)

_NO_ROWS = "these Moments have seen no rows yet"


class Moments(Saveable, saved_as="Moments"):
    """The count, mean and scatter of any number of rows, in memory that does not grow with them.

    Moments add up (``a + b``), and stand in for their rows in every estimator and function.
    X holds the first rows, if any. The parameters are as for `cov`, but gaps cannot be imputed.
    """

    _state = "_rows"
    _rows: LabelledMoments | None = None

    def __init__(
        self,
        X: Data = None,
        sample_weight: Data = None,
        *,
        missing: str = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self.missing, self.n_jobs = missing, n_jobs
        if X is not None:
            self.update(X, sample_weight)

    def update(self, X: Data, sample_weight: Data = None) -> Moments:
        """Add rows, and return self. If that fails, nothing changes."""
        run = run_for(self.n_jobs, self.missing)
        more = as_moments(source_of(X).read(None, sample_weight, False, run), run)
        update_atomically(self, "_rows", lambda rows: more.after(rows, "Moments", run))
        return self

    def _require_rows(self) -> LabelledMoments:
        if self._rows is None:
            raise ValueError(_NO_ROWS)
        return self._rows

    def __add__(self, other: Moments) -> Moments:
        if not isinstance(other, Moments):
            return NotImplemented
        total = Moments(missing=self.missing, n_jobs=self.n_jobs)
        ours, theirs, run = self._rows, other._rows, run_for(self.n_jobs)
        total._rows = ours.plus(theirs, "Moments", run) if ours and theirs else ours or theirs
        return total

    def __radd__(self, other: int) -> Moments:
        return self + Moments() if other == 0 else NotImplemented  # so that sum() works

    @property
    def count(self) -> int | float:
        """The number of rows, or the sum of their weights."""
        return whole_if_exact(self._rows.moments().weight) if self._rows else 0

    @property
    def rows_dropped(self) -> int:
        """How many rows ``missing="drop"`` has left out."""
        return self._rows.moments().dropped if self._rows else 0

    @property
    def mean(self) -> Array | pd.Series[float]:
        """Each column's mean: a Series if the columns have labels."""
        rows = self._require_rows()
        if rows.moments().count == 0:
            raise ValueError(_NO_ROWS)
        if rows.schema.columns.labels is None:
            return rows.moments().mean
        return pd.Series(rows.moments().mean, index=rows.schema.columns.to_index())

    def cov(self) -> Array | pd.DataFrame:
        """The covariance matrix, as from `pcakit.cov`."""
        return cov(self, n_jobs=self.n_jobs)

    def corr(self) -> Array | pd.DataFrame:
        """The correlation matrix, as from `pcakit.corr`."""
        return corr(self, n_jobs=self.n_jobs)

    def __repr__(self) -> str:
        width = self._rows.schema.columns.width if self._rows else 0
        return f"<Moments of {self.count:,} rows and {width:,} columns>"

    def _write(self, archive: _core.Archive, moments: bool | None) -> dict[str, Any]:
        if moments is False:
            raise ValueError("with moments=False there is nothing to save of Moments")
        rows = self._require_rows()
        archive.put(rows.moments())
        return {"missing": self.missing, **write_schema(rows.schema, archive)}

    def _read(self, archive: _core.Archive, header: dict[str, Any]) -> None:
        moments = archive.moments()
        self.missing = header.get("missing", "raise")
        self._rows = LabelledMoments(read_schema(archive, header, moments.cols, 0), moments)


def cov(
    X: Data, sample_weight: Data = None, *, missing: str = "raise", n_jobs: int | None = None
) -> Array | pd.DataFrame:
    """The covariance matrix of the columns, with divisor n - 1: a DataFrame if they have labels.

    Parameters
    ----------
    X : array, frame, sparse matrix, stream, Dask collection or Moments
    sample_weight : array or column label, optional
        Frequencies: a weight of 2 is a repeated row.
    missing, n_jobs
        As for `PCA`.
    """
    return _dispersion(X, sample_weight, False, missing, n_jobs)


def corr(
    X: Data, sample_weight: Data = None, *, missing: str = "raise", n_jobs: int | None = None
) -> Array | pd.DataFrame:
    """The correlation matrix of the columns. Entries of a constant column are NaN.

    The parameters and the result are as for `cov`.
    """
    return _dispersion(X, sample_weight, True, missing, n_jobs)


def _dispersion(
    X: Data, weights: Data, correlate: bool, missing: str, n_jobs: int | None
) -> Array | pd.DataFrame:
    run = run_with_gaps(n_jobs, missing)
    if missing == "impute":
        matrix, schema = _expected_dispersion(X, weights, correlate, run)
    else:
        matrix, schema = _complete_dispersion(X, weights, correlate, run)
    if schema.columns.labels is None:
        return matrix
    labels = schema.columns.to_index()
    return pd.DataFrame(matrix, index=labels, columns=labels, copy=False)


def _complete_dispersion(X: Data, weights: Data, correlate: bool, run: Run) -> tuple[Array, Schema]:
    # Only moments count the rows that are dropped.
    rows = gather_moments(X, weights, run) if run.drop else gather(X, None, weights, False, run)
    if not isinstance(rows, Batch):
        return _core.dispersion(rows.moments(run), None, correlate, run), rows.schema
    try:
        return _core.dispersion(rows.x.data, rows.weights, correlate, run), rows.schema
    except NonFiniteError as error:
        raise rows.explain(error) from None


def _expected_dispersion(X: Data, weights: Data, correlate: bool, run: Run) -> tuple[Array, Schema]:
    def of_gaps(rows: Any, weights: Array | None, columns: Columns) -> Array:
        moments, empty = _core.expected_moments(rows, weights, run)
        matrix = _core.dispersion(moments, None, correlate, run)
        matrix[empty] = matrix[:, empty] = float("nan")
        return matrix

    return estimate(
        X, weights, run, of_gaps, lambda: _complete_dispersion(X, weights, correlate, run)
    )
