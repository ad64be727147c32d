"""Finding the separator of delimited text, the names of its columns and the start of its data."""

import itertools
import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from fastmetrics._data.column_names import find_columns, spelling
from fastmetrics._runtime.errors import UnknownNameError
from fastmetrics._runtime.wording import on_command_line, option
from fastmetrics._sources.files.table_file import TextOptions
from fastmetrics._sources.files.text.numbers import is_missing, is_number, is_word
from fastmetrics._sources.files.text.sample import (
    MAX_HEADER_LINES,
    SEPARATORS,
    Row,
    Sample,
    guess_separator,
)
from fastmetrics._sources.files.text.stream import not_utf8

MAX_TITLE_LINES = 1000


class BlankStartError(UnknownNameError):
    """The lines in which a header is sought hold nothing. The rest of the text may."""


class Header(NamedTuple):
    separator: str
    names: list[str]  # "0", "1", ... where no line names the columns
    places: dict[Hashable, int]  # of the wanted columns
    n_lines: int  # above the data
    n_bytes: int
    note: str | None


class _Table(NamedTuple):
    separator: str
    names: list[str]
    n_lines: int
    note: str | None = None


def find_header(head: bytes, wanted: Sequence[Hashable], options: TextOptions) -> Header:
    """`head` is the first lines of the text."""
    raw_lines = head.splitlines(keepends=True)
    lines = [
        line.decode(errors="replace").removeprefix("\ufeff")
        for line in raw_lines[: MAX_TITLE_LINES + MAX_HEADER_LINES]
    ]
    names = set(map(spelling, wanted))
    table = None
    # A name that is a number could match a row of data, so only words are searched for.
    if options.header is not False and not all(map(is_number, names)):
        table = _find_by_names(lines, names, options.separator or SEPARATORS)
    if table is None:
        if any("\0" in line for line in lines):
            raise not_utf8()
        table = _find_by_shape(lines, names, options)
    try:
        places = find_columns(wanted, table.names)
    except UnknownNameError as error:
        if any("\ufffd" in line for line in lines[: table.n_lines]):
            raise not_utf8() from None
        raise UnknownNameError(f"{error}{_advice(table, names)}") from None
    n_lines = table.n_lines
    if n_lines < len(lines) and "---" in lines[n_lines] and not lines[n_lines].strip("-+|: \r\n"):
        n_lines += 1  # the header is underlined
    n_bytes = sum(map(len, raw_lines[:n_lines]))
    return Header(table.separator, table.names, places, n_lines, n_bytes, table.note)


def _find_by_names(lines: list[str], wanted: set[str], separators: str) -> _Table | None:
    """The last row before the data that holds every name. A title above it may mention them too."""
    samples = {separator: Sample(lines, separator) for separator in separators}
    found = None
    for start in range(min(len(lines), MAX_TITLE_LINES)):
        if found and start < found.n_lines:
            continue
        if table := _read_as_header(samples, start, wanted):
            found = table
        elif found:
            cells = samples[found.separator].row(start).cells
            if len(cells) >= len(found.names) and any(map(is_number, cells)):
                break
    return found


def _read_as_header(samples: dict[str, Sample], start: int, wanted: set[str]) -> _Table | None:
    """Among the separators that reveal every name in a line, the one that fits most rows below."""
    best, most_fitting = None, -1
    for separator, sample in samples.items():
        row = sample.row(start)
        if not wanted.issubset(map(spelling, _names_in(sample, row, wanted))):
            continue
        if row.is_comment and separator != guess_separator(sample.lines, "".join(samples)):
            continue  # the data need not have the comment's separator
        names, below = _header_names(sample, row, wanted), sample.rows_below(row)
        n_fitting = sum(len(other.cells) == len(names) for other in below)
        if separator == " " and len(samples) > 1 and below and not n_fitting:
            continue  # any sentence splits at its spaces
        if n_fitting > most_fitting:
            best, most_fitting = _Table(separator, names, row.stop), n_fitting
    return best


