"""scikit-learn's estimator protocol, without depending on scikit-learn."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import TYPE_CHECKING, Any

from ._errors import NotFittedError
from ._options import choice

if TYPE_CHECKING:
    from typing_extensions import Self


_DEFAULTS: dict[type, dict[str, Any]] = {}


def default_params(cls: type) -> dict[str, Any]:
    if cls not in _DEFAULTS:
        _DEFAULTS[cls] = {name: p.default for name, p in inspect.signature(cls).parameters.items()}
    return _DEFAULTS[cls]


@functools.cache
def _also(theirs: type[Exception]) -> type[NotFittedError]:
    return type(
        "NotFittedError", (NotFittedError, theirs), {"__reduce__": lambda e: (not_fitted, e.args)}
    )


def not_fitted(message: str) -> NotFittedError:
    """Ours, and scikit-learn's too for a program that could be catching it."""
    module = sys.modules.get("sklearn.exceptions")
    return (_also(module.NotFittedError) if module else NotFittedError)(message)


class Protocol:
    """Parameters, tags and metadata routing."""

    _estimator_type: str | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in default_params(type(self))}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments for the next fit, and return self."""
        known = self.get_params()
        if unknown := sorted(set(params) - set(known)):
            raise ValueError(
                f"{type(self).__name__} has no parameter {unknown[0]!r}, only {sorted(known)}"
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = default_params(type(self))
        changed = (
            f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(defaults[k])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags, TransformerTags

        regressor = self._estimator_type == "regressor"
        return Tags(
            estimator_type=self._estimator_type,
            target_tags=TargetTags(required=regressor, multi_output=regressor),
            transformer_tags=None if regressor else TransformerTags(["float64", "float32"]),
            regressor_tags=RegressorTags() if regressor else None,
            input_tags=InputTags(sparse=True, allow_nan=getattr(self, "missing", "") == "drop"),
        )

    def get_metadata_routing(self) -> Any:
        """For scikit-learn's metadata routing: weights are used whenever they are passed."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "partial_fit", "score"):
            getattr(request, method).add_request(param="sample_weight", alias=True)
        return request


class OutputChoice:
    """`set_output`, and the global `transform_output` setting."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` returns: "default" (an array), "pandas" or "polars"."""
        if transform is not None:
            choice("transform", transform, dict.fromkeys(["default", "pandas", "polars"]))
            self._sklearn_output_config = {"transform": transform}  # the name that clone() copies
        return self

    def _output_container(self) -> str:
        if "_sklearn_output_config" in self.__dict__:
            return self._sklearn_output_config["transform"]
        config = sys.modules.get("sklearn._config")
        return str(config.get_config()["transform_output"]) if config else "default"
