"""Rows in memory, whatever holds them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base import Array, Centre, NonFiniteError, Run
from .codes import Codes
from .kinds import is_sparse
from .labels import Columns, Factor
from .levels import unseen_levels

#: Neighbouring columns: a 2-D array, one column as a list of chunks, or the Codes of a factor. A
#: CSR or CSC matrix can be a part too, but only the sole one.
Part = Any

#: A dense block of a sparse table takes about 8 MB, but has enough rows to be worth a call.
_BLOCK_CELLS, _FEWEST_BLOCK_ROWS = 1 << 20, 64
_IMPUTE = "pass missing='impute' to the fit of a PCA, or to cov or corr. Otherwise fill it in"


class Table:
    """Views of the user's columns, with their labels. `data` is what the core reads."""

    __slots__ = ("columns", "data", "float32", "index", "parts", "place", "rows")

    def __init__(
        self, parts: list[Part], columns: Columns, index: Any = None, rows: int = 0
    ) -> None:
        self.parts, self.columns, self.index = parts, columns, index
        self.place: str | int = ""  # in a pass over a source, which of its parts this is
        self.data: Array | _core.Data
        if len(parts) == 1 and isinstance(parts[0], np.ndarray):
            self.data, self.float32 = parts[0], parts[0].dtype.char in "ef"
        else:
            if columns.factors:
                factors = iter(columns.factors)
                self.parts = [p.as_factor(next(factors)) if _is_codes(p) else p for p in parts]
                parts = [part.data() if _is_codes(part) else part for part in self.parts]
            parts = parts or [np.empty((rows, 0))]
            self.data = _sparse_data(parts[0]) if self.sparse else _core.Data(parts)
            self.float32 = self.data.is_float32
        self.rows: int = self.data.shape[0]

    @classmethod
    def of_frame(cls, parts: list[Part], given: Columns, index: Any, rows: int) -> Table:
        """From the columns as they are in a frame, where each of the Codes is one."""
        if not any(map(_is_codes, parts)):
            return cls(parts, given, index, rows)
        keys, widths = given.keys(), (1 if _is_codes(part) else _width(part) for part in parts)
        starts = itertools.accumulate(widths, initial=0)
        found = [(j, part) for j, part in zip(starts, parts, strict=False) if _is_codes(part)]
        columns = given._replace(factors=tuple(Factor(keys[j], first=j) for j, _ in found))
        factors = (codes.factor._replace(label=keys[j]) for j, codes in found)
        return cls(parts, columns.with_factors(factors), index, rows)

    @property
    def codes(self) -> list[Codes]:
        """Those of each factor."""
        return list(filter(_is_codes, self.parts))

    def recoded(self, columns: Columns) -> Table:
        """The same rows as other columns of the same terms. A level that they lack is a gap."""
        return Table(self.parts, columns, self.index, self.rows)

    @property
    def sparse(self) -> bool:
        return bool(self.parts) and is_sparse(self.parts[0])

    def by_rows(self) -> Table:
        """The same table in a form that `take_rows` is quick on: CSR, if it is sparse."""
        if not self.sparse:
            return self
        return Table([_checked(self.parts[0]).tocsr()], self.columns, self.index)

    def take_rows(self, rows: slice | Array) -> Table:
        """A view for a slice of dense data, and a copy of those rows otherwise."""
        index = None if self.index is None else self.index[rows]
        return Table([_take_rows(part, rows) for part in self.parts], self.columns, index)

    def take_columns(self, positions: Sequence[int]) -> Table:
        """Views of these columns. They keep the table's order, whatever that of `positions`."""
        wanted = np.zeros(self.columns.width, dtype=bool)
        wanted[list(positions)] = True
        parts, first = [], 0
        for part in self.parts:
            width = _width(part)
            kept = wanted[first : first + width]
            first += width
            if kept.all():
                parts.append(part)
            elif _is_codes(part):
                parts.extend([part.indicators(kept)] if kept.any() else [])
            elif is_sparse(part):
                parts.append(_checked(part)[:, kept])
            else:
                edges = np.flatnonzero(np.diff(kept, prepend=False, append=False))
                parts.extend(part[:, a:b] for a, b in edges.reshape(-1, 2))
        return Table(parts, self.columns.take(sorted(positions)), self.index, self.rows)

    def to_doubles(self, minus: Array | float = 0.0) -> Array:
        """A copy as one float64 array, less `minus`."""
        parts = [_checked(p).toarray() if self.sparse else _as_matrix(p) for p in self.parts]
        whole = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        return np.asarray(np.subtract(whole, minus, dtype=float, order="C"))

    def dense_blocks(self) -> Iterator[tuple[slice, Array]]:
        """A sparse table as dense runs of rows, each with the slice of rows that it holds."""
        step = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // self.columns.width)
        matrix = self.by_rows().parts[0]
        for top in range(0, self.rows, step):
            yield slice(top, top + step), matrix[top : top + step].toarray()

    def apply(
        self,
        affine: _core.AffineMap,
        run: Run,
        widen: bool = True,
        weights: Array | None = None,
        name: str = "X",
    ) -> Array:
        """The image of each row, in float64 if `widen`. A row of weight 0 gives 0, even if NaN."""
        weights = None if weights is None or weights.all() else weights
        try:
            result = affine.apply(self.data, run, widen, weights)
        except NonFiniteError as error:
            raise self.explain(error, name) from None
        if weights is not None:
            result[weights == 0] = 0
        return result

    def centred_product(
        self, centre: Centre, matrix: Array, run: Run, weights: Array | None = None, name: str = "X"
    ) -> Array:
        """(rows − centre)·matrixᵀ, losing no digits to a large centre."""
        affine = _core.AffineMap(*centre, matrix, np.zeros(len(matrix)))
        return self.apply(affine, run, True, weights, name)

    def rounding_bound(self, factors: Array) -> Array:
        """For each row, Σ ε·|x|·factor over the float16 and float32 columns."""
        total, first = np.zeros(self.rows), 0
        for part in self.parts:
            values = part if _is_codes(part) else _as_matrix(part)
            if not _is_codes(part) and values.dtype.char in "ef":
                epsilon = float(np.finfo(values.dtype).eps)
                total += abs(values) @ factors[first : first + values.shape[1]] * epsilon
            first += values.shape[1]
        return total

    def explain(
        self, error: NonFiniteError, name: str = "X", first_column: int = 0
    ) -> NonFiniteError:
        """`error` with labels and advice. The core counted these columns from `first_column`."""
        row, j = error.row, error.column - first_column
        if row == 0 and error.is_nan:
            self.reject_empty_columns(name)
        place = f"first at row {row}"
        codes = next((codes for codes in self.codes if j in codes.factor.positions), None)
        if codes and (level := codes.category_of(row)) is not None:
            message = unseen_levels(codes.factor, [level], "the model", f", {place}")
            return NonFiniteError(row, j, True, message)
        if name == "X" or self.columns.width > 1:
            label = codes.factor.label if codes else self.columns.keys()[j]
            place = f"in column {label!r}, {place}"
        if self.index is not None and str(label := self.index[row]) != str(row):
            place += f" (index {label})"
        message = f"{name} has an infinity {place}; replace or remove it"
        if error.is_nan:
            advice = _IMPUTE if name == "X" else "fill it in"
            message = (
                f"{name} has a missing value (NaN) {place}; {advice}, or pass missing='drop' to "
                "leave such rows out"
            )
        return NonFiniteError(row, j, error.is_nan, message)

    def reject_empty_columns(self, name: str = "X") -> None:
        if self.rows < 2 or self.sparse or not self.parts:
            return
        gaps = np.isnan(self.take_rows(slice(0, 1)).to_doubles())[0]
        for codes in self.codes:  # a level that was left out with its rows only looks like a gap
            gaps[codes.factor.first] = gaps[codes.factor.first] and codes.values.max() < 0
        for label, (j, *_) in self.columns.terms() if gaps.any() else ():
            if gaps[j] and np.isnan(self.take_columns([j]).to_doubles()).all():
                advice = "fill it in, or fit without it"
                if self.index is not None and gaps[j:].all():
                    advice = (
                        "if the file's rows end in a separator, every column is shifted, so pass "
                        f"index_col=False to read_csv. If not, {advice}"
                    )
                message = (
                    f"{name} has an empty column {label!r}, missing (NaN) in all of these "
                    f"{self.rows:,} rows; {advice}"
                )
                raise NonFiniteError(0, j, True, message) from None


