"""Chunks: ndarrays as the kernels read them, with what is needed to decode each."""

from collections.abc import Callable
from types import EllipsisType
from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Array

# A value as the sum of two doubles, for the digits that one cannot hold. The kernels know it
# by these names, which no record of a user has.
PAIR = np.dtype([("_fastmetrics_high", np.float64), ("_fastmetrics_low", np.float64)])

EXACT_INTEGERS = 2.0**53  # float64 holds every integer below this


class Chunk(NamedTuple):
    values: Array
    missing: Array | None = None  # a flag for each value
    present: Array | None = None  # Arrow's validity bitmap, from `first_bit` on
    first_bit: int = 0
    swapped: bool = False
    bfloat16: bool = False

    def block(self, slices: tuple[slice, ...]) -> "Chunk":
        """A view along its first axes. Only a chunk with one axis of rows can have a bitmap."""
        index: tuple[slice | EllipsisType, ...] = (*slices, ...)
        missing = None if self.missing is None else self.missing[index]
        first_bit = 0 if self.present is None else self.first_bit + slices[0].start
        return self._replace(values=self.values[index], missing=missing, first_bit=first_bit)

    def viewed(self, view: Callable[[Array], Array]) -> "Chunk":
        """The same view of the values and of their flags. It must have no bitmap."""
        missing = None if self.missing is None else view(self.missing)
        return self._replace(values=view(self.values), missing=missing)


def as_pairs(high: Array, low: Array) -> Array:
    """high + low as an array that the kernels read exactly."""
    if not low.any():
        return high
    pairs = np.empty(high.shape, PAIR)
    pairs["_fastmetrics_high"], pairs["_fastmetrics_low"] = high, low
    return pairs
