"""PCR and its cross-validation."""

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from reference import columns, regression
from scipy import sparse
from sklearn import decomposition, linear_model, model_selection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pcakit import PCR, PCRCV, CollinearityWarning, LinearRegression, _core, load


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
    assert summary.to_frame().iloc[:, 2:].isna().all(axis=None)
    assert "single variables have no test" in str(summary)


@pytest.mark.filterwarnings("ignore::pcakit.CollinearityWarning")
@pytest.mark.parametrize("k", [None, 6])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("source", [lambda X, y: (X, y), lambda X, y: (iter([(X, y)]),)])
def test_every_component_that_is_not_null_gives_the_tests_of_least_squares(k, scale, source):
    X, y = regression(90, 4)
    X = np.column_stack([X, np.eye(3)[np.arange(90) % 3], 1e3 * X[:, 0]])
    model, theirs = PCR(k, scale=scale).fit(*source(X, y)), LinearRegression().fit(X, y)
    model = pickle.loads(pickle.dumps(model))
    for cov_type in ("nonrobust", "HC3"):
        tables = [m.summary(X, y, cov_type).to_frame().iloc[:, 1:] for m in (model, theirs)]
        assert_allclose(*tables, rtol=1e-7)
        assert tables[0].notna().all(axis=1).sum() == 3
    assert "linearly dependent" in str(model.summary())
    assert_allclose(model.predict_interval(X), theirs.predict_interval(X), rtol=1e-7)


@pytest.mark.parametrize("shape", [(60, 6), (30, 600)])
def test_several_targets_and_missing_values(shape):
    X, y = regression(*shape)
    Y = columns(y, y**2)
    X[3, 2] = Y[7, 1] = np.nan
    model = PCR(3, missing="drop").fit(X, Y)
    complete = PCR(3).fit(np.delete(X, [3, 7], 0), np.delete(Y[:, 1], [3, 7]))
    assert model.report_.rows_dropped == 2
    assert_allclose(model.coef_path_[:, 1], complete.coef_path_, atol=1e-8)
    chosen = PCRCV(3, cv="loo", missing="drop").fit(X, Y)
    expected = PCRCV(3, cv="loo").fit(np.delete(X, [3, 7], 0), np.delete(Y, [3, 7], 0))
    assert_allclose(chosen.rmsep_, expected.rmsep_)
    assert_allclose(*(m.summary(target=1).to_frame() for m in (chosen, expected)), rtol=1e-6)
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


def test_the_jackknife_tests_as_r_does(data, from_r):
    X, y = r_case(data, "hitters")
    expected = json.loads((data / "expected_r_more.json").read_text())["hitters_pcr_1_jackknife_p"]
    model = PCRCV(1, scale=True, cv=10).fit(X[from_r["hitters_pcr"]["columns"]], y)
    assert_allclose(model.summary().pvalues.iloc[1:], expected, rtol=1e-6)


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

    summary = model.summary()
    assert_allclose(summary.bse.iloc[1:], model.coef_se_)
    if isinstance(cv, (model_selection.TimeSeriesSplit, model_selection.ShuffleSplit)):
        assert summary.pvalues.isna().all()
        assert "jackknife has no test" in str(summary)
    else:
        folds = splits[:2] if isinstance(cv, model_selection.RepeatedKFold) else splits
        refits = [PCR(model.n_components_, scale=scale).fit(X[i], y[i]) for i, _ in folds]
        estimates = [[fit.intercept_, *fit.coef_] for fit in refits]
        covariance = (len(folds) - 1) * np.cov(estimates, rowvar=False, bias=True)
        assert_allclose(summary.cov_params(), covariance, atol=1e-7, rtol=1e-6)
    assert_allclose(model.coef_, PCR(model.n_components_, scale=scale).fit(X, y).coef_)


def test_groups_reach_the_splitter():
    X, y = regression()
    groups, splitter = np.arange(200) % 7, model_selection.GroupKFold(3)
    model = PCRCV(cv=splitter).fit(X, y, groups=groups)
    assert_allclose(model.rmsep_, PCRCV(cv=list(splitter.split(X, y, groups))).fit(X, y).rmsep_)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("kind", [int, str])
def test_groups_may_be_a_column(form, kind):
    X, y = regression(60, 2)
    groups, splitter = (np.arange(60) % 7).astype(kind), model_selection.GroupKFold(3)
    frame = form({"a": X[:, 0], "site": groups, "y": y, "b": X[:, 1]})
    model = PCRCV(cv=splitter).fit(frame, "y", groups="site")
    assert list(model.feature_names_in_) == ["a", "b"]
    assert_allclose(model.rmsep_, PCRCV(cv=splitter).fit(X, y, groups=groups).rmsep_)
    if kind is int:
        assert_allclose(model.predict(frame), model.predict(X))


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_groups_may_be_a_position(form):
    X, y = regression(60, 2)
    groups, model = np.arange(60) % 7, PCRCV(cv=model_selection.GroupKFold(3))
    expected = model.fit(X, y, groups=groups).rmsep_
    for parts, target, j in (((y, groups, X), 0, 1), ((groups, y, X), 1, 0)):
        assert_allclose(model.fit(form(np.column_stack(parts)), target, groups=j).rmsep_, expected)


