"""NumPy's arrays, Python's sequences, and whatever else `np.asanyarray` understands."""

import datetime
import numbers
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from _fastmetrics_native.sequences import read_list

from fastmetrics._data.adapters.base import (
    Adapter,
    Lists,
    NotANumberError,
    Numbers,
    not_numbers,
    to_column,
)
from fastmetrics._data.chunks import EXACT_INTEGERS, Chunk, as_pairs
from fastmetrics._data.groups import Groups
from fastmetrics._data.key_codes import encode_fixed, encode_objects
from fastmetrics._data.shapes import check_shape
from fastmetrics._data.time_columns import TimeColumn
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import InvalidParameterError, out_of_range
from fastmetrics._runtime.typing import Array, Flags

_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_REGISTERED_BY_A_LIBRARY = 2  # `dtype.isbuiltin` of types such as those of ml_dtypes
_SEQUENCES = (list, tuple, np.ndarray)
_COMMON_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


class NumpyArray(Adapter):
    def read_numbers(self, value: Any, name: str) -> Numbers:
        if type(value) is tuple:
            value = list(value)
        if type(value) is list and (plain := read_list(value)) is not None:
            return plain
        array, missing = _as_exact_array(value, name)
        return read_array(array, name, missing)

    def read_any_shape(self, value: Any, name: str) -> Chunk:
        array, missing = _as_exact_array(list(value) if type(value) is tuple else value, name)
        return as_chunk(array, name, missing)

    def read_times(self, value: Any, name: str) -> TimeColumn | None:
        is_times = type(value) is np.ndarray and value.dtype.kind == "M" and value.ndim == 1
        return TimeColumn.of(value) if is_times else None

    def as_lists(self, value: Any, name: str) -> list[Lists] | None:
        is_objects = isinstance(value, np.ndarray) and value.dtype.kind == "O" and value.ndim == 1
        if not (is_objects or isinstance(value, list | tuple)):
            return None
        rows = [row for row in value if isinstance(row, _SEQUENCES)]
        if not rows:
            return None
        is_list = np.array([isinstance(row, _SEQUENCES) for row in value])
        others = np.fromiter(value, object, len(value))[~is_list]
        if not np.isnan(_convert_objects(others, name)).all():
            raise ValueError(f"{name} holds both lists and single numbers. Give each row a list.")
        values = (np.ma if _holds_masked_rows(rows) else np).concatenate(rows)
        if values.ndim > 1:
            raise ValueError(f"{name} holds lists of lists. Convert it to one array.")
        lengths = np.zeros(len(value), np.int64)
        lengths[is_list] = [len(row) for row in rows]
        return [Lists(flat_numbers(values, name), lengths)]

    def read_key(self, value: Any, name: str) -> Groups:
        # A list is read as objects, or NumPy would turn NaN beside text into "nan".
        if isinstance(value, list | tuple):
            return encode_objects(value, name)
        return encode_array(*_as_array(value, name), name=name)


ARRAY = NumpyArray()


def read_array(array: Array, name: str, missing: Flags | None = None) -> Numbers:
    """Real numbers stay where they are, and anything else is converted or refused."""
    if missing is None and array.ndim == 1 and array.dtype in _COMMON_FLOATS:
        return array  # the checks below take as long as scoring a short column
    check_shape(array.shape, name)
    chunk = as_chunk(array, name, missing)
    if missing is None and not chunk.swapped and not chunk.bfloat16:
        return chunk.values
    return kernels.Column([[chunk]])


def as_chunk(array: Array, name: str, missing: Flags | None = None) -> Chunk:
    if array.dtype.isbuiltin == _REGISTERED_BY_A_LIBRARY:
        if array.dtype.name == "bfloat16":
            return Chunk(array.view(np.uint16), missing, bfloat16=True)
        array = _as_builtin_type(array)
    kind = array.dtype.kind
    if kind == "T":  # its missing values cannot be cast to floats
        array = array.astype(object)
    if kind in "OUST":
        array = _convert_objects(array if missing is None else np.where(missing, "0", array), name)
    elif kind == "c":
        raise _complex_data(name)
    elif kind not in "biuf":
        raise not_numbers(name, array.dtype, is_time=kind in "mM")
    if not array.dtype.isnative:
        native = array.view(array.dtype.newbyteorder("="))
        return Chunk(native, missing, swapped=True)
    return Chunk(array, missing)


