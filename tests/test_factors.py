"""Category columns give the results of their dummies, from every source and however it is cut."""

import io
import json
import pickle
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pcakit
from pcakit import (
    PCA,
    PCR,
    PCRCV,
    CollinearityWarning,
    FormatError,
    LinearRegression,
    Moments,
    NonFiniteError,
    NonNumericError,
    drop_collinear,
    gvif,
    vif,
)


def survey(n=900, towns=30, seed=0):
    """Numbers between a long factor and a short one whose declared order is not sorted."""
    rng = np.random.default_rng(seed)
    town, size = rng.integers(towns, size=n), rng.integers(3, size=n)
    X = pd.DataFrame(
        {
            "age": 1e6 + rng.standard_normal(n) + town / towns,
            "town": pd.Categorical([f"t{i:03}" for i in town]),
            "rooms": rng.integers(9, size=n),
            "size": pd.Categorical.from_codes(size + 1, ["none", "small", "mid", "large"]),
            "rain": rng.standard_normal(n).astype(np.float32),
        }
    )
    y = X["age"] - 1e6 + np.sin(town) + size + rng.standard_normal(n)
    return X, y.rename("y")


def dummies(X, drop_first=True):
    """By pandas, with each factor's columns in its place."""
    parts = []
    for label, column in X.items():
        if column.dtype == "category":
            levels = column.cat.remove_unused_categories()
            column = pd.get_dummies(levels, drop_first=drop_first, dtype=float)
            column.columns = [f"{label}[{level}]" for level in column.columns]
        parts.append(column)
    return pd.concat(parts, axis=1)


def assert_same_model(ours, theirs, rtol=1e-9):
    a, b = ours.summary(), theirs.summary()
    assert a.params.index.tolist() == b.params.index.tolist()
    assert_allclose(a.params, b.params, rtol=rtol, atol=1e-10)
    assert_allclose(a.bse, b.bse, rtol=rtol)
    assert (a.nobs, a.df_resid) == (b.nobs, b.df_resid)


def cut(frame, rows):
    return [frame.iloc[top : top + rows] for top in range(0, len(frame), rows)]


def own_categories(frame):
    """As a batch is when it is read from a file and then converted."""
    return frame.astype({"town": str}).astype({"town": "category"})


@pytest.fixture
def raw_heart(data):
    frame = pd.read_csv(data / "Heart.csv", index_col=0)
    return frame.astype(dict.fromkeys(["ChestPain", "Thal", "AHD"], "category"))


@pytest.fixture
def heart_lm(data):
    return json.loads((data / "expected_r_more.json").read_text())["heart_lm"]


def test_heart_matches_r(raw_heart, heart_lm):
    model = LinearRegression(missing="drop").fit(raw_heart, "MaxHR")
    summary = model.summary()
    names = [name.replace("[", "").replace("]", "") for name in summary.params.index[1:]]
    assert names == heart_lm["names"][1:]
    assert "Thal[normal]" in summary.params.index
    assert summary.nobs == heart_lm["nobs"]
    assert_allclose(summary.params, heart_lm["coef"], rtol=1e-11)
    assert_allclose(summary.bse, heart_lm["se"], rtol=1e-11)
    assert model.feature_names_in_.tolist() == heart_lm["terms"]
    anova = summary.anova()
    assert anova.index.tolist() == heart_lm["terms"]
    assert_allclose(anova["F"], heart_lm["anova_type2_F"], rtol=1e-10)
    clustered = model.summary(raw_heart, "MaxHR", "cluster", groups="Age")
    assert_allclose(clustered.bse, heart_lm["cluster_se"], rtol=1e-10)
    lagged = model.summary(raw_heart, "MaxHR", "HAC", maxlags=4)
    assert_allclose(lagged.bse, heart_lm["hac_4_lags_se"], rtol=1e-10)
    influence = model.influence(raw_heart, "MaxHR")
    for name, expected in heart_lm["first_five"].items():
        assert_allclose(influence[name].iloc[:5], expected, rtol=1e-10)
    X = raw_heart.drop(columns="MaxHR")
    for factors in (vif(X, missing="drop"), gvif(X, missing="drop")["gvif"]):
        assert factors.index.tolist() == heart_lm["terms"]
        assert_allclose(factors, heart_lm["gvif"], rtol=1e-11)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n", "towns"), [(900, 4), (3001, 30), (50, 30), (2500, 130)])
