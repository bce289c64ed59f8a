"""What every other package builds on: errors, options, saving and scikit-learn's protocol."""

# mypy: implicit-reexport
# ruff: noqa: F401

from .atomic import update_atomically
from .errors import (
    CollinearityWarning,
    ConvergenceError,
    FormatError,
    NonFiniteError,
    NonNumericError,
    NotFittedError,
    import_extra,
    warn,
)
from .options import (
    DEFAULT_RUN,
    Run,
    choice,
    flag,
    is_integer,
    probability,
    run_for,
    run_with_gaps,
    showing_progress,
    whole_if_exact,
)
from .report import Report
from .saving import Saveable, load
from .sklearn import (
    Request,
    SklearnMixin,
    default_params,
    no_columns,
    not_fitted,
    output_container,
    reword,
)
from .types import Array, Centre, Data, pd, special