def flat_numbers(values: Array, name: str) -> Array:
    """The values of a column of lists as a plain array of numbers."""
    if type(values) is np.ndarray and values.dtype.kind in "iuf":
        return values
    column = to_column(ARRAY.read_numbers(values, name))
    return column.read(0, len(values)).reshape(-1)


def read_rows(rows: list[Any], name: str) -> Numbers:
    """A column's values as Python objects. Among lists, a missing one is a missing row."""
    first = next((row for row in rows if row is not None), None)
    if not isinstance(first, list):
        return read_array(np.fromiter(rows, object, len(rows)), name)
    return ARRAY.read_numbers([[None] * len(first) if row is None else row for row in rows], name)


def encode_array(array: Array, missing: Flags | None = None, *, name: str) -> Groups:
    if array.ndim != 1:
        raise ValueError(f"The key {name!r} must be one column, not of shape {array.shape}.")
    if array.dtype.isbuiltin == _REGISTERED_BY_A_LIBRARY:
        array = _as_builtin_type(array)
    if array.dtype.kind not in "OT":
        return encode_fixed([Chunk(array, missing)], array.dtype)
    if missing is not None:
        array = np.where(missing, np.nan, array.astype(object))
    return encode_objects(array.tolist(), name)


def _as_exact_array(value: Any, name: str) -> tuple[Array, Flags | None]:
    array, missing = _as_array(value, name)
    if isinstance(value, list) and array.dtype.kind == "f" and is_beyond_exact_integers(array):
        array = np.array(value, object)  # NumPy may have rounded integers
    return array, missing


def _as_array(value: Any, name: str) -> tuple[Array, Flags | None]:
    """A plain ndarray, and its mask if it has one."""
    if type(value) is np.ndarray:
        return value, None
    if isinstance(value, str | bytes | Mapping | np.generic | numbers.Number):
        raise _not_an_array(value, name)
    try:
        array = np.ma.array(value) if _holds_masked_rows(value) else np.asanyarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    if array.ndim == 0 and array.dtype.kind == "O":
        raise _not_an_array(value, name)
    if type(array) is not np.ndarray and np.ma.getmask(array) is not np.ma.nomask:
        return np.asarray(array), np.ma.getmaskarray(array)
    return np.asarray(array), None


def _holds_masked_rows(value: object) -> bool:
    if not isinstance(value, list) or "numpy.ma" not in sys.modules:
        return False
    return any(issubclass(found, np.ma.MaskedArray) for found in set(map(type, value)))


def _as_builtin_type(array: Array) -> Array:
    for dtype in (np.int64, np.float32, np.float64, np.complex128):
        if np.can_cast(array.dtype, dtype):
            return array.astype(dtype)
    return array.astype(object)


def _not_an_array(value: object, name: str) -> InvalidParameterError:
    return InvalidParameterError(
        f"The {name!r} parameter must be an array-like. Got {value!r:.80} instead."
    )


def _complex_data(name: str) -> ValueError:
    return ValueError(f"Complex data not supported: take the real part or modulus of {name}.")


def is_beyond_exact_integers(values: Array) -> bool:
    return bool(np.fmax.reduce(np.abs(values), axis=None, initial=0) >= np.float64(EXACT_INTEGERS))


def _convert_objects(array: Array, name: str) -> Array:
    types = set(map(type, array.flat)) if array.dtype.kind == "O" else set()
    for found in types:
        if issubclass(found, _TIME_TYPES):
            raise not_numbers(name, found.__name__, is_time=True)
        if issubclass(found, complex | np.complexfloating):
            raise _complex_data(name)
    if (pandas := sys.modules.get("pandas")) and type(pandas.NA) in types:
        array = np.where(pandas.isna(array), np.nan, array)
    try:
        high = array.astype(np.float64)
    except OverflowError:
        raise out_of_range(f"A value in {name}") from None
    except (TypeError, ValueError) as error:
        raise NotANumberError(f"{error}: {name} must hold numbers", _first_bad_row(array)) from None
    if not types or not is_beyond_exact_integers(high):
        return high
    low = [_lost_digits(*pair) for pair in zip(array.flat, high.flat, strict=True)]
    return as_pairs(high, np.array(low, np.float64).reshape(high.shape))


def _lost_digits(item: Any, rounded: float) -> float:
    """What float64 lost of a large integer or Decimal."""
    if not isinstance(item, numbers.Number) or not EXACT_INTEGERS <= abs(rounded) < np.inf:
        return 0.0
    exact: Any = int(item) if isinstance(item, numbers.Integral) else item
    return float(exact - int(rounded))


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
