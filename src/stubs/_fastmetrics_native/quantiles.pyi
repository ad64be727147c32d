from _fastmetrics_native.rows import Rows

from fastmetrics._runtime.typing import Floats, Integers

def select_quantiles(
    values: Floats, weights: Floats | None, bounds: Integers, shares: Floats, tolerance: float
) -> Floats: ...
def select_errors(
    rows: Rows, absolute: bool, shares: Floats, tolerance: float
) -> Floats | None: ...
def midpoint(found: Floats) -> Floats: ...