def _is_codes(part: Part) -> bool:
    return type(part) is Codes


def _width(part: Part) -> int:
    return 1 if isinstance(part, list) else int(part.shape[1])


def _as_matrix(part: Part) -> Any:
    if _is_codes(part):
        return part.indicators()
    return np.concatenate(part)[:, None] if isinstance(part, list) else part


def _checked(matrix: Any) -> Any:
    """A sparse matrix that is safe to hand to SciPy, which trusts its indices."""
    starts, width = matrix.indptr, matrix.shape[matrix.format == "csr"]
    indices = matrix.indices[: starts[-1]]
    ordered = starts[0] == 0 and (np.diff(starts) >= 0).all() and len(indices) == starts[-1]
    if not ordered or indices.min(initial=0) < 0 or indices.max(initial=-1) >= width:
        raise ValueError("the sparse matrix is inconsistent: its indices do not fit its shape")
    return matrix


def _sparse_data(matrix: Any) -> _core.Data:
    values, indices, starts = matrix.data, matrix.indices, matrix.indptr
    if not indices.dtype == starts.dtype == np.int32:
        indices, starts = (np.asarray(array, np.int64) for array in (indices, starts))
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    values, indices, starts = map(np.ascontiguousarray, (values, indices, starts))
    rows, cols = matrix.shape
    return _core.Data.sparse(values, indices, starts, rows, cols, matrix.format == "csr")


def _take_rows(part: Part, rows: slice | Array) -> Part:
    if not isinstance(part, list):
        return part[rows]
    if not isinstance(rows, slice):
        return [np.concatenate(part)[rows]]
    tops = itertools.accumulate(map(len, part), initial=0)
    return [
        chunk[max(rows.start - top, 0) : rows.stop - top]
        for chunk, top in zip(part, tops, strict=False)
        if top < rows.stop and top + len(chunk) > rows.start
    ] or [part[0][:0]]
