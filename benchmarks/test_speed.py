"""The headline jobs beside their peers. Answers are asserted; times are only reported."""

import functools
import time

import inputs
import jobs
import numpy as np
import pandas as pd
import pytest
from measure import PAUSE, with_peak_memory
from report import Row

dense = functools.lru_cache(maxsize=1)(inputs.dense)
F32 = np.float32


def forms(name, target, make_job, *shape):
    """The same job in C order, in Fortran order and from a DataFrame."""
    converters = {"": np.asarray, ", F order": np.asfortranarray, ", DataFrame": pd.DataFrame}
    return {
        name + form: (target, lambda convert=convert: make_job(convert(dense(*shape))))
        for form, convert in converters.items()
    }


def pca(k, *shape):
    return lambda: jobs.pca(dense(*shape), k)


def regression(job, *shape):
    return lambda: job(dense(*shape), inputs.target(dense(*shape)))


# Each job's target, as a multiple of the fastest peer's speed, and how to set it up.
JOBS = {
    "PCA all, 303 × 7": (1.5, pca(7, 303, 7)),
    "PCA 10, 5,000 × 50": (2, pca(10, 5000, 50)),
    **forms("PCA 4, 2,000,000 × 16", 6, lambda X: jobs.pca(X, 4), 2_000_000, 16),
    **forms("PCA 10, 1,000,000 × 100", 4, lambda X: jobs.pca(X, 10), 1_000_000, 100),
    "PCA 10, 1,000,000 × 100, scaled DataFrame": (
        10,
        lambda: jobs.pca(pd.DataFrame(dense(1_000_000, 100)), 10, True).beside("scikit-learn"),
    ),
    "PCA 10, 1,000,000 × 100, 50 batches": (
        30,
        lambda: jobs.streamed_pca(dense(1_000_000, 100), 10, 50),
    ),
    "transform 10, 1,000,000 × 100": (2, lambda: jobs.transform(dense(1_000_000, 100), 10)),
    **forms("PCA 10, 1,000,000 × 100 float32", 3.5, lambda X: jobs.pca(X, 10), 1_000_000, 100, F32),
    "PCA 50, 70,000 × 784": (2, pca(50, 70_000, 784)),
    "PCA 50, 70,000 × 784 float32": (1.5, pca(50, 70_000, 784, F32)),
    "PCA 50, 70,000 × 784 uint8": (2, pca(50, 70_000, 784, np.uint8)),
    "PCA 50, 10,000 × 2,000 float32": (2, pca(50, 10_000, 2000, F32)),
    "PCA 256, 100,000 × 1,536 float32": (1.2, pca(256, 100_000, 1536, F32)),
    "PCA all, 2,000 × 500": (1, pca(500, 2000, 500)),
    "PCA 10, 5,000 × 5,000": (4, pca(10, 5000, 5000)),
    "PCA 10, 500 × 50,000": (2, pca(10, 500, 50_000)),
    "PCA 50, sparse 50,000 × 5,000 float32": (
        5,
        lambda: jobs.pca(inputs.counts(50_000, 5000, 0.05), 50),
    ),
    "transform 10, one row of 100": (
        0.5,
        lambda: jobs.transform(dense(1000, 100), 10, dense(1000, 100)[:1]),
    ),
    "least squares, 1,000,000 × 50": (3, regression(jobs.least_squares, 1_000_000, 50)),
    "VIF, 100,000 × 50": (4, lambda: jobs.vif(dense(100_000, 50))),
    "PCR, 10 folds × 20 sizes, 100,000 × 50": (
        1000,
        regression(lambda X, y: jobs.pcr_cv(X, y, 20, 10), 100_000, 50),
    ),
}


@pytest.fixture(scope="module", autouse=True)
def _free_the_input():
    yield
    dense.cache_clear()


@pytest.mark.parametrize("name", JOBS)
def test_job(name, benchmark, rows):
    target, set_up = JOBS[name]
    job = set_up()
    row = Row(name, target, job.work())
    for who, call in job.contenders.items():
        time.sleep(PAUSE)
        answer, row.seconds[who], row.memory[who] = with_peak_memory(call)
        row.errors[who] = job.error(answer)
    assert row.errors["pcakit"] <= job.tolerance

    # pytest-benchmark times pcakit, and the peers take their turns between its rounds.
    repeats = max(1, int(0.1 / row.seconds["pcakit"]))

    def peers_turn():
        row.time_again(job.peers)
        row.time_again({"pcakit": job.ours})

    benchmark.pedantic(lambda: [job.ours() for _ in range(repeats)][-1], setup=peers_turn, rounds=3)
    row.seconds["pcakit"] = min(row.seconds["pcakit"], benchmark.stats["min"] / repeats)
    benchmark.extra_info.update(
        repeats=repeats, seconds=row.seconds, errors=row.errors, memory=row.memory
    )
    rows.append(row)
