"""Principal component analysis."""

# mypy: implicit-reexport
# ruff: noqa: F401

from .loadings import score_weights
from .options import PcaOptions, components_of
from .pca import PCA
from .scores import (
    Components,
    component_labels,
    component_positions,
    contribution_roots,
    projections,
    scores_along,
)
from .spectrum import rule_line, spectrum_of
from .supplementary import Supplementary
