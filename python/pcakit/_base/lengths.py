"""The lengths of rows."""

import numpy as np

from .types import Array


def squared_lengths(rows: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def lengths(rows: Array) -> Array:
    """The length of each row, with no overflow or underflow in the squares."""
    largest = np.abs(rows).max(axis=-1, initial=0, keepdims=True)
    return np.asarray(
        largest[..., 0] * np.linalg.norm(rows / np.where(largest > 0, largest, 1), axis=-1)
    )
