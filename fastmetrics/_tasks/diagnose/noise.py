"""Descriptions of the noise and the targets. A perfect model can show any of them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastmetrics._reducers.sampling import sample_rows
from fastmetrics._runtime.typing import Floats, Integers
from fastmetrics._tasks.diagnose.advice import Scores, is_sparse
from fastmetrics._tasks.diagnose.dependence import is_dependent, variance_inflation
from fastmetrics._tasks.diagnose.distributions import normal_from_chi_squared
from fastmetrics._tasks.diagnose.estimate import Z, effective_count
from fastmetrics._tasks.diagnose.evidence import Evidence
from fastmetrics._tasks.diagnose.finding import Finding

# How large each must be to matter. Estimates must clear these by about their own error.
_HEAVY_TAILS = 1.38  # RMSE / MAE
_FUNNEL = 1.5  # widest over narrowest spread
_NEAR_ZERO = 0.008  # share of the rows

_GAUSSIAN_RATIO = math.sqrt(math.pi / 2)
_MIN_BIN_ROWS = 8
_RANKED_ROWS = 8192  # enough to confirm any funnel that is large enough to matter
_EXACT = 1e-6  # a spread, in RMSEs, too small to divide by


class _Funnel(NamedTuple):
    """The residuals' spread in up to five bands of ascending predictions."""

    spreads: Floats  # in RMSEs
    centres: Floats  # each band's mean prediction


def describe_noise(evidence: Evidence, scores: Scores, may_be_dependent: bool) -> Iterator[Finding]:
    funnel = _find_funnel(evidence, may_be_dependent)
    yield from _heavy_tails(evidence, funnel, scores)
    if funnel is not None:
        yield _funnel_finding(funnel, scores)
    yield from _targets_near_zero(evidence, scores)


def _find_funnel(evidence: Evidence, may_be_dependent: bool) -> _Funnel | None:
    totals, sample = evidence
    predictions = sample.y_pred / totals.rmse  # so that no power below overflows
    residuals = (sample.y_true - sample.y_pred) / totals.rmse
    resolution = totals.resolution / totals.rmse
    bins = _equal_bins(predictions, 10 if len(predictions) >= 400 else 5)
    counts = np.bincount(bins)
    if len(counts) < 2 or counts.min() < _MIN_BIN_ROWS:
        return None
    n_bands = min(len(counts), 5)
    bands = bins * n_bands // len(counts)

    if is_sparse(sample):
        # The noise is in the few targets that are not zero, which a cap would cut off.
        distances = np.maximum(np.abs(residuals), resolution)
        weights = sample.weights / sample.weights.max()
        spreads = np.bincount(bands, weights * distances) / np.bincount(bands, weights)
    else:
        distances = np.maximum(_distances_from_trend(bins, predictions, residuals), resolution)
        spreads = np.array([_capped_mean(distances[bands == band]) for band in range(n_bands)])
    if spreads.max() < spreads.min() * _FUNNEL * math.exp(3 / math.sqrt(len(bins))):
        return None
    ranked = sample_rows(len(bins), _RANKED_ROWS)
    differ = _differ_by_band(distances[ranked], bands[ranked], may_be_dependent)
    if spreads.max() < _EXACT or not differ:
        return None
    return _Funnel(spreads, _mean_by_bin(bands, sample.y_pred))


def _capped_mean(distances: Floats) -> float:
    """Winsorised at the 90th percentile: steadier than a median, and as deaf to a few outliers."""
    return float(np.minimum(distances, np.quantile(distances, 0.9, method="lower")).mean())


