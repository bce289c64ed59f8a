"""PLS and PLSCV, against NIPALS in many digits, scikit-learn and R."""

import io
import json
import pickle

import matplotlib
import matplotlib.pyplot as plt
import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import columns, regression, with_singular_values
from scipy import sparse
from sklearn import model_selection
from sklearn.cross_decomposition import PLSRegression

from pcakit import PLS, PLSCV, FormatError, LinearRegression, Moments, _core, load, plot
from pcakit._regression import cross_validated, folds, leave_one_out

matplotlib.use("Agg")
SHAPES = [(80, 8), (30, 100), (24, 600)]


def nipals(X, Y, k, w=None, scale=False):
    """The textbook algorithm, which deflates X: the means, and (k + 1, p, targets) coefficients."""
    Y, w = np.reshape(Y, (len(X), -1)), np.ones(len(X)) if w is None else w
    mean, level = np.average(X, 0, w), np.average(Y, 0, w)
    A, B = (X - mean) * np.sqrt(w)[:, None], (Y - level) * np.sqrt(w)[:, None]
    units = np.linalg.norm(A, axis=0) if scale else np.ones(len(mean))
    units[units == 0] = 1
    A, back, path = A / units, np.eye(len(mean), 0), [np.zeros((len(mean), len(level)))]
    loadings = back
    for _ in range(k):
        weight = np.linalg.svd(A.T @ B, full_matrices=False)[0][:, 0]
        score = A @ weight
        loading, effect = (M.T @ score / (score @ score) for M in (A, B))
        A, B = A - np.outer(score, loading), B - np.outer(score, effect)
        rotation = weight - back @ (loadings.T @ weight)
        back, loadings = columns(*back.T, rotation), columns(*loadings.T, loading)
        path.append(path[-1] + np.outer(rotation / units, effect))
    return mean, level, np.array(path)


def exact_path(X, y, k):
    """(k, p): the same for one target, in 400 digits."""
    with mpmath.workdps(400):
        A, b = (np.vectorize(mpmath.mpf)(np.asarray(a, float)) for a in (X, y))
        A, b = A - A.sum(axis=0) / len(b), b - b.sum() / len(b)
        gradient = direction = A.T @ b
        beta, path = 0 * gradient, []
        for _ in range(k):  # PLS is conjugate gradients on the normal equations
            score, before = A @ direction, gradient @ gradient
            step = before / (score @ score)
            beta, b = beta + direction * step, b - score * step
            gradient = A.T @ b
            direction = gradient + direction * (gradient @ gradient / before)
            path.append(beta.astype(float))
    return np.array(path)


def assert_close(found, expected, tolerance=1e-10):
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(np.asarray(expected)).max())


def targets_of(X, y, count):
    return y if count == 1 else columns(y, y**2 / 9, X[:, 0] + np.sin(y))


@pytest.mark.parametrize("shape", [*SHAPES, (1100, 520)])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(("form", "count"), [(np.asfortranarray, 1), (sparse.csr_array, 3)])
def test_the_path_is_that_of_nipals(shape, scale, form, count):
    X, y = regression(*shape)
    Y, w = targets_of(X, y, count), np.linspace(0.3, 3, len(y))
    model = PLS(5, scale=scale).fit(form(X), Y, w)
    mean, level, path = nipals(X, Y, 5, w, scale)
    assert_close(model.coef_path_, path[1:].swapaxes(1, 2).squeeze())
    assert_close(model.intercept_path_, (level - mean @ path[1:]).squeeze())
    residuals = (Y - model.predict(form(X))).reshape(len(X), -1)
    assert_allclose(model.summary(target=0).ssr, w @ residuals[:, 0] ** 2)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [1, 3])
def test_the_components_are_those_of_scikit_learn(shape, count):
    X, y = regression(*shape)
    Y = targets_of(X, y, count)
    ours = PLS(4).fit(X, Y)
    theirs = PLSRegression(4, scale=False, tol=1e-28, max_iter=5000).fit(X, Y)
    signs = np.sign(np.sum(ours.loadings("weight").to_numpy() * theirs.x_weights_, axis=0))
    for kind in ("weight", "loading", "rotation"):
        assert_close(ours.loadings(kind) * signs, getattr(theirs, f"x_{kind}s_"), 1e-9)
    scores = ours.scores(X)
    assert list(scores.columns) == ["LV1", "LV2", "LV3", "LV4"]
    assert_close(scores * signs, theirs.x_scores_, 1e-9)
    assert_close(ours.loadings("correlation"), np.corrcoef(X.T, scores.T)[:-4, -4:])
    assert_close(ours.summary(target=0).components.params[1:] * signs, theirs.y_loadings_[0], 1e-9)

    squares = np.square(theirs.x_scores_).sum(axis=0)
    of_x, of_y = (squares * np.sum(m**2, axis=0) for m in (theirs.x_loadings_, theirs.y_loadings_))
    assert_allclose(ours.explained_variance_ratio_, of_x / X.var(axis=0).sum() / len(X))
    assert_allclose(ours.vip_**2, shape[1] * theirs.x_weights_**2 @ of_y / of_y.sum())


