"""How long blocks of consecutive rows must be before they are nearly independent.

The functions take `series`: one centred series in each row, such as a model's losses or the
differences between two models' losses. One length is chosen for all of them.

Sums of independent terms have a variance in proportion to their length, and a variance that grows
faster shows dependence (the variance ratio of Lo and MacKinlay, 1988). The memory is the shortest
length beyond which no such growth is significant, as in Lepski's method (1991). This finds weak
dependence that lasts long, such as a user's, which the correlation of neighbours does not show.
"""

import math

import numpy as np

from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.compare.normal import normal_quantile

_MIN_BLOCKS = 8
FALSE_ALARMS = 0.02  # the share of independent series in which a test may find dependence
_FALSE_ALARMS_IN_MEMORY = 0.3  # once there is dependence, blocks had better be too long than short
# Blocks miss the covariance across their borders, which is about 1 / this of the variance.
_MEMORIES_PER_BLOCK = 8
_MAX_CORRELOGRAM = 512


def _normalised(series: Floats) -> Floats:
    """The series that vary, each scaled so that its squares add up to 1."""
    largest = abs(series).max(axis=1, keepdims=True)
    varies = largest[:, 0] > 0
    scaled = series[varies] / largest[varies]
    return np.asarray(scaled / np.sqrt(np.square(scaled).sum(axis=1, keepdims=True)))


def choose_block_length(series: Floats, shuffled: Floats | None = None) -> int | None:
    """The number of terms in a block, or None if the rows are independent.

    If each term is itself a sum of consecutive rows, `shuffled` holds sums of the same rows taken
    at random, which reveal dependence within a term.
    """
    n: int = series.shape[1]
    varying = _normalised(series)
    if not len(varying):
        return None
    memory = max(_memory_by_variance(varying), _longest_correlated_lag(varying))
    if memory > 1:
        n_blocks = max(n // (_MEMORIES_PER_BLOCK * memory), _MIN_BLOCKS)
        return math.ceil(n / n_blocks)
    if shuffled is not None and _exceeds_shuffled(series, shuffled):
        return min(_MEMORIES_PER_BLOCK, max(n // _MIN_BLOCKS, 1))
    return None


def _block_sums(series: Floats, length: int) -> Floats:
    return np.add.reduceat(series, np.arange(0, series.shape[1], length), axis=1)


def _pair_sums(series: Floats) -> Floats:
    sums = series[:, ::2].copy()
    sums[:, : series.shape[1] // 2] += series[:, 1::2]
    return sums


def _threshold(level: float) -> float:
    return -normal_quantile(level)


def is_significant_ratio(ratios: Floats, variances: Floats | float, level: float) -> bool:
    """Whether any ratio of variances exceeds 1, taking each as a scaled chi-squared variable.

    The cube root of one is close to normal (Wilson and Hilferty, 1931).
    """
    ninths = np.asarray(variances) / 9
    return bool(((np.cbrt(ratios) - 1 + ninths) / np.sqrt(ninths) > _threshold(level)).any())


def _memory_by_variance(series: Floats) -> int:
    memory, level = 1, FALSE_ALARMS
    while _variance_grows(series, level):
        series, memory, level = _pair_sums(series), 2 * memory, _FALSE_ALARMS_IN_MEMORY
    return memory


def _variance_grows(series: Floats, level: float) -> bool:
    """Whether sums of 2, 4, 8, ... terms vary more than they would if the terms were shuffled."""
    n_series, n = series.shape
    n_lengths = (n // 4).bit_length() - 1
    sums, squares = series, np.square(series)
    total = np.maximum(squares.sum(axis=1), 1e-30)
    fourth_powers = np.square(squares).sum(axis=1)
    for doubling in range(1, n_lengths + 1):
        sums, squares = _pair_sums(sums), _pair_sums(squares)
        n_sums = n / 2**doubling
        ratios = np.square(sums).sum(axis=1) / total * (1 - 1 / n) / (1 - 1 / n_sums)
        # The ratio is less certain than for normal terms if large ones happen to be neighbours.
        observed = 2 * (np.square(squares).sum(axis=1) - fourth_powers) / np.square(total)
        variances = np.maximum(observed, 2 / (n_sums - 1) - 2 / (n - 1))
        if is_significant_ratio(ratios, variances, level / (n_series * n_lengths)):
            return True
    return False


def _longest_correlated_lag(series: Floats) -> int:
    """This finds seasons, whose terms are correlated at a distance though neighbours are not.

    Each autocovariance is divided by its own standard error, so that outliers and changing
    variance do not pass for correlation (Lobato, Nankervis and Savin, 2001).
    """
    length = math.ceil(series.shape[1] / _MAX_CORRELOGRAM)
    sums = _block_sums(series, length)
    n_lags = sums.shape[1] // 4
    if n_lags == 0:
        return 0
    # The padding keeps the lags from wrapping around.
    spectra = np.fft.rfft([sums, np.square(sums)], 5 * _MAX_CORRELOGRAM // 4)
    products, squared_products = np.fft.irfft(np.square(abs(spectra)))[:, :, 1 : n_lags + 1]
    if_shuffled = np.square(np.vecdot(sums, sums))[:, None] / sums.shape[1]
    errors = np.sqrt(np.maximum(squared_products, np.maximum(if_shuffled, 1e-12)))
    threshold = _threshold(FALSE_ALARMS / (len(series) * n_lags))
    is_correlated = (products > threshold * errors).any(axis=0)
    return length * (1 + int(np.flatnonzero(is_correlated)[-1])) if is_correlated.any() else 0


def _exceeds_shuffled(series: Floats, shuffled: Floats) -> bool:
    scale = np.maximum(abs(series).max(axis=1), abs(shuffled).max(axis=1))[:, None]
    with np.errstate(all="ignore"):
        ratios = np.square(series / scale).sum(axis=1) / np.square(shuffled / scale).sum(axis=1)
    variance = 2 / series.shape[1] + 2 / shuffled.shape[1]
    return is_significant_ratio(ratios[np.isfinite(ratios)], variance, FALSE_ALARMS / len(series))
