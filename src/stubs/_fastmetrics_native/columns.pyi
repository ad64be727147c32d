from typing import Any

from fastmetrics._runtime.typing import Array, Floats, Integers

class Column:
    n_rows: int
    n_outputs: int
    ndim: int
    parts: list[list[Any]]
    has_long_doubles: bool
    n_row_axes: int | None
    def __init__(
        self, parts: list[list[Any]], is_table: bool = False, n_row_axes: int | None = None
    ) -> None: ...
    def read(self, start: int, stop: int) -> Floats: ...
    def flag_missing(self, start: int, stop: int, flags: Array) -> None: ...
    def take(self, rows: Integers) -> tuple[Floats, Floats]: ...
