"""Rotations, the rows' cos² and contributions, supplementary variables, and columns by name."""

import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.datasets import load_wine

from pcakit import PCA, PLS, PLSCV, LinearRegression

WINE = load_wine(as_frame=True)
X, y = WINE.data, WINE.target
ROTATIONS = [None, "varimax", "promax"]


@pytest.fixture
def decathlon(data):
    frame = pd.read_csv(data / "decathlon.csv", index_col=0)
    return frame, PCA(3, scale=True).fit(frame.iloc[:, :10])


def test_decathlon_matches_factominer(data, decathlon):
    expected = json.loads((data / "expected_r_more.json").read_text())["decathlon_supplementary"]
    frame, pca = decathlon
    for kind in ("cos2", "contribution"):
        assert_allclose(pca.scores(frame, kind)[:5], expected[f"row_{kind}_first_five"], rtol=1e-10)
    found = pca.flip("PC1").supplementary(frame, ["Rank", "Points"]).correlations
    assert_allclose(found, expected["rank_points_correlations"], rtol=1e-10)


def test_rotations_of_decathlon_match_psych(decathlon):
    """From R's varimax with eps=1e-15, and from psych::principal, which stops at 1e-5."""
    frame, pca = decathlon
    varimax = pca.loadings("correlation", "varimax").loc["100m"]
    assert_allclose(varimax, [0.76436425, -0.26113636, -0.129514558], atol=1e-6)
    assert_allclose(
        pca.summary("varimax")["variance"], [2.7625826, 2.2297722, 1.4215984], atol=1e-6
    )
    pca.whiten = True
    for ours, theirs in [
        (pca.loadings("pattern", "promax").loc["100m"], [0.738103, -0.203138, -0.097464]),
        (pca.loadings("correlation", "promax").loc["100m"], [0.792086, -0.364068, -0.108981]),
        (pca.summary("promax")["variance"], [2.723330, 2.266267, 1.424357]),
        (pca.scores(frame, rotation="promax").loc["SEBRLE"], [-0.231452, 0.543253, 0.744329]),
    ]:
        assert_allclose(ours, theirs, atol=3e-4)


@pytest.mark.parametrize("rotation", ROTATIONS[1:])
@pytest.mark.parametrize("scale", [True, X.std() ** 0.9])
def test_rotated_tables_agree_with_each_other(rotation, scale):
    pca = PCA(4, scale=scale).fit(X)
    scores, summary = pca.scores(X, rotation=rotation), pca.summary(rotation)
    correlations = pca.loadings("correlation", rotation)
    names = ["RC1", "RC2", "RC3", "RC4"]
    assert list(scores) == list(correlations) == list(summary.index) == names
    assert summary["variance"].is_monotonic_decreasing
    assert_allclose(scores.var(), summary["variance"])
    assert summary["cumulative"].iloc[-1] == pytest.approx(pca.explained_variance_ratio_.sum())
    assert_allclose(correlations, scores.apply(X.corrwith))
    slopes = np.linalg.lstsq(scores / scores.std(), (X - X.mean()) / X.std())[0]
    assert_allclose(pca.loadings("pattern", rotation), slopes.T, atol=1e-12)
    rebuilt = scores @ pca.loadings("weight", rotation).T * pca.scale_ + pca.mean_
    assert_allclose(rebuilt, pca.project(X, range(4)))
    assert np.allclose(scores.corr(), np.eye(4)) == (rotation == "varimax")
    assert_frame_equal(pca.flip([0, 2]).loadings("correlation", rotation), correlations)


@pytest.mark.parametrize("rotation", ROTATIONS)
@pytest.mark.parametrize("center", [True, False])
def test_cos2_and_contributions_are_what_defines_them(rotation, center):
    weights = np.arange(len(X)) % 3
    pca = PCA(3, scale=True, center=center, whiten=True).fit(X, sample_weight=weights)
    rows, axes = (
        ((X - pca.mean_) / pca.scale_).to_numpy(),
        pca.loadings("weight", rotation).to_numpy(),
    )
    cosines = rows @ axes / np.outer(np.linalg.norm(rows, axis=1), np.linalg.norm(axes, axis=0))
    assert_allclose(pca.scores(X, "cos2", rotation), cosines**2, atol=1e-12)
    assert_allclose(weights @ pca.scores(X, "contribution", rotation), 100)


