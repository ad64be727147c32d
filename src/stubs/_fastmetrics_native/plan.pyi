from collections.abc import Iterable
from typing import TypeAlias

from _fastmetrics_native.rows import Rows

from fastmetrics._runtime.typing import Floats, Integers, Value

_Statistic: TypeAlias = tuple[str, int | None]

class Plan:
    width: int
    offsets: list[int]
    def __init__(
        self,
        steps: Iterable[tuple[str, str, float]],
        statistics: Iterable[_Statistic],
        lower_bounds: Iterable[tuple[_Statistic, float]],
    ) -> None: ...
    def summarise(self, rows: Rows) -> Floats | tuple[int, int]: ...
    def measure(self, rows: Rows | None) -> list[Value] | None: ...
    def add_to_state(self, rows: Rows | None, state: Floats) -> bool: ...
    def merge(self, states: Floats, others: Floats, targets: Integers | None = None) -> None: ...
    def read(self, states: Floats) -> Floats: ...