def _equal_bins(values: Floats, n_bins: int) -> Integers:
    """Each value's bin. Equal values share one, so there may be fewer bins."""
    ordered = np.sort(values)
    edges = np.unique(ordered[np.arange(1, n_bins) * len(values) // n_bins])
    bins = np.zeros(len(values), np.int64)
    for edge in edges[edges > ordered[0]]:
        bins += values >= edge
    return bins


def _mean_by_bin(bins: Integers, values: Floats) -> Floats:
    return np.bincount(bins, values) / np.maximum(np.bincount(bins), 1)


def _distances_from_trend(bins: Integers, predictions: Floats, residuals: Floats) -> Floats:
    """From each bin's own straight line, so that a fault of the model is not taken for noise."""
    centred = residuals - _mean_by_bin(bins, residuals)[bins]
    if len(bins) < 400:
        # One outlier would tilt a small bin's line, and make all of its rows look far off.
        return np.abs(centred)
    offsets = predictions - _mean_by_bin(bins, predictions)[bins]
    variances = np.maximum(_mean_by_bin(bins, offsets**2), _EXACT**2)
    slopes = _mean_by_bin(bins, offsets * centred) / variances
    return np.abs(centred - slopes[bins] * offsets)


def _differ_by_band(distances: Floats, bands: Integers, may_be_dependent: bool) -> bool:
    """Kruskal and Wallis's test. It uses ranks, which outliers cannot drive."""
    _, places, ties = np.unique(distances, return_inverse=True, return_counts=True)
    if len(ties) == 1 or bands.max() == 0:
        return False
    ranks = (ties.cumsum() - ties / 2)[places]
    band_means = _mean_by_bin(bands, ranks)
    statistic = float((np.bincount(bands) * (band_means - ranks.mean()) ** 2).sum() / ranks.var())
    within_bands = ranks - band_means[bands]
    if may_be_dependent and is_dependent(within_bands):
        statistic /= variance_inflation(within_bands, len(band_means))
    return normal_from_chi_squared(statistic, len(band_means) - 1) > Z


def _funnel_finding(funnel: _Funnel, scores: Scores) -> Finding:
    widest, narrowest = funnel.spreads.argmax(), funnel.spreads.argmin()
    size = float(funnel.spreads[widest] / funnel.spreads[narrowest])
    wide, narrow = _format_apart(funnel.centres[widest], funnel.centres[narrowest])
    if funnel.spreads[narrowest] < _EXACT:
        pattern = f"Errors hardly vary for predictions near {narrow}, and vary most near {wide}"
    else:
        pattern = (
            f"Errors are {size:.3g} times as wide for predictions near {wide} as near {narrow}"
        )
    advice = ""
    if scores.relative and widest > narrowest:
        advice = f" Score by {scores.relative} too, which allows for that."
    return Finding("funnel", size, f"{pattern}, so one interval width will not fit.{advice}")


def _format_apart(first: float, second: float) -> tuple[str, str]:
    """With three digits, or as many more as tell the two apart."""
    digits = next((n for n in range(3, 17) if f"{first:.{n}g}" != f"{second:.{n}g}"), 17)
    first, second = (float(f"{value:.{digits}g}") for value in (first, second))
    return f"{first:,}".removesuffix(".0"), f"{second:,}".removesuffix(".0")


def _heavy_tails(evidence: Evidence, funnel: _Funnel | None, scores: Scores) -> Iterator[Finding]:
    totals, sample = evidence
    weights = sample.weights / sample.weights.max()
    size = totals.rmse / totals.mae

    # A bias lowers the ratio, so it is also measured about the mean residual.
    residuals = (sample.y_true - sample.y_pred) / totals.rmse
    distances = np.abs(residuals - np.average(residuals, weights=weights))
    mean_distance = np.average(distances, weights=weights)
    if mean_distance > _EXACT:
        size = max(size, math.sqrt(np.average(distances**2, weights=weights)) / mean_distance)

    # A funnel raises the ratio by mixing spreads, even if the noise at each is Gaussian.
    mixing = 1.0
    if funnel is not None:
        mixing = math.sqrt(np.square(funnel.spreads).mean()) / funnel.spreads.mean()
    n_effective = totals.n_rows * effective_count(weights) / len(weights)
    if size / mixing > max(_HEAVY_TAILS, _GAUSSIAN_RATIO + 2 / math.sqrt(n_effective)):
        advice = f", and report {scores.robust} as well" if scores.robust else ""
        yield Finding(
            "heavy_tails",
            float(size),
            f"A few rows decide RMSE and R²: the errors' root mean square is {size:.3g} times "
            f"their average size, against 1.25 for Gaussian ones. "
            f"Look at the worst errors{advice}.",
        )


def _targets_near_zero(evidence: Evidence, scores: Scores) -> Iterator[Finding]:
    sample = evidence.sample
    sizes = np.abs(sample.y_true)
    typical = np.minimum(sizes, np.quantile(sizes, 0.95)).mean()
    is_near = (sizes <= typical / 100) & (np.abs(sample.y_true - sample.y_pred) > sizes)
    expected = _NEAR_ZERO * len(sizes)
    if is_near.sum() > expected + Z * math.sqrt(expected) + 1:
        share = float(is_near.mean())
        yield Finding(
            "targets_near_zero",
            share,
            f"{share:.1%} of the targets are at or near zero and missed by over 100%, which makes "
            f"MAPE meaningless. Score by {scores.general}.",
        )
