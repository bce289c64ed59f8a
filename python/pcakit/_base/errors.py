"""Exceptions, warnings, and the error for a missing optional dependency."""

import importlib
import os
import sys
import warnings
from types import FrameType, ModuleType


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""


class NonFiniteError(ValueError):
    """The data holds a missing value or an infinity, first at position (`row`, `column`)."""

    def __init__(self, row: int, column: int, is_nan: bool, message: str = "") -> None:
        super().__init__(row, column, is_nan, message)
        self.row, self.column, self.is_nan, self.message = row, column, is_nan, message

    def __str__(self) -> str:
        return self.message or f"non-finite value in column {self.column}, row {self.row}"


class NonNumericError(ValueError, TypeError):
    """Some columns do not hold real numbers."""


class FormatError(ValueError):
    """A saved model is truncated, corrupt or from a newer release."""


class ConvergenceError(RuntimeError):
    """No solver met the accuracy promise."""


class CollinearityWarning(UserWarning):
    """Some columns are linear combinations of others, so their coefficients are not unique."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line of the call stack that is not ours."""
    frame: FrameType | None = sys._getframe()
    level, package = 1, os.path.dirname(os.path.dirname(__file__)) + os.sep
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"this needs {package}: install pcakit's '{extra}' extra, or `pip install {package}`"
        ) from error
