"""Finding a CSV file's header and separator: the line that holds the wanted column names."""

import contextlib
import csv
import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from fastmetrics._sources.files.table_file import find_columns, spelling

MAX_TITLE_LINES = 1000
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[-+.,]*\d[\d.,' e+-]*", re.IGNORECASE)
_BOM = b"\xef\xbb\xbf"

NOT_UTF8 = "It is not UTF-8 text. Name its encoding with --encoding, such as cp1252 or utf-16."


class Header(NamedTuple):
    separator: str
    n_fields: int
    places: dict[Hashable, int]  # of the wanted columns
    n_bytes: int  # up to and including the header


class _Row(NamedTuple):
    separator: str
    cells: list[str]
    stop: int  # the line after it


def find_header(
    head: bytes, numbers: Sequence[Hashable], keys: Sequence[Hashable], separator: str | None
) -> Header:
    """`head` is the start of the file."""
    raw_lines = head.splitlines(keepends=True)[: MAX_TITLE_LINES + 10]
    lines = [line.removeprefix(_BOM).decode(errors="replace") for line in raw_lines]
    wanted, best, best_fit = [*numbers, *keys], None, (False, 0, False)
    spellings = set(map(spelling, wanted))
    for i in range(min(len(lines), MAX_TITLE_LINES)):
        if best and best_fit[0] and i >= best.stop and _is_data(best, numbers, lines, i):
            break
        for row in (_read_row(lines, i, mark) for mark in separator or _SEPARATORS):
            n_found = len(spellings.intersection(map(spelling, row.cells)))
            is_complete = n_found == len(spellings)
            fit = (is_complete, n_found, _is_table(row, lines))
            # A title may mention every name. A later line with them all, before any data, wins.
            if fit > best_fit or (is_complete and best and row.stop > best.stop):
                best, best_fit = row, fit
    if not best_fit[0] and any("\ufffd" in line or "\0" in line for line in lines):
        raise ValueError(NOT_UTF8)
    if not any(line.strip() for line in lines):
        raise ValueError("It is empty.")
    best = best or _read_row(lines, 0, separator or ",")
    cells = best.cells
    if _has_row_names(best, lines):
        cells = ["", *cells]
    n_bytes = sum(map(len, raw_lines[: best.stop]))
    try:
        places = find_columns(wanted, cells)
    except ValueError as error:
        hint = " If it has another separator, name it with --separator." * (len(cells) < 2)
        raise type(error)(f"{error}{hint}") from None
    return Header(best.separator, len(cells), places, n_bytes)


def _read_row(lines: list[str], start: int, separator: str) -> _Row:
    reader = csv.reader(lines[start : start + 10], delimiter=separator, skipinitialspace=True)
    try:
        cells = [cell.strip() for cell in next(reader, [])]
    except csv.Error:  # a cell too long to be a name
        cells = []
    if cells and cells[0].startswith("# "):  # as NumPy writes a header
        cells[0] = cells[0][2:]
    return _Row(separator, cells, start + reader.line_num)


def _is_table(row: _Row, lines: list[str]) -> bool:
    """Whether a row looks like a header by itself, for listing the columns that there are."""
    following = _read_row(lines, row.stop, row.separator).cells
    return 1 < len(row.cells) == len(following) and any(map(_NUMBER.fullmatch, following))


def _is_data(header: _Row, numbers: Sequence[Hashable], lines: list[str], line: int) -> bool:
    cells = _read_row(lines, line, header.separator).cells
    with contextlib.suppress(ValueError):
        places = find_columns(numbers, header.cells).values()
        return len(cells) >= len(header.cells) and any(_NUMBER.fullmatch(cells[i]) for i in places)
    return False


def _has_row_names(header: _Row, lines: list[str]) -> bool:
    """R gives its quoted row names no cell in the header."""
    rows = [_read_row(lines, i, header.separator) for i in range(header.stop, len(lines))[:5]]
    return bool(rows) and all(
        len(row.cells) == len(header.cells) + 1 and row.cells[-1] and lines[row.stop - 1][0] == '"'
        for row in rows
    )
