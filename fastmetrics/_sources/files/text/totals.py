"""Summary rows: the totals, means and other statistics that a spreadsheet puts under its data."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._sources.files.text.last_rows import MAX_LAST_ROWS, LastRow, Place
from fastmetrics._sources.files.text.numbers import Printed, is_missing, read_number
from fastmetrics._sources.files.text.running_sums import with_zeros_for_missing

_TOTALS = "totals?|totale|totaal|sum|summe|somme|suma|gesamt(summe|ergebnis)?|итого|合计|总计|合計"
_MEANS = "mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|m[eé]dia|среднее|平均值?"
_EITHER = "all|overall"
_DEVIATIONS = r"std?\.? ?(dev)?|sd|standard deviation|standardabweichung|[eé]cart.type"
_VARIANCES, _COUNTS = "var(iance)?", "count|n|anzahl"
_MINIMA, _MAXIMA = "min(imum)?", "max(imum)?"
_OTHER_STATISTICS = r"standard error|sem?|median|range|\d\d?%|q[1-3]"
_STATISTICS = "|".join((_DEVIATIONS, _VARIANCES, _COUNTS, _MINIMA, _MAXIMA, _OTHER_STATISTICS))
_TOTAL_LABEL = re.compile(rf"\W*((grand )?({_TOTALS})\b.*|({_EITHER})\W*)", re.IGNORECASE)
# A row can be near the mean by chance, so a mean's label has to fill its cell.
_MEAN_LABEL = re.compile(rf"\W*(overall )?({_MEANS}|{_EITHER}) ?(\(.*\))?\W*", re.IGNORECASE)
_MAX_LABEL_LENGTH = 60


def _statistic_label(names: str) -> re.Pattern[str]:
    return re.compile(rf"\W*({names}) ?(\(.*\))?\W*", re.IGNORECASE)


_STATISTIC_LABEL, _MEDIAN_LABEL = _statistic_label(_STATISTICS), _statistic_label("median")


class _Bar(NamedTuple):
    """How much evidence it takes."""

    min_values: int  # above the row, other than zeros
    max_chance: float  # that a row of data would equal their sums


_CERTAIN, _DOUBTFUL = _Bar(5, 1e-4), _Bar(3, 1e-2)


class DoubtfulRowError(Exception):
    def __init__(self, row: LastRow, reason: str) -> None:
        self.row, self.reason = row, reason


@dataclass(frozen=True)
class ColumnSum:
    """Of the values that are not missing."""

    n: int = 0
    n_nonzero: int = 0
    total: float = 0.0
    absolute_total: float = 0.0
    lowest: float = math.inf
    highest: float = -math.inf
    squares: float = 0.0  # about the mean

    @property
    def largest(self) -> float:
        return max(-self.lowest, self.highest, 0)

    @property
    def variances(self) -> list[float]:
        """Of a population and of a sample."""
        return [self.squares / max(self.n - ddof, 1) for ddof in (0, 1)]

    def plus(self, column: Any) -> "ColumnSum":
        values = np.asarray(column, np.float64)
        values = values[~np.isnan(values)]
        if not len(values):
            return self
        with np.errstate(all="ignore"):
            shift = values.mean() - self.total / max(self.n, 1)
            between = shift * shift * self.n / (self.n + len(values))
            return ColumnSum(
                self.n + len(values),
                self.n_nonzero + int(np.count_nonzero(values)),
                self.total + float(values.sum()),
                self.absolute_total + float(np.abs(values).sum()),
                min(self.lowest, float(values.min())),
                max(self.highest, float(values.max())),
                self.squares + float(len(values) * (values.var() + between)),
            )

    def tolerance(self, printed: Printed, divisor: int = 1) -> float:
        error_of_total = 1e-12 * self.absolute_total
        if printed.last_place < 1:
            # A spreadsheet adds its values first, and then rounds each of them for printing.
            rounding = math.sqrt(self.n) * printed.last_place
            error_of_total += min(rounding, 1e-3 * self.absolute_total)
        return printed.last_place / 2 + error_of_total / divisor

    def is_printed_as(self, printed: Printed, divisor: int = 1) -> bool:
        """Whether the number is the total, divided by `divisor`."""
        if not self.n or not math.isfinite(self.total):
            return False
        return abs(printed.value - self.total / divisor) <= self.tolerance(printed, divisor)

    def is_mean(self, printed: Printed) -> bool:
        return self.is_printed_as(printed, self.n)

    def is_deviation(self, printed: Printed) -> bool:
        return self._is_among(printed, map(math.sqrt, self.variances))

    def is_variance(self, printed: Printed) -> bool:
        return self._is_among(printed, self.variances)

    def is_count(self, printed: Printed) -> bool:
        return self._is_among(printed, [self.n])

    def is_minimum(self, printed: Printed) -> bool:
        return self._is_among(printed, [self.lowest])

    def is_maximum(self, printed: Printed) -> bool:
        return self._is_among(printed, [self.highest])

    def _is_among(self, printed: Printed, statistics: Iterable[float]) -> bool:
        tolerance = self.tolerance(printed, max(self.n, 1))
        return self.n > 1 and any(abs(printed.value - own) <= tolerance for own in statistics)


class Label(NamedTuple):
    place: Place
    text: str


def find_label(row: LastRow, *, any_statistic: bool = False) -> Label | None:
    """The cell by which a row calls itself a total or a mean."""
    patterns = [_TOTAL_LABEL, _MEAN_LABEL]
    if any_statistic:
        patterns.append(_STATISTIC_LABEL)
    for pattern in patterns:
        for place, cell in row.cells.items():
            if len(cell) <= _MAX_LABEL_LENGTH and pattern.fullmatch(cell):
                return Label(place, cell)
    return None


class _Candidate:
    """A row's numbers beside the sums of the data that it may summarise."""

    def __init__(self, row: LastRow, sums: Mapping[Place, ColumnSum], decimal: str) -> None:
        self.row, self.label = row, find_label(row, any_statistic=True)
        self._numbers: list[tuple[Printed, ColumnSum]] = []
        for place, column in sums.items():
            cell = row.cells.get(place, "")
            if not is_missing(cell) and not (self.label and place == self.label.place):
                # Text equals nothing.
                self._numbers.append((read_number(cell, decimal) or Printed(math.nan, 1), column))

    def is_labelled(self, pattern: re.Pattern[str]) -> bool:
        return bool(self.label and pattern.fullmatch(self.label.text))

    def is_total(self, divisor: int = 1) -> bool:
        return bool(self._numbers) and all(
            column.is_printed_as(number, divisor) for number, column in self._numbers
        )

    def holds_totals_or_means(self) -> bool:
        return all(
            column.is_printed_as(number) or column.is_printed_as(number, column.n)
            for number, column in self._numbers
        )

    def is_what_its_label_says(self) -> bool:
        return self.holds_totals_or_means() and any(
            (self.is_labelled(_TOTAL_LABEL) and column.is_printed_as(number))
            or (self.is_labelled(_MEAN_LABEL) and column.is_printed_as(number, column.n))
            for number, column in self._numbers
        )

    def is_labelled_statistic(self) -> bool:
        """Whether its numbers are the very statistic that its label names, such as std or max."""

        def is_borne_out(names: str, statistic: Callable[[ColumnSum, Printed], bool]) -> bool:
            return self.is_labelled(_statistic_label(names)) and self._holds(statistic)

        if is_borne_out(_COUNTS, ColumnSum.is_count):
            return True
        # Among ratings or small counts, a row of data often ties with any of the others.
        return math.prod(self._chances_of_matching()) <= _DOUBTFUL.max_chance and (
            is_borne_out(_DEVIATIONS, ColumnSum.is_deviation)
            or is_borne_out(_VARIANCES, ColumnSum.is_variance)
            or is_borne_out(_MINIMA, ColumnSum.is_minimum)
            or is_borne_out(_MAXIMA, ColumnSum.is_maximum)
        )

    def count_evident_moments(self) -> int:
        """In how many columns its numbers alone show it to be a mean or a standard deviation."""
        if not (self._holds(ColumnSum.is_mean) or self._holds(ColumnSum.is_deviation)):
            return 0
        chances = self._chances_of_matching()
        is_evident = math.prod(chances) <= _CERTAIN.max_chance
        return sum(chance < 1 for chance in chances) if is_evident else 0

    def _chances_of_matching(self) -> list[float]:
        """That a row of data would equal a given number to these digits, in each telling column."""
        return [
            min(2 * column.tolerance(number, column.n) / math.sqrt(column.variances[0]), 1)
            for number, column in self._numbers
            if column.n_nonzero >= _CERTAIN.min_values and column.variances[0] > 0 and number.value
        ]

    def _holds(self, statistic: Callable[[ColumnSum, Printed], bool]) -> bool:
        return bool(self._numbers) and all(statistic(own, number) for number, own in self._numbers)

    def is_evident_total(self, bar: _Bar, divisor: int = 1) -> bool:
        """Whether its numbers alone show it to be a total."""
        if not self.is_total(divisor):
            return False
        chance = 1.0
        for number, column in self._numbers:
            if column.n_nonzero >= bar.min_values:
                scale = max(column.largest, abs(number.value))
                chance *= min(2 * column.tolerance(number) / scale, 1)
        if any(abs(number.value) > 2 * column.largest for number, column in self._numbers):
            chance /= 1 + max(column.n_nonzero for _, column in self._numbers)  # it dwarfs them
        elif all(abs(number.value) <= column.largest for number, column in self._numbers):
            chance *= 100  # values of both signs cancel, and ordinary rows lie near their sum
        return chance <= bar.max_chance


