"""Forest fires: how many components?

The data is that of Cortez and Morais (2007). Get forestfires.csv from
https://archive.ics.uci.edu/dataset/162/forest+fires

The optional warm-up takes any CSV of two columns with no header, such as the points in
scratch/working_with_data.py of https://github.com/joelgrus/data-science-from-scratch
"""

import argparse
from pathlib import Path

import pandas as pd

from pcakit import PCA, plot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("csv", type=Path, help="the path of forestfires.csv")
parser.add_argument("--points", type=Path, help="the path of the warm-up's points")
parser.add_argument("--out", type=Path, default=Path("build/fires"), help="where the plots go")
parser.add_argument("--solver", default="auto", help="PCA's svd_solver, such as power")
args = parser.parse_args()
if absent := [path for path in (args.csv, args.points) if path and not path.is_file()]:
    parser.error(f"there is no file {absent[0]}\n\n{__doc__}")
args.out.mkdir(parents=True, exist_ok=True)

# Warm-up: find the direction of greatest variance, project onto it, and remove it.
if args.points:
    points = pd.read_csv(args.points, names=["x", "y"])
    line = PCA(1, svd_solver=args.solver).fit(points)
    along, across = line.project(points, "PC1"), line.deflate(points, "PC1")
    print(f"The direction of greatest variance is {line.components_[0].round(5)}.")
    print(f"Variance along it: {along.var().sum():.2f}; left over: {across.var().sum():.2f}\n")
    plot.projection(line, points).figure.savefig(args.out / "projection.png")

# The columns have different units, so they are scaled.
fires = pd.read_csv(args.csv)
X = fires.select_dtypes("number")
pca = PCA(scale=True, svd_solver=args.solver).fit(X)
print(pca.summary().round(4))
plot.scree(pca, threshold=0.9).figure.savefig(args.out / "scree.png")

# A fraction asks for the fewest components that explain more than that share.
enough = PCA(0.9, scale=True, svd_solver=args.solver).fit(X)
scores = enough.scores(X)
print(f"\n90% takes {enough.n_components_} components, so the scores have shape {scores.shape}.")

# Heat and dry fuel drive the first component, and along it summer fires part from the rest.
drivers = enough.top_variables("PC1", 5)
print(f"\nWhat drives PC1:\n{drivers.round(3)}")
summer = fires["month"].isin(["jun", "jul", "aug", "sep"]).rename("June to September")
plot.biplot(enough, X, summer, labels=2).figure.savefig(args.out / "biplot.png")
print(f"\nThe plots are in {args.out}")
