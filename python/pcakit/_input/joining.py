"""The results for consecutive blocks of rows, as one result."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base import pd
from .kinds import is_pandas, is_sparse


def join_results(results: Iterator[Any], rows: int | None, index: Any) -> Any:
    """Arrays or frames, one under the other. A pandas result gets `index`, or is numbered anew."""
    first = next(results)
    if is_pandas(first):
        whole = pd.concat([first, *results], ignore_index=True)
        if index is not None:
            whole.index = index
        return whole
    if is_sparse(first):
        return sys.modules["scipy.sparse"].vstack([first, *results], "csr")
    if not isinstance(first, np.ndarray):
        return sys.modules["polars"].concat([first, *results])
    if rows is None:
        return np.concatenate([first, *results])
    array, top = np.empty((rows, *first.shape[1:]), first.dtype), 0  # so that none is held twice
    for result in itertools.chain([first], results):
        array[top : top + len(result)] = result
        top += len(result)
    return array
