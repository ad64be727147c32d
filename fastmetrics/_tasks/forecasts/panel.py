"""A panel: the series to be scored, each with its history and its calendar."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastmetrics._data.freq import Freq, Step, Unit
from fastmetrics._data.groups import numbered
from fastmetrics._data.keys import group_rows
from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._data.shapes import check_lengths
from fastmetrics._present.text import count, format_label
from fastmetrics._runtime.typing import Array, ArrayLike, Integers
from fastmetrics._tasks.forecasts.calendar import make_calendar
from fastmetrics._tasks.forecasts.spacing import SeriesTimes
from fastmetrics._tasks.forecasts.steps import NO_CLOCK, Steps, apply_step, find_steps
from fastmetrics._tasks.forecasts.timeline import Timeline, count_from, sort_rows
from fastmetrics._tasks.forecasts.times import Times, read_times


class Frame(NamedTuple):
    name: str  # of its argument, for messages
    columns: Mapping[Hashable, ArrayLike]
    n_rows: int


class _Sorted(NamedTuple):
    """A frame whose series are still numbered by the slots of its own keys."""

    timeline: Timeline
    slots: Array  # of each row
    keys: dict[str, Labels]  # of each slot


class Panel:
    """The series of `test`, and where their rows lie in both frames.

    Series are numbered in the order of `history`, so that it is read from front to back.
    `key_order` sorts them by their keys.

    A row's position is the number of steps from the last row of its series' history: 0 or less
    in the history, and the number of steps ahead for a row to be scored.
    """

    def __init__(
        self,
        test: Frame,
        history: Frame,
        by: tuple[Hashable, ...],
        time: Hashable | None,
        season: int,
        freq: Freq,
    ) -> None:
        times = None
        indices: dict[str, Array] = {}
        if time is not None:
            times, indices = read_times({f.name: f.columns[time] for f in (history, test)}, time)
        sorted_test = _sort(test, by, time, times, indices.get(test.name))
        sorted_history = _sort(history, by, time, times, indices.get(history.name))

        test_slots, history_slots, self.key_order = _match_series(sorted_test, sorted_history)
        self.n_series = len(test_slots)
        self.keys = {name: labels.take(test_slots) for name, labels in sorted_test.keys.items()}
        self.test = sorted_test.timeline.select(test_slots)
        self.history = sorted_history.timeline.select(history_slots)
        self.history.sizes[history_slots < 0] = 0
        series_of_slot = np.zeros(len(sorted_test.timeline.sizes), np.int32)
        series_of_slot[test_slots] = np.arange(self.n_series)
        self.series_of_row = series_of_slot[sorted_test.slots]  # for each row of `test`

        self.steps = Steps(self.n_series)
        if times is not None:
            self._refuse_overlap(times)
            if freq != "rows":
                self.steps = self._find_steps(times, time, season, freq)

    def history_positions(self, series: Integers, n_rows: int | None = None) -> Integers:
        """Of the history of some series, or of the last `n_rows` rows of each."""
        timeline = self.history.select(series)
        if n_rows is not None:
            timeline = timeline.last(n_rows)
        return self._positions(timeline, series, 1 - timeline.sizes)

    def steps_ahead(self, series: Integers) -> Integers:
        """The positions of the rows to be scored of some series, which must have a history."""
        return self._positions(self.test.select(series), series, np.ones(len(series), np.int64))

    def has_gaps(self, series: Integers) -> bool:
        """Whether a row is absent from the history of any of these series, which must have one."""
        history = self.history.select(series)
        first_rows = replace(history, sizes=np.ones(len(series), np.int64))
        without_gaps = 1 - history.sizes
        return not np.array_equal(self._positions(first_rows, series, without_gaps), without_gaps)

    def _positions(self, timeline: Timeline, series: Integers, by_rows: Integers) -> Integers:
        """`by_rows` is the position of each series' first row in `timeline` if rows are counted."""
        clock_indices = self.steps.clock_index[series]
        if (clock_indices != clock_indices[0]).any():
            positions = np.empty(timeline.sizes.sum(), np.int64)
            clock_of_row = np.repeat(clock_indices, timeline.sizes)
            for index in np.unique(clock_indices):
                own = np.flatnonzero(clock_indices == index)
                found = self._positions(timeline.select(own), series[own], by_rows[own])
                positions[clock_of_row == index] = found
            return positions
        if clock_indices[0] == NO_CLOCK:
            return count_from(by_rows, timeline.sizes)

        ticks, n_ticks = self.steps.clocks[clock_indices[0]].ticks, self.steps.n_ticks[series]
        origins = ticks[self.history.times(self.history.select(series).stops - 1)]
        positions = np.asarray(ticks.take(timeline.times(timeline.places())))
        positions -= np.repeat(origins, timeline.sizes)
        if (n_ticks > 1).any():
            positions //= np.repeat(n_ticks, timeline.sizes)
        return positions

    def _refuse_overlap(self, times: Times) -> None:
        series = np.flatnonzero(self.history.sizes)
        last = self.history.times(self.history.stops[series] - 1)
        overlaps = self.test.times(self.test.starts[series]) <= last
        if overlaps.any():
            first = overlaps.argmax()
            raise ValueError(
                f"The history of {_describe(self.keys, series[first])} runs to "
                f"{times.describe(last[first])}, so it overlaps the rows to be scored."
            )

    def _find_steps(self, times: Times, time: Hashable, season: int, stated: Step | None) -> Steps:
        calendar, stated = make_calendar(times, stated)
        series_times = SeriesTimes(self.history, self.test)
        if stated is None:
            steps = find_steps(calendar, series_times, season)
            if season == 1:
                return steps
            problem = "fit no step, so a season cannot be counted in them. State the step with freq"
        elif stated.unit in calendar.units or not calendar.units:
            steps = apply_step(calendar, series_times, stated)
            problem = "are not whole steps of freq apart. Mend the times or freq"
        elif Unit.NUMBER in calendar.units:
            raise ValueError(f"Column {time!r} holds plain numbers, so freq must be a number too.")
        else:
            raise ValueError(
                f'Column {time!r} holds dates or durations, so freq must be a step such as "1d".'
            )

        # A new series has no lags, so its step does not matter.
        misfits = (steps.clock_index == NO_CLOCK) & (self.history.sizes > 0)
        if misfits.any():
            first = self.key_order[misfits[self.key_order].argmax()]
            others = f" (and {count(misfits.sum() - 1, 'other')})" if misfits.sum() > 1 else ""
            raise ValueError(
                f"The times in column {time!r} of {_describe(self.keys, first)}{others} {problem}, "
                'or pass freq="rows" to count each row as one step.'
            )
        return steps


