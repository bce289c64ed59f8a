import os
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

type _Doubles = NDArray[np.float64]
type _View = NDArray[Any] | Data
#: The fields of `_base.options.Run`: threads, drop, progress and float32_moments.
type _Run = tuple[int, bool, Callable[[int, float], None] | None, bool]

WIDEST_MOMENTS: int
compiler: str
eigen_version: tuple[int, int, int]

class Data:
    def __init__(self, parts: list[Any], /) -> None: ...
    @staticmethod
    def sparse(
        values: NDArray[Any],
        indices: NDArray[Any],
        starts: NDArray[Any],
        rows: int,
        cols: int,
        by_rows: bool,
        /,
    ) -> Data: ...
    @staticmethod
    def factor(codes: NDArray[Any], cols: int, first_level: int, /) -> Data: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def is_float32(self) -> bool: ...

class Report:
    solver: str
    passes: int
    threads: int
    instruction_set: str
    rows_dropped: int
    residual: float
    condition: float

class AffineMap:
    def __init__(
        self, centre: ArrayLike, centre_low: ArrayLike, weights: ArrayLike, bias: ArrayLike, /
    ) -> None: ...
    weights: _Doubles
    def apply(
        self, x: _View, run: _Run, widen: bool, weights: _Doubles | None = None, /
    ) -> NDArray[Any]: ...

class Moments:
    def __init__(self, x: _View, weights: _Doubles | None, run: _Run, targets: int = 0) -> None: ...
    @staticmethod
    def merged(parts: Sequence[Moments], run: _Run, /) -> Moments: ...
    def select(self, columns: Sequence[int], /) -> Moments: ...
    def with_indicators(self, indicators: Sequence[tuple[int, int, bool]], /) -> Moments: ...
    cols: int
    count: int
    dropped: int
    targets: int
    weight: float
    log_weight: float
    mean: _Doubles
    mean_low: _Doubles
    root: _Doubles
    root_rows: int
    in_floats: bool

class Rule:
    all: ClassVar[Rule]
    mle: ClassVar[Rule]
    gavish_donoho: ClassVar[Rule]
    parallel: ClassVar[Rule]

class Solver:
    automatic: ClassVar[Solver]
    power: ClassVar[Solver]
    lanczos: ClassVar[Solver]
    covariance_eigh: ClassVar[Solver]
    full: ClassVar[Solver]

class Pca:
    mean: _Doubles
    mean_low: _Doubles
    scale: _Doubles
    deviation: _Doubles
    components: _Doubles
    singular_values: _Doubles
    explained_variance: _Doubles
    explained_variance_ratio: _Doubles
    score_deviation: _Doubles
    residual_deviation: float
    residual_degrees: float
    noise_variance: float
    samples: float
    divisor: float
    effective_rows: float
    whiten: bool
    centred: bool
    observed_share: float
    rmsep: _Doubles
    report: Report
    def distances(
        self, x: _View, run: _Run, original_units: bool, weights: _Doubles | None = None, /
    ) -> _Doubles: ...
    def whitened(self, whiten: bool, /) -> Pca: ...
    def truncated(self, k: int, /) -> Pca: ...
    def flipped(self, axes: Sequence[int], /) -> Pca: ...
    def encoder(self) -> AffineMap: ...
    def decoder(self) -> AffineMap: ...

class PartSums:
    count: int
    def plus(self, later: PartSums, /) -> PartSums: ...

class PartTask:
    @staticmethod
    def first(by_rows: bool, /) -> PartTask: ...
    def add(
        self, x: _View, sums: PartSums, run: _Run, weights: _Doubles | None, first_col: int, /
    ) -> None: ...

class Design:
    rank: int
    dependent: list[int]
    ties_intercept: bool
    norms: _Doubles
    inverse_root: _Doubles
    null_directions: _Doubles

