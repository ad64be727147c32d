"""Delimited text: columns separated by commas, semicolons, tabs, bars or spaces."""

import itertools
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from _fastmetrics_native.quoting import scan_rows

from fastmetrics._runtime.errors import require
from fastmetrics._runtime.wording import option
from fastmetrics._sources.files.table_file import EmptyFileError
from fastmetrics._sources.files.text import numbers
from fastmetrics._sources.files.text.csv_rows import Rows
from fastmetrics._sources.files.text.header import BlankStartError, Header, find_header
from fastmetrics._sources.files.text.last_rows import Place
from fastmetrics._sources.files.text.sample import split_cells
from fastmetrics._sources.files.text.stream import Slice, not_utf8
from fastmetrics._sources.files.text.text_file import Parsed, TextFile, may_be_rounded


class CsvFile(TextFile):
    def column_names(self) -> list[str]:
        return self._header.names

    @cached_property
    def _header(self) -> Header:
        try:
            header = find_header(self.text.read_head(), self.wanted, self.options)
        except BlankStartError:
            if self.text.is_blank():
                raise EmptyFileError from None
            raise
        if header.note:
            self.notes.add(header.note)
        return header

    @cached_property
    def _places(self) -> Mapping[Hashable, Place]:
        return self._header.places

    @cached_property
    def _rows(self) -> Rows:
        return Rows(self._header.separator, len(self._header.names))

    @cached_property
    def _decimal(self) -> str:
        """The mark that the first telling number proves, however far down that is."""
        if self.options.decimal or not self.numbers:
            return self.options.decimal or "."
        separator, doubt = self._header.separator, None
        comma_in_cell = b'"' if separator == "," else b","
        for part in self._slices():
            has_comma = comma_in_cell in part.text
            if separator == "," and part.is_last and not has_comma and not doubt:
                break  # the point is all that is left
            if (b"." not in part.text and not has_comma) or self._holds_only_integers(part):
                continue
            part = self._without_text_at_end(part)
            columns = self._parse_as_strings(part, self._rows.tidy(part).text)
            for name in self.numbers:
                cells = columns[name].to_pylist()
                mark, row = numbers.find_decimal_mark(cells, separator)
                if mark:
                    return mark
                if row is not None and doubt is None:
                    doubt = doubtful_number(cells[row], name, self._locate(part, row))
        if doubt:
            raise doubt
        return "."

    def _holds_only_integers(self, part: Slice) -> bool:
        try:
            self._read_csv(part.text, dict.fromkeys(self.numbers, "int64"))
        except require("pyarrow", "files").ArrowInvalid:
            return False
        return True

    def _slices(self) -> Iterator[Slice]:
        return self.text.slices(self._header.n_bytes, self._end_of_rows)

    def _end_of_rows(self, part: Slice) -> int:
        separator, newline = ord(self._header.separator), ord(self.text.newline)
        end, open_quote, stray_quote = scan_rows(part.text, separator, newline)
        if stray_quote >= 0:
            line = self.text.line_number(part.offset + stray_quote)
            raise ValueError(f"The quote at line {line} is never closed.")
        if part.is_last and open_quote >= 0:
            line = self.text.line_number(part.offset + open_quote)
            raise ValueError(f"It is cut off, or the quote at line {line} is never closed.")
        return end

    def _split(self, line: Slice) -> Mapping[Place, str]:
        text = line.text.decode(errors="replace")
        if text.count('"') % 2:
            return {}
        cells = split_cells([text], self._header.separator)[0]
        return dict(enumerate(cells))

    def _row_offset(self, part: Slice, row: int) -> int:
        return next(itertools.islice(self._rows.offsets(part), row, None), part.offset)

    def _parse(self, part: Slice) -> Parsed:
        """Most slices are parsed as they are. Others are tidied, and if need be read as strings."""
        columns = None
        if not self._rows.is_mostly_blank(part):
            columns = self._parse_as_floats(part.text, keep_blank_lines=True)
        if columns is not None and not self._may_have_empty_rows(columns):
            return Parsed(columns)
        text, n_empty_rows = self._rows.tidy(part)
        if columns is not None or text != part.text:
            columns = self._parse_as_floats(text)
        return Parsed(columns or self._parse_as_strings(part, text), n_empty_rows)

    def _may_have_empty_rows(self, columns: Mapping[Hashable, Any]) -> bool:
        floats = [columns[name] for name in self.numbers]
        if not all(column.null_count for column in floats):
            return False
        return bool(np.logical_and.reduce([np.asarray(c.is_null()) for c in floats]).any())

    def _parse_as_floats(
        self, text: bytes | bytearray, keep_blank_lines: bool = False
    ) -> dict[Hashable, Any] | None:
        """None if a row or a number needs a closer look."""
        if {self._places[name] for name in self.numbers} & {self._places[key] for key in self.keys}:
            return None
        types = dict.fromkeys(self.numbers, "float64") | dict.fromkeys(self.keys, "string")
        try:
            columns = self._read_csv(text, types, self._decimal, keep_blank_lines)
        except require("pyarrow", "files").ArrowInvalid:
            return None
        return None if any(may_be_rounded(columns[name]) for name in self.numbers) else columns

    def _parse_as_strings(self, part: Slice, tidied: bytes) -> dict[Hashable, Any]:
        try:
            return self._read_csv(tidied, dict.fromkeys(self.wanted, "string"))
        except require("pyarrow", "files").ArrowInvalid as error:
            if "UTF8" in str(error):  # only the wanted columns are checked
                raise not_utf8() from None
            self._check_widths(part, tidied)
            raise

    def _check_widths(self, part: Slice, tidied: bytes) -> None:
        expected = len(self._header.names)
        for row, (n_fields, row_bytes) in enumerate(self._rows.count_fields(tidied)):
            if n_fields != expected:
                text = row_bytes.decode(errors="replace").rstrip("\r\n")
                message = (
                    f"The row at {self._locate(part, row)} has too "
                    f"{'many' if n_fields > expected else 'few'} fields: {n_fields}, "
                    f"where the table has {expected}. It reads {text!r:.80}."
                )
                if f'{self._header.separator} "' in text:
                    message += " A quote counts only at the very start of a cell."
                raise ValueError(message) from None

    def _read_csv(
        self,
        text: bytes | bytearray,
        types: Mapping[Hashable, str],
        decimal: str = ".",
        keep_blank_lines: bool = False,
    ) -> dict[Hashable, Any]:
        arrow, csv = require("pyarrow", "files"), require("pyarrow.csv", "files")
        fields = {name: str(self._places[name]) for name in types}
        column_types = {fields[name]: arrow.type_for_alias(alias) for name, alias in types.items()}
        table = csv.read_csv(
            arrow.BufferReader(arrow.py_buffer(text or b"\n")),  # Arrow refuses empty text
            csv.ReadOptions(
                column_names=list(map(str, range(len(self._header.names)))),
                use_threads=False,
                block_size=len(text) + 1,
            ),
            csv.ParseOptions(
                delimiter=self._header.separator,
                newlines_in_values=True,
                ignore_empty_lines=not keep_blank_lines,
            ),
            csv.ConvertOptions(
                column_types=column_types,
                include_columns=list(column_types),
                decimal_point=decimal,
                null_values=numbers.MISSING,
            ),
        )
        return {name: table[field] for name, field in fields.items()}


def doubtful_number(cell: str, name: Hashable, where: str) -> ValueError:
    comma, point = (option("decimal", mark, of="Files") for mark in ",.")
    return ValueError(
        f"{cell!r} in column {name!r} at {where} could be a fraction or thousands, and no other "
        f"number settles it. Name the decimal mark with {comma} or {point}"
    )
