"""The definition of a quantile, on values that are all in memory."""

import sys

from fastmetrics._inputs.batch import Batch
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import Floats, Integers

# Rescaling rounds every weight and the rank, which moves a tie by less than this share of the
# total. Counts of rows are exact, so without weights the rule is NumPy's to the bit.
_WEIGHT_TOLERANCE = 4 * sys.float_info.epsilon

midpoint = kernels.midpoint


def select(
    values: Floats, weights: Floats | None, bounds: Integers, levels: Floats, weighted: bool
) -> Floats:
    """Segments by (lower, upper) by ascending levels: the values that each quantile averages.

    `weighted` says that the weights are the user's, not counts. Empty segments give NaN.
    """
    try:
        return kernels.select_quantiles(
            values, weights, bounds, levels, _WEIGHT_TOLERANCE * weighted
        )
    except OverflowError:
        raise out_of_range("The sum of the weights") from None


def select_errors(batch: Batch, levels: Floats, absolute: bool) -> Floats | None:
    """`select` with each output's errors as a segment. None on bad input."""
    tolerance = _WEIGHT_TOLERANCE * (batch.weights is not None)
    try:
        return kernels.select_errors(batch.rows(), absolute, levels, tolerance)
    except OverflowError:
        raise out_of_range("The sum of the weights") from None
