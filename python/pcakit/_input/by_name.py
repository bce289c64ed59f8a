"""Columns that are taken from a frame by name: a model's own, and those that describe the rows."""

from __future__ import annotations

import collections
import re
from collections.abc import Hashable
from typing import Any

import numpy as np

from .._base import Array, Data, pd
from .kinds import exports_arrow, is_arrow_dataset, is_dask, is_lazy_frame, is_pandas
from .labels import Columns, SavedLabel, column_keys, listing

_DAY = np.timedelta64(1, "D")


def frame_labels(X: Data) -> list[Hashable]:
    """The labels of a frame's columns. Anything else has none."""
    if is_pandas(X) or is_dask(X):
        return list(X.columns.tolist()) if X.ndim == 2 and hasattr(X, "columns") else []
    if is_lazy_frame(X):
        return list(X.collect_schema())
    if is_arrow_dataset(X):
        return list(X.schema.names) if hasattr(X, "scanner") else []
    in_memory = exports_arrow(X) and hasattr(type(X), "__array__")
    return list(getattr(X, "column_names", None) or getattr(X, "columns", ())) if in_memory else []


def picked(X: Data, columns: Columns, *beside: Data) -> Data:
    """A frame's columns with the model's labels, in the model's order.

    Then come any that `beside` names, as y and the weights can. Unless each of the model's labels
    names just one column, X is left as it is, for its reader to explain.
    """
    labels = columns.given().labels
    if labels is None or (given := frame_labels(X)) == labels or not given:
        return X
    as_text = any(isinstance(label, SavedLabel) for label in labels)
    places = collections.defaultdict(list)
    for j, label in enumerate(given):
        places[str(label) if as_text else label].append(j)
    keys: list[Hashable] = list(map(str, labels) if as_text else labels)
    if len(set(keys)) < len(keys):
        return X
    keys = [key if key in places else _vector_of(key) for key in keys]
    if any(len(places.get(key, ())) != 1 for key in keys):
        return X
    named = (key for value in beside for key in column_keys(value) or ())
    chosen = list(dict.fromkeys(j for key in (*keys, *named) for j in places.get(key, ())))
    if chosen == list(range(len(given))):
        return X
    if is_pandas(X) or is_dask(X):
        return X.iloc[:, chosen]
    names = [given[j] for j in chosen]
    if is_arrow_dataset(X):
        return X.scanner(columns=names)
    return X.select(names) if is_lazy_frame(X) or hasattr(X, "column_names") else X[names]


def put_back(X: Data, changed: Data) -> Data:
    """A copy of a frame in memory, with these columns in the places of those of their labels."""
    if not is_pandas(X) and hasattr(X, "with_columns"):
        return X.with_columns(changed)
    result, places = X.copy() if is_pandas(X) else X, frame_labels(X)
    for j, label in enumerate(frame_labels(changed)):
        if is_pandas(X):
            result.isetitem(places.index(label), changed.iloc[:, j].array)
        else:
            result = result.set_column(places.index(label), changed.field(j), changed.column(j))
    return result


def _vector_of(label: Hashable) -> Hashable:
    """The column of vectors that has an element with this label."""
    return re.sub(r"\[\d+\]$", "", label) if isinstance(label, str) else label


def column_of(X: Data, label: Hashable, name: str) -> Any:
    """One column of a frame, of any type, as a Series. `name` is the argument that named it."""
    if (count := (labels := frame_labels(X)).count(label)) > 1:
        raise ValueError(f"{count} columns are called {label!r}; give them distinct labels")
    if count == 0:
        among = f", which has {listing(labels)}" if labels else ""
        raise ValueError(
            f"{name}={label!r} is not a column of X{among}; name one, or give a value for each row"
        )
    if is_lazy_frame(X) or is_arrow_dataset(X):
        X = X.select([label]).collect() if is_lazy_frame(X) else X.to_table(columns=[label])
    column = X[label]
    return as_series(column.compute() if is_dask(column) else column).rename(label)


def as_series(values: Data) -> Any:
    """A value for each row, in any container, as a Series with the type that suits them."""
    if not is_pandas(values) and hasattr(values, "to_pandas"):
        values = values.to_pandas()
    return pd.Series(values, copy=False).infer_objects()


def as_dates(series: Any) -> Array | None:
    """The times that a clock on the spot showed, as datetime64; or None if these are not dates."""
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    elif series.dtype.kind != "M" and pd.api.types.infer_dtype(series) not in ("date", "datetime"):
        return None
    mixed_zones = series.dtype == object
    dates = pd.DatetimeIndex(pd.to_datetime(series, utc=mixed_zones))
    return np.asarray(dates.tz_localize(None))


def as_numbers(series: Any) -> Array | None:
    """Floats, with NaN for a gap; or None for categories. Times count in days, dates from 1970."""
    if (dates := as_dates(series)) is not None:
        return np.asarray((dates - np.datetime64("1970")) / _DAY)
    if series.dtype.kind == "m":
        return np.asarray(np.asarray(pd.TimedeltaIndex(series)) / _DAY)
    numeric = "integer", "floating", "mixed-integer-float", "decimal"
    if series.dtype.kind in "iuf" or pd.api.types.infer_dtype(series) in numeric:
        return np.asarray(series.to_numpy(float, na_value=np.nan))
    return None


def levels_of(series: Any) -> tuple[Array, list[Any]]:
    """Each row's code, or -1 for a gap, and the levels in use. "plot 10" follows "plot 9".

    Categories keep their order, unless it is the alphabetical one that pandas gives by default.
    """
    codes, found = series.factorize(sort=True)
    levels = list(found)
    texts = all(isinstance(level, str) for level in levels)
    if not texts or getattr(series.dtype, "ordered", False) or levels != sorted(levels):
        return codes, levels
    order = sorted(range(len(levels)), key=lambda i: _natural_key(levels[i]))
    return np.append(np.argsort(order), -1)[codes], [levels[i] for i in order]


def _natural_key(text: str) -> list[Any]:
    if re.fullmatch(r"[-+]?\d*\.?\d+", text):
        return ["", float(text), ""]
    parts = re.split(r"(\d+)", text.casefold())
    return [float(part) if i % 2 else part for i, part in enumerate(parts)]
