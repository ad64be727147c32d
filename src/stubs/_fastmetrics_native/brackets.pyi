from _fastmetrics_native.rows import Rows

from fastmetrics._runtime.typing import Floats

def collect_brackets(
    rows: Rows, start: int, stop: int, absolute: bool, ends: Floats, max_values: int
) -> list[Floats] | None: ...
