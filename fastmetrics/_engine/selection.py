"""The definition of a quantile, on values that are all in memory."""

import sys

import numpy as np

from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import Floats, Integers

# Rescaling rounds every weight and the rank, which moves a tie by less than this share of the
# total. Counts of rows are exact, so without weights the rule is NumPy's to the bit.
_WEIGHT_TOLERANCE = 4 * sys.float_info.epsilon


def select(
    values: Floats, weights: Floats | None, bounds: Integers, levels: Floats, weighted: bool
) -> Floats:
    """Segments by (lower, upper) by ascending levels: the values that each quantile averages.

    `weighted` says that the weights are the user's, not counts. Empty segments give NaN.
    """
    tolerance = _WEIGHT_TOLERANCE if weighted else 0.0
    found = kernels.select_quantiles(values, weights, bounds, levels, tolerance)
    if weighted and (np.isnan(found[:, 0, 0]) & (bounds[1:] > bounds[:-1])).any():
        raise out_of_range("The sum of the weights")
    return found


def midpoint(found: Floats) -> Floats:
    lower, upper = found[..., 0, :], found[..., 1, :]
    with np.errstate(over="ignore"):
        total = lower + upper
    return np.where(np.isinf(total), lower / 2 + upper / 2, total / 2)
