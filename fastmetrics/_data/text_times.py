"""Dates and times in text, spelt as ISO 8601 has it or as people do.

Texts that differ only in their digits have one layout, such as "00 Jan 0000". Each layout is
matched once, and the numbers of all its texts are then read together.
"""

import datetime
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics._data.chunks import Chunk
from fastmetrics._data.key_codes import encode_fixed
from fastmetrics._runtime.typing import Array, Flags, Integers
from fastmetrics._runtime.wording import option

# The orders in which a date such as 01/02/03 may give its day, month and year.
ALL_ORDERS = frozenset({"dmy", "mdy", "ymd"})
_FORMATS = {"dmy": "%d{0}%m{0}{1}", "mdy": "%m{0}%d{0}{1}", "ymd": "{1}{0}%m{0}%d"}

_MAX_LENGTH = 64
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"})
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_FIRST_SHORT_YEAR = 1969  # POSIX's rule for years of two digits

_DAY, _NAME = r"(?P<day>00?)(?:st|nd|rd|th)?", r"(?P<name>[a-z]{3,9})"
_DATES = (
    r"(?P<year>0000)[-/.](?P<month>00?)[-/.](?P<day>00?)",
    r"(?P<year>0000)[-/](?P<month>00?)",  # but 2024.5 is a number
    r"(?P<year>0000)(?P<month>00)(?P<day>00)",
    r"(?P<first>00?)(?P<mark>[-/.]) ?(?P<second>00?)(?P=mark) ?(?P<third>0000|00)",
    rf"{_DAY}[-/. ]*{_NAME}[-/., ]*(?P<year>0000|00)",
    rf"{_NAME}[-/. ]*(?:{_DAY}[-/, ]+)?(?P<year>0000)",
    rf"(?P<year>0000)[-/. ]{_NAME}[-/. ]{_DAY}",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>00?)"
    r"(?::?(?P<minute>00)(?::?(?P<seconds>00)(?:[.,](?P<fraction>0+))?)?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>z|utc|gmt|(?P<sign>[-+])(?P<zone_hour>00)(?::?(?P<zone_minute>00))?)?)?"
)
_PATTERNS = [_WEEKDAY + date + _TIME for date in _DATES]

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d|$)")
_FORMAT_LIKE_ISO = re.compile(r"%[YG]-%[^mbB]")  # such as %Y-%d-%m, which gives it another meaning


class TextTimes(NamedTuple):
    local: Array  # datetime64 as written, and NaT where a text says that it is missing
    utc_offsets: Integers | None  # in seconds, if the texts give them


class AmbiguousDatesError(ValueError):
    """The dates can be read in more than one order."""


