"""Choosing the reader for a file that is not Parquet, Arrow, NPY or NPZ."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path

from fastmetrics._sources.files.table_file import TableFile, TextOptions
from fastmetrics._sources.files.text.stream import Text

# The last suffixes of the files that are read when a folder is given.
SUFFIXES = {"", ".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".gz", ".bz2", ".zst", ".lz4"}

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip archive, and an older XLS file
_JSON_START = rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*["}]'  # an object, or an array of objects


def open_file(
    path: Path, numbers: Sequence[Hashable], keys: Sequence[Hashable], options: TextOptions
) -> TableFile:
    """Each reader is imported when it is first needed, so that the command starts quickly."""
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"\xfd7zXZ"):
        raise ValueError("It is an xz archive. Unpack it, or pipe it in through xzcat.")
    if start.startswith(_WORKBOOK_STARTS):
        from fastmetrics._sources.files.text.workbook import open_workbook

        return open_workbook(path, numbers, keys, options)
    text = Text(path, options.encoding)
    if re.match(_JSON_START, text.first_bytes):
        from fastmetrics._sources.files.text.json_lines import JsonLinesFile

        return JsonLinesFile(path, numbers, keys, options, text)
    from fastmetrics._sources.files.text.csv_file import CsvFile

    return CsvFile(path, numbers, keys, options, text)
