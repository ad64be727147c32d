"""Integers that spell a date, such as 202752 or 20271231, and so jump at each new year."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fastmetrics._data.freq import Step, Unit
from fastmetrics._runtime.typing import Array, Integers

_FIRST_YEAR, _LAST_YEAR = 1900, 2199
_YEAR_DIGITS = 4


class Decoded(NamedTuple):
    dates: Array
    resolution: Step  # what the last digit of a code counts


def decode_dates(codes: Integers, stated: Step | None) -> Decoded | None:
    """The dates of distinct, ascending codes, or None unless all are codes of one kind.

    After the year comes a half, quarter, month, four-week period, week or day of the year, or
    else MMDD, which HH, MM and SS may follow.
    """
    n_digits = len(str(codes[0])) - _YEAR_DIGITS
    if n_digits not in (1, 2, 3, 4, 6, 8, 10):
        return None
    years, rest = np.divmod(codes, 10**n_digits)
    if not _all_within(years, _FIRST_YEAR, _LAST_YEAR):
        return None
    expects_dates = stated is not None and stated.unit is not Unit.NUMBER
    if not expects_dates and not (2 * np.diff(codes) < 10**n_digits).any():
        return None  # 200001, 200051, 200101 count in fifties

    # The last period of one year, followed by the first of the next, shows how many a year has.
    ends_year = (np.diff(years) == 1) & (rest[:-1] == rest.max()) & (rest[1:] == 1)
    periods_per_year = rest.max() if ends_year.any() else None
    if n_digits == 1:
        return _decode_months(years, rest, months_each=6 if periods_per_year == 2 else 3)
    if n_digits == 2:
        if stated is not None and stated.unit is Unit.DAY:
            return _decode_weeks(years, rest)
        if periods_per_year == 13:  # retailers' periods of four weeks
            dates = (52 * (years - 1970) + 4 * rest).astype("M8[W]")
            return Decoded(dates, Step(Unit.DAY, Fraction(28)))
        return _decode_months(years, rest, months_each=1) or _decode_weeks(years, rest)
    if n_digits == 3:
        return _decode_days(_as_years(years), rest)
    return _decode_timestamps(years, rest, n_digits)


def _all_within(values: Integers, low: int, high: int) -> bool:
    return bool(low <= values.min() and values.max() <= high)


def _as_years(years: Integers) -> Array:
    return (years - 1970).astype("M8[Y]")


def _decode_months(years: Integers, periods: Integers, months_each: int) -> Decoded | None:
    if not _all_within(periods, 1, 12 // months_each):
        return None
    months = _as_years(years) + ((periods - 1) * months_each).astype("m8[M]")
    return Decoded(months, Step(Unit.MONTH, Fraction(months_each)))


def _decode_days(periods: Array, days: Integers) -> Decoded | None:
    """`days` count from 1 within each of `periods`, which are years or months."""
    dates = periods.astype("M8[D]") + (days - 1).astype("m8[D]")
    if (dates.astype(periods.dtype) != periods).any():
        return None
    return Decoded(dates, Step(Unit.DAY, Fraction(1)))


def _decode_timestamps(years: Integers, rest: Integers, n_digits: int) -> Decoded | None:
    month, day, *time_of_day = (rest // 10**place % 100 for place in range(n_digits - 2, -1, -2))
    months = _decode_months(years, month, months_each=1)
    decoded = None if months is None else _decode_days(months.dates, day)
    for field, seconds, highest in zip(time_of_day, (3600, 60, 1), (24, 59, 59), strict=False):
        if decoded is None or field.max() > highest:  # some markets number their hours 1 to 24
            return None
        moments = decoded.dates + (field * seconds).astype("m8[s]")
        decoded = Decoded(moments, Step(Unit.SECOND, Fraction(seconds)))
    return decoded


def _decode_weeks(years: Integers, weeks: Integers) -> Decoded | None:
    """Dates that lie the right number of weeks apart.

    The weeks are ISO's unless the codes contradict that. Then a year has weeks 1 to 52, and a
    week 0 or 53 only if the codes show one.
    """
    if not _all_within(weeks, 0, 53):
        return None
    dates = _iso_mondays(years, weeks)
    are_iso = (weeks >= 1).all() and (dates < _iso_mondays(years + 1, np.ones_like(weeks))).all()
    is_new_year = (np.diff(years) == 1) & (weeks[:-1] == 52) & (weeks[1:] == 1)
    skips_week_53 = (np.diff(dates)[is_new_year] > np.timedelta64(7, "D")).any()
    if not are_iso or (skips_week_53 and weeks.max() < 53):
        extra_weeks = np.cumsum(weeks == 0) + np.cumsum(weeks == 53) - (weeks == 53)
        dates = (52 * (years - 1970) + weeks + extra_weeks).astype("M8[W]")
    return Decoded(dates, Step(Unit.DAY, Fraction(7)))


def _iso_mondays(years: Integers, weeks: Integers) -> Array:
    fourth_of_january = _as_years(years) + np.timedelta64(3, "D")  # always in week 1
    return np.busday_offset(fourth_of_january, weeks - 1, roll="backward", weekmask="Mon")
