"""Moments, covariance and correlation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _atomic, _core
from ._errors import NonFiniteError
from ._input.batch import Batch
from ._input.tally import HoldsTally, Tally, gather, gather_tally
from ._options import run_for
from ._storage import Saveable, read_layout, write_layout
from ._types import Array, Data

if TYPE_CHECKING:
    import pandas as pd


class Moments(HoldsTally, Saveable, saved_as="Moments"):
    """The count, mean and scatter of any number of rows, in memory that does not grow with them.

    Moments add up (``a + b``), and stand in for their rows in every estimator and function.

    Parameters
    ----------
    X : array, frame, sparse matrix, stream or Dask collection, optional
        The first rows.
    sample_weight : array or column label, optional
        Their frequencies.
    missing : {"raise", "drop"}
        What to do with a row that has a missing value.
    n_jobs : int, optional
        The most threads to use.
    """

    _state = "_tally"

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
        more = gather_tally(X, None, sample_weight, False, run, whole=False)
        _atomic.replace(self, "_tally", lambda tally: more.after(tally, "Moments", run))
        return self

    def __add__(self, other: Moments) -> Moments:
        if not isinstance(other, Moments):
            return NotImplemented
        total = Moments(missing=self.missing, n_jobs=self.n_jobs)
        ours, theirs, run = self._tally, other._tally, run_for(self.n_jobs)
        total._tally = ours.plus(theirs, "Moments", run) if ours and theirs else ours or theirs
        return total

    def __radd__(self, other: int) -> Moments:
        return self + Moments() if other == 0 else NotImplemented  # so that sum() works

    @property
    def count(self) -> int | float:
        """The number of rows, or the sum of their weights."""
        return whole_if_exact(self._tally.moments().weight) if self._tally else 0

    @property
    def rows_dropped(self) -> int:
        """How many rows ``missing="drop"`` has left out."""
        return self._tally.moments().dropped if self._tally else 0

    @property
    def mean(self) -> Array | pd.Series[float]:
        """Each column's mean: a Series if the columns have labels."""
        tally = self._require_tally()
        if tally.moments().count == 0:
            raise ValueError("these Moments have seen no rows yet")
        if tally.layout.columns.labels is None:
            return tally.moments().mean
        import pandas as pd

        return pd.Series(tally.moments().mean, index=tally.layout.columns.to_index())

    def cov(self) -> Array | pd.DataFrame:
        """The covariance matrix, as from `pcakit.cov`."""
        return cov(self, n_jobs=self.n_jobs)

    def corr(self) -> Array | pd.DataFrame:
        """The correlation matrix, as from `pcakit.corr`."""
        return corr(self, n_jobs=self.n_jobs)

    def __repr__(self) -> str:
        width = self._tally.layout.columns.width if self._tally else 0
        return f"<Moments of {self.count:,} rows and {width:,} columns>"

    def _write(self, archive: _core.Archive, moments: bool | None) -> dict[str, Any]:
        if moments is False:
            raise ValueError("with moments=False there is nothing to save of Moments")
        tally = self._require_tally()
        archive.put(tally.moments())
        return {"missing": self.missing, **write_layout(tally.layout, archive)}

    def _read(self, archive: _core.Archive, header: dict[str, Any]) -> None:
        moments = archive.moments()
        self.missing = header.get("missing", "raise")
        self._tally = Tally(read_layout(archive, header, moments.cols, 0), moments)


def whole_if_exact(count: float) -> int | float:
    return int(count) if count.is_integer() else count


def cov(
    X: Data, sample_weight: Data = None, *, missing: str = "raise", n_jobs: int | None = None
) -> Array | pd.DataFrame:
    """The covariance matrix of the columns, with divisor n - 1.

    Parameters
    ----------
    X : array, frame, sparse matrix, stream, Dask collection or Moments
    sample_weight : array or column label, optional
        Frequencies: a weight of 2 is a repeated row.
    missing : {"raise", "drop"}
        What to do with a row that has a missing value.
    n_jobs : int, optional
        The most threads to use.

    Returns
    -------
    ndarray, or DataFrame if the columns have labels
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
    run = run_for(n_jobs, missing)
    # Only moments count the rows that are dropped.
    rows = (gather_tally if run.drop else gather)(X, None, weights, False, run)
    if isinstance(rows, Batch):
        try:
            matrix = _core.dispersion(rows.x.data, rows.weights, correlate, run)
        except NonFiniteError as error:
            raise rows.explain(error) from None
    else:
        matrix = _core.dispersion(rows.moments(run), None, correlate, run)
    if rows.layout.columns.labels is None:
        return matrix
    import pandas as pd

    labels = rows.layout.columns.to_index()
    return pd.DataFrame(matrix, index=labels, columns=labels, copy=False)
