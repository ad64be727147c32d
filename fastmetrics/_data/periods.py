"""The hours, days, weeks or months of a column of times, on its local calendar, as a key."""

import datetime
import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from _fastmetrics_native.edges import extremes_above

from fastmetrics._data.adapters import adapter_for
from fastmetrics._data.derived_keys import ROWS_PER_TASK, DerivedKey, count_edges_below
from fastmetrics._data.groups import Groups, coded
from fastmetrics._data.keys import encode
from fastmetrics._data.labels import Labels
from fastmetrics._data.text_times import ALL_ORDERS, AmbiguousDatesError, parse_times
from fastmetrics._data.time_columns import TimeColumn
from fastmetrics._data.zones import SECONDS_PER_DAY, utc_offsets
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Array, ArrayLike, Floats, Integers
from fastmetrics._runtime.wording import option

_NAT = float(np.iinfo(np.int64).min)
_FIRST_MONDAY = 4  # in days since 1970
_FEW_PERIODS = 64
_SECONDS_PER_HOUR = 3600


class Period(NamedTuple):
    unit: Literal["month", "day", "second"]
    size: int


class OrderOfDatesNeededError(Exception):
    """One batch does not settle day against month, but the others may."""


@dataclass(frozen=True, eq=False, repr=False)
class Every(DerivedKey):
    """A row's label is the start of its period. Periods are counted from the start of 1970."""

    spelling: str  # of the period, as the user gave it
    period: Period
    date_format: str | None = None
    zone: datetime.tzinfo | None = None  # whose calendar is used, if not that of the times
    # The orders of day, month and year that all rows allow. None if the rows can still be asked.
    orders: frozenset[str] | None = ALL_ORDERS

    def describe(self, name: object) -> str:
        return f"every({name},{self.spelling})"

    def groups(self, values: ArrayLike, name: str) -> Groups:
        if (times := adapter_for(values).read_times(values, name)) is not None:
            return _periods_of(self._in_zone(times, name), self.period)
        distinct = DistinctValues.of(encode(values, name))
        try:
            times = self._as_times(distinct.labels)
        except ValueError as error:
            if isinstance(error, AmbiguousDatesError) and self.orders is None:
                raise OrderOfDatesNeededError from None
            raise ValueError(f"In {self.describe(name)}: {error}") from None
        periods = _periods_of(self._in_zone(times, name), self.period)
        return coded(distinct.spread(periods.slots()), periods.labels)

    def _in_zone(self, times: TimeColumn, name: str) -> TimeColumn:
        if self.zone is None:
            return times
        if times.zone is None and times.ticks.n_rows:
            raise ValueError(
                f"In {self.describe(name)}: The times have no zone to convert from. Give the "
                "column its zone, or leave out time_zone."
            )
        return times._replace(zone=self.zone)

    def _as_times(self, labels: Labels) -> TimeColumn:
        family = labels.family()
        if family is None:
            return TimeColumn.of(np.empty(0, "M8[D]"))
        if family == "dates":
            return TimeColumn.of(labels.values, labels.zone)
        if family == "numbers" and not self.date_format:
            raise ValueError(
                "The column holds numbers, not dates or times. If they spell dates, as 20150101 "
                f"does, give a format such as {option('date_format', '%Y%m%d')}. "
                "Otherwise convert it."
            )
        if family not in ("text", "numbers"):
            raise ValueError(f"The column holds {family}, not dates or times. Convert it.")
        orders = ALL_ORDERS if self.orders is None else self.orders
        local, offsets = parse_times(as_texts(labels), self.date_format, orders)
        if offsets is not None and self.zone is not None:
            return TimeColumn.of(local - offsets.astype("m8[s]"), datetime.UTC)
        # Offsets name no zone, so the calendar is that of the clocks as written. But the hour
        # that repeats when clocks go back is two hours, which only UTC can tell apart.
        unit, size = self.period
        if offsets is None or unit != "second" or _SECONDS_PER_HOUR % size:
            return TimeColumn.of(local)
        return TimeColumn.of(local - (offsets // size * size).astype("m8[s]"), datetime.UTC)


class DistinctValues(NamedTuple):
    """The values that some row of a key has. Its groups may list others, and a missing one."""

    group_numbers: Array  # of each row
    used: Integers  # the group numbers of `labels`
    labels: Labels
    n_groups: int

    @classmethod
    def of(cls, groups: Groups) -> "DistinctValues":
        group_numbers, is_used = groups.slots(), np.zeros(len(groups), bool)
        is_used[group_numbers] = True
        used = np.flatnonzero(is_used & ~groups.labels[0].missing)
        return cls(group_numbers, used, groups.labels[0].take(used), len(groups))

    def spread(self, codes: Array) -> Array:
        """From a code for each value to one for each row, which is -1 if it is missing."""
        code_of_group = np.full(self.n_groups, -1, np.int32)
        code_of_group[self.used] = codes
        return code_of_group[self.group_numbers]


def as_texts(labels: Labels) -> list[str]:
    return list(map(str, labels.values.tolist()))


def _periods_of(times: TimeColumn, period: Period) -> Groups:
    """The starts of the periods are edges, between which the times are sorted as numbers are."""
    local_starts = _local_starts(_list_periods(times, period), period)
    starts = _first_moments(local_starts, times.zone, repeats=period.unit == "second")
    edges: Array
    if times.seconds_per_tick > 1:
        edges = starts / times.seconds_per_tick
    else:
        edges = starts * float(round(1 / times.seconds_per_tick))
    # The first edge is below every time but NaT, which so gets a negative group, as nulls do.
    edges = np.maximum(edges, math.nextafter(_NAT, 0))
    is_last_of_equals = np.append(edges[1:] > edges[:-1], True)[: len(edges)]
    codes = count_edges_below(times.ticks, edges[is_last_of_equals])
    values = starts[is_last_of_equals].astype("M8[s]")
    if times.zone is None and period.unit != "second":
        values = values.astype("M8[D]")
    labels = Labels(values, np.zeros(len(values), bool), times.zone).with_missing_label()
    return Groups(kernels.Column([[codes]]), 1, [labels])


def _list_periods(times: TimeColumn, period: Period) -> Integers:
    """The ascending numbers of all periods that have a row, and of some others."""

    def periods_at(ticks: Floats) -> Integers:
        seconds = np.floor(ticks * times.seconds_per_tick).astype(np.int64)
        return _period_numbers(seconds + utc_offsets(seconds.astype("M8[s]"), times.zone), period)

    ticks = times.ticks
    ranges = split_range(ticks.n_rows, ROWS_PER_TASK)
    lows, highs = np.array(parallel_map(lambda rows: extremes_above(ticks, *rows, _NAT), ranges)).T
    if lows.min() > highs.max():
        return np.empty(0, np.int64)
    first, last = periods_at(np.array([lows.min(), highs.max()])).tolist()
    # Rounding, or clocks that go back, may put a time in a neighbour of the period found here.
    reach = 1 + (_SECONDS_PER_HOUR // period.size if period.unit == "second" else 0)
    if last - first <= max(ticks.n_rows // 4, _FEW_PERIODS):
        return np.arange(first - reach, last + reach + 1)
    values = ticks.read(0, ticks.n_rows)[0]
    found = np.unique(periods_at(values[values > _NAT]))
    return np.unique(found[:, None] + np.array([-1, 0, 1]))


def _period_numbers(local_seconds: Integers, period: Period) -> Integers:
    size = period.size
    if period.unit == "month":
        return local_seconds.astype("M8[s]").astype("M8[M]").astype(np.int64) // size
    if period.unit == "day":
        return (local_seconds // SECONDS_PER_DAY - _first_day(size)) // size
    return local_seconds // size


def _local_starts(periods: Integers, period: Period) -> Integers:
    """In seconds, on the local clocks."""
    size = period.size
    if period.unit == "month":
        return (periods * size).astype("M8[M]").astype("M8[s]").astype(np.int64)
    if period.unit == "day":
        return (periods * size + _first_day(size)) * SECONDS_PER_DAY
    return periods * size


def _first_day(n_days: int) -> int:
    return _FIRST_MONDAY if n_days % 7 == 0 else 0


def _first_moments(local: Integers, zone: datetime.tzinfo | None, repeats: bool) -> Integers:
    """When the zone's clocks reach each local time, ascending and in UTC.

    A time that the clocks skip is reached when they jump. With `repeats`, one that they show twice
    gives both moments.
    """
    if zone is None:
        return local

    def offsets_at(seconds: Integers) -> Integers:
        return utc_offsets(seconds.astype("M8[s]"), zone)

    by_old_offset = local - offsets_at(local - SECONDS_PER_DAY)
    by_new_offset = local - offsets_at(local + SECONDS_PER_DAY)
    near_change = np.flatnonzero(by_old_offset != by_new_offset)
    old, new, wanted = by_old_offset[near_change], by_new_offset[near_change], local[near_change]
    old_holds, new_holds = old + offsets_at(old) == wanted, new + offsets_at(new) == wanted
    by_old_offset[near_change] = np.where(new_holds & ~old_holds, new, old)
    return np.union1d(by_old_offset, new[old_holds & new_holds & repeats])