class _Layout(NamedTuple):
    """Some texts that differ only in their digits."""

    rows: Integers
    characters: Array  # rows by code points
    match: re.Match[str]

    def text(self, field: str) -> str:
        return self.match.groupdict().get(field) or ""

    def number(self, field: str, default: int = 0, max_digits: int = 6) -> Integers:
        if not self.text(field):
            return np.full(len(self.rows), default)
        start, stop = self.match.span(field)
        number = np.zeros(len(self.rows), np.int64)
        for place in range(start, min(stop, start + max_digits)):
            number = 10 * number + (self.characters[:, place] - ord("0"))
        return number

    def year(self, field: str) -> Integers:
        year = self.number(field)
        is_short = len(self.text(field)) == 2
        return (year - _FIRST_SHORT_YEAR) % 100 + _FIRST_SHORT_YEAR if is_short else year

    def dates(self, order: str) -> Array:
        """NaT where there is no such day. `order` matters only where the layout leaves it open."""
        if self.text("name"):
            month = np.full(len(self.rows), _month_named(self.text("name")))
            return _dates(self.year("year"), month, self.number("day", 1))
        if not self.text("first"):
            return _dates(self.year("year"), self.number("month"), self.number("day", 1))
        first, second = self.number("first"), self.number("second")
        if order == "dmy":
            return _dates(self.year("third"), second, first)
        if order == "mdy":
            return _dates(self.year("third"), first, second)
        if len(self.text("first")) == len(self.text("third")):
            return _dates(self.year("first"), second, self.number("third"))
        return np.full(len(self.rows), "NaT", "M8[D]")

    def times_of_day(self) -> Array:
        """NaT where there is no such time. Digits beyond the microsecond are dropped."""
        hour, minute, seconds = map(self.number, ("hour", "minute", "seconds"))
        is_valid = (minute < 60) & (seconds < 60) & (3600 * hour + 60 * minute + seconds <= 86_400)
        if self.text("half"):
            is_valid &= hour <= 12
            hour = hour % 12 + (12 if self.text("half") == "p" else 0)
        microseconds = self.number("fraction") * 10 ** max(6 - len(self.text("fraction")), 0)
        times = ((3600 * hour + 60 * minute + seconds) * 10**6 + microseconds).astype("m8[us]")
        times[~is_valid] = "NaT"
        return np.asarray(times)

    def utc_offsets(self) -> Integers:
        size = 3600 * self.number("zone_hour") + 60 * self.number("zone_minute")
        return -size if self.text("sign") == "-" else size


def parse_times(
    texts: Sequence[str], date_format: str | None = None, orders: frozenset[str] = ALL_ORDERS
) -> TextTimes:
    """`date_format` is as for strptime. `orders` are those that the column's other texts allow."""
    if date_format is not None:
        return _parse_with_format(texts, date_format)
    layouts = list(_find_layouts(texts))
    orders = _narrow(orders, layouts, texts)
    local, offsets = np.full(len(texts), "NaT", "M8[us]"), np.zeros(len(texts), np.int64)
    for layout in layouts:
        dates, *others = (layout.dates(order) for order in sorted(orders))
        for other in others:
            if layout.text("first") and (dates != other).any():
                raise _ambiguous(texts[layout.rows[(dates != other).argmax()]], layout, orders)
        local[layout.rows] = times = dates + layout.times_of_day()
        if np.isnat(times).any():
            raise _not_a_date(texts[layout.rows[np.isnat(times).argmax()]])
        offsets[layout.rows] = layout.utc_offsets()
    with_zone = {bool(layout.text("zone")): texts[layout.rows[0]] for layout in layouts}
    if len(with_zone) > 1:
        raise _mixed_zones(with_zone)
    if not any(layout.text("hour") for layout in layouts):
        local = local.astype("M8[D]")
    return TextTimes(local, offsets if True in with_zone else None)


def possible_orders(texts: Sequence[str]) -> frozenset[str]:
    return _narrow(ALL_ORDERS, list(_find_layouts(texts)), texts)


def _find_layouts(texts: Sequence[str]) -> Iterator[_Layout]:
    if not len(texts):
        return
    if len(longest := max(texts, key=len)) > _MAX_LENGTH:
        raise _not_a_date(longest)
    fixed = np.strings.strip(np.array(texts, str))
    characters = fixed[:, None].view(np.uint32)
    is_digit = (characters >= ord("0")) & (characters <= ord("9"))
    shapes = np.where(is_digit, np.uint32(ord("0")), characters).view(fixed.dtype)[:, 0]
    group_numbers = encode_fixed([Chunk(shapes)], shapes.dtype).slots()
    order = group_numbers.argsort(kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(group_numbers[order])) + 1):
        shape = str(shapes[rows[0]]).lower()
        if shape in _MISSING:
            continue
        match = next(filter(None, (re.fullmatch(pattern, shape) for pattern in _PATTERNS)), None)
        if match is None:
            raise _not_a_date(texts[rows[0]])
        yield _Layout(rows, characters[rows], match)


