"""Intervals for one quantity in each of many groups, such as the difference between two models.

To hold for hundreds of groups at once, an interval has to reach further into the tail than
resamples do. So it is Student's interval with a jackknife standard error, widened for dependence
and skew. One group is often too short to show either, so groups of like size pool their evidence.

`influence` is groups by units: how much each unit moves its group's value. A group's first
`n_units` columns are its units, in order, and the rest are 0.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Floats, Integers
from fastmetrics._tasks.compare.normal import normal_quantile
from fastmetrics._tasks.compare.persistence import (
    N_BLOCKS,
    chance_of_change,
    margin_of_sum,
    sum_in_blocks,
)
from fastmetrics._tasks.diagnose.distributions import normal_from_t, t_from_normal

_MIN_BLOCKS = 8
_EVIDENCE_OF_DEPENDENCE = 2.5  # in standard errors
_EVIDENCE_OF_SEASON = 3.5  # more, since any lag may show it
_MAX_CORRELATION = 0.95
_SMOOTH = 0.5  # the correlation of neighbouring blocks above which a group is said to wander
_CLEAR_CHANGE = 0.95  # its probability
_UNSEEN_JUMPS = 2 / 3  # times z². A count of 0 leaves room for a Poisson mean of about that.


class GroupIntervals(NamedTuple):
    low: Floats
    high: Floats
    p_value: Floats  # against a value of 0, for this group alone


@np.errstate(all="ignore")
def group_intervals(
    values: Floats, influence: Floats, n_units: Integers, level: float, in_order: bool
) -> GroupIntervals:
    """Each misses with a chance of about `level`. Units `in_order` may depend on neighbours."""
    z = -normal_quantile(level / 2)
    is_unit = np.arange(influence.shape[1]) < n_units[:, None]
    is_known = np.isfinite(values) & np.isfinite(influence).all(axis=1)
    influence = np.where(is_known[:, None], influence, 0)
    influence = is_unit * (influence - (influence.sum(axis=1) / n_units)[:, None])
    # The mean size of what a unit adds to the value. Dividing by it makes the groups comparable.
    scales = (is_unit * abs(influence + (values / n_units)[:, None])).sum(axis=1) / n_units
    series = np.nan_to_num(influence / scales[:, None])

    errors, freedom = standard_errors(series, n_units, in_order)
    # A group without the rare terms that others have must not seem far more certain than they do.
    typical_variance = np.square(series).sum() / n_units.sum()
    errors = np.maximum(errors, np.sqrt(typical_variance * n_units) / 2)
    critical_values = t_from_normal(z, freedom)
    if in_order:  # the memory may be longer than a few groups can show
        least_margins = _measure_wandering(margin_of_sum, series, n_units)
        errors = np.maximum(errors, least_margins / critical_values)
    margins = scales * errors * critical_values
    below, above = (_UNSEEN_JUMPS * z * z * scales * jumps for jumps in _jumps(series))
    # With fewer units, even the same sign in all of them is too likely to be chance.
    is_bounded = is_known & (2.0 ** (1 - n_units) <= level) & (freedom >= 1)

    excess = np.maximum(abs(values) - np.where(values > 0, below, above), 0)
    statistics = np.where(is_bounded & (excess > 0), excess / (scales * errors), 0)
    p_values = two_sided_p_values(statistics, freedom)
    is_defined = np.isfinite(values)
    return GroupIntervals(
        np.where(is_defined, np.where(is_bounded, values - margins - below, -np.inf), np.nan),
        np.where(is_defined, np.where(is_bounded, values + margins + above, np.inf), np.nan),
        np.where(is_defined, p_values, np.nan),
    )


def two_sided_p_values(statistics: Floats, freedom: Floats | float) -> Floats:
    sizes = np.nan_to_num(normal_from_t(statistics, freedom)) / math.sqrt(2)
    return np.array([math.erfc(size) for size in sizes.tolist()])


def _jumps(series: Floats) -> tuple[Floats, Floats]:
    """The size of the rare terms that would pull each sum down, and of those that would raise it.

    It is the third moment over the second: the group's own or that of all, whichever is larger.
    A sample that lacks such terms has both a misleading sum and a small standard error.
    """
    squares = np.square(series)
    second, third = squares.sum(axis=1), np.vecdot(squares, series)
    own, pooled = np.nan_to_num(third / second), np.nan_to_num(third.sum() / second.sum())
    return np.maximum(-own / 2, -pooled).clip(0), np.maximum(own / 2, pooled).clip(0)


def standard_errors(series: Floats, n_units: Integers, in_order: bool) -> tuple[Floats, Floats]:
    """Of each centred row's sum, with their degrees of freedom."""
    if not in_order:
        return np.sqrt(_variances(series, n_units)), (n_units - 1).astype(np.float64)
    has_changed = _measure_wandering(chance_of_change, series, n_units) > _CLEAR_CHANGE
    has_changed &= n_units >= 2 * N_BLOCKS  # a short random walk often looks like a drift
    errors, freedom = _errors_with_dependence(series * ~has_changed[:, None], n_units)
    if has_changed.any():
        # A change is no sign of a long memory, here or in other groups, so a few blocks will do.
        found = errors_from_few_blocks(series[has_changed], n_units[has_changed])
        errors[has_changed], freedom[has_changed] = found
    return errors, freedom


