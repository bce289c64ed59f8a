"""PLSCV and PCRCV beside ikpls, the fastest cross-validation of PLS. `make bench-cv` runs it."""

import argparse
import contextlib
import functools
import io
from collections.abc import Callable

import inputs
import numpy as np
import threadpoolctl
from ikpls.fast_cross_validation.numpy import PLS as FastPLS
from measure import answer_and_time, describe_machine

from pcakit import PCRCV, PLSCV

SIZES = 20
#: The rows, columns and folds of each job, and whether X is scaled.
JOBS = {
    "10 folds": (100_000, 200, 10, False),
    "10 folds, scaled": (100_000, 200, 10, True),
    "leave one out": (2000, 200, 2000, False),
    "leave one out, scaled": (2000, 200, 2000, True),
}


def by_pcakit(kind: type, X: np.ndarray, y: np.ndarray, folds: int, scale: bool) -> np.ndarray:
    return kind(SIZES, cv=folds, scale=scale).fit(X, y).rmsep_[1:]


def squared_errors(measured: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.square(predicted - measured).sum(axis=(1, 2))


def by_ikpls(jobs: int, X: np.ndarray, y: np.ndarray, folds: int, scale: bool) -> np.ndarray:
    """Its algorithm 2, on cross-products, is the quicker one for every job here."""
    model = FastPLS(algorithm=2, scale_X=scale, scale_Y=False, copy=False)
    labels = np.arange(len(y)) * folds // len(y)
    with contextlib.redirect_stdout(io.StringIO()):
        sums = model.cross_validate(X, y, SIZES, labels, squared_errors, n_jobs=jobs, verbose=0)
    return np.sqrt(sum(sums.values()) / len(y))


@threadpoolctl.threadpool_limits.wrap(1)
def pcr_by_numpy(X: np.ndarray, y: np.ndarray, folds: int, scale: bool) -> np.ndarray:
    """An eigendecomposition in each fold, to check PCRCV by. Threads would only slow it."""
    rows = np.column_stack([X, y])
    rows -= rows.mean(axis=0)
    whole, squares = rows.T @ rows, np.zeros(SIZES)
    for test in np.split(rows, folds):
        count = len(rows) - len(test)
        mean = -test.sum(axis=0) / count
        scatter = whole - test.T @ test - count * np.outer(mean, mean)
        units = np.sqrt(np.diag(scatter)[:-1]) if scale else np.ones(X.shape[1])
        values, vectors = np.linalg.eigh(scatter[:-1, :-1] / np.outer(units, units))
        axes = vectors[:, : -SIZES - 1 : -1] / units[:, None]
        slopes = scatter[-1, :-1] @ axes / values[: -SIZES - 1 : -1]
        new = test - mean
        predictions = np.cumsum(new[:, :-1] @ axes * slopes, axis=1)
        squares += np.square(new[:, -1:] - predictions).sum(axis=0)
    return np.sqrt(squares / len(y))


def row(name: str, rounds: int) -> str:
    n, p, folds, scale = JOBS[name]
    X, y = inputs.curves(n, p)
    contenders: dict[str, Callable[..., np.ndarray]] = {
        "PLSCV": functools.partial(by_pcakit, PLSCV),
        "PCRCV": functools.partial(by_pcakit, PCRCV),
        "ikpls, one process": functools.partial(by_ikpls, 1),
        "ikpls, a process a core": functools.partial(by_ikpls, -1),
    }
    answers, seconds = {}, dict.fromkeys(contenders, np.inf)
    for _ in range(rounds):
        for who, call in contenders.items():
            answers[who], time = answer_and_time(functools.partial(call, X, y, folds, scale), 0.3)
            seconds[who] = min(seconds[who], time)
    peer = min((who for who in seconds if "ikpls" in who), key=seconds.__getitem__)
    checks = {"PLSCV": answers[peer], "PCRCV": pcr_by_numpy(X, y, folds, scale)}
    difference = max(np.abs(answers[who] / checks[who] - 1).max() for who in checks)
    assert difference < 1e-6
    ours = (f"{1e3 * seconds[who]:,.0f} | {seconds[peer] / seconds[who]:.1f}×" for who in checks)
    job = f"{n:,} × {p}, {name}"
    return f"| {job} | {1e3 * seconds[peer]:,.0f} | {' | '.join(ours)} | {difference:.0e} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {list(JOBS)}; by default, all")
    parser.add_argument("--rounds", type=int, default=3, help="the turns that each contender gets")
    args = parser.parse_args()
    print(describe_machine())
    print(f"| {SIZES} sizes | ikpls, ms | PLSCV, ms | Ratio | PCRCV, ms | Ratio | Difference |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in args.jobs or JOBS:
        print(row(name, args.rounds), flush=True)
