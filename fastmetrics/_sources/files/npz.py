"""NPZ archives, read with NumPy alone, and never unpickled."""

import contextlib
import itertools
import math
import zipfile
import zlib
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from fastmetrics._data.column_names import find_columns
from fastmetrics._runtime.threads import split_range
from fastmetrics._runtime.typing import Array
from fastmetrics._sources.files.table_file import Section, TableFile, numbered_batch, ready_section

_UNPACKED_BYTES = 1 << 23  # of an archive's widest array, in each batch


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

    @property
    def repeats(self) -> bool:
        """Whether it may be weights or a mask that are the same all along the first axis."""
        return len(self.shape) > 1 and self.shape[0] == 1

    def blocks(self, n_rows: int) -> Iterator[Array]:
        if self.repeats:
            order: Literal["C", "F"] = "F" if self.is_fortran else "C"
            return itertools.repeat(self._read(1).reshape(self.shape, order=order))
        ranges = split_range(self.shape[0], n_rows)
        if self.is_fortran:  # its rows are not stored one after another
            array = self._read(self.shape[0]).reshape(self.shape, order="F")
            return (array[start:stop] for start, stop in ranges)
        return (self._read(b - a).reshape(b - a, *self.shape[1:]) for a, b in ranges)

    def _read(self, n_rows: int) -> Array:
        return np.frombuffer(self.stream.read(n_rows * self.row_bytes), self.dtype)


class NpzFile(TableFile):
    """Each array is a column. They are unpacked a batch at a time, which checks their CRCs."""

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
            if len({own.shape[0] for own in members.values() if not own.repeats}) > 1:
                raise ValueError(f"Its arrays have different numbers of rows: {lengths}.")
            n_rows, size = max(lengths.values()), self.path.stat().st_size
            if 0 in lengths.values():
                return
            # With 2 rows or more, a prediction that has only one is seen not to fit.
            step = max(_UNPACKED_BYTES // max(1, *(m.row_bytes for m in members.values())), 2)
            blocks = {name: member.blocks(step) for name, member in members.items()}
            for start, stop in split_range(n_rows, step):
                batch = numbered_batch({name: next(own) for name, own in blocks.items()}, start)
                yield ready_section(batch, size * (stop - start) / n_rows)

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
