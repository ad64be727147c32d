from collections.abc import Callable, Sequence
from typing import Any

from _fastmetrics_native.columns import Column

from fastmetrics._runtime.typing import Array

class Rows:
    n_rows: int
    n_models: int
    n_outputs: int
    n_groups: int
    def __init__(
        self,
        y_true: Column,
        y_pred: Column | Sequence[Column],
        weights: Column | None = None,
        omit: bool = False,
        skip: Array | None = None,
        codes: Column | None = None,
        first_code: float = 0,
        n_groups: int = 1,
        where: Column | None = None,
        gaps_of: Sequence[Column] | None = None,
    ) -> None: ...

def quick_rows(
    read: Callable[[Any], object], y_true: Any, y_pred: Any, weights: Any, omit: bool = False
) -> Rows | None: ...
