"""PCA's parameters, checked and in the core's terms."""

from __future__ import annotations

import numbers
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import Array, choice, flag, is_integer, probability
from .._input import Columns
from .divisors import divisors_of

_RULES = {
    None: _core.Rule.all,
    "mle": _core.Rule.mle,
    "gavish-donoho": _core.Rule.gavish_donoho,
    "parallel": _core.Rule.parallel,
}
#: Cross-validation has a call of its own, which does not look at the rule.
_RULES_AND_CV = _RULES | {"cv": _core.Rule.all}
_SOLVERS = {
    "auto": _core.Solver.automatic,
    "power": _core.Solver.power,
    "lanczos": _core.Solver.lanczos,
    "covariance_eigh": _core.Solver.covariance_eigh,
    "full": _core.Solver.full,
    "arpack": _core.Solver.lanczos,
    "randomized": _core.Solver.lanczos,
}
#: A smaller `tol` asks for the accuracy of float64.
_FLOAT32_RESIDUAL = 2e-5


class PcaOptions(NamedTuple):
    """The arguments of `_core.fit_pca` between the weights and the run, in order."""

    components: int | float | _core.Rule
    scale: bool
    whiten: bool = False
    solver: _core.Solver = _core.Solver.automatic
    tolerance: float = 0.0
    seed: int = 0
    ignore_rounding: bool = False
    centre: bool = True
    divisors: Array | None = None


def components_of(
    n_components: Any, rules: dict[str | None, _core.Rule] = _RULES
) -> int | float | _core.Rule:
    if is_integer(n_components):
        if not 0 <= n_components < 2**62:
            raise ValueError(
                f"n_components={n_components} must be between 0 and min(n_samples, n_features)"
            )
        return int(n_components)
    if isinstance(n_components, numbers.Real) and not isinstance(n_components, bool):
        return probability("n_components, as a share of the variance,", n_components)
    return choice("n_components, if not a number,", n_components, rules)


def options_of(pca: Any, columns: Columns | None = None) -> PcaOptions:
    """Without `columns`, any divisors are checked but not matched to them."""
    divisors = divisors_of(pca.scale, columns)
    if not isinstance(pca.tol, (float, numbers.Real)) or not 0 <= float(pca.tol) < 1:
        raise ValueError(f"tol must be at least 0 and under 1, not {pca.tol!r}")
    return PcaOptions(
        components_of(pca.n_components, _RULES_AND_CV),
        divisors is None and bool(pca.scale),
        flag("whiten", pca.whiten),
        choice("svd_solver", pca.svd_solver, _SOLVERS),
        float(pca.tol),
        0 if pca.random_state is None else _seed(pca.random_state),
        centre=flag("center", pca.center),
        divisors=divisors,
    )


def takes_float32_promise(pca: Any) -> bool:
    """Whether the parameters let float32 rows be multiplied in float32."""
    tight = isinstance(pca.tol, (float, numbers.Real)) and 0 < float(pca.tol) < _FLOAT32_RESIDUAL
    return not tight and str(pca.svd_solver) not in ("full", "power")


def _seed(random_state: Any) -> int:
    if is_integer(random_state) and 0 <= random_state < 2**64:
        return int(random_state)
    if isinstance(random_state, (np.random.RandomState, np.random.Generator)):
        return int.from_bytes(random_state.bytes(8), "little")
    raise ValueError(
        f"random_state must be None, a seed or a NumPy generator, not {random_state!r}"
    )
