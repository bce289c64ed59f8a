"""Factor analysis of mixed data (Escofier; Pagès): a PCA of numbers and of every level."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._base import Array, NonNumericError, Run
from .._estimator import Rows
from .._input import Batch, Columns, listing, with_every_level
from .options import PcaOptions


def as_mixed_data(rows: Rows, options: PcaOptions, run: Run) -> Rows:
    """The rows with a column for every level. Raises unless the options suit factors."""
    columns = rows.schema.columns
    labels = listing(factor.label for factor in columns.factors)
    if options.divisors is None and not (options.scale and options.centre):
        raise NonNumericError(
            f"X has columns that are not real numbers:\n  {labels}: categories, which have no "
            "unit. Drop them, or pass scale=True and leave center=True, for a PCA of mixed data"
        )
    if isinstance(options.components, _core.Rule) and options.components != _core.Rule.all:
        raise ValueError(
            f"the rules for n_components need independent noise in each column, which the levels "
            f"of {labels} do not have. Give a number of components, or a share of the variance"
        )
    full = with_every_level(columns)
    return rows.recoded(full) if isinstance(rows, Batch) else rows.recoded(full, run)


def mixed_options(
    options: PcaOptions,
    data: Array | _core.Data | _core.Moments,
    weights: Array | None,
    columns: Columns,
    run: Run,
) -> PcaOptions:
    """What `scale=True` means if there are factors: a level of share s gets the variance 1 − s."""
    if not (columns.factors and options.scale):
        return options
    # With no components, Lanczos measures each column and does nothing more.
    measuring = PcaOptions(0, True, solver=_core.Solver.lanczos)
    measured = _core.fit_pca(data, weights, *measuring, run, None)[0]
    divisors = measured.deviation.copy()
    levels = [j for factor in columns.factors for j in factor.positions]
    divisors[levels] = np.sqrt(measured.mean[levels] * (measured.samples / measured.divisor))
    # A factor's columns add up to 1, which leaves it one component fewer.
    rank = columns.width - len(columns.factors)
    if options.components == _core.Rule.all and rank <= measured.effective_rows:
        options = options._replace(components=rank)
    return options._replace(scale=False, divisors=divisors)