def test_more_targets_than_columns():
    X, _ = regression(90, 6)
    Y = np.tanh(X @ np.random.default_rng(0).standard_normal((6, 50)) / 9)
    assert_close(PLS(3).fit(X, Y).coef_, nipals(X, Y, 3)[2][-1].T)


def test_a_target_in_tiny_units_gets_the_components_that_the_other_does_not_need():
    X = with_singular_values(60, 6, [1] * 6)
    Y = columns(1e20 * (X[:, 0] + 2 * X[:, 1]), X[:, 2] - X[:, 3])
    assert_close(PLS(2).fit(X, Y).coef_[1], [0, 0, 1, -1, 0, 0])


def test_matches_r(data):
    expected = json.loads((data / "expected_r_more.json").read_text())["gasoline_pls"]
    frame = pd.read_csv(data / "gasoline.csv")
    assert_allclose(
        PLSCV(10).fit(frame, "octane").rmsep_[1:], expected["rmsep_from_1_component"], 1e-11
    )
    fitted = PLS(10).fit(frame, "octane").predict(frame)
    assert_allclose(fitted[:5], expected["fitted_first_five"], rtol=1e-13)


def test_every_size_of_the_gasoline_spectra_has_its_digits(data):
    frame = pd.read_csv(data / "gasoline.csv")
    X, y = frame.iloc[:25, 1::8].to_numpy(), frame["octane"][:25].to_numpy()
    for found, expected in zip(PLS(24).fit(X, y).coef_path_, exact_path(X, y, 24), strict=True):
        assert_close(found, expected)


@pytest.mark.parametrize("orders", [3, 8, 16, 30])
def test_columns_in_wild_units_keep_their_own_digits(orders):
    X, y = regression(40, 6)
    X *= np.logspace(0, orders, 6)[[2, 5, 0, 3, 1, 4]]
    model = PLS().fit(X, y)
    assert_allclose(model.coef_, LinearRegression().fit(X, y).coef_, rtol=1e-10)
    assert_allclose(model.coef_path_, exact_path(X, y, 6), rtol=1e-9)


@pytest.mark.parametrize("shape", [(30, 12), (14, 520)])
def test_a_steep_spectrum(shape):
    X = with_singular_values(*shape, np.logspace(0, -5, 12))
    y = X.sum(axis=1) + np.random.default_rng(0).standard_normal(len(X)) / 1000
    for found, expected in zip(PLS(6).fit(X, y).coef_path_, exact_path(X, y, 6), strict=True):
        assert_close(found, expected)


@pytest.mark.parametrize("noise", [1e-6, 1])
def test_the_gram_matrix_is_used_only_while_it_has_the_digits(noise):
    solvers = []
    for orders in (1, 2, 3, 4, 7):
        X = with_singular_values(20, 40, np.logspace(0, -orders, 14))
        y = X.sum(axis=1) + noise * np.random.default_rng(0).standard_normal(20)
        model = PLS(10).fit(X, y)
        solvers.append(model.report_.solver)
        for found, expected in zip(model.coef_path_, exact_path(X, y, 10), strict=True):
            assert_close(found, expected)
    assert (solvers[0], solvers[-1]) == ("gram", "gram -> nipals")


@pytest.mark.parametrize("apart", [0, 1e-10, 1e-8, 1e-7, 1e-6])
@pytest.mark.parametrize(("scale", "count"), [(False, 1), (True, 3)])
def test_rows_that_the_gram_matrix_cannot_tell_apart(apart, scale, count):
    rng = np.random.default_rng(0)
    X, w = rng.standard_normal((30, 520)).cumsum(axis=1), np.arange(30.0) % 4
    X[2] = X[1] + apart * X[0]
    Y = rng.standard_normal((30, count))
    model = PLS(10, scale=scale).fit(X, Y, w)
    assert model.report_.solver == "gram"
    assert_close(model.coef_path_, nipals(X, Y, 10, w, scale)[2][1:].swapaxes(1, 2), 1e-11)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("unit", [2.0**-400, 2.0**400])
