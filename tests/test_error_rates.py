"""By seeded simulation: a p-value or an interval has its stated error rate, or is NaN."""

import numpy as np
import pytest
from scipy import stats
from sklearn import model_selection

from pcakit import PCR, PCRCV, LinearRegression


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_rate(errors):
    """`errors` has a row for each independent trial, and each column must err 5% of the time."""
    low, high = stats.binom.interval(0.999, len(errors), 0.05)
    counts = np.sum(errors, axis=0)
    assert ((low <= counts) & (counts <= high)).all(), counts / len(errors)


def rejections(pvalues):
    assert np.isfinite(pvalues).all()
    return np.less(pvalues, 0.05)


def misses(intervals, name, truth):
    lower, upper = (intervals[f"{name}_ci_{side}"].to_numpy() for side in ("lower", "upper"))
    assert np.isfinite([lower, upper]).all()
    return (truth < lower) | (truth > upper)


def one_factor(rng, n):
    """Five noisy copies of a factor and a column of pure noise, and y."""
    factor = rng.standard_normal((n, 1))
    X = np.c_[factor + 0.5 * rng.standard_normal((n, 5)), rng.standard_normal(n)]
    return X, factor[:, 0] + 0.5 * rng.standard_normal(n)


@pytest.mark.parametrize("make", [LinearRegression, PCR])
@pytest.mark.parametrize("weighted", [False, True])
def test_classical_tests_and_intervals(rng, make, weighted):
    trials, n = 600, 12
    X = rng.standard_normal((n + 1, 3)) @ rng.standard_normal((3, 3)) + 1
    w = rng.lognormal(1, 1, n + 1) if weighted else np.ones(n + 1)
    Y = rng.standard_normal((n + 1, trials)) / np.sqrt(w)[:, None]
    errors = []
    for y in Y.T:
        model = make().fit(X[:n], y[:n], w[:n])
        summary, new = model.summary(), model.predict_interval(X[n:], sample_weight=w[n:])
        tests = rejections([*summary.pvalues, summary.f_pvalue])
        errors.append([*tests, *misses(new, "mean", 0), *misses(new, "obs", y[n])])
    assert_rate(errors)


@pytest.mark.parametrize("cov_type", ["HC0", "HC1", "HC2", "HC3"])
def test_robust_tests_under_unequal_variances(rng, cov_type):
    X, pvalues = rng.standard_normal((600, 2)), []
    for _ in range(500):
        y = np.abs(X[:, 0]) * rng.standard_normal(600)
        summary = LinearRegression().fit(X, y).summary(X, y, cov_type)
        pvalues.append([*summary.pvalues, summary.f_pvalue])
    assert_rate(rejections(pvalues))


@pytest.mark.parametrize(("cov_type", "fewest"), [("HC0", 10), ("HC1", 10), ("HC2", 7), ("HC3", 5)])
def test_robust_tests_of_a_rare_level(rng, cov_type, fewest):
    def summaries(members, trials, make=LinearRegression):
        X = np.c_[np.arange(200) < members, np.sin(np.arange(200))]
        Y = rng.standard_normal((200, trials))
        model = make().fit(X, Y)
        return [model.summary(X, Y, cov_type, target=j) for j in range(trials)]

    assert rejections([s.pvalues.iloc[1] for s in summaries(fewest, 300)]).mean() < 0.13
    for members in (2, fewest - 2):
        (rare,), (pcr,) = summaries(members, 1), summaries(members, 1, PCR)
        assert rare.pvalues.isna().tolist() == [False, True, False]
        assert pcr.components.pvalues.isna().tolist() == [False, False, True]
        assert np.isnan([rare.f_pvalue, pcr.f_pvalue, *rare.conf_int().iloc[1]]).all()
        assert rare.bse.notna().all()
        assert "only a few rows" in str(rare)


def test_tests_of_normality(rng):
    X, pvalues = rng.standard_normal((300, 3)), []
    for y in rng.standard_normal((600, 300)):
        summary = LinearRegression().fit(X, y).summary(X, y)
        pvalues.append([summary.jarque_bera_pvalue, summary.omnibus_pvalue])
    assert_rate(rejections(pvalues))


def test_leverage_is_not_taken_for_heavy_tails(rng):
    X, y = np.eye(300)[:, :100], rng.standard_normal(300)
    summary = LinearRegression().fit(X, y).summary(X, y)
    assert summary.jarque_bera > stats.chi2.isf(0.05, 2)
    assert np.isnan([summary.jarque_bera_pvalue, summary.omnibus_pvalue]).all()
    assert "unequal variances" in str(summary)


def test_components_and_f_of_a_pcr_of_fixed_size(rng):
    pvalues = []
    for _ in range(600):
        summary = PCR(2, scale=True).fit(one_factor(rng, 20)[0], rng.standard_normal(20)).summary()
        pvalues.append([*summary.components.pvalues, summary.f_pvalue])
    assert_rate(rejections(pvalues))
    assert summary.pvalues.isna().all()


def test_the_jackknife_on_a_variable_of_pure_noise(rng):
    model = PCRCV(scale=True, rule="onesigma")
    summaries = [model.fit(*one_factor(rng, 100)).summary() for _ in range(400)]
    assert_rate(rejections([s.pvalues.iloc[[0, -1]] for s in summaries]))
    assert rejections([s.pvalues.iloc[1] for s in summaries]).mean() > 0.95


def test_components_that_were_chosen_by_y_have_no_test(rng):
    summary = PCRCV().fit(*one_factor(rng, 100)).summary()
    assert np.isnan([*summary.components.pvalues.iloc[1:], summary.f_pvalue]).all()
    assert "kept because they predict y" in str(summary)


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.RepeatedKFold(n_splits=4, n_repeats=3, random_state=0),
        model_selection.ShuffleSplit(6, test_size=0.3, random_state=0),
        model_selection.TimeSeriesSplit(4),
    ],
)
def test_the_jackknife_is_scaled_for_splits_that_overlap(rng, cv):
    model = PCRCV(cv=list(cv.split(range(200))))
    errors = [model.fit(x[:, None], x + e).coef_se_ for x, e in rng.standard_normal((100, 2, 200))]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(200**-0.5, rel=0.2)


@pytest.mark.parametrize("model", [PCR(1), PCRCV(1, cv=3)], ids=repr)
def test_new_observations_of_a_pcr(rng, model):
    missed = []
    for _ in range(200):
        X, y = one_factor(rng, 240)
        new = model.fit(X[:40], y[:40]).predict_interval(X[40:])
        missed.append(misses(new, "obs", y[40:]))
    assert np.mean(missed) == pytest.approx(0.05, abs=0.01)
    assert new[["mean_ci_lower", "mean_ci_upper"]].isna().all(axis=None)
    assert "biases the mean" in new.attrs["notes"][0]


def test_new_observations_when_few_rows_fix_the_components(rng):
    missed = []
    for _ in range(60):
        factors = rng.standard_normal((240, 3))
        X = 0.3 * factors @ rng.standard_normal((3, 200)) + rng.standard_normal((240, 200))
        y = factors.sum(axis=1) + 0.1 * rng.standard_normal(240)
        new = PCRCV(6).fit(X[:40], y[:40]).predict_interval(X[40:])
        missed.append(misses(new, "obs", y[40:]))
    assert np.mean(missed) == pytest.approx(0.05, abs=0.02)
    new = PCR(3).fit(X[:40], y[:40]).predict_interval(X[40:])
    assert new[["obs_ci_lower", "obs_ci_upper"]].isna().all(axis=None)
    assert "Too few rows" in new.attrs["notes"][1]
