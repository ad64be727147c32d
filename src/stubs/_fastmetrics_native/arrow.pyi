from typing import Any

from numpy.typing import DTypeLike, NDArray

class Array:
    format: str
    length: int
    offset: int
    n_buffers: int
    has_nulls: bool
    is_ordered: bool
    extension: str | None
    holds_numbers: bool
    children: list[Array]
    dictionary: Array | None
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def buffer(self, index: int, dtype: DTypeLike, count: int) -> NDArray[Any]: ...

def read_chunks(source: object) -> list[Array]: ...
