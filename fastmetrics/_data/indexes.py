"""Comparing pandas indexes, which label the rows of pandas' and xarray's objects."""

import sys
from typing import Any, TypeAlias

Index: TypeAlias = Any  # pandas.Index


def is_default(index: Index) -> bool:
    """Whether it only counts the rows, as that of a Series made from an array does."""
    is_range = isinstance(index, sys.modules["pandas"].RangeIndex)
    return is_range and index.start == 0 and index.step == 1


def are_the_same(first: Index, second: Index) -> bool:
    if first.equals(second):
        return True
    if len(first) != len(second) or first.dtype == second.dtype:
        return False
    try:  # `equals` tells time zones and nullable types apart
        return bool((first == second).all())
    except TypeError:
        return False


def are_permuted(first: Index, second: Index) -> bool:
    """Whether they hold the same labels in another order."""
    if len(first) != len(second) or first.nlevels != second.nlevels or are_the_same(first, second):
        return False
    # Looking for one label first is quick, and settles most pairs that are unrelated.
    if not first.isin(second[-1:]).any():
        return False
    return bool(first.isin(second).all() and second.isin(first).all())
