"""How far apart the rows of each series lie on a clock."""

from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Array, Integers
from fastmetrics._tasks.forecasts.calendar import Calendar, Clock
from fastmetrics._tasks.forecasts.timeline import Timeline, first_rows, map_chunks


class Spacing(NamedTuple):
    """Of those series that keep to a clock."""

    series: Integers
    step: Integers  # the most ticks of which every gap between two rows is a multiple
    n_adjacent: Integers  # how many of the gaps are exactly one step


class SeriesTimes:
    """The times of each series: those of its history, and then those to be scored."""

    def __init__(self, history: Timeline, test: Timeline) -> None:
        self._history, self._test = history, test
        self.n_gaps = history.sizes + test.sizes - 1
        self._first, self._last = test.times(test.starts), test.times(test.stops - 1)
        has_history = history.sizes > 0
        self._first[has_history] = history.times(history.starts[has_history])

    def span(self, ticks: Integers, series: Integers) -> Integers:
        """From the first row of each series to its last."""
        return ticks[self._last[series]] - ticks[self._first[series]]

    def widest_spacing(self, calendar: Calendar, series: Integers) -> int:
        """The largest mean gap of any of these series."""
        return int((self.span(calendar.elapsed, series) // self.n_gaps[series]).max(initial=0))

    def measure(self, clock: Clock, series: Integers) -> Spacing:
        """The spacing of some series, which must have two rows or more."""
        # The two ends of a series often decide, so that its other rows need not be read.
        if clock.phases is not None:
            ends = clock.phases[[self._first[series], self._last[series]]]
            series = series[clock.allows(ends.min(axis=0), ends.max(axis=0))]
        series = series[self.span(clock.ticks, series) >= self.n_gaps[series]]

        step, n_adjacent = np.zeros(len(series), np.int64), self.n_gaps[series]
        if len(series) and (clock.phases is None or np.ptp(clock.phases) == 0):
            smallest_gap = np.diff(clock.ticks).min()
            mean_gap, rest = np.divmod(self.span(clock.ticks, series), self.n_gaps[series])
            step[(mean_gap == smallest_gap) & (rest == 0)] = smallest_gap

        def read_rows(chunk: Integers) -> None:
            step[chunk], n_adjacent[chunk] = self._measure_rows(clock, series[chunk])

        undecided = np.flatnonzero(step == 0)
        map_chunks(read_rows, undecided, self.n_gaps[series[undecided]])
        fits = step > 0
        return Spacing(series[fits], step[fits], n_adjacent[fits])

    def _measure_rows(self, clock: Clock, series: Integers) -> tuple[Integers, Integers]:
        """Each series' step, or 0 if it does not keep to the clock, and its adjacent rows."""
        times, sizes = self._join(series), self.n_gaps[series] + 1
        starts = first_rows(sizes)
        gaps = np.diff(clock.ticks[times], prepend=0)
        gaps[starts] = 0  # which leaves a greatest common divisor as it is
        step = np.gcd.reduceat(gaps, starts)
        n_adjacent = sizes - _count(gaps != np.repeat(step, sizes), starts)

        fits = _count(gaps <= 0, starts) == 1
        if clock.phases is not None and np.ptp(phases := clock.phases[times]) > 0:
            lowest = np.minimum.reduceat(phases, starts)
            fits &= clock.allows(lowest, np.maximum.reduceat(phases, starts))
        return np.where(fits, step, 0), n_adjacent

    def _join(self, series: Integers) -> Integers:
        history, test = self._history.select(series), self._test.select(series)
        sizes = np.column_stack([history.sizes, test.sizes]).ravel()
        is_history = np.repeat(np.tile([True, False], len(series)), sizes)
        times = np.empty(len(is_history), np.int64)
        times[is_history] = history.times(history.places())
        times[~is_history] = test.times(test.places())
        return times


def _count(flags: Array, starts: Integers) -> Integers:
    """The flags that are set in each series."""
    return np.diff(np.searchsorted(np.flatnonzero(flags), np.append(starts, len(flags))))
