"""Checking the options that every call shares."""

import functools
import numbers
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .errors import import_extra


class Run(NamedTuple):
    """How the core is to run one call."""

    threads: int = 0  # 0 lets the core choose
    drop: bool = False  # leave out rows with a missing value, rather than raise
    progress: Callable[[int, float], None] | None = None
    float32_moments: bool = False  # moments of float32 rows need keep only the float32 promise

    @property
    def quiet(self) -> Run:
        return self._replace(progress=None)


DEFAULT_RUN = Run()
#: More threads than this for each CPU would only cost memory.
_MOST_THREADS_PER_CPU = 4
_UNLIMITED = 2**16


def run_for(n_jobs: int | None, missing: str = "raise") -> Run:
    if n_jobs is None and missing == "raise":
        return DEFAULT_RUN
    if isinstance(missing, str) and missing == "impute":
        raise ValueError(
            "missing='impute' is only for PCA, cov and corr. Pass missing='drop', or fill the gaps "
            "first, as with PCA(missing='impute').fit(X).impute(X)"
        )
    return Run(_threads(n_jobs), choice("missing", missing, {"raise": False, "drop": True}))


def run_with_gaps(n_jobs: int | None, missing: str) -> Run:
    """As `run_for`, in a call that can also impute. To the core, that is a call of its own."""
    if n_jobs is None and missing == "raise":
        return DEFAULT_RUN
    drops = {"raise": False, "drop": True, "impute": False}
    return Run(_threads(n_jobs), choice("missing", missing, drops))


def _threads(n_jobs: int | None) -> int:
    if n_jobs is None:
        return 0
    if not is_integer(n_jobs) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}")
    if n_jobs < 0:  # as in joblib: -1 is every CPU, and -2 all but one
        return max(1, _core.default_threads() + 1 + int(n_jobs))
    return min(int(n_jobs), _MOST_THREADS_PER_CPU * (os.cpu_count() or 1))


def _thread_pool_limit() -> int:
    """The limit that threadpoolctl has set, which the core asks for before it starts threads.

    threadpoolctl knows nothing of our threads, so they follow the pools that it does limit.
    """
    pools = _thread_pools() if "threadpoolctl" in sys.modules else []
    return min((pool.num_threads for pool in pools), default=_UNLIMITED)


@functools.cache
def _thread_pools() -> list[Any]:
    return list(sys.modules["threadpoolctl"].ThreadpoolController().lib_controllers)


_core.set_thread_limit(_thread_pool_limit)


@contextmanager
def showing_progress(run: Run) -> Iterator[Run]:
    """`run`, reporting to a tqdm bar that appears if the work is long."""
    tqdm = import_extra("tqdm.auto", "progress").tqdm
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1.0, delay=0.2, bar_format=layout, miniters=0, desc="pcakit") as bar:

        def progress(number: int, fraction: float) -> None:
            bar.set_description_str(f"pcakit, pass {number}", refresh=False)
            bar.update(fraction - bar.n)

        yield run._replace(progress=progress)
        bar.update(1.0 - bar.n)


def is_integer(value: Any) -> bool:
    return isinstance(value, (int, numbers.Integral)) and not isinstance(value, bool)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice[T](name: str, value: Any, choices: Mapping[Any, T]) -> T:
    if (value is None or isinstance(value, str)) and value in choices:
        return choices[value]
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def probability(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be between 0 and 1, not {value!r}")
    return float(value)


def whole_if_exact(count: float) -> int | float:
    return int(count) if count.is_integer() else count
