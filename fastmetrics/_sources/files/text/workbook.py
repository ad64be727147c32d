"""Workbooks. A sheet is turned into CSV text, so that the same rules read both."""

import csv
import datetime
import io
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fastmetrics._data.parameters import unknown_name
from fastmetrics._runtime.errors import UnknownNameError, require
from fastmetrics._runtime.wording import option
from fastmetrics._sources.files.table_file import EmptyFileError, TableFile, TextOptions
from fastmetrics._sources.files.text.csv_file import CsvFile, doubtful_number
from fastmetrics._sources.files.text.header import MAX_TITLE_LINES, Header, find_header
from fastmetrics._sources.files.text.numbers import find_decimal_mark
from fastmetrics._sources.files.text.stream import Slice, Text

Cells = list[list[Any]]


class _Sheet(NamedTuple):
    name: str
    rows: Cells
    header: Header


@dataclass
class SheetFile(CsvFile):
    sheet: str

    def _describe(self, line_number: int) -> str:
        return _describe(self.sheet, line_number)

    def _locate(self, part: Slice, row: int) -> str:
        where, offset = super()._locate(part, row), self._row_offset(part, row)
        line = part.text[offset - part.offset :].partition(b"\n")[0]
        cells = self._split(Slice(line, offset))
        if any(cells.get(self._places[name]) == "" for name in self.numbers):
            # calamine gives the same for both.
            where += (
                " (a cell is empty, or has a formula with no saved value, which saving the "
                "workbook from a spreadsheet program would calculate)"
            )
        return where


@dataclass
class _Listing(TableFile):
    """With no columns to choose a sheet by, a workbook lists those of all its sheets."""

    sheets: list[_Sheet]

    def column_names(self) -> list[str]:
        first, *others = (sheet.header.names for sheet in self.sheets)
        more = dict.fromkeys(name for names in others for name in names if name not in first)
        return [*first, *more]


def open_workbook(
    path: Path, numbers: Sequence[Hashable], keys: Sequence[Hashable], options: TextOptions
) -> TableFile:
    options = options._replace(separator=",")
    sheets = _find_sheets(path, [*numbers, *keys], options)
    if not numbers and not keys:
        return _Listing(path, numbers, keys, sheets)
    if len(sheets) > 1:
        names = ", ".join(repr(sheet.name) for sheet in sheets)
        raise ValueError(
            f"The sheets {names} could each be meant. Choose with {option('sheet', of='Files')}."
        )
    (sheet,) = sheets
    decimal = options.decimal or _find_decimal_mark(sheet, numbers)
    if decimal != ".":  # true numbers get the mark of those that are stored as text
        for row in sheet.rows[sheet.header.n_lines :]:
            for place in (sheet.header.places[name] for name in numbers):
                if isinstance(row[place], float):
                    row[place] = _as_text(row[place]).replace(".", decimal)
    text = Text(_as_csv(sheet.rows))
    return SheetFile(path, numbers, keys, options._replace(decimal=decimal), text, sheet.name)


def _find_sheets(path: Path, wanted: Sequence[Hashable], options: TextOptions) -> list[_Sheet]:
    """Those that have the wanted columns, of which there must be one."""
    found, errors = [], []
    for name, rows in _read_sheets(path, options.sheet):
        if not rows:
            continue
        try:
            header = find_header(_as_csv(rows[:MAX_TITLE_LINES]), wanted, options)
        except UnknownNameError as error:
            errors.append(f"Sheet {name!r}: {error}")
        else:
            found.append(_Sheet(name, rows, header))
    if not found:
        raise UnknownNameError(" ".join(errors[:5])) if errors else EmptyFileError()
    return found


def _read_sheets(path: Path, chosen: str | None) -> Iterator[tuple[str, Cells]]:
    """The chosen sheet, or else every visible one."""
    calamine = require("python_calamine", "files")
    try:
        # Given a path, calamine would go by its suffix.
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as workbook:
            if chosen is not None and chosen not in workbook.sheet_names:
                raise unknown_name("sheet", chosen, workbook.sheet_names)
            for about in workbook.sheets_metadata:
                is_visible = about.visible == calamine.SheetVisibleEnum.Visible
                if about.name == chosen or (chosen is None and is_visible):
                    yield about.name, _read_cells(workbook, about.name)
    except calamine.PasswordError:
        raise ValueError("The workbook is protected by a password. Save it without one.") from None
    except calamine.CalamineError as error:
        raise ValueError(
            f"It cannot be read as a workbook: {error}. If it is a zip archive, unpack it."
        ) from None


def _read_cells(workbook: Any, name: str) -> Cells:
    """From the first row, so that rows keep their numbers, and from the first column in use."""
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except require("python_calamine", "files").MergedCellsNotSupported:
        sheet, merged_ranges = workbook.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.start is None:
        return []
    n_rows_above, n_columns_left = sheet.start
    rows: Cells = [[]] * n_rows_above + sheet.to_python(preserve_errors=True)
    # A cell that is merged over several rows, as pandas does with keys, is stored in the first.
    for (top, left), (bottom, _) in merged_ranges:
        place = left - n_columns_left
        if top < len(rows) and 0 <= place < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[place] = rows[top][place]
    return rows


def _find_decimal_mark(sheet: _Sheet, numbers: Sequence[Hashable]) -> str:
    """Of the numbers that are stored as text."""
    rows, doubt = sheet.rows[sheet.header.n_lines :], None
    for name in numbers:
        values = (row[sheet.header.places[name]] for row in rows)
        texts = [value if isinstance(value, str) else "" for value in values]
        mark, row = find_decimal_mark(texts, ",")
        if mark:
            return mark
        if row is not None and doubt is None:
            where = _describe(sheet.name, sheet.header.n_lines + row + 1)
            doubt = doubtful_number(texts[row], name, where)
    if doubt:
        raise doubt
    return "."


def _as_csv(rows: Cells) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    return text.getvalue().encode()


def _as_text(value: Any) -> str:
    if isinstance(value, float):  # a workbook stores integers as floats too
        return repr(value).removesuffix(".0")
    if isinstance(value, str):
        return " ".join(value.splitlines())  # each row stays on one line
    if isinstance(value, int | datetime.date | datetime.time | datetime.timedelta):
        return str(value)
    return str(value.value)  # an error such as #DIV/0!


def _describe(sheet: str, row_number: int) -> str:
    return f"row {row_number} of sheet {sheet!r}"
