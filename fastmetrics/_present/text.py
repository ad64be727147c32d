"""Values as text for people, and as JSON for programs."""

import datetime
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics._runtime.typing import Array

_MAX_COLUMN_WIDTH = 60
_DURATION_UNITS = {
    "D": "day",
    "h": "hour",
    "m": "minute",
    "s": "second",
    "ms": "millisecond",
    "us": "microsecond",
    "ns": "nanosecond",
}
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def printable(text: str) -> str:
    """With control characters escaped, so that a user's text cannot drive a terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def format_value(value: Any) -> str:
    if value is None or value != value:
        return "-" if not isinstance(value, float) else "nan"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e10 else f"{value:.5g}"
    is_integer = isinstance(value, np.integer) and not isinstance(value, np.timedelta64)
    return f"{value:,}" if is_integer else format_label(value)


def format_label(value: Any) -> str:
    """In full: two labels never look alike."""
    if value is None or value != value:
        return "(missing)"
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    if isinstance(value, np.timedelta64):
        return _format_duration(value)
    return printable(str(value))


def _format_duration(duration: np.timedelta64) -> str:
    """In the longest unit of which it is a whole number. Months and years have no fixed length."""
    if np.datetime_data(duration.dtype)[0] in _DURATION_UNITS:
        for code, unit in _DURATION_UNITS.items():
            if (whole := duration.astype(f"m8[{code}]")) == duration:
                number = int(whole.astype(np.int64))
                return f"{number} {unit}" if abs(number) == 1 else f"{number} {unit}s"
    return str(duration)


def format_zoned_time(time: np.datetime64, zone: datetime.tzinfo) -> str:
    """A time in UTC as the local time, with its offset."""
    if np.isnat(time):
        return format_label(time)
    seconds = int(time.astype("M8[s]").astype(np.int64))
    # Python's dates end in the years 1 and 9999, where a zone has no changes to miss.
    moment = _EPOCH + datetime.timedelta(seconds=min(max(seconds, -6 * 10**10), 25 * 10**10))
    offset = moment.astimezone(zone).utcoffset() or datetime.timedelta()
    local = format_label(time + np.timedelta64(int(offset.total_seconds()), "s"))
    if "T" not in local:
        local += "T00:00"
    return local + (datetime.timezone(offset).tzname(None).removeprefix("UTC") or "+00:00")


def align(rows: Sequence[Sequence[str]], left: Sequence[bool]) -> str:
    """Cells in columns. A very long cell overflows its column, rather than pad every other row."""
    widths = [
        max((len(cell) for cell in column if len(cell) <= _MAX_COLUMN_WIDTH), default=0)
        for column in zip(*rows, strict=True)
    ]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if is_left else cell.rjust(width)
            for cell, width, is_left in zip(row, widths, left, strict=True)
        ).rstrip()
        for row in rows
    )


def count(n: float, noun: str) -> str:
    return f"{n:,.0f} {noun}{'' if n == 1 else 's'}"


def json_value(value: Any) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return None if np.isnat(value) else format_label(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def json_list(values: Array) -> list[Any]:
    if values.dtype.kind in "iub" or (values.dtype.kind == "f" and np.isfinite(values).all()):
        return list(values.tolist())
    return [json_value(value) for value in values]
