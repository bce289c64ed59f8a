"""Seeded benchmark data."""

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse


def dense(
    n: int, p: int, dtype: DTypeLike = np.float64, seed: int = 0, flat: bool = False
) -> np.ndarray:
    """Up to 200 factors with standard deviations 10·i^-0.7, noise 0.3 and non-zero means."""
    rng = np.random.default_rng(seed)
    factors = min(p, 200)
    spread = (0 if flat else 10) * np.arange(1, factors + 1) ** -0.7
    mixing = (np.linalg.qr(rng.standard_normal((p, factors)))[0] * spread).T
    means, X = rng.standard_normal(p), np.empty((n, p), dtype)
    step = max(1, 4_000_000 // p)
    for top in range(0, n, step):
        rows = min(step, n - top)
        block = rng.standard_normal((rows, factors), np.float32) @ mixing
        block += 0.3 * rng.standard_normal((rows, p), np.float32) + means
        X[top : top + rows] = np.clip(128 + 20 * block, 0, 255) if X.dtype == np.uint8 else block
    return X


def counts(
    n: int, p: int, density: float, dtype: DTypeLike = np.float32, seed: int = 0
) -> sparse.csr_array:
    """Log counts drawn from 30 topics."""
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(p, 0.1), 30).astype(np.float32)
    step, blocks = max(1, 4_000_000 // p), []
    for top in range(0, n, step):
        mixture = rng.dirichlet(np.full(30, 0.2), min(step, n - top)).astype(np.float32)
        blocks.append(sparse.csr_array(rng.poisson(mixture @ topics * (1.12 * density * p))))
    return sparse.vstack(blocks, format="csr").astype(dtype).log1p()


def target(X: np.ndarray, seed: int = 0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return X @ rng.standard_normal(X.shape[1]) + rng.standard_normal(X.shape[0])
