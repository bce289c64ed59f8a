"""Type aliases."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from typing_extensions import Self as Self
else:
    Self = Any  # Python 3.10 has none

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"

#: An array, a frame, a sparse matrix, a stream of those, a Dask collection or Moments.
Data: TypeAlias = Any

#: A mean in double-double precision: the nearest float64 values, and what those round away.
Centre: TypeAlias = tuple[Array, Array]
