"""The variance of a score on a panel whose rows are in order of date.

Each series then comes round once for every date. Its errors go together although they are far
apart, and every block of rows holds the same series, so blocks do not show how series differ.

With T dates, such rows have a peak in their spectrum at every multiple of T cycles, and those
peaks are as high as the one at 0, which is the variance of the sum. A season is smooth, so it has
only the first few peaks.
"""

import numpy as np

from fastmetrics._runtime.typing import Floats

_MIN_PEAKS, _MAX_PEAKS = 8, 32
_STEPS_PER_DATE = 32  # the last date may be incomplete, so their number need not be whole
_BACKGROUND_BANDS = 8
_OUTLIERS = 0.05  # the share of terms that is clipped at each end, or two of them would be a cycle
# A height is in units of the background. Capped heights of noise have this mean and deviation.
_CAP, _NOISE_MEAN, _NOISE_DEVIATION = 3.0, 0.95, 0.84
_EVIDENCE = 4.5  # in standard errors. Thousands of numbers of dates are tried.


def covariance_between_series(influence: Floats, series: Floats) -> Floats | None:
    """Of the scores, or None if the rows are no such panel.

    `influence` is models by runs of rows, and `series` are those in which to look for the peaks.
    """
    n_dates = _count_dates(series)
    if n_dates is None:
        return None
    n_runs = influence.shape[1]
    cycles = n_dates * np.arange(1, min(int(n_runs / 2 / n_dates), _MAX_PEAKS) + 1)
    waves = np.exp(2j * np.pi * np.outer(np.arange(n_runs) / n_runs, cycles))
    peaks = influence @ waves
    return np.asarray((peaks @ peaks.conj().T).real / len(cycles))


def _count_dates(series: Floats) -> float | None:
    if series.shape[1] <= 4 * _MIN_PEAKS:
        return None
    heights = _relative_spectrum(series)
    spacings = np.arange(2 * _STEPS_PER_DATE, len(heights) // _MIN_PEAKS)
    places = np.outer(spacings, np.arange(1, _MAX_PEAKS + 1))
    is_peak = places < len(heights)
    n_peaks = is_peak.sum(axis=1)
    peaks = is_peak * heights.take(places, mode="clip")
    # Rows that depend on their neighbours have a spectrum that is as high between the peaks.
    troughs = is_peak * heights.take(places - spacings[:, None] // 2, mode="clip")
    at_peaks, at_troughs = np.minimum([peaks, troughs], _CAP).sum(axis=2) / n_peaks
    excess = at_peaks - np.maximum(at_troughs, _NOISE_MEAN)
    is_clear = excess * np.sqrt(n_peaks) > _EVIDENCE * _NOISE_DEVIATION
    if not is_clear.any():
        return None
    return float(spacings[np.argmax(is_clear * peaks.sum(axis=1))] / _STEPS_PER_DATE)


def _relative_spectrum(series: Floats) -> Floats:
    """The mean periodogram of the series, over its own mean in each band of frequencies."""
    n_runs = series.shape[1]
    clipped = series.clip(*np.quantile(series, [_OUTLIERS, 1 - _OUTLIERS], axis=1, keepdims=True))
    varying = clipped[np.ptp(clipped, axis=1) > 0]
    scaled = (varying - varying.mean(axis=1, keepdims=True)) / np.ptp(varying, axis=1)[:, None]
    scaled /= scaled.std(axis=1, keepdims=True)
    # The series are pooled by their autocovariances, so that the long transform is made only once.
    coarse = np.square(abs(np.fft.rfft(scaled, 2 * _next_power_of_two(n_runs)))).sum(axis=0)
    by_lag = np.fft.irfft(coarse)[:n_runs]
    powers = 2 * np.fft.rfft(by_lag, _STEPS_PER_DATE * n_runs)[:-1].real - by_lag[0]
    bands = powers.reshape(_BACKGROUND_BANDS, -1)
    return np.ravel(bands / np.maximum(bands.mean(axis=1, keepdims=True), 1e-9))


def _next_power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()
