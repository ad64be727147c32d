"""The ways to count time: in months, business days, days, fixed durations or plain numbers.

Everything here is a function of a panel's distinct times, and knows nothing of its series.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fastmetrics._data.freq import SECONDS_PER_DAY, Step, Unit
from fastmetrics._runtime.typing import Array, Integers
from fastmetrics._tasks.forecasts.date_codes import decode_dates
from fastmetrics._tasks.forecasts.times import Times

_DATE_UNITS = (Unit.MONTH, Unit.BUSINESS_DAY, Unit.DAY, Unit.SECOND)
_RESOLUTIONS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_HOURS_THAT_DIVIDE_A_DAY = (12, 8, 6, 4, 3)
_HOURS_IN_EARLIEST_ZONE = 14  # local midnight in any zone ahead of UTC is at most this early
_NOT_ON_CLOCK = -1


class Clock(NamedTuple):
    """One way to number the distinct times, such as by their months.

    A time's phase is how long after the start of its tick it lies. A series keeps to the clock
    if each row has a tick of its own, and its phases differ by no more than the calendar explains.
    """

    ticks: Integers
    phases: Integers | None = None
    max_spread: int = 0  # of the phases of one series
    spread_step: int = 1  # the spread must be a multiple of this

    def allows(self, lowest: Integers, highest: Integers) -> Array:
        """Whether series with these extreme phases keep to the clock."""
        spread = highest - lowest
        is_explained = (spread <= self.max_spread) & (spread % self.spread_step == 0)
        return np.asarray(is_explained & (lowest != _NOT_ON_CLOCK))

    def last_tick_reached(self, times: Array, like: Array) -> Integers:
        """For any times, the last tick so far at which a series with rows `like` these has one.

        At noon on a Tuesday, it is Monday's for a series that is read every evening.
        """
        if self.phases is None:
            return self.ticks[times]
        own, wanted = self.phases[times], self.phases[like]
        return self.ticks[times] - ((own < wanted) & ~self.allows(own, wanted))


@dataclass(frozen=True)
class Calendar:
    elapsed: Integers  # the distinct times, as multiples of `resolution`
    resolution: Fraction  # in seconds, unless the times are plain numbers
    units: tuple[Unit, ...]  # in which these times may be counted, coarsest first
    local: Integers | None = None  # like `elapsed`, on the clocks of the times' own zone

    @property
    def hour(self) -> int:
        return int(3600 / self.resolution)

    @property
    def day(self) -> int:
        return 24 * self.hour

    def ticks_in(self, step: Step) -> int:
        """The length of a step on the clocks of its unit."""
        if step.unit in (Unit.SECOND, Unit.NUMBER):
            return round(step.size / self.resolution)
        return int(step.size)

    def step_of(self, unit: Unit, n_ticks: int) -> Step:
        if unit in (Unit.SECOND, Unit.NUMBER):
            return Step(unit, n_ticks * self.resolution)
        return Step(unit, Fraction(n_ticks))

    def clocks(self, unit: Unit, spacing: int) -> Iterator[Clock]:
        """The clocks of a unit, but for those too coarse for rows that are `spacing` apart."""
        if unit is Unit.NUMBER:
            yield Clock(self.elapsed)
        elif unit is Unit.SECOND:
            yield from self._duration_clocks(spacing)
        elif unit is Unit.MONTH:
            if spacing >= 21 * self.day:
                yield self._month_clock(shift=15 * self.day)  # for times near the turn of a month
                yield self._month_clock(shift=0)
        elif spacing >= self.day - self.hour:
            for times in self._possible_local_times():
                clock = self._period_clock(times, self.day)
                yield clock if unit is Unit.DAY else _without_weekends(clock)

    def _duration_clocks(self, spacing: int) -> Iterator[Clock]:
        yield Clock(self.elapsed)
        if Unit.DAY not in self.units:
            return
        # Readings at 0:00, 6:00, 12:00 and 18:00 local time are not always six hours apart.
        if self.local is not None:
            yield Clock(self.local)
        for period in (hours * self.hour for hours in _HOURS_THAT_DIVIDE_A_DAY):
            if spacing >= period - self.hour:
                for shift in (0, period // 2):
                    clock = self._period_clock(self.elapsed + shift, period)
                    yield clock._replace(ticks=clock.ticks * period)

    def _possible_local_times(self) -> Iterator[Integers]:
        """Times may have been converted from the zone in which they fall on whole days."""
        own = self.elapsed if self.local is None else self.local
        yield own
        if (own % self.day).any():
            yield self.elapsed + _HOURS_IN_EARLIEST_ZONE * self.hour
            if self.local is not None:
                yield self.elapsed

    def _period_clock(self, times: Integers, period: int) -> Clock:
        """Counts whole periods, and allows for clocks that change by an hour or half of one."""
        ticks, phases = np.divmod(times, period)
        return Clock(ticks, phases, max_spread=self.hour, spread_step=self.hour // 2)

    def _month_clock(self, shift: int) -> Clock:
        """Counts months. Their last days, first Mondays and so on vary by less than a week."""
        days, time_of_day = np.divmod(self.elapsed + shift, self.day)
        months = days.astype("M8[D]").astype("M8[M]")
        phases = (days - months.astype("M8[D]").astype(np.int64)) * self.day + time_of_day
        return Clock(months.astype(np.int64), phases, max_spread=7 * self.day - 1)


def _without_weekends(days: Clock) -> Clock:
    assert days.phases is not None
    weeks, weekdays = np.divmod(days.ticks + 3, 7)  # day 0 was a Thursday
    phases = np.where(weekdays < 5, days.phases, _NOT_ON_CLOCK)
    return days._replace(ticks=5 * weeks + weekdays.clip(max=5), phases=phases)


def make_calendar(times: Times, stated: Step | None) -> tuple[Calendar, Step | None]:
    """The calendar of some distinct times, and the stated step in one of that calendar's units."""
    values = times.values
    if values.dtype.kind in "mM":
        return _calendar_of_dates(values, times.utc_offsets, stated)
    if values.dtype.kind == "f" and ((values % 1).any() or abs(values).max() >= 2.0**62):
        return _calendar_of_fractions(values.astype(np.float64), stated), stated

    integers = values.astype(np.int64)
    decoded = decode_dates(integers, Step(Unit.DAY, Fraction(7)) if times.are_weeks else stated)
    if decoded is None:
        parts = stated.size.denominator if stated else 1
        return Calendar(integers * parts, Fraction(1, parts), (Unit.NUMBER,)), stated
    if stated and stated.unit is Unit.NUMBER and stated.size.denominator == 1:
        stated = Step(decoded.resolution.unit, decoded.resolution.size * stated.size)
    return _calendar_of_dates(decoded.dates, times.utc_offsets, stated)


