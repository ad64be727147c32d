"""The rows of one table in order of series and time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias, TypeVar

import numpy as np

from fastmetrics._runtime.threads import cut, parallel_map
from fastmetrics._runtime.typing import Array, Integers

Result = TypeVar("Result")
Selection: TypeAlias = slice | Integers

_CHUNK_ROWS = 1 << 17  # the temporary arrays of this many rows stay in the cache


@dataclass(frozen=True)
class Timeline:
    """A row's place is its index once the table is sorted. Each series has a range of places."""

    starts: Integers  # of each series
    sizes: Integers
    order: Integers | None  # the row at each place; None if the table is sorted already
    time_indices: Array | None  # at each place, among the panel's distinct times

    @property
    def stops(self) -> Integers:
        return self.starts + self.sizes

    def select(self, series: Integers) -> "Timeline":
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

    def times(self, places: Selection) -> Array:
        assert self.time_indices is not None
        return self.time_indices[places]

    def find_repeat(self) -> int | None:
        """The first place whose series has the same time at the next place."""
        if self.order is None or self.time_indices is None:
            return None  # a table counts as sorted only if its times rise
        is_repeated = np.append(self.time_indices[1:] == self.time_indices[:-1], False)
        is_repeated[self.stops[self.sizes > 0] - 1] = False
        return int(is_repeated.argmax()) if is_repeated.any() else None


def sort_rows(series: Array, n_series: int, time_indices: Array | None, n_times: int) -> Timeline:
    """Without times, the rows of each series keep their order."""
    if _is_sorted(series, time_indices):
        bounds = np.searchsorted(series, np.arange(n_series + 1, dtype=series.dtype))
        return Timeline(bounds[:-1], np.diff(bounds), None, time_indices)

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


def _is_sorted(series: Array, time_indices: Array | None) -> bool:
    def check(rows: tuple[int, int]) -> bool:
        start, stop = rows
        before, after = slice(start, stop), slice(start + 1, stop + 1)
        continues = series[after] == series[before]
        if time_indices is not None:
            continues &= time_indices[after] > time_indices[before]
        return bool((continues | (series[after] > series[before])).all())

    return all(parallel_map(check, cut(max(len(series) - 1, 0), 1 << 18)))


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
