"""Checks of scalar arguments, in scikit-learn's wording."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from fastmetrics._runtime.errors import InvalidParameterError


def invalid(function: str, name: str, expected: str, value: object) -> InvalidParameterError:
    return InvalidParameterError(
        f"The {name!r} parameter of {function} must be {expected}. Got {value!r} instead."
    )


def as_float(value: Any) -> float:
    """NaN for what is no real number, so that every range check then fails."""
    return float(value) if type(value) is float or isinstance(value, Real) else math.nan


def check_share(function: str, name: str, value: object, *, closed: bool = True) -> float:
    share = as_float(value)
    if not (0 <= share <= 1 if closed else 0 < share < 1):
        ends = "[0.0, 1.0]" if closed else "(0.0, 1.0)"
        raise invalid(function, name, f"a float in the range {ends}", value)
    return share


def check_positive(function: str, name: str, value: object) -> float:
    if not 0 < as_float(value) < math.inf:
        raise invalid(function, name, "a float in the range (0.0, inf)", value)
    return as_float(value)


def check_power(function: str, value: object) -> float:
    power = as_float(value)
    if not math.isfinite(power) or 0 < power < 1:
        expected = "a float in the range (-inf, 0.0] or a float in the range [1.0, inf)"
        raise invalid(function, "power", expected, value)
    return power


def check_integer(function: str, name: str, value: Any, minimum: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise invalid(function, name, f"an int in the range [{minimum}, inf)", value)
    return int(value)


def str_among(options: Collection[str]) -> str:
    return f"a str among {{{', '.join(map(repr, options))}}}"


def check_option(function: str, name: str, value: object, options: Collection[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise invalid(function, name, str_among(options), value)