def _calendar_of_dates(
    values: Array, utc_offsets: Integers, stated: Step | None
) -> tuple[Calendar, Step | None]:
    # The coarsest resolution that loses nothing leaves the most room for differences.
    for name, per_second in _RESOLUTIONS.items():
        converted = values.astype(f"{values.dtype.kind}8[{name}]")
        holds_step = stated is None or (stated.size * per_second).denominator == 1
        if holds_step and (converted == values).all():
            break
    elapsed, resolution = converted.astype(np.int64), Fraction(1, per_second)
    if values.dtype.kind == "m":
        if stated and stated.unit is Unit.DAY:
            stated = Step(Unit.SECOND, stated.size * SECONDS_PER_DAY)
        return Calendar(elapsed, resolution, (Unit.SECOND,)), stated
    local = elapsed + utc_offsets * per_second if utc_offsets.any() else None
    return Calendar(elapsed, resolution, _DATE_UNITS, local), stated


def _calendar_of_fractions(values: Array, stated: Step | None) -> Calendar:
    """Numbers such as 2027.083 and 2027.167 are even only up to their rounding."""
    gaps = np.diff(values)
    resolution = float(gaps.min(initial=float(stated.size) if stated else abs(values).max() * 2))
    multiples = gaps / resolution
    if stated:
        multiples = np.append(multiples, float(stated.size) / resolution)
    whole = np.rint(multiples)
    if (abs(multiples - whole) > np.minimum(0.02 * whole, 0.1)).any() or whole.sum() > 2.0**40:
        return Calendar(np.arange(len(values)), Fraction(1), units=())
    elapsed = np.append(0, whole[: len(gaps)].cumsum()).astype(np.int64)
    return Calendar(elapsed, Fraction(resolution), (Unit.NUMBER,))
