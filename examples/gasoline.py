"""Calibration: the octane number of gasoline from its near-infrared spectrum, by PCR and by PLS.

The 60 spectra of 401 wavelengths are those of Kalivas (1997), and come with R's package pls. Save
them with write.csv(pls::gasoline, "gasoline.csv", row.names = FALSE). Without a file, the same
steps run on the diabetes study that ships with scikit-learn.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from pcakit import PCRCV, PLSCV, plot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("csv", type=Path, nargs="?", help="the path of gasoline.csv")
parser.add_argument("--out", type=Path, default=Path("build/gasoline"), help="where the plots go")
args = parser.parse_args()
if args.csv is None:
    from sklearn.datasets import load_diabetes

    X, y = load_diabetes(return_X_y=True, as_frame=True)
    print("No file was given, so this is scikit-learn's diabetes study, and not the spectra.")
elif args.csv.is_file():
    X = pd.read_csv(args.csv)
    y = X.pop("octane")
else:
    parser.error(f"there is no file {args.csv}\n\n{__doc__}")
args.out.mkdir(parents=True, exist_ok=True)


def show(title, result):
    print(f"\n== {title} ==\n{result}")


def side_by_side():
    return plt.subplots(1, 2, figsize=(12, 4.8), layout="constrained")[1]


def save(ax, name):
    ax.figure.savefig(args.out / f"{name}.png")
    plt.close(ax.figure)


# The last sixth of the samples is kept back, to test the finished calibrations on.
cut = len(X) * 5 // 6
X, X_new, y, y_new = X[:cut], X[cut:], y[:cut], y[cut:]

# Each model leaves out every sample in turn, and keeps the fewest components that predict about as
# well as any number does. Spectra are not scaled, since all of their columns have the same unit.
models = {
    "PCR": PCRCV(10, cv="loo", rule="onesigma").fit(X, y),
    "PLS": PLSCV(10, cv="loo", rule="onesigma").fit(X, y),
}
errors = pd.DataFrame({name: model.rmsep_ for name, model in models.items()})
show("Cross-validated error (RMSEP)", errors.rename_axis("components").round(3))
for (name, model), ax in zip(models.items(), side_by_side(), strict=True):
    plot.validation(model, ax=ax).set_title(name)
save(ax, "validation")

# PCR's first components are the largest sources of variation, whether or not they bear on y. Those
# of PLS explain less of X, and more of y.
pcr, pls = models.values()
shares = {"PCR": pcr.pca_.explained_variance_ratio_, "PLS": pls.explained_variance_ratio_}
two = pd.DataFrame(
    {
        name: {"of X": shares[name][:2].sum(), "of y": model.truncate(2).score(X, y)}
        for name, model in models.items()
    }
)
show("The variance that two components explain", two.round(3))

held_out = {name: model.cv_predictions(X, y) for name, model in models.items()}
for (name, model), ax in zip(models.items(), side_by_side(), strict=True):
    ax.scatter(y, held_out[name], s=16, label="held out in turn")
    ax.scatter(y_new, model.predict(X_new), s=24, marker="D", label="new samples")
    ax.axline((y.mean(), y.mean()), slope=1, color="grey", lw=0.8)
    ax.set(title=name, xlabel="Measured", ylabel="Predicted")
    ax.legend()
save(ax, "predictions")

# Which columns matter? An importance above 1 is more than the average.
table = pls.summary().to_frame().iloc[1:, :4].assign(vip=pls.vip_)
show("PLS: the most important columns", table.nlargest(8, "vip").round(3))
left, right = side_by_side()
plot.loadings(pls, kind="loading", variables=None, ax=left)
plot.scores(pls, X, y, ax=right)
save(left, "components")

results = pd.DataFrame(
    {
        "components": model.n_components_,
        "cross-validated": model.rmsep_[model.n_components_],
        "new samples": np.sqrt(np.mean((model.predict(X_new) - y_new) ** 2)),
    }
    for model in models.values()
).set_axis(list(models))
show("The calibrations, and their errors", results.round(3))
limits = pls.predict_interval(X_new)[["mean", "obs_ci_lower", "obs_ci_upper"]]
show("PLS: new samples, with 95% intervals", limits.assign(measured=y_new).head(10).round(2))
print(f"\nThe plots are in {args.out}")