@pytest.mark.parametrize("kind", ["coordinate", "cos2", "contribution"])
def test_every_kind_of_input_gives_the_same_scores(kind):
    pca = PCA(3, scale=True).fit(X)
    expected = pca.scores(X, kind, "promax")
    for rows in (sparse.csr_array(X), pl.from_pandas(X), pa.dataset.dataset(pa.table(X))):
        assert_allclose(pca.scores(rows, kind, "promax"), expected, atol=1e-11)
    assert_allclose(pd.concat(pca.scores([X[:50], X[50:]], kind, "promax")), expected, atol=1e-11)
    lazy = pca.scores(dd.from_pandas(X, 2), kind, "promax")
    assert_frame_equal(lazy.compute(), expected)
    assert_frame_equal(pickle.loads(pickle.dumps(pca)).scores(X, kind, "promax"), expected)
    assert (pca.scores(X.astype("f"), kind, "promax").dtypes == np.float32).all()


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_gaps_factors_and_null_components(rotation):
    holed = X.mask(np.eye(*X.shape, dtype=bool))
    pca = PCA(3, scale=True, missing="impute").fit(holed)
    for kind in ("coordinate", "cos2"):
        assert_frame_equal(
            pca.scores(holed, kind, rotation), pca.scores(pca.impute(holed), kind, rotation)
        )
    dropped = PCA(3, scale=True, missing="drop").fit(holed).scores(holed, "contribution", rotation)
    assert dropped.isna().any(axis=1).sum() == 13
    assert_allclose(dropped.sum(), 100)
    mixed = X.assign(cultivar=y.astype("category"))
    assert_allclose(
        PCA(3, scale=True).fit(mixed).scores(mixed, "contribution", rotation).sum(), 100
    )
    flat = X.iloc[:, :3].assign(twin=X["ash"], constant=5.0)
    pca = PCA(scale=True).fit(flat)
    assert_allclose(pca.scores(flat, "contribution", rotation).sum(), [100, 100, 100, 0, 0])
    assert pca.summary(rotation)["variance"].sum() == pytest.approx(4)


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_one_component_or_none_or_no_variance(rotation):
    assert_allclose(PCA(1).fit(X).scores(X, rotation=rotation), PCA(1).fit_transform(X), atol=1e-9)
    assert PCA(0).fit(X).scores(X, "cos2", rotation).shape == (len(X), 0)
    assert PCA(2).fit(np.ones((5, 3))).summary(rotation)["variance"].tolist() == [0, 0]


def test_supplementary_columns_use_the_rows_in_which_they_have_values():
    pca = PCA(2, scale=True).fit(X)
    scores, size = pca.scores(X), (X["proline"] + 1e13).mask(X.index < 9)
    days = pd.Timestamp("2020") + pd.to_timedelta(X.index, "D")
    plot = ("plot " + (y + 9).astype(str)).mask(X.index > 170)
    extra = pd.DataFrame({"size": size, "day": days, "one": 1, "plot": plot, "first": y == 0})
    correlations, centroids = pca.supplementary(X, extra)
    assert_allclose(correlations.loc["size"], scores.corrwith(size - 1e13))
    assert_allclose(correlations.loc["day"], scores.corrwith(X.index.to_series()))
    assert correlations.loc["one"].isna().all()
    order = ["plot 9", "plot 10", "plot 11"]
    assert centroids.index.get_level_values("level").tolist() == [*order, False, True]
    assert_allclose(centroids[:3], scores.groupby(plot).mean().loc[order])
    whole = X.join(extra)
    for rows, given in (
        (whole, list(extra)),
        (pl.from_pandas(whole), list(extra)),
        (X, pa.table(extra)),
    ):
        found = pca.supplementary(rows, given)
        assert_frame_equal(found.correlations, correlations)
        assert_allclose(found.centroids, centroids)


