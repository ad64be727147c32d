"""Values as text for people, and as JSON for programs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics._runtime.typing import Array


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
    return f"{value:,}" if isinstance(value, np.integer) else format_label(value)


def format_label(value: Any) -> str:
    """In full: two labels never look alike."""
    if value is None or value != value:
        return "(missing)"
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    return printable(str(value))


def align(rows: Sequence[Sequence[str]], left: Sequence[bool]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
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
