"""Saving, loading, pickling and copying. Python's fields go beside the core's in an archive."""

from __future__ import annotations

import copy
import json
import os
from typing import IO, Any, ClassVar, Self

from .. import _core
from .errors import FormatError
from .options import flag

_PATH = (str, bytes, os.PathLike)


class Saveable:
    """Something whose state is an archive, both in files and in pickles."""

    _kinds: ClassVar[dict[str, type[Saveable]]] = {}
    _kind: ClassVar[str]
    #: The name of the attribute that the archive holds. Its value has `schema` and `replaced()`.
    _state: ClassVar[str]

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
            attributes["_archive"] = self._to_archive().encode(), state.schema.columns.labels
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        if saved := attributes.pop("_archive", None):
            archive = _core.Archive.decode(saved[0])
            self._read(archive, _header_of(archive))
            # A pickle, unlike a file, holds labels and parameters of any type.
            state = getattr(self, self._state)
            columns = state.schema.columns._replace(labels=saved[1])
            state.schema = state.schema._replace(columns=columns)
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
            it. By default, as in a pickle, it does if it came from `partial_fit`, or from a file
            that had them.
        """
        archive = self._to_archive(None if moments is None else flag("moments", moments))
        if isinstance(file, _PATH):
            archive.write(file)
        else:
            file.write(archive.encode())


def load(path: str | os.PathLike[str] | IO[bytes]) -> Any:
    """Read a model or `Moments` that Python or C++ saved. No code in the file is run.

    `path` may be a binary file object, which is read to its end and left open. Raises `FormatError`
    if the file is truncated, corrupt or from a newer release.
    """
    if isinstance(path, _PATH):
        archive = _core.Archive.read(path)
    elif isinstance(path.read(0), str):
        raise TypeError("the file is open as text; open it with mode 'rb'")
    else:
        archive = _core.Archive.decode(path.read())
    try:
        header = _header_of(archive)
        loaded = Saveable._kinds[header["kind"]]()
        loaded._read(archive, header)
    except FormatError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise FormatError(
            f"the file is corrupt: its description is not valid ({error!r})"
        ) from error
    return loaded


def _header_of(archive: _core.Archive) -> dict[str, Any]:
    if "python" in archive:
        return dict(json.loads(archive["python"][0]))
    marks = {"linear.rank": "LinearRegression", "pca.mean": "PCA", "moments.root": "Moments"}
    for field, kind in marks.items():
        if field in archive:
            return {"kind": kind}
    raise FormatError("the file holds no model")
