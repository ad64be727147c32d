"""Checks of scalar arguments, in scikit-learn's wording."""

import difflib
import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastmetrics._runtime.errors import InvalidParameterError, UnknownNameError
from fastmetrics._runtime.typing import Floats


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


def check_shares(function: str, name: str, values: Any) -> Floats:
    """One share or a sequence of them, as an array."""
    items = np.array(values, ndmin=1).tolist()
    if not items:
        raise invalid(function, name, "one or more floats in the range [0.0, 1.0]", values)
    return np.array([check_share(function, name, item) for item in items])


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
    is_integer = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not is_integer or int(value) < minimum:
        raise invalid(function, name, f"an int in the range [{minimum}, inf)", value)
    return int(value)


def check_flag(function: str, name: str, value: object) -> bool:
    if value is not True and not isinstance(value, bool | np.bool_):
        raise invalid(function, name, "an instance of 'bool' or an instance of 'numpy.bool'", value)
    return bool(value)


def str_among(options: Collection[str]) -> str:
    return f"a str among {{{', '.join(map(repr, options))}}}"


def check_option(function: str, name: str, value: object, options: Collection[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise invalid(function, name, str_among(options), value)


def omits_missing(function: str, nan_policy: object) -> bool:
    check_option(function, "nan_policy", nan_policy, ("raise", "omit"))
    return nan_policy == "omit"


def unknown_name(
    kind: str, name: object, known: Collection[object], aliases: Collection[object] = ()
) -> UnknownNameError:
    """The `aliases` may be suggested, but are not listed."""
    by_spelling = {str(option).casefold(): option for option in (*known, *aliases)}
    nearest = difflib.get_close_matches(str(name).casefold(), by_spelling, 1, 0.5)
    hint = f" Did you mean {by_spelling[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(f"{option!r:.80}" for option in list(known)[:50])
    more = f" and {len(known) - 50} more" if len(known) > 50 else ""
    return UnknownNameError(f"There is no {kind} {name!r}.{hint} There are: {listed}{more}.")
