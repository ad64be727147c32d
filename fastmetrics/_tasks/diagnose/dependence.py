"""How much less rows tell when neighbours resemble each other, as in a time series."""

import math

import numpy as np

from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.diagnose.distributions import normal_from_chi_squared
from fastmetrics._tasks.diagnose.estimate import dot

_MIN_BLOCKS = 8
_MAX_BEYOND_BLOCKS = 4.0  # how many times the inflation may exceed what the blocks show
# Missing a dependence gives false findings, whereas imagining one costs only a little power. So
# these bars, in standard errors, are lower than a finding's.
_NEIGHBOUR_Z = 2.5
_BLOCK_Z = 3.0
_LARGE_CORRELATION = 0.2  # too large to ignore, even among rows so few that it may be chance


def is_sorted_by_outcome(truth: Floats, predictions: Floats) -> bool:
    """Whether sorting has made neighbours alike, so that the order says nothing of dependence."""
    residuals = truth - predictions
    if _is_sorted(residuals) or _is_sorted(np.abs(residuals)):
        return True
    # Where the predictions are in order too, the rows are a series that only rises or only falls.
    return _is_sorted(truth) and not _is_sorted(predictions)


def _is_sorted(values: Floats) -> bool:
    steps = np.diff(values)
    return bool(steps.min() >= 0 or steps.max() <= 0)


def is_dependent(values: Floats) -> bool:
    """Whether neighbours among these centred values are more alike than chance allows."""
    if _neighbour_correlation(values) > min(
        _NEIGHBOUR_Z / math.sqrt(len(values)), _LARGE_CORRELATION
    ):
        return True
    return any(
        normal_from_chi_squared(ratio * n_blocks, n_blocks) > _BLOCK_Z
        for n_blocks, ratio in _block_variance_ratios(values).items()
    )


def variance_inflation(values: Floats, n_fitted: int) -> float:
    """The variance of the sum of these centred values, over what independence would give.

    Sums of blocks show clusters and long memory. They understate a memory that is as long as the
    blocks, for which the formula of a first-order autoregression stands in. That formula takes a
    smooth season for a long memory, although it cancels within blocks, so they limit it.
    """
    # Each coefficient that was fitted to centre the values has absorbed some of their correlation.
    correlation = _neighbour_correlation(values) + 2 * n_fitted / len(values)
    correlation = min(correlation, 1 - 1 / len(values))
    autoregressive = (1 + correlation) / (1 - correlation)
    in_blocks = max([1.0, *_block_variance_ratios(values).values()])
    inflation = max(in_blocks, min(autoregressive, _MAX_BEYOND_BLOCKS * in_blocks))
    return min(inflation, len(values))


def _neighbour_correlation(values: Floats) -> float:
    total = dot(values, values)
    return dot(values[1:], values[:-1]) / total if total else 0.0


def _block_variance_ratios(values: Floats) -> dict[int, float]:
    """For blocks of 2, 4, 8, ... rows, by their number: their sums' squares over the rows' own."""
    total = dot(values, values)
    ratios = {}
    sums = values
    while total and len(sums) >= 2 * _MIN_BLOCKS:
        odd_ones, sums = sums[1::2], sums[::2].copy()
        sums[: len(odd_ones)] += odd_ones
        ratios[len(sums)] = dot(sums, sums) / total
    return ratios
