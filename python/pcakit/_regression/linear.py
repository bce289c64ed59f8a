"""Least squares."""

from __future__ import annotations

from collections.abc import Hashable

from .. import _core
from .._base import CollinearityWarning, Run, choice, flag, warn
from .._estimator import Incremental
from .._input import Batch, Columns, LabelledMoments, as_moments, listing
from .non_negative import non_negative
from .regressor import Regressor

_SOLVERS = {
    "auto": _core.LeastSquaresSolver.automatic,
    "direct": _core.LeastSquaresSolver.direct,
    "iterative": _core.LeastSquaresSolver.iterative,
}


class LinearRegression(
    Regressor[_core.LinearModel], Incremental[_core.LinearModel], saved_as="LinearRegression"
):
    """Least squares, accurate for columns of any units, means and collinearity.

    Columns that are linear combinations of others get the minimum-norm solution, and a
    `CollinearityWarning` names them. `missing`, `n_jobs` and `verbose` are as for `PCA`.

    Parameters
    ----------
    fit_intercept : bool
        Whether the model has a constant term.
    positive : bool
        Keep every coefficient at or above 0. Such a fit has no standard errors or tests.
    solver : {"auto", "direct", "iterative"}
        "direct" factors a matrix of the columns' products. "iterative" needs no such matrix, and
        gives the same coefficients, but no standard errors. "auto" iterates if X is sparse, or
        mostly levels of factors, and has over 16,384 rows and over 16,384 columns.
    copy_X, tol
        Taken so that code for scikit-learn runs. They have no effect.

    Examples
    --------
    >>> LinearRegression().fit([[0], [1], [2]], [1, 3, 5]).coef_
    array([2.])
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        copy_X: bool = True,
        tol: float = 1e-6,
        solver: str = "auto",
        missing: str = "raise",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.copy_X = copy_X
        self.tol = tol
        self.solver = solver
        self.missing = missing
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_params(self) -> bool:
        """For a fit from moments. Returns `fit_intercept`."""
        positive = flag("positive", self.positive)
        if choice("solver", self.solver, _SOLVERS) == _core.LeastSquaresSolver.iterative:
            need = "positive=False" if positive else "all rows in memory, in one call of fit"
            raise ValueError(f"solver='iterative' needs {need}")
        return flag("fit_intercept", self.fit_intercept)

    def _fit_rows(self, batch: Batch, run: Run) -> tuple[_core.LinearModel, _core.Moments | None]:
        assert batch.y is not None
        if flag("positive", self.positive):
            self._check_params()
            rows = as_moments(batch, run)
            return self._fit_moments(rows, run), rows.moments()
        options = flag("fit_intercept", self.fit_intercept), choice("solver", self.solver, _SOLVERS)
        model, moments = _core.fit_least_squares(
            batch.x.data, batch.y.data, batch.weights, *options, run
        )
        _warn_if_dependent(model, batch.schema.columns)
        return model, moments

    def _fit_moments(self, rows: LabelledMoments, run: Run) -> _core.LinearModel:
        moments, columns = rows.moments(run), rows.schema.columns
        model = _core.solve_least_squares(
            moments, moments.cols - columns.width, self._check_params(), run
        )
        if self.positive:
            return non_negative(model, moments)
        _warn_if_dependent(model, columns)
        return model

    def _target_position(self, target: Hashable) -> int:
        if self._linear.report.solver.endswith("nnls"):
            raise ValueError(
                "a fit with positive=True has no standard errors, tests or intervals, since their "
                "theory assumes coefficients that are free"
            )
        return super()._target_position(target)

    def _read_model(self, archive: _core.Archive) -> tuple[_core.LinearModel, int, int]:
        model = archive.linear_model()
        if "python" not in archive:
            self.fit_intercept = model.has_intercept
        return model, len(model.centre), len(model.intercept)


def _warn_if_dependent(model: _core.LinearModel, columns: Columns) -> None:
    design = model.design
    if design.rank == columns.width:
        return
    keys = columns.keys()
    names = listing((keys[j] for j in design.dependent), 12)
    if design.ties_intercept and model.has_intercept:
        names += ", with the intercept,"
    few_rows = f" ({model.count} rows cannot determine {columns.width} coefficients)"
    warn(
        f"columns {names} are linearly dependent"
        f"{few_rows if model.count <= columns.width else ''}; their coefficients are the "
        "minimum-norm solution, one of many that fit equally well",
        CollinearityWarning,
    )