def find_summary(
    rows: Sequence[LastRow],
    sums: Mapping[Place, ColumnSum],
    decimal: str,
    is_group: Callable[[LastRow, Label], bool],
) -> int:
    """The first of the rows that summarise the data, or else the number of rows.

    `sums` are of all the data above `rows`. `is_group` tells if a row further up has a label too.
    """

    def has_own_label(candidate: _Candidate) -> bool:
        return candidate.label is not None and not is_group(candidate.row, candidate.label)

    def is_proven(candidate: _Candidate) -> bool:
        # One column is not enough for a mean, since a missing value may have been filled with it.
        if candidate.is_evident_total(_CERTAIN) or candidate.count_evident_moments() > 1:
            return True
        agrees = candidate.is_what_its_label_says() or candidate.is_labelled_statistic()
        return agrees and has_own_label(candidate)

    def is_statistic(candidate: _Candidate) -> bool:
        return candidate.is_labelled(_STATISTIC_LABEL) and has_own_label(candidate)

    doubt = None
    for start, row in enumerate(rows):
        first = _Candidate(row, sums, decimal)
        if is_proven(first) or first.is_labelled(_STATISTIC_LABEL):
            block = [_Candidate(own, sums, decimal) for own in rows[start:]]
            if any(map(is_proven, block)) and all(
                own.holds_totals_or_means() or is_statistic(own) or is_proven(own) for own in block
            ):
                return start
        doubt = doubt or _doubt_about(first, start == len(rows) - 1, has_own_label)
        sums = {place: _with_cell(own, row, place, decimal) for place, own in sums.items()}
    if doubt:
        raise doubt
    return len(rows)