def _narrow(orders: frozenset[str], layouts: list[_Layout], texts: Sequence[str]) -> frozenset[str]:
    """The orders in which every date exists."""
    counterexamples: dict[str, str] = {}
    for layout in layouts:
        if not layout.text("first"):
            continue
        is_invalid: dict[str, Flags] = {o: np.isnat(layout.dates(o)) for o in sorted(ALL_ORDERS)}
        if (is_never_valid := np.all(list(is_invalid.values()), axis=0)).any():
            raise _not_a_date(texts[layout.rows[is_never_valid.argmax()]])
        for order, flags in is_invalid.items():
            if flags.any():
                counterexamples.setdefault(order, texts[layout.rows[flags.argmax()]])
    if possible := orders.difference(counterexamples):
        return possible
    examples = [repr(counterexamples[o]) for o in ("mdy", "dmy") if o in counterexamples]
    raise ValueError(
        "Some dates have the day first and others the month"
        + (f": see {' and '.join(examples)}" if examples else "")
        + ". Spell them all one way."
    )


def _month_named(name: str) -> int:
    """0 if there is none."""
    return next((i for i, month in enumerate(_MONTHS, 1) if month.startswith(name)), 0)


def _dates(year: Integers, month: Integers, day: Integers) -> Array:
    months = (12 * (year - 1970) + month - 1).astype("M8[M]")
    dates: Array = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    dates[(month < 1) | (month > 12) | (dates.astype("M8[M]") != months)] = "NaT"
    return dates


def _parse_with_format(texts: Sequence[str], date_format: str) -> TextTimes:
    """ISO dates need no format, so they may stand beside those that do."""
    local, offsets = np.full(len(texts), "NaT", "M8[us]"), np.zeros(len(texts), np.int64)
    allows_iso, iso_rows = not _FORMAT_LIKE_ISO.match(date_format), []
    with_zone: dict[bool, str] = {}  # an example of a text with one, and of a text without
    for row, text in enumerate(map(str.strip, texts)):
        if text.lower() in _MISSING:
            continue
        try:
            time = datetime.datetime.strptime(text, date_format)
        except (ValueError, re.error):
            if allows_iso and _ISO_DATE.match(text):
                iso_rows.append(row)
                continue
            raise ValueError(
                f"{text!r:.80} does not match {option('date_format', date_format)}."
            ) from None
        local[row] = time.replace(tzinfo=None)
        offsets[row] = (time.utcoffset() or datetime.timedelta()).total_seconds()
        with_zone[time.tzinfo is not None] = text
    if iso_rows:
        local[iso_rows], iso_offsets = parse_times([texts[row] for row in iso_rows])
        offsets[iso_rows] = 0 if iso_offsets is None else iso_offsets
        with_zone[iso_offsets is not None] = texts[iso_rows[0]]
    if len(with_zone) > 1:
        raise _mixed_zones(with_zone)
    has_zone = True in with_zone if with_zone else "%z" in date_format
    return TextTimes(local, offsets if has_zone else None)


def _mixed_zones(with_zone: dict[bool, str]) -> ValueError:
    return ValueError(
        f"{with_zone[True]!r} has a time zone, but {with_zone[False]!r} has none. Give all "
        "times one, or none."
    )


def _not_a_date(text: str) -> ValueError:
    return ValueError(
        f"{text!r:.80} is not a date in a known spelling. If it is one, give "
        f"{option('date_format')} with the codes of strptime."
    )


def _ambiguous(text: str, layout: _Layout, orders: frozenset[str]) -> AmbiguousDatesError:
    year = "%Y" if len(layout.text("third")) == 4 else "%y"
    formats = [_FORMATS[order].format(layout.text("mark"), year) for order in sorted(orders)]
    choices = " or ".join(option("date_format", own) for own in formats)
    rest = ", followed by the codes of the time" if layout.text("hour") else ""
    return AmbiguousDatesError(
        f"No row settles which number in {text!r} is the day and which the month. "
        f"Give {choices}{rest}."
    )
