"""The calls that the sweep tries: the data that each is given, and its job."""

import dataclasses
import functools
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import NamedTuple

import cases
import jobs
import numpy as np
import pandas as pd
import peers
import statsmodels.api as sm
from cases import Case
from checks import LARGE, against, centred, doubles, is_single
from jobs import Job
from scipy import sparse
from sklearn import decomposition, linear_model

import pcakit


def fit(c: Case) -> Job:
    if sparse.issparse(c.X) and min(c.X.shape) > LARGE:
        return jobs.large_sparse_pca(c.X, c.k, c.scale)
    return jobs.pca(c.X, c.k, c.scale, c.batch)


def least_squares(c: Case) -> Job:
    return jobs.least_squares(c.X, c.y, slow_peers=False)


def fit_transform(c: Case) -> Job:
    def variances(scores: np.ndarray) -> Callable[[], np.ndarray]:
        return lambda: scores.var(axis=0, ddof=1, dtype=float)  # after the clock has stopped

    def by_hand() -> np.ndarray:
        _, axes, mean = peers.numpy_pca(np.asarray(c.X), c.k)
        return np.asarray(c.X) @ axes.T - mean @ axes.T

    job = jobs.pca(c.X, c.k)
    contenders = {"scikit-learn": lambda: variances(decomposition.PCA(c.k).fit_transform(c.X))}
    if "NumPy" in job.peers:
        contenders["NumPy"] = lambda: variances(by_hand())
    return dataclasses.replace(
        job, ours=lambda: variances(pcakit.PCA(c.k).fit_transform(c.X)), peers=contenders
    )


def inverse_transform(c: Case) -> Job:
    ours, theirs = jobs.fitted_pair(c.X, c.k)
    scores = ours.transform(c.X)

    def by_hand() -> np.ndarray:
        rows = scores @ theirs.components_
        rows += theirs.mean_
        return rows

    right = scores.astype(float) @ ours._model.components + ours._model.mean
    contenders = {"NumPy": by_hand, "scikit-learn": lambda: theirs.inverse_transform(scores)}
    return Job(
        lambda: ours.inverse_transform(scores),
        contenders,
        against(lambda: right),
        1e-5 if is_single(c.X) else 1e-9,
    )


def predict(c: Case) -> Job:
    ours, theirs = pcakit.LinearRegression().fit(c.X, c.y), linear_model.LinearRegression()
    theirs.coef_, theirs.intercept_ = ours.coef_.copy(), ours.intercept_
    contenders = {
        "NumPy": lambda: np.asarray(c.X) @ theirs.coef_ + theirs.intercept_,
        "scikit-learn": lambda: theirs.predict(c.X),
    }
    right = centred(c.X) @ ours._model.coefficients[0] + c.y.mean()
    return Job(
        lambda: ours.predict(c.X),
        contenders,
        against(lambda: right),
        1e-5 if is_single(c.X) else 1e-9,
    )


def summary(c: Case) -> Job:
    def theirs() -> np.ndarray:
        fit = sm.OLS(c.y, sm.add_constant(doubles(c.X))).fit()
        return np.column_stack([fit.bse, fit.pvalues])[1:, 0]

    def ours() -> np.ndarray:
        fit = pcakit.LinearRegression().fit(c.X, c.y).summary()
        return np.column_stack([fit.bse, fit.pvalues])[1:, 0]

    right = sm.OLS(c.y, sm.add_constant(centred(c.X))).fit().bse[1:]
    return Job(ours, {"statsmodels": theirs}, against(lambda: right), 1e-9)


def outliers(c: Case) -> Job:
    ours, theirs = jobs.fitted_pair(c.X, c.k)

    def by_hand(X: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
        rest = X - mean
        scores = rest @ axes.T
        rest -= scores @ axes
        t2 = np.einsum("ij,ij,j->i", scores, scores, 1 / theirs.explained_variance_)
        return pd.DataFrame({"t2": t2, "q": np.einsum("ij,ij->i", rest, rest)})["t2"]

    right = np.asarray(by_hand(doubles(c.X), ours._model.mean, ours._model.components))
    contenders = {"NumPy": lambda: by_hand(np.asarray(c.X), theirs.mean_, theirs.components_)}
    return Job(lambda: ours.outliers(c.X)["t2"], contenders, against(lambda: right), 1e-5)


def save_and_load(c: Case) -> Job:
    ours, theirs = jobs.fitted_pair(c.X, c.k)
    path = os.path.join(tempfile.gettempdir(), f"pcakit-sweep-{os.getpid()}")

    def pickled() -> np.ndarray:
        with open(path + ".draft", "wb") as file:  # as durable and atomic as save()
            pickle.dump(theirs, file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(path + ".draft", path)
        with open(path, "rb") as file:
            return pickle.load(file).components_

    return Job(
        lambda: ours.save(path) or pcakit.load(path).components_,
        {"pickle": pickled},
        against(lambda: ours.components_),
        0,
    )


def importing() -> Job:
    def exit_code(module: str) -> Callable[[], int]:
        return lambda: 1 + subprocess.run([sys.executable, "-c", f"import {module}"]).returncode

    return Job(
        exit_code("pcakit"),
        {"scikit-learn": exit_code("sklearn.decomposition")},
        against(lambda: np.ones(1)),
        0,
    )


class Call(NamedTuple):
    per_round: int
    #: Takes the most cells that the case may have.
    draw: Callable[[np.random.Generator, float], Case]
    make_job: Callable[[Case], Job]


ANY = cases.general
TALL = functools.partial(ANY, tall=True)
ORDINARY = functools.partial(ANY, ordinary=True)
TALL_ORDINARY = functools.partial(TALL, ordinary=True)

GENERAL = {
    "fit": Call(10, ANY, fit),
    "partial_fit": Call(1, TALL_ORDINARY, lambda c: jobs.streamed_pca(np.asarray(c.X), c.k, 5)),
    "fit_transform": Call(3, ANY, fit_transform),
    "transform": Call(3, ANY, lambda c: jobs.transform(c.X, c.k)),
    "inverse_transform": Call(2, ORDINARY, inverse_transform),
    "least squares": Call(3, TALL, least_squares),
    "predict": Call(1, TALL_ORDINARY, predict),
    "summary": Call(1, TALL_ORDINARY, summary),
    "outliers": Call(1, TALL_ORDINARY, outliers),
    "vif": Call(2, TALL_ORDINARY, lambda c: jobs.vif(c.X, False)),
    "PCRCV": Call(
        1, TALL_ORDINARY, lambda c: jobs.pcr_cv(c.X[:20_000], c.y[:20_000], min(c.k, 5), 5)
    ),
    "save and load": Call(1, ORDINARY, save_and_load),
}
REALISTIC = {
    "single cells": Call(2, cases.single_cells, fit),
    "TF-IDF": Call(1, cases.tf_idf, fit),
    "genotypes": Call(2, cases.genotypes, fit),
    "embeddings": Call(3, cases.embeddings, fit),
    "streams": Call(3, cases.stream, fit),
    "many targets": Call(1, cases.many_targets, least_squares),
}
CALLS = GENERAL | REALISTIC