def test_groups_are_held_to_the_rows():
    X, y = regression(60, 2)
    X, groups = pd.DataFrame(X), pd.Series(np.arange(60.0) % 7)
    model = PCRCV(cv=model_selection.GroupKFold(3), missing="drop")
    gap = groups.mask(groups.index == 4)
    for bad, message in ((groups[::-1], "indexes"), (groups[1:], "has 59"), (gap, "at row 4")):
        with pytest.raises(ValueError, match=message):
            model.fit(X, y, groups=bad)
    y[4] = np.nan
    assert model.fit(X, y, groups=gap).report_.rows_dropped == 1


def test_a_splitter_sees_the_data_as_it_was_given():
    class Spy:
        def split(self, *data):
            self.seen = data
            yield from model_selection.KFold(3).split(data[0])

    X, y = regression(30, 2)
    X[3, 0], spy = np.nan, Spy()
    data = pd.DataFrame(X), pd.Series(y), pd.Series(np.arange(30))
    PCRCV(cv=spy, missing="drop").fit(*data[:2], groups=data[2])
    assert all(seen is given for seen, given in zip(spy.seen, data, strict=True))


def test_a_missing_class_does_not_stop_a_stratified_split():
    X, y = regression(40, 3)
    classes = np.where(np.arange(40) == 0, np.nan, y > np.median(y))
    model = PCRCV(cv=model_selection.StratifiedKFold(4), missing="drop").fit(X, classes)
    assert model.report_.rows_dropped == 1


ROWS = np.arange(60)