@pytest.mark.parametrize("cv", [4, "loo"])
def test_units_and_offsets_change_nothing(shape, unit, cv):
    X, y = (np.round(a * 64) for a in regression(*shape))
    expected = PLSCV(4, cv=cv).fit(X, y)
    model = PLSCV(4, cv=cv).fit((X + 2.0**40) * unit, (y + 2.0**40) * unit)
    assert_allclose(model.rmsep_ / unit, expected.rmsep_, rtol=1e-10)
    assert_close(model.coef_, expected.coef_)
    assert_close(model.vip_, expected.vip_)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("shape", [(60, 4), (2000, 40)])
def test_all_components_are_least_squares(scale, shape):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape)
    y = X[:, 0] + rng.standard_normal(len(X))
    ours, theirs = PLS(scale=scale).fit(X, y), LinearRegression().fit(X, y)
    assert (ours.n_components_, ours.rank_) == (shape[1], shape[1])
    for cov_type in ("nonrobust", "HC3"):
        summaries = [model.summary(X, y, cov_type) for model in (ours, theirs)]
        assert_allclose(*(s.to_frame() for s in summaries), rtol=1e-8)
        assert_allclose(*([s.f_pvalue, s.aic] for s in summaries), rtol=1e-8)
    assert_allclose(ours.predict_interval(X), theirs.predict_interval(X), rtol=1e-8)
    assert ours.summary().components.pvalues.iloc[1:].isna().all()


@pytest.mark.parametrize(
    ("dtype", "offset", "digits"), [(float, 0, 10), (float, 1e4, 9), ("f", 3, 4)]
)
@pytest.mark.parametrize("shape", [(400, 60), (150, 560)])
@pytest.mark.parametrize("seed", range(3))
def test_the_rounding_of_dependent_columns_is_not_fitted(dtype, offset, digits, shape, seed):
    """The real components converge long before they run out, and then only rounding is left."""
    X = with_singular_values(*shape, np.linspace(1, 2, 50), seed)
    y = X[:, 0] + np.random.default_rng(seed).standard_normal(len(X))
    model = PLS(55).fit((X + offset).astype(dtype), y)
    assert_close(model.coef_, np.linalg.pinv(X, 1e-9) @ y, 10.0**-digits)


@pytest.mark.parametrize("p", [5, 600])
@pytest.mark.parametrize("scale", [False, True])
def test_constant_and_repeated_columns(p, scale):
    X, y = regression(30, p)
    X[:, 1], X[:, 3] = 0.1, X[:, 2]
    model = PLS(scale=scale).fit(X, y)
    assert model.coef_[1] == model.vip_[1] == 0
    assert_allclose(model.coef_[2], model.coef_[3], rtol=1e-9)
    centred = X - X.mean(axis=0)
    assert_close(model.predict(X), y.mean() + centred @ np.linalg.pinv(centred, 1e-10) @ y)


@pytest.mark.parametrize("p", [3, 600])
@pytest.mark.parametrize("model", [PLS(0), PLS(2), PLSCV(2, cv=3), PLSCV(2, cv="loo", scale=True)])
def test_nothing_to_explain_or_to_explain_it_with(p, model):
    X, y = regression(12, p)
    for data in ((np.ones_like(X), y), (X, np.full(12, 0.1))):
        fitted = pickle.loads(pickle.dumps(model.fit(*data)))
        assert not fitted.coef_.any()
        assert not fitted.vip_.any()
        assert_allclose(fitted.intercept_, data[1].mean())
        assert np.isnan(fitted.summary().pvalues.iloc[1:]).all()


@pytest.mark.parametrize("p", [6, 600])
@pytest.mark.parametrize("k", [3, None])
def test_gaps_and_weights(p, k):
    X, y = regression(30, p)
    w, kept = np.arange(30.0) % 4, np.delete(np.arange(30), [1, 2])
    repeated = np.repeat(kept, w[kept].astype(int))
    expected = PLS(k, scale=True).fit(X[repeated], y[repeated])
    X[0], X[1, 2], y[2] = np.inf, np.nan, np.nan
    model = PLS(k, scale=True, missing="drop").fit(X, y, w)
    assert model.report_.rows_dropped == 2
    assert_close(model.coef_, expected.coef_)
    assert_close(model.scores(X[5:]).iloc[:, :3], expected.scores(X[5:]).iloc[:, :3])
    with pytest.raises(ValueError, match="in column 2, first at row 1"):
        model.set_params(missing="raise").fit(X, y, w)
    with pytest.raises(ValueError, match=r"y has a missing value .* row 2"):
        model.fit(np.nan_to_num(X), y, w)
    assert_close(model.coef_, expected.coef_)


