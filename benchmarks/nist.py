"""The correct digits of each library's defaults on NIST's regressions, for docs/accuracy.md."""

import argparse
import runpy
import warnings
from pathlib import Path

import numpy as np
import report
import statsmodels.api as sm
from scipy import linalg
from sklearn import linear_model

import pcakit

reference = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "reference.py"))


def coefficients(X: np.ndarray, y: np.ndarray, intercept: bool) -> dict[str, np.ndarray]:
    def of(library: object) -> np.ndarray:
        model = library.LinearRegression(fit_intercept=intercept).fit(X, y)
        return np.r_[[model.intercept_] * intercept, model.coef_]

    design = sm.add_constant(X) if intercept else X
    return {
        "Exact arithmetic": reference["exact_least_squares"](X, y, intercept),
        "pcakit": of(pcakit),
        "NumPy": np.linalg.lstsq(design, y, rcond=None)[0],
        "SciPy": linalg.lstsq(design, y)[0],
        "scikit-learn": of(linear_model),
        "statsmodels": sm.OLS(y, design).fit().params,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NIST's .dat files")
    parser.add_argument("--publish", action="store_true", help="rewrite the table in docs/")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    lines = []
    for path in sorted(p for p in options.folder.glob("*.dat") if "NumAcc" not in p.name):
        X, y, intercept, certified, _ = reference["read_nist"](path)
        fits = coefficients(X, y, intercept)
        cells = [f"{max(0, reference['digits'](fit, certified)):.1f}" for fit in fits.values()]
        lines.append(f"| {path.stem} | {' | '.join(cells)} |")
    text = "\n".join([f"| Problem | {' | '.join(fits)} |", "|---|" + "--:|" * len(fits), *lines])
    print(text)
    if options.publish:
        report.publish("nist", text, report.PAGE.with_name("accuracy.md"))


if __name__ == "__main__":
    main()
