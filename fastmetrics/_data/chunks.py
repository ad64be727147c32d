"""Chunks: ndarrays as the kernels read them, with what is needed to decode each."""

import datetime
import numbers
import sys
from typing import NamedTuple

import numpy as np
from _fastmetrics_native.sequences import read_list

from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import Array, ArrayLike

# A value as the sum of two doubles, for the digits that one cannot hold. The kernels know it
# by these names, which no record of a user has.
PAIR = np.dtype([("_fastmetrics_high", np.float64), ("_fastmetrics_low", np.float64)])

EXACT_INTEGERS = 2.0**53  # float64 holds every integer below this
_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Chunk(NamedTuple):
    values: Array
    missing: Array | None = None  # a flag for each value
    present: Array | None = None  # Arrow's validity bitmap, from `first_bit` on
    first_bit: int = 0
    swapped: bool = False
    bfloat16: bool = False

    def take(self, rows: slice) -> "Chunk":
        missing = None if self.missing is None else self.missing[rows]
        first_bit = self.first_bit + rows.start
        return self._replace(values=self.values[rows], missing=missing, first_bit=first_bit)


def as_pairs(high: Array, low: Array) -> Array:
    """high + low as an array that the kernels read exactly."""
    if not low.any():
        return high
    pairs = np.empty(high.shape, PAIR)
    pairs["_fastmetrics_high"], pairs["_fastmetrics_low"] = high, low
    return pairs


def as_chunk(value: ArrayLike, name: str, missing: Array | None = None) -> Array | Chunk:
    """Anything that NumPy takes as an array. Numbers stay where they are."""
    items = list(value) if type(value) is tuple else value
    if type(items) is list and (plain := read_list(items)) is not None:
        return plain
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    check_shape(array.shape, name)
    kind = array.dtype.kind
    if kind == "f" and isinstance(value, list | tuple) and _is_beyond_exact_integers(array):
        array, kind = np.array(value, dtype=object), "O"  # NumPy may have rounded integers
    if kind in "OUST":
        array = _convert_objects(array if missing is None else np.where(missing, "0", array), name)
    elif kind not in "biuf":
        raise _not_real(name, str(array.dtype), kind == "c", kind in "mM")
    if not array.dtype.isnative:
        return Chunk(array.view(array.dtype.newbyteorder("=")), missing, swapped=True)
    return array if missing is None else Chunk(array, missing)


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if not shape:
        raise TypeError(
            "Input should have at least 1 dimension i.e. satisfy `len(x.shape) > 0`, "
            f"got a scalar for {name}. Wrap it in a list."
        )
    if len(shape) > 2:
        raise ValueError(
            f"Found array with dim {len(shape)}, while dim <= 2 is required. "
            f"Reshape {name} to rows by outputs."
        )
    if shape[1:] == (0,):
        raise ValueError(
            f"Found array with 0 feature(s) (shape={shape}) while a minimum of 1 is required. "
            f"Give {name} a column."
        )


def _not_real(name: str, found: str, is_complex: bool, is_time: bool) -> Exception:
    if is_complex:
        return ValueError(f"Complex data not supported: take the real part or modulus of {name}.")
    remedy = "Convert it to numbers in one unit, such as seconds." if is_time else "Convert it."
    return TypeError(f"{name} holds {found}, not real numbers. {remedy}")


def _is_beyond_exact_integers(values: Array) -> bool:
    return bool(np.fmax.reduce(np.abs(values), axis=None, initial=0) >= np.float64(EXACT_INTEGERS))


def _convert_objects(array: Array, name: str) -> Array:
    types = set(map(type, array.flat)) if array.dtype.kind == "O" else set()
    for found in types:
        is_time = issubclass(found, _TIME_TYPES)
        if is_time or issubclass(found, complex | np.complexfloating):
            raise _not_real(name, found.__name__, not is_time, is_time)
    if (pandas := sys.modules.get("pandas")) and type(pandas.NA) in types:
        array = np.where(pandas.isna(array), np.nan, array)
    try:
        high = array.astype(np.float64)
    except OverflowError:
        raise out_of_range(f"A value in {name}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{error}: {name} must hold numbers; see row {_first_bad_row(array)}."
        ) from None
    if not types or not _is_beyond_exact_integers(high):
        return high
    low = [
        int(item) - int(rounded) if isinstance(item, numbers.Integral) else 0
        for item, rounded in zip(array.flat, high.flat, strict=True)
    ]
    return as_pairs(high, np.array(low, np.float64).reshape(high.shape))


def _first_bad_row(array: Array) -> int:
    start, stop = 0, len(array)
    while stop - start > 1:
        middle = (start + stop) // 2
        try:
            array[start:middle].astype(np.float64)
            start = middle
        except (TypeError, ValueError):
            stop = middle
    return start
