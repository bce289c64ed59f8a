"""Tables on disk: a pyarrow Dataset or Scanner, and a polars LazyFrame."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from .._base import Data, import_extra
from .arrow import stored_index
from .on_disk import BlockRows, OnDisk
from .queries import require_ordered
from .stream import not_empty
from .vectors import arrow_width

#: A batch is sized as if each list, whose length the schema does not give, had this many numbers.
_LIKELY_LENGTH = 1024


def _batch_rows(schema: Any, rows_for: BlockRows) -> int:
    width = sum(arrow_width(field.type) or _LIKELY_LENGTH for field in schema)
    return rows_for(width, 8 * width)


class ArrowDataset(OnDisk):
    name = "this dataset"

    def __init__(self, X: Data) -> None:
        self.X, self._is_scanner = X, hasattr(type(X), "projected_schema")
        self._schema = X.projected_schema if self._is_scanner else X.schema

    @functools.cached_property
    def shape(self) -> tuple[int, int] | None:  # type: ignore[override]
        """Parquet and Arrow files record their numbers of rows."""
        index = stored_index(self._schema, ())
        widths = [arrow_width(field.type) for field in self._schema if field.name not in index]
        extension = getattr(getattr(self.X, "format", None), "default_extname", None)
        if extension not in ("parquet", "arrow") or None in widths:
            return None
        return self.count_rows(), sum(filter(None, widths))

    @functools.cached_property
    def _count(self) -> int:
        return int(self.X.count_rows())

    def count_rows(self) -> int:
        return self._count

    def blocks(self, rows_for: BlockRows) -> Iterator[Any]:
        options = {} if self._is_scanner else self._frugal_options(rows_for)
        return not_empty(self.X.to_batches(**options), self._schema.empty_table())

    def _frugal_options(self, rows_for: BlockRows) -> dict[str, Any]:
        """By default Arrow reads many batches ahead, and keeps every byte of a Parquet file."""
        options = {"batch_size": _batch_rows(self._schema, rows_for)}
        options |= {"batch_readahead": 0, "fragment_readahead": 0}
        datasets = import_extra("pyarrow.dataset", "arrow")
        if isinstance(getattr(self.X, "format", None), datasets.ParquetFileFormat):
            options["fragment_scan_options"] = datasets.ParquetFragmentScanOptions(pre_buffer=False)
        return options


class LazyFrame(OnDisk):
    name = "this query"

    def require_fixed_order(self, name: str) -> None:
        require_ordered(name, self.X)

    @functools.cached_property
    def _count(self) -> int:
        return int(self.X.select(import_extra("polars", "arrow").len()).collect().item())

    def count_rows(self) -> int:
        return self._count

    def blocks(self, rows_for: BlockRows) -> Iterator[Any]:
        empty = self.X.clear().collect()
        rows = _batch_rows(empty.to_arrow().schema, rows_for)
        yield from not_empty(self.X.collect_batches(chunk_size=rows), empty)
