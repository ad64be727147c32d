"""Where the rows of a panel lie on their series' calendars, counted in steps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastmetrics._data.freq import Freq, Step, Unit
from fastmetrics._present.text import count
from fastmetrics._runtime.typing import Array, Integers
from fastmetrics._runtime.wording import option
from fastmetrics._tasks.forecasts.calendar import Clock, make_calendar
from fastmetrics._tasks.forecasts.panel import Panel, describe_series
from fastmetrics._tasks.forecasts.spacing import SeriesTimes
from fastmetrics._tasks.forecasts.steps import NO_CLOCK, Steps, apply_step, find_steps
from fastmetrics._tasks.forecasts.timeline import Timeline, count_from, map_chunks
from fastmetrics._tasks.forecasts.times import Times


class Positions:
    """A row's position is the number of steps from the last row that its window may see.

    `step_of_row` counts from the cutoff instead, for each row to be scored. The two differ where
    the history has no row at the cutoff. `lag` is the season that must be countable in steps.
    """

    def __init__(self, panel: Panel, lag: int, freq: Freq) -> None:
        self._panel = panel
        self.steps = Steps(panel.n_series)
        if panel.times:
            self._others = _times_not_in_history(panel, len(panel.times.values))
            if freq != "rows":
                self.steps = self._find_steps(panel.times, lag, freq)
        self._clock_index = self.steps.clock_index[panel.series_of_window]
        self._n_ticks = self.steps.n_ticks[panel.series_of_window]

        self._cutoff_position = np.zeros(panel.n_windows, np.int64)
        self.step_of_row = np.empty(len(panel.window_of_row), np.int64)
        map_chunks(self._count_steps, np.arange(panel.n_windows), panel.test.sizes)

    def of_test(self, windows: Integers) -> Integers:
        """The positions of the rows to be scored."""
        test = self._panel.test.select(windows)
        steps, offsets = self.step_of_row[test.rows()], self._cutoff_position[windows]
        return steps + np.repeat(offsets, test.sizes) if offsets.any() else steps

    def of_history(self, windows: Integers, n_rows: int | None = None) -> Integers:
        """Of the known rows of some windows, which must have any, or the last `n_rows` of each."""
        known = self._panel.known.select(windows)
        return self._of_known_rows(known if n_rows is None else known.last(n_rows), windows)

    def has_gaps(self, windows: Integers) -> bool:
        """Whether a row is absent among the known rows of some windows, which must have any."""
        known = self._panel.known.select(windows)
        for clock, flags in self._by_clock(windows):
            if clock:
                own = known.select(flags)
                span = clock.ticks[own.times(own.stops - 1)] - clock.ticks[own.times(own.starts)]
                if (span != (own.sizes - 1) * self._n_ticks[windows[flags]]).any():
                    return True
        return False

    def _by_clock(self, windows: Integers) -> Iterator[tuple[Clock | None, Array]]:
        """Each clock, with flags for the windows that keep to it. None counts rows."""
        indices = self._clock_index[windows]
        for index in np.flatnonzero(np.bincount(indices - NO_CLOCK)) + NO_CLOCK:
            yield None if index == NO_CLOCK else self.steps.clocks[index], indices == index

    def _of_known_rows(self, known: Timeline, windows: Integers) -> Integers:
        positions = count_from(1 - known.sizes, known.sizes)
        for clock, flags in self._by_clock(windows):
            if clock:
                own = known.select(flags)
                origins = clock.ticks[own.times(own.stops - 1)]
                found = _count_ticks(own, clock, origins, self._n_ticks[windows[flags]])
                if flags.all():
                    return found
                positions[np.repeat(flags, known.sizes)] = found
        return positions

    def _count_steps(self, windows: Integers) -> None:
        for clock, flags in self._by_clock(windows):
            own = windows[flags]
            steps = self._steps_on_clock(own, clock) if clock else self._steps_in_rows(own)
            self.step_of_row[self._panel.test.select(own).rows()] = steps

    def _steps_on_clock(self, windows: Integers, clock: Clock) -> Integers:
        panel, n_ticks = self._panel, self._n_ticks[windows]
        test, known = panel.test.select(windows), panel.known.select(windows)
        first_times, has_history = test.times(test.starts), known.sizes > 0
        first_ticks = clock.ticks[first_times]

        last_known = first_ticks - n_ticks
        last_known[has_history] = clock.ticks[known.times(known.stops[has_history] - 1)]
        origins = last_known
        if panel.cutoff_of_window is not None:
            cutoffs = clock.last_tick_reached(panel.cutoff_of_window[windows], first_times)
            first_steps = np.maximum(-((cutoffs - first_ticks) // n_ticks), 1)  # rounded up
            origins = np.asarray(first_ticks - first_steps * n_ticks)
            origins = np.where(has_history, np.maximum(origins, last_known), origins)
            self._cutoff_position[windows] = has_history * (origins - last_known) // n_ticks
        return _count_ticks(test, clock, origins, n_ticks)

    def _steps_in_rows(self, windows: Integers) -> Integers:
        """A row counts if either table has it, so a window may lack some of its steps."""
        panel = self._panel
        test = panel.test.select(windows)
        if panel.cutoff_of_window is None:
            return count_from(np.ones(len(windows), np.int64), test.sizes)
        series, cutoffs = panel.series_of_window[windows], panel.cutoff_of_window[windows]
        others = self._others.select(series).count_up_to(cutoffs)
        origins = np.repeat(panel.known.sizes[windows] + others, test.sizes)
        series, times = np.repeat(series, test.sizes), test.times(test.places())
        in_history = panel.history.select(series).count_up_to(times)
        return np.asarray(in_history + self._others.select(series).count_up_to(times) - origins)

    def _find_steps(self, times: Times, lag: int, stated: Step | None) -> Steps:
        panel, time = self._panel, self._panel.columns.time
        calendar, stated = make_calendar(times, stated)
        series_times = SeriesTimes(panel.history, self._others)
        if stated is None:
            steps = find_steps(calendar, series_times, lag)
            if lag == 1:
                return steps
            problem = (
                "fit no step, so a season cannot be counted in them. "
                f"State the step with {option('freq')}"
            )
        elif stated.unit in calendar.units or not calendar.units:
            steps = apply_step(calendar, series_times, stated)
            problem = f"are not whole steps apart. Mend the times or the step in {option('freq')}"
        elif Unit.NUMBER in calendar.units:
            raise ValueError(
                f"Column {time!r} holds plain numbers, so the step must be a number too, "
                f"as in {option('freq', 1)}."
            )
        else:
            raise ValueError(
                f"Column {time!r} holds dates or durations, so the step needs a unit, "
                f"as in {option('freq', '1d')}."
            )

        # A new series has no lags, so its step does not matter.
        misfits = (steps.clock_index == NO_CLOCK) & (panel.history.sizes > 0)
        misfits &= series_times.n_gaps > 0
        if misfits.any():
            in_order = panel.series_of_window[panel.key_order]
            first = describe_series(panel.keys, in_order[misfits[in_order].argmax()])
            others = f" (and {count(misfits.sum() - 1, 'other')})" if misfits.sum() > 1 else ""
            raise ValueError(
                f"The times in column {time!r} of {first}{others} {problem}, "
                f"or pass {option('freq', 'rows')} to count each row as one step."
            )
        return steps


def _count_ticks(rows: Timeline, clock: Clock, origins: Integers, n_ticks: Integers) -> Integers:
    """For each row, the steps from the origin of its window."""
    steps = np.asarray(clock.ticks.take(rows.times(rows.places())))
    steps -= np.repeat(origins, rows.sizes)
    if np.ptp(n_ticks) > 0:
        steps //= np.repeat(n_ticks, rows.sizes)
    elif n_ticks[0] > 1:  # NumPy divides by one number far more quickly
        steps //= n_ticks[0]
    return steps


def _times_not_in_history(panel: Panel, n_times: int) -> Timeline:
    """For each series, the distinct times of its windows at which its history has no row."""
    if panel.cutoff_of_window is None:
        return panel.test
    test, history = panel.test, panel.history.select(panel.series_of_window)
    first, last = test.times(test.starts), test.times(test.stops - 1)
    n_within = history.count_up_to(last) - history.count_up_to(first - 1)
    doubtful = np.flatnonzero(n_within <= last - first)

    test = test.select(doubtful)
    series, times = panel.series_of_window[doubtful].repeat(test.sizes), test.times(test.places())
    history = panel.history.select(series)
    is_absent = history.count_up_to(times) == history.count_up_to(times - 1)
    keys = np.sort(series[is_absent] * np.int64(n_times) + times[is_absent])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    bounds = keys.searchsorted(np.arange(panel.n_series + 1) * n_times)
    return replace(
        test, starts=bounds[:-1], sizes=np.diff(bounds), order=None, time_indices=keys % n_times
    )
