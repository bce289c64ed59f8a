"""Loadings, projections and outliers."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import factors
from scipy import sparse
from sklearn.datasets import load_wine

from pcakit import PCA, PCR, LinearRegression


def with_signs_of(values, expected):
    values = np.asarray(values)
    return values * np.sign((values * expected).sum(axis=0))


def test_usarrests_matches_r(data, from_r):
    frame, expected = pd.read_csv(data / "USArrests.csv", index_col=0), from_r["usarrests_scaled"]
    pca = PCA(scale=True).fit(frame)
    assert_allclose(pca.summary()["std"], expected["sdev"], rtol=1e-12)
    assert_allclose(
        with_signs_of(pca.loadings(), expected["rotation"]), expected["rotation"], atol=1e-12
    )

    def criterion(loadings):
        squares = np.square(loadings)
        return (squares / squares.sum(axis=1, keepdims=True)).var(axis=0).sum()

    # R stops when the criterion changes by under 1e-5, short of the maximum.
    theirs = np.array(expected["varimax_of_2_correlation_loadings"])
    ours = PCA(2, scale=True).fit(frame).loadings("correlation", "varimax").to_numpy()
    assert_allclose(with_signs_of(ours, theirs), theirs, atol=1e-3)
    assert criterion(theirs) <= criterion(ours) < criterion(theirs) + 1e-5


@pytest.mark.parametrize(
    ("kind", "key"), [("correlation",) * 2, ("cos2",) * 2, ("contribution", "contribution_percent")]
)
def test_decathlon_matches_factominer(data, from_r, kind, key):
    frame, expected = (
        pd.read_csv(data / "decathlon.csv", index_col=0).iloc[:, :10],
        from_r["decathlon_scaled"],
    )
    pca = PCA(scale=True).fit(frame)
    assert_allclose(pca.explained_variance_, expected["eigenvalues"], rtol=1e-12)
    assert_allclose(
        with_signs_of(pca.loadings(kind).iloc[:, :4], expected[key]), expected[key], atol=1e-11
    )


@pytest.mark.parametrize("scale", [False, True])
def test_loadings_and_labels(scale):
    frame = load_wine(as_frame=True).data.rename(index="wine {}".format)
    pca = PCA(5, scale=scale).fit(frame)
    scores, correlations = pca.scores(frame), pca.loadings("correlation")
    assert scores.index.equals(frame.index)
    assert correlations.index.equals(frame.columns)
    assert_allclose(correlations["PC2"], frame.corrwith(scores["PC2"]))
    assert_allclose(pca.loadings("contribution").sum(), 100)
    assert_allclose(pca.loadings("cos2", "varimax").sum(axis=1), pca.loadings("cos2").sum(axis=1))
    assert pca.top_variables("PC2", 1).index[0] == pca.loadings()["PC2"].abs().idxmax()


def test_changing_the_labels_of_one_result_changes_no_other():
    X = factors(50, 4)
    pca = PCA(2).fit(X)
    for result in (pca.scores, pca.outliers):
        labels = result(X).columns.tolist()
        with contextlib.suppress(ValueError):  # pandas 3 refuses
            result(X).columns.values[0] = "size"
        assert result(X).columns.tolist() == labels


def test_varimax_recovers_a_simple_structure():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.standard_normal((2000, 5)), 3, axis=1) + 0.1 * rng.standard_normal((2000, 15))
    cos2 = PCA(5, scale=True).fit(X).loadings("cos2", "varimax")
    assert (cos2.max(axis=1) > 0.98).all()


@pytest.mark.parametrize("options", [{}, {"scale": True, "whiten": True}])
def test_project_and_deflate(options):
    frame = load_wine(as_frame=True).data
    pca = PCA(**options).fit(frame)
    pd.testing.assert_frame_equal(
        pca.project(frame, [0, "PC3"]) + pca.deflate(frame, [0, 2]), frame
    )
    assert_allclose(pca.deflate(frame, range(13)), 0, atol=1e-10)
    two = PCA(2, **options).fit(frame)
    rebuilt = two.inverse_transform(two.transform(frame))
    assert_allclose(pca.project(frame.to_numpy(), [0, 1]), rebuilt)
    assert_allclose(two.reconstruction_error(frame), np.square(frame - rebuilt).sum(axis=1))
    with pytest.raises(ValueError, match="no component 2"):
        two.project(frame, 2)


def test_contributions_point_at_the_broken_variable():
    frame = pd.DataFrame(factors(300, 40)).add_prefix("sensor ")
    pca = PCA(5, scale=True).fit(frame)
    row = frame.iloc[[7]] + 30 * np.eye(40)[11]
    found = pca.outliers(row)
    assert found.loc[7, "outlier"]
    assert pca.outlier_contributions(row).loc[7].idxmax() == "sensor 11"
    for statistic in ("q", "t2"):
        assert_allclose(pca.outlier_contributions(row, statistic).sum(axis=1), found[statistic])
    assert_allclose(pca.outliers(sparse.csc_array(frame))["q"], pca.outliers(frame)["q"])


def test_rounding_is_never_an_outlier():
    X = factors(100, 3)
    X = np.column_stack([X, X.sum(axis=1)])
    for k in (3, 4):
        found = PCA(k).fit(X).outliers(X)
        assert (found["q"] <= found["q_limit"]).all()
    assert PCA(3).fit(X).outliers(X[:1] + np.array([0, 0, 0, 1e-6]))["outlier"].all()


@pytest.mark.parametrize("model", [PCA(2), PCR(2), LinearRegression()])
def test_printing_keeps_labels_as_text(model):
    frame = pd.DataFrame(factors(50, 3), columns=["<b>bold</b>", "$x$", "a & b"])
    assert str(model) == repr(model)
    summary = model.fit(frame, frame.sum(axis=1).pow(2).rename("<i>")).summary()
    assert "50 rows and 3 columns" in str(model)
    for page in (model._repr_html_(), summary._repr_html_()):
        assert "<b>" not in page
        assert "<i>" not in page
        assert "PC1" in page or "&lt;b&gt;bold" in page
