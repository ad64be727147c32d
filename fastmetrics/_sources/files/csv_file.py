"""CSV files: cut into slices of whole rows, which threads parse with explicit column types."""

import contextlib
import re
import unicodedata
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from _fastmetrics_native.quoting import scan_rows

from fastmetrics._data.chunks import EXACT_INTEGERS
from fastmetrics._data.groups import Groups
from fastmetrics._data.keys import deduplicated, encode
from fastmetrics._data.labels import labels_of
from fastmetrics._runtime.errors import require
from fastmetrics._sources.files import csv_numbers
from fastmetrics._sources.files.csv_header import NOT_UTF8, Header, find_header
from fastmetrics._sources.files.table_file import Section, TableFile
from fastmetrics._sources.pieces import Piece

MAX_ROW_BYTES = 1 << 24
_FIRST_SLICE, _SLICE = 1 << 16, 1 << 21
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}


class _Slice(NamedTuple):
    text: memoryview
    offset: int  # in the file's text


class _Cells(NamedTuple):
    """A slice as strings."""

    columns: dict[Hashable, Any]
    rows: Any  # each one's number in the slice, if empty rows were dropped
    n_empty: int


@dataclass
class CsvFile(TableFile):
    has_types = False

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def sections(self) -> Iterator[Section]:
        _ = self._decimal  # settled here, before threads ask for it
        n_done = 0
        with self._open() as (stream, raw):
            for part in self._slices(stream):
                position = raw.tell()
                yield Section(partial(self._read, part), position - n_done)
                n_done = position

    @contextlib.contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        """The text as UTF-8, and the file under it."""
        arrow = require("pyarrow", "files")
        with arrow.OSFile(str(self.path)) as raw:
            magic = raw.read_at(8, 0)
            raw.seek(0)
            codec = next((c for start, c in _COMPRESSIONS.items() if magic.startswith(start)), None)
            stream = arrow.CompressedInputStream(raw, codec) if codec else raw
            try:
                yield arrow.transcoding_input_stream(stream, self.encoding or "utf8", "utf8"), raw
            except UnicodeError as error:
                raise ValueError(
                    f"It is not {self.encoding} text. Check --encoding: {error}"
                ) from None

    @cached_property
    def _head(self) -> bytes:
        with self._open() as (stream, _):
            head = bytes(stream.read(1 << 18))
            if len(head.splitlines()) < 20:
                head += stream.read(MAX_ROW_BYTES)
        if max(map(len, head.splitlines()), default=0) > MAX_ROW_BYTES:
            raise ValueError(_too_long("A line"))
        return head

    @cached_property
    def _header(self) -> Header:
        return find_header(self._head, self.numbers, self.keys, self.separator)

    @cached_property
    def _newline(self) -> bytes:
        return b"\r" if self._head[: self._header.n_bytes].endswith(b"\r") else b"\n"

    def _slices(self, stream: Any) -> Iterator[_Slice]:
        """At least one. They grow from small, since the first usually settles the decimal mark."""
        offset, size, rest = self._header.n_bytes, _FIRST_SLICE, b""
        stream.read(offset)
        while True:
            text = np.empty(len(rest) + size, np.uint8).data
            text[: len(rest)] = rest
            filled = len(rest)
            while filled < len(text) and (n_read := stream.readinto(text[filled:])):
                filled += n_read
            is_last, text = filled < len(text), text[:filled]
            end, still_open, stray = scan_rows(
                text, ord(self._header.separator), ord(self._newline)
            )
            if stray >= 0:
                raise ValueError(f"The quote at {self._line_at(offset + stray)} is never closed.")
            if is_last:
                if still_open >= 0:
                    where = self._line_at(offset + still_open)
                    raise ValueError(f"It is cut off, or the quote at {where} is never closed.")
                if len(text) or offset == self._header.n_bytes:
                    yield _Slice(text, offset)
                return
            if end:
                yield _Slice(text[:end], offset)
            offset, size, rest = offset + end, min(4 * size, _SLICE), text[end:].tobytes()
            if len(rest) > MAX_ROW_BYTES:
                raise ValueError(_too_long(f"The row at {self._line_at(offset)}"))

    def _line_at(self, offset: int) -> str:
        """Counted only for a message, by reading the file again."""
        n_breaks = 0
        with self._open() as (stream, _):
            while offset > 0 and (text := stream.read(min(offset, _SLICE))):
                n_breaks, offset = n_breaks + text.count(self._newline), offset - len(text)
        return f"line {n_breaks + 1}"

    def _locate(self, part: _Slice, rows: Any, row: int) -> str:
        """The line on which a row of a slice begins. `rows` renumbers them if some were dropped."""
        n_before, start, end = int(row if rows is None else rows[row]), 0, 0
        for line in part.text.tobytes().splitlines(keepends=True):
            if n_before == 0:
                break
            end += len(line)
            if scan_rows(part.text[start:end], ord(self._header.separator), 0)[1] < 0:
                n_before, start = n_before - 1, end
        return self._line_at(part.offset + start)

    @cached_property
    def _decimal(self) -> str:
        """The mark that the first telling number proves, however far down that is."""
        if self.decimal:
            return self.decimal
        separator, doubt = self._header.separator, None
        with self._open() as (stream, _):
            for part in self._slices(stream):
                text = part.text.tobytes()
                if b"." not in text and (b'"' if separator == "," else b",") not in text:
                    continue
                cells = self._read_number_cells(part)
                for name in self.numbers:
                    texts = cells.columns[name].to_pylist()
                    mark, row = csv_numbers.decide_decimal(texts, separator)
                    if mark:
                        return mark
                    if row is not None and doubt is None:
                        where = self._locate(part, cells.rows, row)
                        doubt = f"{texts[row]!r} in column {name!r} at {where}"
        if doubt:
            raise ValueError(
                f"{doubt} could be a fraction or thousands, and no other number settles it. "
                "Name the decimal mark with --decimal , or --decimal ."
            )
        return "."

    def _parse(
        self, part: _Slice, types: dict[int, str], on_bad_row: Any = None, **options: Any
    ) -> Any:
        arrow, csv = require("pyarrow", "files"), require("pyarrow.csv", "files")
        column_types = {str(place): arrow.type_for_alias(alias) for place, alias in types.items()}
        if not len(part.text):
            return arrow.schema(column_types).empty_table()
        return csv.read_csv(
            arrow.BufferReader(arrow.py_buffer(part.text)),
            csv.ReadOptions(
                column_names=list(map(str, range(self._header.n_fields))),
                use_threads=False,
                block_size=len(part.text) + 1,
            ),
            csv.ParseOptions(
                delimiter=self._header.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_bad_row,
            ),
            csv.ConvertOptions(
                column_types=column_types, include_columns=list(column_types), **options
            ),
        )

    def _read(self, part: _Slice) -> Iterator[Piece]:
        yield self._read_plain(part) or self._read_untidy(part)

    def _read_plain(self, part: _Slice) -> Piece | None:
        """In one parse. None if anything needs a closer look."""
        arrow, places = require("pyarrow", "files"), self._header.places
        types = {places[name]: "float64" for name in self.numbers}
        if any(places[name] in types for name in self.keys):
            return None
        types |= {places[name]: "string" for name in self.keys}
        try:
            table = self._parse(
                part, types, decimal_point=self._decimal, null_values=csv_numbers.MISSING
            )
        except arrow.ArrowInvalid:
            return None
        numbers = {name: table[str(places[name])] for name in self.numbers}
        if _may_hold_empty_rows(list(numbers.values())) or any(map(_is_rounded, numbers.values())):
            return None
        keys = {name: _read_keys(table[str(places[name])]) for name in self.keys}
        return Piece(numbers, partial(self._locate, part, None), keys=keys)

    def _read_untidy(self, part: _Slice) -> Piece:
        cells, numbers = self._read_cells(part), {}
        self.n_empty_rows[part.offset] = cells.n_empty
        locate = partial(self._locate, part, cells.rows)
        for name in self.numbers:
            try:
                numbers[name] = csv_numbers.read_numbers(cells.columns[name], self._decimal)
            except csv_numbers.NotANumberError as error:
                row, cell = error.args
                hint = f" with the decimal mark {self._decimal!r}; see --decimal"
                raise ValueError(
                    f"{cell!r:.60} in column {name!r} at {locate(row)} is not a number"
                    f"{hint * csv_numbers.is_number(cell)}."
                ) from None
        return Piece(numbers, locate, keys={n: _read_keys(cells.columns[n]) for n in self.keys})

    def _read_number_cells(self, part: _Slice) -> _Cells:
        """If the slice is tidy, without the imports that `_read_cells` costs a short run."""
        places = {name: self._header.places[name] for name in self.numbers}
        try:
            table = self._parse(part, dict.fromkeys(places.values(), "string"))
        except require("pyarrow", "files").ArrowInvalid:
            return self._read_cells(part)
        return _Cells({name: table[str(place)] for name, place in places.items()}, None, 0)

    def _read_cells(self, part: _Slice) -> _Cells:
        arrow, compute = require("pyarrow", "files"), require("pyarrow.compute", "files")
        header = self._header
        blank: list[Any] = []
        wrong: list[Any] = []

        def on_bad_row(row: Any) -> str:
            is_blank = not row.text.strip(f' \t"{header.separator}')
            (blank if is_blank else wrong).append(row)
            return "skip" if is_blank else "error"

        # Only the columns in use have to be UTF-8.
        text = str(part.text, "utf8", "replace")
        readable = part._replace(text=memoryview(text.encode()))
        try:
            table = self._parse(
                readable, dict.fromkeys(range(header.n_fields), "string"), on_bad_row
            )
        except arrow.ArrowInvalid:
            if not wrong:
                raise
            row = wrong[0]
            many = "many" if row.actual_columns > header.n_fields else "few"
            hint = " A quote counts only at the very start of a cell." * (
                f'{header.separator} "' in row.text
            )
            raise ValueError(
                f"The row at {self._locate(part, None, row.number - 1)} has too {many} fields: "
                f"{row.actual_columns}, where the header has {header.n_fields}. "
                f"It reads {row.text!r:.80}.{hint}"
            ) from None
        is_filled = np.zeros(table.num_rows, bool)
        for column in table.columns:
            if not is_filled.all():
                is_filled |= np.asarray(compute.binary_length(csv_numbers.trim(column))) > 0
        rows = np.delete(np.arange(table.num_rows + len(blank)), [row.number - 1 for row in blank])
        columns = {name: table[str(place)] for name, place in header.places.items()}
        if readable.text != part.text and any(
            compute.any(compute.match_substring(column, "\ufffd")).as_py()
            for column in columns.values()
        ):
            raise ValueError(NOT_UTF8)
        if not is_filled.all():
            columns = {name: column.filter(is_filled) for name, column in columns.items()}
        return _Cells(columns, rows[is_filled], len(blank) + int((~is_filled).sum()))


