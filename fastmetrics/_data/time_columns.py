"""Columns of dates and times, read in place where their library holds them as integers."""

import datetime
import sys
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.adapters import adapter_for, numpy, pandas, polars, pyarrow
from fastmetrics._data.columns import as_column
from fastmetrics._data.zones import zone_named
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Array, ArrayLike

_TICKS_PER_DAY = {"D": 1, "s": 86_400, "ms": 86_400_000, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


class TimeColumn(NamedTuple):
    ticks: kernels.Column  # since 1970, in UTC if there is a zone. The least int64 is NaT.
    unit: str
    zone: datetime.tzinfo | None = None

    @property
    def seconds_per_tick(self) -> float:
        return 86_400 / _TICKS_PER_DAY[self.unit]

    @classmethod
    def of(cls, times: Array, zone: datetime.tzinfo | None = None) -> "TimeColumn":
        unit, multiple = np.datetime_data(times.dtype)
        if unit not in _TICKS_PER_DAY or multiple != 1 or not times.dtype.isnative:
            unit, times = "s", times.astype("M8[s]")
        return cls(kernels.Column([[times.view(np.int64)]]), unit, zone)


def read_time_column(value: ArrayLike, name: str) -> TimeColumn | None:
    """None for anything else, such as text, categories or Python's objects."""
    adapter = adapter_for(value)
    if adapter is polars.SERIES:
        return _of_polars(value, name)
    if adapter is pyarrow.ARRAY:
        return _of_pyarrow(value, name)
    if adapter in (pandas.SERIES, pandas.COLUMN):
        return _of_pandas(getattr(value, "array", value), name)
    if adapter is numpy.ARRAY and type(value) is np.ndarray:
        return TimeColumn.of(value) if value.dtype.kind == "M" and value.ndim == 1 else None
    return None


def _of_polars(series: Any, name: str) -> TimeColumn | None:
    if series.dtype.base_type().__name__ not in ("Date", "Datetime"):
        return None
    unit, zone = getattr(series.dtype, "time_unit", "D"), getattr(series.dtype, "time_zone", None)
    return TimeColumn(as_column(series.to_physical(), name), unit, zone and zone_named(zone))


def _of_pyarrow(array: Any, name: str) -> TimeColumn | None:
    types, kind = sys.modules["pyarrow"].types, array.type
    if types.is_date32(kind):
        return TimeColumn(as_column(array.cast("int32"), name), "D")
    if not types.is_timestamp(kind):
        return None
    zone = zone_named(kind.tz) if kind.tz else None
    return TimeColumn(as_column(array.cast("int64"), name), kind.unit, zone)


def _of_pandas(array: Any, name: str) -> TimeColumn | None:
    arrays = sys.modules["pandas"].arrays
    if isinstance(array, arrays.ArrowExtensionArray):
        return _of_pyarrow(array.__arrow_array__(), name)
    if not isinstance(array, arrays.DatetimeArray):
        return None
    return TimeColumn.of(np.asarray(array.tz_convert(None) if array.tz else array), array.tz)
