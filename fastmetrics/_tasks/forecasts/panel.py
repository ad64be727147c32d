"""A panel of series: each one's history in time order, and the forecasts that follow from it."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.columns import slice_rows, take_rows
from fastmetrics._data.groups import Groups, numbered
from fastmetrics._data.keys import encode, group_rows
from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._data.shapes import check_lengths
from fastmetrics._engine.plan import check_values
from fastmetrics._engine.request import Measured, Request
from fastmetrics._present.text import format_label
from fastmetrics._runtime.threads import cut, parallel_map
from fastmetrics._runtime.typing import Array, ArrayLike, Floats, Integers


@dataclass(frozen=True)
class Timeline:
    """The rows of a table in order of series and time. Series are the slots of `groups`."""

    groups: Groups
    slots: Array  # of each row, in the table's order
    order: Integers | None  # None if the table is in order already
    bounds: Integers  # series i has the places bounds[i]:bounds[i + 1] in that order
    time_codes: Array | None  # of each row, in the table's order
    times: Array  # of each code

    def rows_at(self, places: Integers) -> Integers:
        return places if self.order is None else self.order[places]

    def times_at(self, places: Integers) -> Array:
        return (
            places if self.time_codes is None else self.times[self.time_codes[self.rows_at(places)]]
        )

    def describe(self, slot: int) -> str:
        if not self.groups.names:
            return "the series"
        labels = [
            format_label(key.take(np.array([slot])).as_array()[0]) for key in self.groups.labels
        ]
        return "series " + ", ".join(map("{}={}".format, self.groups.names, labels))


def lay_out(
    columns: Mapping[Hashable, ArrayLike],
    n_rows: int,
    keys: tuple[Hashable, ...],
    time: Hashable | None,
    table: str,
) -> Timeline:
    """Without a time column, the rows of each series are taken to be in order."""
    if keys:
        groups = group_rows({str(key): columns[key] for key in keys}, n_rows)
    else:
        groups = numbered(np.zeros(n_rows, np.int8), 1)
    slots = groups.slots()
    codes, times = (None, np.empty(0)) if time is None else _time_codes(columns[time], time, table)
    check_lengths([n_rows, n_rows if codes is None else len(codes)], f"the columns of {table}")
    order = None if _is_in_order(slots, codes) else _sort(slots, codes, len(groups), len(times))
    in_order = slots if order is None else slots[order]
    bounds = np.searchsorted(in_order, np.arange(len(groups) + 1, dtype=np.int32))
    timeline = Timeline(groups, slots, order, bounds, codes, times)
    if order is not None and codes is not None:
        repeats = (np.diff(in_order) == 0) & (np.diff(codes[order]) == 0)
        if repeats.any():
            place = repeats.argmax(keepdims=True)
            raise ValueError(
                f"In {table}, {timeline.describe(in_order[place[0]])} has two rows for "
                f"{time}={format_label(timeline.times_at(place)[0])}. Keep one."
            )
    return timeline


def _time_codes(column: ArrayLike, name: Hashable, table: str) -> tuple[Array, Array]:
    """Each row's place among the distinct times, and those times."""
    groups = encode(column, str(name))
    labels = groups.labels[0]
    if labels.values.dtype.kind == "O":
        try:  # any other text would sort by its letters
            values = _parse_times(np.where(labels.missing, "NaT", labels.values.astype(str)))
        except ValueError as error:
            raise ValueError(f"Column {name!r} must hold numbers or dates: {error}") from None
        labels = Labels(values, np.isnat(values))
    (ranks,), (distinct,) = match_rows([labels])
    codes = groups.slots(np.where(labels.missing, -1, ranks))
    if codes.min(initial=0) < 0:
        raise ValueError(f"In {table}, column {name!r} is missing at row {codes.argmin()}.")
    return codes, distinct.values[~distinct.missing]


def _parse_times(texts: Array) -> Array:
    with warnings.catch_warnings():  # NumPy converts a zone to UTC, and warns that it does
        warnings.simplefilter("ignore", UserWarning)
        return texts.astype("datetime64")


def _is_in_order(slots: Array, codes: Array | None) -> bool:
    def check(rows: tuple[int, int]) -> bool:
        before, after = slice(*rows), slice(rows[0] + 1, rows[1] + 1)
        rising = True if codes is None else codes[after] > codes[before]
        return bool(
            ((slots[after] > slots[before]) | (slots[after] == slots[before]) & rising).all()
        )

    return all(parallel_map(check, cut(max(len(slots) - 1, 0), 1 << 18)))


def _sort(slots: Array, codes: Array | None, n_slots: int, n_times: int) -> Integers:
    keys = slots.astype(np.int64)
    if codes is not None:
        keys *= n_times
        keys += codes
    row_bits = len(slots).bit_length()
    if (n_slots * max(n_times, 1)).bit_length() + row_bits > 63:
        return keys.argsort(kind="stable")
    # Sorting the keys with the row number in their low bits is several times quicker than argsort.
    keys <<= row_bits
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= (1 << row_bits) - 1
    return keys


