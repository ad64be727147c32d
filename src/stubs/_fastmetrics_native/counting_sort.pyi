from _fastmetrics_native.rows import Rows

from fastmetrics._runtime.typing import Floats, Integers

class Buckets:
    n: int
    def __init__(
        self, rows: Rows, output: int, absolute: bool, n: int = 1, low: float = 0, high: float = 0
    ) -> None: ...
    def count(self, start: int, stop: int) -> Integers | None: ...
    def scatter(
        self, start: int, stop: int, cursors: Integers, out: Floats, out_weights: Floats | None
    ) -> bool: ...
