"""Draws the sweep's random inputs."""

import dataclasses
from typing import Any

import inputs
import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse

Span = tuple[float, float]

#: The peers of the general cases make several float64 copies, so these stay small.
MOST_GENERAL_CELLS = 4e7


@dataclasses.dataclass
class Case:
    X: Any
    k: int
    description: str
    y: Any = None
    scale: bool = False
    batch: int | None = None


def log_uniform(rng: Generator, low: float, high: float) -> int:
    return round(float(np.exp(rng.uniform(np.log(low), np.log(high)))))


def draw_seed(rng: Generator) -> int:
    return int(rng.integers(1 << 30))


def draw_shape(
    rng: Generator, rows: Span, columns: Span, cells: Span, tall: float = 0, side: float = 1000
) -> tuple[int, int]:
    """At least `tall` rows for each column, and no more products than most cells × `side`."""
    for _ in range(100_000):
        n, p = log_uniform(rng, *rows), log_uniform(rng, *columns)
        if cells[0] <= n * p <= cells[1] and n * p * min(n, p) < side * cells[1] and n >= tall * p:
            return n, p
    raise ValueError(f"no shape has {cells[0]:g} to {cells[1]:g} cells")


def general(rng: Generator, cells: float, tall: bool = False, ordinary: bool = False) -> Case:
    """`tall` has at least ten rows for each column; `ordinary` is dense and of full rank."""
    n, p = draw_shape(rng, (10, 1e7), (2, 1e5), (0, min(cells, MOST_GENERAL_CELLS)), 10 * tall)
    seed, k = draw_seed(rng), log_uniform(rng, 1, min(n, p))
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
        return Case(X, k, f"{n:,} × {p:,} {X.dtype} {form}", inputs.target(X))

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
    return Case(X, k, f"{n:,} × {p:,} {dtype} {form} {twist}".strip(), y)


def large(cells: float, dtype: str = "float32") -> Span:
    """The sizes of a realistic case. Peers work on any type but float32 in twice the memory."""
    return cells / 100, cells if dtype == "float32" else min(cells, 5e8)


def realistic(rng: Generator, X: Any, kind: str, ks: Span, scaled: float, by_rows: bool) -> Case:
    """Draw the order in memory, the number of components, and with this chance, scaling."""
    by_rows = by_rows or rng.random() < 0.6
    if sparse.issparse(X):
        X, form = (X, "CSR") if by_rows else (X.tocsc(), "CSC")
    else:
        X, form = (X, "C") if by_rows else (np.asfortranarray(X), "F")
    most = min(X.shape) // (4 if sparse.issparse(X) else 1)
    k, scale = min(log_uniform(rng, *ks), most), bool(rng.random() < scaled)
    description = f"{X.shape[0]:,} × {X.shape[1]:,} {kind} {X.dtype} {form}{' scaled' * scale}"
    return Case(X, k, description, scale=scale)


def single_cells(rng: Generator, cells: float, streamed: bool = False) -> Case:
    genes, tall = ((50, 2500), 4) if streamed else ((200, 30_000), 0)
    n, p = draw_shape(rng, (300, 2e6), genes, large(cells), tall, side=np.inf)
    X = inputs.single_cells(n, p, p * rng.uniform(0.03, 0.3), draw_seed(rng))
    X = X.astype(float) if rng.random() < 0.25 else X
    return realistic(rng, X, "cells", (10, 100), 0.35, streamed)


def tf_idf(rng: Generator, cells: float) -> Case:
    n, p = draw_shape(rng, (300, 5e5), (300, 2e5), large(cells), side=np.inf)
    X = inputs.tf_idf(n, p, log_uniform(rng, 20, 300), draw_seed(rng))
    X = X.astype(np.float32) if rng.random() < 0.3 else X
    return realistic(rng, X, "TF-IDF", (10, 200), 0, False)


def genotypes(rng: Generator, cells: float) -> Case:
    n, p = draw_shape(rng, (100, 5000), (500, 1e6), large(cells, "int8"))
    return realistic(rng, inputs.genotypes(n, p, draw_seed(rng)), "genotypes", (2, 40), 0.5, False)


def embeddings(rng: Generator, cells: float, streamed: bool = False) -> Case:
    dtype = rng.choice(["float32", "float16", "float64"], p=[0.6, 0.2, 0.2])
    n, p = draw_shape(rng, (500, 5e6), (64, 4096), large(cells, dtype), 4 if streamed else 1.5)
    X = inputs.embeddings(n, p, dtype, draw_seed(rng))
    # A draw past p means all components.
    return realistic(rng, X, "embeddings", (8, 2 * p), 0.1, streamed)


def stream(rng: Generator, cells: float) -> Case:
    case = (embeddings if rng.random() < 0.6 else single_cells)(rng, cells, streamed=True)
    case.batch = log_uniform(rng, 200, min(50_000, max(200, case.X.shape[0] / 2)))
    case.description += f", batches of {case.batch:,}"
    return case


def many_targets(rng: Generator, cells: float) -> Case:
    """The cells are those of the targets, of which the reference makes several copies."""
    cells = min(cells, 1e8)
    n, targets = draw_shape(rng, (200, 2e5), (10, 10_000), large(cells), side=np.inf)
    p, dtype = log_uniform(rng, 5, min(500, n / 4, cells / n)), rng.choice(["float64", "float32"])
    order = rng.choice(["C", "F"])
    X = np.asarray(inputs.embeddings(n, p, dtype, draw_seed(rng)), order=order)
    Y = np.asarray(inputs.noise(n, targets, draw_seed(rng)), dtype, order=order)
    return Case(X, p, f"{n:,} × {p:,} {dtype} {order}, {targets:,} targets", Y)