@pytest.mark.parametrize(
    "cv",
    [
        6,
        model_selection.KFold(6),
        model_selection.PredefinedSplit(ROWS // 10),
        [(i != ROWS // 10, i == ROWS // 10) for i in range(6)],
        [(list(ROWS[(i != ROWS // 10) & (ROWS > 12)]), ROWS[i == ROWS // 10]) for i in range(6)],
    ],
)
@pytest.mark.parametrize("p", [4, 600])
@pytest.mark.parametrize("by_weight", [False, True])
def test_folds_count_the_rows_that_are_left_out(cv, p, by_weight):
    X, y = regression(60, p)
    folds = model_selection.PredefinedSplit(ROWS[13:] // 10)
    expected = PCRCV(3, scale=True, cv=folds).fit(X[13:], y[13:])
    X[:13, 0] = np.nan
    model = PCRCV(3, scale=True, cv=cv, missing="raise" if by_weight else "drop")
    model.fit(X, y, 1.0 * (ROWS > 12) if by_weight else None)
    assert_allclose(model.rmsep_, expected.rmsep_)
    assert_allclose(model.summary().to_frame(), expected.summary().to_frame(), rtol=1e-6)
    assert "over 5 folds" in str(model.summary())


@pytest.mark.parametrize(
    "cv",
    [
        2,
        model_selection.KFold(2, shuffle=True, random_state=0),
        model_selection.ShuffleSplit(2, test_size=0.4, random_state=0),
        model_selection.TimeSeriesSplit(2),
    ],
)
@pytest.mark.parametrize("shape", [(30_000, 160), (8000, 600)])
def test_dropping_rows_copies_no_more_than_a_part_of_x(cv, shape):
    X, y = regression(*shape)
    X[::37, 3] = np.nan
    tracemalloc.start()
    try:
        model = PCRCV(2, cv=cv, missing="drop").fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 4
    errors = []
    for split in model_selection.check_cv(cv).split(X):
        train, test = (rows[rows % 37 > 0] for rows in split)
        errors.extend(y[test] - PCR(2).fit(X[train], y[train]).predict(X[test]))
    assert_allclose(model.rmsep_[2], np.sqrt(np.mean(np.square(errors))))


def test_a_split_with_nothing_left_to_train_on_is_passed_over():
    X, y = regression(60, 3)
    X[:15], splitter = np.nan, model_selection.TimeSeriesSplit(3)
    later = list(splitter.split(X))[1:]
    assert_allclose(*(PCRCV(cv=cv, missing="drop").fit(X, y).rmsep_ for cv in (splitter, later)))
    with pytest.raises(ValueError, match="no split has 2 rows"):
        PCRCV(cv=[(ROWS[:15], ROWS[15:])], missing="drop").fit(X, y)


def test_scaling_tests_the_standardised_coefficients(tmp_path):
    X, y = regression(60)
    PCRCV(2, scale=True, cv=6).fit(X, y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    trains = [i != ROWS // 10 for i in range(6)]
    refits = [PCR(model.n_components_, scale=True).fit(X[i], y[i]) for i in trains]
    errors = np.sqrt(5 * np.var([fit.coef_ * fit.pca_.scale_ for fit in refits], axis=0))
    assert_allclose(model.summary().tvalues.iloc[1:], model.coef_ * model.pca_.scale_ / errors)


def test_the_mean_has_an_interval_if_y_clearly_needs_every_component():
    X, y = regression(200, 2)
    y += 10 * X[:, 1]
    expected = LinearRegression().fit(X, y).predict_interval(X)
    assert_allclose(PCRCV().fit(X, y).predict_interval(X), expected)
    noise = np.random.default_rng(5).standard_normal(200)
    noise -= LinearRegression().fit(X[:, :1], noise).predict(X[:, :1])
    model = PCRCV().fit(X[:, :1], noise + 0.2 * X[:, 0] / X[:, 0].std())
    assert model.n_components_ == 1
    assert "Choosing the size" in model.predict_interval(X[:, :1]).attrs["notes"][0]


def test_no_component_has_no_test():
    summary = PCRCV(0).fit(*regression()).summary()
    assert np.isnan([*summary.pvalues, summary.f_pvalue]).all()
    assert "No component was chosen" in str(summary)


def test_one_split_has_no_jackknife(tmp_path):
    PCRCV(cv=[(ROWS[:40], ROWS[40:])]).fit(*regression(60)).save(tmp_path / "model")
    assert np.isnan(load(tmp_path / "model").coef_se_).all()


def test_a_constant_column_has_no_jackknife_test():
    X, y = regression()
    X[:, 2] = 0.1
    assert PCRCV().fit(X, y).summary().pvalues.isna().tolist() == [0, 0, 0, 1, 0, 0]


def test_robust_errors_take_the_place_of_the_jackknife():
    X, y = regression()
    model = PCRCV(2).fit(X, y)
    ours, plain = (m.summary(X, y, "HC3") for m in (model, PCR(model.n_components_).fit(X, y)))
    assert_allclose(ours.bse, plain.bse)
    assert ours.pvalues.isna().all()
    assert "Leave out cov_type" in str(ours)


def test_wide_folds_of_single_rows_keep_no_covariances():
    summary = PCRCV(3, cv="loo").fit(*regression(20, 50)).summary()
    covariance = summary.cov_params().to_numpy()
    assert_allclose(np.diag(covariance), summary.bse**2)
    assert np.isfinite(covariance).sum() == summary.pvalues.count() == 51


@pytest.mark.parametrize("cv", [5, "loo", model_selection.KFold(5)])
def test_a_saved_jackknife_with_and_without_its_optional_fields(cv, tmp_path):
    X, y = regression(40)
    model, path = PCRCV(cv=cv).fit(X, y), tmp_path / "model"
    model.save(path)
    for view in (lambda s: s.to_frame(), lambda s: s.cov_params()):
        assert view(load(path).summary()).equals(view(model.summary()))

    full, bare = _core.Archive.read(path), _core.Archive()
    bare.put(full.pca())
    bare.put(full.linear_model())
    bare.put_texts("python", full["python"])
    for name in ("pcr.path", "pcr.rmsep", "pcr.coef_se"):
        bare.put_numbers(name, full[name])
    bare.write(path)
    summary = load(path).summary()
    expected = model.summary().pvalues.iloc[1:] if isinstance(cv, (int, str)) else [np.nan] * 5
    assert_allclose(summary.pvalues, [np.nan, *expected])
    assert_allclose(summary.bse.iloc[1:], model.coef_se_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "between 2 and"),
        ({"cv": "five"}, "cv must be"),
        ({"cv": [([0, 1, 200], [2])]}, "names row 200, but X has 200 rows"),
        ({"cv": [([0, 1], [-201])]}, "names row -201"),
        ({"cv": [([0.5, 1], [2])]}, "row positions"),
        ({"cv": [([True] * 9, [False] * 9)]}, "mask has 9"),
        ({"cv": [([0, 1], [])]}, "1 to test"),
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


@pytest.mark.parametrize("p", [40, 512, 513])
@pytest.mark.parametrize("light", [1e5, 0.5])
def test_heavy_weights_add_no_components(p, light):
    X, y = regression(30, p)
    weights = np.r_[0, light, np.full(28, 1e5)]
    X[5, 0] = y[6] = np.nan
    model = PCR(missing="drop")
    assert model.fit(X, y, weights).n_components_ == 27
    assert model.fit(iter([(X, y, weights)])).n_components_ == 27
    assert len(PCRCV(cv="loo", missing="drop").fit(X, y, weights).rmsep_) == 26
