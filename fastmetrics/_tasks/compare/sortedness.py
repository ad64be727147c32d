"""Tells independent rows that were sorted from rows that depend on their neighbours.

Sorting by truth, prediction or error makes neighbours' losses alike without making the score any
less certain. But a time series can be sorted too, if its truth is cumulative or its model is a
straight line. Sorting only lays a smooth trend over independent losses, so the two differ in how
much the losses wander about their trend.
"""

import math

import numpy as np

from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.compare.dependence import FALSE_ALARMS, is_significant_ratio

_BACKTRACKING = 0.01  # of the distance that a sorted column covers, to allow for rounding
_MIN_SUMS = 16
_NEGLIGIBLE = 0.02  # as a share of the losses' variance
_MEDIAN_SIZE = 0.6745  # the median absolute value of a standard normal variable


@np.errstate(over="ignore", invalid="ignore")
def is_sorted(y_true: Floats, predictions: Floats) -> bool:
    """Whether the rows are in order of truth, or of any model's prediction, error or its size."""
    is_complete = ~np.isnan(y_true) & ~np.isnan(predictions).any(axis=0)
    y_true, predictions = y_true[is_complete], predictions[:, is_complete]
    errors = y_true - predictions
    for columns in (y_true[None], predictions, errors, abs(errors)):
        steps = np.diff(columns)
        travelled = abs(steps).sum(axis=1)
        if (abs(steps.sum(axis=1)) > (1 - 2 * _BACKTRACKING) * travelled).any():
            return True
    return False


def wanders_about_trend(series: Floats, shuffled: Floats, rows_per_term: int) -> bool:
    """Whether any series varies more about its trend than independent rows would.

    `series` holds sums of consecutive rows, and `shuffled` sums of the same rows in any grouping
    that ignores their order. Second differences remove the trend (Gasser, Sroka and
    Jennen-Steinmetz, 1986), and their median ignores its jumps and its steep ends.
    """
    n = series.shape[1]
    scale = abs(shuffled).max(axis=1, keepdims=True)
    varies = scale[:, 0] > 0
    series = series[varies] / scale[varies]
    overall = np.square(shuffled[varies] / scale[varies]).sum(axis=1) / n
    # The variance of a term if the rows were independent. Wandering that is far below the overall
    # variance does not matter, as when the loss is all but a function of the sorted column.
    variances = (np.square(np.diff(series)).mean(axis=1) / 2).clip(_NEGLIGIBLE * overall, overall)
    totals = series.cumsum(axis=1)
    # Over more than about the root of the number of rows, the trend's own bends would show.
    longest = max(min(2 * math.sqrt(n / rows_per_term), n / _MIN_SUMS), 1)
    lengths = [1 << doubling for doubling in range(int(longest).bit_length())]
    if not len(series):
        return False
    for length in lengths:
        sums = totals[:, length:] - totals[:, :-length]
        bends = sums[:, 2 * length :] - 2 * sums[:, length:-length] + sums[:, : -2 * length]
        if not bends.size:
            continue
        spreads = np.median(abs(bends), axis=1) / _MEDIAN_SIZE
        ratios = np.square(spreads) / (6 * length * variances)
        uncertainty = (3 * length + 4) / n + 2 / shuffled.shape[1]
        if is_significant_ratio(ratios, uncertainty, FALSE_ALARMS / (len(series) * len(lengths))):
            return True
    return False
