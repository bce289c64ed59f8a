"""Plots of fitted models. They need the ``plot`` extra.

The model comes first, then X where rows are drawn. The flat plots use matplotlib: they take ``ax=``
and return the axes. `scores_3d` and `deflation_3d` return a plotly figure, which can be rotated:
call its ``show()``, or ``write_html(path)``.

`scores` describes the parameters that the plots share, apart from `variables`. That is how many to
show, the most prominent first; or a list of column labels; or None for all.
"""

from ._components import correlation_circle, loadings, scree
from ._diagnostics import outliers, vif
from ._regression import coefficient_path, validation
from ._rotatable import deflation_3d, scores_3d
from ._scores import biplot, projection, scores

__all__ = [
    "biplot",
    "coefficient_path",
    "correlation_circle",
    "deflation_3d",
    "loadings",
    "outliers",
    "projection",
    "scores",
    "scores_3d",
    "scree",
    "validation",
    "vif",
]
