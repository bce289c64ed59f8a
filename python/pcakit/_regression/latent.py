"""The components of a PLS."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import Array
from .least_squares import lengths

_OF_COLUMNS = ("scale", "deviation")
_MATRICES = ("weights", "components", "loadings", "effects")
_OF_COMPONENTS = ("singular_values", "explained_variance_ratio")


class LatentAxes(NamedTuple):
    """k components of p columns. A name that `_core.Pca` has too means the same here."""

    mean: Array
    mean_low: Array
    scale: Array
    deviation: Array
    weights: Array  # (k, p), orthonormal
    components: Array  # (k, p): the centred, scaled X times these gives the scores
    loadings: Array  # (k, p): the scores times these give their part of that X
    effects: Array  # (k, targets): the part of y along each score
    singular_values: Array  # the lengths of the scores, 0 if null
    explained_variance_ratio: Array
    divisor: float
    report: _core.Report

    @classmethod
    def of(cls, pls: _core.Pls) -> LatentAxes:
        columns = pls.path.x_mean, pls.path.x_mean_low, pls.scale, pls.deviation
        matrices = pls.weights, pls.rotations, pls.loadings, pls.path.effects
        sizes = pls.score_norms, pls.explained_variance_ratio
        return cls(*columns, *matrices, *sizes, pls.divisor, pls.report)

    @property
    def score_deviation(self) -> Array:
        return np.asarray(self.singular_values / np.sqrt(self.divisor))

    def truncated(self, k: int) -> LatentAxes:
        names = _MATRICES + _OF_COMPONENTS
        return self._replace(**{name: getattr(self, name)[:k] for name in names})

    def importances(self) -> Array:
        """VIP: √p times the weights' root mean square, by the squares of y that each explains."""
        explained = lengths(self.effects)
        shares = np.square(explained / (lengths(explained) or 1))
        return np.asarray(np.sqrt(len(self.mean) * (shares @ np.square(self.weights))))

    def write(self, archive: _core.Archive) -> None:
        for name in (*_OF_COLUMNS, *_MATRICES, *_OF_COMPONENTS, "divisor"):
            archive.put_numbers(f"pls.{name}", getattr(self, name))

    @classmethod
    def read(cls, archive: _core.Archive, linear: _core.LinearModel) -> LatentAxes:
        (t, p), k = linear.coefficients.shape, len(archive["pls.weights"])
        shapes = {
            **dict.fromkeys(_OF_COLUMNS, (p,)),
            **dict.fromkeys(_MATRICES, (k, p)),
            **dict.fromkeys(_OF_COMPONENTS, (k,)),
            "effects": (k, t),
        }
        arrays = {name: archive[f"pls.{name}"].reshape(shape) for name, shape in shapes.items()}
        divisor = archive["pls.divisor"].item()
        return cls(
            linear.centre, linear.centre_low, **arrays, divisor=divisor, report=linear.report
        )
