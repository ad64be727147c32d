"""Arrow arrays of numbers as chunks."""

import numpy as np
from _fastmetrics_native import arrow

from fastmetrics._data.chunks import Chunk
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Array


def is_arrow(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")


def bitmap(array: arrow.Array, index: int = 0) -> Array:
    return array.buffer(index, np.uint8, (array.offset + array.length + 7) // 8)


def values_of(array: arrow.Array, dtype: str | np.dtype[np.generic], extra: int = 0) -> Array:
    return array.buffer(1, dtype, array.offset + array.length + extra)[array.offset :]


def with_nulls(array: arrow.Array, values: Array) -> Chunk:
    return Chunk(values, present=bitmap(array) if array.has_nulls else None, first_bit=array.offset)


def read_arrow(value: object) -> kernels.Column | None:
    """A column or a table, or None unless it holds plain numbers."""
    chunks = arrow.read_chunks(value)
    if not chunks:
        return kernels.Column([[]])
    is_table = chunks[0].format == "+s" and not any(chunk.has_nulls for chunk in chunks)
    outputs = (
        list(zip(*(chunk.children for chunk in chunks), strict=True)) if is_table else [chunks]
    )
    if not outputs or not all(output[0].holds_numbers for output in outputs):
        return None
    parts = [
        [with_nulls(a, np.asarray(a)) if a.has_nulls else a for a in output] for output in outputs
    ]
    return kernels.Column(parts, is_table)
