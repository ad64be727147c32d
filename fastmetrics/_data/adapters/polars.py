"""polars' series and frames. Only plain types are exported as Arrow: others crash some releases."""

import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from fastmetrics._data.adapters import arrow, pyarrow
from fastmetrics._data.adapters.base import (
    SMALL_FRAME_CELLS,
    Adapter,
    Lists,
    Numbers,
    TableAdapter,
    is_worth_copying,
    not_numbers,
    side_by_side,
    to_column,
    too_fine_a_time,
)
from fastmetrics._data.adapters.numpy import (
    encode_array,
    flat_numbers,
    is_beyond_exact_integers,
    read_array,
    read_rows,
)
from fastmetrics._data.groups import Groups
from fastmetrics._data.key_codes import encode_objects
from fastmetrics._data.labels import Labels
from fastmetrics._data.shapes import check_shape
from fastmetrics._data.time_columns import TimeColumn
from fastmetrics._data.zones import zone_named

_FLOATS = frozenset(f"Float{bits}" for bits in (16, 32, 64))
_NUMBERS = _FLOATS | {f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)}
_PLAIN_KEYS = _NUMBERS | {"String"}
_MIN_COPY_WIDTH = 20  # polars starts threads to copy a frame


class PolarsSeries(Adapter):
    def read_numbers(self, value: Any, name: str) -> Numbers:
        polars, dtype = sys.modules["polars"], value.dtype
        kind = type(dtype).__name__
        if kind in _NUMBERS:
            return arrow.PRODUCER.read_numbers(value, name)
        if kind == "Boolean":
            return self.read_numbers(value.cast(polars.UInt8), name)
        if kind == "Struct":
            return FRAME.read_numbers(value.struct.unnest(), name)
        if kind == "Decimal":  # only the way through text gives the nearest float
            nearest = value.cast(str).cast(polars.Float64).to_numpy()
            if not is_beyond_exact_integers(nearest):
                return read_array(nearest, name)
        if _is_extension(dtype):
            raise not_numbers(name, dtype)
        if dtype.is_temporal():
            raise not_numbers(name, dtype, is_time=True)
        if kind == "Array" and len(dtype.shape) == 1 and type(dtype.inner).__name__ in _FLOATS:
            return read_array(value.to_numpy(), name)
        return read_rows(value.to_list(), name)

    def read_key(self, value: Any, name: str) -> Groups:
        kind = value.dtype.base_type().__name__
        if not len(value):
            return encode_objects([], name)
        if kind in _PLAIN_KEYS:
            return arrow.PRODUCER.read_key(value, name)
        if kind in ("Date", "Datetime", "Duration"):
            return self._read_times(value, name)
        # Exporting categories as an Arrow dictionary recodes every row.
        if kind == "Enum" or (kind == "Categorical" and hasattr(value.cat, "to")):
            return self._read_categories(value, name)
        if kind == "Categorical":  # before polars 1.43, a code cannot be turned back into text
            return self.read_key(value.cast(str), name)
        if kind == "Time" and (value.to_physical() % 1000).max():
            raise too_fine_a_time(name)
        if kind == "Boolean":
            missing = value.is_null().to_numpy()
            return encode_array(value.fill_null(False).to_numpy(), missing, name=name)
        if _is_extension(value.dtype):
            return pyarrow.ARRAY.read_key(value.to_arrow(), name)
        return encode_objects(value.to_list(), name)

    def read_times(self, value: Any, name: str) -> TimeColumn | None:
        dtype = value.dtype
        if dtype.base_type().__name__ not in ("Date", "Datetime"):
            return None
        unit, zone = getattr(dtype, "time_unit", "D"), getattr(dtype, "time_zone", None)
        ticks = to_column(self.read_numbers(value.to_physical(), name))
        return TimeColumn(ticks, unit, zone_named(zone) if zone else None)

    def as_lists(self, value: Any, name: str) -> list[Lists] | None:
        kind = type(value.dtype).__name__
        if kind not in ("List", "Array") or not len(value):
            return None
        return [_flatten(chunk, name) for chunk in value.get_chunks()]

    def own_name(self, value: Any) -> Hashable | None:
        return value.name or None

    def column_names(self, value: Any) -> list[str] | None:
        fields = getattr(value.dtype, "fields", None)
        return None if fields is None else [field.name for field in fields]

    def _read_times(self, value: Any, name: str) -> Groups:
        groups, dtype = self.read_key(value.to_physical(), name), value.dtype
        kind = "timedelta64" if dtype.base_type().__name__ == "Duration" else "datetime64"
        unit, zone = getattr(dtype, "time_unit", "D"), getattr(dtype, "time_zone", None)
        counts = groups.labels[0]
        times = counts.values.astype(f"{kind}[{unit}]")
        return groups.relabelled(Labels(times, counts.missing, zone_named(zone) if zone else None))

    def _read_categories(self, value: Any, name: str) -> Groups:
        polars, physical = sys.modules["polars"], value.to_physical()
        groups = self.read_key(physical, name)
        codes, missing = groups.labels[0].values.astype(np.int64), groups.labels[0].missing
        if isinstance(value.dtype, polars.Enum):
            # What lies under a null need not be a code.
            categories = np.array([*value.dtype.categories, ""], object)
            texts, positions = categories.take(codes, mode="clip"), codes.astype(np.float64)
        else:
            known = polars.Series(codes).cast(physical.dtype).cat.to(value.dtype, strict=False)
            texts, positions = np.array(known.cast(str).fill_null("").to_list(), object), None
        return groups.relabelled(Labels(texts, missing, positions=positions))


class PolarsFrame(TableAdapter):
    def read_numbers(self, value: Any, name: str) -> Numbers:
        check_shape(value.shape, name)
        kinds = {kind.__name__ for kind in set(map(type, value.dtypes))}
        if kinds <= _NUMBERS:
            is_wide = value.width >= _MIN_COPY_WIDTH
            if is_wide and len(kinds) == 1 and is_worth_copying(value.shape):
                copy = value.to_numpy()
                if kinds <= _FLOATS or copy.dtype.kind in "iu":  # nulls turn integers into floats
                    return read_array(copy, name)
            # Exporting a whole frame joins its chunks, which is a copy.
            if value.height * value.width <= SMALL_FRAME_CELLS or max(value.n_chunks("all")) == 1:
                return arrow.PRODUCER.read_numbers(value, name)
        return side_by_side((SERIES.read_numbers(own, name) for own in value.get_columns()), name)

    def column_names(self, value: Any) -> list[str]:
        return list(value.columns)

    def column(self, value: Any, name: Hashable) -> Any:
        return value.get_column(name)


SERIES, FRAME = PolarsSeries(), PolarsFrame()


def _flatten(lists: Any, name: str) -> Lists:
    if type(lists.dtype).__name__ == "Array":
        lengths = lists.is_not_null().to_numpy() * lists.dtype.size
    else:
        lengths = lists.list.len().fill_null(0).to_numpy()
    if not lengths.all():  # exploding an empty or missing list would give a null
        lists = lists.filter(sys.modules["polars"].Series(lengths > 0))
    return Lists(flat_numbers(lists.explode().to_numpy(), name), lengths.astype(np.int64))


def _is_extension(dtype: Any) -> bool:
    return isinstance(dtype, getattr(sys.modules["polars"], "BaseExtension", ()))
