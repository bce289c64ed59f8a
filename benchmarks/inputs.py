"""Seeded benchmark data."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse, special
from sklearn.feature_extraction.text import TfidfTransformer


def blocks(count: int, width: int, cells: int = 4_000_000) -> Iterator[slice]:
    """Cut `count` rows of this width into runs of about so many cells."""
    step = max(1, cells // width)
    return (slice(top, min(top + step, count)) for top in range(0, count, step))


def dense(
    n: int, p: int, dtype: DTypeLike = np.float64, seed: int = 0, flat: bool = False
) -> np.ndarray:
    """Up to 200 factors with standard deviations 10·i^-0.7, noise 0.3 and non-zero means."""
    rng = np.random.default_rng(seed)
    factors = min(p, 200)
    spread = (0 if flat else 10) * np.arange(1, factors + 1) ** -0.7
    mixing = (np.linalg.qr(rng.standard_normal((p, factors)))[0] * spread).T
    means, X = rng.standard_normal(p), np.empty((n, p), dtype)
    for part in blocks(n, p):
        rows = len(X[part])
        block = rng.standard_normal((rows, factors), np.float32) @ mixing
        block += 0.3 * rng.standard_normal((rows, p), np.float32) + means
        X[part] = np.clip(128 + 20 * block, 0, 255) if X.dtype == np.uint8 else block
    return X


def counts(
    n: int, p: int, density: float, dtype: DTypeLike = np.float32, seed: int = 0
) -> sparse.csr_array:
    """Log counts drawn from 30 topics."""
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(p, 0.1), 30).astype(np.float32)
    parts = []
    for part in blocks(n, p):
        mixture = rng.dirichlet(np.full(30, 0.2), part.stop - part.start).astype(np.float32)
        parts.append(sparse.csr_array(rng.poisson(mixture @ topics * (1.12 * density * p))))
    return sparse.vstack(parts, format="csr").astype(dtype).log1p()


def single_cells(n: int, p: int, reads: float, seed: int = 0) -> sparse.csr_array:
    """Log-normalised counts of p genes in n cells of 18 types, with about `reads` in each cell."""
    rng, types = np.random.default_rng(seed), 18
    # Genes differ widely in their level, and each type moves the level of 8% of them.
    levels = np.tile(1.4 * rng.standard_normal(p), (types, 1))
    markers = rng.random(levels.shape) < 0.08
    levels[markers] += 1.3 * rng.standard_normal(markers.sum())
    expected = reads * special.softmax(levels, axis=1)
    kinds = rng.choice(types, n, p=rng.dirichlet(np.ones(types)))
    sizes, parts = np.exp(0.4 * rng.standard_normal(n)), []
    for part in blocks(n, p):
        seen = sparse.csr_array(rng.poisson(expected[kinds[part]] * sizes[part, None]))
        factors = np.repeat(2 / sizes[part], np.diff(seen.indptr))
        seen.data = np.log1p(seen.data * factors, dtype=np.float32)
        parts.append(seen)
    return sparse.vstack(parts, format="csr")


def tf_idf(n: int, p: int, length: int = 90, seed: int = 0) -> sparse.csr_matrix:
    """Documents of `length` words that follow Zipf's law, on 60 topics."""
    rng = np.random.default_rng(seed)
    words = (rng.zipf(1.15, (n, length)) - 1) % p
    # A topic swaps three in ten words for its own, but leaves the commonest words alone.
    offsets = 797 * rng.integers(60, size=(n, 1))
    words = np.where((words > 20) & (rng.random(words.shape) < 0.3), (words + offsets) % p, words)
    starts = np.arange(0, words.size + 1, length)
    bags = sparse.csr_matrix((np.ones(words.size), words.ravel(), starts), shape=(n, p))
    bags.sum_duplicates()
    return TfidfTransformer().fit_transform(bags)


def genotypes(n: int, p: int, seed: int = 0) -> np.ndarray:
    """Copies of an allele, from 0 to 2, at p sites in n people from five populations."""
    rng, X = np.random.default_rng(seed), np.zeros((n, p), np.int8)
    ancestral = rng.uniform(0.05, 0.5, p)
    for people in np.array_split(X, 5):
        frequency = rng.normal(ancestral, 0.04).clip(0.01, 0.99).astype(np.float32)
        for part in blocks(len(people), p):
            for _ in range(2):
                people[part] += rng.random(people[part].shape, np.float32) < frequency
    return X


def embeddings(n: int, p: int, dtype: DTypeLike = np.float32, seed: int = 0) -> np.ndarray:
    """Variances of 1/i along random axes, and means of 0.05."""
    rng, X = np.random.default_rng(seed), np.empty((n, p), dtype)
    rotation = np.linalg.qr(rng.standard_normal((p, p))).Q
    mixing = (rotation * np.arange(1, p + 1) ** -0.5).T.astype(np.float32)
    for part in blocks(n, p):
        X[part] = rng.standard_normal(X[part].shape, np.float32) @ mixing + 0.05
    return X


def curves(n: int, p: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Random walks, which are as smooth as spectra, and a target that adds ten of their points."""
    rng = np.random.default_rng(seed)
    X = np.cumsum(rng.standard_normal((n, p)), axis=1)
    return X, rng.normal(X[:, :: max(1, p // 10)].sum(axis=1))


def target(X: np.ndarray, seed: int = 0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return X @ rng.standard_normal(X.shape[1]) + rng.standard_normal(X.shape[0])


def noise(n: int, targets: int, seed: int = 1) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((n, targets))
