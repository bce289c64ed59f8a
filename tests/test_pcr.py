"""PCR and its cross-validation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from reference import columns, regression
from scipy import sparse
from sklearn import decomposition, linear_model, model_selection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pcakit import PCR, PCRCV, CollinearityWarning, LinearRegression


def pipeline(k, scale):
    steps = (
        StandardScaler(with_std=scale),
        decomposition.PCA(k, svd_solver="full"),
        linear_model.LinearRegression(),
    )
    return make_pipeline(*steps)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("shape", [(100, 8), (30, 100), (40, 700)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_path_is_a_pipeline_for_each_size(scale, shape, form):
    X, y = regression(*shape)
    model = PCR(4, scale=scale).fit(form(X), y)
    for k in range(1, 5):
        expected = pipeline(k, scale).fit(X, y).predict(X)
        assert_allclose(
            X @ model.coef_path_[k - 1] + model.intercept_path_[k - 1], expected, atol=1e-7
        )
    assert_allclose(model.predict(form(X)), expected, atol=1e-7)
    assert_allclose(model.summary().rsquared, model.score(X, y))


@pytest.mark.parametrize("scale", [False, True])
def test_all_components_are_least_squares(scale):
    X, y = regression()
    X, weights = X * np.logspace(-4, 4, 5), np.linspace(0.5, 2, 200)
    ours, theirs = PCR(scale=scale).fit(X, y, weights), LinearRegression().fit(X, y, weights)
    for cov_type in ("nonrobust", "HC3"):
        summaries = [m.summary(X, y, cov_type, sample_weight=weights) for m in (ours, theirs)]
        assert_allclose(*(s.to_frame() for s in summaries), rtol=1e-7)
        assert_allclose(*([s.fvalue, s.aic] for s in summaries), rtol=1e-7)


@pytest.mark.parametrize("shape", [(5, 12), (8, 600)])
def test_null_components_add_nothing(shape):
    X, y = regression(*shape)
    model = PCR().fit(X, y)
    assert (model.n_components_, model.rank_) == (shape[0], shape[0] - 1)
    assert_allclose(model.coef_, np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ y, atol=1e-11)


def test_summary_of_components_and_of_variables():
    X, y = regression()
    model = PCR(2, scale=True).fit(X, y)
    theirs = sm.OLS(y, sm.add_constant(model.pca_.scores(X))).fit()
    summary = model.summary()
    pd.testing.assert_series_equal(summary.components.params, theirs.params)
    pd.testing.assert_series_equal(summary.components.bse, theirs.bse)
    back = model.pca_.components_ / model.pca_.scale_
    assert_allclose(
        summary.cov_params().iloc[1:, 1:], back.T @ theirs.cov_params().iloc[1:, 1:] @ back
    )
    assert_allclose([summary.fvalue, summary.aic], [theirs.fvalue, theirs.aic])
    assert "PC2" in str(summary)


@pytest.mark.parametrize("shape", [(60, 6), (30, 600)])
def test_several_targets_and_missing_values(shape):
    X, y = regression(*shape)
    Y = columns(y, y**2)
    X[3, 2] = Y[7, 1] = np.nan
    model = PCR(3, missing="drop").fit(X, Y)
    complete = PCR(3).fit(np.delete(X, [3, 7], 0), np.delete(Y[:, 1], [3, 7]))
    assert model.report_.rows_dropped == 2
    assert_allclose(model.coef_path_[:, 1], complete.coef_path_, atol=1e-8)
    chosen = PCRCV(3, cv=4, missing="drop").fit(X, Y)
    assert_allclose(
        chosen.rmsep_, PCRCV(3, cv=4).fit(np.delete(X, [3, 7], 0), np.delete(Y, [3, 7], 0)).rmsep_
    )
    for estimator in (PCR(3), PCRCV(3, cv=4)):
        with pytest.raises(ValueError, match=r"y has a missing value .* column 1, first at row 7"):
            estimator.fit(np.nan_to_num(X), Y)


def r_case(data, name):
    if name == "gasoline":
        frame = pd.read_csv(data / "gasoline.csv")
        return frame.drop(columns="octane"), frame["octane"]
    if name == "hitters":
        frame = pd.get_dummies(
            pd.read_csv(data / "Hitters.csv", index_col=0).dropna(), drop_first=True, prefix_sep=""
        )
        return frame, frame["Salary"]
    frame = pd.read_csv(data / "Heart.csv")
    return frame, frame["AHD"] == "Yes"


@pytest.mark.parametrize("name", ["heart", "gasoline", "hitters"])
def test_matches_r(data, from_r, name):
    expected, (X, y) = from_r[f"{name}_pcr"], r_case(data, name)
    X = X[expected.get("columns", X.columns)]
    model = PCR(expected["n_components"], scale=expected["scale"]).fit(X, y)
    assert_allclose(model.coef_, expected["coef"], rtol=1e-8)
    assert_allclose(model.intercept_, expected["intercept"], rtol=1e-9)

    rmsep, cv = (
        expected["rmsep_from_1_component"],
        "loo" if expected["folds"] == "LOO" else expected["folds"],
    )
    chosen = PCRCV(len(rmsep), scale=expected["scale"], cv=cv, rule="onesigma").fit(X, y)
    assert_allclose(chosen.rmsep_[1:], rmsep, rtol=1e-8)
    assert chosen.n_components_ == expected["one_sigma"]
    if "jackknife_se" in expected:
        assert_allclose(chosen.coef_se_, expected["jackknife_se"], rtol=1e-7)


@pytest.mark.parametrize(
    "cv",
    [
        7,
        model_selection.KFold(4, shuffle=True, random_state=0),
        model_selection.TimeSeriesSplit(3),
        model_selection.ShuffleSplit(3, test_size=0.3, random_state=0),
        model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ],
)
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(
    ("shape", "form"),
    [((50, 6), np.asarray), ((40, 600), np.asarray), ((40, 600), sparse.csc_array)],
)
def test_cross_validation_equals_refitting(cv, scale, shape, form):
    X, y = regression(*shape)
    model = PCRCV(4, scale=scale, cv=cv).fit(form(X), y)
    splits = list(model_selection.check_cv(cv).split(X))
    errors = [np.concatenate([y[test] - y[train].mean() for train, test in splits])]
    for k in range(1, 5):
        errors.append(
            np.concatenate(
                [
                    y[test] - pipeline(k, scale).fit(X[train], y[train]).predict(X[test])
                    for train, test in splits
                ]
            )
        )
    assert_allclose(model.rmsep_, np.sqrt(np.square(errors).mean(axis=1)), rtol=1e-7)
    assert model.n_components_ == model.rmsep_.argmin()

    refits = [
        PCR(model.n_components_, scale=scale).fit(X[train], y[train]).coef_ for train, _ in splits
    ]
    assert_allclose(model.coef_se_, np.sqrt((len(splits) - 1) * np.var(refits, axis=0)), atol=1e-7)
    assert_allclose(model.coef_, PCR(model.n_components_, scale=scale).fit(X, y).coef_)


def test_groups_reach_the_splitter():
    X, y = regression()
    groups, splitter = np.arange(200) % 7, model_selection.GroupKFold(3)
    model = PCRCV(cv=splitter).fit(X, y, groups=groups)
    assert_allclose(model.rmsep_, PCRCV(cv=list(splitter.split(X, y, groups))).fit(X, y).rmsep_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "between 2 and"),
        ({"cv": "five"}, "cv must be"),
        ({"rule": "max"}, "rule must be"),
        ({"max_components": 6}, "between 0 and 5"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        PCRCV(**options).fit(*regression())


@pytest.mark.parametrize("p", [400, 600])
def test_float32_is_solved_as_its_float64_copy_and_its_rounding_is_no_component(p):
    rng = np.random.default_rng(0)
    y = rng.standard_normal(40)
    dominated = (rng.standard_normal((40, p)) * np.r_[1e8, np.ones(p - 1)]).astype(np.float32)
    assert_allclose(
        PCR(10).fit(dominated, y).coef_, PCR(10).fit(dominated.astype(float), y).coef_, rtol=1e-6
    )
    low_rank = (rng.standard_normal((40, 3)) @ rng.standard_normal((3, p))).astype(np.float32)
    assert PCR().fit(low_rank, y).rank_ == 3
    with pytest.warns(CollinearityWarning):
        assert LinearRegression().fit(low_rank, y).rank_ == 3


def test_heavy_weights_add_no_components():
    X, y = regression(30, 600)
    assert PCR().fit(X, y, np.full(30, 1e5)).n_components_ == 30
