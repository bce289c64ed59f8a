"""The jobs that people wait for: inputs shaped like real ones, the fastest peer, and a target."""

import dataclasses
from collections.abc import Callable
from typing import Any

import inputs
import jobs
import numpy as np
from jobs import Job

SCALE_HELP = "multiply both sides of the long jobs' inputs by this, to try the code quickly"


@dataclasses.dataclass(frozen=True)
class Input:
    make: Callable[[int, int], Any]
    rows: int
    columns: int


_held: dict[tuple[Input, float], Any] = {}


def free_input() -> None:
    _held.clear()


@dataclasses.dataclass(frozen=True)
class LongJob:
    #: The group and the job within it, for choosing jobs on the command line.
    key: str
    name: str
    #: The speed to reach, as a multiple of the peer's.
    target: float
    input: Input
    make_job: Callable[[Any], Job]

    def set_up(self, scale: float = 1) -> Job:
        """Jobs in a row share their input, which is freed before another is made."""
        source = self.input
        if (source, scale) not in _held:
            free_input()
            shape = (max(30, round(scale * side)) for side in (source.rows, source.columns))
            _held[source, scale] = source.make(*shape)
        return self.make_job(_held[source, scale])


def fitting(k: int, X: Any) -> int:
    """An input that is scaled down may have room for fewer components."""
    return k if k <= min(X.shape) else min(X.shape) // 2


def pca(k: int, peer: str = "NumPy", **options: Any) -> Callable[[Any], Job]:
    return lambda X: jobs.pca(X, fitting(k, X), **options).beside(peer)


def whole_spectrum(X: np.ndarray) -> Job:
    return jobs.pca(X, X.shape[1]).beside("NumPy")


def half_precision(X: np.ndarray) -> Job:
    return pca(128, "NumPy float32")(X.astype(np.float16))


def many_targets(X: np.ndarray) -> Job:
    targets = inputs.noise(len(X), 20 * X.shape[1])
    return jobs.least_squares(X, targets, slow_peers=False).beside("normal equations")


def double_embeddings(n: int, p: int) -> np.ndarray:
    return inputs.embeddings(n, p, np.float64)


CELLS = Input(lambda n, p: inputs.single_cells(n, p, 0.165 * p), 100_000, 2000)
GENES = Input(lambda n, p: inputs.single_cells(n, p, 0.1 * p), 20_000, 15_000)
GENOTYPES = Input(inputs.genotypes, 2000, 100_000)
EMBEDDINGS = Input(inputs.embeddings, 200_000, 768)

JOBS = [
    LongJob(
        "cells-plain", "PCA 50, single cells, 100,000 × 2,000", 3, CELLS, pca(50, "dense blocks")
    ),
    LongJob(
        "cells-scaled",
        "PCA 50, single cells, scaled",
        3,
        CELLS,
        pca(50, "dense blocks", scale=True),
    ),
    LongJob(
        "cells-batches",
        "PCA 50, single cells, batches of 10,000",
        2.5,
        CELLS,
        pca(50, "dense blocks", batch=10_000),
    ),
    LongJob(
        "genes",
        "PCA 50, single cells, 20,000 × 15,000",
        7,
        GENES,
        lambda X: jobs.large_sparse_pca(X, fitting(50, X)),
    ),
    LongJob(
        "text",
        "PCA 100, TF-IDF, 60,000 × 50,000",
        3,
        Input(inputs.tf_idf, 60_000, 50_000),
        lambda X: jobs.text_pca(X, fitting(100, X)),
    ),
    LongJob(
        "genotypes-plain",
        "PCA 20, genotypes, 2,000 × 100,000 int8",
        4,
        GENOTYPES,
        pca(20, "NumPy float32"),
    ),
    LongJob(
        "genotypes-scaled",
        "PCA 20, genotypes, scaled",
        2.5,
        GENOTYPES,
        pca(20, "NumPy float32", scale=True),
    ),
    LongJob(
        "embeddings-128", "PCA 128, embeddings, 200,000 × 768 float32", 2, EMBEDDINGS, pca(128)
    ),
    LongJob("embeddings-384", "PCA 384, embeddings", 1.5, EMBEDDINGS, pca(384)),
    LongJob("embeddings-all", "PCA all, embeddings", 1.3, EMBEDDINGS, whole_spectrum),
    LongJob(
        "embeddings-batches-4096",
        "PCA 128, embeddings, batches of 4,096",
        1.3,
        EMBEDDINGS,
        pca(128, batch=4096),
    ),
    LongJob(
        "embeddings-batches-256",
        "PCA 128, embeddings, batches of 256",
        1,
        EMBEDDINGS,
        pca(128, batch=256),
    ),
    LongJob("embeddings-float16", "PCA 128, embeddings, float16", 3, EMBEDDINGS, half_precision),
    LongJob(
        "embeddings-transform",
        "transform 256, embeddings",
        1,
        EMBEDDINGS,
        lambda X: jobs.transform(X, fitting(256, X)).beside("NumPy"),
    ),
    LongJob(
        "spectra-float64",
        "PCA all, 6,000 × 2,000",
        1.3,
        Input(double_embeddings, 6000, 2000),
        whole_spectrum,
    ),
    LongJob(
        "spectra-float32",
        "PCA all, 6,000 × 2,000 float32",
        1.3,
        Input(inputs.embeddings, 6000, 2000),
        whole_spectrum,
    ),
    LongJob(
        "spectra-4096",
        "PCA all, 10,000 × 4,096 float32",
        1.3,
        Input(inputs.embeddings, 10_000, 4096),
        whole_spectrum,
    ),
    LongJob(
        "regressions-targets",
        "least squares, 5,000 × 200, 4,000 targets",
        1.3,
        Input(double_embeddings, 5000, 200),
        many_targets,
    ),
    LongJob(
        "regressions-loo",
        "PCR, leave one out × 20 sizes, 400 × 2,000",
        10,
        Input(inputs.curves, 400, 2000),
        lambda data: jobs.pcr_leave_one_out(*data, 20),
    ),
]
