"""The moments of many batches. Short batches are first gathered into blocks.

Each block costs a factorisation of its p × p matrix, which only many rows repay. A batch is copied
into its block at once, since its producer may reuse the memory.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .._base import Data, NonFiniteError, Run
from .batch import Batch, read_batch
from .buffers import buffer_for, bytes_of
from .moments import LabelledMoments
from .places import Place, is_about_rows, placed
from .table import Part, Table

#: Where a batch is, and its X, y and weights.
Placed = tuple[Place, Data, Data, Data]

#: A block has this many rows for each column, but no fewer and no more bytes than these.
_ROWS_PER_COLUMN, _LEAST_BYTES, _MOST_BYTES = 64, 4 << 20, 256 << 20
#: A batch that would fill this share of a block is not worth copying.
_LARGE_SHARE = 0.5
#: A factor's levels add to the cost of factoring a block, but not to that of its rows. So its
#: blocks are up to this many times as tall.
_MOST_TALLER = 8


def block_rows(width: int, row_bytes: float) -> int:
    """How many rows of this width and size make a block."""
    row_bytes = max(row_bytes, 1)
    rows = min(max(_ROWS_PER_COLUMN * width, _LEAST_BYTES / row_bytes), _MOST_BYTES / row_bytes)
    return int(rows) + 1


def summarise_batches(
    supervised: bool, owner: str, run: Run, batches: Iterable[Placed]
) -> LabelledMoments | None:
    """The moments of all batches, if there are any. An error names its place."""
    total, block = _Total(owner, run), None
    for place, X, y, weights in batches:
        with _naming(place):
            batch = read_batch(X, y, weights, supervised, alone=False)
        if batch.x.rows == 0 or batch.x.rows >= _LARGE_SHARE * _block_rows_for(batch):
            total.take(block)
            with _naming(place):
                total.add(batch)
            continue
        batch = batch._replace(x=batch.x.by_rows())
        if block is None or not block.has_room_for(batch):
            total.take(block)
            block = block if block and block.has_room_for(batch) else _Block(batch)
        block.append(place, batch, owner)
    total.take(block)
    return total.moments


def measure_batches[T](
    measure: Callable[[Batch], T], supervised: bool, owner: str, batches: Iterable[Placed]
) -> Iterator[T]:
    """`measure` of each batch, whose columns must be those of the ones before it."""
    schema = None
    for place, X, y, weights in batches:
        with _naming(place):
            batch = read_batch(X, y, weights, supervised, alone=False)
            schema = schema.joined(batch.schema, owner) if schema else batch.schema
            batch.x.place = place
            try:
                result = measure(batch)
            except NonFiniteError as error:
                raise error if error.message else batch.explain(error) from None
        yield result


@contextmanager
def _naming(place: Place) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if not is_about_rows(error):
            raise
        raise placed(error, place) from None


def _parts_of(batch: Batch) -> list[Part]:
    weights = [] if batch.weights is None else [[batch.weights]]
    return [*batch.x.parts, *(batch.y.parts if batch.y else ()), *weights]


def _block_rows_for(batch: Batch) -> int:
    columns = batch.x.columns
    taller = min(columns.width // columns.given().width, _MOST_TALLER)
    return block_rows(columns.width * taller, sum(map(bytes_of, _parts_of(batch))) / batch.x.rows)


def _form_of(batch: Batch) -> tuple[int, int, bool]:
    return len(batch.x.parts), len(batch.y.parts) if batch.y else 0, batch.weights is None


class _Block:
    """Copies of batches whose columns have the same types, one under the other."""

    def __init__(self, batch: Batch) -> None:
        rows = _block_rows_for(batch)
        self._buffers = [buffer_for(part, rows) for part in _parts_of(batch)]
        self._form, self._schema = _form_of(batch), batch.schema
        #: Each batch's place, its rows in the block, and the indexes of its X and y.
        self.members: list[tuple[Place, slice, Any, Any]] = []

    def has_room_for(self, batch: Batch) -> bool:
        pairs = zip(self._buffers, _parts_of(batch), strict=False)
        return _form_of(batch) == self._form and all(b.has_room_for(part) for b, part in pairs)

    def append(self, place: Place, batch: Batch, owner: str) -> None:
        self._schema = self._schema.joined(batch.schema, owner)
        top = self._buffers[0].rows
        for buffer, part in zip(self._buffers, _parts_of(batch), strict=True):
            buffer.append(part)
        rows = slice(top, top + batch.x.rows)
        self.members.append((place, rows, batch.x.index, batch.y and batch.y.index))

    def whole(self) -> Batch:
        """Views of the rows, which hold until the block is cleared."""
        parts, schema = [buffer.part() for buffer in self._buffers], self._schema
        of_x, of_y, unweighted = self._form
        y = Table(parts[of_x : of_x + of_y], schema.targets) if schema.targets else None
        weights = None if unweighted else parts[-1][0]
        return Batch(Table(parts[:of_x], schema.columns), y, weights, schema)

    def batches(self) -> Iterator[tuple[Place, Batch]]:
        """Each batch with its place, as it was given."""
        whole = self.whole()
        for place, rows, x_index, y_index in self.members:
            batch = whole.take_rows(rows)
            batch.x.index = x_index
            if batch.y:
                batch.y.index = y_index
            yield place, batch

    def clear(self) -> None:
        self.members.clear()
        for buffer in self._buffers:
            buffer.rows = 0


class _Total:
    """The moments of the rows so far."""

    def __init__(self, owner: str, run: Run) -> None:
        self._owner, self._run = owner, run
        self.moments: LabelledMoments | None = None

    def add(self, batch: Batch) -> None:
        batch = batch.with_levels_in_use(self._run)
        moments = batch.moments(self._run)
        # Floats that did not resolve one block are likely to waste a pass on the next too.
        if moments.count > 2 * moments.cols and not moments.in_floats:
            self._run = self._run._replace(float32_moments=False)
        part = LabelledMoments(batch.schema, moments)
        self.moments = self.moments.plus(part, self._owner, self._run) if self.moments else part

    def take(self, block: _Block | None) -> None:
        """Adds the rows of a block, and clears it."""
        if block is None or not block.members:
            return
        try:
            self.add(block.whole())
        except ValueError:
            for place, batch in block.batches():  # one of them gives the error in its own terms
                with _naming(place):
                    batch.moments(self._run)
            raise
        block.clear()