def errors_from_few_blocks(series: Floats, n_units: Integers) -> tuple[Floats, Integers]:
    """As `standard_errors`, from the longest blocks that there are enough of."""
    blocks, n_blocks = _in_blocks(series, n_units, series.shape[1])
    return np.sqrt(_variances(blocks, n_blocks)), n_blocks - 1


def _measure_wandering(
    measure: Callable[[Floats], Floats], series: Floats, n_units: Integers
) -> Floats:
    """`measure` of the block sums of each group that wanders smoothly, and 0 for the others."""
    length = max(series.shape[1] // N_BLOCKS, 1)
    correlations, _, _ = _neighbour_correlations(*_in_blocks(series, n_units, length))
    wanders = (n_units >= N_BLOCKS // 2) & (correlations > _SMOOTH)
    found = np.zeros(len(series))
    for size in np.unique(n_units[wanders]):
        groups = np.flatnonzero(wanders & (n_units == size))
        found[groups] = measure(sum_in_blocks(series[groups, :size]))
    return found


def _errors_with_dependence(series: Floats, n_units: Integers) -> tuple[Floats, Floats]:
    blocks, n_blocks = _in_blocks(series, n_units, _block_length(series, n_units))
    own, pooled, _ = _neighbour_correlations(blocks, n_blocks)
    # A sample understates a correlation r by about (1 + 3r) / n. The 1 is already allowed for.
    correlations = (np.maximum(own, pooled) * (1 + 3 / n_blocks)).clip(0, _MAX_CORRELATION)
    inflation = (1 + correlations) / (1 - correlations)  # as in a first-order autoregression
    seasonal = _seasonal_inflation(series, n_units)
    variances = np.maximum(
        _variances(blocks, n_blocks) * inflation, _variances(series, n_units) * seasonal
    )
    return np.sqrt(variances), np.minimum((n_blocks - 1) / inflation, (n_units - 1) / seasonal)


def _variances(terms: Floats, n_terms: Integers) -> Floats:
    """Of each row's sum, if its terms are independent."""
    return np.asarray(np.square(terms).sum(axis=1) * n_terms / (n_terms - 1))


def _seasonal_inflation(series: Floats, n_units: Integers) -> float:
    """The factor on a variance from every lag at which the groups together show a correlation.

    Blocks miss a season if a group is only a few seasons long.
    """
    width = series.shape[1]
    scaled = np.nan_to_num(series / np.sqrt(_variances(series, n_units) / n_units)[:, None])
    spectrum = np.square(abs(np.fft.rfft(scaled, 2 * width))).sum(axis=0)
    n_pairs = (n_units[:, None] - np.arange(1, width)).clip(0) * scaled.any(axis=1, keepdims=True)
    products = np.fft.irfft(spectrum)[1:width] + (n_pairs / n_units[:, None]).sum(axis=0)
    is_clear = products > _EVIDENCE_OF_SEASON * np.sqrt(n_pairs.sum(axis=0))
    return float(1 + 2 * products[is_clear].sum() / n_units.sum())


def _block_length(series: Floats, n_units: Integers) -> int:
    """Twice the longest length at which neighbouring blocks are clearly correlated, or else 1."""
    chosen = 1
    for doubling in range(int(n_units.max() // _MIN_BLOCKS).bit_length()):
        _, _, evidence = _neighbour_correlations(*_in_blocks(series, n_units, 1 << doubling))
        if evidence > _EVIDENCE_OF_DEPENDENCE:
            chosen = 2 << doubling
    return chosen


def _in_blocks(series: Floats, n_units: Integers, length: int) -> tuple[Floats, Integers]:
    """Sums of about `length` units, or of fewer where a group would have too few blocks."""
    if length == 1:
        return series, n_units
    n_blocks = np.maximum(n_units // length, np.minimum(n_units, _MIN_BLOCKS))
    ends = np.arange(1, n_blocks.max() + 1) * n_units[:, None] // n_blocks[:, None]
    totals = np.take_along_axis(series.cumsum(axis=1), np.minimum(ends, n_units[:, None]) - 1, 1)
    return np.diff(totals, prepend=0), n_blocks


def _neighbour_correlations(blocks: Floats, n_blocks: Integers) -> tuple[Floats, float, float]:
    """Each group's, that of all groups, and the latter in its standard errors."""
    products = np.vecdot(blocks[:, 1:], blocks[:, :-1]) / np.vecdot(blocks, blocks)
    own = np.nan_to_num(products + 1 / n_blocks)  # centring takes 1 / n from a correlation
    n_terms = max(n_blocks[np.isfinite(products)].sum(), 1)
    pooled = float(own @ n_blocks / n_terms)
    return own, pooled, pooled * math.sqrt(n_terms)