def test_least_squares_is_that_of_the_dummies(n, towns, intercept, weighted):
    X, y = survey(n, towns)
    X["age"] -= 0 if intercept else 1e6
    w = np.random.default_rng(1).uniform(0.1, 3, n) if weighted else None
    plain = dummies(X)
    ours = LinearRegression(fit_intercept=intercept).fit(X, y, w)
    theirs = LinearRegression(fit_intercept=intercept).fit(plain, y, w)
    assert_same_model(ours, theirs)
    design = np.c_[np.ones((n, int(intercept))), plain - intercept * plain.mean()]
    root = np.sqrt(np.ones(n) if w is None else w)
    exact = np.linalg.lstsq(design * root[:, None], y * root, rcond=None)[0]
    assert_allclose(ours.coef_, exact[intercept:], rtol=1e-8, atol=1e-10)
    assert_allclose(ours.predict(X), theirs.predict(plain), atol=1e-10)
    assert_allclose(ours.predict(plain), theirs.predict(plain), atol=1e-10)
    assert_allclose(ours.predict_interval(X), theirs.predict_interval(plain), atol=1e-9)
    assert ours.score(X, y, w) == pytest.approx(theirs.score(plain, y, w), rel=1e-11)


@pytest.mark.parametrize("columns", [slice(None), ["town"]])
@pytest.mark.parametrize("crowded", [False, True])
def test_robust_errors_and_influence_are_those_of_the_dummies(crowded, columns):
    X, y = survey(40_000, 40)
    rng = np.random.default_rng(1)
    if crowded:  # one level has nearly all of the rows
        X.loc[rng.random(len(X)) < 0.95, "town"] = "t005"
    X, w = X.loc[:, columns], rng.integers(3, size=len(X))
    X.loc[np.flatnonzero(w)[7], "town"] = np.nan
    plain = dummies(X).where(X["town"].notna())
    fits = [(LinearRegression(missing="drop").fit(D, y, w), D) for D in (X, plain)]
    kinds = [("HC3", {}), ("HAC", {"maxlags": 3})]
    kinds += [("cluster", {"groups": rng.integers(count, size=len(X))}) for count in (90, 10**6)]
    for kind, options in kinds:
        a, b = (model.summary(D, y, kind, sample_weight=w, **options) for model, D in fits)
        assert_allclose(a.bse, b.bse, rtol=1e-9)
        assert_allclose(a.pvalues, b.pvalues, atol=1e-6)
    a, b = (model.influence(D, y, sample_weight=w) for model, D in fits)
    assert_allclose(a, b, rtol=1e-7, atol=1e-9)
    a, b = (model.predict_interval(D) for model, D in fits)
    assert_allclose(a, b, rtol=1e-7, atol=1e-9)


def test_only_factors_and_many_targets():
    X, _ = survey()
    X = X[["town", "size"]].assign(shop=pd.Categorical(np.arange(900) * 7 % 13))
    for targets in (3, 90):
        Y = np.random.default_rng(0).standard_normal((900, targets))
        ours, theirs = LinearRegression().fit(X, Y), LinearRegression().fit(dummies(X), Y)
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-12)
        assert_allclose(ours.predict(X), theirs.predict(dummies(X)), atol=1e-12)
        by_town = X.sort_values("town", ascending=False)
        stream = LinearRegression()
        for batch in cut(by_town, 300):
            stream.partial_fit(batch, Y[batch.index])
        assert_allclose(stream.coef_, theirs.coef_, atol=1e-11)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n", [70, 1500])
