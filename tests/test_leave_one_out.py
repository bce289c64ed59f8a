"""PCRCV(cv="loo"), which downdates one decomposition, against an SVD without each row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import columns, regression, with_singular_values
from scipy import linalg, sparse
from sklearn import model_selection

from pcakit import PCRCV, _core
from pcakit._base import Run
from pcakit._regression import cross_validated, folds, leave_one_out


def refit(X, Y, w, k, scale):
    """The means, and the coefficients of 0, 1, … k components as (sizes, p, targets)."""
    mean, level = np.average(X, 0, w), np.average(Y, 0, w)
    A, B = (X - mean) * np.sqrt(w)[:, None], (Y - level) * np.sqrt(w)[:, None]
    units = np.linalg.norm(A, axis=0) if scale else np.ones(len(mean))
    U, s, Vt = linalg.svd(A / units, full_matrices=False, lapack_driver="gesvd")
    steps = np.zeros((k + 1, len(mean), len(level)))
    for j in np.flatnonzero(s[:k] > 1e-13 * s[0]):
        steps[j + 1] = np.outer(Vt[j] / units, U[:, j] @ B / s[j])
    return mean, level, steps.cumsum(axis=0)


def refit_each(model, X, y, w=None):
    """The RMSEP of each size, and the jackknife's errors at the model's size."""
    n, k = len(X), len(model.rmsep_) - 1
    Y, w = np.reshape(y, (n, -1)), np.ones(n) if w is None else w
    errors, estimates = [], []
    for i in range(n):
        mean, level, path = refit(*(np.delete(a, i, 0) for a in (X, Y, w)), k, model.scale)
        errors.append(Y[i] - level - (X[i] - mean) @ path)
        slopes = path[model.n_components_]
        estimates.append(np.vstack([level - mean @ slopes, slopes]))
    rmsep = np.sqrt(np.average(np.square(errors), 0, w).mean(axis=1))
    return rmsep, np.sqrt((n - 1) * np.var(estimates, axis=0)).T


def assert_equals_refitting(model, X, y, w=None):
    rmsep, expected = refit_each(model, X, y, w)
    assert_allclose(model.rmsep_, rmsep, rtol=1e-9)
    found = model._model.jackknife.errors
    assert_allclose(found[:, 0], expected[:, 0], rtol=1e-8)
    assert_allclose(found[:, 1:], expected[:, 1:], rtol=1e-8, atol=1e-12 * expected[:, 1:].max())


@pytest.fixture
def refitted(monkeypatch):
    """The rows whose folds were refitted."""
    rows, fit_folds = [], folds.fit_folds

    def spy(batch, splits, *rest):
        rows.extend(split.test.start for split in splits)
        return fit_folds(batch, splits, *rest)

    for module in (folds, leave_one_out):
        monkeypatch.setattr(module, "fit_folds", spy)
    return rows


SHAPES = [(60, 1), (60, 7), (30, 100), (24, 600)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("k", [0, 1, None])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_equals_refitting(shape, k, scale, form, refitted):
    X, y = regression(*shape)
    assert_equals_refitting(PCRCV(k, cv="loo", scale=scale).fit(form(X), y), X, y)
    assert scale or refitted == []


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("unit", [1e-3, 1, 1e5])
def test_weights_targets_and_gaps(shape, unit, refitted):
    X, y = regression(*shape)
    Y, w = columns(y, y**2, X[:, 0] + np.sin(y)), unit * np.linspace(0.2, 3, len(y))
    X[3, 0] = Y[7, 1] = w[9] = np.nan
    X[11], w[11] = np.inf, 0
    model = PCRCV(cv="loo", missing="drop").fit(X, Y, w)
    assert_equals_refitting(model, *(np.delete(a, [3, 7, 9, 11], 0) for a in (X, Y, w)))
    assert refitted == []


@pytest.mark.parametrize("rule", ["min", "onesigma"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_summary_is_that_of_the_plain_route(shape, rule, monkeypatch):
    X, y = regression(*shape)
    ours = PCRCV(cv="loo", rule=rule).fit(X, y)
    monkeypatch.setattr(cross_validated, "validate_by_downdating", lambda *_: None)
    plain = PCRCV(cv="loo", rule=rule).fit(X, y)
    assert ours.n_components_ == plain.n_components_
    assert_allclose(ours.summary().to_frame(), plain.summary().to_frame(), rtol=1e-7)
    assert_allclose(ours.summary().cov_params(), plain.summary().cov_params(), rtol=1e-7)


@pytest.mark.parametrize(
    "cv", [30, model_selection.LeaveOneOut(), model_selection.KFold(30, shuffle=True)]
)
def test_any_partition_into_single_rows_is_downdated(cv, refitted):
    X, y = regression(30)
    assert_array_equal(*(PCRCV(cv=c).fit(X, y).rmsep_ for c in (cv, "loo")))
    assert refitted == []


@pytest.mark.parametrize("k", [10, None])
@pytest.mark.parametrize("scale", [False, True])
def test_gasoline(data, k, scale, refitted):
    frame = pd.read_csv(data / "gasoline.csv")
    X, y = frame.drop(columns="octane").to_numpy(), frame["octane"].to_numpy()
    assert_equals_refitting(PCRCV(k, cv="loo", scale=scale).fit(X, y), X, y)
    assert scale or refitted == []


@pytest.mark.parametrize("gap", [0, 1e-15, 1e-12, 1e-8])
def test_tied_eigenvalues(gap, refitted):
    """A downdate splits off one of each tie, and the others add nothing to the prediction."""
    X = with_singular_values(40, 7, [3, 3 - gap, 3 - 2 * gap, 2, 1 + gap, 1, 0.5])
    y = X.sum(axis=1) + np.random.default_rng(1).standard_normal(40) / 10
    assert_equals_refitting(PCRCV(cv="loo").fit(X, y), X, y)
    assert refitted == []


@pytest.mark.parametrize("lengths", [[1, 1, 1, 1], [8, 4, 2, 1], [1.2, 1.1, 1, 0.9]])
def test_scores_of_zero(lengths, refitted):
    """A central composite design: some rows lie on one axis, and some at the mean."""
    corners = 1.0 - 2 * ((np.arange(16)[:, None] >> np.arange(4)) & 1)
    X = np.vstack([corners, 2 * np.eye(4), -2 * np.eye(4), np.zeros((3, 4))]) * lengths
    y = (X / lengths).sum(axis=1) + np.random.default_rng(1).standard_normal(27) / 10
    assert_equals_refitting(PCRCV(cv="loo").fit(X, y), X, y)
    assert refitted == []


@pytest.mark.parametrize("nudge", [0, 1e-14, 1e-10])
def test_a_fold_with_a_tie_of_its_own(nudge):
    """Without row 0, the first eigenvalue falls onto the second, which that row hardly touches."""
    rest = with_singular_values(30, 3, [2, 2, 1])
    axes = np.linalg.svd(rest)[2]
    X = np.vstack([3 * axes[0] + nudge * axes[1], rest])
    y = X.sum(axis=1) + np.random.default_rng(1).standard_normal(31) / 10
    model = PCRCV(cv="loo").fit(X, y)
    assert_allclose(model.rmsep_[2:], refit_each(model, X, y)[0][2:], rtol=1e-9)


@pytest.mark.parametrize("shape", [(40, 9), (20, 60), (20, 600)])
def test_sizes_past_the_rank_add_nothing(shape, refitted):
    X = with_singular_values(*shape, [5, 3, 2, 1])
    X[:, 2] = 0.25
    y = X[:, 0] + np.random.default_rng(1).standard_normal(len(X)) / 100
    model = PCRCV(8, cv="loo").fit(X, y)
    assert_equals_refitting(model, X, y)
    assert model.n_components_ <= 4
    assert refitted == []


def test_constant_data():
    X, y = np.ones((10, 3)), np.arange(10.0)
    assert_equals_refitting(PCRCV(cv="loo").fit(X, y), X, y)
    assert not PCRCV(cv="loo").fit(regression(10, 3)[0], np.ones(10)).rmsep_.any()


@pytest.mark.parametrize("p", [30, 600])
@pytest.mark.parametrize("k", [5, None])
def test_repeated_wide_rows(p, k):
    X, y = regression(16, p)
    X[1], X[5] = X[0], X[4]
    assert_equals_refitting(PCRCV(k, cv="loo").fit(X, y), X, y)


def test_a_row_that_alone_gives_a_direction_is_refitted(refitted):
    X, y = regression(40, 4)
    X = np.column_stack([X, np.arange(40) == 6, 50 * (np.arange(40) == 9)])
    assert_equals_refitting(PCRCV(cv="loo").fit(X, y), X, y)
    assert refitted == [6, 9]


@pytest.mark.parametrize("shape", [(40, 5), (20, 60), (20, 600)])
@pytest.mark.parametrize("factor", [30, 1e3, 1e5])
def test_a_distant_row(shape, factor, refitted):
    X, y = regression(*shape)
    X[4] *= factor
    assert_equals_refitting(PCRCV(4, cv="loo").fit(X, y), X, y)
    assert refitted == [4] or (factor == 30 and refitted == [])


def test_heavy_tails_make_most_rows_distant(refitted):
    rng = np.random.default_rng(0)
    X, y = rng.standard_cauchy((22, 520)) ** 3, rng.standard_normal(22)
    model = PCRCV(cv="loo").fit(X, y)
    assert_allclose(model.rmsep_, refit_each(model, X, y)[0], rtol=1e-9)
    assert len(refitted) > 11


@pytest.mark.parametrize("heavy", [[1e3], [1e9], [1e6, 1e6]])
@pytest.mark.parametrize("shape", [(40, 5), (20, 600)])
def test_heavy_rows(shape, heavy, refitted):
    X, y = regression(*shape)
    w = np.r_[heavy, np.ones(len(y) - len(heavy))]
    assert_equals_refitting(PCRCV(4, cv="loo").fit(X, y, w), X, y, w)
    assert refitted == list(range(len(heavy)))


@pytest.mark.parametrize("shape", [(35, 30), (32, 600)])
@pytest.mark.parametrize("orders", [3, 3.5, 4, 5, 6])
def test_a_steep_spectrum(shape, orders, refitted):
    X = with_singular_values(*shape, np.logspace(0, -orders, 30))
    y = np.random.default_rng(1).standard_normal(len(X))
    assert_equals_refitting(PCRCV(cv="loo").fit(X, y), X, y)
    assert len(refitted) <= 1  # with so few spare rows, one has a leverage near 1


@pytest.mark.parametrize("orders", [4, 8, 12, 30, 70])
def test_all_components_are_least_squares_in_any_units(orders):
    X, y = regression(50, 6)
    basis = np.linalg.qr(np.column_stack([np.ones(50), X]))[0]
    errors = (y - basis @ (basis.T @ y)) / (1 - np.square(basis).sum(axis=1))
    model = PCRCV(cv="loo").fit(X * np.logspace(0, orders, 6)[[2, 5, 0, 3, 1, 4]], y)
    assert_allclose(model.rmsep_[-1], np.sqrt(np.mean(errors**2)), rtol=1e-10)


@pytest.mark.parametrize("unit", [2.0**-400, 2.0**400])
def test_units_and_offsets_change_nothing(unit):
    X, y = (np.round(a * 64) for a in regression(40))
    expected = PCRCV(cv="loo").fit(X, y)
    model = PCRCV(cv="loo").fit((X + 2.0**40) * unit, (y + 2.0**40) * unit)
    assert_allclose(model.rmsep_ / unit, expected.rmsep_, rtol=1e-12)
    assert_allclose(model.coef_se_, expected.coef_se_, rtol=1e-10)


def test_threads_change_no_bit():
    X, y = regression(600, 40)
    one, two = (PCRCV(cv="loo", n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    assert_array_equal(one.rmsep_, two.rmsep_)
    assert_array_equal(one.coef_se_, two.coef_se_)


@pytest.mark.parametrize(
    ("weights", "k", "message"),
    [(np.ones(4), 1, "same"), (np.ones(5), 3, "3 of 2"), (np.arange(5.0), 1, "positive")],
)
def test_the_core_checks_its_arguments(weights, k, message):
    with pytest.raises(ValueError, match=message):
        _core.leave_one_out(np.eye(5, 2), np.ones((5, 1)), weights, k, False, Run())
