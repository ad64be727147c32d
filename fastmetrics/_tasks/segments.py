"""Keys that cut a column into segments: periods of a time, and ranges of a number."""

import contextlib
import datetime
import math
import re
from collections import Counter
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fastmetrics._data.bins import Bins
from fastmetrics._data.derived_keys import DerivedKey
from fastmetrics._data.groups import Groups
from fastmetrics._data.parameters import as_float, invalid
from fastmetrics._data.periods import Every, Period
from fastmetrics._data.zones import zone_named
from fastmetrics._engine.equal_counts import first_values
from fastmetrics._engine.executor import run
from fastmetrics._runtime.errors import InvalidParameterError
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.derived_keys import FittedKey
from fastmetrics._sources.source import Source

MAX_BINS = 10_000
_MAX_PERIOD_SIZE = 1_000_000
# The name of a column may itself hold commas and brackets.
_CALL = re.compile(r"(every|bins)\((.+?),\s*(\[[^][]*\]|[^],[]*)\)", re.DOTALL)


def every(
    column: ArrayLike, period: str, *, date_format: str | None = None, time_zone: str | None = None
) -> DerivedKey:
    """Make a key that groups times by their hour, day, week, month, quarter or year.

    Args:
        column: The name of a column of dates or times or, without `data=`, the times themselves.
        period: A whole number and one of min, h, d, w, mo, q and y, as in "1w". Periods follow the
            calendar of the times' own zone, and weeks start on Monday.
        date_format: How times in text are spelt, in the codes of strptime, if the text leaves it
            open.
        time_zone: The zone whose calendar to follow instead, such as "Europe/Zurich". The times
            must have a zone or an offset.

    Returns:
        A key to pass as `by=`. Each group is labelled by the start of its period.

    >>> days = ["2024-01-30", "2024-01-31", "2024-02-01", "2024-02-02"]
    >>> fm.evaluate([1, 2, 3, 4], [2, 2, 2, 8], by=fm.every(days, "1mo"), metrics="mae").groups
    group       n  mae
    2024-01-01  2  0.5
    2024-02-01  2  2.5
    """
    if date_format is not None and not isinstance(date_format, str):
        raise invalid("every", "date_format", 'a format such as "%d/%m/%Y"', date_format)
    zone = None if time_zone is None else _read_zone(time_zone)
    return Every(column, period, _read_period(period), date_format, zone)


def _read_zone(name: object) -> datetime.tzinfo:
    if isinstance(name, str):
        with contextlib.suppress(KeyError, ValueError, OSError):
            return zone_named(name)
    raise invalid("every", "time_zone", 'a zone such as "Europe/Zurich", "UTC" or "+01:00"', name)


def _read_period(text: object) -> Period:
    from fastmetrics._data.freq import Unit, as_step  # it is slow to import

    # "1m" could be a month or a minute, and pandas' "W-SUN" would promise another start.
    is_clear = isinstance(text, str) and not re.fullmatch(r"[\d ]*m|.*-.*", text)
    step = as_step(text) if is_clear else None
    if step and step.size.denominator == 1 and 0 < step.size <= _MAX_PERIOD_SIZE:
        if step.unit is Unit.MONTH:
            return Period("month", int(step.size))
        if step.unit is Unit.DAY:
            return Period("day", int(step.size))
        if step.unit is Unit.SECOND:
            return Period("second", int(step.size))
    expected = 'a period such as "15min", "6h", "1d", "1w", "1mo", "1q" or "1y"'
    raise invalid("every", "period", expected, text)


def bins(column: ArrayLike, bins: int | ArrayLike) -> DerivedKey:
    """Make a key that groups numbers by the range in which they lie.

    Args:
        column: The name of a column or, without `data=`, the numbers themselves.
        bins: How many bins of equal counts to make, or ascending edges. A bin is closed on the
            left, and there is an open one at either end. Equal values always share a bin.

    Returns:
        A key to pass as `by=`.

    >>> y, p = [1, 2, 3, 4], [2, 2, 2, 8]
    >>> fm.evaluate(y, p, by=fm.bins(y, 2), metrics="mae").groups
    group      n  mae
    [-inf, 3)  2  0.5
    [3, inf)   2  2.5
    """
    expected = f"a number of bins from 1 to {MAX_BINS:,}, or a list of ascending edges"
    if isinstance(bins, Integral) and not isinstance(bins, bool):
        if not 1 <= int(bins) <= MAX_BINS:
            raise invalid("bins", "bins", expected, bins)
        return EqualCounts(column, int(bins))
    given = np.asarray(bins, object)
    edges = np.array([as_float(edge) for edge in given.ravel()])
    if (
        given.ndim != 1
        or not len(edges)
        or np.isnan(edges).any()
        or (edges[1:] <= edges[:-1]).any()
    ):
        raise invalid("bins", "bins", expected, bins)
    for edge in given:
        if isinstance(edge, Integral) and int(edge) != float(edge):
            raise InvalidParameterError(
                f"The edge {edge} has more digits than float64 holds. Subtract a constant from the "
                "column and the edges."
            )
    return Bins(column, tuple(edges[np.isfinite(edges)].tolist()))


def parse_key(text: str) -> DerivedKey | str:
    """From every(ts,1w), bins(price,10) or bins(price,[0,10,50]). Other text names a column."""
    match = _CALL.fullmatch(text.strip())
    if match is None:
        if re.fullmatch(r"(every|bins)\(.*\)", text.strip()):
            raise InvalidParameterError(
                f"Write {text!r} like every(ts,1w), bins(price,10) or bins(price,[0,10,50])."
            )
        return text
    function, column, parameter = (part.strip().strip("'\"") for part in match.groups())
    if function == "every":
        return every(column, parameter)
    if column.count(",") and _as_number(column.rpartition(",")[2]) is not None:
        raise InvalidParameterError(
            f"Put the edges in {text!r} in brackets: bins(price,[0,10,50])."
        )
    if not parameter.startswith("["):
        return bins(column, int(parameter) if parameter.isdecimal() else parameter)
    edges = [_as_number(edge) for edge in parameter[1:-1].split(",")]
    return bins(column, parameter if None in edges else edges)


def _as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


@dataclass(frozen=True, eq=False, repr=False)
class EqualCounts(FittedKey):
    n_bins: int

    def describe(self, name: object) -> str:
        return f"bins({name},{self.n_bins})"

    def groups(self, values: Any, name: str) -> Groups:
        raise self._needs_all_rows(name, "an Accumulator")

    def fit(self, source: Source, name: str) -> Bins:
        if not source.access.rereadable:
            raise self._needs_all_rows(name, "a stream")
        firsts = run(source, first_values(self.n_bins, source.access))
        # A value that fills a whole bin gets one to itself. Otherwise a column of mostly zeros
        # would be a single bin.
        counts = Counter(value for value in firsts.tolist() if math.isfinite(value))
        lone_values = frozenset(value for value, count in counts.items() if count > 1)
        edges = {*firsts[1:].tolist(), *(math.nextafter(v, math.inf) for v in lone_values)}
        return Bins(self.column, tuple(sorted(filter(math.isfinite, edges))), True, lone_values)

    def _needs_all_rows(self, name: str, reader: str) -> ValueError:
        return ValueError(
            f"Bins of equal counts need every row before the first can be placed, and {reader} "
            f"sees each row only once. Give the edges for {name!r}, as in bins(..., [0, 10, 50])."
        )
