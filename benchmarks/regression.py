"""Robust errors, influence and large sparse least squares, beside their peers.

`python benchmarks/regression.py` runs every group, and its arguments choose some of them.
"""

import argparse
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import inputs
import numpy as np
import statsmodels.api as sm
from measure import answer_and_time, describe_machine, with_peak_memory
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsmr

import pcakit

Row = tuple[str, ...]
#: LSMR's tolerances. They leave it about the same error as pcakit, which the table shows.
LSMR_TOLERANCE = 3e-13


def inference(scale: float) -> Iterator[Row]:
    """The fit and then each statistic, on 1,000,000 × 20 in F order, as in a DataFrame."""
    n, rng = round(1e6 * scale), np.random.default_rng(0)
    X = np.asfortranarray(rng.standard_normal((n, 20)) + 3)
    y = inputs.target(X)
    design = sm.add_constant(X)
    jobs: dict[str, tuple[str, dict[str, Any]]] = {
        "HC3": ("HC3", {}),
        "500 clusters": ("cluster", {"groups": rng.integers(0, 500, n)}),
        f"{n // 5:,} clusters": ("cluster", {"groups": rng.permutation(n) // 5}),
        "HAC, 10 lags": ("HAC", {"maxlags": 10}),
    }

    def errors(kind: str, extra: dict[str, Any]) -> Any:
        return pcakit.LinearRegression().fit(X, y).summary(X, y, kind, **extra).bse

    def their_errors(kind: str, extra: dict[str, Any]) -> Any:
        return sm.OLS(y, design).fit(cov_type=kind, cov_kwds=extra).bse

    def compare(name: str, ours: Callable[[], Any], theirs: Callable[[], Any]) -> Row:
        memory = with_peak_memory(ours)[2]
        (found, seconds), (expected, peer) = answer_and_time(ours, 0.5), answer_and_time(theirs)
        difference = np.abs(np.asarray(found) / expected - 1).max()
        assert difference < 1e-6
        times = f"{seconds:.3f}", f"statsmodels {peer:.2f}", f"{peer / seconds:.0f}×"
        return name, *times, f"{memory / 1e6:.0f}", f"differ by {difference:.0e}"

    for name, job in jobs.items():
        yield compare(name, functools.partial(errors, *job), functools.partial(their_errors, *job))
    yield compare(
        "influence",
        lambda: pcakit.LinearRegression().fit(X, y).influence(X, y)["leverage"],
        lambda: sm.OLS(y, design).fit().get_influence().hat_matrix_diag,
    )


def by_lsmr(X: sparse.csr_array, y: np.ndarray, scaled: bool) -> np.ndarray:
    """The coefficients, with X centred implicitly. `scaled` gives its columns length 1 as well."""
    mean, units = X.mean(axis=0), np.ones(X.shape[1])
    if scaled:
        squares = X.power(2).sum(axis=0) - X.shape[0] * mean**2
        units = 1 / np.sqrt(np.where(squares > 0, squares, 1))
    centred = LinearOperator(
        X.shape,
        matvec=lambda v: X @ (units * v) - (mean * units * v).sum(),
        rmatvec=lambda u: units * (X.T @ u - mean * u.sum()),
    )
    tolerances = {"atol": LSMR_TOLERANCE, "btol": LSMR_TOLERANCE, "conlim": 0}
    return units * lsmr(centred, y - y.mean(), maxiter=10**6, **tolerances)[0]


def iterative(name: str, X: sparse.csr_array, scaled: bool) -> Row:
    """The error is the gradient of the centred columns of length 1, for a y of length 1."""
    rng = np.random.default_rng(1)
    signal = X @ rng.standard_normal(X.shape[1])
    name += f", {X.shape[0]:,} × {X.shape[1]:,}"
    y = signal + signal.std() * rng.standard_normal(len(signal))

    def ours() -> np.ndarray:
        return pcakit.LinearRegression(solver="iterative").fit(X, y).coef_

    def error(coefficients: np.ndarray) -> float:
        residuals = y - X @ coefficients
        lengths = np.sqrt(X.power(2).sum(axis=0) - len(y) * X.mean(axis=0) ** 2)
        gradient = (X.T @ (residuals - residuals.mean()))[lengths > 0] / lengths[lengths > 0]
        return float(np.linalg.norm(gradient) / np.linalg.norm(y - y.mean()))

    _, seconds, memory = with_peak_memory(ours)
    found, again = answer_and_time(ours, 1)
    expected, peer = answer_and_time(lambda: by_lsmr(X, y, scaled), 1)
    seconds = min(seconds, again)
    assert error(found) < 1e-10
    times = f"{seconds:.3f}", f"{'scaled ' * scaled}LSMR {peer:.2f}", f"{peer / seconds:.1f}×"
    return name, *times, f"{memory / 1e6:.0f}", f"{error(found):.0e} / {error(expected):.0e}"


def even(scale: float) -> Iterator[Row]:
    n, p = round(200_000 * scale), round(60_000 * scale)
    for entries in (10, 50):
        X = sparse.random_array((n, p), density=entries / p, format="csr", rng=0)
        yield iterative(f"{entries} entries a row, spread evenly", X, False)


def text(scale: float) -> Iterator[Row]:
    """LSMR gets columns of length 1, without which it takes many times as long."""
    X = inputs.tf_idf(round(200_000 * scale), round(60_000 * scale))
    yield iterative("TF-IDF", sparse.csr_array(X), True)


def dependent(scale: float) -> Iterator[Row]:
    """Every column is dependent, and only unscaled LSMR gives the shortest solution."""
    X = inputs.tf_idf(round(20_000 * scale), round(100_000 * scale))
    yield iterative("TF-IDF, wide", sparse.csr_array(X), False)
    n, workers, firms = (round(size * scale) for size in (500_000, 50_000, 10_000))
    rng = np.random.default_rng(0)
    worker = rng.integers(workers, size=n)
    firm = np.where(rng.random(n) < 0.2, rng.integers(firms, size=n), worker % firms)
    levels = [sparse.eye_array(code.max() + 1, format="csr")[code] for code in (worker, firm)]
    yield iterative("Indicators of workers and firms", sparse.hstack(levels, "csr"), False)


GROUPS = {"inference": inference, "even": even, "text": text, "dependent": dependent}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="group", help=", ".join(GROUPS))
    parser.add_argument("--scale", type=float, default=1, help="multiply the sizes by this")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pcakit.CollinearityWarning)
    print(f"{describe_machine()}.\n")
    print("| Job | pcakit, s | Peer, s | Ratio | pcakit's extra MB | Error: pcakit / peer |")
    print("|---|--:|---|--:|--:|---|")
    for group in arguments.groups or GROUPS:
        for row in GROUPS[group](arguments.scale):
            print(f"| {' | '.join(row)} |", flush=True)
