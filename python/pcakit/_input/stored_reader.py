"""Reading runs of rows from an array on disk."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._base import Array


def read_runs(array: Any, runs: Sequence[tuple[int, int]]) -> Iterator[Array]:
    """array[first:end] for each run. One may be overwritten when the next but one is asked for.

    h5py fills two buffers in turn, since faulting in fresh memory takes longer than the reading.
    """
    if not hasattr(array, "read_direct") or array.dtype.kind not in "biuf":
        yield from (np.asanyarray(array[first:end]) for first, end in runs)
        return
    shape = max((end - first for first, end in runs), default=0), *array.shape[1:]
    buffers = itertools.cycle([np.empty(shape, array.dtype) for _ in range(2)])
    for (first, end), buffer in zip(runs, buffers, strict=False):
        array.read_direct(rows := buffer[: end - first], np.s_[first:end])
        yield rows
