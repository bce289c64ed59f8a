"""A PCA of every 4 × 4 patch of two photographs, timed beside scikit-learn's. `make demo` runs it.

The photographs ship with scikit-learn. They are by danielbuechele and vultilion, under CC BY 2.0.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, decomposition

import pcakit

SIDE, COMPONENTS = 4, 10
COLOURS = ("red", "green", "blue")


def patches(step):
    """One row for each patch and one column for each colour of each pixel; and each row's photo."""
    blocks = {}
    for name, file in (("temple", "china.jpg"), ("flower", "flower.jpg")):
        photo = datasets.load_sample_image(file)
        windows = np.lib.stride_tricks.sliding_window_view(photo, (SIDE, SIDE), axis=(0, 1))
        blocks[name] = windows[::step, ::step].reshape(-1, len(COLOURS) * SIDE**2)
    photos = pd.Series(np.repeat(list(blocks), [len(b) for b in blocks.values()]), name="photo")
    return np.concatenate(list(blocks.values()), dtype=float), photos


def race(models, X, rounds):
    """Each model's best time. They take turns, so that a busy spell hits both alike."""
    best = dict.fromkeys(models, np.inf)
    for _ in range(rounds):
        for name, model in models.items():
            time.sleep(0.2)  # BLAS threads spin for a while after a call, and would take a core
            start = time.perf_counter()
            model.fit(X)
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def save_plots(X, photos, folder):
    columns = [f"{colour} {i}" for colour in COLOURS for i in range(1, SIDE**2 + 1)]
    frame = pd.DataFrame(X, columns=columns, copy=False)
    pca = pcakit.PCA(COMPONENTS).fit(frame)
    # The pixels of one colour point almost the same way, so one arrow stands for each.
    arrows = [f"{colour} 1" for colour in COLOURS]
    plots = {
        "scree": pcakit.plot.scree(pca, log=True),
        "biplot": pcakit.plot.biplot(pca, frame, photos, variables=arrows),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, ax in plots.items():
        ax.figure.set_size_inches(5.6, 4.2)
        ax.figure.savefig(folder / f"{name}.png")
        print(f"Saved {folder / name}.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/demo"), help="where the plots go")
    parser.add_argument("--step", type=int, default=1, help="pixels from one patch to the next")
    parser.add_argument("--rounds", type=int, default=5, help="how many times each fit is timed")
    args = parser.parse_args()
    if min(args.step, args.rounds) < 1:
        parser.error("--step and --rounds must be at least 1")

    X, photos = patches(args.step)
    print(f"PCA of {len(X):,} patches of two photographs, with {X.shape[1]} values each\n")
    ours, theirs = pcakit.PCA(COMPONENTS), decomposition.PCA(COMPONENTS, random_state=0)
    times = race({"pcakit": ours, "scikit-learn": theirs}, X, args.rounds)
    print(ours.summary().round(4))

    report = ours.report_
    print(f"\nTime to fit, best of {args.rounds}:")
    for name, seconds in times.items():
        print(f"  {name:13}{1000 * seconds:8.1f} ms")
    ratio = times["scikit-learn"] / times["pcakit"]
    print(f"pcakit is {ratio:.1f}× as fast ({report.instruction_set}, threads: {report.threads}).")
    gap = np.abs(ours.explained_variance_ / theirs.explained_variance_ - 1).max()
    cosines = np.abs((ours.components_ * theirs.components_).sum(axis=1))
    if not (gap < 1e-6 and cosines.min() > 1 - 1e-6):
        raise SystemExit(f"The answers differ: variances by {gap:.0e}, cosines {cosines}")
    print(f"The answers agree: the same axes, and variances within {gap:.0e} of each other.\n")
    save_plots(X, photos, args.out)


if __name__ == "__main__":
    main()
