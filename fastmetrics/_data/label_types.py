"""One representation for equal keys, whichever library or Python type they came in."""

import datetime
import enum
import re
import sys
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastmetrics._data.labels import Labels, concatenate
from fastmetrics._data.zones import common_zone
from fastmetrics._runtime.typing import Array, Floats

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


def labels_of(values: Array) -> Labels:
    kind = values.dtype.kind
    if kind in "OUST":
        return labels_of_objects(values.tolist())
    if kind in "iu":
        fits = values.dtype != np.uint64 or values.max(initial=0) < 2**63
        values = values.astype(np.int64 if fits else object)
    return Labels(values, values != values)


def labels_of_objects(items: list[Any]) -> Labels:
    pandas_na = getattr(sys.modules.get("pandas"), "NA", None)
    missing = np.array([i is None or i is pandas_na or i != i for i in items], bool)
    if not missing.any():
        return _present_labels(items)
    present = _present_labels([item for item, gone in zip(items, missing, strict=True) if not gone])
    return present.with_missing_label().take(np.where(missing, -1, (~missing).cumsum() - 1))


def as_integers_if_plain(key: Labels) -> Labels:
    """Text that is all plain integers becomes integers, so that 2 sorts before 10."""
    texts = key.values[~key.missing].tolist()
    if not texts or not all(_PLAIN_INTEGER.fullmatch(str(text)) for text in texts):
        return key
    values = np.zeros(len(key.values), np.int64)
    values[~key.missing] = [int(text) for text in texts]
    return Labels(values, key.missing)


def _present_labels(items: list[Any]) -> Labels:
    types = set(map(type, items))

    def all_are(*bases: type) -> bool:
        return bool(types) and all(issubclass(found, bases) for found in types)

    positions = None
    pandas = sys.modules.get("pandas")
    if any(issubclass(found, bytes) for found in types):
        items = [_as_text(item) if isinstance(item, bytes) else item for item in items]
    elif pandas and all_are(pandas.Period):
        return _times([period.start_time for period in items])
    elif pandas and all_are(pandas.Interval):
        # An end is a number, or a time whose `value` counts nanoseconds.
        positions = np.array([getattr(i.left, "value", i.left) for i in items], np.float64)
    elif len(types) == 1 and all_are(enum.Enum):
        positions = _positions_in_enum(items)
    elif all_are(datetime.date, np.datetime64) or all_are(datetime.timedelta, np.timedelta64):
        return _times(items)

    values = np.fromiter(items, object, len(items))
    if all_are(bool, np.bool_):
        values = values.astype(bool)
    elif all_are(Integral, np.bool_):
        if max(abs(int(item)) for item in items) < 2**63:
            values = values.astype(np.int64)
    elif all_are(Real, np.bool_) and all(float(item) == item for item in items):
        values = values.astype(np.float64)
    return Labels(values, np.zeros(len(items), bool), positions=positions)


def _as_text(item: bytes) -> str:
    return item.decode(errors="backslashreplace")


def _positions_in_enum(members: list[enum.Enum]) -> Floats:
    position_of = {member: i for i, member in enumerate(type(members[0]))}
    return np.array([position_of.get(member, np.nan) for member in members], np.float64)


def _times(items: list[Any]) -> Labels:
    """Each item has a unit of its own, so those of one unit and kind are converted together."""
    times = [_as_numpy_time(item) for item in items]
    zones = [getattr(item, "tzinfo", None) for item in items]
    rows_of: dict[tuple[np.dtype[Any], bool], list[int]] = {}
    for row, (time, zone) in enumerate(zip(times, zones, strict=True)):
        rows_of.setdefault((time.dtype, zone is None), []).append(row)
    parts = [
        Labels(
            np.array([times[row] for row in rows]),
            np.zeros(len(rows), bool),
            common_zone(zones[row] for row in rows),
        )
        for rows in rows_of.values()
    ]
    return concatenate(parts).take(np.concatenate(list(rows_of.values())).argsort())


def _as_numpy_time(item: Any) -> np.datetime64 | np.timedelta64:
    if hasattr(item, "asm8"):  # pandas' times, whose nanoseconds NumPy would drop
        item = item.asm8
    elif getattr(item, "tzinfo", None):
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(item, datetime.timedelta | np.timedelta64):
        return np.timedelta64(item)
    time: np.datetime64 = np.datetime64(item)
    return time
