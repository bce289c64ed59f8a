"""Recognising other libraries' objects without importing those libraries."""

from __future__ import annotations

import sys
from typing import Any


def is_pandas(X: Any) -> bool:
    pd = sys.modules.get("pandas")
    return pd is not None and isinstance(X, (pd.DataFrame, pd.Series))


def is_dask(X: Any) -> bool:
    return type(X).__module__.startswith("dask") and hasattr(X, "to_delayed")


def is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def exports_arrow(X: Any) -> bool:
    return hasattr(type(X), "__arrow_c_stream__") or hasattr(type(X), "__arrow_c_array__")


def is_arrow_stream(X: Any) -> bool:
    """Whether the rows are still to be produced. What is in memory also converts to an array."""
    return hasattr(type(X), "__arrow_c_stream__") and not hasattr(type(X), "__array__")


def dimensions_of(X: Any) -> int:
    """The number of axes, or 0 if X is neither an array nor a table."""
    if hasattr(X, "shape"):
        return len(X.shape)
    # Arrow's columns have no shape, and nor have the record batches of pyarrow 15.
    return 1 + hasattr(X, "columns") if exports_arrow(X) else 0
