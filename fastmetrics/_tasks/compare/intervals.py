"""Studentised resamples, and the interval of one score.

Each resample is divided by its own standard error. Without that, 95% intervals of RMSE on skewed
errors cover about 90%, and among equal models on 100 rows a false "significant" appears in 7% of
runs.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Array, Floats
from fastmetrics._tasks.compare.normal import normal_cdf, normal_quantile

_TINY = 1e-300
_ROUNDING = 1e-13  # of a score: below this, models do not differ
# A resample that misses the one row that matters has almost no error of its own. Without a floor,
# it would widen every interval without bound.
_LEAST_ERROR = 1 / 3


class Jackknife(NamedTuple):
    influence: Floats  # models by units: how much each unit moves each score
    rounding: Floats  # the least standard error that each score can have

    @classmethod
    def of(cls, scores: Floats, scores_without_each_unit: Floats) -> "Jackknife":
        influence = np.nan_to_num((scores - scores_without_each_unit).T, posinf=0, neginf=0)
        influence = np.ascontiguousarray(influence - influence.mean(axis=1, keepdims=True))
        sizes = np.maximum(abs(scores), abs(influence).max(axis=1))
        return cls(influence, np.maximum(_ROUNDING * sizes, _TINY))


class Resamples(NamedTuple):
    """Each array is models by resamples. A deviation is NaN where the metric is undefined."""

    deviations: Floats  # of the resample's score from the score
    sizes: Floats  # of the deviations, in the resample's own standard errors
    largest: Floats  # row k has the largest size of a difference among the models up to k


def standard_errors(influence: Floats, rounding: Floats | float) -> Floats:
    scale = np.maximum(abs(influence).max(axis=1), rounding)  # so that squares stay in range
    scaled = influence / scale[:, None]
    return np.asarray(np.maximum(scale * np.sqrt(np.vecdot(scaled, scaled)), rounding))


def studentise(
    rounds: Iterable[tuple[Floats, Floats]],
    jackknife: Jackknife,
    pair_errors: Floats,
    signs: Floats,
) -> Resamples:
    """From rounds of counts (resamples by units) and deviations (resamples by models).

    The difference of models i and j is score[i] - signs[i, j] * score[j], and pair_errors[i, j] is
    its standard error.
    """
    influence = jackknife.influence
    own_errors = standard_errors(*jackknife)
    results = []
    for counts, by_resample in rounds:
        deviations = np.where(np.isfinite(by_resample.T), by_resample.T, np.nan)
        drifts = influence @ counts.T
        counts32 = counts.astype(np.float32)  # halves the time of the products for all pairs
        largest = np.zeros(deviations.shape)
        for i in range(1, len(influence)):
            differences = (
                values[i] - signs[i, :i, None] * values[:i]
                for values in (deviations, influence, drifts)
            )
            sizes = _sizes(counts32, pair_errors[i, :i], *differences)
            largest[i] = np.fmax(largest[i - 1], np.fmax.reduce(sizes))
        sizes = _sizes(counts, own_errors, deviations, influence, drifts)
        results.append((deviations, np.nan_to_num(sizes), largest))
    return Resamples(*(np.concatenate(parts, axis=1) for parts in zip(*results, strict=True)))


def _sizes(
    counts: Array, errors: Floats, deviations: Floats, influence: Floats, drifts: Floats
) -> Floats:
    """A resample's variance is that of the influences that it drew, whose sum is its drift."""
    scales = 1 / errors[:, None]
    squares = np.square(influence * scales, dtype=counts.dtype) @ counts.T
    variances = squares - np.square(drifts * scales) / influence.shape[1]
    return np.asarray(abs(deviations) * scales / np.sqrt(np.maximum(variances, _LEAST_ERROR**2)))


def bca(deviations: Floats, influence: Floats, critical_value: float) -> tuple[float, float]:
    """The ends of Efron's (1987) bias-corrected and accelerated interval, less the score.

    The bootstrap's own studentised critical value takes the place of the normal quantile.
    """
    if np.isinf(critical_value):
        return -np.inf, np.inf
    deviations = np.sort(deviations[~np.isnan(deviations)])
    below = ((deviations < 0).sum() + (deviations <= 0).sum() + 1) / (2 * len(deviations) + 2)
    correction = normal_quantile(below)
    scaled = influence / standard_errors(influence[None], _TINY)
    acceleration = (scaled * scaled * scaled).sum() / 6
    ends = correction + np.array([-critical_value, critical_value])
    adjusted = correction + ends / np.maximum(1 - acceleration * ends, 1e-3)
    places = [normal_cdf(end) * (len(deviations) - 1) for end in adjusted]
    low, high = np.interp(places, np.arange(len(deviations)), deviations)
    return min(low, 0), max(high, 0)
