"""P-values and critical values that allow for having compared many models.

`null` always holds one value for each resample: the largest studentised difference among some
pairs, which is what an observed difference has to exceed.
"""

from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Floats, Integers


class Tests(NamedTuple):
    """A p-value is at most 1 - confidence exactly if its statistic exceeds its critical value."""

    p_values: Floats
    critical_values: Floats


def critical_values(null: Floats, n_undefined: Integers, confidence: float) -> Floats:
    """A resample in which the metric is undefined counts as beyond every value."""
    rank = _n_significant(len(null), confidence) - n_undefined
    return np.where(rank > 0, np.sort(null)[-np.maximum(rank, 1)], np.inf)


def single_step(
    statistics: Floats, null: Floats, n_undefined: Integers, confidence: float
) -> Tests:
    """Judge every statistic against the same null (Westfall and Young, 1993)."""
    n_beyond = len(null) - np.searchsorted(np.sort(null), statistics)
    return Tests(
        _p_values(n_beyond + n_undefined, len(null)), critical_values(null, n_undefined, confidence)
    )


def step_down(statistics: Floats, nulls: Floats, n_undefined: Integers, confidence: float) -> Tests:
    """Judge ascending statistics from the largest down, each against its own column of `nulls`.

    Column k covers the pairs among the models that are left when statistic k is judged, so a model
    that is clearly worse no longer counts against the others. This is the elimination of the model
    confidence set (Hansen, Lunde and Nason, 2011), with the p-values of Romano and Wolf (2016).
    """
    n_beyond = (nulls >= statistics).sum(axis=0)
    n_beyond = np.maximum.accumulate(n_beyond[::-1])[::-1]
    critical = np.empty(len(statistics))
    for step, undefined in enumerate(n_undefined):
        # Elimination stops at the first model that stays, and its null serves all that are left.
        n_staying = (n_beyond + undefined >= _n_significant(len(nulls), confidence)).sum()
        null = nulls[:, max(step, n_staying - 1)]
        critical[step] = critical_values(null, undefined, confidence)
    return Tests(_p_values(n_beyond + n_undefined, len(nulls)), critical)


def _n_significant(n_resamples: int, confidence: float) -> int:
    """How many of the smallest possible p-values are significant."""
    return max(int(round((1 - confidence) * (n_resamples + 1), 6)), 1)


def _p_values(n_beyond: Integers, n_resamples: int) -> Floats:
    return np.minimum((n_beyond + 1) / (n_resamples + 1), 1)
