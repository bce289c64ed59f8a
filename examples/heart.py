"""Heart disease: from collinearity to principal-component regression, and a model of every column.

The data is the Cleveland study of Janosi, Steinbrunn, Pfisterer and Detrano, in the form used by
"An Introduction to Statistical Learning". Get it from https://www.statlearning.com/s/Heart.csv
"""

import argparse
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import pcakit
from pcakit import PCA, PCR, LinearRegression, plot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("csv", type=Path, help="the path of Heart.csv")
parser.add_argument("--out", type=Path, default=Path("build/heart"), help="where the plots go")
parser.add_argument("--solver", default="auto", help="PCA's svd_solver, such as power")
args = parser.parse_args()
if not args.csv.is_file():
    parser.error(f"there is no file {args.csv}\n\n{__doc__}")
args.out.mkdir(parents=True, exist_ok=True)


def show(title, result):
    print(f"\n== {title} ==\n{result}")


def side_by_side():
    return plt.subplots(1, 2, figsize=(12, 4.8), layout="constrained")[1]


def save(ax, name):
    ax.figure.savefig(args.out / f"{name}.png")
    plt.close(ax.figure)


heart = pd.read_csv(args.csv)
X = heart[["Age", "RestBP", "Chol", "MaxHR", "Sex", "Oldpeak", "Slope"]]
y = heart["AHD"] == "Yes"

# Least squares, and what a repeated column does to it: the two copies share the slope.
on_age = LinearRegression().fit(X[["Age"]], y)
show("Disease on age", on_age.summary())
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always", pcakit.CollinearityWarning)
    on_age_twice = LinearRegression().fit(X[["Age", "Age"]], y)
show("Disease on age, twice", f"{on_age_twice}\nWarning: {caught[0].message}")

# How collinear are the seven columns? Hardly. Without centring, their means make them look so.
correlations = pcakit.corr(X)
show("Correlations", correlations.round(2))
least_squares = LinearRegression().fit(X, y)
show("Disease on all seven", least_squares.summary())
factors = pd.DataFrame({"centred": pcakit.vif(X), "uncentred": pcakit.vif(X, center=False)})
show("Variance inflation factors", factors.round(3))
save(plot.vif(X), "vif")

# Unscaled, the first component is little more than Chol, the column with the largest variance.
unscaled = PCA(svd_solver=args.solver).fit(X)
scaled = PCA(scale=True, svd_solver=args.solver).fit(X)
show("PCA, unscaled", unscaled.summary())
show("PCA, scaled", scaled.summary())
both = pd.concat({"unscaled": unscaled.loadings(), "scaled": scaled.loadings()}, axis=1)
show("Loadings", both.round(2).to_string())
left, right = side_by_side()
plot.loadings(unscaled, ax=left).set_title("Unscaled")
plot.loadings(scaled, ax=right).set_title("Scaled")
save(left, "loadings")
left, right = side_by_side()
plot.scree(unscaled, ax=left)
plot.scree(unscaled, log=True, ax=right)
save(left, "scree")

# Regression on components. The intercept on the score is not the one in the original units.
save(plot.scores(PCR(2).fit(X, y), X, heart["AHD"], boundary=0.5), "scores")
on_one = PCR(1).fit(X, y)
show("PCR on one component: on the score", on_one.summary().components.params)
show("PCR on one component: in the original units", on_one.summary().params)

# With all seven components, scaled or not, PCR is least squares.
paths = {"Unscaled": PCR().fit(X, y), "Scaled": PCR(scale=True).fit(X, y)}
for (title, pcr), ax in zip(paths.items(), side_by_side(), strict=True):
    plot.coefficient_path(pcr, standardize=True, ax=ax).set_title(title)
save(ax, "paths")


def by_hand(rest):
    """Find the top direction, project it out and repeat: the directions, and what is left."""
    total, steps = rest.var().sum(), []
    for _ in rest.columns:
        top = PCA(1, svd_solver=args.solver).fit(rest)
        rest = top.deflate(rest, "PC1")
        steps.append([*top.components_[0], 1 - rest.var().sum() / total])
    return pd.DataFrame(steps, columns=[*rest.columns, "removed"]), rest


two, three = X[["Age", "MaxHR"]], X[["Age", "MaxHR", "RestBP"]]
manual = [by_hand(two), by_hand(three)]
for steps, _ in manual:
    show(f"By hand, on {len(steps)} columns", steps)
save(plot.projection(PCA().fit(two), two), "projection")
plot.deflation_3d(PCA().fit(three), three).write_html(args.out / "deflation.html")

rebuilt = unscaled.project(X, "PC1")
show("Rebuilt from the first component alone", rebuilt.head().round(1))

# The whole file: the highest heart rate on every other column. The three columns of text become
# factors, and six rows have a gap.
raw = pd.read_csv(args.csv, index_col=0)
raw = raw.astype({"ChestPain": "category", "Thal": "category", "AHD": "category"})
everything = LinearRegression(missing="drop").fit(raw, "MaxHR")
summary = everything.summary(raw, "MaxHR")
show("Heart rate on every other column", summary)
show("Each term, given the others", summary.anova().round(4))
show("Generalised VIF", pcakit.gvif(raw.drop(columns="MaxHR"), missing="drop").round(3))
errors = {"classical": summary.bse, "HC3": everything.summary(raw, "MaxHR", "HC3").bse}
show("Standard errors, if the variances differ", pd.DataFrame(errors).round(3))
influence = everything.influence(raw, "MaxHR")
show("The most influential rows", influence.nlargest(5, "cooks").round(3))
save(plot.diagnostics(everything, raw, "MaxHR")[0, 0], "diagnostics")

print(f"\nThe plots are in {args.out}")
