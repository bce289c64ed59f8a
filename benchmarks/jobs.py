"""Each job: pcakit's call, the peers' calls, and the check on all their answers."""

import dataclasses
from collections.abc import Callable
from typing import Any

import checks
import numpy as np
import peers
import statsmodels.api as sm
from checks import Check, against, centred, doubles, is_single
from peers import Contenders, Eigenpairs
from scipy import linalg, sparse
from sklearn import decomposition, linear_model, model_selection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.stats.outliers_influence import variance_inflation_factor

import pcakit


@dataclasses.dataclass
class Job:
    ours: Callable[[], Any]
    peers: Contenders
    error: Check
    tolerance: float
    #: Gives the float64 multiply-adds, and the bytes that must be read or written.
    work: Callable[[], tuple[float, float]] = lambda: (0, 0)

    @property
    def contenders(self) -> Contenders:
        return {"pcakit": self.ours, **self.peers}

    def beside(self, peer: str) -> Job:
        """The same job with this peer alone."""
        return dataclasses.replace(self, peers={peer: self.peers[peer]})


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


def pca(X: Any, k: int, scale: bool = False, batch: int | None = None) -> Job:
    """With `batch`, pcakit gets a stream of so many rows at a time, and the peers all of X."""

    def fit() -> pcakit.PCA:
        rows = (X[top : top + batch] for top in range(0, X.shape[0], batch)) if batch else X
        return pcakit.PCA(k, scale=scale).fit(rows)

    return Job(
        lambda: fit().explained_variance_,
        peers.pca_peers(X, k, scale),
        checks.variances(X, k, scale),
        1e-4 if is_single(X) else 1e-8,
        lambda: pca_work(X, k, scale),
    )


def large_sparse_pca(X: Any, k: int, scale: bool = False) -> Job:
    """The answers are checked by their residuals, as a second solver would take too long."""

    def ours() -> Eigenpairs:
        model = pcakit.PCA(k, scale=scale).fit(X)
        return Eigenpairs(model.explained_variance_, model.components_)

    contenders = {"scikit-learn": lambda: peers.sklearn_pca(X, k, scale)}
    return dataclasses.replace(
        pca(X, k, scale), ours=ours, peers=contenders, error=checks.residuals(X, scale)
    )


def text_pca(X: Any, k: int) -> Job:
    contenders = {"TruncatedSVD": lambda: peers.truncated_svd(X, k)}
    return dataclasses.replace(large_sparse_pca(X, k), peers=contenders)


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
        against(lambda: (doubles(rows) - ours._model.mean) @ ours._model.components.T),
        1e-5 if is_single(X) else 1e-9,
        lambda: (n * p * k * size / 8, n * (p + k) * size),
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

    rcond = 1e-6 if is_single(X) else 1e-9
    return Job(
        lambda: pcakit.LinearRegression().fit(X, y).coef_,
        contenders,
        against(lambda: np.linalg.lstsq(centred(X), y - y.mean(axis=0), rcond=rcond)[0].T),
        1e-5 if is_single(X) else 1e-10,
        lambda: scatter_work(X),
    )


def vif(X: Any, slow_peers: bool = True) -> Job:
    contenders = {"NumPy": lambda: np.linalg.inv(np.corrcoef(X, rowvar=False)).diagonal()}
    if slow_peers:
        design = sm.add_constant(X)
        columns = range(1, design.shape[1])
        contenders["statsmodels"] = lambda: [variance_inflation_factor(design, j) for j in columns]
    inverse = np.linalg.inv(np.linalg.qr(centred(X, True), mode="r"))
    right = np.square(inverse).sum(axis=1) * (len(X) - 1)
    return Job(
        lambda: pcakit.vif(X), contenders, against(lambda: right, 0), 1e-10, lambda: scatter_work(X)
    )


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

    return Job(
        lambda: pcakit.PCRCV(sizes, scale=True, cv=folds).fit(X, y).rmsep_[1:],
        {"GridSearchCV": searched},
        against(lambda: checks.true_rmsep(X, y, sizes, folds, scale=True)),
        1e-5 if is_single(X) else 1e-9,
        lambda: scatter_work(X),
    )


def pcr_leave_one_out(X: np.ndarray, y: np.ndarray, sizes: int) -> Job:
    return Job(
        lambda: pcakit.PCRCV(sizes, cv="loo").fit(X, y).rmsep_[1:],
        {"NumPy": lambda: peers.gram_leave_one_out(X, y, sizes)},
        against(lambda: checks.true_rmsep(X, y, sizes, len(X), scale=False)),
        1e-9,
    )
