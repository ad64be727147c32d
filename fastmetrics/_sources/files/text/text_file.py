"""What the text formats share: threads parse slices of whole rows, and totals are left out."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.chunks import EXACT_INTEGERS
from fastmetrics._runtime.wording import option
from fastmetrics._sources.files.table_file import Section, TableFile, TextOptions
from fastmetrics._sources.files.text import last_rows, numbers, totals
from fastmetrics._sources.files.text.keys import read_groups, read_ids
from fastmetrics._sources.files.text.last_rows import LastRow, Place
from fastmetrics._sources.files.text.running_sums import SliceSums, may_end_in_summary
from fastmetrics._sources.files.text.stream import Slice, Text
from fastmetrics._sources.files.text.totals import ColumnSum, Label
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
    _n_slices: int | None = field(default=None, init=False)  # until the last one has been cut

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
        _ = self._places, self._decimal, self._slice_sums  # found here, before threads ask for them
        for i, (part, is_at_end) in enumerate(last_rows.marking_the_end(self._slices())):
            if part.is_last:
                self._n_slices = i + 1
            read = partial(self._read, part, i, is_at_end=is_at_end)
            yield Section(read, part.n_file_bytes)

    def _read(self, part: Slice, index: int, *, is_at_end: bool) -> Iterator[RawBatch]:
        is_at_end = is_at_end and bool(self.numbers)
        if is_at_end and self._has_label_or_text_at_end(part):
            part, is_at_end = self._only_data(part), False
        parsed = self._parse(part)
        columns = self._read_numbers(part, parsed)
        is_suspect = is_at_end and totals.may_end_in_total(
            columns.values(), is_whole_table=index == 0
        )
        if is_suspect or self._completes_suspect_sums(index, columns):
            yield from self._read(self._only_data(part), index, is_at_end=False)
            return
        self.n_empty_rows[part.offset] = parsed.n_empty_rows
        read_keys = read_ids if self.keys_are_ids else read_groups
        keys = {name: read_keys(parsed.columns[name]) for name in self.keys}
        yield RawBatch(columns, partial(self._locate, part), keys=keys)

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

    # Summary rows and footers. Only a file that shows signs of them is read again for its sums.

    @cached_property
    def _slice_sums(self) -> dict[int, SliceSums]:
        return {}

    def _completes_suspect_sums(self, index: int, columns: dict[Hashable, Any]) -> bool:
        """Whether the only slice may end in a summary. In a longer file, such a row is refused.

        There, the row may have been scored by the time that all of the sums are known.
        """
        if not columns or "_end_of_data" in vars(self) or index in self._slice_sums:
            return False
        self._slice_sums[index] = SliceSums.of(columns.values())
        if len(self._slice_sums) != self._n_slices:
            return False
        if not may_end_in_summary([own for _, own in sorted(self._slice_sums.items())]):
            return False
        if self._n_slices > 1 and self._end_of_data is not None:
            where = self._describe(self.text.line_number(self._end_of_data))
            raise ValueError(
                f"The row at {where} is the total, mean or standard deviation of the rows above "
                "it. Remove it, or label it Total, Mean or std."
            )
        return self._n_slices == 1

    def _has_label_or_text_at_end(self, part: Slice) -> bool:
        rows = self._last_rows([part])
        # Labels such as SE or Max are common in data, so they count only in the very last row.
        labels = (totals.find_label(row, any_statistic=row is rows[-1]) for row in rows)
        labelled = ((row, label) for row, label in zip(rows, labels, strict=True) if label)
        return bool(last_rows.count_text_rows(rows)) or any(
            not self._is_group(row, label, [part]) for row, label in labelled
        )

    def _without_text_at_end(self, part: Slice) -> Slice:
        rows = self._last_rows([part])
        n_text_rows = last_rows.count_text_rows(rows)
        return part.before(rows[-n_text_rows].line.offset) if n_text_rows else part

    def _only_data(self, part: Slice) -> Slice:
        return part if self._end_of_data is None else part.before(self._end_of_data)

    @cached_property
    def _end_of_data(self) -> int | None:
        """Where the summary rows or the footer begin, if there are any."""
        rows = self._last_rows(self._slices())
        n_filled = len(rows) - last_rows.count_text_rows(rows)
        if not n_filled:
            return None
        end = self._find_summary(rows[:n_filled])
        for row in rows[end:n_filled]:
            label = totals.find_label(row, any_statistic=True)
            self.notes.add(
                f"Left out {label.text if label else row.text!r:.80} at {self._where(row)}: it is "
                + self._kind_of_summary(row)
            )
        footer = n_filled if end < n_filled else self._find_footer(rows, n_filled)
        if footer < len(rows):
            first = rows[footer]
            self.notes.add(
                f"Passed over the text below the table, from {self._where(first)}: "
                f"{' '.join(first.filled.values())!r:.80}."
            )
        if end == n_filled:
            end = footer
        return rows[end].line.offset if end < len(rows) else None

    @staticmethod
    def _kind_of_summary(row: LastRow) -> str:
        if totals.find_label(row, any_statistic=True) != totals.find_label(row):
            return "a statistic of the rows above it."
        return "the total or mean of the rows above it."

    def _find_summary(self, rows: list[LastRow]) -> int:
        sums = {self._places[name]: ColumnSum() for name in self.numbers}
        for part in self._slices():
            data = part.before(rows[0].line.offset)
            columns = self._read_numbers(data, self._parse(data))
            for place, values in {self._places[name]: columns[name] for name in columns}.items():
                sums[place] = sums[place].plus(values)
        try:
            return totals.find_summary(rows, sums, self._decimal, self._is_group)
        except totals.DoubtfulRowError as doubt:
            raise ValueError(
                f"The row at {self._where(doubt.row)}, {doubt.row.text!r:.80}, {doubt.reason}. "
                "Remove any rows that are not data. If this one is data, move it to the top."
            ) from None

    def _find_footer(self, rows: list[LastRow], n_filled: int) -> int:
        footer = last_rows.find_footer(rows, [self._places[name] for name in self.numbers])
        for i, row in enumerate(rows[n_filled:footer], n_filled):
            # A total without numbers, as formulas that were never calculated leave it.
            if (label := totals.find_label(row)) and not self._is_group(row, label):
                return i
        return footer

    def _last_rows(self, parts: Iterable[Slice]) -> list[LastRow]:
        rows: list[LastRow] = []
        for line in last_rows.last_lines(parts, self.text.newline, last_rows.MAX_LAST_ROWS):
            if not (cells := self._split(line)):
                break
            rows.insert(0, LastRow(line, cells))
        return rows

    def _is_group(self, row: LastRow, label: Label, parts: Iterable[Slice] = ()) -> bool:
        """Whether a row further up has the same label, in these slices or else in any."""
        above = (part.before(row.line.offset) for part in parts or self._slices())
        return any(
            self._split(line).get(label.place) == label.text
            for part in above
            for line in last_rows.lines_with(label.text, part, self.text.newline)
        )

    def _where(self, row: LastRow) -> str:
        return self._describe(self.text.line_number(row.line.offset))


def may_be_rounded(floats: Any) -> bool:
    """Whether integers may have lost digits when Arrow parsed them as float64."""
    for chunk in floats.chunks:
        if len(chunk):
            values = np.frombuffer(chunk.buffers()[1], count=len(chunk))
            if not (values.min() > -EXACT_INTEGERS and values.max() < EXACT_INTEGERS):
                return True
    return False
