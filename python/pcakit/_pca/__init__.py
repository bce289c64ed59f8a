"""Principal component analysis."""

# mypy: implicit-reexport
# ruff: noqa: F401

from .divisors import divisors_of
from .options import PcaOptions, components_of
from .pca import PCA
from .scores import Components, component_labels, component_positions, projections, scores_along
