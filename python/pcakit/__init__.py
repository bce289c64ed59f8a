"""Fast, accurate PCA, principal-component regression, least squares and VIF."""

import importlib
import platform
from typing import TYPE_CHECKING, Any

from . import _core
from ._collinearity import collinearity, drop_collinear, gvif, vif
from ._errors import (
    CollinearityWarning,
    ConvergenceError,
    FormatError,
    NonFiniteError,
    NonNumericError,
    NotFittedError,
)
from ._linear import LinearRegression
from ._moments import Moments, corr, cov
from ._pca import PCA
from ._pcr import PCR
from ._pcr_cv import PCRCV
from ._storage import load

if TYPE_CHECKING:
    from . import plot as plot

__version__ = "0.1.0"
__all__ = [
    "PCA",
    "PCR",
    "PCRCV",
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
