"""Choosing a file's reader, by its first bytes or else by its suffix."""

from collections.abc import Hashable, Sequence
from pathlib import Path

from fastmetrics._sources.files import text_formats
from fastmetrics._sources.files.arrow_ipc import FILE_START, MESSAGE_START, ArrowFile
from fastmetrics._sources.files.numpy_files import NpyFile, NpzFile, is_npz
from fastmetrics._sources.files.parquet import ParquetFile
from fastmetrics._sources.files.table_file import EmptyFileError, TableFile, TextOptions

_BY_FIRST_BYTES: dict[bytes, type[TableFile]] = {
    b"PAR1": ParquetFile,
    FILE_START: ArrowFile,
    MESSAGE_START: ArrowFile,
    b"\x93NUMPY": NpyFile,
}
_BY_SUFFIX: dict[str, type[TableFile]] = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), ParquetFile),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), ArrowFile),
    ".npy": NpyFile,
    ".npz": NpzFile,
}
SUFFIXES = {*_BY_SUFFIX, *text_formats.SUFFIXES}


def open_file(
    path: Path, numbers: Sequence[Hashable], keys: Sequence[Hashable], options: TextOptions
) -> TableFile:
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise EmptyFileError
    for first_bytes, reader in _BY_FIRST_BYTES.items():
        if start.startswith(first_bytes):
            return reader(path, numbers, keys)
    if start.startswith(b"PK") and is_npz(path):
        return NpzFile(path, numbers, keys)
    if path.suffix.lower() in _BY_SUFFIX:
        return _BY_SUFFIX[path.suffix.lower()](path, numbers, keys)
    return text_formats.open_file(path, numbers, keys, options)
