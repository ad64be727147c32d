"""NPY files and NPZ archives. They need NumPy alone, and are never unpickled."""

import contextlib
import math
import zipfile
import zlib
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from fastmetrics._runtime.threads import cut
from fastmetrics._runtime.typing import Array
from fastmetrics._sources.files.table_file import (
    Section,
    TableFile,
    find_columns,
    numbered_piece,
    ready_section,
)

# A map holds its file open, and a folder may have more files than a process may open.
_MIN_MAPPED_BYTES = 1 << 22
_UNPACKED_BYTES = 1 << 23  # of an archive's widest array, in each piece


class NpyFile(TableFile):
    """One array. Its columns are its fields, or 0, 1, ...; the name `...` is all of it."""

    def column_names(self) -> list[str]:
        return _column_names(self._load())

    def whole_column(self) -> Hashable | None:
        return None if self._load().dtype.names else ...

    def text_keys(self) -> list[Hashable]:
        array = self._load()
        columns = _select(array, self.keys) if len(array) else {}
        return [key for key, values in columns.items() if values.dtype.kind in "SU"]

    def sections(self) -> Iterator[Section]:
        array = self._load()
        if not len(array):
            return
        columns = _select(array, self.wanted)
        # Nothing is decoded, so only the codes of keys limit the size of a piece.
        for start, stop in cut(len(array), self.piece_rows if self.keys else 1 << 24):
            rows = {name: values[start:stop] for name, values in columns.items()}
            yield ready_section(numbered_piece(rows, start), array[start:stop].nbytes)

    def _load(self) -> Array:
        try:
            mapped = np.lib.format.open_memmap(self.path, "r")
        except ValueError as error:
            raise ValueError(
                f"It is cut off or damaged, or holds pickles, which are never read: {error}"
            ) from None
        if mapped.ndim == 0:
            raise ValueError("It holds one value, not a column.")
        if n_more := self.path.stat().st_size - mapped.offset - mapped.nbytes:
            raise ValueError(
                f"It has {n_more:,} more bytes after the end of its array. "
                "If it holds several arrays, save each in a file of its own, or in an NPZ file."
            )
        return np.array(mapped) if mapped.nbytes < _MIN_MAPPED_BYTES else np.asarray(mapped)


def _column_names(array: Array) -> list[str]:
    n_columns = array.shape[1] if array.ndim > 1 else 1
    return list(array.dtype.names or map(str, range(n_columns)))


def _select(array: Array, wanted: Sequence[Hashable]) -> dict[Hashable, Array]:
    if all(name is ... for name in wanted):
        return dict.fromkeys(wanted, array)
    names = _column_names(array)
    places = find_columns([name for name in wanted if name is not ...], names)
    if array.dtype.names:
        return {name: array[names[i]] for name, i in places.items()}
    table = array[:, None] if array.ndim == 1 else array
    return {name: array if name is ... else table[:, places[name]] for name in wanted}


def is_npz(path: Path) -> bool:
    """Whether a zip archive holds arrays, rather than a workbook or text."""
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return any(name.endswith(".npy") for name in archive.namelist())
    return False


class _Member(NamedTuple):
    """An array of an archive, open at its first value."""

    name: str
    stream: IO[bytes]
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    def blocks(self, n_rows: int) -> Iterator[Array]:
        ranges = cut(self.shape[0], n_rows)
        if self.is_fortran:  # its rows are not stored one after another
            array = self._read(self.shape[0]).reshape(self.shape, order="F")
            return (array[start:stop] for start, stop in ranges)
        return (self._read(b - a).reshape(b - a, *self.shape[1:]) for a, b in ranges)

    def _read(self, n_rows: int) -> Array:
        return np.frombuffer(self.stream.read(n_rows * self.row_bytes), self.dtype)


class NpzFile(TableFile):
    """Each array is a column. They are unpacked a piece at a time, which checks their CRCs."""

    def column_names(self) -> list[str]:
        with self._open() as archive:
            return _array_names(archive)

    def text_keys(self) -> list[Hashable]:
        with self._open() as archive:
            members = _open_members(archive, self.keys)
        return [key for key, member in members.items() if member.dtype.kind in "SU"]

    def sections(self) -> Iterator[Section]:
        with self._open() as archive:
            members = _open_members(archive, self.wanted)
            lengths = {member.name: member.shape[0] for member in members.values()}
            if len(set(lengths.values())) > 1:
                raise ValueError(f"Its arrays have different numbers of rows: {lengths}.")
            n_rows, size = max(lengths.values()), self.path.stat().st_size
            if n_rows == 0:
                return
            step = max(_UNPACKED_BYTES // max(1, *(m.row_bytes for m in members.values())), 1)
            blocks = {name: member.blocks(step) for name, member in members.items()}
            for start, stop in cut(n_rows, step):
                piece = numbered_piece({name: next(own) for name, own in blocks.items()}, start)
                yield ready_section(piece, size * (stop - start) / n_rows)

    @contextlib.contextmanager
    def _open(self) -> Iterator[zipfile.ZipFile]:
        try:
            with self.path.open("rb") as file, zipfile.ZipFile(file) as archive:
                yield archive
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise ValueError(f"It is cut off or damaged. {error}") from None
        except RuntimeError as error:  # a password, or a compression that Python lacks
            raise ValueError(f"It cannot be unpacked. {error}") from None


def _array_names(archive: zipfile.ZipFile) -> list[str]:
    return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def _open_members(archive: zipfile.ZipFile, wanted: Sequence[Hashable]) -> dict[Hashable, _Member]:
    names = _array_names(archive)
    return {key: _open_member(archive, names[i]) for key, i in find_columns(wanted, names).items()}


def _open_member(archive: zipfile.ZipFile, name: str) -> _Member:
    stream = archive.open(f"{name}.npy")
    if np.lib.format.read_magic(stream) == (1, 0):
        member = _Member(name, stream, *np.lib.format.read_array_header_1_0(stream))
    else:
        member = _Member(name, stream, *np.lib.format.read_array_header_2_0(stream))
    if member.dtype.hasobject:
        raise ValueError(f"The array {name!r} holds pickles, which are never read.")
    if not member.shape:
        raise ValueError(f"The array {name!r} holds one value, not a column.")
    n_bytes = archive.getinfo(f"{name}.npy").file_size - stream.tell()
    if n_bytes != member.shape[0] * member.row_bytes:
        raise ValueError(f"It is damaged: the array {name!r} does not have the size of its shape.")
    return member
