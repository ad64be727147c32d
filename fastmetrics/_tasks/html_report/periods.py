"""The page's words for keys made by `every`, whose labels are the starts of periods."""

from collections.abc import Mapping

from fastmetrics._data.keys import name_key_columns, name_keys
from fastmetrics._data.periods import Every
from fastmetrics._present.text import format_label
from fastmetrics._sources.arguments import Arguments

_PERIODS = {"1h": "hour", "1d": "day", "1w": "week", "1mo": "month", "1q": "quarter", "1y": "year"}


def describe_periods(arguments: Arguments) -> dict[str, str]:
    """From the name of each such key to words such as "month of time"."""
    by = arguments.by
    if isinstance(by, Mapping):
        given = list(by.values())
    else:
        given = list(by) if isinstance(by, list | tuple) else [by]
    if not any(isinstance(key, Every) for key in given):
        return {}
    keys = name_keys(by) if arguments.data is None else name_key_columns(by, "by")
    periods = {}
    for name, key in keys.items():
        if isinstance(key, Every):
            period = _PERIODS.get(key.spelling, f"{key.spelling} period")
            column = name if arguments.data is None else key.column
            periods[name] = f"{period} of {format_label(column)}"
    return periods


def title_of_key(name: str, periods: Mapping[str, str]) -> str:
    """The heading of a column of the key's labels."""
    return f"Start of the {periods[name]}" if name in periods else format_label(name)
