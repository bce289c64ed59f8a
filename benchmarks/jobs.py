"""Each job: pcakit's call, the peers' calls, and the right answer to hold them all to."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import peers
import statsmodels.api as sm
from peers import Contenders
from scipy import linalg, sparse
from scipy.sparse.linalg import aslinearoperator, eigsh
from sklearn import decomposition, linear_model, model_selection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.stats.outliers_influence import variance_inflation_factor

import pcakit


@dataclasses.dataclass
class Job:
    ours: Callable[[], Any]
    peers: Contenders
    right: np.ndarray
    tolerance: float
    #: Errors are relative to each right value, plus this share of the largest.
    floor: float = 1.0
    #: The float64 multiply-adds, and the bytes that must be read or written.
    work: tuple[float, float] = (0, 0)

    def error(self, answer: Any) -> float:
        size = np.abs(self.right)
        gaps = np.abs(np.asarray(answer) - self.right) / (size + self.floor * size.max())
        return float(np.nan_to_num(gaps.max(), nan=np.inf))


def doubles(X: Any) -> np.ndarray:
    return np.array(X.toarray() if sparse.issparse(X) else X, dtype=float)


def is_single(X: Any) -> bool:
    return bool((X.dtype if sparse.issparse(X) else np.asarray(X[:1]).dtype) == np.float32)


def centred(X: Any, scale: bool = False) -> np.ndarray:
    A = doubles(X)
    for _ in range(2):
        A -= A.mean(axis=0)
    if scale:
        spread = np.sqrt(np.einsum("ij,ij->j", A, A) / (len(A) - 1))
        A /= np.where(spread > 0, spread, 1)
    return A


def true_variances(X: Any, k: int, scale: bool) -> np.ndarray:
    n, p = X.shape
    if min(n, p) > 2500 and 10 * k < min(n, p):
        if sparse.issparse(X):
            X, ones = X.astype(float), aslinearoperator(np.ones((n, 1)))
            A = aslinearoperator(X) - ones @ aslinearoperator(X.mean(axis=0).reshape(1, p))
        else:
            A = aslinearoperator(centred(X, scale))
        return eigsh(A.T @ A, k, tol=1e-12, return_eigenvectors=False)[::-1] / (n - 1)
    A = centred(X, scale)
    return np.linalg.eigvalsh(A.T @ A if n >= p else A @ A.T)[: -k - 1 : -1] / (n - 1)


def scatter_work(X: Any) -> tuple[float, float]:
    n, p = X.shape
    if sparse.issparse(X):
        return 0, X.data.nbytes + X.indices.nbytes
    return n * p * min(n, p) / 2, n * p * np.asarray(X[:1]).itemsize


def pca_work(X: Any, k: int, scale: bool) -> tuple[float, float]:
    """Of the route that pcakit takes. A multiply-add counts in proportion to its bits."""
    report, (products, size) = pcakit.PCA(k, scale=scale).fit(X).report_, scatter_work(X)
    cells = X.nnz if sparse.issparse(X) else X.shape[0] * X.shape[1]
    if report.solver == "lanczos" and report.passes > 4:  # a block of vectors, in and out
        block = (16 if k > 32 and is_single(X) else 8) if sparse.issparse(X) else 4
        products = block * (1 if is_single(X) else 2) * (report.passes - 1) * cells
    elif report.solver == "int16_sketch" or size == cells:
        products /= 4
    elif size <= 4 * cells:
        products /= 2
    return products, report.passes * size


def pca(X: Any, k: int, scale: bool = False) -> Job:
    contenders = peers.pca_peers(X, k, scale)
    if scale:
        pipeline, n = make_pipeline(StandardScaler(), decomposition.PCA(k)), X.shape[0]
        contenders["scikit-learn"] = lambda: pipeline.fit(X)[-1].explained_variance_ * (n - 1) / n
    return Job(
        lambda: pcakit.PCA(k, scale=scale).fit(X).explained_variance_,
        contenders,
        true_variances(X, k, scale),
        *((1e-4, 1e-6) if is_single(X) else (1e-8, 1e-6)),
        pca_work(X, k, scale),
    )


def streamed_pca(X: np.ndarray, k: int, batches: int) -> Job:
    parts = np.array_split(X, batches)

    def fed(model: Any) -> np.ndarray:
        for part in parts:
            model.partial_fit(part)
        return model.explained_variance_

    contenders = {"IncrementalPCA": lambda: fed(decomposition.IncrementalPCA(k))}
    return dataclasses.replace(pca(X, k), ours=lambda: fed(pcakit.PCA(k)), peers=contenders)


def fitted_pair(X: Any, k: int) -> tuple[pcakit.PCA, decomposition.PCA]:
    """The same model in both libraries."""
    ours, theirs = pcakit.PCA(k).fit(X), decomposition.PCA(k)
    names = "components_ mean_ explained_variance_ n_components_ n_features_in_ feature_names_in_"
    vars(theirs).update(
        {n: np.copy(getattr(ours, n))[()] for n in names.split() if hasattr(ours, n)}
    )
    return ours, theirs


def transform(X: Any, k: int, rows: Any = None) -> Job:
    rows = X if rows is None else rows
    ours, theirs = fitted_pair(X, k)
    axes = np.ascontiguousarray(theirs.components_.T)
    shift = theirs.mean_ @ axes

    def by_hand() -> np.ndarray:
        scores = (rows if sparse.issparse(rows) else np.asarray(rows)) @ axes
        scores -= shift
        return scores

    (n, p), size = rows.shape, axes.itemsize
    return Job(
        lambda: ours.transform(rows),
        {"NumPy": by_hand, "scikit-learn": lambda: theirs.transform(rows)},
        (doubles(rows) - ours._model.mean) @ ours._model.components.T,
        1e-5 if is_single(X) else 1e-9,
        work=(n * p * k * size / 8, n * (p + k) * size),
    )


def least_squares(X: Any, y: np.ndarray, slow_peers: bool = True) -> Job:
    def with_ones() -> np.ndarray:
        return np.column_stack([np.ones(len(y)), X])

    contenders = {"scikit-learn": lambda: linear_model.LinearRegression().fit(X, y).coef_}
    if not sparse.issparse(X) and X.shape[0] > X.shape[1]:
        contenders["normal equations"] = lambda: peers.normal_equations(np.asarray(X), y)
    if slow_peers:
        contenders["SciPy gelsy"] = lambda: linalg.lstsq(with_ones(), y, lapack_driver="gelsy")[0][
            1:
        ]
        contenders["NumPy lstsq"] = lambda: np.linalg.lstsq(with_ones(), y, rcond=None)[0][1:]
        contenders["statsmodels"] = lambda: sm.OLS(y, with_ones()).fit().params[1:]

    right = np.linalg.lstsq(centred(X), y - y.mean(), rcond=1e-6 if is_single(X) else 1e-9)[0]
    return Job(
        lambda: pcakit.LinearRegression().fit(X, y).coef_,
        contenders,
        right,
        1e-5 if is_single(X) else 1e-10,
        work=scatter_work(X),
    )


def vif(X: Any, slow_peers: bool = True) -> Job:
    contenders = {"NumPy": lambda: np.linalg.inv(np.corrcoef(X, rowvar=False)).diagonal()}
    if slow_peers:
        design = sm.add_constant(X)
        columns = range(1, design.shape[1])
        contenders["statsmodels"] = lambda: [variance_inflation_factor(design, j) for j in columns]
    inverse = np.linalg.inv(np.linalg.qr(centred(X, True), mode="r"))
    right = np.square(inverse).sum(axis=1) * (len(X) - 1)
    return Job(lambda: pcakit.vif(X), contenders, right, 1e-10, 0, scatter_work(X))


def pcr_cv(X: Any, y: np.ndarray, sizes: int, folds: int) -> Job:
    def searched() -> np.ndarray:
        pipeline = make_pipeline(
            StandardScaler(), decomposition.PCA(), linear_model.LinearRegression()
        )
        grid = {"pca__n_components": range(1, sizes + 1)}
        search = model_selection.GridSearchCV(
            pipeline, grid, cv=folds, scoring="neg_mean_squared_error"
        )
        return np.sqrt(-search.fit(X, y).cv_results_["mean_test_score"])

    squares, rows = np.zeros(sizes), doubles(X)
    for train, test in model_selection.KFold(folds).split(rows):
        scaler = StandardScaler().fit(rows[train])
        A = scaler.transform(rows[train])
        values, axes = (part[..., : -sizes - 1 : -1] for part in np.linalg.eigh(A.T @ A))
        steps = (
            scaler.transform(rows[test]) @ axes * ((y[train] - y[train].mean()) @ A @ axes / values)
        )
        squares += np.square((y[test] - y[train].mean())[:, None] - steps.cumsum(axis=1)).sum(
            axis=0
        )
    return Job(
        lambda: pcakit.PCRCV(sizes, scale=True, cv=folds).fit(X, y).rmsep_[1:],
        {"GridSearchCV": searched},
        np.sqrt(squares / len(y)),
        1e-5 if is_single(X) else 1e-9,
        work=scatter_work(X),
    )
