"""The definition of a quantile, on values that are all in memory."""

import sys

from fastmetrics._data.batch import Batch
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import too_much_weight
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
    tolerance = _WEIGHT_TOLERANCE if weighted else 0
    try:
        return kernels.select_quantiles(values, weights, bounds, levels, tolerance)
    except OverflowError:
        raise too_much_weight() from None


def select_errors(batch: Batch, levels: Floats, absolute: bool) -> Floats:
    """`select` with each output's errors as a segment. Bad input raises."""
    found = try_select_errors(batch.rows(), batch.weights is not None, levels, absolute)
    return batch.refuse(0, batch.n_rows) if found is None else found


def try_select_errors(
    rows: kernels.Rows, weighted: bool, levels: Floats, absolute: bool
) -> Floats | None:
    """None on bad input."""
    try:
        return kernels.select_errors(rows, absolute, levels, _WEIGHT_TOLERANCE if weighted else 0)
    except OverflowError:
        raise too_much_weight() from None
