from _fastmetrics_native.rows import Rows

from fastmetrics._runtime.typing import Floats, Integers

def list_errors(
    rows: Rows, start: int, stop: int, absolute: bool, output: int | None = None
) -> tuple[Floats, Floats | None, Integers | None] | None: ...
def largest_errors(rows: Rows, start: int, stop: int, k: int) -> list[tuple[float, int]]: ...
def add_density(
    rows: Rows, start: int, stop: int, vertical: str, window: tuple[float, ...], counts: Integers
) -> bool: ...
