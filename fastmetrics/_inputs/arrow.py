"""Arrow arrays of numbers as chunks."""

import numpy as np
from _fastmetrics_native import arrow

from fastmetrics._inputs.chunks import Chunk, Parts
from fastmetrics._runtime.typing import Array

# Arrow's format codes.
NUMBER_TYPES = {
    "c": "i1", "s": "i2", "i": "i4", "l": "i8",
    "C": "u1", "S": "u2", "I": "u4", "L": "u8",
    "e": "f2", "f": "f4", "g": "f8",
}  # fmt: skip


def is_arrow(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")


def bitmap(array: arrow.Array, index: int = 0) -> Array:
    return array.buffer(index, np.uint8, (array.offset + array.length + 7) // 8)


def values_of(array: arrow.Array, dtype: str | np.dtype[np.generic], extra: int = 0) -> Array:
    return array.buffer(1, dtype, array.offset + array.length + extra)[array.offset :]


def number_chunk(array: arrow.Array, dtype: str) -> Array | Chunk:
    values = values_of(array, dtype)
    if array.has_nulls:
        return Chunk(values, present=bitmap(array), first_bit=array.offset)
    return values


def read_arrow(value: object) -> tuple[Parts, int] | None:
    """A column's or table's parts and dimensions, or None unless it holds plain numbers."""
    chunks = arrow.read_chunks(value)
    if not chunks:
        return [[np.empty(0)]], 1
    is_table = chunks[0].format == "+s" and not any(chunk.has_nulls for chunk in chunks)
    outputs = (
        list(zip(*(chunk.children for chunk in chunks), strict=True)) if is_table else [chunks]
    )
    if not outputs or any(o[0].format not in NUMBER_TYPES or o[0].dictionary for o in outputs):
        return None
    parts = [[number_chunk(a, NUMBER_TYPES[a.format]) for a in output] for output in outputs]
    return parts, 2 if is_table else 1
