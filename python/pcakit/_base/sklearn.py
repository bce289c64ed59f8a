"""scikit-learn's estimator protocol, without depending on scikit-learn."""

from __future__ import annotations

import copy
import functools
import inspect
import re
import sys
from collections.abc import Callable
from typing import Any, Self

from .errors import NotFittedError

#: Whether a method takes a piece of routed metadata, or under which other name.
type Request = bool | str | None

_TAKING_NAN = ("drop", "impute")

#: The core's messages, and the same in scikit-learn's words, which its checks and users look for.
_WORDING = {
    r"^cannot keep (\S+) components of (\d+) rows and (\d+) columns: the most is (\d+)": (
        r"n_components=\1 must be between 0 and min(n_samples, n_features)=\4 "
        r"(n_samples=\2, n_features=\3)"
    ),
    r"^at least 2 rows .* but there are (\d+)$": (
        r"a fit needs at least 2 rows, but X has \1 that are complete and have a weight above zero "
        r"(n_samples=\1)"
    ),
    r"^the rule 'mle'": "n_components='mle'",
}


def reword(error: ValueError) -> None:
    """Put an error from the core into scikit-learn's words, if it has words for it."""
    for pattern, wording in _WORDING.items():
        if re.match(pattern, str(error)):
            error.args = (re.sub(pattern, wording, str(error)),)


def no_columns(rows: int) -> ValueError:
    return ValueError(
        f"X has no columns: 0 feature(s) (shape=({rows}, 0)) while a minimum of 1 is required."
    )


def _default_params(cls: type) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(cls).parameters.items()}


default_params: Callable[[type], dict[str, Any]] = functools.cache(_default_params)


@functools.cache
def _also(theirs: type[Exception]) -> type[NotFittedError]:
    return type(
        "NotFittedError", (NotFittedError, theirs), {"__reduce__": lambda e: (not_fitted, e.args)}
    )


def not_fitted(message: str) -> NotFittedError:
    """A NotFittedError that is also scikit-learn's, if the program has imported that."""
    module = sys.modules.get("sklearn.exceptions")
    return (_also(module.NotFittedError) if module else NotFittedError)(message)


class SklearnMixin:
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
        for name, value in params.items():
            setattr(self, name, value)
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
            input_tags=InputTags(
                sparse=True, allow_nan=getattr(self, "missing", "") in _TAKING_NAN
            ),
        )

    def get_metadata_routing(self) -> Any:
        """What scikit-learn's metadata routing is to pass to each method."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        chosen = vars(self).get("_metadata_request")
        for method in ("fit", "partial_fit", "score"):
            requests = self._default_requests(method)
            if chosen is not None:
                requests |= getattr(chosen, method).requests
            for name, alias in requests.items():
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def _default_requests(self, method: str) -> dict[str, Any]:
        """A regression takes weights, and `groups` is taken if the splitter uses it."""
        from sklearn.utils.metadata_routing import get_routing_for_object

        splitter = get_routing_for_object(getattr(self, "cv", None))
        defaults = {
            "sample_weight": self._estimator_type == "regressor",
            "groups": bool(splitter.split.requests.get("groups")),
        }
        names = inspect.signature(getattr(self, method)).parameters if hasattr(self, method) else ()
        return {name: alias for name, alias in defaults.items() if name in names}

    def _set_request(self, method: str, requests: dict[str, Request]) -> Self:
        from sklearn import get_config
        from sklearn.utils.metadata_routing import UNCHANGED, MetadataRequest

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                f"set_{method}_request is only available when metadata routing is enabled; call "
                "sklearn.set_config(enable_metadata_routing=True)"
            )
        known = self._default_requests(method)
        if unknown := sorted(set(requests) - set(known)):
            raise TypeError(f"{method} takes no metadata {unknown[0]!r}, only {sorted(known)}")
        # Only what was asked for is kept, since the defaults follow the parameters.
        chosen = copy.deepcopy(vars(self).get("_metadata_request"))
        chosen = chosen or MetadataRequest(owner=type(self).__name__)
        for name, alias in requests.items():
            if alias != UNCHANGED:
                getattr(chosen, method).add_request(param=name, alias=alias)
        self._metadata_request = chosen  # the name that clone() copies
        return self

    def set_fit_request(self, **requests: Request) -> Self:
        """Choose what scikit-learn's metadata routing passes to `fit`, and return self.

        For `sample_weight`, or PCRCV's `groups`: whether to take it, another name that it is routed
        under, or None to make passing it an error. By default a regression takes weights, PCA does
        not, and PCRCV takes groups if its splitter uses them.
        """
        return self._set_request("fit", requests)

    def set_score_request(self, **requests: Request) -> Self:
        """As `set_fit_request`, for `score`."""
        return self._set_request("score", requests)


def output_container(transformer: object) -> str:
    """What `set_output` chose, or else scikit-learn's global `transform_output` setting."""
    if chosen := transformer.__dict__.get("_sklearn_output_config"):
        return str(chosen["transform"])
    config = sys.modules.get("sklearn._config")
    return str(config.get_config()["transform_output"]) if config else "default"
