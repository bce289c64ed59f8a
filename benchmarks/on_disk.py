"""50 components of 1,300,000 single cells in an h5ad file: backed, on a cluster, and by scanpy."""

import argparse
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import anndata
import h5py
import numpy as np
from measure import describe_machine, in_a_new_process, resident
from scipy import sparse

import pcakit

DISTINCT, REPEATS, GENES, READS, COMPONENTS = 25_000, 52, 2000, 207, 50
#: The rows in each of Dask's chunks.
CHUNK = 100_000

#: What a job was, its variances, its time, and the peak memory of its processes together.
type Result = tuple[str, np.ndarray, float, int]


def write_cells(path: Path) -> None:
    """The same cells over and over, in other orders, so that the right answer is cheap to find."""
    import inputs

    cells, rng = inputs.single_cells(DISTINCT, GENES, READS), np.random.default_rng(1)
    X = sparse.vstack([cells[rng.permutation(DISTINCT)] for _ in range(REPEATS)], format="csr")
    covariance = np.cov(cells.toarray().T, ddof=0) * X.shape[0] / (X.shape[0] - 1)
    variances = np.linalg.eigvalsh(covariance)[::-1][:COMPONENTS]
    anndata.AnnData(sparse.csr_matrix(X), uns={"variances": variances}).write_h5ad(path)


def lazy_cells(path: Path) -> anndata.AnnData:
    with h5py.File(path) as file:
        return anndata.AnnData(anndata.experimental.read_elem_lazy(file["X"], (CHUNK, GENES)))


def backed(path: Path) -> Iterator[Result]:
    start = time.perf_counter()
    cells = anndata.read_h5ad(path, backed="r")
    pca = pcakit.PCA(COMPONENTS, verbose=True).fit(cells)
    variances = pca.explained_variance_
    yield "pcakit, backed", variances, time.perf_counter() - start, resident("VmHWM")
    scores = pca.transform(cells)
    seconds, peak = time.perf_counter() - start, resident("VmHWM")
    yield "the same, and the scores", scores.var(axis=0, ddof=1, dtype=float), seconds, peak


def on_a_cluster(path: Path) -> Iterator[Result]:
    from distributed import Client

    def fit(name: str) -> Result:
        start = time.perf_counter()
        variances = pcakit.PCA(COMPONENTS).fit(lazy_cells(path)).explained_variance_
        seconds = time.perf_counter() - start
        workers = sum(client.run(resident, "VmHWM").values())
        return name, variances, seconds, resident("VmHWM") + workers

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        yield (whole := fit("pcakit, on two Dask workers"))
        victim = min(client.run(os.getpid).values())
        threading.Timer(whole[2] / 2, os.kill, (victim, signal.SIGKILL)).start()
        result = fit("the same, with one killed half way")
        assert victim not in client.run(os.getpid).values()
        yield result


def with_scanpy(path: Path) -> Iterator[Result]:
    import dask.array as da
    import scanpy

    few = da.from_array(sparse.csr_matrix(np.eye(9, dtype=np.float32)), (3, -1), asarray=False)
    scanpy.pp.pca(anndata.AnnData(few), 2, svd_solver="covariance_eigh")  # compiles its kernels
    start = time.perf_counter()
    cells = lazy_cells(path)
    scanpy.pp.pca(cells, COMPONENTS, svd_solver="covariance_eigh")
    variances = cells.uns["pca"]["variance"]
    yield "scanpy, on Dask's threads", variances, time.perf_counter() - start, resident("VmHWM")
    scores = cells.obsm["X_pca"].compute()
    seconds, peak = time.perf_counter() - start, resident("VmHWM")
    yield "the same, and the scores", scores.var(axis=0, ddof=1, dtype=float), seconds, peak


JOBS = {"backed": backed, "cluster": on_a_cluster, "scanpy": with_scanpy}


def table(folder: Path, scanpy: str | None) -> str:
    """Runs each job in a process of its own, so that the peak memory is that job's."""
    if not (path := folder / "cells.h5ad").exists():
        in_a_new_process(write_cells, path)
    with h5py.File(path) as file:
        right, entries = file["uns/variances"][:], len(file["X/data"])
    size = f"{DISTINCT * REPEATS:,} × {GENES:,}, with {entries / 1e6:.0f} million entries"
    lines = [f"| {COMPONENTS} components of {size} | s | Peak MB | Error |", "|---|--:|--:|--:|"]
    pythons = {"backed": sys.executable, "cluster": sys.executable, "scanpy": scanpy}
    environment = os.environ | {"PYTHONPATH": str(Path(pcakit.__file__).parents[1])}
    for job in filter(pythons.get, JOBS):
        command = [pythons[job], __file__, folder, "--job", job]
        results = json.loads(subprocess.check_output(command, env=environment))
        for name, variances, seconds, peak in results:
            error = np.abs(variances / right - 1).max()
            assert job == "scanpy" or error < 1e-4
            lines.append(f"| {name} | {seconds:.1f} | {peak / 1e6:,.0f} | {error:.0e} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the file of 1.8 GB is, or is to be kept")
    parser.add_argument("--scanpy", metavar="PYTHON", help="an interpreter that has scanpy")
    parser.add_argument("--job", choices=JOBS, help="run only this job, and print JSON")
    parser.add_argument("--publish", action="store_true", help="rewrite these figures in docs/")
    options = parser.parse_args()
    if options.job:
        results = list(JOBS[options.job](options.folder / "cells.h5ad"))
        return print(json.dumps(results, default=np.ndarray.tolist))
    print(text := f"{describe_machine()}.\n\n{table(options.folder, options.scanpy)}")
    if options.publish:
        import report

        report.publish("cells", text)


if __name__ == "__main__":
    main()
