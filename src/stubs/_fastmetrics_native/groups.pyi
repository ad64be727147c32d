from _fastmetrics_native.rows import Rows

from fastmetrics._runtime.typing import Array

def write_groups(rows: Rows, start: int, stop: int, out: Array) -> None: ...
