from typing import Any

from numpy.typing import DTypeLike, NDArray

class Array:
    format: str
    length: int
    offset: int
    n_buffers: int
    has_nulls: bool
    children: list[Array]
    dictionary: Array | None
    def buffer(self, index: int, dtype: DTypeLike, count: int) -> NDArray[Any]: ...

def read_chunks(source: object) -> list[Array]: ...
