"""Choosing the reader for a file that is not Parquet, Arrow, NPY or NPZ."""

from collections.abc import Hashable, Sequence
from pathlib import Path

from fastmetrics._sources.files.table_file import TableFile, TextOptions
from fastmetrics._sources.files.text import workbook
from fastmetrics._sources.files.text.csv_file import CsvFile
from fastmetrics._sources.files.text.json_lines import JsonLinesFile, is_json
from fastmetrics._sources.files.text.stream import Text

# The last suffixes of the files that are read when a folder is given.
SUFFIXES = {"", ".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".gz", ".bz2", ".zst", ".lz4"}


def open_file(
    path: Path, numbers: Sequence[Hashable], keys: Sequence[Hashable], options: TextOptions
) -> TableFile:
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(workbook.SIGNATURES):
        return workbook.open_workbook(path, numbers, keys, options)
    if start.startswith(b"\xfd7zXZ"):
        raise ValueError("It is an xz archive. Unpack it, or pipe it in through xzcat.")
    text = Text(path, options.encoding)
    reader = JsonLinesFile if is_json(text.first_bytes) else CsvFile
    return reader(path, numbers, keys, options, text)