def test_a_factor_beside_many_numbers(n, order):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(np.asarray(rng.standard_normal((n, 600)), order=order), copy=False)
    X.insert(0, "site", pd.Categorical(rng.integers(20, size=n)))
    y = rng.standard_normal(n)
    ours, theirs = PCR(5, scale=True).fit(X, y), PCR(5, scale=True).fit(dummies(X), y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    assert_allclose(ours.pca_.outliers(X)["q"], theirs.pca_.outliers(dummies(X))["q"])
    if n < 600:
        with pytest.warns(CollinearityWarning):
            assert_allclose(LinearRegression().fit(X, y).predict(X), y, atol=1e-10)


def test_a_level_with_nearly_all_rows_costs_no_digits():
    n, rng = 200_000, np.random.default_rng(0)
    codes = np.full(n, 5)
    codes[rng.choice(n, 24, replace=False)] = np.arange(24) % 12
    y, w = rng.standard_normal(n), np.full(n, 0.1)
    model = LinearRegression().fit(pd.DataFrame({"g": pd.Categorical(codes)}), y, w)
    means = np.array([y[codes == level].mean() for level in range(12)])
    assert_allclose(model.coef_, means[1:] - means[0], rtol=1e-10)
    counts = np.bincount(codes)
    errors = np.sqrt(model.summary().scale / 0.1 * (1 / counts[1:] + 1 / counts[0]))
    assert_allclose(model.summary().bse.iloc[1:], errors, rtol=1e-10)


def test_very_many_levels_are_fitted_by_iteration():
    rng = np.random.default_rng(0)
    codes = rng.permutation(60_000) % 17_000
    X = pd.DataFrame({"g": pd.Categorical(codes), "x": rng.standard_normal(60_000) + codes % 3})
    y = 2 * X["x"] + np.sin(codes) + rng.standard_normal(60_000)
    model = LinearRegression().fit(X, y)
    x_within, y_within = (v - v.groupby(codes).transform("mean") for v in (X["x"], y))
    slope = x_within @ y_within / (x_within @ x_within)
    effects = (y - slope * X["x"]).groupby(codes).mean().to_numpy()
    assert_allclose(model.coef_, [*(effects[1:] - effects[0]), slope], atol=1e-7)


def test_threads_change_no_bit():
    X, y = survey(120_000, 200)
    w = np.random.default_rng(0).random(len(X))
    one, two = (LinearRegression(n_jobs=jobs).fit(X, y, w) for jobs in (1, 2))
    assert_array_equal(one.coef_, two.coef_)
    assert_array_equal(one.predict(X), two.predict(X))


def test_components_and_moments_are_those_of_the_dummies():
    X, y = survey()
    plain = dummies(X)
    for model in (PCR(6), PCR(6, scale=True), PCRCV(10, cv=5), PCRCV(4, cv="loo")):
        expected = model.fit(plain, y).coef_
        assert_allclose(model.fit(X, y).coef_, expected, atol=1e-10)
        assert model.pca_.loadings().index.equals(plain.columns)
    pd.testing.assert_frame_equal(pcakit.cov(X), plain.cov(), atol=1e-9)
    pd.testing.assert_series_equal(Moments(X).mean, plain.astype(float).mean())


def test_polars_and_arrow():
    X, y = survey()
    frame = X.assign(y=y)
    expected = LinearRegression().fit(X, y)
    text = pl.from_pandas(frame.astype({"town": str, "size": str}))
    polars = text.cast({"town": pl.Categorical, "size": pl.Enum(X["size"].cat.categories)})
    chunked = pa.concat_tables(pa.table(own_categories(part)) for part in cut(frame, 25))
    backed = pa.table(frame.assign(size=X["size"].cat.as_ordered())).to_pandas(
        types_mapper=pd.ArrowDtype
    )
    for table in (polars, pa.table(frame), chunked, backed):
        assert_same_model(LinearRegression().fit(table, "y"), expected)
        assert_allclose(expected.predict(pa.table(table).drop_columns("y")), expected.predict(X))
    assert_same_model(LinearRegression().fit(chunked.to_reader(), "y"), expected)


def test_a_dictionary_may_have_repeats_and_gaps():
    levels = pa.DictionaryArray.from_arrays(
        pa.array([0, 1, 2, 3, None, 0, 1, 3], pa.uint8()), ["b", "a", None, "b"]
    )
    table = pa.table({"g": levels, "y": [5.0, 1, 9, 6, 9, 7, 3, 6]})
    model = LinearRegression(missing="drop").fit(table, "y")
    assert model.summary().params.to_dict() == pytest.approx({"const": 2, "g[b]": 4})
    assert model.report_.rows_dropped == 2


@pytest.mark.parametrize("rows", [7, 100, 450])
@pytest.mark.parametrize("ascending", [True, False])
def test_batches_may_bring_new_levels_and_a_new_baseline(rows, ascending):
    X, y = survey()
    frame = X.assign(y=y, w=np.arange(900) % 3).sort_values("town", ascending=ascending)
    expected = LinearRegression().fit(frame, "y", "w")
    batches = [own_categories(batch) for batch in cut(frame, rows)]
    assert_same_model(LinearRegression().fit(iter(batches), "y", "w"), expected)
    model = LinearRegression()
    for batch in batches:
        model.partial_fit(batch, "y", "w")
    assert_same_model(model, expected)
    total = sum(Moments(batch, "w") for batch in batches)
    assert_same_model(LinearRegression().fit(total, "y"), expected)
    late = frame.iloc[-300:]
    assert model.score(cut(own_categories(late), rows), "y", "w") == pytest.approx(
        model.score(late, "y", "w")
    )


def test_dask():
    X, y = survey()
    frame = X.assign(y=y).sort_values("town", ascending=False).reset_index(drop=True)
    lazy = dd.from_pandas(frame.astype({"town": str}), 11).astype({"town": "category"})
    expected = LinearRegression().fit(frame, "y")
    model = LinearRegression().fit(lazy, "y")
    assert_same_model(model, expected)
    assert_allclose(model.predict(lazy).compute(), expected.predict(frame))
    assert_allclose(vif(lazy), vif(frame))


def test_the_order_of_levels_does_not_depend_on_that_of_batches():
    def levels(*declared):
        parts = [pd.DataFrame({"g": pd.Categorical(list(d), list(d))}) for d in declared]
        found = {tuple(sum(map(Moments, p)).mean.index) for p in (parts, parts[::-1])}
        assert len(found) == 1
        return "".join(label[2] for label in found.pop())

    assert levels("c", "a", "cba") == "ba"
    assert levels("cba", "bca") == levels("cb", "a") == "bc"


def test_a_dependence_is_found_after_a_rare_baseline_changes():
    n, rng = 400_000, np.random.default_rng(0)
    codes = np.r_[1, rng.integers(2, 12, n - 3), 0, 0]
    X = pd.DataFrame({"g": pd.Categorical(codes), "is_one": codes == 1})
    frame = X.assign(y=rng.standard_normal(n))
    model = LinearRegression().partial_fit(frame[:-2], "y").partial_fit(frame[-2:], "y")
    with pytest.warns(CollinearityWarning, match=r"'g\[1\]', 'is_one'"):
        assert model.rank_ == 11


def test_only_rows_that_count_bring_levels():
    X, y = survey()
    unused = X["town"].isin(["t000", "t007"])
    expected = LinearRegression().fit(X[~unused], y[~unused])
    assert expected.summary().params.index[2] == "town[t002]"
    weighted = LinearRegression().fit(X, y, 1.0 - unused)
    assert_same_model(weighted, expected)
    assert weighted.summary(X, y, "HC1", sample_weight=1.0 - unused).nobs == sum(~unused)
    with pytest.raises(ValueError, match="has not seen: 't00"):
        weighted.predict_interval(X, sample_weight=1.0 - unused)

    for gappy, target in ((X.assign(rain=X["rain"].mask(unused)), y), (X, y.mask(unused))):
        dropping = LinearRegression(missing="drop").fit(gappy, target)
        assert_same_model(dropping, expected)
        assert dropping.summary(gappy, target, "HC1").nobs == sum(~unused)
        batches = zip(cut(gappy, 64), cut(target, 64), strict=True)
        assert_same_model(LinearRegression(missing="drop").fit(batches), expected)
        assert PCRCV(3, missing="drop").fit(gappy, target).coef_.shape == expected.coef_.shape


@pytest.mark.parametrize("column", ["town", "size"])
@pytest.mark.parametrize("row", [0, 500])
def test_a_gap_is_a_missing_value(column, row):
    X, y = survey()
    expected = LinearRegression().fit(X.drop(index=row), y.drop(index=row))
    X.loc[row, column] = np.nan
    message = f"missing value .NaN. in column '{column}', first at row {row}"
    for call in (lambda: LinearRegression().fit(X, y), lambda: expected.predict(X)):
        with pytest.raises(NonFiniteError, match=message):
            call()
    with pytest.raises(NonFiniteError, match=f"in batch {row // 500}: .*'{column}'"):
        LinearRegression().fit(zip(cut(X, 500), cut(y, 500), strict=True))
    assert_same_model(LinearRegression().fit(X, y, X.index != row), expected)
    dropping = LinearRegression(missing="drop").fit(X, y)
    assert_same_model(dropping, expected)
    assert np.flatnonzero(np.isnan(dropping.predict(X))).tolist() == [row]
    with pytest.raises(NonFiniteError, match=f"empty column '{column}'"):
        dropping.fit(X.assign(**{column: X[column].mask(X.index >= 0)}), y)


def test_one_level_is_a_constant_column():
    X, y = survey()
    X["land"] = pd.Categorical(["here"] * 900, ["there", "here"])
    with pytest.warns(CollinearityWarning, match="'land'"):
        assert LinearRegression().fit(X, y).coef_[-1] == 0
    assert np.isnan(vif(X)["land"])
    assert "land" not in drop_collinear(X)


def test_new_rows_are_matched_by_value():
    X, y = survey()
    model = LinearRegression().fit(X, y)
    new = own_categories(X.iloc[:5]).assign(
        size=X["size"].cat.set_categories(["x", "large", "mid", "small"])
    )
    assert_array_equal(model.predict(new), model.predict(X.iloc[:5]))
    assert model.predict(X.iloc[:0]).shape == (0,)
    new.loc[3, "size"] = "x"
    before = model.coef_
    for missing in ("raise", "drop"):
        with pytest.raises(ValueError, match=r"'size' has .* not seen: 'x', first at row 3"):
            model.set_params(missing=missing).predict(new)
    with pytest.raises(ValueError, match=r"'size' has .* not seen: 'x'"):
        model.score([new.assign(y=1.0)], "y")
    with pytest.raises(ValueError, match="must be a frame"):
        model.predict(dummies(X).to_numpy())
    with pytest.raises(ValueError, match=r"X.astype\({'town': 'category'}\)"):
        model.partial_fit(X.assign(town=1), y)
    with pytest.raises(ValueError, match="numbers in 'rooms'"):
        model.predict(X.astype({"rooms": "category"}))
    assert_array_equal(model.coef_, before)


def test_categories_are_no_target_or_weights():
    X, y = survey()
    for args in ((X, "size"), (X, X["size"]), (X, y, "town"), (Moments(X), "size[mid]")):
        with pytest.raises(NonNumericError, match="categories"):
            LinearRegression().fit(*args)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, pa.table])
