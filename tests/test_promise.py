"""Every route keeps the accuracy promise."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import SOLVERS, assert_promise, factors, with_singular_values
from scipy import sparse

from pcakit import PCA

SPECTRA = {
    "decaying": lambda r: np.arange(1, r + 1) ** -0.7,
    "flat": lambda r: np.linspace(1, 0.99, r),
    "tied": lambda r: np.repeat([3.0, 2.0, 1.0], -(-r // 3))[:r],
    "graded": lambda r: np.logspace(0, -12, r),
    "cliff": lambda r: np.r_[1, 1e-5 * np.arange(1, r) ** -0.7],
    "deficient": lambda r: np.arange(1, r // 3 + 2) ** -1.0,
}
FORMS = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
}


def matrix(n, p, spectrum, seed=0):
    rank = min(n - 1, p)
    return with_singular_values(n, p, SPECTRA[spectrum](rank)[:rank], seed)


@settings(max_examples=600)
@given(
    n=st.integers(2, 150),
    p=st.integers(1, 70),
    share=st.floats(0, 1),
    spectrum=st.sampled_from(list(SPECTRA)),
    form=st.sampled_from(list(FORMS)),
    dtype=st.sampled_from([np.float64, np.float64, np.float32, np.int32]),
    offset=st.sampled_from([0, 0, 1e3, 1e9]),
    solver=st.sampled_from([*SOLVERS, "stream"]),
    scale=st.booleans(),
    weighted=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_small_matrix(
    n, p, share, spectrum, form, dtype, offset, solver, scale, weighted, seed
):
    rng = np.random.default_rng(seed)
    X = (matrix(n, p, spectrum, seed) * (1000 if dtype is np.int32 else 1) + offset).astype(dtype)
    X = FORMS[form](X)
    weights = np.r_[1, 2, rng.choice([0, 0.5, 1, 7], n - 2)] if weighted else None
    limit = min(p, n if weights is None else np.count_nonzero(weights))
    pca = PCA(
        max(1, round(share * limit)), scale=scale, svd_solver=solver.replace("stream", "auto")
    )
    if solver == "stream":
        for rows in np.split(np.arange(n), np.sort(rng.integers(0, n, 3))):
            pca.partial_fit(X[rows], sample_weight=None if weights is None else weights[rows])
    else:
        pca.fit(X, sample_weight=weights)
    assert_promise(pca, X, weights)


@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("n", "p", "k", "solver", "form"),
    [
        (3000, 40, 40, "auto", "c"),  # float32 products, and threads
        (700, 257, 5, "auto", "fortran"),  # a shared scatter matrix, and Lanczos on it
        (700, 256, 120, "auto", "c"),  # one for each thread, and the dense solver
        (130, 1500, 20, "auto", "c"),  # the Gram matrix
        (130, 1500, 130, "auto", "fortran"),
        (400, 200, 30, "lanczos", "c"),  # restarts, and more copies than a block holds
        (200, 400, 30, "lanczos", "fortran"),
        (400, 200, 30, "lanczos", "csc"),
    ],
)
def test_both_sides_of_each_switch(n, p, k, solver, form, dtype, spectrum):
    X = FORMS[form]((matrix(n, p, spectrum) + 5).astype(dtype))
    assert_promise(PCA(k, svd_solver=solver).fit(X), X)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("k", "solver"), [(None, "auto"), (8, "auto"), (8, "lanczos"), (12, "lanczos")]
)
def test_few_distinct_values_do_not_bias_the_sums(dtype, k, solver):
    rng = np.random.default_rng(0)
    base = rng.integers(0, 2, (60_000, 4))
    X = (0.1 * np.hstack([base ^ (rng.random(base.shape) < 10.0**-i) for i in range(1, 5)])).astype(
        dtype
    )
    assert_promise(PCA(k, svd_solver=solver).fit(X), X)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, bool])
def test_bytes_are_multiplied_exactly(dtype):
    X = (
        np.random.default_rng(0)
        .choice([0, 127, 128, 255], (3000, 30), p=[0.55, 0.02, 0.02, 0.41])
        .astype(dtype)
    )
    X[:, 5] = X[:, 4]
    assert_promise(PCA().fit(X), X)
    assert_promise(PCA(3, svd_solver="lanczos").fit(X), X)
    assert_promise(PCA(10).fit(X.T), X.T)


def test_rows_that_mislead_the_first_guess_of_the_mean():
    X = np.random.default_rng(0).standard_normal((18_000, 3))
    X[1000::2000] += 1e7  # exactly the rows that are sampled
    pca = PCA().fit(X)
    assert pca.report_.passes > 1
    assert_promise(pca, X)


def test_the_route_follows_the_shape_and_the_spectrum():
    def route(X, k, **options):
        report = PCA(k, **options).fit(X).report_
        return report.solver, report.passes

    assert route(factors(5000, 20), 5) == ("covariance_eigh", 1)
    assert route(factors(3000, 400), 5) == ("lanczos", 1)
    assert route(factors(40, 3000), 5) == ("covariance_eigh", 3)
    solver, passes = route(factors(1500, 1500), 3)
    assert solver == "lanczos"
    assert 3 < passes < 20
    assert route(matrix(500, 20, "graded"), 20)[0] == "covariance_eigh -> second_pass"
    assert route(matrix(500, 20, "decaying"), 3, svd_solver="power")[0] == "power"
    assert route(matrix(500, 20, "flat"), 3, svd_solver="power")[0] == "power -> lanczos"


def test_lanczos_hands_a_flat_spectrum_over():
    X = with_singular_values(450, 400, 1 - np.linspace(0, 0.9, 400) ** 3)
    pca = PCA(4).fit(X)
    assert pca.report_.solver == "lanczos -> covariance_eigh"
    assert_promise(pca, X)


def test_ordinary_rank_deficiency_is_cheap():
    rng = np.random.default_rng(0)
    blank = np.pad(factors(2000, 20), ((0, 0), (3, 3)))
    assert PCA().fit(blank).report_.passes == 1
    one_hot = np.hstack([np.eye(5)[rng.integers(0, 5, 2000)] for _ in range(4)])
    assert PCA(10).fit(one_hot).report_.passes == 1
    pca = PCA().fit(one_hot)
    assert pca.report_.passes == 2
    assert (pca.explained_variance_[16:] == 0).all()
    assert_promise(pca, one_hot)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("shape", "form"),
    [
        ((40_000, 37), "c"),
        ((3000, 600), "fortran"),
        ((1200, 1300), "c"),
        ((90, 9000), "c"),
        ((4000, 300), "csr"),
    ],
)
def test_threads_do_not_change_a_bit(shape, form, dtype):
    X = FORMS[form](factors(*shape, dtype=dtype))
    fits = [PCA(6, n_jobs=n_jobs).fit(X) for n_jobs in (1, 2, 3)]
    assert [fit.report_.threads for fit in fits] == [1, 2, 3]
    for fit in fits[1:]:
        assert np.array_equal(fit._model.components, fits[0]._model.components)
        assert np.array_equal(fit._model.singular_values, fits[0]._model.singular_values)
        assert np.array_equal(fit.transform(X), fits[0].transform(X))
