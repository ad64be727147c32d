"""Quantiles of many rows in one pass: a sample brackets each rank, and the pass fills them."""

import math
import operator

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._reducers.sampling import sample_errors
from fastmetrics._reducers.selection import select
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import parallel_map
from fastmetrics._runtime.typing import Floats

_MAX_SAMPLE = 1 << 15
_SIGMAS = 4  # of the sample's rank on each side, so that a bracket misses once in 15,000 times


class _BracketsTooWideError(Exception):
    """Collecting what they hold would take more than a byte for each row."""


def select_in_brackets(batch: Batch, levels: Floats, absolute: bool) -> Floats | None:
    """Outputs by (lower, upper) by levels. None if a bracket misses, or holds too many errors."""
    rows = batch.rows()
    max_values = rows.n_rows * rows.n_outputs // 20 + (1 << 18)  # at 16 bytes each
    ends = _choose_ends(batch, levels, absolute, max_values)
    if ends is None:
        return None
    try:
        partitions = _collect(batch, ends, absolute, max_values)
    except _BracketsTooWideError:
        return None

    def select_one(bracket: int) -> Floats:
        values, weights = np.concatenate([own[bracket] for own in partitions], axis=1)
        level = np.array([levels[bracket % len(levels)]])
        return select(values, weights, np.array([0, len(values)]), level, batch.weights is not None)

    found = np.concatenate(parallel_map(select_one, list(range(rows.n_outputs * len(levels)))))
    if np.isinf(found).any():  # These stand for the errors outside a bracket.
        return None
    return found.reshape(rows.n_outputs, len(levels), 2).transpose(0, 2, 1)


def _choose_ends(batch: Batch, levels: Floats, absolute: bool, max_values: int) -> Floats | None:
    """Outputs by levels by (low, high). None if they would hold too many errors."""
    size = min(batch.n_rows // 128, _MAX_SAMPLE)
    ends, n_inside = [], 0
    for errors, weights in sample_errors(batch, size, absolute):
        if not len(errors):
            return None
        ends.append(own := _ends_from_sample(errors, weights, levels))
        sample, (low, high) = np.sort(errors), own.T
        n_inside += (sample.searchsorted(high) - sample.searchsorted(low, "right")).clip(0).sum()
    return np.array(ends) if n_inside * (batch.n_rows / size) < max_values else None


def _ends_from_sample(errors: Floats, weights: Floats | None, levels: Floats) -> Floats:
    """Levels by (low, high)."""
    margin = _margin(levels, len(errors) if weights is None else _effective_size(weights))
    end_levels = np.clip([levels - margin, levels + margin], 0, 1)
    distinct_levels, places = np.unique(end_levels, return_inverse=True)
    found = select(errors, weights, np.array([0, len(errors)]), distinct_levels, True)[0, 0]
    ends: Floats = found[places.reshape(2, -1).T]
    # Near either end, a quantile may lie beyond all of the sample.
    reach = _margin(levels, len(errors))
    ends[levels <= reach, 0] = -math.inf
    ends[levels + reach >= 1, 1] = math.inf
    return ends


def _effective_size(weights: Floats) -> float:
    """Kish's: so many rows of equal weight would be as precise."""
    shares = weights / weights.max()
    return float(shares.sum() ** 2 / np.square(shares).sum())


def _margin(levels: Floats, sample_size: float) -> Floats:
    return _SIGMAS * (np.sqrt(levels * (1 - levels) / sample_size) + 2 / sample_size)


def _collect(batch: Batch, ends: Floats, absolute: bool, max_values: int) -> list[list[Floats]]:
    """For each partition of the rows, the (values, weights) of each bracket."""
    rows = batch.rows()
    sizes: list[int] = []

    def collect_range(start: int, stop: int) -> list[list[Floats]] | None:
        room = max_values - sum(sizes)
        brackets = kernels.collect_brackets(rows, start, stop, absolute, ends, room)
        if brackets is None:
            return None
        if not brackets:
            raise _BracketsTooWideError
        sizes.append(sum(bracket.shape[1] for bracket in brackets))
        return [brackets]

    partitions = batch.partitions(max((1 << 17) // rows.n_outputs, 1 << 14))
    return batch.run(collect_range, operator.iadd, partitions)
