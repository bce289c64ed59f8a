"""The right answers in float64, and how far a contender's answer lies from them."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from inputs import blocks
from peers import Eigenpairs, leading
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator, eigsh
from sklearn.model_selection import KFold

#: Gives the error of an answer. It does no work until it is first called.
Check = Callable[[Any], float]

#: Past this many rows and columns, a full eigensolver is too slow for a few components.
LARGE = 2500

# Several jobs share an input, so its variances are kept for as long as it lives.
_spectra: dict[tuple[int, bool], np.ndarray] = {}


def doubles(X: Any) -> np.ndarray:
    return np.array(X.toarray() if sparse.issparse(X) else X, dtype=float)


def is_single(X: Any) -> bool:
    """Whether X is held to the accuracy of float32, as float16 is too."""
    return (X.dtype if sparse.issparse(X) else np.asarray(X[:1]).dtype) in (np.float32, np.float16)


def spread_from(squares: np.ndarray, n: int) -> np.ndarray:
    """Standard deviations from centred sums of squares, and 1 for a constant column."""
    return np.sqrt(np.where(squares > 0, squares / (n - 1), 1))


def centred(X: Any, scale: bool = False) -> np.ndarray:
    A = doubles(X)
    for _ in range(2):
        A -= A.mean(axis=0)
    if scale:
        A /= spread_from(np.einsum("ij,ij->j", A, A), len(A))
    return A


def worst(errors: np.ndarray) -> float:
    return float(np.nan_to_num(errors.max(), nan=np.inf))


def against(compute: Callable[[], np.ndarray], floor: float = 1, root: float = 0) -> Check:
    """Errors are relative to |x| + root·√(|x|·m) + floor·m, where m is the largest right |x|."""
    right = functools.cache(compute)

    def error(answer: Any) -> float:
        size = np.abs(right())
        size += root * np.sqrt(size * size.max()) + floor * size.max()
        return worst(np.abs(np.asarray(answer) - right()) / size)

    return error


def scatter_or_gram(X: Any, scale: bool) -> np.ndarray:
    """The smaller of the two, formed in blocks so that no float64 copy of X is needed."""
    n, p = X.shape
    X = X.asformat("csr" if n >= p else "csc") if sparse.issparse(X) else np.asarray(X)
    matrix, parts = np.zeros((min(n, p),) * 2), list(blocks(max(n, p), min(n, p), 16_000_000))
    if n < p:
        for part in parts:
            A = centred(X[:, part], scale)
            matrix += A @ A.T
        return matrix
    shift, sums = doubles(X[parts[0]]).mean(axis=0), np.zeros(p)
    for part in parts:
        A = doubles(X[part])
        A -= shift
        matrix += A.T @ A
        sums += A.sum(axis=0)
    matrix -= np.outer(sums, sums / n)
    if scale:
        spread = spread_from(matrix.diagonal(), n)
        matrix /= np.outer(spread, spread)
    return matrix


def true_variances(X: Any, k: int, scale: bool) -> np.ndarray:
    n, key = X.shape[0], (id(X), scale)
    if min(X.shape) > max(LARGE, (10 if sparse.issparse(X) else 250) * k):
        if sparse.issparse(X) and not scale:
            X, ones = X.astype(float), aslinearoperator(np.ones((n, 1)))
            A = aslinearoperator(X) - ones @ aslinearoperator(X.mean(axis=0).reshape(1, -1))
        else:
            A = aslinearoperator(centred(X, scale))
        return eigsh(A.T @ A, k, tol=1e-12, return_eigenvectors=False)[::-1] / (n - 1)
    if key not in _spectra:
        _spectra[key] = np.linalg.eigvalsh(scatter_or_gram(X, scale))[::-1] / (n - 1)
        weakref.finalize(X, _spectra.pop, key)
    return _spectra[key][:k]


def variances(X: Any, k: int, scale: bool) -> Check:
    """Small variances get the allowance that the accuracy promise gives them."""
    return against(lambda: true_variances(X, k, scale), 1e-6, 1e-2 if is_single(X) else 1e-6)


def residuals(X: Any, scale: bool) -> Check:
    """For sparse X: ‖Cv − λv‖ on the promise's scale, or the loss of orthonormality if larger.

    This shows that the pairs are distinct eigenpairs, but not that they are the largest.
    """

    def error(answer: Eigenpairs) -> float:
        A, n = X.astype(float), X.shape[0]
        values, axes = doubles(answer.variances), doubles(answer.axes).T
        mean = np.ravel(A.mean(axis=0)) * answer.centred
        spread = np.ones((len(mean), 1))
        if scale:
            spread[:, 0] = spread_from(np.ravel(A.power(2).sum(axis=0)) - n * mean**2, n)
        scores = A @ (axes / spread) - mean @ (axes / spread)
        images = (A.T @ scores - np.outer(mean, scores.sum(axis=0))) / spread / (n - 1)
        sizes = values + (1e-2 if is_single(X) else 1e-5) * values.max()
        gaps = np.linalg.norm(images - axes * values, axis=0) / sizes
        return max(worst(gaps), worst(np.abs(axes.T @ axes - np.eye(len(values)))))

    return error


def true_rmsep(X: Any, y: np.ndarray, sizes: int, folds: int, scale: bool) -> np.ndarray:
    """The cross-validated error of PCR with 1 to `sizes` components, one fold at a time."""
    rows, squares = centred(X), np.zeros(sizes)
    if not scale and rows.shape[0] < rows.shape[1]:
        rows = np.linalg.qr(rows.T, mode="r").T  # A rotation changes no prediction.
    for train, test in KFold(folds).split(rows):
        A, b = rows - rows[train].mean(axis=0), y - y[train].mean()
        if scale:
            A /= spread_from(np.square(A[train]).sum(axis=0), len(train))
        known = A[train]
        values, axes = leading(known.T @ known, sizes)
        steps = A[test] @ axes.T * (b[train] @ known @ axes.T / values)
        squares += np.square(b[test, None] - steps.cumsum(axis=1)).sum(axis=0)
    return np.sqrt(squares / len(y))
