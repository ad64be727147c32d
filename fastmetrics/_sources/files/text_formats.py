"""Choosing the reader for a file that is not Parquet, Arrow, NPY or NPZ."""

from collections.abc import Hashable, Sequence
from pathlib import Path

from fastmetrics._sources.files.csv_file import CsvFile
from fastmetrics._sources.files.table_file import TableFile, TextOptions

# The last suffixes of the files that are read when a folder is given.
SUFFIXES = {"", ".csv", ".tsv", ".gz", ".bz2", ".zst"}


def open_file(
    path: Path, numbers: Sequence[Hashable], keys: Sequence[Hashable], options: TextOptions
) -> TableFile:
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xfd7zXZ")):
        raise ValueError("It is a spreadsheet or a zip or xz archive. Save or unpack it as CSV.")
    return CsvFile(path, numbers, keys, *options[:3])
