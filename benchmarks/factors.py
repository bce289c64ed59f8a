"""Least squares with factors and clustered errors, beside pyfixest, which must be installed."""

import argparse
import warnings

import numpy as np
import pandas as pd
import pyfixest
from measure import best_time, describe_machine, with_peak_memory

import pcakit

NUMBERS = [f"x{j}" for j in range(10)]


def panel(rows: int, firms: int = 500, months: int = 12) -> pd.DataFrame:
    """Firms of uneven sizes, in random order. The numbers and the noise depend on the firm."""
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(size=firms)
    firm, month = rng.choice(firms, rows, p=sizes / sizes.sum()), rng.integers(months, size=rows)
    effects = rng.standard_normal((firms, 12))
    frame = pd.DataFrame(
        {name: effects[firm, j] + rng.standard_normal(rows) for j, name in enumerate(NUMBERS)}
    )
    noise = effects[firm, 10] * frame["x0"] + rng.standard_normal(rows)
    y = frame.to_numpy() @ np.linspace(-1, 1, 10) + effects[firm, 11] + np.sin(month) + noise
    customer = rng.integers(rows // 20, size=rows)
    return frame.assign(
        firm=pd.Categorical(firm), month=pd.Categorical(month), y=y, customer=customer
    )


def compare(frame: pd.DataFrame, cluster: str) -> str:
    X, y = frame[[*NUMBERS, "firm", "month"]], frame["y"]

    def ours() -> np.ndarray:
        model = pcakit.LinearRegression().fit(X, y)
        summary = model.summary(X, y, "cluster", groups=frame[cluster])
        return np.array([summary.params[NUMBERS], summary.bse[NUMBERS]])

    def theirs() -> np.ndarray:
        # It absorbs the factors, and gives them no errors. Here it counts them as statsmodels does.
        fit = pyfixest.feols(
            f"y ~ {' + '.join(NUMBERS)} | firm + month",
            frame,
            vcov={"CRV1": cluster},
            ssc=pyfixest.ssc(k_fixef="full"),
            copy_data=False,
            store_data=False,
            lean=True,
        )
        return np.array([fit.coef(), fit.se()])

    difference = np.abs(ours() / theirs() - 1).max()
    assert difference < 1e-5, f"the answers differ by {difference:.1e}"
    seconds = np.min([[best_time(call, 0.5) for call in (ours, theirs)] for _ in range(2)], axis=0)
    cells = [
        f"{1e3 * time:,.0f} ms, {with_peak_memory(call)[2] / 1e6:,.0f} MB"
        for call, time in zip((ours, theirs), seconds, strict=True)
    ]
    clusters = f"{frame[cluster].nunique():,} {cluster}s"
    ratio = seconds[1] / seconds[0]
    return f"| {clusters} | {' | '.join(cells)} | {ratio:.1f}× | {difference:.0e} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    data = panel(parser.parse_args().rows)
    warnings.filterwarnings("ignore", module="pyfixest")
    print(f"{describe_machine()}; pyfixest {pyfixest.__version__}\n")
    print("| Clusters | pcakit | pyfixest | Ratio | Largest difference |\n|---|--:|--:|--:|--:|")
    for column in ("firm", "customer"):
        print(compare(data, column), flush=True)
