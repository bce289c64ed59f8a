"""Least squares, principal-component regression and the diagnostics of collinearity."""

# mypy: implicit-reexport
# ruff: noqa: F401

from .collinearity import collinearity, drop_collinear, gvif, vif
from .linear import LinearRegression
from .pcr import PCR, ComponentRegressor
from .pcr_cv import PCRCV
