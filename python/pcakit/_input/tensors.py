"""torch tensors, as NumPy arrays or SciPy matrices that share their memory."""

from __future__ import annotations

from typing import Any

from .kinds import is_tensor

_NUMPY_FLOATS = ("torch.float16", "torch.float32", "torch.float64")


def without_torch(X: Any, name: str) -> Any:
    """The numbers of a tensor, outside autograd. Anything else is returned as it is."""
    if not is_tensor(X):
        return X
    if X.device.type != "cpu":
        raise TypeError(f"{name} is a tensor on the device '{X.device}'; pass {name}.cpu()")
    X = X.detach()
    if X.is_floating_point() and str(X.dtype) not in _NUMPY_FLOATS:
        X = X.float()  # which holds bfloat16 and the 8-bit floats exactly
    if "sparse" not in str(X.layout):
        return X.numpy(force=True)
    if X.ndim != 2:
        return X.to_dense().numpy()
    from scipy import sparse

    if not X.is_sparse_csr:
        X = X.to_sparse_coo().coalesce()
        return sparse.coo_array((X.values().numpy(), tuple(X.indices().numpy())), X.shape)
    members = X.values(), X.col_indices(), X.crow_indices()
    return sparse.csr_array(tuple(member.numpy() for member in members), X.shape)