class LinearModel:
    def __init__(self, **fields: Any) -> None: ...
    coefficients: _Doubles
    intercept: _Doubles
    centre: _Doubles
    centre_low: _Doubles
    centre_value: _Doubles
    centre_value_low: _Doubles
    residual_norms: _Doubles
    target_norms: _Doubles
    constant_norms: _Doubles
    design: Design
    count: int
    weight: float
    log_weight: float
    has_intercept: bool
    report: Report
    def with_coefficients(
        self, coefficients: _Doubles, intercept: _Doubles, residual_norms: _Doubles, /
    ) -> LinearModel: ...
    def predictor(self) -> AffineMap: ...

class LeastSquaresSolver:
    automatic: ClassVar[LeastSquaresSolver]
    direct: ClassVar[LeastSquaresSolver]
    iterative: ClassVar[LeastSquaresSolver]

class ErrorType:
    hc0: ClassVar[ErrorType]
    hc1: ClassVar[ErrorType]
    hc2: ClassVar[ErrorType]
    hc3: ClassVar[ErrorType]
    cluster: ClassVar[ErrorType]
    hac: ClassVar[ErrorType]

class Residuals:
    values: _Doubles
    weights: _Doubles
    leverages: _Doubles
    effects: _Doubles
    constant_effects: _Doubles
    durbin_watson: float
    skew: float
    kurtosis: float

class Sandwich:
    root: _Doubles
    pinned_rows: list[int]
    parts: int
    def covariance_root(self, estimates: _Doubles, run: _Run, /) -> _Doubles: ...

class RegressionPath:
    x_mean: _Doubles
    x_mean_low: _Doubles
    y_mean: _Doubles
    y_mean_low: _Doubles
    directions: _Doubles
    effects: _Doubles
    residual_norms: _Doubles
    count: int
    weight: float
    log_weight: float

class Pls:
    path: RegressionPath
    scale: _Doubles
    deviation: _Doubles
    weights: _Doubles
    rotations: _Doubles
    loadings: _Doubles
    score_norms: _Doubles
    explained_variance_ratio: _Doubles
    divisor: float
    report: Report

class Archive:
    def __init__(self) -> None: ...
    @staticmethod
    def decode(data: bytes, /) -> Archive: ...
    @staticmethod
    def read(path: str | os.PathLike[str], /) -> Archive: ...
    def encode(self) -> bytes: ...
    def write(self, path: str | os.PathLike[str], /) -> None: ...
    def __contains__(self, name: str, /) -> bool: ...
    def __getitem__(self, name: str, /) -> Any: ...
    def put_texts(self, name: str, texts: list[str], /) -> None: ...
    def put_numbers(self, name: str, numbers: ArrayLike, /) -> None: ...
    def put(self, part: Pca | LinearModel | Moments, /) -> None: ...
    def pca(self) -> Pca: ...
    def linear_model(self) -> LinearModel: ...
    def moments(self) -> Moments: ...

class GapSums:
    def __add__(self, other: GapSums, /) -> GapSums: ...

class GapPass:
    def __init__(self) -> None: ...
    def measure(self, x: _Gapped, weights: _Doubles | None, run: _Run, /) -> GapSums: ...

#: Values, and their mask or None.
type _Gapped = tuple[_View, _View | None]
type _GappedRows = _Gapped | Callable[[GapPass], GapSums]

