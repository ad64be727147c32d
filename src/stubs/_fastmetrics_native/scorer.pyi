from collections.abc import Iterable, Sequence

from _fastmetrics_native.columns import Column

from fastmetrics._runtime.typing import Floats

class Scorer:
    def __init__(
        self,
        family: str,
        truth: Column,
        n_outputs: int,
        values: Iterable[tuple[Column, int]],
        levels: Sequence[float],
        scores: Iterable[tuple[str, float, int, int]],
        median: int,
        omit: bool,
    ) -> None: ...
    def write(self, start: int, stop: int) -> tuple[Floats, bool]: ...
    def add_up(
        self, start: int, stop: int, weights: Column | None, with_points: bool
    ) -> tuple[Floats, Floats | None] | None: ...
