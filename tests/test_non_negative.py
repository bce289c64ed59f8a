"""LinearRegression(positive=True)."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import regression
from scipy import sparse
from sklearn import linear_model

from pcakit import LinearRegression


def assert_optimal(model, X, y, weights):
    """The Karush-Kuhn-Tucker conditions, for columns of length 1."""
    residuals = y - model.predict(X)
    if model.fit_intercept:
        X = X - np.average(X, axis=0, weights=weights)
        assert abs(weights @ residuals) < 1e-6 * np.linalg.norm(y)
    norms = np.linalg.norm(X, axis=0)
    slopes = X.T @ (weights * residuals) / np.where(norms > 0, norms, 1) / np.linalg.norm(y)
    assert (model.coef_ >= 0).all()
    assert (slopes < 1e-9).all()
    assert_allclose(slopes[model.coef_ > 0], 0, atol=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(200, 12), (15, 40)])
def test_the_solution_is_optimal_in_any_units(intercept, shape):
    X, y = regression(*shape)
    X = np.column_stack([X * np.geomspace(1e-9, 1e9, shape[1]), X[:, 0], np.full(len(X), 7.0)])
    weights = np.arange(len(X)) % 3.0
    model = LinearRegression(positive=True, fit_intercept=intercept)
    for rows in (X, sparse.csr_array(X)):
        assert_optimal(model.fit(rows, y, weights), X, y, weights)
    model.fit(X[:9], y[:9], weights[:9]).partial_fit(X[9:], y[9:], weights[9:])
    assert_optimal(pickle.loads(pickle.dumps(model)), X, y, weights)


@pytest.mark.parametrize("targets", [1, 40])
def test_real_data_agrees_with_scikit_learn(data, targets):
    X = pd.read_csv(data / "winequality-red.csv", sep=";")
    y = X.pop("quality").to_numpy()
    Y = np.column_stack([np.roll(y, shift) for shift in range(targets)])
    ours = LinearRegression(positive=True).fit(X, Y)
    theirs = linear_model.LinearRegression(positive=True).fit(X, Y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-8)
    assert_allclose(ours.score(X, Y), theirs.score(X, Y))


def test_there_are_no_tests_of_constrained_coefficients():
    X, y = regression()
    model = LinearRegression(positive=True).fit(X, y)
    for call in (model.summary, lambda: model.predict_interval(X)):
        with pytest.raises(ValueError, match="positive=True has no standard errors"):
            call()
