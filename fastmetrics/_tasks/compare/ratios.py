"""How far apart dependence alone could put two equally good models, in each of many groups.

A model that breaks for some weeks makes the differences large and slow, so an allowance for
dependence that is measured from them grows with the fault and hides it. This test measures the
allowance where the fault is not. It judges the logarithm of the ratio of the two losses, whose
noise does not grow with their size. It takes that noise from the better model in the group, and
from each model in a typical group, or from how the ratio varies between groups if that is more.
"""

from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Floats, Integers
from fastmetrics._tasks.compare.group_intervals import (
    errors_from_few_blocks,
    standard_errors,
    two_sided_p_values,
)
from fastmetrics._tasks.compare.normal import normal_quantile
from fastmetrics._tasks.diagnose.distributions import t_from_normal

# The logarithm of a few independent losses has a heavier tail than their mean does, so Student's t
# gets only this share of the degrees of freedom.
_SHARE_OF_DF, _MIN_DF = 1 / 6, 2
_MANY_GROUPS = 10
_MAX_GROUPS_FOR_SPREAD = 500


class Losses(NamedTuple):
    """One model's distances from a perfect score, with a value for each group."""

    values: Floats
    relative_errors: Floats
    typical_error: float  # the relative error of the median group
    df: float  # the degrees of freedom of that

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, values: Floats, influence: Floats, n_units: Integers) -> "Losses":
        series = np.nan_to_num(influence / values[:, None], posinf=0, neginf=0)
        is_unit = np.arange(series.shape[1]) < n_units[:, None]
        series = is_unit * (series - (series.sum(axis=1) / n_units)[:, None])
        errors, freedom = np.nan_to_num(standard_errors(series, n_units, in_order=True))
        is_known = np.isfinite(values) & (n_units > 1)
        if not is_known.any():
            return cls(values, errors, np.inf, 1)
        typical = np.quantile(errors[is_known], 0.5, method="lower")
        # What one group says of its own memory is rough. It may double the variance of long
        # blocks, as correlation between neighbours alone can, but no more.
        errors = np.minimum(errors, np.sqrt(2) * errors_from_few_blocks(series, n_units)[0])
        return cls(values, errors, float(typical), float(freedom[is_known].sum()))


class RatioTest(NamedTuple):
    least_gap: Floats  # the end of the difference's size that is nearer to 0, or negative
    p_value: Floats


@np.errstate(all="ignore")
def judge_ratios(one: Losses, other: Losses, level: float) -> RatioTest:
    larger, smaller = np.maximum(one.values, other.values), np.minimum(one.values, other.values)
    # The worse model's own error in a group is no guide, since that is where a fault would be.
    of_better = np.where(one.values < other.values, one.relative_errors, other.relative_errors)
    errors = np.hypot(*(np.maximum(of_better, own.typical_error) for own in (one, other)))
    log_ratios = np.log(one.values / other.values)
    known = log_ratios[np.isfinite(log_ratios)]
    if len(known) >= _MANY_GROUPS:
        errors = np.maximum(errors, _robust_deviation(known[:_MAX_GROUPS_FOR_SPREAD]))
    df = max(_SHARE_OF_DF * min(one.df, other.df), _MIN_DF)
    statistics = abs(log_ratios) / errors
    is_known = (smaller >= 0) & ~np.isnan(statistics)
    margins = errors * t_from_normal(-normal_quantile(level / 2), df)
    return RatioTest(
        np.where(is_known, larger * np.exp(-margins) - smaller, -np.inf),
        two_sided_p_values(np.where(is_known, statistics, 0), df),
    )


def _robust_deviation(values: Floats) -> float:
    """Rousseeuw and Croux's (1993) Qn, which a fault in up to half of the groups does not spoil."""
    distances = abs(values - values[:, None])[np.triu_indices(len(values), 1)]
    return float(2.22 * np.quantile(distances, 0.25))
