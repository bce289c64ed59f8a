"""PCA of sources that are too wide for moments: a dense file of 8 GB, and two Dask arrays."""

import argparse
import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import dask.array as da
import h5py
import inputs
import numpy as np
from measure import best_time, resident, with_peak_memory
from scipy import sparse

import pcakit

COLUMNS, BLOCK, FACTORS = 50_000, 400, 400


def write_file(path: Path, blocks: int) -> np.ndarray:
    """Rows with variances of 1/i along random axes. Returns the 10 largest of the sample's."""
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.standard_normal((COLUMNS, FACTORS))).Q.T.astype(np.float32)
    scores = rng.standard_normal((blocks * BLOCK, FACTORS), np.float32)
    scores *= np.arange(1, FACTORS + 1, dtype=np.float32) ** -0.5
    with h5py.File(path, "w") as file:
        X = file.create_dataset("X", (len(scores), COLUMNS), np.float32)
        for top in range(0, len(scores), BLOCK):
            X[top : top + BLOCK] = scores[top : top + BLOCK] @ axes + 0.05
    return np.linalg.eigvalsh(np.cov(scores.T))[:-11:-1]


def read_file(path: Path) -> float:
    """The time to read the file once, into one buffer."""
    with h5py.File(path) as file:
        X, buffer = file["X"], np.ones((BLOCK, COLUMNS), np.float32)
        tops = range(0, len(X), BLOCK)
        return best_time(lambda: [X.read_direct(buffer, np.s_[i : i + BLOCK]) for i in tops], 3)


def fit_file(path: Path) -> tuple[pcakit.PCA, float, int]:
    """The model, the time, and the peak of the whole process."""
    with h5py.File(path) as file:
        pca, seconds, _ = with_peak_memory(lambda: pcakit.PCA(10, verbose=True).fit(file["X"]))
    return pca, seconds, resident("VmHWM")


def on_its_own(function: Callable[[Path], Any], path: Path) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, path).result()


def dense_file(blocks: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "wide.h5"
        right, size = write_file(path, blocks), path.stat().st_size
        reading, (pca, seconds, peak) = on_its_own(read_file, path), on_its_own(fit_file, path)
    np.testing.assert_allclose(pca.explained_variance_, right, rtol=1e-4)
    passes = pca.report_.passes
    return (
        f"10 components of an HDF5 file of {size / 1e9:.1f} GB ({blocks * BLOCK:,} × {COLUMNS:,} "
        f"float32, in the page cache) take {seconds:.1f} s and {passes} passes, in a process that "
        f"peaks at {peak / 1e6:.0f} MB. That is {seconds / passes / reading:.2f} times as long as "
        f"reading it so often, at {reading:.2f} s each."
    )


def dask_arrays() -> str:
    genotypes, cells = inputs.genotypes(2000, 200_000), inputs.single_cells(8000, 15_000, 800)
    jobs = [
        ("20 of genotypes, by columns", 20, genotypes, (-1, 20_000)),
        ("20 of genotypes, by rows", 20, genotypes, (250, -1)),
        ("50 of sparse cells, by rows", 50, sparse.csr_matrix(cells), (1000, -1)),
    ]
    lines = ["| Components of a Dask array | Size | s | In memory, s | Passes | Extra MB |"]
    lines.append("|---|---|--:|--:|--:|--:|")
    for name, k, X, chunks in jobs:
        lazy = da.from_array(X, chunks, asarray=False, name=False)
        pca, seconds, memory = with_peak_memory(lambda k=k, lazy=lazy: pcakit.PCA(k).fit(lazy))
        direct, at_hand, _ = with_peak_memory(lambda k=k, X=X: pcakit.PCA(k).fit(X))
        np.testing.assert_allclose(pca.explained_variance_, direct.explained_variance_, rtol=1e-4)
        lines.append(
            f"| {name} | {X.shape[0]:,} × {X.shape[1]:,} | {seconds:.1f} | {at_hand:.1f} | "
            f"{pca.report_.passes} | {memory / 1e6:.0f} |"
        )
    return "\n".join(lines)


def main() -> None:
    import report

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="rewrite these figures in docs/")
    parser.add_argument("--blocks", type=int, default=100, help="the file's size, in 80 MB")
    arguments = parser.parse_args()
    text = f"{dense_file(arguments.blocks)}\n\n{dask_arrays()}"
    print(text)
    if arguments.publish:
        report.publish("wide", text)


if __name__ == "__main__":
    main()