def _find_by_shape(lines: list[str], wanted: set[str], options: TextOptions) -> _Table:
    """Finds the first row of numbers, and looks for names in it or above it."""
    separators = SEPARATORS
    if options.decimal == "," and all(is_number(line.strip()) for line in lines if "," in line):
        separators = SEPARATORS.replace(",", "")  # 1,5 is one number
    sample = Sample(lines, options.separator or guess_separator(lines, separators))
    first = next((row for row in sample.rows() if _is_row_of_numbers(sample, row)), None)
    if first is None:
        return _without_numbers(sample, wanted, options.header)
    above = list(itertools.takewhile(lambda row: row.start < first.start, sample.rows()))
    start = next((row for row in above if not _is_title(sample, row)), first)
    without_header = _Table(sample.separator, _numbered(sample.width), start.start)
    if options.header is False:
        return without_header
    if table := _find_names_above(sample, above, wanted):
        return table
    if options.header:
        return _Table(sample.separator, _header_names(sample, start, wanted), start.stop)
    if start == first and _are_names(sample, first, wanted):
        note = f"The numbers in line {first.start + 1} were read as the names of the columns."
        is_evident = not _counts_from_zero(first.cells)
        return _Table(sample.separator, first.cells, first.stop, None if is_evident else note)
    return without_header


def _without_numbers(sample: Sample, wanted: set[str], header: bool | None) -> _Table:
    row = next(sample.rows(), None)
    if row is None:
        raise BlankStartError(f"It has no header or data in its first {MAX_TITLE_LINES:,} lines.")
    if header is False or all(map(is_missing, row.cells)):
        return _Table(sample.separator, _numbered(len(row.cells)), row.start)
    return _Table(sample.separator, _header_names(sample, row, wanted), row.stop)


def _is_row_of_numbers(sample: Sample, row: Row) -> bool:
    if not sample.typical_rows or row.is_comment or len(row.cells) != sample.width:
        return False
    cells = sample.in_number_columns(row)
    return any(map(is_number, cells)) and not any(map(is_word, cells))


def _find_names_above(sample: Sample, rows: list[Row], wanted: set[str]) -> _Table | None:
    """The lowest row that has the width of the table, and words over its numbers."""
    by_position = bool(wanted) and wanted.issubset(_numbered(sample.width))
    tables = []
    for row in reversed(rows):
        # np.savetxt writes the header as it was given, whatever separates the data.
        for separator in sample.separator + SEPARATORS if row.is_comment else sample.separator:
            own = Sample(sample.lines, separator)
            names = _header_names(own, own.row(row.start), wanted)
            is_padded_title = len(names) > 1 and not any(names[1:])
            if len(names) != sample.width or is_padded_title:
                continue
            has_words = any(is_word(names[place]) for place in sample.number_columns)
            if by_position and _may_be_prose(sample, row) and not wanted.issubset(names):
                continue
            if has_words or sample.has_row_names(row):
                tables.append(_Table(sample.separator, names, row.stop))
    return max(
        tables, key=lambda table: len(wanted & set(map(spelling, table.names))), default=None
    )


def _may_be_prose(sample: Sample, row: Row) -> bool:
    """A comment, or words with only spaces between them, may as well be a title as a header."""
    is_sentence = (sample.separator == " " or sample.width == 1) and row.cells[0][:1].isalpha()
    return row.is_comment or (is_sentence and _is_title(sample, row))


def _is_title(sample: Sample, row: Row) -> bool:
    """Whether a row above the first row of numbers is no data, not even damaged data."""
    cells = [cell for cell in sample.in_number_columns(row) if cell]
    is_full = len(row.cells) == sample.width and sample.separator != " "
    if row.is_comment:
        return True
    if all(map(is_word, cells)):
        # "2024 results" is a title. "1.5;2.5" is a row with the wrong separator.
        return not any(re.fullmatch(r"[\W\d]*\d[\W\d]*", cell) for cell in cells)
    # Such as "Run 7", where the table would have a number first.
    is_caption = is_word(cells[0]) and cells[0][0].isalpha()
    return is_caption and not is_full and not any(map(_is_fraction, cells))