def test_the_advice_on_text_can_be_pasted(form):
    frame, y = survey()
    X = form(frame.astype({"town": str, "size": str}))
    with pytest.raises(NonNumericError, match="'town', 'size': text") as error:
        LinearRegression().fit(X, y)
    call = str(error.value).partition("a factor with ")[2].partition(". If")[0]
    X = eval(call)
    assert_allclose(
        LinearRegression().fit(X, y).predict(X), LinearRegression().fit(frame, y).predict(frame)
    )


@pytest.mark.parametrize(
    "convert",
    [
        str,
        int,
        lambda i: i / 4,
        lambda i: pd.Timestamp(2020, 1, 1 + i, tz="UTC"),
        lambda i: pd.Interval(5 * i, 5 * i + 5),
        Decimal,
        lambda i: i if i % 2 else str(i),
    ],
)
def test_saved_models_keep_their_levels(convert):
    rng = np.random.default_rng(0)
    codes = np.r_[rng.integers(1, 12, 150), rng.integers(12, size=150)]
    levels = pd.Categorical.from_codes(codes, pd.Index(map(convert, range(12)), dtype=object))
    frame = pd.DataFrame({"x": rng.random(300), "g": levels, "y": codes + rng.random(300)})
    model, whole = (
        LinearRegression().partial_fit(frame[:150], "y"),
        LinearRegression().fit(frame, "y"),
    )
    file = io.BytesIO()
    model.save(file)
    for copy in (pcakit.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(frame[:150]), model.predict(frame[:150]))
        with pytest.raises(ValueError, match="has not seen"):
            copy.predict(frame)
        assert_same_model(copy.partial_fit(frame[150:], "y"), whole)
    total = Moments(frame[150:]) + pickle.loads(pickle.dumps(Moments(frame[:150])))
    assert_same_model(LinearRegression().fit(total, "y"), whole)