@pytest.mark.parametrize("p", [6, 600])
def test_every_source_gives_the_same_model(p):
    X, y = regression(90, p)
    expected, batches = (
        PLS(3).fit(X, y).coef_,
        [(X[i : i + 20], y[i : i + 20]) for i in range(0, 90, 20)],
    )
    growing = PLS(3)
    for batch in batches:
        growing.partial_fit(*batch)
    for model in (growing, PLS(3).fit(iter(batches)), PLS(3).fit(Moments(np.c_[X, y]), p)):
        assert_close(model.coef_, expected)
    single = PLS(3).fit(X.astype("f"), y)
    assert (
        single.coef_.dtype
        == single.vip_.dtype
        == single.scores(X.astype("f")).dtypes.iloc[0]
        == "f"
    )
    assert_close(single.coef_, expected, 1e-5)


@pytest.mark.parametrize(
    ("k", "message"),
    [(0.9, "PLSCV chooses"), ("mle", "an integer"), (-1, "between 0"), (6, "n_features=5")],
)
def test_bad_sizes(k, message):
    with pytest.raises(ValueError, match=message):
        PLS(k).fit(*regression())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("model", [PLS(3, scale=True), PLSCV(3, cv=4)], ids=repr)
def test_saving(shape, model):
    X, y = regression(*shape)
    model.fit(X, targets_of(X, y, 3)).save(file := io.BytesIO())
    loaded = load(io.BytesIO(file.getvalue()))
    assert type(loaded) is type(model)
    for view in (
        lambda m: m.vip_,
        lambda m: m.scores(X),
        lambda m: m.loadings(),
        lambda m: m.summary(target=1).to_frame(),
        lambda m: m.predict_interval(X, target=2),
        lambda m: m.truncate(1).predict(X),
    ):
        assert_array_equal(view(loaded), view(model))
    archive = _core.Archive.decode(file.getvalue())
    archive.put_numbers("pls.loadings", np.ones(2))
    with pytest.raises(FormatError):
        load(io.BytesIO(archive.encode()))


def test_no_formula_gives_the_errors_of_a_few_components():
    X, y = regression()
    model = PLS(2).fit(X, y)
    for summary in (model.summary(), model.summary(X, y, "HC3")):
        assert np.isnan([*summary.bse, *summary.pvalues, summary.f_pvalue]).all()
        assert "PLSCV gives" in str(summary)
        assert "LV2" in str(summary)
    assert_allclose(model.summary().rsquared, model.score(X, y))
    assert model.predict_interval(X).filter(like="mean_").isna().all(axis=None)