def _are_names(sample: Sample, row: Row, wanted: set[str]) -> bool:
    """Whether the first row of numbers is a header, such as the 0,1 that pandas writes."""
    has_wanted_names = bool(wanted) and wanted.issubset(map(spelling, row.cells))
    if has_wanted_names and not wanted.issubset(_numbered(sample.width)):
        return True  # names such as 2024 or 0.5, which cannot mean a position
    labels = {place: cell for place, cell in enumerate(row.cells) if is_number(cell)}
    if not all(re.fullmatch("[0-9]{1,9}", cell) for cell in labels.values()):
        return False
    if not all(map(is_number, wanted)):
        return False  # a wanted name is absent either way
    rows = [other.cells for other in sample.rows(row.stop) if len(other.cells) == sample.width]
    columns = [[cells[place] for cells in rows] for place in range(sample.width)]
    has_blank_corner = not row.cells[0] and bool(rows) and all(columns[0])
    if has_blank_corner and (_counts_from_zero(columns[0]) or _counts_from_zero(row.cells[1:])):
        return True  # it stands over an unnamed index
    if any(is_word(cell) and cell in columns[place] for place, cell in enumerate(row.cells)):
        return False  # it has the key of a later row

    # A program that writes its floats as 2.5 and 3.0 would not write 0 and 1 in the same columns.
    floats = [columns[place] for place in labels if _holds_only_fractions(columns[place])]
    is_above_floats = len(floats) == len(labels) or any(
        cell.endswith((".0", ",0")) for column in floats for cell in column
    )
    counts = list(map(int, labels.values()))
    counts_up = counts == list(range(counts[0], counts[0] + len(counts)))
    if counts_up and counts[0] == 0 and is_above_floats:
        return True
    if (counts_up and counts[0] == 0) or (has_wanted_names and (counts_up or is_above_floats)):
        raise ValueError(
            f"Line {row.start + 1}, {row.first_line.strip()!r:.60}, could be a header or a row of "
            f"data. Say which with {_header_option(True)} or {_header_option(False)}."
        )
    return False


def _counts_from_zero(cells: list[str]) -> bool:
    return cells == _numbered(len(cells))


def _is_fraction(cell: str) -> bool:
    return is_number(cell) and not cell.lstrip("-").isdigit()


def _holds_only_fractions(cells: list[str]) -> bool:
    numbers = list(filter(is_number, cells))
    return bool(numbers) and all(map(_is_fraction, numbers))


def _names_in(sample: Sample, row: Row, wanted: set[str]) -> list[str]:
    """A row's cells, without the # that NumPy and others put before a header."""
    if not row.first_line.startswith("#") or not row.cells or spelling(row.cells[0]) in wanted:
        return row.cells
    first, *others = row.cells
    first = first.lstrip("# ")
    return others if sample.separator == " " and not first else [first, *others]


def _header_names(sample: Sample, row: Row, wanted: set[str]) -> list[str]:
    names = _names_in(sample, row, wanted)
    return ["", *names] if sample.has_row_names(row) else names


def _numbered(n_columns: int) -> list[str]:
    return list(map(str, range(n_columns)))


def _advice(table: _Table, wanted: set[str]) -> str:
    """What may be the cause when a column is not found."""
    if len(table.names) == 1 and len(wanted) > 1:
        return f" If it has another separator, name it with {option('separator', of='Files')}."
    if _counts_from_zero(table.names):
        return " No line names the columns, so they are numbered."
    if wanted.issubset(_numbered(len(table.names))):
        return f" If line {table.n_lines} is not a header, say so with {_header_option(False)}."
    return ""


def _header_option(has_header: bool) -> str:
    if on_command_line():
        return "--header" if has_header else "--no-header"
    return f"Files(header={has_header})"
