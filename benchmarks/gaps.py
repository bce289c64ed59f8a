"""PCA of data with gaps: the time, and the error in the gaps, beside other libraries.

`speed` times generated tables, and `tables` hides cells of public ones. For missMDA, the PATH must
have an Rscript with that package.
"""

import argparse
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from measure import answer_and_time, describe_machine, with_peak_memory
from sklearn import datasets
from statsmodels.multivariate.pca import PCA as StatsmodelsPCA

import pcakit

MISSMDA = """
files <- commandArgs(TRUE)
for (file in files) {
  X <- as.matrix(read.csv(file, header = FALSE))
  for (k in as.integer(strsplit(Sys.getenv("RANKS"), ",")[[1]])) {
    seconds <- system.time(filled <- missMDA::imputePCA(X, ncp = k)$completeObs)[["elapsed"]]
    writeBin(c(seconds, t(filled)), paste0(file, ".", k))
  }
}
"""


def missmda(tables: list[np.ndarray], ranks: list[int]) -> list[list[tuple[np.ndarray, float]]]:
    """For each table and rank, the filled table and the time that imputePCA took."""
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{i}.csv" for i in range(len(tables))]
        for file, X in zip(files, tables, strict=True):
            pd.DataFrame(X).to_csv(file, header=False, index=False)
        Path(folder, "fill.R").write_text(MISSMDA)
        setting = f"RANKS={','.join(map(str, ranks))}"
        subprocess.run(["env", setting, "Rscript", f"{folder}/fill.R", *files], check=True)
        saved = [[np.fromfile(f"{file}.{k}") for k in ranks] for file in files]
    return [
        [(numbers[1:].reshape(X.shape), numbers[0]) for numbers in each]
        for X, each in zip(tables, saved, strict=True)
    ]


def fill_em(X: np.ndarray, k: int) -> np.ndarray:
    fit = StatsmodelsPCA(X, k, missing="fill-em", method="eig" if len(X) > X.shape[1] else "svd")
    return np.where(np.isnan(X), fit.projection, X)


def gap_error(filled: np.ndarray, complete: np.ndarray, gaps: np.ndarray) -> float:
    """The root mean square, in each column's standard deviations."""
    return float(np.sqrt(np.mean(((filled - complete) / complete.std(axis=0))[gaps] ** 2)))


def subspace_error(axes: np.ndarray, complete: np.ndarray) -> float:
    """The sine of the largest angle to the axes of the complete, standardised table."""
    exact = np.linalg.svd(standardised(complete), full_matrices=False)[2][: len(axes)]
    return float(np.linalg.norm(axes - axes @ exact.T @ exact, 2))


def standardised(X: np.ndarray) -> np.ndarray:
    return (X - X.mean(axis=0)) / X.std(axis=0)


def factor_table(rng: np.random.Generator) -> np.ndarray:
    """Thirty factors with variances of 1/i, and uneven noise."""
    loadings = rng.normal(size=(30, 100)) / np.sqrt(np.arange(1, 31))[:, None]
    noise = rng.uniform(0.3, 1, 100) * rng.normal(size=(50_000, 100))
    return rng.normal(size=(50_000, 30)) @ loadings + noise + 10


def genotypes(rng: np.random.Generator) -> np.ndarray:
    """Allele counts from five populations."""
    shares = np.clip(rng.uniform(0.1, 0.9, 10_000) + rng.normal(0, 0.08, (5, 10_000)), 0.05, 0.95)
    return rng.binomial(2, shares[rng.integers(5, size=500)]).astype(np.int8)


JOBS: dict[str, tuple[Callable[[np.random.Generator], np.ndarray], float]] = {
    "tall": (factor_table, 0.1),
    "wide": (genotypes, 0.02),
}


def speed(job: str, peer: str) -> None:
    make, share = JOBS[job]
    rng = np.random.default_rng(0)
    complete = make(rng)
    gaps = rng.random(complete.shape) < share
    X = np.where(gaps, np.nan, complete)
    given = X if complete.dtype.kind == "f" else np.ma.array(complete, mask=gaps)
    pca = pcakit.PCA(10, scale=True, missing="impute")
    memory = with_peak_memory(lambda: pca.fit(given))[2]
    fit = answer_and_time(lambda: pca.fit(given), 1)[1]
    ours, seconds = answer_and_time(lambda: pca.fit(given).impute(given), 1)
    theirs, their_seconds = (
        missmda([X], [10])[0][0] if peer == "missMDA" else answer_and_time(lambda: fill_em(X, 10))
    )
    errors = [gap_error(np.asarray(filled), complete, gaps) for filled in (ours, theirs)]
    assert errors[0] <= 1.001 * errors[1], errors
    print(
        f"{complete.shape} {complete.dtype}, {share:.0%} gaps: fit {fit:.3f} s in "
        f"{pca.report_.passes} passes and {memory / 1e6:.0f} MB; with impute {seconds:.3f} s; "
        f"{peer} {their_seconds:.1f} s, {their_seconds / seconds:.0f}×; "
        f"errors {errors[0]:.3f} and {errors[1]:.3f}"
    )


def public_tables(folder: Path) -> dict[str, np.ndarray]:
    def read(name: str, **options: object) -> np.ndarray:
        frame = pd.read_csv(folder / name, **options).select_dtypes("number")
        return frame.replace(-200, np.nan).dropna(how="all", axis=1).dropna().to_numpy(float)

    return {
        "Air quality": read("AirQualityUCI.csv", sep=";", decimal=","),
        "Breast cancer": datasets.load_breast_cancer().data,
        "Decathlon": read("decathlon.csv")[:, :10],
        "Gasoline": read("gasoline.csv")[:, 1:],
        "Heart": read("Heart.csv", index_col=0),
        "Hitters": read("Hitters.csv"),
        "Red wine": read("winequality-red.csv", sep=";"),
    }


def tables(folder: Path) -> None:
    """Each peer gets the best of three ranks, for each of the two errors."""
    rng, ranks = np.random.default_rng(0), [2, 3, 5]
    cases = [
        (name, complete, share, rng.random(complete.shape) < share)
        for name, complete in public_tables(folder).items()
        for share in (0.1, 0.3)
    ]
    hidden = [np.where(gaps, np.nan, complete) for _, complete, _, gaps in cases]
    for (name, complete, share, gaps), X, of_r in zip(
        cases, hidden, missmda(hidden, ranks), strict=True
    ):
        pca = pcakit.PCA(2, scale=True, missing="impute").fit(X)
        errors = [gap_error(pca.impute(X), complete, gaps)]
        angles = [subspace_error(pca.components_, complete)]
        for fills in ([filled for filled, _ in of_r], [fill_em(X, k) for k in ranks]):
            axes = (np.linalg.svd(standardised(F), full_matrices=False)[2][:2] for F in fills)
            errors.append(min(gap_error(filled, complete, gaps) for filled in fills))
            angles.append(min(subspace_error(each, complete) for each in axes))
        cells = [" / ".join(f"{value:.3f}" for value in values) for values in (errors, angles)]
        print(f"| {name}, {X.shape[0]:,} × {X.shape[1]} | {share:.0%} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    timing = commands.add_parser("speed")
    timing.add_argument("job", choices=JOBS)
    timing.add_argument("peer", choices=["fill-em", "missMDA"])
    commands.add_parser("tables").add_argument("folder", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(describe_machine())
    speed(options.job, options.peer) if options.command == "speed" else tables(options.folder)


if __name__ == "__main__":
    main()
