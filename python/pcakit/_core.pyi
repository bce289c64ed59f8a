import os
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._options import Run

_Doubles: TypeAlias = NDArray[np.float64]
_View: TypeAlias = NDArray[Any] | Data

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
    def apply(self, x: _View, run: Run, widen: bool, /) -> NDArray[Any]: ...

class Moments:
    def __init__(self, x: _View, weights: _Doubles | None, run: Run, /) -> None: ...
    @staticmethod
    def merged(parts: Sequence[Moments], run: Run, /) -> Moments: ...
    def select(self, columns: Sequence[int], /) -> Moments: ...
    cols: int
    count: int
    dropped: int
    weight: float
    log_weight: float
    mean: _Doubles
    mean_low: _Doubles
    root: _Doubles
    root_rows: int

class Rule:
    all: ClassVar[Rule]
    mle: ClassVar[Rule]
    gavish_donoho: ClassVar[Rule]
    parallel: ClassVar[Rule]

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
    report: Report
    def distances(self, x: _View, run: Run, original_units: bool, /) -> _Doubles: ...
    def whitened(self, whiten: bool, /) -> Pca: ...
    def encoder(self) -> AffineMap: ...
    def decoder(self) -> AffineMap: ...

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
    def predictor(self) -> AffineMap: ...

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

def dispersion(
    x: _View | Moments, weights: _Doubles | None, correlate: bool, run: Run, /
) -> _Doubles: ...
def fit_pca(
    x: _View | Moments,
    weights: _Doubles | None,
    components: int | float | Rule,
    scale: bool,
    whiten: bool,
    solver: int,
    tolerance: float,
    seed: int,
    ignore_rounding: bool,
    run: Run,
    /,
) -> tuple[Pca, Moments | None]: ...
def fit_least_squares(
    x: _View, y: _View, weights: _Doubles | None, intercept: bool, run: Run, /
) -> tuple[LinearModel, Moments | None]: ...
def solve_least_squares(
    moments: Moments, targets: int, intercept: bool, run: Run, /
) -> LinearModel: ...
def analyse_design(moments: Moments, centre: bool, run: Run, /) -> Design: ...
def default_threads() -> int: ...
def instruction_set() -> str: ...
def runnable_variants() -> list[str]: ...
