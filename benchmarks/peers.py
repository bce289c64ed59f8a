"""The fastest ways that we know to do each job without pcakit, right or not."""

import importlib.util
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, svds
from sklearn import decomposition
from sklearn.preprocessing import StandardScaler

Contenders = dict[str, Callable[[], Any]]


class Eigenpairs(NamedTuple):
    variances: np.ndarray
    axes: np.ndarray
    centred: bool = True


def for_blas(X: Any, dtype: DTypeLike = float) -> Any:
    """X itself if BLAS can multiply it, and otherwise a copy of this type."""
    return X if X.dtype.char in "fd" else X.astype(dtype)


def leading(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The k largest eigenvalues, and their vectors as rows, from the lower triangle."""
    size = len(matrix)
    if size > 64 and 4 * k < size:
        values, vectors = linalg.eigh(
            matrix, subset_by_index=(size - k, size - 1), check_finite=False
        )
    elif size > 64 and matrix.dtype == np.float32:  # NumPy would solve it in float64.
        values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
    else:
        values, vectors = np.linalg.eigh(matrix)
    return values[: -k - 1 : -1], vectors[:, : -k - 1 : -1].T


def standardise(products: np.ndarray, mean: np.ndarray, n: int, scale: bool) -> np.ndarray:
    """Turn XᵀX into the scatter matrix, in place."""
    products -= n * np.outer(mean, mean)
    if scale:
        spread = np.sqrt(np.maximum(products.diagonal(), 1e-30) / (n - 1))
        products /= np.outer(spread, spread)
    return products


def numpy_pca(
    X: np.ndarray, k: int, scale: bool = False, dtype: DTypeLike = float
) -> tuple[np.ndarray, ...]:
    """The raw product with the mean subtracted afterwards. Returns variances, axes and the mean."""
    n, p = X.shape
    if scale and n < p:
        spread = X.std(axis=0, ddof=1, dtype=for_blas(X[:1], dtype).dtype)
        X = X / np.where(spread > 0, spread, 1)
    X = for_blas(X, dtype)
    mean = X.mean(axis=0)
    if n >= p:
        matrix = standardise(X.T @ X, mean, n, scale)
    else:
        matrix, shift = X @ X.T, X @ mean
        matrix += mean @ mean - shift - shift[:, None]
    values, axes = leading(matrix, k)
    if n < p:
        axes = np.ascontiguousarray(axes) @ X
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    return values / (n - 1), axes, mean


def dense_blocks_pca(X: Any, k: int, scale: bool = False) -> np.ndarray:
    """Sparse rows are made dense 2,048 at a time, and BLAS adds up their products."""
    X, (n, p) = X.tocsr(), X.shape
    products = np.zeros((p, p), X.dtype, order="F")
    add_products = linalg.get_blas_funcs("syrk", [products])
    for top in range(0, n, 2048):
        block = X[top : top + 2048].toarray()
        products = add_products(1, block.T, beta=1, c=products, lower=True, overwrite_c=True)
    return leading(standardise(products, np.ravel(X.mean(axis=0)), n, scale), k)[0] / (n - 1)


def sklearn_pca(X: Any, k: int, scale: bool = False) -> Eigenpairs:
    if scale:
        X = StandardScaler(with_mean=not sparse.issparse(X)).fit_transform(X)
    pca = decomposition.PCA(k).fit(X)
    # The scaler divides by n, where pcakit divides by n − 1.
    factor = 1 - 1 / X.shape[0] if scale else 1
    return Eigenpairs(pca.explained_variance_ * factor, pca.components_)


def truncated_svd(X: Any, k: int) -> Eigenpairs:
    """The usual tool for text. It does not centre, so it is checked on the uncentred matrix."""
    svd = decomposition.TruncatedSVD(k).fit(X)
    return Eigenpairs(svd.singular_values_**2 / (X.shape[0] - 1), svd.components_, centred=False)


def arpack_pca(X: Any, k: int) -> np.ndarray:
    X = for_blas(X)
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
    (n, p), side = X.shape, min(X.shape)
    peers: Contenders = {"scikit-learn": lambda: sklearn_pca(X, k, scale).variances}
    if sparse.issparse(X):
        if p <= min(n, 3000):
            peers["dense blocks"] = lambda: dense_blocks_pca(X, k, scale)
        return peers
    if side <= (5000 if max(n, p) > 2 * side else 3000) or 10 * k > side:
        peers["NumPy"] = lambda: numpy_pca(np.asarray(X), k, scale)[0]
        if np.asarray(X[:1]).itemsize < 4:
            peers["NumPy float32"] = lambda: numpy_pca(np.asarray(X), k, scale, np.float32)[0]
    if side >= 300 and 20 * k <= side and not scale:
        peers["ARPACK"] = lambda: arpack_pca(np.asarray(X), k)
    plain = isinstance(X, np.ndarray) and X.flags.forc and X.dtype.char in "fd" and not scale
    if plain and p <= min(n, 2000):
        if importlib.util.find_spec("aoclda"):
            peers["AOCL-DA"] = lambda: aocl_pca(X, k)
        if importlib.util.find_spec("faiss") and X.dtype == np.float32:
            peers["faiss"] = lambda: faiss_pca(X, k)
    return peers


def normal_equations(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    X = for_blas(X)
    mean, y = X.mean(axis=0), y.astype(X.dtype, copy=False)
    if y.ndim == 2:  # Centring X saves a pass over the many targets.
        X = X - mean
        return linalg.cho_solve(linalg.cho_factor(X.T @ X), X.T @ y, check_finite=False).T
    return np.linalg.solve(X.T @ X - len(X) * np.outer(mean, mean), y @ X - y.sum() * mean)


def gram_leave_one_out(X: np.ndarray, y: np.ndarray, sizes: int) -> np.ndarray:
    """PCR's error for each size, from one Gram matrix and an eigensolver for each row left out."""
    gram, squares = X @ X.T, np.zeros(sizes)
    for row in range(len(X)):
        kept = np.arange(len(X)) != row
        inner = gram[kept][:, kept]
        means, level = inner.mean(axis=0), y[kept].mean()
        inner -= means
        inner -= (means - means.mean())[:, None]
        values, vectors = leading(inner, sizes)
        steps = vectors @ (gram[row, kept] - means) * (vectors @ (y[kept] - level)) / values
        squares += np.square(y[row] - level - steps.cumsum())
    return np.sqrt(squares / len(X))
