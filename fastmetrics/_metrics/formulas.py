"""From the values that a metric needs to its score. Each works on floats and on arrays alike."""

import math
import sys

import numpy as np

from fastmetrics._engine.arithmetic import any_of, divide, sqrt, where
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import Floats, Value


def explained_share(unexplained: Value, total: Value) -> Value:
    return 1 - divide(unexplained, total)


def explained_share_or_nan(unexplained: Value, total: Value) -> Value:
    return where(total == 0, math.nan, explained_share(unexplained, total))


def explained_share_around_zero(mse: Value, mean: Value, variance: Value) -> Value:
    size = _hypot(mean, sqrt(variance))  # the root of the mean square, which cannot overflow
    return explained_share_or_nan(where(size == 0, 0.0, divide(mse, size)), size)


def adjusted_share(n_features: int, share: Value, n_rows: Value) -> Value:
    n_free = n_rows - n_features - 1
    return where(n_free > 0, 1 - divide((1 - share) * (n_rows - 1), n_free), math.nan)


def pinball_loss(alpha: Value, under: Value, over: Value) -> Value:
    return alpha * under + (1 - alpha) * over


def largest_size(lowest: Value, highest: Value) -> Value:
    return where(-lowest > highest, 0 - lowest, highest + 0)  # neither gives -0


def largest_over_outputs(scores: Floats) -> Floats:
    return np.asarray(scores.max(axis=-1))


def explain_percentage_error(of_others: Floats, n_missed_zeros: Floats) -> str:
    n = n_missed_zeros.sum()
    return f"the model missed {n:,.0f} zero {'target' if n == 1 else 'targets'}"


def pearson(covariance: Value, truth_variance: Value, prediction_variance: Value) -> Value:
    return _within_one(divide(covariance, sqrt(truth_variance) * sqrt(prediction_variance)))


def concordance(
    covariance: Value, truth_variance: Value, prediction_variance: Value, residual: Value
) -> Value:
    # In quarters, so that the sum cannot overflow.
    total = truth_variance / 4 + prediction_variance / 4 + (residual / 2) * (residual / 2)
    return _within_one(divide(covariance / 2, total))


def kling_gupta(
    covariance: Value,
    truth_variance: Value,
    prediction_variance: Value,
    residual: Value,
    mean: Value,
) -> Value:
    correlation = pearson(covariance, truth_variance, prediction_variance)
    spread = divide(sqrt(prediction_variance), sqrt(truth_variance))
    distance = _hypot(_hypot(correlation - 1, spread - 1), divide(residual, mean))
    return where((mean == 0) | (correlation != correlation), math.nan, 1 - distance)


def share_of_largest(power: int, mean: Value, lowest: Value, highest: Value) -> Value:
    """A mean of errors to some power, as a share of the largest. It is 0 if they all are."""
    largest = largest_size(lowest, highest)
    for _ in range(power):
        mean = divide(mean, where(largest == 0, 1.0, largest))
    return where(mean > 1, 1.0, mean)


@np.errstate(over="ignore", under="ignore")
def area_over_rroc(variance: Value, weight: Value) -> Value:
    area = variance * weight * weight / 2
    if any_of((variance > 0) & ((area <= sys.float_info.min) | (area == math.inf))):
        raise out_of_range()
    return area


def coverage(share: Value) -> Value:
    """Sums of weights are rounded, but an interval that covers every row must score 1."""
    return where(share > 1 - 2.0**-48, 1.0, share)


def infinite_if_flagged(score: Value, n_flagged: Value) -> Value:
    return where(n_flagged > 0, math.inf, score)


def undefined_if_flagged(score: Value, n_flagged: Value) -> Value:
    return where(n_flagged > 0, math.nan, score)


def spread_over_skill(variance: Value, mse: Value, n_single_members: Value) -> Value:
    return undefined_if_flagged(divide(sqrt(variance), sqrt(mse)), n_single_members)


@np.errstate(over="ignore")
def interval_score(tail: float, width: Value, n_unbounded: Value, distance: Value) -> Value:
    score = width + distance / tail
    if any_of(score == math.inf):
        raise out_of_range()
    return infinite_if_flagged(score, n_unbounded)


def _within_one(correlation: Value) -> Value:
    return where(correlation > 1, 1.0, where(correlation < -1, -1.0, correlation))


def _hypot(a: Value, b: Value) -> Value:
    if isinstance(a, float) and isinstance(b, float):
        return math.hypot(a, b)
    return np.hypot(a, b)
