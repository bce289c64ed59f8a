"""Ten times the rows, a Parquet file of several GB, and the time to import."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import inputs
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import best_time, resident, with_peak_memory

import pcakit

COLUMNS, GROUP, GROUPS = 50, 100_000, 80


def ten_times_the_rows() -> Iterator[str]:
    yield "| Call, on 50 columns | 300,000 rows | 3,000,000 rows |\n|---|--:|--:|"
    X = inputs.dense(3_000_000, COLUMNS)
    y = inputs.target(X)
    calls = {
        "`PCA(10).fit`": lambda n: pcakit.PCA(10).fit(X[:n]),
        "the same, in batches of 10,000": lambda n: pcakit.PCA(10).fit(
            np.split(X[:n], n // 10_000)
        ),
        "`LinearRegression().fit`": lambda n: pcakit.LinearRegression().fit(X[:n], y[:n]),
        "`PCRCV(20).fit`": lambda n: pcakit.PCRCV(20).fit(X[:n], y[:n]),
    }
    for name, call in calls.items():
        cells = []
        for n in (300_000, 3_000_000):
            seconds = best_time(lambda call=call, n=n: call(n), 1)
            memory = with_peak_memory(lambda call=call, n=n: call(n))[2]
            cells.append(f"{1e3 * seconds:.0f} ms, {memory / 1e6:.0f} MB")
        yield f"| {name} | {' | '.join(cells)} |"


def read_parquet(path: Path, fit: bool) -> tuple[float, int, np.ndarray | None]:
    """In a process of its own: the time, the peak of the whole process, and the variances."""

    def work() -> np.ndarray | None:
        batches = pq.ParquetFile(path, pre_buffer=False).iter_batches()
        if fit:
            return pcakit.PCA(10).fit(batches).explained_variance_
        assert sum(len(batch) for batch in batches) == GROUP * GROUPS
        return None

    variances = work()
    return best_time(work), resident("VmHWM"), variances


def large_parquet_file() -> str:
    block = inputs.dense(GROUP, COLUMNS)
    table = pa.table({f"c{j}": block[:, j] for j in range(COLUMNS)})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.parquet"
        with pq.ParquetWriter(path, table.schema, use_dictionary=False) as writer:
            for _ in range(GROUPS):
                writer.write_table(table)
        results = []
        for fit in (False, True):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                results.append(pool.submit(read_parquet, path, fit).result())
        size, ((reading, _, _), (fitting, peak, variances)) = path.stat().st_size, results
    n = GROUP * GROUPS
    right = np.linalg.eigvalsh(np.cov(block.T, ddof=0))[:-11:-1] * n / (n - 1)
    np.testing.assert_allclose(variances, right, rtol=1e-10)
    return (
        f"A Parquet file of {size / 1e9:.1f} GB ({n:,} × {COLUMNS}, in the page cache) takes "
        f"{reading:.1f} s to read and {fitting:.1f} s to read and fit, in a process that peaks at "
        f"{peak / 1e6:.0f} MB."
    )


def import_time() -> str:
    script = (
        "import time, numpy; t = time.perf_counter(); import pcakit; print(time.perf_counter() - t)"
    )
    with tempfile.TemporaryDirectory() as cache:  # compiled, as an installed package is
        env = {**os.environ, "PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        run = [sys.executable, "-c", script]
        best = min(float(subprocess.check_output(run, env=env)) for _ in range(9))
    return f"`import pcakit` takes {1e3 * best:.0f} ms more than `import numpy`."


def main() -> None:
    import report

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="rewrite these figures in docs/")
    publish = parser.parse_args().publish
    text = "\n\n".join(["\n".join(ten_times_the_rows()), large_parquet_file(), import_time()])
    print(text)
    if publish:
        report.publish("scaling", text)


if __name__ == "__main__":
    main()
