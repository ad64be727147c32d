"""pandas' columns and frames.

pandas has no public view of a nullable column's memory or of a frame's blocks, and its public ways
to the rest take longer than scoring a thousand rows. So private attributes are tried first, and
each has a public fallback that gives the same values.
"""

import sys
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from fastmetrics._data.adapters import pyarrow
from fastmetrics._data.adapters.base import Adapter, Lists, Numbers, TableAdapter, side_by_side
from fastmetrics._data.adapters.numpy import ARRAY as NUMPY
from fastmetrics._data.adapters.numpy import encode_array, read_array
from fastmetrics._data.groups import Groups, coded
from fastmetrics._data.key_codes import deduplicated
from fastmetrics._data.labels import Labels
from fastmetrics._data.shapes import check_shape
from fastmetrics._data.time_columns import TimeColumn
from fastmetrics._runtime.typing import Array, Flags


class PandasColumn(Adapter):
    """An Index or an extension array."""

    def read_numbers(self, value: Any, name: str) -> Numbers:
        array = _array_of(value)
        if type(array) is np.ndarray:
            return read_array(array, name)
        pandas = sys.modules["pandas"]
        if _is_nullable(array):
            values, missing = _values_and_mask(array)
            return read_array(values, name, missing)
        if isinstance(array, pandas.arrays.ArrowExtensionArray):
            return pyarrow.ARRAY.read_numbers(array.__arrow_array__(), name)
        if isinstance(array, pandas.Categorical) and len(array.categories):
            # NumPy's view of one with a missing value would round large integers.
            return read_array(np.asarray(array.categories)[array.codes], name, array.codes < 0)
        return read_array(np.asarray(array), name)

    def read_key(self, value: Any, name: str) -> Groups:
        array, pandas = _array_of(value), sys.modules["pandas"]
        if isinstance(array, pandas.Categorical):
            return self._read_categories(array, name)
        if _is_nullable(array):
            return encode_array(*_values_and_mask(array), name=name)
        if isinstance(array, pandas.arrays.ArrowExtensionArray):
            return pyarrow.ARRAY.read_key(array.__arrow_array__(), name)
        if isinstance(array, pandas.arrays.PeriodArray):
            array = array.to_timestamp()
        if isinstance(array.dtype, pandas.DatetimeTZDtype):
            groups = encode_array(np.asarray(array.tz_convert(None)), name=name)
            return groups.relabelled(groups.labels[0]._replace(zone=array.tz))
        return encode_array(np.asarray(array), name=name)

    def read_times(self, value: Any, name: str) -> TimeColumn | None:
        array, arrays = getattr(value, "array", value), sys.modules["pandas"].arrays
        if isinstance(array, arrays.ArrowExtensionArray):
            return pyarrow.ARRAY.read_times(array.__arrow_array__(), name)
        if not isinstance(array, arrays.DatetimeArray):
            return None
        return TimeColumn.of(np.asarray(array.tz_convert(None) if array.tz else array), array.tz)

    def as_lists(self, value: Any, name: str) -> list[Lists] | None:
        array = _array_of(value)
        if isinstance(array, sys.modules["pandas"].arrays.ArrowExtensionArray):
            return pyarrow.ARRAY.as_lists(array.__arrow_array__(), name)
        return NUMPY.as_lists(array, name)

    def own_name(self, value: Any) -> Hashable | None:
        return getattr(value, "name", None)

    def column_names(self, value: Any) -> Sequence[Hashable] | None:
        if not hasattr(value.dtype, "pyarrow_dtype"):
            return None
        return pyarrow.ARRAY.column_names(_array_of(value).__arrow_array__())

    def _read_categories(self, array: Any, name: str) -> Groups:
        if array.categories.inferred_type == "string":
            texts = np.asarray(array.categories, object)
            labels, has_repeats = Labels(texts, np.zeros(len(texts), bool)), False
        else:
            categories = self.read_key(array.categories, name)
            slots = categories.slots()
            labels = categories.labels[0].take(slots)
            has_repeats = np.bincount(slots).max(initial=0) > 1  # such as b"a" and "a"
        if array.ordered:
            labels = labels.in_given_order()
        if has_repeats:
            return deduplicated(array.codes, labels)
        return coded(array.codes, [labels.with_missing_label()])


class PandasSeries(PandasColumn):
    def row_labels(self, value: Any) -> Any:
        return value.index


class PandasFrame(TableAdapter):
    def read_numbers(self, value: Any, name: str) -> Numbers:
        is_one_array = _private(value, "_can_fast_transpose")
        if is_one_array and type(values := _private(value, "_values")) is np.ndarray:
            return read_array(values, name)
        check_shape(value.shape, name)
        return side_by_side((COLUMN.read_numbers(own, name) for own in _columns_of(value)), name)

    def column_names(self, value: Any) -> list[Hashable]:
        return list(value.columns.tolist())

    def have_same_columns(self, first: Any, second: Any) -> bool:
        return bool(first.columns.equals(second.columns))

    def row_labels(self, value: Any) -> Any:
        return value.index


COLUMN, SERIES, FRAME = PandasColumn(), PandasSeries(), PandasFrame()


def _private(value: Any, attribute: str) -> Any:
    """None if this release of pandas lacks it. A column of that name does not stand in for it."""
    try:
        return object.__getattribute__(value, attribute)
    except AttributeError:
        return None


def _array_of(column: Any) -> Any:
    """The ndarray or extension array that holds a column's values."""
    if (values := _private(column, "_values")) is not None:
        return values
    if isinstance(column.dtype, np.dtype):
        return np.asarray(column)
    return getattr(column, "array", column)


def _columns_of(frame: Any) -> Iterable[Any]:
    iterate = _private(frame, "_iter_column_arrays")
    if iterate is None:
        return (column for _, column in frame.items())
    return list(iterate())


def _is_nullable(array: Any) -> bool:
    arrays = sys.modules["pandas"].arrays
    return isinstance(array, arrays.IntegerArray | arrays.FloatingArray | arrays.BooleanArray)


def _values_and_mask(array: Any) -> tuple[Array, Flags]:
    values, missing = _private(array, "_data"), _private(array, "_mask")
    if values is None or missing is None:
        return array.to_numpy(array.dtype.numpy_dtype, na_value=0), array.isna()
    return values, missing