def test_supplementary_weights_repeat_rows():
    whole = X.assign(w=np.arange(len(X)) % 3, kind=y.astype(str), size=np.sqrt(X.index))
    pca, repeated = PCA(2).fit(X), whole.loc[whole.index.repeat(whole["w"])]
    found = pca.supplementary(whole, ["kind", "size"], sample_weight="w", rotation="varimax")
    expected = pca.supplementary(repeated, ["kind", "size"], rotation="varimax")
    for ours, theirs in zip(found, expected, strict=True):
        assert_frame_equal(ours, theirs)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda pca: pca.scores(X, "size"), ValueError, "kind must be"),
        (lambda pca: pca.summary("oblimin"), ValueError, "rotation must be"),
        (lambda pca: pca.supplementary(X, "size"), ValueError, "not a column"),
        (lambda pca: pca.supplementary(X, y[:5]), ValueError, "178 rows"),
        (lambda pca: pca.supplementary(X, y[::-1]), ValueError, "different indexes"),
        (lambda pca: pca.supplementary(X, 1 / (y + 0.0)), ValueError, "infinity in column"),
        (lambda pca: pca.supplementary(X, y, sample_weight=-y), ValueError, "weight"),
        (lambda pca: pca.supplementary(iter([X]), y), TypeError, "in memory"),
        (
            lambda pca: pca.scores(X.iloc[:, 1:].assign(n=1)),
            ValueError,
            "missing columns: 'alcohol'",
        ),
        (lambda pca: pca.scores(pd.concat([X, X["ash"]], axis=1)), ValueError, "labels repeat"),
    ],
)
def test_bad_input_is_explained(call, error, words):
    with pytest.raises(error, match=words):
        call(PCA(2).fit(X))


CONTAINERS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.table,
    "dataset": lambda frame: pa.dataset.dataset(pa.table(frame)),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_labelled_methods_pick_their_columns_by_name(container):
    own = X.iloc[:, :4].assign(cultivar=y.astype(str).astype("category"))
    whole = CONTAINERS[container](own.assign(note="text", hue=X["hue"]).iloc[:, ::-1])
    pca, ols = PCA(2, scale=True).fit(own), LinearRegression().fit(own, X["hue"])
    for method in (
        pca.scores,
        pca.outliers,
        pca.outlier_contributions,
        pca.reconstruction_error,
        lambda rows: pca.project(rows, 0),
        lambda rows: pca.deflate(rows, 0),
        ols.predict_interval,
        PLS(2).fit(own, X["hue"]).scores,
    ):
        assert_allclose(method(whole).astype(float), method(own).astype(float), atol=1e-10)
    for method in (
        ols.influence,
        lambda rows, y: ols.summary(rows, y, "HC1").bse,
        PLSCV(2).fit(own, X["hue"]).cv_predictions,
    ):
        assert_allclose(method(whole, "hue"), method(own, X["hue"]))


@pytest.mark.parametrize("container", ["pandas", "polars", "arrow"])
def test_impute_leaves_the_other_columns_as_they_were(container):
    holed = X.mask(np.eye(*X.shape, dtype=bool))
    pca, more = PCA(2, missing="impute").fit(holed), {"note": "text", "size": holed["ash"]}
    whole = CONTAINERS[container](holed.assign(**more).iloc[:, ::-1])
    filled = pca.impute(whole)
    assert type(filled) is type(whole)
    filled = filled if container == "pandas" else filled.to_pandas()
    assert_frame_equal(filled, pca.impute(holed).assign(**more).iloc[:, ::-1])


def test_scikit_learns_methods_go_on_refusing():
    pca, ols = PCA(2).fit(X), LinearRegression().fit(X, y)
    for rows, words in ((X.iloc[:, ::-1], "another order"), (X.assign(more=1), "new columns")):
        for method in (pca.transform, pca.score_samples, pca.score, ols.predict):
            with pytest.raises(ValueError, match=words):
                method(rows)


def test_vectors_streams_and_dask_are_picked_by_name_too():
    frame = pd.DataFrame({"vector": list(X.to_numpy()[:, :3]), "hue": X["hue"]})
    pca = PCA(2).fit(frame)
    assert_frame_equal(pca.scores(frame.assign(note="text").iloc[:, ::-1]), pca.scores(frame))
    pca, whole = PCA(2).fit(X), X.assign(note="text").iloc[:, ::-1]
    assert_frame_equal(pca.scores(dd.from_pandas(whole, 2)).compute(), pca.scores(X))
    assert_frame_equal(pd.concat(pca.scores(iter([whole[:9], whole[9:]]))), pca.scores(X))
