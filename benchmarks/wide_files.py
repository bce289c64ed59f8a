"""PCA of sources that are too wide for moments: a dense file of 8 GB, and two Dask arrays."""

import argparse
import os
import tempfile
from pathlib import Path

import h5py
import numpy as np
from measure import best_time, describe_machine, in_a_new_process, resident, with_peak_memory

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
        file.flush()
        os.fsync(file.id.get_vfd_handle())
    return np.linalg.eigvalsh(np.cov(scores.T))[:-11:-1]


class Uncached(h5py.Dataset):
    """Drops rows from the page cache once they are read, as if the file were larger than memory."""

    def read_direct(self, buffer: np.ndarray, rows: slice) -> None:
        super().read_direct(buffer, rows)
        self.forget(rows.start * buffer[0].nbytes, buffer.nbytes)

    def forget(self, first: int, count: int) -> None:
        handle, start = self.file.id.get_vfd_handle(), self.id.get_offset() + first
        os.posix_fadvise(handle, start, count, os.POSIX_FADV_DONTNEED)


def read_and_fit(path: Path, cached: bool) -> tuple[float, pcakit.PCA, float, int]:
    """The time to read the file once into one buffer; a model, its time, and the peak memory."""
    with h5py.File(path) as file:
        X = file["X"] if cached else Uncached(file["X"].id)
        if not cached:
            X.forget(0, X.nbytes)
        buffer, tops = np.ones((BLOCK, COLUMNS), np.float32), range(0, len(X), BLOCK)
        reading = best_time(lambda: [X.read_direct(buffer, np.s_[i : i + BLOCK]) for i in tops], 3)
        buffer = None
        pca, seconds, _ = with_peak_memory(lambda: pcakit.PCA(10, verbose=True).fit(X))
    return reading, pca, seconds, resident("VmHWM")


def dense_file(blocks: int) -> str:
    size = f"{blocks * BLOCK:,} × {COLUMNS:,} float32, {blocks * BLOCK * COLUMNS * 4e-9:.0f} GB"
    lines = [f"| 10 components of HDF5, {size} | s | Passes | One reading, s | Ratio | Peak MB |"]
    lines.append("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        right = write_file(path := Path(folder) / "wide.h5", blocks)
        for name, cached in (("From the page cache", True), ("From the disk", False)):
            reading, pca, seconds, peak = in_a_new_process(read_and_fit, path, cached)
            np.testing.assert_allclose(pca.explained_variance_, right, rtol=1e-4)
            passes = pca.report_.passes
            lines.append(
                f"| {name} | {seconds:.1f} | {passes} | {reading:.2f} | "
                f"{seconds / passes / reading:.2f}× | {peak / 1e6:.0f} |"
            )
    return "\n".join(lines)


def dask_arrays() -> str:
    # Imported here, so that they do not count towards the peak memory of the file's process.
    import dask.array as da
    import inputs
    from scipy import sparse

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
    text = f"{describe_machine()}.\n\n{dense_file(arguments.blocks)}\n\n{dask_arrays()}"
    print(text)
    if arguments.publish:
        report.publish("wide", text)


if __name__ == "__main__":
    main()
