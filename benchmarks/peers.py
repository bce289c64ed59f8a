"""The fastest ways that we know to do each job without pcakit, right or not."""

import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, svds
from sklearn import decomposition

Contenders = dict[str, Callable[[], Any]]


def numpy_pca(X: np.ndarray, k: int, scale: bool = False) -> tuple[np.ndarray, ...]:
    """The raw product with the mean subtracted afterwards. Returns variances, axes and the mean."""
    X = X if X.dtype.kind == "f" else X.astype(float)
    n, p = X.shape
    if scale and n < p:
        X = X / X.std(axis=0, ddof=1)
    mean = X.mean(axis=0)
    if n >= p:
        matrix = X.T @ X
        matrix -= n * np.outer(mean, mean)
        if scale:
            spread = np.sqrt(np.maximum(matrix.diagonal(), 1e-30) / (n - 1))
            matrix /= np.outer(spread, spread)
    else:
        matrix, shift = X @ X.T, X @ mean
        matrix += mean @ mean - shift - shift[:, None]
    size = len(matrix)
    if size > 64 and 4 * k < size:
        values, vectors = linalg.eigh(
            matrix, subset_by_index=(size - k, size - 1), check_finite=False
        )
    else:
        values, vectors = np.linalg.eigh(matrix)
    values, axes = values[: -k - 1 : -1], vectors[:, : -k - 1 : -1].T
    if n < p:
        axes = np.ascontiguousarray(axes) @ X
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    return values / (n - 1), axes, mean


def arpack_pca(X: Any, k: int) -> np.ndarray:
    X = X if X.dtype.kind == "f" else X.astype(float)
    mean, transposed = np.asarray(X.mean(axis=0)).ravel(), X.T
    centred = LinearOperator(
        X.shape,
        dtype=X.dtype,
        matvec=lambda v: X @ v - mean @ v,
        matmat=lambda V: X @ V - mean @ V,
        rmatvec=lambda u: transposed @ u.ravel() - mean * u.sum(),
        rmatmat=lambda U: transposed @ U - np.outer(mean, U.sum(axis=0)),
    )
    return np.sort(svds(centred, k, random_state=0)[1])[::-1] ** 2 / (X.shape[0] - 1)


def aocl_pca(X: np.ndarray, k: int) -> np.ndarray:
    from aoclda.factorization import PCA

    pca = PCA(n_components=k, solver="syevd")
    pca.fit(X)
    return pca.variance


def faiss_pca(X: np.ndarray, k: int) -> np.ndarray:
    import faiss

    pca = faiss.PCAMatrix(X.shape[1], k)
    pca.max_points_per_d = len(X)  # every row, like the others
    pca.train(X)
    return faiss.vector_to_array(pca.eigenvalues)[:k] / (len(X) - 1)


def pca_peers(X: Any, k: int, scale: bool = False) -> Contenders:
    """Those that stand a chance at this shape. Each returns the k largest variances."""
    (n, p), peers = X.shape, Contenders()
    side = min(n, p)
    if not scale:
        peers["scikit-learn"] = lambda: decomposition.PCA(k).fit(X).explained_variance_
    if sparse.issparse(X):
        return peers
    if side <= 3000 or 10 * k > side:
        peers["NumPy"] = lambda: numpy_pca(np.asarray(X), k, scale)[0]
    if side >= 300 and 20 * k <= side and not scale:
        peers["ARPACK"] = lambda: arpack_pca(np.asarray(X), k)
    plain = isinstance(X, np.ndarray) and X.flags.forc and X.dtype.kind == "f" and not scale
    if plain and p <= min(n, 2000):
        if importlib.util.find_spec("aoclda"):
            peers["AOCL-DA"] = lambda: aocl_pca(X, k)
        if importlib.util.find_spec("faiss") and X.dtype == np.float32:
            peers["faiss"] = lambda: faiss_pca(X, k)
    return peers


def normal_equations(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    X = X if X.dtype.kind == "f" else X.astype(float)
    mean, y = X.mean(axis=0), y.astype(X.dtype, copy=False)
    return np.linalg.solve(X.T @ X - len(X) * np.outer(mean, mean), y @ X - y.sum() * mean)