def _sort(
    frame: Frame,
    by: tuple[Hashable, ...],
    time: Hashable | None,
    times: Times | None,
    time_indices: Array | None,
) -> _Sorted:
    if by:
        groups = group_rows({str(key): frame.columns[key] for key in by}, frame.n_rows)
    else:
        groups = numbered(np.zeros(frame.n_rows, np.int8), 1)
    if time_indices is not None:
        check_lengths([frame.n_rows, len(time_indices)], f"the columns of {frame.name}")
    slots, keys = groups.slots(), dict(zip(groups.names, groups.labels, strict=False))
    timeline = sort_rows(slots, len(groups), time_indices, len(times.values) if times else 0)
    if times and (place := timeline.find_repeat()) is not None:
        slot = np.searchsorted(timeline.stops, place, side="right")
        (repeated,) = timeline.times(slice(place, place + 1))
        raise ValueError(
            f"In {frame.name}, {_describe(keys, int(slot))} has two rows for "
            f"{time}={times.describe(repeated)}. Keep one."
        )
    return _Sorted(timeline, slots, keys)


def _match_series(test: _Sorted, history: _Sorted) -> tuple[Integers, Integers, Integers]:
    """For each series, its slots in `test` and in `history` (-1 if new); and their key order."""
    scored, known = np.flatnonzero(test.timeline.sizes), np.flatnonzero(history.timeline.sizes)
    scored_ranks, known_ranks = scored, known
    if test.keys:
        (scored_ranks, known_ranks), _ = match_rows(
            [labels.take(scored) for labels in test.keys.values()],
            [labels.take(known) for labels in history.keys.values()],
        )
    history_slot_of_rank = np.full(len(scored) + len(known), -1)
    history_slot_of_rank[known_ranks] = known
    history_slots = history_slot_of_rank[scored_ranks]
    order = history_slots.argsort(kind="stable")
    return scored[order], history_slots[order], scored_ranks[order].argsort(kind="stable")


def _describe(keys: Mapping[str, Labels], series: int) -> str:
    if not keys:
        return "the series"
    labels = {name: key.take(np.array([series])).as_array()[0] for name, key in keys.items()}
    return "series " + ", ".join(f"{name}={format_label(label)}" for name, label in labels.items())
