"""Fast, accurate PCA, principal-component regression, least squares and VIF."""

import importlib
import platform
import sys
from typing import TYPE_CHECKING, Any

from . import _base, _core, _regression
from ._base import (
    CollinearityWarning,
    ConvergenceError,
    FormatError,
    NonFiniteError,
    NonNumericError,
    NotFittedError,
    load,
)
from ._moments import Moments, corr, cov
from ._pca import PCA
from ._regression import (
    PCR,
    PCRCV,
    PLS,
    PLSCV,
    LinearRegression,
    collinearity,
    drop_collinear,
    gvif,
    vif,
)

if TYPE_CHECKING:
    from . import plot as plot

__version__ = "0.1.0"
__all__ = [
    "PCA",
    "PCR",
    "PCRCV",
    "PLS",
    "PLSCV",
    "CollinearityWarning",
    "ConvergenceError",
    "FormatError",
    "LinearRegression",
    "Moments",
    "NonFiniteError",
    "NonNumericError",
    "NotFittedError",
    "collinearity",
    "corr",
    "cov",
    "drop_collinear",
    "gvif",
    "load",
    "show_config",
    "vif",
]

# Pickles and tracebacks then name these by their public paths, which do not move.
for _name in __all__:
    if isinstance(globals().get(_name), type):
        globals()[_name].__module__ = __name__

# Pickles of a Report, a NotFittedError or a Summary from release 0.1.0 name these modules.
sys.modules["pcakit._report"] = _base.report
sys.modules["pcakit._sklearn"] = _base.sklearn
sys.modules["pcakit._summary"] = _regression.summary


def show_config() -> None:
    """Print the version, the build that is in use, and the threads that a large call would use."""
    eigen = _core.eigen_version
    facts = {
        "pcakit": __version__,
        "instruction set": _core.instruction_set(),
        "builds for this CPU": ", ".join(_core.runnable_variants()),
        "threads": _core.default_threads(),
        "Eigen": ".".join(map(str, eigen[1:] if eigen[1] >= 5 else eigen)),
        "compiler": _core.compiler,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
    }
    for name, value in facts.items():
        print(f"{name + ':':21}{value}")


def __getattr__(name: str) -> Any:
    if name == "plot":
        return importlib.import_module(".plot", __name__)
    raise AttributeError(f"module 'pcakit' has no attribute {name!r}")
