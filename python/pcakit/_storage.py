"""Saving and loading: the Python fields that go beside the core's in an archive."""

from __future__ import annotations

import copy
import datetime
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import IO, TYPE_CHECKING, Any, ClassVar

import numpy as np

from . import _core
from ._errors import FormatError
from ._input.batch import Layout
from ._input.labels import Columns, SavedLabel
from ._options import flag

if TYPE_CHECKING:
    from typing_extensions import Self

_PATH = (str, bytes, os.PathLike)


class Saveable:
    """Something whose state is an archive, both in files and in pickles."""

    _kinds: ClassVar[dict[str, type[Saveable]]] = {}
    _kind: ClassVar[str]
    _state: ClassVar[str]  # the attribute that the archive holds; it has `layout` and `replaced`

    def __init_subclass__(cls, saved_as: str | None = None) -> None:
        super().__init_subclass__()
        if saved_as:
            cls._kind = saved_as
            cls._kinds[saved_as] = cls

    def _write(self, archive: _core.Archive, moments: bool | None) -> dict[str, Any]:
        """Put the numbers into `archive`, and return the rest as JSON values."""
        raise NotImplementedError

    def _read(self, archive: _core.Archive, header: dict[str, Any]) -> None:
        raise NotImplementedError

    def _to_archive(self, moments: bool | None = None) -> _core.Archive:
        archive = _core.Archive()
        header = {"kind": self._kind, **self._write(archive, moments)}
        archive.put_texts("python", [json.dumps(header)])
        return archive

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        if state := attributes.pop(self._state, None):
            attributes["_archive"] = self._to_archive().encode(), state.layout.columns.labels
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        if saved := attributes.pop("_archive", None):
            archive = _core.Archive.decode(saved[0])
            self._read(archive, header_of(archive))
            # A pickle, unlike a file, holds labels and parameters of any type.
            state = getattr(self, self._state)
            state.layout = state.layout._replace(
                columns=state.layout.columns._replace(labels=saved[1])
            )
        for name, value in attributes.items():
            setattr(self, name, value)

    def __copy__(self) -> Self:
        """A copy stays in this process, so unlike a pickle it keeps the moments."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        if state := vars(twin).get(self._state):
            setattr(twin, self._state, state.replaced())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = self.__copy__()
        # The numbers of the state never change, so the two can share them.
        others = {name: value for name, value in vars(twin).items() if name != self._state}
        vars(twin).update(copy.deepcopy(others, memo))
        return twin

    def save(self, file: str | os.PathLike[str] | IO[bytes], moments: bool | None = None) -> None:
        """Write in a format that `pcakit.load` and C++ both read.

        Parameters
        ----------
        file : str, path-like or binary file object
            A path is replaced atomically if it exists, and no suffix is added. A file object is
            left open.
        moments : bool, optional
            Whether a model keeps the moments of its rows, which `partial_fit` needs to continue
            it. By default, as in a pickle, it does only if its last fit was `partial_fit`.
        """
        archive = self._to_archive(None if moments is None else flag("moments", moments))
        if isinstance(file, _PATH):
            archive.write(file)
        else:
            file.write(archive.encode())


def load(path: str | os.PathLike[str] | IO[bytes]) -> Any:
    """Read a model or `Moments` that Python or C++ saved. No code in the file is run.

    Parameters
    ----------
    path : str, path-like or binary file object
        A file object is read to its end, and left open.

    Returns
    -------
    PCA, LinearRegression, PCR, PCRCV or Moments

    Raises
    ------
    FormatError
        If the file is truncated, corrupt or from a newer release.
    """
    if isinstance(path, _PATH):
        archive = _core.Archive.read(path)
    elif isinstance(path.read(0), str):
        raise TypeError("the file is open as text; open it with mode 'rb'")
    else:
        archive = _core.Archive.decode(path.read())
    try:
        header = header_of(archive)
        loaded = Saveable._kinds[header["kind"]]()
        loaded._read(archive, header)
    except FormatError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise FormatError(
            f"the file is corrupt: its description is not valid ({error!r})"
        ) from error
    return loaded


def header_of(archive: _core.Archive) -> dict[str, Any]:
    if "python" in archive:
        return dict(json.loads(archive["python"][0]))
    marks = {"linear.rank": "LinearRegression", "pca.mean": "PCA", "moments.root": "Moments"}
    for field, kind in marks.items():
        if field in archive:
            return {"kind": kind}
    raise FormatError("the file holds no model")


def write_layout(layout: Layout, archive: _core.Archive) -> dict[str, Any]:
    def describe(columns: Columns) -> list[Any]:
        labels = None if columns.labels is None else _each(_encode, columns.labels)
        return [columns.width, labels, [_encode(name) for name in columns.level_names]]

    if layout.columns.labels is not None:
        texts = [
            text if text.isascii() else text.encode(errors="replace").decode()
            for text in map(str, layout.columns.labels)
        ]
        archive.put_texts("columns", texts)
    return {
        "columns": describe(layout.columns),
        "float32": layout.float32,
        "targets": layout.targets and describe(layout.targets),
        "flat_target": layout.flat_target,
        "set_aside": _encode(layout.set_aside),
    }


def read_layout(archive: _core.Archive, header: dict[str, Any], width: int, targets: int) -> Layout:
    """The layout of a model with this many columns and targets."""

    def restore(count: int, labels: list[Any] | None, level_names: list[Any]) -> Columns:
        decoded = None if labels is None else _each(_decode, labels)
        return Columns(count, decoded, tuple(map(_decode, level_names)))

    if "columns" in header:
        layout = Layout(
            restore(*header["columns"]),
            bool(header["float32"]),
            header["targets"] and restore(*header["targets"]),
            bool(header["flat_target"]),
            _decode(list(header["set_aside"])),
        )
    else:  # saved from C++
        labels = list(archive["columns"]) if "columns" in archive else None
        layout = Layout(
            Columns(width, labels), False, Columns(targets) if targets else None, targets == 1
        )
    for columns, count in ((layout.columns, width), (layout.targets or Columns(0), targets)):
        if columns.width != count or len(columns.keys()) != count:
            raise FormatError(f"the file is corrupt: its labels are not those of {count} columns")
    return layout


def _each(convert: Callable[[Any], Any], labels: Sequence[Any]) -> list[Any]:
    """Text and integers, the usual labels, are their own JSON values."""
    return list(labels if set(map(type, labels)) <= {str, int} else map(convert, labels))


def _encode(label: Any) -> Any:
    if isinstance(label, SavedLabel):
        return {"text": str(label)}
    if isinstance(label, (np.number, np.bool_)):
        label = label.item()
    if label is None or isinstance(label, (str, int, float)):
        return label
    if isinstance(label, tuple):
        return [_encode(member) for member in label]
    if "pandas" in sys.modules and isinstance(label, sys.modules["pandas"].Timestamp):
        return {"timestamp": label.isoformat()}
    if type(label) is datetime.date:
        return {"date": label.isoformat()}
    return {"text": str(label)}


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_decode, value))
    if not isinstance(value, dict):
        return value
    if "timestamp" in value:
        import pandas as pd

        return pd.Timestamp(value["timestamp"])
    return (
        datetime.date.fromisoformat(value["date"]) if "date" in value else SavedLabel(value["text"])
    )
