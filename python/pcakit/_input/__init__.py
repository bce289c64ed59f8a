"""Whatever users hold becomes a `Source`, which gives a `Batch` of views or `LabelledMoments`."""

# mypy: implicit-reexport
# ruff: noqa: F401

from .batch import Batch, read_batch, require_aligned
from .buffers import bytes_of
from .by_name import (
    as_dates,
    as_numbers,
    as_series,
    column_of,
    frame_labels,
    levels_of,
    picked,
    put_back,
)
from .convert import as_table, loaded
from .diagnosis import warn_if_mostly_dropped
from .dispatch import gather, gather_moments, source_of
from .filled import relabelled, with_fills
from .gaps import FILLS_NUMBERS, GapPasses, Gapped, estimate, read_gapped
from .kinds import is_dask, is_flat, is_pandas
from .labelled import index_of
from .labels import Columns, column_keys, listing
from .levels import with_every_level
from .moments import LabelledMoments, as_moments
from .numbers import REAL_TYPES
from .schema import Schema, read_schema, write_schema
from .some_columns import SomeColumns
from .source import InMemory, Source
from .table import Table
