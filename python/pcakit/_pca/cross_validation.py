"""PCA("cv"): one pass for the moments of the folds, from which the core chooses the rank."""

from __future__ import annotations

import functools
from collections.abc import Callable

from .. import _core
from .._base import Data, NonFiniteError, Run, reword
from .._estimator import FitState
from .._input import Batch, Columns, LabelledMoments, source_of, warn_if_mostly_dropped
from .options import PcaOptions

NEEDS_ROWS = (
    "n_components='cv' holds rows out, which moments and partial_fit cannot do. Give fit the rows, "
    "or a stream of them"
)

_Folds = list[LabelledMoments]


def fit_by_cv(
    X: Data, weights: Data, options_for: Callable[[Columns | None], PcaOptions], run: Run
) -> FitState[_core.Pca]:
    source, run = source_of(X), run._replace(float32_moments=False)
    if not source.lazy and not source.rereadable:
        raise ValueError(NEEDS_ROWS)
    part_run = source.part_run(run) if source.lazy else run
    measure = functools.partial(_folds_of, options_for(None).seed, part_run)
    add = functools.partial(_add, source.name, part_run)
    folds = source.total(measure, add, None, weights, False, run)
    dropped, kept = map(sum, zip(*(fold.row_counts() for fold in folds), strict=True))
    warn_if_mostly_dropped(dropped, kept)
    options = options_for(folds[0].schema.columns)
    try:
        model = _core.fit_pca_by_cv([fold.moments(run) for fold in folds], options, run)
    except ValueError as error:
        reword(error)
        raise
    whole = functools.reduce(lambda a, b: a.plus(b, source.name, run), folds)
    return FitState(whole.schema, whole, model)


def _folds_of(seed: int, run: Run, batch: Batch) -> _Folds:
    batch.schema.columns.require_numbers(
        "n_components='cv' would predict each level from the others. Give a number of components"
    )
    try:
        folds = _core.fold_moments(batch.x.data, batch.weights, seed, run)
    except NonFiniteError as error:
        raise batch.explain(error) from None
    return [LabelledMoments(batch.schema, fold) for fold in folds]


def _add(owner: str, run: Run, first: _Folds, second: _Folds) -> _Folds:
    return [a.plus(b, owner, run) for a, b in zip(first, second, strict=True)]
