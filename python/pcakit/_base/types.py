"""Type aliases, and libraries that load on first use so that `import pcakit` needs only NumPy."""

import importlib
from typing import TYPE_CHECKING, Any

import numpy as np


class _LazyModule:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # introspection must not import anything
            raise AttributeError(name)
        value = vars(self)[name] = getattr(importlib.import_module(self._module), name)
        return value


if TYPE_CHECKING:
    import pandas as pd
    from scipy import special
else:
    pd, special = _LazyModule("pandas"), _LazyModule("scipy.special")

__all__ = ["Array", "Centre", "Data", "pd", "special"]

type Array = np.ndarray[Any, np.dtype[Any]]

#: An array, a frame, a sparse matrix, a stream of those, a Dask collection or Moments.
type Data = Any

#: A mean in double-double precision: the nearest float64 values, and what those round away.
type Centre = tuple[Array, Array]
