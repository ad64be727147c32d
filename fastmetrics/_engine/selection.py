"""The definition of a quantile, on values that are all in memory."""

import sys
from collections.abc import Callable

from fastmetrics._data.batch import Batch, Result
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
    return _run(kernels.select_quantiles, weighted, values, weights, bounds, levels)


def select_errors(batch: Batch, levels: Floats, absolute: bool) -> Floats | None:
    """`select` with each output's errors as a segment. None on bad input."""
    return _run(kernels.select_errors, batch.weights is not None, batch.rows(), absolute, levels)


def _run(kernel: Callable[..., Result], weighted: bool, *arguments: object) -> Result:
    try:
        return kernel(*arguments, _WEIGHT_TOLERANCE * weighted)
    except OverflowError:
        raise too_much_weight() from None
