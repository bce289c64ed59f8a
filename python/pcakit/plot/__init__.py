"""Plots of fitted models. They need the ``plot`` extra.

The model comes first, then X where rows are drawn. The flat plots use matplotlib: they take ``ax=``
and return the axes. `scores_3d` and `deflation_3d` return a plotly figure, which can be rotated:
call its ``show()``, or ``write_html(path)``.

`scores` describes the parameters that the plots share, apart from `variables`. That is how many to
show, the most prominent first; or a list of column labels; or None for all.
"""

from ._components import correlation_circle, loadings
from ._outliers import contributions, control_chart, outliers
from ._regression import coefficient_path, coefficients, validation
from ._residuals import diagnostics, predictions
from ._rotatable import deflation_3d, scores_3d
from ._scores import biplot, projection, scores
from ._scree import scree
from ._vif import vif

__all__ = [
    "biplot",
    "coefficient_path",
    "coefficients",
    "contributions",
    "control_chart",
    "correlation_circle",
    "deflation_3d",
    "diagnostics",
    "loadings",
    "outliers",
    "predictions",
    "projection",
    "scores",
    "scores_3d",
    "scree",
    "validation",
    "vif",
]