def _too_long(what: str) -> str:
    return f"{what} is longer than the limit of {MAX_ROW_BYTES >> 20} MiB. Is a quote left open?"


def _may_hold_empty_rows(numbers: list[Any]) -> bool:
    if not all(column.null_count for column in numbers):
        return False
    return bool(np.logical_and.reduce([np.asarray(column.is_null()) for column in numbers]).any())


def _is_rounded(numbers: Any) -> bool:
    """Whether integers may have lost digits."""
    views = (
        np.frombuffer(chunk.buffers()[1], count=len(chunk))
        for chunk in numbers.chunks
        if len(chunk)
    )
    return any(view.max() >= EXACT_INTEGERS or view.min() <= -EXACT_INTEGERS for view in views)


def _read_keys(cells: Any) -> Groups:
    """As typed, but for the spaces around them. Only an empty key is missing."""

    def tidy(text: str) -> str | None:
        is_quoted_after_a_space = re.fullmatch(r'\s+".*"\s*', text)
        text = text.strip()[1:-1] if is_quoted_after_a_space else text.strip()
        return unicodedata.normalize("NFC", text) or None

    groups = encode(cells, "by")
    texts = groups.labels[0].values[:-1]
    tidied = np.fromiter(map(tidy, texts), object, len(texts))
    return groups if (tidied == texts).all() else deduplicated(groups.slots(), labels_of(tidied))
