from _fastmetrics_native.rows import Rows

from fastmetrics._runtime.typing import Floats, Integers

def count_rows(
    rows: Rows, start: int, stop: int, outputs: range
) -> tuple[Integers, bool, bool] | None: ...
def copy_rows(
    rows: Rows,
    start: int,
    stop: int,
    outputs: range,
    cursors: Integers,
    truth: Floats,
    prediction: Floats,
    weights: Floats | None,
    truth_low: Floats | None,
    prediction_low: Floats | None,
) -> bool: ...
