"""Random cases that nothing was tuned to, sorted by their ratio to the fastest peer."""

import argparse
import contextlib
import dataclasses
import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from typing import Any

import inputs
import jobs
import numpy as np
import pandas as pd
import peers
import report
import statsmodels.api as sm
import threadpoolctl
from jobs import Job
from measure import best_time, describe_machine
from scipy import sparse
from sklearn import decomposition, linear_model

import pcakit

MOST_CELLS = 4e7


@dataclasses.dataclass
class Case:
    X: Any
    y: np.ndarray
    k: int
    description: str


def log_uniform(rng: np.random.Generator, low: float, high: float) -> int:
    return round(float(np.exp(rng.uniform(np.log(low), np.log(high)))))


def draw_case(rng: np.random.Generator, tall: bool, ordinary: bool) -> Case:
    """`tall` has at least ten rows for each column; `ordinary` is dense and of full rank."""
    while True:
        n, p = log_uniform(rng, 10, 1e7), log_uniform(rng, 2, 1e5)
        if n * p <= MOST_CELLS and n * p * min(n, p) < 4e10 and (n >= 10 * p or not tall):
            break
    seed, k = int(rng.integers(1 << 30)), log_uniform(rng, 1, min(n, p))
    dtype = rng.choice(["float64", "float32", "uint8"], p=[0.5, 0.35, 0.15])
    form = rng.choice(
        ["C", "F", "strided", "frame", "CSR", "CSC"], p=[0.35, 0.2, 0.1, 0.2, 0.1, 0.05]
    )
    twist = rng.choice(
        ["", "flat", "large mean", "constant", "dependent"], p=[0.4, 0.2, 0.14, 0.13, 0.13]
    )
    if form in ("CSR", "CSC") and not ordinary and min(n, p) >= 50:
        X = inputs.counts(n, p, 0.05, "float32" if dtype == "float32" else "float64", seed)
        X, k = sparse.csc_array(X) if form == "CSC" else X, min(k, min(n, p) // 4)
        return Case(X, inputs.target(X), k, f"{n:,} × {p:,} {X.dtype} {form}")

    X = inputs.dense(n, p, dtype, seed, flat=twist == "flat")
    if twist == "large mean" and dtype != "uint8":
        X += 1000
    elif twist == "constant" and not ordinary:
        X[:, ::5] = 1
    elif twist == "dependent" and not ordinary:
        X[:, -1] = X[:, 0]
    elif twist != "flat":
        twist = ""
    y = inputs.target(X - X[0].astype(float))
    converters = {
        "F": np.asfortranarray,
        "frame": pd.DataFrame,
        "strided": lambda X: np.repeat(X, 2, 0)[::2],
    }
    form = form if form in converters else "C"
    X = converters.get(form, np.asarray)(X)
    return Case(X, y, k, f"{n:,} × {p:,} {dtype} {form} {twist}".strip())


def fit_transform(c: Case) -> Job:
    def variances(scores: np.ndarray) -> Callable[[], np.ndarray]:
        return lambda: scores.var(axis=0, ddof=1, dtype=float)  # after the clock has stopped

    def by_hand() -> np.ndarray:
        _, axes, mean = peers.numpy_pca(np.asarray(c.X), c.k)
        return np.asarray(c.X) @ axes.T - mean @ axes.T

    job = jobs.pca(c.X, c.k)
    contenders = {"scikit-learn": lambda: variances(decomposition.PCA(c.k).fit_transform(c.X))}
    if "NumPy" in job.peers:
        contenders["NumPy"] = lambda: variances(by_hand())
    return dataclasses.replace(
        job, ours=lambda: variances(pcakit.PCA(c.k).fit_transform(c.X)), peers=contenders
    )


def inverse_transform(c: Case) -> Job:
    ours, theirs = jobs.fitted_pair(c.X, c.k)
    scores = ours.transform(c.X)

    def by_hand() -> np.ndarray:
        rows = scores @ theirs.components_
        rows += theirs.mean_
        return rows

    right = scores.astype(float) @ ours._model.components + ours._model.mean
    contenders = {"NumPy": by_hand, "scikit-learn": lambda: theirs.inverse_transform(scores)}
    return Job(
        lambda: ours.inverse_transform(scores),
        contenders,
        right,
        1e-5 if jobs.is_single(c.X) else 1e-9,
    )


def predict(c: Case) -> Job:
    ours, theirs = pcakit.LinearRegression().fit(c.X, c.y), linear_model.LinearRegression()
    theirs.coef_, theirs.intercept_ = ours.coef_.copy(), ours.intercept_
    contenders = {
        "NumPy": lambda: np.asarray(c.X) @ theirs.coef_ + theirs.intercept_,
        "scikit-learn": lambda: theirs.predict(c.X),
    }
    right = jobs.centred(c.X) @ ours._model.coefficients[0] + c.y.mean()
    return Job(lambda: ours.predict(c.X), contenders, right, 1e-5 if jobs.is_single(c.X) else 1e-9)


def summary(c: Case) -> Job:
    def theirs() -> np.ndarray:
        fit = sm.OLS(c.y, sm.add_constant(jobs.doubles(c.X))).fit()
        return np.column_stack([fit.bse, fit.pvalues])[1:, 0]

    def ours() -> np.ndarray:
        fit = pcakit.LinearRegression().fit(c.X, c.y).summary()
        return np.column_stack([fit.bse, fit.pvalues])[1:, 0]

    right = sm.OLS(c.y, sm.add_constant(jobs.centred(c.X))).fit().bse[1:]
    return Job(ours, {"statsmodels": theirs}, right, 1e-9)


def outliers(c: Case) -> Job:
    ours, theirs = jobs.fitted_pair(c.X, c.k)

    def by_hand(X: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
        rest = X - mean
        scores = rest @ axes.T
        rest -= scores @ axes
        t2 = np.einsum("ij,ij,j->i", scores, scores, 1 / theirs.explained_variance_)
        return pd.DataFrame({"t2": t2, "q": np.einsum("ij,ij->i", rest, rest)})["t2"]

    right = np.asarray(by_hand(jobs.doubles(c.X), ours._model.mean, ours._model.components))
    contenders = {"NumPy": lambda: by_hand(np.asarray(c.X), theirs.mean_, theirs.components_)}
    return Job(lambda: ours.outliers(c.X)["t2"], contenders, right, 1e-5)


def save_and_load(c: Case) -> Job:
    ours, theirs = jobs.fitted_pair(c.X, c.k)
    path = os.path.join(tempfile.gettempdir(), f"pcakit-sweep-{os.getpid()}")

    def pickled() -> np.ndarray:
        with open(path + ".draft", "wb") as file:  # as durable and atomic as save()
            pickle.dump(theirs, file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(path + ".draft", path)
        with open(path, "rb") as file:
            return pickle.load(file).components_

    return Job(
        lambda: ours.save(path) or pcakit.load(path).components_,
        {"pickle": pickled},
        ours.components_,
        0,
    )


def importing() -> Job:
    def exit_code(module: str) -> Callable[[], int]:
        return lambda: 1 + subprocess.run([sys.executable, "-c", f"import {module}"]).returncode

    return Job(
        exit_code("pcakit"), {"scikit-learn": exit_code("sklearn.decomposition")}, np.ones(1), 0
    )


# Each call: how often it is drawn, whether its data must be tall and ordinary, and its job.
CALLS: dict[str, tuple[int, bool, bool, Callable[[Case], Job]]] = {
    "fit": (10, False, False, lambda c: jobs.pca(c.X, c.k)),
    "partial_fit": (1, True, True, lambda c: jobs.streamed_pca(np.asarray(c.X), c.k, 5)),
    "fit_transform": (3, False, False, fit_transform),
    "transform": (3, False, False, lambda c: jobs.transform(c.X, c.k)),
    "inverse_transform": (2, False, True, inverse_transform),
    "least squares": (3, True, False, lambda c: jobs.least_squares(c.X, c.y, False)),
    "predict": (1, True, True, predict),
    "summary": (1, True, True, summary),
    "outliers": (1, True, True, outliers),
    "vif": (2, True, True, lambda c: jobs.vif(c.X, False)),
    "PCRCV": (1, True, True, lambda c: jobs.pcr_cv(c.X[:20_000], c.y[:20_000], min(c.k, 5), 5)),
    "save and load": (1, False, True, save_and_load),
}


def race(name: str, job: Job) -> tuple[report.Row, float]:
    """The times, and the ratio to the fastest peer that is as accurate as pcakit promises to be."""
    row, calls = report.Row(name), {"pcakit": job.ours, **job.peers}
    for who, call in calls.items():
        with contextlib.suppress(
            *([] if who == "pcakit" else [np.linalg.LinAlgError, RuntimeError])
        ):
            answer = call()
            row.errors[who] = job.error(answer() if callable(answer) else answer)
            row.seconds[who] = best_time(call, 0.1)
    # A busy moment could decide a close race, either way. So both sides take more turns.
    for _ in range(2):
        for who in ("pcakit", row.fastest_peer) if 1 / 1.5 < row.ratio < 1.5 else ():
            row.seconds[who] = min(row.seconds[who], best_time(calls[who], 0.1))
    if row.errors["pcakit"] > job.tolerance:
        raise AssertionError(f"{name}: the answer is off by {row.errors['pcakit']:.1e}")
    right = [row.seconds[who] for who in job.peers if row.errors.get(who, 1) <= job.tolerance]
    return row, min(right, default=np.inf) / row.seconds["pcakit"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=4, help="of 29 cases each")
    parser.add_argument("--only", help="one call")
    parser.add_argument("--publish", action="store_true", help="rewrite the sweep's table in docs/")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    all_threads = pcakit._core.default_threads()

    calls = [call for call, (times, *_) in CALLS.items() for _ in range(times)] * options.rounds
    results = [] if options.only else [("import", *race("import", importing()))]
    for number, call in enumerate(calls):
        if options.only not in (None, call):
            continue
        rng = np.random.default_rng([options.seed, number])
        _, tall, ordinary, make_job = CALLS[call]
        case, threads = draw_case(rng, tall, ordinary), 1 if rng.random() < 0.25 else None
        os.environ["OMP_NUM_THREADS"] = str(threads or all_threads)
        name = f"{call}, k={case.k}, {case.description}{', 1 thread' if threads else ''}"
        print(f"{number + 1}/{len(calls)}: {name}", file=sys.stderr)
        with threadpoolctl.threadpool_limits(threads):
            results.append((call, *race(name, make_job(case))))
    os.environ["OMP_NUM_THREADS"] = str(all_threads)

    for _, row, fair in sorted(results, key=lambda result: -result[1].ratio):
        wrong = f" (wrong; {fair:.2f}× a right one)" if fair != row.ratio else ""
        print(
            f"{row.ratio:7.2f}× {1e3 * row.seconds['pcakit']:9.3f} ms  {row.name}; "
            f"{row.fastest_peer}{wrong}"
        )
    lines = [
        "| Call | Cases | Geometric mean | Worst | Slower than an accurate peer | By over 10% |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for call in [*dict.fromkeys(result[0] for result in results), "all"]:
        ratios, fair = np.array([(r.ratio, f) for c, r, f in results if call in (c, "all")]).T
        mean = np.exp(np.log(ratios).mean())
        lines.append(
            f"| {call} | {len(ratios)} | {mean:.2f}× | {ratios.min():.2f}× | {(fair < 1).sum()} "
            f"| {(fair < 0.9).sum()} |"
        )
    text = f"Seed {options.seed}.\n\n" + "\n".join(lines)
    print(f"\n{describe_machine()}. {text}")
    if options.publish:
        report.publish("sweep", text)


if __name__ == "__main__":
    main()
