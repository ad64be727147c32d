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
    """The times of each series: those of its history, and the others that are to be scored."""

    def __init__(self, history: Timeline, others: Timeline) -> None:
        self._history, self._others = history, others
        self.n_gaps = history.sizes + others.sizes - 1
        self._first = np.full(len(self.n_gaps), np.iinfo(np.int64).max)
        self._last = np.zeros(len(self.n_gaps), np.int64)
        for timeline in (history, others):
            series = np.flatnonzero(timeline.sizes)
            first, last = timeline.starts[series], timeline.stops[series] - 1
            self._first[series] = np.minimum(self._first[series], timeline.times(first))
            self._last[series] = np.maximum(self._last[series], timeline.times(last))

    def span(self, ticks: Integers, series: Integers) -> Integers:
        """From the first row of each series to its last."""
        return np.asarray(ticks[self._last[series]] - ticks[self._first[series]])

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
        history, others = self._history.select(series), self._others.select(series)
        sizes = np.column_stack([history.sizes, others.sizes]).ravel()
        is_history = np.repeat(np.tile([True, False], len(series)), sizes)
        times = np.empty(len(is_history), np.int64)
        times[is_history] = history.times(history.places())
        times[~is_history] = others.times(others.places())

        in_both = np.flatnonzero((history.sizes > 0) & (others.sizes > 0))
        if (others.times(others.starts[in_both]) < history.times(history.stops[in_both] - 1)).any():
            # A window has a row where its history has a gap.
            offsets = np.repeat(np.arange(len(series)) << 32, history.sizes + others.sizes)
            times = np.sort(times + offsets) - offsets
        return times


def _count(flags: Array, starts: Integers) -> Integers:
    """The flags that are set in each series."""
    return np.diff(np.searchsorted(np.flatnonzero(flags), np.append(starts, len(flags))))