def expected_moments(
    x: _GappedRows, weights: _Doubles | None, run: _Run, /
) -> tuple[Moments, list[int]]: ...
def fit_pca_with_gaps(
    x: _GappedRows, weights: _Doubles | None, options: Any, by_cv: bool, run: _Run, /
) -> tuple[Pca, Moments | None]: ...
def with_imputer(model: Pca, moments: Moments | None, /) -> Pca: ...
def columns_with_values(model: Pca, /) -> list[int] | None: ...
def impute(model: Pca, x: _Gapped, run: _Run, /) -> NDArray[Any]: ...
def transform_with_gaps(model: Pca, x: _Gapped, run: _Run, /) -> NDArray[Any]: ...
def distances_with_gaps(
    model: Pca, x: _Gapped, run: _Run, /
) -> tuple[_Doubles, _Doubles, _Doubles]: ...
def fold_moments(x: _View, weights: _Doubles | None, seed: int, run: _Run, /) -> list[Moments]: ...
def fit_pca_by_cv(folds: Sequence[Moments], options: Any, run: _Run, /) -> Pca: ...
def dispersion(
    x: _View | Moments, weights: _Doubles | None, correlate: bool, run: _Run, /
) -> _Doubles: ...
def fit_pca(
    x: _View | Moments | tuple[Callable[[PartTask], PartSums], bool, PartSums],
    weights: _Doubles | None,
    components: int | float | Rule,
    scale: bool,
    whiten: bool,
    solver: Solver,
    tolerance: float,
    seed: int,
    ignore_rounding: bool,
    centre: bool,
    divisors: _Doubles | None,
    run: _Run,
    scores: list[_Doubles] | None,
    /,
) -> tuple[Pca, Moments | None]: ...
def fit_least_squares(
    x: _View,
    y: _View,
    weights: _Doubles | None,
    intercept: bool,
    solver: LeastSquaresSolver,
    run: _Run,
    /,
) -> tuple[LinearModel, Moments | None]: ...
def solve_least_squares(
    moments: Moments, targets: int, intercept: bool, run: _Run, /
) -> LinearModel: ...
def residuals(
    model: LinearModel,
    x: _View,
    y: _View,
    weights: _Doubles | None,
    target: int,
    with_leverages: bool,
    run: _Run,
    /,
) -> Residuals: ...
def residual_rounding(model: LinearModel, target: int, /) -> float: ...
def leverages(model: LinearModel, x: _View, run: _Run, /) -> _Doubles: ...
def influence(
    model: LinearModel, x: _View, y: _View, weights: _Doubles | None, target: int, run: _Run, /
) -> list[_Doubles]: ...
def estimates_root(model: LinearModel, /) -> _Doubles: ...
def sandwich(
    model: LinearModel,
    x: _View,
    residuals: Residuals,
    kind: ErrorType,
    clusters: NDArray[np.intp],
    lags: int,
    run: _Run,
    /,
) -> Sandwich: ...
def effective_parts(
    model: LinearModel,
    x: _View,
    residuals: Residuals,
    estimates: _Doubles,
    kind: ErrorType,
    clusters: NDArray[np.intp],
    lags: int,
    run: _Run,
    /,
) -> _Doubles: ...
def analyse_design(moments: Moments, centre: bool, run: _Run, /) -> Design: ...
def leave_one_out(
    scores: _Doubles,
    targets: _Doubles,
    weights: _Doubles,
    components: int,
    with_slopes: bool,
    run: _Run,
    pls_axes: _Doubles | None = None,
    /,
) -> tuple[_Doubles, _Doubles, list[int], _Doubles]: ...
def regress_on_axes(
    moments: Moments, targets: int, axes: _Doubles, run: _Run, /
) -> RegressionPath: ...
def fit_pls(
    x: _View,
    y: _View,
    weights: _Doubles | None,
    components: int,
    scale: bool,
    divisors: _Doubles,
    run: _Run,
    /,
) -> Pls: ...
def solve_pls(
    moments: Moments, targets: int, components: int, scale: bool, divisors: _Doubles, run: _Run, /
) -> Pls: ...
def complete_rows(x: _View, weights: _Doubles | None, run: _Run, /) -> NDArray[np.bool_]: ...
def check_weights(weights: _Doubles, run: _Run, /) -> None: ...
def set_thread_limit(limit: Callable[[], int], /) -> None: ...
def default_threads() -> int: ...
def instruction_set() -> str: ...
def runnable_variants() -> list[str]: ...
