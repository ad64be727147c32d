"""Choosing a file's reader, by its first bytes or else by its suffix."""

from collections.abc import Hashable, Sequence
from pathlib import Path

from fastmetrics._sources.files import text_formats
from fastmetrics._sources.files.arrow_ipc import FILE_START, MESSAGE_START, ArrowFile
from fastmetrics._sources.files.npy import NpyFile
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
}
_GRIDDED_BY_FIRST_BYTES = {
    (b"CDF\x01", b"CDF\x02", b"CDF\x05"): "a NetCDF file",
    (b"\x89HDF",): "a NetCDF or HDF5 file",
}
_GRIB_EDITIONS = (b"\x01", b"\x02")  # in the eighth byte, which tells it from a header of text
_ZARR_METADATA = ("zarr.json", ".zgroup", ".zarray")
_OPEN_WITH_XARRAY = (
    "which is not read directly. In Python, open it with xarray.open_dataset and pass the Dataset "
    "as data=."
)
_OPEN_WITH_PANDAS = (
    "which is not read directly. In Python, pass pandas.read_sql(query, sqlite3.connect(path)) as "
    "data=."
)
_OPEN_WITH_DUCKDB = (
    "which is not read directly. In Python, pass duckdb.connect(path).sql(query) as data=."
)
SUFFIXES = {*_BY_SUFFIX, ".npz", *text_formats.SUFFIXES}


def refuse_zarr(folder: Path) -> None:
    """Its chunks have no suffix, so they would be read as text."""
    if any((folder / name).exists() for name in _ZARR_METADATA):
        raise ValueError(f"{folder}: It is a Zarr store, {_OPEN_WITH_XARRAY}")


def open_file(
    path: Path, numbers: Sequence[Hashable], keys: Sequence[Hashable], options: TextOptions
) -> TableFile:
    with path.open("rb", buffering=0) as file:
        start = file.read(16)
    if not start:
        raise EmptyFileError
    for first_bytes, reader in _BY_FIRST_BYTES.items():
        if start.startswith(first_bytes):
            return reader(path, numbers, keys)
    for starts, kind in _GRIDDED_BY_FIRST_BYTES.items():
        if start.startswith(starts):
            raise ValueError(f"It is {kind}, {_OPEN_WITH_XARRAY}")
    if start.startswith(b"GRIB") and start[7:8] in _GRIB_EDITIONS:
        raise ValueError(f"It is a GRIB file, {_OPEN_WITH_XARRAY}")
    if start == b"SQLite format 3\0":
        raise ValueError(f"It is an SQLite database, {_OPEN_WITH_PANDAS}")
    if start[8:12] == b"DUCK" and start.endswith(b"\0"):  # a checksum is before, a version after
        raise ValueError(f"It is a DuckDB database, {_OPEN_WITH_DUCKDB}")
    suffix = path.suffix.lower()
    if start.startswith(b"PK") or suffix == ".npz":
        # Imported late, because zipfile would slow the start of every other run.
        from fastmetrics._sources.files.npz import NpzFile, is_npz

        if suffix == ".npz" or is_npz(path):
            return NpzFile(path, numbers, keys)
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix](path, numbers, keys)
    return text_formats.open_file(path, numbers, keys, options)
