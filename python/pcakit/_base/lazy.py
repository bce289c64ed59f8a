"""Dependencies that are imported when first used, so that `import pcakit` needs only NumPy."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING, Any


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

__all__ = ["import_extra", "pd", "special"]


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"this needs {package}: install pcakit's '{extra}' extra, or `pip install {package}`"
        ) from error
