"""Columns of dates and times, read in place where their library holds them as integers."""

import datetime
from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Array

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