def _doubt_about(
    candidate: _Candidate, is_last: bool, has_own_label: Callable[[_Candidate], bool]
) -> DoubtfulRowError | None:
    """For a row that cannot be left out, but may not be data either."""
    row, is_called_total = candidate.row, candidate.is_labelled(_TOTAL_LABEL)
    if is_called_total and candidate.is_evident_total(_DOUBTFUL, 2) and has_own_label(candidate):
        return DoubtfulRowError(
            row, "is half the sum of the rows above it, as if some are subtotals"
        )
    if (n_columns := candidate.count_evident_moments()) and (is_last or n_columns > 1):
        return DoubtfulRowError(row, "is the mean or standard deviation of the rows above it")
    if is_last and candidate.is_labelled(_MEDIAN_LABEL) and has_own_label(candidate):
        return DoubtfulRowError(row, "may be the median of the rows above it")
    if not candidate.is_evident_total(_DOUBTFUL):
        return None
    if is_last and (not is_called_total or has_own_label(candidate)):
        return DoubtfulRowError(row, "is the sum of the rows above it, which may be chance")
    if candidate.is_evident_total(_CERTAIN) or (is_called_total and has_own_label(candidate)):
        return DoubtfulRowError(row, "is the sum of the rows above it, but other rows follow it")
    return None


def _with_cell(column: ColumnSum, row: LastRow, place: Place, decimal: str) -> ColumnSum:
    number = read_number(row.cells.get(place, ""), decimal)
    return column.plus([number.value]) if number else column


def may_end_in_total(columns: Iterable[Any], *, is_whole_table: bool) -> bool:
    """A quick look at a slice's Arrow columns, which spares other files a second reading."""
    with np.errstate(all="ignore"):
        for values in map(with_zeros_for_missing, columns):
            last, above = values[-MAX_LAST_ROWS:], values[:-MAX_LAST_ROWS]
            if is_whole_table:
                sums = above.sum() + last.cumsum() - last
                rounding = 2e-3 * abs(values).sum() + np.minimum(0.5, 0.05 * abs(last))
                is_suspect = abs(last - sums) <= rounding
            elif not len(above):
                is_suspect = np.ones(len(last), bool)
            elif above.min() >= 0 or above.max() <= 0:
                is_suspect = abs(last) > 0.99 * abs(above.sum())
            else:
                is_suspect = abs(last) > 2 * abs(above).max()
            if (is_suspect & (last != 0)).any():
                return True
    return False
