"""JSON Lines: one object on each line, whose fields are the columns."""

import json
import re
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any

from fastmetrics._data.column_names import find_columns, spelling
from fastmetrics._runtime.errors import require
from fastmetrics._sources.files.text.last_rows import Place
from fastmetrics._sources.files.text.stream import Slice, not_utf8
from fastmetrics._sources.files.text.text_file import Parsed, TextFile, may_be_rounded


class _Number(str):
    """A JSON number as it was written, so that it loses no digits."""


_decode = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=_Number).decode


class JsonLinesFile(TextFile):
    def column_names(self) -> list[str]:
        return list(self._examples)

    @cached_property
    def _examples(self) -> dict[str, Any]:
        """A value of each field, from as many slices as it takes to meet all the wanted ones."""
        examples: dict[str, Any] = {}
        unseen = set(map(spelling, self.wanted))
        for part in self._slices():
            if examples and not any(_may_have_field(part, name) for name in unseen):
                continue
            for line in self._lines(part):
                for field, value in self._record(line).items():
                    if examples.get(field) is None:
                        examples[field] = value
            unseen.difference_update(map(spelling, examples))
            if examples and not unseen:
                break
        return examples

    @cached_property
    def _places(self) -> Mapping[Hashable, Place]:
        fields = self.column_names()
        return {name: fields[i] for name, i in find_columns(self.wanted, fields).items()}

    @cached_property
    def _decimal(self) -> str:
        return "."

    def _slices(self) -> Iterator[Slice]:
        return self.text.slices(0, lambda part: part.text.rfind(self.text.newline) + 1)

    def _split(self, line: Slice) -> Mapping[Place, str]:
        return {field: _as_cell(value) for field, value in self._record(line).items()}

    def _row_offset(self, part: Slice, row: int) -> int:
        return list(self._lines(part))[row].offset

    def _parse(self, part: Slice) -> Parsed:
        n_lines = part.text.count(self.text.newline)
        if part.text and not part.text.endswith(self.text.newline):
            n_lines += 1
        columns = self._parse_with_arrow(part, n_lines) or self._parse_by_line(part)
        return Parsed(columns, max(n_lines - len(columns[self.wanted[0]]), 0))

    def _parse_with_arrow(self, part: Slice, n_lines: int) -> dict[Hashable, Any] | None:
        """None unless the numbers are plain, and each key is always text or always an integer."""
        arrow, arrow_json = require("pyarrow", "files"), require("pyarrow.json", "files")
        types = {self._places[name]: arrow.float64() for name in self.numbers}
        for field in (str(self._places[key]) for key in self.keys):
            if field in types:
                return None
            is_number = isinstance(self._examples[field], _Number)
            types[field] = arrow.int64() if is_number else arrow.string()
        try:
            table = arrow_json.read_json(
                arrow.BufferReader(arrow.py_buffer(part.text)),
                arrow_json.ReadOptions(use_threads=False, block_size=len(part.text) + 1),
                arrow_json.ParseOptions(arrow.schema(types), unexpected_field_behavior="ignore"),
            )
            table.validate(full=True)  # that keys are UTF-8
        except arrow.ArrowInvalid:
            return None
        columns = {name: table[field] for name, field in self._places.items()}
        has_row_on_each_line = table.num_rows == n_lines
        if not has_row_on_each_line or any(may_be_rounded(columns[name]) for name in self.numbers):
            return None
        return columns | {key: columns[key].cast("string").fill_null("") for key in self.keys}

    def _parse_by_line(self, part: Slice) -> dict[Hashable, Any]:
        arrow = require("pyarrow", "files")
        cells: dict[Hashable, list[str]] = {name: [] for name in self.wanted}
        for row, line in enumerate(self._lines(part)):
            record = self._record(line)
            for name, field in self._places.items():
                value = record.get(str(field))
                if name in self.numbers and isinstance(value, bool):
                    value = _Number(int(value))
                cell = _as_cell(value)
                if name in self.numbers and "," in cell:  # JSON has no decimal mark to go by
                    raise self._not_a_number(cell, name, self._locate(part, row))
                cells[name].append(cell)
        return {name: arrow.chunked_array([texts], "string") for name, texts in cells.items()}

    def _not_a_number(self, cell: str, name: Hashable, where: str) -> ValueError:
        return ValueError(f"{cell!r:.60} in field {name!r} at {where} is not a number.")

    def _lines(self, part: Slice) -> Iterator[Slice]:
        """Those that are not blank."""
        offset = part.offset
        for line in part.text.splitlines(keepends=True):
            if not line.isspace():
                yield Slice(line, offset)
            offset += len(line)

    def _record(self, line: Slice) -> dict[str, Any]:
        try:
            record = _decode(line.text.decode())
        except UnicodeDecodeError:
            raise not_utf8() from None
        except (json.JSONDecodeError, RecursionError):
            record = None
        if not isinstance(record, dict):
            text = line.text[:200].decode(errors="replace").strip()
            raise ValueError(
                f"Line {self.text.line_number(line.offset)} is not one whole JSON object, as each "
                f"line of a JSON Lines file must be. It reads {text!r:.80}."
            )
        return record


def _may_have_field(part: Slice, name: str) -> bool:
    """A quick search, so that a misspelt name does not cost a parse of every line."""
    is_written_plainly = re.fullmatch(r"[\w.-]+", name, re.ASCII)
    return not is_written_plainly or f'"{name}"'.encode() in part.text.lower()


def _as_cell(value: Any) -> str:
    """A field's value as the text that a CSV file would hold."""
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    if value is None:
        return ""
    return str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
