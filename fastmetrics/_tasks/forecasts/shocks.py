"""Blocks of time that are nearly independent, and the variance of shocks that all series share.

Resampling series sees only how series differ. A holiday that one model misses in every series
looks like thousands of independent wins for the other. So the variance is also found by clustering
on both series and time (Cameron, Gelbach and Miller, 2011).
"""

import math
from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Array, Floats, Integers
from fastmetrics._tasks.compare.buckets import MAX_UNITS
from fastmetrics._tasks.compare.dependence import choose_block_length
from fastmetrics._tasks.compare.normal import normal_quantile
from fastmetrics._tasks.compare.persistence import N_BLOCKS, sum_in_blocks
from fastmetrics._tasks.diagnose.distributions import t_from_normal
from fastmetrics._tasks.forecasts.scoring import Backtest

MIN_BLOCKS = 3
_MIN_BLOCKS_TO_RESAMPLE = 5
_ENOUGH_BLOCKS = 8
_EVIDENCE_OF_SHARING = 2  # in standard errors
# Where windows overlap, a block of one horizon shares a good part of its errors with the next.
_HORIZONS_IF_OVERLAPPING = 4


class TimeBlocks(NamedTuple):
    of_row: Integers
    n_blocks: int
    size: int  # in times
    spans_horizon: bool  # whether a block is as long as a window, whose errors all go together
    time_of_row: Integers
    has_long_memory: bool  # whether dependence was found, and few blocks are left


def find_time_blocks(
    backtest: Backtest, rows: Integers, influence: Floats, to_resample: bool
) -> TimeBlocks:
    """`influence` is models by rows.

    With several cutoffs, blocks are whole horizons, or as near to that as leaves enough of them.
    Dependence between the blocks then makes them longer.
    """
    min_blocks = _MIN_BLOCKS_TO_RESAMPLE if to_resample else MIN_BLOCKS
    clock = backtest.step_of_row if backtest.time_of_row is None else backtest.time_of_row
    times, n_times = renumber(clock[rows])
    horizon = int(backtest.step_of_row[rows].max())
    spacing = _spacing_of_cutoffs(backtest, rows, times)

    size = 1 if spacing is None else max(min(horizon, n_times // min_blocks), 1)
    size *= math.ceil(n_times / size / MAX_UNITS)
    sums = sum_by(times // size, influence)
    length = choose_block_length(np.concatenate([sums, np.diff(sums, axis=0)])) or 1
    is_dependent = length > 1
    if spacing is not None and spacing < horizon:
        length = max(length, min(_HORIZONS_IF_OVERLAPPING, n_times // size // _ENOUGH_BLOCKS))
    size *= length
    if length > 1 and size < horizon and size * _ENOUGH_BLOCKS >= n_times and not to_resample:
        size = max(size, n_times // min_blocks)  # the dependence is as long as the times can show
    n_blocks = max(round(n_times / size), 1)  # a short last block joins the one before
    of_row = np.minimum(times // size, n_blocks - 1)
    has_long_memory = is_dependent and n_blocks < N_BLOCKS
    return TimeBlocks(of_row, n_blocks, size, size >= horizon, times, has_long_memory)


def timeline_of(blocks: TimeBlocks, influence: Floats) -> Floats:
    return sum_in_blocks(sum_by(blocks.time_of_row, influence))


def are_shocks_shared(series: Integers, blocks: TimeBlocks, influence: Floats) -> bool:
    """Whether the losses of the odd and the even series change together from time to time."""
    odd, even = (np.diff(sum_by(blocks.time_of_row, influence * (series % 2 == k))) for k in (1, 0))
    products = (odd * even).sum(axis=0)
    return bool(products.sum() > _EVIDENCE_OF_SHARING * np.linalg.norm(products))


def _spacing_of_cutoffs(backtest: Backtest, rows: Integers, times: Integers) -> int | None:
    """How many scored times usually part the ends of a series' windows; None if each has one."""
    ends = np.full(backtest.n_windows, -1)
    np.maximum.at(ends, backtest.window_of_row[rows], times)
    follows = np.diff(backtest.series_of_window[ends >= 0]) == 0
    return int(np.median(np.diff(ends[ends >= 0])[follows])) if follows.any() else None


def covariance_with_shocks(
    series: Integers, blocks: TimeBlocks, shares: Floats, influence: Floats, confidence: float
) -> Floats:
    """Of the models' scores: that between series, plus what blocks add to their own cells.

    That addition rests on few blocks, so it is raised as Student's t is over the normal.
    """
    cells, n_cells = renumber(series * np.int64(blocks.n_blocks) + blocks.of_row)
    # Without each series' own mean, how series differ cannot pass for how times do.
    means = sum_by(series, influence) / np.bincount(series, shares)
    within = influence - shares * means[:, series]
    by_block = sum_by(blocks.of_row, within)
    # A block is part of the mean that it is measured from, the more so the larger it is.
    corrections = 1 / np.sqrt(1 - np.bincount(blocks.of_row, shares))
    block_of_cell = np.zeros(n_cells, np.int64)
    block_of_cell[cells] = blocks.of_row
    shared = _products(by_block * corrections)
    shared -= _products(sum_by(cells, within) * corrections[block_of_cell])
    z = normal_quantile((1 + confidence) / 2)
    return np.asarray(
        _products(sum_by(series, influence))
        + (t_from_normal(z, blocks.n_blocks - 1) / z) ** 2 * shared
    )


def covariance_with_neighbours(blocks: TimeBlocks, influence: Floats) -> Floats:
    """Of the models' scores, with the dependence that is left between neighbouring blocks."""
    sums = sum_by(blocks.of_row, influence)
    lagged = sums[:, 1:] @ sums[:, :-1].T
    return np.asarray(_products(sums) + lagged + lagged.T)


def renumber(codes: Array) -> tuple[Integers, int]:
    """Each code's place among the distinct codes, and the number of those."""
    if codes.max() > 4 * len(codes):
        distinct, places = np.unique(codes, return_inverse=True)
        return places, len(distinct)
    n_up_to = (np.bincount(codes) > 0).cumsum()
    return n_up_to[codes] - 1, int(n_up_to[-1])


def sum_by(groups: Integers, values: Floats) -> Floats:
    """From models by rows to models by groups."""
    return np.array([np.bincount(groups, own) for own in values])


def _products(sums: Floats) -> Floats:
    return sums @ sums.T
