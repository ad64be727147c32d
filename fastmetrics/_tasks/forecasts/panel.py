"""A panel: the series to be scored, their windows, and the history that each window may see."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastmetrics._data.groups import numbered
from fastmetrics._data.keys import group_rows
from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._data.shapes import check_lengths
from fastmetrics._present.text import format_label
from fastmetrics._runtime.typing import Array, Integers
from fastmetrics._runtime.wording import option
from fastmetrics._tasks.forecasts.lookalikes import KeyedRows, refuse_lookalikes
from fastmetrics._tasks.forecasts.tables import Frame, KeyColumns
from fastmetrics._tasks.forecasts.timeline import Timeline, sort_rows
from fastmetrics._tasks.forecasts.times import TimeColumn, Times, read_times


class _Series(NamedTuple):
    """The series of one table, numbered by the slots of its own keys."""

    slots: Array  # of each row
    keys: dict[str, Labels]  # of each slot
    n_slots: int


class _Windows(NamedTuple):
    """The windows that have rows, in no particular order."""

    slots: Integers  # in the timeline, and in `slot_of_row`
    series_slots: Integers
    cutoffs: Integers | None  # among the panel's distinct times
    slot_of_row: Array
    timeline: Timeline


class Panel:
    """A window is the rows to be scored of one series and one cutoff, or of one whole series.

    Series are numbered in the order of the history, so that it is read from front to back, and
    windows by their series and then their cutoff. `key_order` sorts the windows by their keys.

    `test` holds the rows of each window. `history` holds the whole history of each series, and
    `known` the part of it that each window may see.
    """

    def __init__(
        self,
        data: Frame,
        history: Frame,
        n_rows: int,
        n_history_rows: int,
        columns: KeyColumns,
        date_format: str | None,
    ) -> None:
        self.columns = columns
        self.times, self.time_of_row, history_times, cutoff_of_row = _read_all_times(
            data, history, columns, date_format
        )
        for frame, n, indices in (
            (data, n_rows, self.time_of_row),
            (data, n_rows, cutoff_of_row),
            (history, n_history_rows, history_times),
        ):
            if indices is not None:
                check_lengths([n, len(indices)], f"the columns of {frame.name}")
        n_times = len(self.times.values) if self.times else 0

        scored = _find_series(data, columns.by, n_rows)
        windows = _find_windows(scored, cutoff_of_row, self.time_of_row, n_times)
        past = _find_series(history, columns.by, n_history_rows)
        past_rows = sort_rows(past.slots, past.n_slots, history_times, n_times)
        past_slots = np.flatnonzero(past_rows.sizes)

        moments = [own for own in (self.time_of_row, cutoff_of_row) if own is not None]
        past_moments = [] if history_times is None else [history_times]
        refuse_lookalikes(
            KeyedRows(
                scored.keys,
                np.flatnonzero(np.bincount(windows.series_slots)),
                scored.slots,
                moments,
            ),
            KeyedRows(past.keys, past_slots, past.slots, past_moments),
        )

        slots, history_slots, ranks = _match_series(scored, windows.series_slots, past, past_slots)
        self.n_series = len(slots)
        self.keys = {name: labels.take(slots) for name, labels in scored.keys.items()}
        self.history = past_rows.select(history_slots)
        self.history.sizes[history_slots < 0] = 0

        series = _invert(slots, scored.n_slots)[windows.series_slots]
        order = np.argsort(series * np.int64(n_times + 1) + _or_zero(windows.cutoffs))
        self.n_windows = len(order)
        self.series_of_window = series[order]
        self.cutoff_of_window = None if windows.cutoffs is None else windows.cutoffs[order]
        self.key_order = ranks[self.series_of_window].argsort(kind="stable")
        self.test = windows.timeline.select(windows.slots[order])
        window_of_slot = _invert(windows.slots[order], len(windows.timeline.sizes))
        self.window_of_row = numbered(windows.slot_of_row, len(window_of_slot)).slots(
            window_of_slot
        )

        self.known = self.history.select(self.series_of_window)
        if self.cutoff_of_window is not None:
            self.known = replace(self.known, sizes=self.known.count_up_to(self.cutoff_of_window))
        if self.times:
            self._refuse_repeats(self.times, past, past_rows)
            self._refuse_leaks(self.times)

    def last_cutoffs(self) -> Integers:
        """For each series of a backtest, among the distinct times."""
        assert self.cutoff_of_window is not None
        last = np.zeros(self.n_series, np.int64)
        np.maximum.at(last, self.series_of_window, self.cutoff_of_window)
        return last

    def describe(self, window: int) -> str:
        series = describe_series(self.keys, int(self.series_of_window[window]))
        if self.times is None or self.cutoff_of_window is None:
            return series
        return f"{series} at the cutoff {self.times.describe(self.cutoff_of_window[window])}"

    def _refuse_repeats(self, times: Times, past: _Series, past_rows: Timeline) -> None:
        advice = (
            f"If they are of different series, name what tells them apart with {option('by')}. "
            "Otherwise keep one."
        )
        if repeat := self.test.find_repeat():
            window, time = repeat
            if self.cutoff_of_window is None:
                advice = f"For a backtest, name the cutoffs with {option('cutoff')}. {advice}"
            raise ValueError(
                f"In data, {self.describe(window)} has two rows for "
                f"{self.columns.time}={times.describe(time)}. {advice}"
            )
        if repeat := past_rows.find_repeat():
            slot, time = repeat
            raise ValueError(
                f"In history, {describe_series(past.keys, slot)} has two rows for "
                f"{self.columns.time}={times.describe(time)}. {advice}"
            )

    def _refuse_leaks(self, times: Times) -> None:
        first_times = self.test.times(self.test.starts)
        if self.cutoff_of_window is not None:
            is_early = first_times <= self.cutoff_of_window
            if is_early.any():
                window = int(is_early.argmax())
                raise ValueError(
                    f"In data, {self.describe(window)} has a row for {self.columns.time}="
                    f"{times.describe(first_times[window])}, which is not after that cutoff. "
                    "A cutoff is the last time that the models could see."
                )
            return
        windows = np.flatnonzero(self.known.sizes)
        last_known = self.known.times(self.known.stops[windows] - 1)
        overlaps = first_times[windows] <= last_known
        if overlaps.any():
            first = overlaps.argmax()
            raise ValueError(
                f"The history of {self.describe(windows[first])} runs to "
                f"{times.describe(last_known[first])}, so it overlaps the rows to be scored. "
                f"For a backtest, name the cutoffs with {option('cutoff')}."
            )


def describe_series(keys: Mapping[str, Labels], series: int) -> str:
    if not keys:
        return "the series"
    labels = {name: key.take(np.array([series])).as_array()[0] for name, key in keys.items()}
    return "series " + ", ".join(f"{name}={format_label(label)}" for name, label in labels.items())


def _read_all_times(
    data: Frame, history: Frame, columns: KeyColumns, date_format: str | None
) -> tuple[Times | None, Array | None, Array | None, Array | None]:
    """The distinct times, and indices among them: of `data`, of `history`, and of the cutoffs."""
    if columns.time is None:
        return None, None, None, None
    wanted = [TimeColumn(data, columns.time), TimeColumn(history, columns.time)]
    if columns.cutoff is not None:
        wanted.append(TimeColumn(data, columns.cutoff))
    times, (of_data, of_history, *of_cutoffs) = read_times(wanted, date_format)
    return times, of_data, of_history, of_cutoffs[0] if of_cutoffs else None


def _find_series(frame: Frame, by: tuple[Hashable, ...], n_rows: int) -> _Series:
    if not by:
        return _Series(np.zeros(n_rows, np.int32), {}, 1)
    groups = group_rows({str(key): frame.keys[key] for key in by}, n_rows)
    keys = dict(zip(groups.names, groups.labels, strict=True))
    return _Series(groups.slots(), keys, len(groups))


def _find_windows(
    series: _Series, cutoff_of_row: Array | None, time_of_row: Array | None, n_times: int
) -> _Windows:
    if cutoff_of_row is None:
        timeline = sort_rows(series.slots, series.n_slots, time_of_row, n_times)
        used = np.flatnonzero(timeline.sizes)
        return _Windows(used, used, None, series.slots, timeline)

    # A window's rows usually lie together, so only the first row of each run is looked up.
    is_first = np.ones(len(cutoff_of_row), bool)
    is_first[1:] = (series.slots[1:] != series.slots[:-1]) | (
        cutoff_of_row[1:] != cutoff_of_row[:-1]
    )
    firsts = np.flatnonzero(is_first)
    pairs, slot_of_run = np.unique(
        series.slots[firsts] * np.int64(n_times) + cutoff_of_row[firsts], return_inverse=True
    )
    slot_of_row = slot_of_run.astype(np.int32).repeat(np.diff(firsts, append=len(is_first)))
    timeline = sort_rows(slot_of_row, len(pairs), time_of_row, n_times)
    series_slots, cutoffs = np.divmod(pairs, n_times)
    return _Windows(np.arange(len(pairs)), series_slots, cutoffs, slot_of_row, timeline)


def _match_series(
    scored: _Series, slot_of_window: Integers, past: _Series, past_slots: Integers
) -> tuple[Integers, Integers, Integers]:
    """For each series: its slot in `scored`, its slot in `past` (-1 if new), and its keys' rank."""
    slots = np.flatnonzero(np.bincount(slot_of_window))
    ranks, past_ranks = slots, past_slots
    if scored.keys:
        (ranks, past_ranks), _ = match_rows(
            [labels.take(slots) for labels in scored.keys.values()],
            [labels.take(past_slots) for labels in past.keys.values()],
        )
    past_slot_of_rank = np.full(len(slots) + len(past_slots), -1)
    past_slot_of_rank[past_ranks] = past_slots
    matched = past_slot_of_rank[ranks]
    order = matched.argsort(kind="stable")
    return slots[order], matched[order], ranks[order]


def _invert(slots: Integers, n_slots: int) -> Array:
    """For each slot, its place in `slots`."""
    places = np.zeros(n_slots, np.int32)
    places[slots] = np.arange(len(slots))
    return places


def _or_zero(values: Integers | None) -> Integers | int:
    return 0 if values is None else values