def test_a_file_whose_factors_do_not_fit_is_corrupt():
    archive = LinearRegression().fit(*survey())._to_archive()
    header = json.loads(archive["python"][0])
    header["factors"][0][1].extend("abcdef")
    archive.put_texts("python", [json.dumps(header)])
    with pytest.raises(FormatError, match="factors do not fit"):
        pcakit.load(io.BytesIO(archive.encode()))


@pytest.mark.parametrize("center", [True, False])
def test_a_factor_has_one_generalised_vif(center):
    X, _ = survey()
    X["age"] -= 1e6
    plain = dummies(X).astype(float)
    centred = plain - center * plain.mean()
    products = centred.T @ centred

    def log_det(columns):
        return np.linalg.slogdet(products.loc[columns, columns])[1]

    for term, found in vif(X, center=center).items():
        own = plain.columns.str.startswith(term)
        assert np.log(found) == pytest.approx(log_det(own) + log_det(~own) - log_det(plain.columns))
    assert gvif(X)["df"].tolist() == [1, 29, 1, 2, 1]
    assert gvif(X, {"home": ["rooms", "size"]})["df"].tolist() == [3, 1, 29, 1]
    with pytest.raises(ValueError, match="two terms"):
        gvif(X, {"part": ["size[mid]"]})


