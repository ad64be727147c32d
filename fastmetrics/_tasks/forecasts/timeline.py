"""The rows of one table in order of series and time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias, TypeVar

import numpy as np

from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Array, Integers

Result = TypeVar("Result")
Selection: TypeAlias = slice | Integers

_CHUNK_ROWS = 1 << 17  # the temporary arrays of this many rows stay in the cache


@dataclass(frozen=True)
class Timeline:
    """A row's place is its index once the table is sorted. Each series has a range of places.

    A timeline of windows has them in place of series.
    """

    starts: Integers  # of each series
    sizes: Integers
    order: Integers | None  # the row at each place; None if the table needed no sorting
    time_indices: Array | None  # at each place, among the panel's distinct times

    @property
    def stops(self) -> Integers:
        return self.starts + self.sizes

    def select(self, series: Array) -> "Timeline":
        return replace(self, starts=self.starts[series], sizes=self.sizes[series])

    def last(self, n_rows: int) -> "Timeline":
        """No more than the last `n_rows` rows of each series."""
        sizes = np.minimum(self.sizes, n_rows)
        return replace(self, starts=self.stops - sizes, sizes=sizes)

    def places(self) -> Selection:
        """Those of every row, series after series."""
        filled = self.select(np.flatnonzero(self.sizes))
        if len(filled.starts) and np.array_equal(filled.starts[1:], filled.stops[:-1]):
            return slice(int(filled.starts[0]), int(filled.stops[-1]))
        return count_from(self.starts, self.sizes)

    def rows(self) -> Selection:
        """Like `places`, but as row numbers of the table."""
        return self.places() if self.order is None else self.order[self.places()]

    def row_numbers(self) -> Integers:
        """Like `rows`, but never a slice."""
        rows = self.rows()
        return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows

    def times(self, places: Selection) -> Array:
        assert self.time_indices is not None
        return self.time_indices[places]

    def count_up_to(self, times: Array) -> Integers:
        """How many rows of each series lie at or before one time for each."""
        counts = np.zeros(len(times), np.int64)
        series = np.flatnonzero(self.sizes)
        starts, sizes, times = self.starts[series], self.sizes[series], times[series]
        # Each row has a time of its own, so the two ends bound the count. Without gaps they fix it.
        low = (sizes - (self.times(starts + sizes - 1) - times)).clip(0, sizes)
        high = (times - self.times(starts) + 1).clip(0, sizes)
        undecided = np.flatnonzero(low < high)
        while len(undecided):
            middle = (low[undecided] + high[undecided]) // 2
            is_reached = self.times(starts[undecided] + middle) <= times[undecided]
            low[undecided[is_reached]] = middle[is_reached] + 1
            high[undecided[~is_reached]] = middle[~is_reached]
            undecided = undecided[low[undecided] < high[undecided]]
        counts[series] = low
        return counts

    def find_repeat(self) -> tuple[int, int] | None:
        """A series that has two rows at one time, and that time. It must hold all the rows."""
        if self.order is None or self.time_indices is None:
            return None  # a table counts as sorted only if its times rise
        is_repeated = np.append(self.time_indices[1:] == self.time_indices[:-1], False)
        is_repeated[self.stops[self.sizes > 0] - 1] = False
        if not is_repeated.any():
            return None
        place = is_repeated.argmax()
        series = ((self.starts <= place) & (place < self.stops)).argmax()
        return int(series), int(self.time_indices[place])


def sort_rows(series: Array, n_series: int, time_indices: Array | None, n_times: int) -> Timeline:
    """Without times, the rows of each series keep their order."""
    if (timeline := _if_in_runs(series, n_series, time_indices)) is not None:
        return timeline

    time_bits, row_bits = n_times.bit_length(), len(series).bit_length()
    keys = series.astype(np.int64)
    if time_indices is not None:
        keys <<= time_bits
        keys |= time_indices
    if n_series.bit_length() + time_bits + row_bits > 63:
        order = keys.argsort(kind="stable")
        keys = keys[order]
    else:  # sorting the keys with the row number in their low bits is several times quicker
        keys <<= row_bits
        keys |= np.arange(len(keys))
        keys.sort()
        order = keys & ((1 << row_bits) - 1)
        keys >>= row_bits
    bounds = np.searchsorted(keys, np.arange(n_series + 1) << time_bits)
    if time_indices is not None:
        keys &= (1 << time_bits) - 1
        time_indices = keys.astype(np.int32)
    return Timeline(bounds[:-1], np.diff(bounds), order, time_indices)


def _if_in_runs(series: Array, n_series: int, time_indices: Array | None) -> Timeline | None:
    """The timeline of a table in which each series is one run of rows with rising times."""

    def find_starts(rows: tuple[int, int]) -> Integers | None:
        start, stop = rows
        before, after = slice(start, stop), slice(start + 1, stop + 1)
        is_start = series[after] != series[before]
        if time_indices is not None:
            is_start |= time_indices[after] <= time_indices[before]
        return (
            np.flatnonzero(is_start) + start + 1 if np.count_nonzero(is_start) < n_series else None
        )

    found = parallel_map(find_starts, split_range(max(len(series) - 1, 0), 1 << 18))
    parts = [part for part in found if part is not None]
    if len(parts) < len(found) or sum(map(len, parts)) >= max(n_series, 1):
        return None
    starts, sizes = np.zeros((2, n_series), np.int64)
    if len(series):
        run_starts = np.concatenate([[0], *parts])
        starts[series[run_starts]] = run_starts
        sizes[series[run_starts]] = np.diff(run_starts, append=len(series))
    return Timeline(starts, sizes, None, time_indices) if sizes.sum() == len(series) else None


def first_rows(sizes: Integers) -> Integers:
    """Where each series begins, if series of these sizes are laid end to end."""
    return np.cumsum(sizes) - sizes


def count_from(starts: Integers, sizes: Integers) -> Integers:
    """The ranges start:start + size, end to end."""
    return np.repeat(starts - first_rows(sizes), sizes) + np.arange(sizes.sum())


def map_chunks(
    task: Callable[[Integers], Result], series: Integers, sizes: Integers
) -> list[Result]:
    """Run a task on consecutive chunks of `series`, which have `sizes` rows, in parallel."""
    chunk_numbers = first_rows(sizes) // _CHUNK_ROWS
    bounds = [*np.flatnonzero(np.diff(chunk_numbers, prepend=-1)), len(series)]
    return parallel_map(task, [series[start:stop] for start, stop in pairwise(bounds)])