def _are_calendar_codes(times: Array) -> bool:
    """Such as 202752 or 20271231, which jump where the calendar does not."""
    if times.dtype.kind not in "iuf":
        return False
    return any(
        1900 * scale <= times.min() and times.max() < 2200 * scale for scale in (10, 100, 10_000)
    )


def _are_months(times: Array) -> bool:
    """Whether all times lie at one distance from the start, or from the end, of their months."""
    if times.dtype.kind != "M":
        return False
    months = times.astype("M8[M]")
    return any(
        len(np.unique(times - edge)) == 1 for edge in (months, months + np.timedelta64(1, "M"))
    )


class Panel:
    """The series of a test table, each with its history. Series are numbered in order of key."""

    def __init__(self, test: Timeline, past: Timeline, history: Batch, season: int) -> None:
        self._test, self._past, self._season = test, past, season
        check_values(history)
        values = history.y_true
        self._values = values if past.order is None else take_rows(values, past.order)
        used, known = np.flatnonzero(np.diff(test.bounds)), np.flatnonzero(np.diff(past.bounds))
        (ours, theirs), distinct = match_rows(
            [key.take(used) for key in test.groups.labels],
            [key.take(known) for key in past.groups.labels],
        )
        self._test_slots = used[ours.argsort()]
        past_slot_of = np.full(len(distinct[0].values), -1)
        past_slot_of[theirs] = known
        self._past_slots = past_slot_of[np.sort(ours)]
        self._starts, self._stops = past.bounds[self._past_slots], past.bounds[self._past_slots + 1]
        self._require(np.where(self._past_slots < 0, 0, self._stops - self._starts) > season)
        self.labels = [key.take(self._test_slots) for key in test.groups.labels]
        series_of_slot = np.zeros(len(test.groups), np.int32)
        series_of_slot[self._test_slots] = np.arange(len(used))
        self.n_series = len(used)
        self.series = series_of_slot[test.slots]  # of each test row

    def naive_errors(self, request: Request) -> Measured:
        """Of predicting each value of the history by the one a season before it."""
        n_series, n, season = self.n_series, self._values.n_rows, self._season
        series_of_slot = np.full(len(self._past.groups), -1, np.int32)
        series_of_slot[self._past_slots] = np.arange(n_series)
        codes = np.repeat(series_of_slot, np.diff(self._past.bounds))
        codes[self._starts[:, None] + np.arange(season)] = -1  # their lag is in another series
        lagged = Batch(slice_rows(self._values, season, n), slice_rows(self._values, 0, n - season))
        lagged.omit, lagged.groups = True, numbered(codes[season:], n_series + 1)
        return request.measure(request.plan.summarise(lagged)[:-1])

    def naive_forecast(self, season: int, steps: Integers) -> Floats:
        """For each test row, the latest known value that lies a whole number of seasons back."""
        places = self._stops[:, None] - season + np.arange(season)
        values = self._values.take(places.ravel())[0].reshape(places.shape)
        while (gaps := np.isnan(values)).any():
            places[gaps] -= season
            self._require((places >= self._starts[:, None]).all(axis=1))
            values[gaps] = self._values.take(places[gaps])[0][0]
        return values[self.series, (steps - 1) % season]

    def steps_ahead(self) -> Integers:
        """How far each test row lies past its history: by time if that is evenly spaced."""
        test, past, series = self._test, self._past, self.series
        places = np.arange(len(series))
        if test.order is not None:
            places[test.order] = places.copy()
        by_position = places - test.bounds[test.slots] + 1
        if test.time_codes is None:
            return by_position
        first, previous, last = map(past.times_at, (self._starts, self._stops - 2, self._stops - 1))
        Labels(last, last != last).check_comparable(Labels(test.times, test.times != test.times))
        times = test.times[test.time_codes]
        if (early := times <= last[series]).any():
            row = early.argmax()
            raise ValueError(
                f"The history of {test.describe(test.slots[row])} runs to "
                f"{format_label(last[series[row]])}, so it overlaps the rows to be scored."
            )
        known = np.concatenate([past.times, test.times])
        if self._season == 1 or _are_calendar_codes(known):
            return by_position
        if _are_months(known):
            first, previous, last, times = (
                t.astype("M8[M]") for t in (first, previous, last, times)
            )
        step = last - previous
        is_even = last - first == step * (self._stops - self._starts - 1)
        by_time, rest = np.divmod(times - last[series], step[series])
        is_even[series[rest != np.zeros((), rest.dtype)]] = False
        return np.where(is_even[series], by_time, by_position).astype(np.int64)

    def _require(self, has_history: Array) -> None:
        if not has_history.all():
            others = f" and {(~has_history).sum() - 1:,} more" * bool((~has_history).sum() > 1)
            raise ValueError(
                f"With season={self._season}, a series needs {self._season + 1} rows of history, "
                "with a known value for each step of the season. "
                f"There are fewer for {self._test.describe(self._test_slots[has_history.argmin()])}"
                f"{others}."
            )
