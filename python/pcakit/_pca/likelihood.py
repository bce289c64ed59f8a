"""Probabilistic PCA: normal rows whose variance off the components is the same everywhere."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._base import Array, Run
from .._input import Table, warn_if_mostly_dropped
from .scores import distances


def _is_singular(model: _core.Pca) -> bool:
    k, p = model.components.shape
    return not model.score_deviation.all() or (k < p and model.noise_variance == 0)


def _spectral_matrix(axes: Array, along: Array, elsewhere: float, units: Array) -> Array:
    """The matrix with these eigenvalues along the axes and elsewhere, rescaled to `units`."""
    matrix = (axes.T * (along - elsewhere)) @ axes
    matrix.flat[:: len(matrix) + 1] += elsewhere
    return np.asarray(matrix * units * units[:, None])


def covariance_of(model: _core.Pca) -> Array:
    variances, noise = model.explained_variance, model.noise_variance
    return _spectral_matrix(model.components, variances, noise, model.scale)


def precision_of(model: _core.Pca) -> Array:
    if _is_singular(model):
        raise np.linalg.LinAlgError("the model's covariance is singular; keep fewer components")
    noise = model.noise_variance and 1 / model.noise_variance
    return _spectral_matrix(model.components, 1 / model.explained_variance, noise, 1 / model.scale)


def log_likelihoods(
    model: _core.Pca, table: Table, run: Run, weights: Array | None = None
) -> Array:
    t2, q = distances(model, table, run, weights=weights)
    if _is_singular(model):
        return np.asarray(np.where(np.isnan(t2 + q), np.nan, -np.inf))
    k, p = model.components.shape
    noise = model.noise_variance or 1.0  # not used if k = p
    log_det = 2 * (np.log(model.score_deviation).sum() + np.log(model.scale).sum())
    total = t2 + q / noise + log_det + (p - k) * np.log(noise) + p * np.log(2 * np.pi)
    return np.asarray(-total / 2, dtype=np.float32 if table.float32 else float)


def mean_log_likelihood(values: Array, weights: Array | None) -> float:
    used = len(values) if weights is None else int(np.count_nonzero(weights))
    kept = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
    if not (count := int(np.count_nonzero(kept))):
        raise ValueError("there are no complete rows of weight above zero to score")
    warn_if_mostly_dropped(used - count, count)
    weights = None if weights is None else weights[kept]
    return float(np.average(values[kept].astype(float), weights=weights))
