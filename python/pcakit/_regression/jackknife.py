"""Standard errors from how the folds' models differ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import Array, Run, is_integer
from .least_squares import lengths
from .splits import Split, partition_length, times_chosen, training_rows

#: Training sets whose scatter is under this share of their squares are the same set.
_SAME_ROWS = 1e-10


class Jackknife(NamedTuple):
    errors: Array  # (targets, 1 + p), the intercept's first
    folds: int  # 0 unless they are known to partition the rows, as a test needs
    root: Array | None = None  # (targets, 1 + p, any): a root of each target's covariance matrix
    # (targets, p), if X is scaled: the standardised coefficients' errors, in the original units.
    standardised: Array | None = None

    @classmethod
    def of(
        cls, estimates: Array, scales: Array | None, splits: Sequence[Split], used: Array, run: Run
    ) -> Jackknife:
        """`estimates` is (splits, targets, 1 + p), and `scales` is relative to that of all rows.

        If the splits partition the rows several times over, only the first partition is used.
        """
        folds = partition_length(splits, used)
        factor = (folds - 1) / folds if folds else _overlap_factor(splits, used)

        def deviations_of(values: Array) -> Array:
            values = values[: folds or None]
            centred: Array = values - values.mean(axis=0)
            centred *= np.sqrt(factor)
            return np.moveaxis(centred, 0, -1)

        deviations, standardised = deviations_of(estimates), None
        errors = lengths(deviations)
        if scales is not None:
            standardised = lengths(deviations_of(estimates[..., 1:] * scales[:, None]))
        # With nearly as many directions as rows, a saved covariance matrix would reveal the rows.
        if np.isnan(factor) or 2 * min(deviations.shape[1:]) > np.count_nonzero(used):
            return cls(errors, folds, None, standardised)
        units = np.where(errors > 0, errors, 1)[..., None]
        roots = np.array([_anonymous_root(each, run) for each in deviations / units])
        return cls(errors, folds, errors[..., None] * roots, standardised)

    def write(self, archive: _core.Archive) -> None:
        archive.put_numbers("pcr.coef_se", self.errors[:, 1:])
        archive.put_numbers("pcr.intercept_se", self.errors[:, 0])
        archive.put_numbers("pcr.folds", [float(self.folds)])
        if self.standardised is not None:
            archive.put_numbers("pcr.standardised_se", self.standardised)
        if self.root is not None:
            archive.put_numbers("pcr.jackknife_root", self.root.reshape(-1, self.root.shape[2]))

    @classmethod
    def read(cls, archive: _core.Archive, model: _core.LinearModel, cv: Any) -> Jackknife:
        """An older file has only the coefficients' errors. The folds are then counted from `cv`."""
        targets, p = model.coefficients.shape
        errors, root, standardised = np.full((targets, 1 + p), np.nan), None, None
        errors[:, 1:] = archive["pcr.coef_se"].reshape(targets, p)
        if "pcr.intercept_se" in archive:
            errors[:, 0] = archive["pcr.intercept_se"].reshape(targets)
        if "pcr.jackknife_root" in archive:
            root = archive["pcr.jackknife_root"].reshape(targets, 1 + p, -1)
        if "pcr.standardised_se" in archive:
            standardised = archive["pcr.standardised_se"].reshape(targets, p)
        if "pcr.folds" in archive:
            folds = archive["pcr.folds"].item()
            if not 0 <= folds <= model.count:
                raise ValueError(f"{model.count} rows cannot be in {folds} folds")
        else:
            folds = min(cv, model.count) if is_integer(cv) else model.count if cv == "loo" else 0
        return cls(errors, int(folds), root, standardised)


def _anonymous_root(deviations: Array, run: Run) -> Array:
    """A root of deviations·deviationsᵀ that follows from that matrix, so it reveals no fold."""
    terms, folds = deviations.shape
    if folds <= 2 * terms:
        axes, singular, _ = np.linalg.svd(deviations, full_matrices=False)
        return np.asarray(axes * singular)
    triangle = _core.Moments(deviations.T, None, run).root
    return np.pad(triangle.T, ((0, 0), (0, terms - len(triangle))))


def _overlap_factor(splits: Sequence[Split], used: Array) -> float:
    """What turns a sum of squared deviations into a variance, for any training sets.

    It is exact for a mean of independent rows, and is (g − 1) / g for g equal folds.
    """
    n = len(used)
    total, squares = np.zeros(np.count_nonzero(used)), 0.0
    for split in splits:
        times = times_chosen(training_rows(split, n), n)[used]
        shares = times / times.sum()
        total += shares
        squares += shares @ shares
    scatter = squares - total @ total / len(splits)
    return float(1 / (len(total) * scatter)) if scatter > _SAME_ROWS * squares else np.nan
