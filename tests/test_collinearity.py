import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import columns, factors, signs
from sklearn.datasets import load_breast_cancer

from pcakit import collinearity, drop_collinear, gvif, vif

a, b, c = signs()


def by_regression(X, intercept=True):
    X = X - intercept * X.mean(axis=0)
    residuals = [
        np.linalg.lstsq(np.delete(X, j, 1), X[:, j], rcond=None)[1][0] for j in range(X.shape[1])
    ]
    return np.square(X).sum(axis=0) / residuals


@pytest.mark.parametrize("center", [True, False])
def test_vif_is_one_regression_for_each_column(center):
    frame = load_breast_cancer(as_frame=True).data
    factors = vif(frame, center=center)
    assert factors.index.equals(frame.columns)
    assert_allclose(
        factors, by_regression(frame.to_numpy() / frame.std().to_numpy(), center), rtol=1e-10
    )


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (columns(a, a + 2.0**-30 * b), [2.0**60, 2.0**60]),
        (columns(a, a, b), [np.inf, np.inf, 1]),
        (columns(a, b) + 10, [1, 1]),
        ((columns(a, b) + 10) * 1e-11, [1, 1]),
        (columns(a * 1e200, (a + b) * 1e-200), [2, 2]),
        (columns(a, 0.1, b), [1, np.nan, 1]),
        (columns(a), [1]),
        (factors(4, 6), [np.inf] * 6),
    ],
)
def test_hard_cases(X, expected):
    assert_allclose(vif(X), expected, rtol=1e-10)


def test_gvif_matches_car(data, from_r):
    frame = pd.read_csv(data / "Duncan.csv", index_col=0).drop(columns="prestige")
    frame, expected = pd.get_dummies(frame, drop_first=True), from_r["duncan_gvif"]
    table = gvif(frame, {"type": ["type_prof", "type_wc"]}).loc[expected["terms"]]
    for column in table:
        assert_allclose(table[column], expected[column], rtol=1e-12)


def test_gvif_of_dependent_or_overlapping_terms():
    X = columns(a, b, a + b, c)
    assert gvif(X, {"pair": [0, 1]})["gvif"].tolist() == pytest.approx([np.inf, np.inf, 1])
    with pytest.raises(ValueError, match="two terms"):
        gvif(X, {"one": [0, 1], "two": [1, 2]})


def test_belsley():
    X = factors(100, 4)
    design = np.column_stack([np.ones(100), X])
    _, singular, axes = np.linalg.svd(design / np.linalg.norm(design, axis=0))
    shares = np.square(axes / singular[:, None])
    table = collinearity(X)
    assert list(table) == ["condition_index", "const", 0, 1, 2, 3]
    assert_allclose(table, np.column_stack([singular[0] / singular, shares / shares.sum(axis=0)]))
    exact = collinearity(columns(a, b, 2 * a), center=True)
    assert_allclose(exact.iloc[-1], [np.inf, 1, 0, 1], atol=1e-12)


def test_drop_collinear_equals_the_loop_and_reads_once():
    frame = load_breast_cancer(as_frame=True).data
    kept = list(frame)
    while (factors := pd.Series(by_regression(frame[kept].to_numpy()), kept)).max() > 5:
        kept.remove(factors.idxmax())
    frame = frame.assign(copy=frame[kept[0]], constant=1)
    assert drop_collinear(iter([frame[:200], frame[200:]])) == kept
