"""Principal component analysis."""

# mypy: implicit-reexport
# ruff: noqa: F401

from .divisors import divisors_of
from .loadings import score_weights
from .options import PcaOptions, components_of
from .pca import PCA
from .scores import (
    Components,
    component_labels,
    component_positions,
    contributions,
    projections,
    residual_rows,
    scores_along,
)
from .spectrum import known_spectrum, rule_line, spectrum_of
from .supplementary import Supplementary, supplementary_of
