"""Type aliases."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"

#: An array, a frame, a sparse matrix, a stream of those, a Dask collection or Moments.
Data: TypeAlias = Any
