"""Time, memory, and the machine's limits."""

import ctypes
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import threadpoolctl

from pcakit import _core

#: Idle BLAS threads spin for about 0.1 s, and would take a core from the next contender.
PAUSE = 0.2


def best_time(call: Callable[[], Any], budget: float = 0.3, pause: float = PAUSE) -> float:
    """The best of as many calls as fit in `budget` seconds, after a pause."""
    time.sleep(pause)
    best, deadline = np.inf, time.perf_counter() + budget
    while best == np.inf or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
    return best


def answer_and_time(call: Callable[[], Any], budget: float = 0) -> tuple[Any, float]:
    """As `best_time`, with the first call's answer. A call that outlasts `budget` is made once."""
    time.sleep(PAUSE)
    start = time.perf_counter()
    answer = call()
    seconds = time.perf_counter() - start
    return answer, min(seconds, best_time(call, budget, 0)) if seconds < budget else seconds


def resident(field: str) -> int:
    """VmRSS or VmHWM, in bytes."""
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def with_peak_memory(call: Callable[[], Any]) -> tuple[Any, float, int]:
    """The result, the time, and how far resident memory rose during the call."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = resident("VmRSS"), time.perf_counter()
    result = call()
    return result, time.perf_counter() - start, resident("VmHWM") - before


def in_a_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result, from a process whose peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def machine_limits() -> tuple[float, float]:
    """Float64 multiply-adds a second in BLAS, and bytes a second read from memory."""
    square, threads = np.ones((3000, 3000)), _core.default_threads()
    arithmetic = 3000**3 / best_time(lambda: square @ square, 2)
    parts = np.split(np.ones(threads << 26), threads)
    with ThreadPoolExecutor(threads) as pool:
        reading = best_time(lambda: list(pool.map(np.max, parts)), 1)
    return arithmetic, (threads << 29) / reading


def describe_machine() -> str:
    model = re.findall(r"model name\s+: (.*)", Path("/proc/cpuinfo").read_text())
    kernels = {
        f"OpenBLAS {pool['version']} ({pool['architecture']} kernels)"
        for pool in threadpoolctl.threadpool_info()
        if pool["internal_api"] == "openblas" and "numpy" in pool["filepath"]
    }
    threads = _core.default_threads()
    return (
        f"{''.join(model[:1])}, {threads} thread{'s' * (threads > 1)}; pcakit's "
        f"{_core.instruction_set()} build; NumPy {np.__version__} on {', '.join(kernels)}"
    )
