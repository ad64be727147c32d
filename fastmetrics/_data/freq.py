"""The step between the rows of a series, and the ways in which `freq=` may state it."""

import datetime
import math
import re
from enum import IntEnum
from fractions import Fraction
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._data.parameters import invalid

SECONDS_PER_DAY = 86_400


class Unit(IntEnum):
    MONTH = 0
    BUSINESS_DAY = 1
    DAY = 2  # on the calendar, so it has 23 or 25 hours when the clocks change
    SECOND = 3
    NUMBER = 4  # for times that are plain numbers


class Step(NamedTuple):
    unit: Unit
    size: Fraction


Freq: TypeAlias = Step | Literal["rows"] | None

# The names that pandas, polars and NumPy use, and English words. Each is also known in capitals
# and in the plural, except that M is a month and m a minute, MS a month and ms a millisecond.
_NAMES = [
    ("y ys ye a as by bys bye ba bas year yearly annual", Unit.MONTH, Fraction(12)),
    ("q qs qe bq bqs bqe quarter quarterly", Unit.MONTH, Fraction(3)),
    ("M MS me bm bms bme mo month monthly", Unit.MONTH, Fraction(1)),
    ("w week weekly", Unit.DAY, Fraction(7)),
    ("d day daily", Unit.DAY, Fraction(1)),
    ("b bd businessday weekday", Unit.BUSINESS_DAY, Fraction(1)),
    ("h hr hour hourly", Unit.SECOND, Fraction(3600)),
    ("m t min minute", Unit.SECOND, Fraction(60)),
    ("s sec second", Unit.SECOND, Fraction(1)),
    ("ms l millisecond", Unit.SECOND, Fraction(1, 10**3)),
    ("us u microsecond", Unit.SECOND, Fraction(1, 10**6)),
    ("ns n nanosecond", Unit.SECOND, Fraction(1, 10**9)),
    ("i", Unit.NUMBER, Fraction(1)),
]
_STEPS = {name: Step(unit, size) for names, unit, size in _NAMES for name in names.split()}

# The times themselves show on which weekday or in which month a step falls.
_ANCHOR = re.compile(
    "-(mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)$", re.IGNORECASE
)
_TERM = re.compile(r"(\d+(?:\.\d+)?)?([A-Za-z]+)")


def parse_freq(freq: object) -> Freq:
    if freq is None:
        return None
    if isinstance(freq, str) and freq == "rows":
        return "rows"
    step = as_step(freq)
    if step is None or step.size <= 0:
        expected = '"rows", a positive number, a timedelta or a step such as "15min", "D" or "1mo"'
        raise invalid("evaluate_forecasts", "freq", expected, freq)
    return step


def as_step(freq: Any) -> Step | None:
    if isinstance(freq, str):
        return _parse_text(freq)
    if hasattr(freq, "freqstr"):  # a pandas offset; DateOffset(months=1) has no short name
        terms = "".join(f"{freq.n * size}{name}" for name, size in freq.kwds.items())
        return _parse_text(freq.freqstr) or _parse_text(terms)
    if hasattr(freq, "to_timedelta64"):  # pandas' Timedelta, which may have nanoseconds
        freq = freq.to_timedelta64()
    if isinstance(freq, datetime.timedelta | np.timedelta64):
        duration = np.timedelta64(freq)
        name, multiple = np.datetime_data(duration.dtype)
        return _parse_text(f"{multiple * int(duration.astype(np.int64))}{name}")
    if isinstance(freq, Real) and not isinstance(freq, bool) and math.isfinite(freq):
        return Step(Unit.NUMBER, Fraction(str(freq)))
    return None


def _parse_text(text: str) -> Step | None:
    text = _ANCHOR.sub("", text.replace(" ", ""))
    if text.isdecimal():
        return Step(Unit.NUMBER, Fraction(text))
    if text == "m" or _TERM.sub("", text):  # a bare "m" has meant both month and minute
        return None
    terms = []
    for multiple, name in _TERM.findall(text):
        known = _STEPS.get(name) or _STEPS.get(name.lower()) or _STEPS.get(name.lower().rstrip("s"))
        if known is None:
            return None
        terms.append(Step(known.unit, known.size * Fraction(multiple or 1)))
    return _add_up(terms)


def _add_up(terms: list[Step]) -> Step | None:
    """The sum of terms such as 1h and 30m. Any duration of whole days counts as days."""
    units = {term.unit for term in terms}
    if units and units <= {Unit.DAY, Unit.SECOND}:
        seconds = Fraction(0)
        for unit, size in terms:
            seconds += size * SECONDS_PER_DAY if unit is Unit.DAY else size
        if seconds % SECONDS_PER_DAY:
            return Step(Unit.SECOND, seconds)
        return Step(Unit.DAY, seconds / SECONDS_PER_DAY)
    size = sum((term.size for term in terms), Fraction(0))
    return Step(units.pop(), size) if len(units) == 1 and size.denominator == 1 else None