def assert_equals_refitting(model, X, Y, w=None, tolerance=1e-9):
    """The RMSEP of every size, the held-out predictions and the jackknife's errors."""
    n, k, size = len(X), len(model.rmsep_) - 1, model.n_components_
    given, w = w, np.ones(n) if w is None else w
    cv = model_selection.check_cv(n if model.cv == "loo" else model.cv)
    predictions, slopes, standardised = np.empty((k + 1, n, Y.size // n)), [], []
    for train, test in cv.split(X):
        mean, level, path = nipals(X[train], Y[train], k, w[train], model.scale)
        predictions[:, test] = level + (X[test] - mean) @ path
        slopes.append(np.vstack([level - mean @ path[size], path[size]]))
        divisor = w[train].sum() - np.average(np.minimum(w[train], 1), weights=w[train])
        standardised.append(path[size][:, 0] * np.sqrt(w[train] @ (X[train] - mean) ** 2 / divisor))
    squares = np.average((predictions - Y.reshape(n, -1)) ** 2, 1, w).mean(axis=1)
    assert_allclose(model.rmsep_, np.sqrt(squares), rtol=tolerance)
    assert_close(model.cv_predictions(X, Y, given), predictions[size].squeeze(), tolerance)
    errors, summary = np.sqrt((len(slopes) - 1) * np.var(slopes, axis=0)), model.summary(target=0)
    assert_close(model.coef_se_, errors[1:].T.squeeze(), 10 * tolerance)
    assert_allclose(summary.bse.iloc[0], errors[0, 0], rtol=10 * tolerance)
    if model.scale and size:
        errors = np.sqrt((len(slopes) - 1) * np.var(standardised, axis=0))
        ratios = summary.params.iloc[1:] * model._axes.scale / np.where(errors > 0, errors, np.nan)
        assert_allclose(summary.tvalues.iloc[1:], ratios, rtol=1e-6)


@pytest.fixture
def refitted(monkeypatch):
    """The rows whose downdates were doubtful."""
    rows = []

    def spy(held, splits, *rest):
        rows.extend(split.test.start for split in splits)
        return folds.fit_folds(held, splits, *rest)

    monkeypatch.setattr(leave_one_out, "fit_folds", spy)
    return rows


@pytest.mark.parametrize("cv", [5, model_selection.KFold(4, shuffle=True, random_state=0), "loo"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("count", [1, 3])
def test_cross_validation_equals_refitting(cv, shape, scale, count, refitted):
    X, y = regression(*shape)
    Y, w = targets_of(X, y, count), None if count == 1 else np.linspace(0.3, 3, len(y))
    model = PLSCV(5, cv=cv, scale=scale).fit(X, Y, w)
    assert_equals_refitting(model, X, Y, w)
    assert_close(model.coef_, PLS(model.n_components_, scale=scale).fit(X, Y, w).coef_)
    assert refitted == []


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("shape", [(40, 6), (20, 60)])
@pytest.mark.parametrize("fault", ["distant", "heavy", "lone", "repeated", "constant"])
def test_leaving_out_awkward_rows(scale, shape, fault, refitted):
    (X, y), w = regression(*shape), np.ones(shape[0])
    if fault == "distant":
        X[4] *= 1e5
    elif fault == "heavy":
        w[4] = 1e6
    elif fault == "lone":
        X[:, 1] = 1000 * (np.arange(len(X)) == 4)
    elif fault == "repeated":
        X[1], X[5] = X[0], X[4]
    else:
        X[:, 1] = 0.25
    assert_equals_refitting(PLSCV(4, cv="loo", scale=scale).fit(X, y, w), X, y, w)
    assert set(refitted) == ({4} if fault in ("distant", "heavy", "lone") else set())


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("rank", [4, 19])
def test_leaving_out_rows_with_every_size(scale, rank, monkeypatch):
    X = with_singular_values(20, 45, np.logspace(0, -3, rank))
    y = X[:, 0] + np.random.default_rng(1).standard_normal(20) / 100
    ours = PLSCV(cv="loo", scale=scale).fit(X, y)
    monkeypatch.setattr(cross_validated, "validate_by_downdating", lambda *_: None)
    assert_allclose(ours.rmsep_, PLSCV(cv="loo", scale=scale).fit(X, y).rmsep_, rtol=1e-9)


@pytest.mark.parametrize("cv", [5, "loo"])
def test_threads_change_no_bit(cv):
    X, y = regression(600, 60)
    one, two = (PLSCV(8, cv=cv, scale=True, n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    for name in ("rmsep_", "coef_", "coef_se_"):
        assert_array_equal(getattr(one, name), getattr(two, name))


def test_the_jackknife_and_the_prediction_interval_hold_their_rates():
    rng, rejected, missed = np.random.default_rng(0), [], []
    for _ in range(150):
        factor, X = rng.standard_normal((160, 1)), rng.standard_normal((160, 30))
        X[:, :20] += factor
        y = factor[:, 0] + rng.standard_normal(160)
        model = PLSCV(5, rule="onesigma").fit(X[:60], y[:60])
        rejected.extend(model.summary().pvalues.iloc[21:] < 0.05)
        low, high = model.predict_interval(X[60:]).filter(like="obs").to_numpy().T
        missed.extend(~((low < y[60:]) & (y[60:] < high)))
    assert 0.03 < np.mean(rejected) < 0.08
    assert 0.03 < np.mean(missed) < 0.07


def test_plots():
    X, y = regression(60)
    model = PLSCV(4, scale=True).fit(X, y)
    try:
        ax = plot.scores(model, X, components=("LV2", 0), boundary=y.mean() + 1)
        assert ax.get_xlabel().startswith("LV2 (")
        drawn = np.vstack([dots.get_offsets() for dots in ax.collections])
        assert_allclose(np.sort(drawn, axis=0), np.sort(model.scores(X)[["LV2", "LV1"]], axis=0))
        heights = [bar.get_height() for bar in plot.scree(model).patches]
        assert_allclose(heights, 100 * model.explained_variance_ratio_)
        widths = [bar.get_width() for bar in plot.loadings(model, 1, kind="loading").patches]
        assert_allclose(widths, model.loadings()["LV2"])
        assert_allclose(plot.validation(model).lines[0].get_ydata(), model.rmsep_)
        curve = plot.coefficient_path(model, X, y).lines[1]
        assert_allclose(curve.get_ydata(), PLS(scale=True).fit(X, y).coef_path_[:, 0])
        assert plot.biplot(model, X).get_ylabel().startswith("LV2 (")
        with pytest.raises(TypeError, match="PCA, PCR or PCRCV, not pcakit"):
            plot.outliers(model, X)
    finally:
        plt.close("all")
