"""Weights as frequencies from 1 up, and as relative weights under 1."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import assert_promise, factors
from scipy import sparse

from pcakit import PCA, PCR, Moments, corr, cov


@pytest.mark.parametrize("total", [1e-200, 1e-60, 0.01, 1, 3])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(200, 5), (9000, 40), (60, 700)])
def test_weights_under_one_are_numpys_aweights(total, dtype, shape):
    X, w = factors(*shape, dtype=dtype), np.random.default_rng(0).random(shape[0])
    expected = np.cov(X.T.astype(float), aweights=w)
    w *= total / w.sum()
    batches = [(X[rows], None, w[rows]) for rows in np.array_split(np.arange(len(X)), 3)]
    for rows in (X, sparse.csr_array(X)):
        assert_allclose(cov(rows, w), expected, atol=1e-11)
        assert_promise(PCA(3).fit(rows, sample_weight=w), X, w)
    assert_allclose(pickle.loads(pickle.dumps(Moments(iter(batches)))).cov(), expected, atol=1e-11)
    assert_allclose(np.diag(corr(X, w)), 1)


@pytest.mark.parametrize("k", [None, 2, "mle", "gavish-donoho", "parallel"])
@pytest.mark.parametrize("scale", [False, True])
def test_equal_weights_that_sum_to_one_change_nothing(k, scale):
    X, w = factors(77, 12), np.full(77, 1 / 77)
    plain, weighted = PCA(k, scale=scale).fit(X), PCA(k, scale=scale).fit(X, sample_weight=w)
    weighted = pickle.loads(pickle.dumps(weighted))
    assert_allclose(weighted.summary(), plain.summary())
    assert_allclose(weighted.loadings("correlation"), plain.loadings("correlation"), atol=1e-12)
    assert_allclose(weighted.outliers(X).astype(float), plain.outliers(X).astype(float), atol=1e-20)
    ours, theirs = (PCR(k, scale=scale).fit(X, X[:, 0] ** 2, v).summary() for v in (w, None))
    assert_allclose(ours.bse, theirs.bse)
    assert ours.condition_number == pytest.approx(theirs.condition_number, nan_ok=True)


def test_mixed_weights_do_not_depend_on_the_batches():
    X, w = factors(90, 4), np.repeat([0.01, 1, 30], 30)
    divisor = w.sum() - w @ np.minimum(w, 1) / w.sum()
    expected = np.cov(X.T, aweights=w, bias=True) * w.sum() / divisor
    assert_allclose(cov(X, w), expected)
    assert_allclose(
        sum(Moments(X[i : i + 10], w[i : i + 10]) for i in range(0, 90, 10)).cov(), expected
    )
