"""Summary rows: the total or mean that a spreadsheet puts under its data."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._sources.files.text.numbers import Printed, is_missing, read_number
from fastmetrics._sources.files.text.stream import BLANK, Slice

MAX_SUMMARY_ROWS = 4

Place = int | str  # of a cell in its row: a column's number, or a field's name

_TOTALS = "totals?|totale|totaal|sum|summe|somme|suma|gesamt(summe)?|итого|合计|总计|合計"
_MEANS = "mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|m[eé]dia|среднее|平均值?"
_EITHER = "all|overall"
_TOTAL_LABEL = re.compile(rf"\W*((grand )?({_TOTALS})\b.*|({_EITHER})\W*)", re.IGNORECASE)
# A row can be near the mean by chance, so a mean's label has to fill its cell.
_MEAN_LABEL = re.compile(rf"\W*(overall )?({_MEANS}|{_EITHER}) ?(\(.*\))?\W*", re.IGNORECASE)
_MAX_LABEL_LENGTH = 60


@dataclass
class ColumnSum:
    """Of the values that are not missing."""

    n: int = 0
    total: float = 0.0
    absolute_total: float = 0.0

    def add(self, column: Any) -> None:
        values = np.asarray(column, np.float64)
        values = values[~np.isnan(values)]
        self.n += len(values)
        with np.errstate(all="ignore"):
            self.total += float(values.sum())
            self.absolute_total += float(np.abs(values).sum())

    def is_printed_as(self, printed: Printed, *, as_mean: bool) -> bool:
        if not self.n or not math.isfinite(self.total):
            return False
        value, last_place = printed
        error_of_total = 1e-12 * self.absolute_total
        if last_place < 1:
            # A spreadsheet adds its values first, and then rounds each of them for printing.
            error_of_total += min(math.sqrt(self.n) * last_place, 1e-3 * self.absolute_total)
        divisor = self.n if as_mean else 1
        difference = abs(value - self.total / divisor)
        return difference <= last_place / 2 + error_of_total / divisor


class LabelledRow(NamedTuple):
    """A row that calls itself a total or a mean."""

    offset: int
    cells: Mapping[Place, str]
    label_place: Place

    @property
    def label(self) -> str:
        return self.cells[self.label_place]

    def summarises(self, sums: Mapping[Place, ColumnSum], decimal: str) -> bool:
        """Whether each of its numbers is a total or a mean, and one is what the label says."""
        fits_label = False
        for place, column in sums.items():
            cell = self.cells.get(place, "")
            if place == self.label_place or is_missing(cell):
                continue
            printed = read_number(cell, decimal)
            is_total = printed is not None and column.is_printed_as(printed, as_mean=False)
            is_mean = printed is not None and column.is_printed_as(printed, as_mean=True)
            if not is_total and not is_mean:
                return False
            if is_total and _TOTAL_LABEL.fullmatch(self.label):
                fits_label = True
            if is_mean and _MEAN_LABEL.fullmatch(self.label):
                fits_label = True
        return fits_label


def labelled_row(offset: int, cells: Mapping[Place, str]) -> LabelledRow | None:
    for place, cell in cells.items():
        if len(cell) <= _MAX_LABEL_LENGTH and (
            _TOTAL_LABEL.fullmatch(cell) or _MEAN_LABEL.fullmatch(cell)
        ):
            return LabelledRow(offset, cells, place)
    return None


def last_lines(parts: Iterable[Slice], newline: bytes, n_lines: int) -> list[Slice]:
    """The last lines that are not empty, from the bottom up."""
    found: list[Slice] = []
    for part in parts:
        lines: list[Slice] = []
        stop = len(part.text)
        while stop and len(lines) < n_lines:
            line = _line_around(part, stop - 1, newline)
            stop = line.offset - part.offset
            if line.text.strip(BLANK):
                lines.append(line)
            else:
                stop = len(part.text[:stop].rstrip(BLANK))
        found = (lines + found)[:n_lines]
    return found


def lines_with(word: str, part: Slice, newline: bytes) -> Iterator[Slice]:
    start = 0
    while (at := part.text.find(word.encode(errors="replace"), start)) >= 0:
        line = _line_around(part, at, newline)
        yield line
        start = line.offset - part.offset + len(line.text)


def _line_around(part: Slice, at: int, newline: bytes) -> Slice:
    start = part.text.rfind(newline, 0, at) + 1
    stop = part.text.find(newline, at) + 1 or len(part.text)
    return Slice(part.text[start:stop], part.offset + start)
