"""Time columns, read as one sorted list of distinct times and each row's index in that list."""

import datetime
import re
import warnings
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from fastmetrics._data.freq import SECONDS_PER_DAY
from fastmetrics._data.groups import numbered
from fastmetrics._data.keys import encode
from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._present.text import format_label, format_zoned_time
from fastmetrics._runtime.threads import cut, parallel_map
from fastmetrics._runtime.typing import Array, ArrayLike, Integers

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_DATETIME_SECONDS = (-62_135_000_000, 253_402_000_000)  # the years 1 to 9999, less a few days
_UTC_OFFSET = re.compile(r"[T ][\d:.]+(?:Z|([+-])(\d\d):?(\d\d)?)$")
_DATE_CODE = re.compile(r"\d{1,18}|\d{4}-?(W\d\d|Q\d)")  # 202752, 2027-W52 or 2027Q4


class Times(NamedTuple):
    values: Array  # numbers, timedelta64, or datetime64 (in UTC, if they have a zone)
    utc_offsets: Integers  # in seconds; 0 without a zone
    zone: datetime.tzinfo | None = None  # in which messages show them
    are_weeks: bool = False  # text such as 2027-W05 has become 202705, which is not May

    def describe(self, index: int) -> str:
        time = self.values[index]
        return format_label(time) if self.zone is None else format_zoned_time(time, self.zone)


def read_times(columns: Mapping[str, ArrayLike], name: Hashable) -> tuple[Times, dict[str, Array]]:
    """The distinct times of several tables in order, and for each table its rows' indices."""
    tables = {table: _read_column(column, name, table) for table, column in columns.items()}
    parts = [table.times for table in tables.values()]
    labels = [Labels(part.values, np.zeros(len(part.values), bool), part.zone) for part in parts]
    try:
        ranks, (distinct,) = match_rows(*([own] for own in labels))
    except ValueError as error:
        raise ValueError(f"In column {name!r} of {' and '.join(tables)}: {error}") from None
    utc_offsets, indices = np.zeros(len(distinct.values), np.int64), {}
    for (table, column), own_ranks in zip(tables.items(), ranks, strict=True):
        utc_offsets[own_ranks] = column.times.utc_offsets
        indices[table] = column.indices(own_ranks)
    are_weeks = any(part.are_weeks for part in parts)
    return Times(distinct.values, utc_offsets, distinct.zone, are_weeks), indices


class _TimeColumn(NamedTuple):
    slots: Array  # of each row
    is_used: Array  # of each slot
    times: Times  # of each slot that is used

    def indices(self, ranks: Integers) -> Array:
        """For each row, the one of `ranks` that belongs to its time."""
        if np.array_equal(ranks, np.flatnonzero(self.is_used)):
            return self.slots
        rank_of_slot = np.zeros(len(self.is_used), np.int32)
        rank_of_slot[self.is_used] = ranks
        return numbered(self.slots, len(self.is_used)).slots(rank_of_slot)


def _read_column(column: ArrayLike, name: Hashable, table: str) -> _TimeColumn:
    groups = encode(column, str(name))
    slots, labels = groups.slots(), groups.labels[0]
    is_used = _find_used(slots, len(groups))
    is_missing = labels.missing & is_used
    values = labels.values[is_used & ~is_missing]
    if values.dtype.kind == "O":
        try:  # any other text would sort by its letters
            times = _parse_texts([str(value).strip() for value in values])
        except ValueError as error:
            raise ValueError(f"Column {name!r} must hold numbers or dates: {error}") from None
    else:
        times = Times(values, _utc_offsets(values, labels.zone), labels.zone)
    is_missing[is_used & ~is_missing] = ~np.isfinite(times.values)
    if is_missing.any():
        raise ValueError(
            f"In {table}, column {name!r} is missing at row {is_missing[slots].argmax()}."
        )
    return _TimeColumn(slots, is_used, times)


def _find_used(slots: Array, n_slots: int) -> Array:
    is_used = np.zeros(n_slots, bool)

    def mark(rows: tuple[int, int]) -> None:
        is_used[slots[slice(*rows)].astype(np.intp)] = True

    parallel_map(mark, cut(len(slots), 1 << 17))
    return is_used


def _parse_texts(texts: list[str]) -> Times:
    offsets = np.zeros(len(texts), np.int64)
    if all(map(_DATE_CODE.fullmatch, texts)):  # NumPy would read 202752 as a year
        codes = np.array([int(re.sub(r"\D", "", text)) for text in texts], np.int64)
        return Times(codes, offsets, are_weeks=any("W" in text for text in texts))
    with warnings.catch_warnings():  # NumPy converts an offset to UTC, and warns that it does
        warnings.simplefilter("ignore", UserWarning)
        values = np.array(texts, "datetime64")
    zone = None
    for i, match in enumerate(map(_UTC_OFFSET.search, texts)):
        if match:
            zone = datetime.UTC
            sign, hours, minutes = match.groups("0")
            offsets[i] = int(sign + hours) * 3600 + int(sign + minutes) * 60
    return Times(values, offsets, zone)


def _utc_offsets(moments: Array, zone: datetime.tzinfo | None) -> Integers:
    """How many seconds the zone's clocks are ahead of UTC at each moment."""
    if zone is None:
        return np.zeros(len(moments), np.int64)

    def look_up(seconds: Integers) -> Integers:
        local_times = (
            (_EPOCH + datetime.timedelta(seconds=second)).astimezone(zone)
            for second in seconds.clip(*_DATETIME_SECONDS).tolist()
        )
        return np.array([time.utcoffset() for time in local_times], "m8[s]").astype(np.int64)

    # A look-up is slow, so only the days on which the clocks change get one for each moment.
    seconds = moments.astype("M8[s]").astype(np.int64)
    days, day_of = np.unique(seconds // SECONDS_PER_DAY, return_inverse=True)
    at_start, at_end = look_up(days * SECONDS_PER_DAY), look_up((days + 1) * SECONDS_PER_DAY)
    offsets, changes = at_start[day_of], (at_start != at_end)[day_of]
    offsets[changes] = look_up(seconds[changes])
    return offsets
