"""Test data, and answers that are more accurate than the promise."""

import re
from fractions import Fraction

import numpy as np
from scipy import linalg, sparse

SOLVERS = ["auto", "power", "lanczos", "covariance_eigh", "full"]


def signs(n=64):
    """Three orthogonal columns of ±1 with mean 0."""
    return (1.0 - 2 * ((np.arange(n)[:, None] >> np.arange(3)) & 1)).T


def columns(*values):
    return np.column_stack(np.broadcast_arrays(*values))


def with_singular_values(n, p, values, seed=0):
    """A centred matrix with these singular values, times √n."""
    rng = np.random.default_rng(seed)
    left = rng.standard_normal((n, len(values)))
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    right = np.linalg.qr(rng.standard_normal((p, len(values))))[0]
    return (left * values * np.sqrt(n)) @ right.T


def factors(n, p, seed=0, dtype=float):
    """Decaying factors, noise and non-zero means."""
    rng = np.random.default_rng(seed)
    r = min(p, 30)
    mixing = rng.standard_normal((r, p)) / np.sqrt(p) * 10 * np.arange(1, r + 1)[:, None] ** -0.7
    noise = 0.3 * rng.standard_normal((n, p))
    return (rng.standard_normal((n, r)) @ mixing + noise + rng.normal(0, 3, p)).astype(dtype)


def regression(n=200, p=5, seed=0):
    X, rng = factors(n, p, seed), np.random.default_rng(seed + 1)
    return X, X @ rng.standard_normal(p) + 2 + rng.standard_normal(n)


def standardised(X, weights=None, scale=False, center=True):
    """A in extended precision, with AᵀA the covariance matrix."""
    A = (X.toarray() if sparse.issparse(X) else np.asarray(X)).astype(np.longdouble)
    w = np.ones(len(A), np.longdouble) if weights is None else weights.astype(np.longdouble)
    if center:
        A = A - A[np.argmax(w > 0)]
        for _ in range(2):
            A = A - w @ A / w.sum()
    A *= np.sqrt(w / (w.sum() - center * w @ np.minimum(w, 1) / w.sum()))[:, None]
    if np.ndim(scale):
        A /= np.asarray(scale, float)
    elif scale:
        norms = np.sqrt((A * A).sum(axis=0))
        A /= np.where(norms > 0, norms, 1)
    return A


def eigenvalues(A):
    """Of AᵀA. Rotated in extended precision, the columns are graded, and Jacobi's SVD is exact."""
    A = A if A.shape[0] >= A.shape[1] else A.T
    V = linalg.svd(A.astype(float), full_matrices=False, lapack_driver="gesvd")[2].T.astype(
        np.longdouble
    )
    V = V @ (3 * np.eye(len(V)) - V.T @ V) / 2
    values, _, _, work, _, info = linalg.lapack.dgejsv(
        (A @ V).astype(float), joba=0, jobu=3, jobv=3
    )
    assert info == 0
    return np.sort(values * work[0] / work[1])[::-1] ** 2


def assert_promise(pca, X, weights=None):
    """The accuracy promise of docs/accuracy.md, on the numbers that the model holds."""
    A = standardised(X, weights, pca.scale, pca.center)
    k = pca.n_components_
    exact = np.r_[eigenvalues(A), np.zeros(k)]
    top, exact = exact[0], exact[:k]
    values, V = pca.explained_variance_.astype(float), pca.components_.astype(np.longdouble).T
    single = pca.components_.dtype == np.float32
    a, b, c, d, e = (
        (1e-4, 1e-6, 1e-12, 1e-6, 1e-5) if single else (1e-8, 1e-14, 1e-28, 1e-13, 1e-12)
    )

    residuals = np.linalg.norm((A.T @ (A @ V) - V * values).astype(float), axis=0)
    note = str(pca.report_)
    assert (np.abs(values - exact) <= a * exact + b * np.sqrt(exact * top) + c * top).all(), note
    assert (residuals <= a * exact + d * top).all(), note
    assert np.abs(V.T @ V - np.eye(k)).max(initial=0) <= e, note
    assert (np.diff(values) <= 0).all(), note


def exact_least_squares(X, y, intercept=True):
    """The intercept and coefficients as fractions, by Gauss-Jordan on the normal equations."""
    rows = [
        [Fraction(1)] * intercept + [Fraction(float(v)) for v in (*x, t)]
        for x, t in zip(X, y, strict=True)
    ]
    A = np.array(rows, dtype=object)
    system = A[:, :-1].T @ A
    for i in range(len(system)):
        system[i] = system[i] / system[i, i]
        for j in range(len(system)):
            if j != i:
                system[j] = system[j] - system[j, i] * system[i]
    return system[:, -1]


def read_nist(path):
    """X, y, whether there is an intercept, and the certified coefficients and standard errors."""
    certified = np.array(
        re.findall(r"^ +B\d+ +(\S+) +(\S+)", path.read_text(), re.MULTILINE), dtype=float
    )
    table, intercept = np.loadtxt(path, skiprows=60), "NoInt" not in path.name
    X = (
        table[:, 1:]
        if table.shape[1] > 2
        else table[:, 1:] ** np.arange(1, len(certified) + 1 - intercept)
    )
    return X, table[:, 0], intercept, *certified.T


def digits(values, expected):
    """The fewest correct digits, up to 15."""
    values, expected = np.asarray(values, float), np.asarray(expected, float)
    errors = np.abs(values - expected) / np.where(expected != 0, np.abs(expected), 1)
    return -np.log10(max(errors.max(), 1e-15))
