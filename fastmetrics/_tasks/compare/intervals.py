"""Intervals and p-values from resamples, each studentised by its own standard error.

Without that, 95% intervals of RMSE on skewed errors cover about 90%, and among equal models on
100 rows a false "significant" appears in 7% of runs.
"""

from collections.abc import Iterable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Floats

_TINY = 1e-300
_NORMAL = NormalDist()
_ROUNDING = 1e-13  # of a score: below this, models do not differ
# A resample that misses the one row that matters has almost no error of its own. Without a floor,
# it would widen every interval without bound.
_LEAST_ERROR = 1 / 3


class Differences(NamedTuple):
    """Models by models: the row's score minus the column's."""

    diff: Floats
    diff_low: Floats
    diff_high: Floats
    p_value: Floats


def estimate(
    scores: Floats,
    jackknife: Floats,
    resamples: Iterable[tuple[Floats, Floats]],
    confidence: float,
) -> tuple[Floats, Differences] | None:
    """Each model's (low, high), and all differences. None if no resample has a score.

    Models whose score is NaN get NaN throughout.
    """
    scored = np.flatnonzero(~np.isnan(scores))
    influence = np.nan_to_num((scores - jackknife)[:, scored], posinf=0, neginf=0)
    influence -= influence.mean(axis=0)
    noise = np.maximum(
        _ROUNDING * np.maximum(abs(scores[scored]), abs(influence).max(axis=0)), _TINY
    )
    rounds = []
    for counts, replicates in resamples:
        defined = np.isfinite(replicates[:, scored]).all(axis=1)
        deviations = (replicates - scores)[defined][:, scored]
        rounds.append((deviations, *_studentise(counts[defined], deviations, influence, noise)))
    deviations, own, largest = map(np.concatenate, zip(*rounds, strict=True))
    if not len(deviations):
        return None

    ends, errors = np.full((len(scores), 2), np.nan), np.full((len(scores),) * 2, np.nan)
    for i, model in enumerate(scored):
        reach = _critical_value(own[:, i], confidence)
        ends[model] = scores[model] + _bca(deviations[:, i], influence[:, i], reach)
        errors[model, scored] = _standard_errors(
            influence[:, i, None] - influence, noise[i] + noise
        )
    if len(influence) < 3:  # two units can only be resampled into themselves
        ends[:], errors[:] = np.nan, np.nan
    diff = scores[:, None] - scores
    # Simultaneous: every pair is judged against the largest of all pairs in each resample.
    n_beyond = len(largest) - np.searchsorted(np.sort(largest), abs(diff) / errors)
    p_value = np.where(np.isnan(errors), np.nan, (n_beyond + 1) / (len(largest) + 1))
    margin = _critical_value(largest, confidence) * errors * ~np.eye(len(scores), dtype=bool)
    return ends, Differences(diff, diff - margin, diff + margin, p_value)


def _standard_errors(influence: Floats, noise: Floats | float) -> Floats:
    unit = np.maximum(abs(influence).max(axis=0), noise)  # so that squares stay in range
    return np.asarray(np.maximum(unit * np.sqrt(np.square(influence / unit).sum(axis=0)), noise))


def _studentise(
    counts: Floats, deviations: Floats, influence: Floats, noise: Floats
) -> tuple[Floats, Floats]:
    """For each resample, |t| of each model's score, and the largest |t| of any difference."""
    drift, singles = counts @ influence, counts.astype(np.float32)

    def sizes_of_t(deviations: Floats, influence: Floats, drift: Floats, noise: Floats) -> Floats:
        error = _standard_errors(influence, noise)
        squares = singles @ np.square(influence / error, dtype=np.float32)
        relative = np.maximum(squares - np.square(drift / error) / len(influence), _LEAST_ERROR**2)
        return np.asarray(abs(deviations) / (error * np.sqrt(relative)))

    largest = np.zeros(len(counts))
    for i in range(1, influence.shape[1]):
        a, b, c = (values[:, :i] - values[:, i, None] for values in (deviations, influence, drift))
        largest = np.maximum(largest, sizes_of_t(a, b, c, noise[:i] + noise[i]).max(axis=1))
    return sizes_of_t(deviations, influence, drift, noise), largest


def _critical_value(sizes: Floats, confidence: float) -> float:
    """The order statistic at which "p_value <= 1 - confidence" and "excludes 0" agree."""
    return float(np.sort(sizes)[-max(int((1 - confidence) * (len(sizes) + 1)), 1)])


def _bca(deviations: Floats, influence: Floats, reach: float) -> Floats:
    """Efron's bias-corrected and accelerated interval, with `reach` for the normal quantile."""
    below = ((deviations < 0).sum() + (deviations <= 0).sum() + 1) / (2 * len(deviations) + 2)
    correction = _NORMAL.inv_cdf(below)
    acceleration = ((influence / _standard_errors(influence, _TINY)) ** 3).sum() / 6
    ends = correction + np.array([-reach, reach])
    adjusted = correction + ends / np.maximum(1 - acceleration * ends, 1e-3)
    low, high = np.quantile(deviations, [_NORMAL.cdf(end) for end in adjusted])
    return np.array([min(low, 0), max(high, 0)])
