"""The first lines of delimited text, split into cells to find the shape of its table."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from fastmetrics._sources.files.text.numbers import is_number, is_word

SEPARATORS = ",;\t| "  # in order of preference; a space stands for any run of spaces and tabs
MAX_HEADER_LINES = 10  # quoted names may hold line breaks
_N_TYPICAL_ROWS = 20
_N_TELLING_CHARACTERS = 2000  # of a line, for guessing its separator


class Row(NamedTuple):
    cells: list[str]
    start: int  # its first line, from 0
    stop: int  # the line after it
    first_line: str

    @property
    def is_comment(self) -> bool:
        return bool(re.match(r"#+\s", self.first_line))


class Sample:
    """Lines as read with one separator. Any line may start a row, as a title may open a quote."""

    def __init__(self, lines: Sequence[str], separator: str) -> None:
        self.lines, self.separator = lines, separator

    def row(self, start: int) -> Row:
        cells, n_lines = split_cells(self.lines[start : start + MAX_HEADER_LINES], self.separator)
        return Row(cells, start, start + n_lines, self.lines[start])

    def rows(self, start: int = 0) -> Iterator[Row]:
        """Those that are not empty."""
        rows = map(self.row, range(start, len(self.lines)))
        return (row for row in rows if any(row.cells))

    def rows_below(self, row: Row) -> list[Row]:
        return list(itertools.islice(self.rows(row.stop), _N_TYPICAL_ROWS))

    def has_row_names(self, header: Row) -> bool:
        """Whether each row starts with a name for which the header has no cell.

        R quotes such names. A frame printed by pandas has them to the left of its header.
        """
        is_indented = self.separator == " " and header.first_line.startswith(" ")
        rows = self.rows_below(header)[:5]
        return bool(rows) and all(
            len(row.cells) == len(header.cells) + 1
            and row.cells[-1]
            and (row.first_line[0] == '"' or (is_indented and row.first_line[0] != " "))
            for row in rows
        )

    @cached_property
    def typical_rows(self) -> list[Row]:
        """The last rows that hold a number, bottom up. They are the furthest from any title."""
        rows = map(self.row, _last_filled_lines(self.lines))
        return [row for row in rows if not row.is_comment and any(map(is_number, row.cells))]

    @cached_property
    def width(self) -> int:
        return Counter(len(row.cells) for row in self.typical_rows).most_common()[0][0]

    @cached_property
    def number_columns(self) -> list[int]:
        rows = [row.cells for row in self.typical_rows if len(row.cells) == self.width]
        return [
            place
            for place, cells in enumerate(zip(*rows, strict=True))
            if sum(map(is_number, cells)) >= sum(map(is_word, cells))
        ]

    def in_number_columns(self, row: Row) -> list[str]:
        return [row.cells[place] for place in self.number_columns if place < len(row.cells)]


def split_cells(lines: Sequence[str], separator: str) -> tuple[list[str], int]:
    """The cells of the row that starts with the first line, and how many lines it takes."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        cells = [cell.strip() for cell in next(reader, [])]
    except csv.Error:  # a cell too long to be a name
        cells = []
    return cells, reader.line_num


def guess_separator(lines: Sequence[str], separators: str) -> str:
    """The one that, on most lines, leaves the most digits in cells that are numbers."""

    def merit(line: str, separator: str) -> tuple[int, bool]:
        cells = split_cells([line], separator)[0]
        numbers = [cell for cell in cells if is_number(cell) and not cell.endswith(",")]
        if separator == " " and '"' not in line:
            words = set(cells).difference(numbers)
            if any(mark in word for word in words for mark in ",;|"):
                return 0, False
        return sum(map(str.isdigit, "".join(numbers))), len(cells) > 1

    votes = []
    for line in (lines[i][:_N_TELLING_CHARACTERS] for i in _last_filled_lines(lines)):
        merits = {separator: merit(line, separator) for separator in separators}
        best = max(merits, key=merits.__getitem__)
        if merits[best] != (0, False):
            votes.append(best)
    return max(votes, key=votes.count, default=separators[0])


def _last_filled_lines(lines: Sequence[str]) -> Iterator[int]:
    filled = (i for i in reversed(range(len(lines))) if lines[i].strip(f'{SEPARATORS}"\r\n'))
    return itertools.islice(filled, _N_TYPICAL_ROWS)
