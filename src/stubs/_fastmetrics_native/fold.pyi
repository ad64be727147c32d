from collections.abc import Callable, Iterable
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

def fold_in_order(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    merge: Callable[[_Result, _Result], _Result],
    n_workers: int,
) -> _Result: ...
