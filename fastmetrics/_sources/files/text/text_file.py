"""What the text formats share: threads parse slices of whole rows, and totals are left out."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.chunks import EXACT_INTEGERS
from fastmetrics._runtime.wording import option
from fastmetrics._sources.files.table_file import Section, TableFile, TextOptions
from fastmetrics._sources.files.text import numbers, totals
from fastmetrics._sources.files.text.keys import read_groups, read_ids
from fastmetrics._sources.files.text.stream import Slice, Text
from fastmetrics._sources.files.text.totals import ColumnSum, LabelledRow, Place
from fastmetrics._sources.source import RawBatch


class Parsed(NamedTuple):
    """The wanted columns of a slice, as Arrow arrays: floats for plain numbers, or else strings."""

    columns: Mapping[Hashable, Any]
    n_empty_rows: int = 0


@dataclass
class TextFile(TableFile):
    has_types = False

    options: TextOptions
    text: Text

    # Each format provides the following.

    @cached_property
    def _places(self) -> Mapping[Hashable, Place]:
        """Where a row holds each wanted column."""
        raise NotImplementedError

    @cached_property
    def _decimal(self) -> str:
        raise NotImplementedError

    def _slices(self) -> Iterator[Slice]:
        raise NotImplementedError

    def _parse(self, part: Slice) -> Parsed:
        raise NotImplementedError

    def _split(self, line: Slice) -> Mapping[Place, str]:
        """All the cells of one line, or none if it is not a whole row."""
        raise NotImplementedError

    def _row_offset(self, part: Slice, row: int) -> int:
        """Where one of the rows that `_parse` gives begins in the whole text."""
        raise NotImplementedError

    # Reading.

    def sections(self) -> Iterator[Section]:
        _ = self._places, self._decimal  # found here, before threads ask for them
        for part in self._slices():
            if self._may_end_in_summary(part) and self._summary_offset is not None:
                part = part.before(self._summary_offset)
            yield Section(partial(self._read, part), part.n_file_bytes)

    def _read(self, part: Slice) -> Iterator[RawBatch]:
        parsed = self._parse(part)
        self.n_empty_rows[part.offset] = parsed.n_empty_rows
        read_keys = read_ids if self.keys_are_ids else read_groups
        keys = {name: read_keys(parsed.columns[name]) for name in self.keys}
        yield RawBatch(self._read_numbers(part, parsed), partial(self._locate, part), keys=keys)

    def _read_numbers(self, part: Slice, parsed: Parsed) -> dict[Hashable, Any]:
        columns = {name: parsed.columns[name] for name in self.numbers}
        for name, cells in columns.items():
            if cells.type == "string":
                try:
                    columns[name] = numbers.read_numbers(cells, self._decimal)
                except numbers.NotANumberError as error:
                    where = self._locate(part, error.row)
                    raise self._not_a_number(cells[error.row].as_py(), name, where) from None
        return columns

    def _not_a_number(self, cell: str, name: Hashable, where: str) -> ValueError:
        problem = f"{cell!r:.60} in column {name!r} at {where} is not a number"
        if numbers.is_number(cell):
            decimal = option("decimal", of="Files")
            problem += f" with the decimal mark {self._decimal!r}; see {decimal}"
        return ValueError(f"{problem}.")

    def _locate(self, part: Slice, row: int) -> str:
        return self._describe(self.text.line_number(self._row_offset(part, row)))

    def _describe(self, line_number: int) -> str:
        return f"line {line_number}"

    # Summary rows. Only a file in which a slice ends with such a label is read for its sums.

    def _may_end_in_summary(self, part: Slice) -> bool:
        rows = self._labelled_rows_at_end([part], 1)
        return bool(rows) and not self._is_group(rows[0], [part])

    @cached_property
    def _summary_offset(self) -> int | None:
        """Where the totals and means under the data begin, if there are any."""
        rows = self._labelled_rows_at_end(self._slices(), totals.MAX_SUMMARY_ROWS)
        while rows:
            if self._is_summary(rows):
                for row in rows:
                    where = self._describe(self.text.line_number(row.offset))
                    self.notes.add(
                        f"Left out {row.label!r} at {where}: it is the total or mean of the rows "
                        "above it."
                    )
                return rows[0].offset
            del rows[0]
        return None

    def _labelled_rows_at_end(self, parts: Iterable[Slice], max_rows: int) -> list[LabelledRow]:
        rows: list[LabelledRow] = []
        for line in totals.last_lines(parts, self.text.newline, max_rows):
            row = totals.labelled_row(line.offset, self._split(line))
            if row is None:
                break
            rows.insert(0, row)
        return rows

    def _is_group(self, row: LabelledRow, parts: Iterable[Slice]) -> bool:
        """Whether a row further up has the same label."""
        return any(
            self._split(line).get(row.label_place) == row.label
            for part in parts
            for line in totals.lines_with(row.label, part.before(row.offset), self.text.newline)
        )

    def _is_summary(self, rows: list[LabelledRow]) -> bool:
        if any(self._is_group(row, self._slices()) for row in rows):
            return False
        sums = {self._places[name]: ColumnSum() for name in self.numbers}
        for part in self._slices():
            data = part.before(rows[0].offset)
            for name, values in self._read_numbers(data, self._parse(data)).items():
                sums[self._places[name]].add(values)
        return all(row.summarises(sums, self._decimal) for row in rows)


def may_be_rounded(floats: Any) -> bool:
    """Whether integers may have lost digits when Arrow parsed them as float64."""
    for chunk in floats.chunks:
        if len(chunk):
            values = np.frombuffer(chunk.buffers()[1], count=len(chunk))
            if not (values.min() > -EXACT_INTEGERS and values.max() < EXACT_INTEGERS):
                return True
    return False