def test_drop_collinear_never_splits_a_factor():
    X, _ = survey()
    assert drop_collinear(X) == X.columns.tolist()
    rng, town = np.random.default_rng(0), X["town"].cat.codes
    X["near"] = (town == 3) + 0.01 * rng.standard_normal(900)
    X["county"] = pd.Categorical(town // 5)
    X["almost"] = X["size"].where(rng.random(900) > 0.02, "mid")
    kept = drop_collinear(X)
    assert len({"size", "almost"} & set(kept)) == 1
    assert set(kept) - {"size", "almost"} == {"age", "town", "rooms", "rain"}
    assert (gvif(X[kept])["adjusted"] ** 2 <= 5).all()


def mixed_matrix(X):
    """The matrix whose SVD is the factor analysis of mixed data, with the divisor n."""
    plain = dummies(X, drop_first=False).astype(float)
    is_level = plain.columns.str.contains("[", regex=False)
    centred = plain - plain.mean()
    return (centred - centred.mean()) / np.where(is_level, plain.mean() ** 0.5, plain.std(ddof=0))


def test_mixed_data_has_the_eigenvalues_of_famd(raw_heart, data):
    expected = json.loads((data / "expected_r_more.json").read_text())["heart_famd_eigenvalues"]
    pca = PCA(scale=True, missing="drop").fit(raw_heart)
    assert pca.n_components_ == 17
    assert_allclose(pca.explained_variance_[: len(expected)], expected, rtol=1e-11)


@pytest.mark.parametrize("solver", ["auto", "lanczos", "power", "full"])
@pytest.mark.parametrize(("n", "towns"), [(900, 5), (900, 60), (25, 400)])
def test_mixed_data_is_an_svd_of_every_level(n, towns, solver):
    X, _ = survey(n, towns)
    matrix = mixed_matrix(X)
    u, singular, _ = np.linalg.svd(matrix, full_matrices=False)
    pca = PCA(2, scale=True, svd_solver=solver)
    scores = pca.fit_transform(X)
    assert pca.loadings().index.equals(matrix.columns)
    assert_allclose(pca.explained_variance_, singular[:2] ** 2 / n, rtol=1e-8)
    assert_allclose(pca.explained_variance_ratio_, singular[:2] ** 2 / (singular @ singular), 1e-8)
    assert_allclose(abs(scores[:, 0]), abs(u[:, 0]) * singular[0] * (1 - 1 / n) ** 0.5, atol=1e-6)
    weights, bias = pca.affine()
    assert_allclose(dummies(X, False) @ weights + bias, scores, atol=1e-8)


def test_mixed_data_from_every_source(tmp_path):
    X, _ = survey()
    X = X.sort_values("town", ascending=False)
    w = np.arange(900) % 3
    expected = PCA(scale=True).fit(X.iloc[np.repeat(np.arange(900), w)])
    assert expected.n_components_ == 3 + 29 + 2
    batches = [own_categories(batch) for batch in cut(X.assign(w=w), 200)]
    growing = PCA(scale=True)
    for batch in batches:
        growing = pickle.loads(pickle.dumps(growing.partial_fit(batch, None, "w")))
    for number, batch in enumerate(batches):
        batch.to_parquet(tmp_path / f"{number}.parquet", index=False)
    sources = (X, w), (batches, "w"), (Moments(batches, "w"), None), (ds.dataset(tmp_path), "w")
    for pca in (growing, *(PCA(scale=True).fit(rows, None, weights) for rows, weights in sources)):
        assert_allclose(pca.explained_variance_, expected.explained_variance_, rtol=1e-9)
        assert_allclose(pca.transform(X)[:, :2], expected.transform(X)[:, :2], atol=1e-7)
    assert_allclose(pca.transform(ds.dataset(tmp_path)), pca.transform(X), atol=1e-12)
    assert_allclose(expected.inverse_transform(expected.transform(X)), dummies(X, False), atol=1e-8)
    assert (expected.reconstruction_error(X) < 1e-15).all()


def test_a_wide_source_with_factors_is_read_into_moments(monkeypatch):
    monkeypatch.setattr("pcakit._pca.passes.WIDEST_FOR_MOMENTS", 10)
    X, _ = survey()
    X = X.join(pd.DataFrame(np.random.default_rng(0).random((900, 40))).add_prefix("x"))
    pca, expected = (PCA(1, scale=True).fit(rows) for rows in (ds.dataset(pa.table(X)), X))
    assert_allclose(pca.components_, expected.components_, atol=1e-9)


def test_pca_refuses_factors_without_a_unit_or_with_a_rule():
    X, _ = survey()
    for pca in (PCA(), PCA(scale=True, center=False)):
        for fit in (pca.fit, pca.partial_fit):
            with pytest.raises(NonNumericError, match=r"'town', 'size': categories.*scale=True"):
                fit(X)
    with pytest.raises(ValueError, match="independent noise"):
        PCA("parallel", scale=True).fit(X)
    ones = pd.Series(1.0, dummies(X, False).columns)
    expected = PCA(3).fit(dummies(X, False)).explained_variance_
    assert_allclose(PCA(3, scale=ones).fit(X).explained_variance_, expected)


def test_plots_take_factors():
    from matplotlib.figure import Figure

    from pcakit import plot

    X, y = survey()
    ax = plot.vif(X, ax=Figure().subplots())
    widths = sorted(bar.get_width() for bar in ax.patches)
    assert_allclose(widths, sorted(gvif(X)["adjusted"] ** 2))
    ax = plot.scores(PCR(2, scale=True).fit(X, y), X, "size", ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().texts] == ["small", "mid", "large"]
