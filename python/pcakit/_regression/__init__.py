"""Least squares, regressions on components, and the diagnostics of collinearity."""

# mypy: implicit-reexport
# ruff: noqa: F401

from .collinearity import collinearity, drop_collinear, gvif, vif
from .component_model import Axes, loadings_of
from .component_regressor import ComponentRegressor
from .cross_validated import CrossValidated
from .least_squares import lengths
from .linear import LinearRegression
from .pcr import PCR, PCRCV, OnPrincipalAxes
from .pls import PLS, PLSCV, OnLatentAxes
from .regressor import Regressor
from .summary import Summary
