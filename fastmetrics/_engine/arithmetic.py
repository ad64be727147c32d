"""Arithmetic for finalisers, which run on a float or on an array of them alike."""

import math
import sys

import numpy as np

from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import Condition, Floats, Value

_TINY = sys.float_info.min
_ONE = np.ones(1)


def divide(numerator: Value, denominator: Value) -> Value:
    """x / 0 is infinite and 0 / 0 is NaN, without a warning. An overflow is refused."""
    if type(denominator) is float and type(numerator) is float and abs(denominator) >= _TINY:
        quotient = numerator / denominator
        if abs(quotient) < math.inf:
            return quotient
    try:
        quotients = _divide_or_raise(numerator, denominator)
    except FloatingPointError:
        raise out_of_range() from None
    return quotients if quotients.ndim else float(quotients)


_divide_or_raise = np.errstate(all="ignore", over="raise")(np.true_divide)


def sqrt(value: Value) -> Value:
    return math.sqrt(value) if type(value) is float else np.sqrt(value)


def where(condition: Condition, if_true: Value, if_false: Value) -> Value:
    if type(condition) is bool:
        return if_true if condition else if_false
    return np.where(condition, if_true, if_false)


def any_of(condition: Condition) -> bool:
    return condition if type(condition) is bool else bool(np.count_nonzero(condition))


@np.errstate(over="ignore", invalid="ignore")
def average(values: Floats, weights: Floats | None = None) -> Floats:
    """The mean along the last axis, even where the sum overflows."""
    if weights is None:
        weights, total = _ONE, values.shape[-1]
        plain: Floats = np.add.reduce(values, -1) / total
    else:
        weights = np.ldexp(weights, -np.frexp(weights.max())[1])
        total = weights.sum()
        plain = np.add.reduce(values * weights, -1) / total
    if not any_of(~np.isfinite(plain)):
        return plain
    return np.where(np.isfinite(plain), plain, (values * (weights / total)).sum(-1))
