"""Comparing pandas indexes, which label the rows of pandas' and xarray's objects."""

import contextlib
import sys
from typing import Any, TypeAlias

Index: TypeAlias = Any  # pandas.Index


def is_default(index: Index) -> bool:
    """Whether it only counts the rows, as that of a Series made from an array does."""
    is_range = isinstance(index, sys.modules["pandas"].RangeIndex)
    return is_range and index.start == 0 and index.step == 1


def made_comparable(first: Index, second: Index) -> tuple[Index, Index]:
    """With their levels in one order, and Python's dates as pandas' if the other has those."""
    if first.nlevels > 1 and first.names != second.names:
        is_named = len(set(first.names) - {None}) == first.nlevels == second.nlevels
        if is_named and set(first.names) == set(second.names):
            return first, second.reorder_levels(first.names)
    kinds = {first.dtype.kind, second.dtype.kind}
    if kinds == {"M", "O"} and "date" in (first.inferred_type, second.inferred_type):
        as_times = sys.modules["pandas"].DatetimeIndex
        return as_times(first), as_times(second)
    return first, second


def are_the_same(first: Index, second: Index) -> bool:
    if first.equals(second):
        return True
    if len(first) != len(second) or first.dtype == second.dtype:
        return False
    try:  # `equals` tells time zones and nullable types apart
        return bool((first == second).all())
    except TypeError:
        return False


def first_difference(first: Index, second: Index) -> str:
    """In words, for indexes that are not the same."""
    for place, (ours, theirs) in enumerate(zip(first, second, strict=False)):
        with contextlib.suppress(TypeError):  # as for dates of two calendars
            if ours == theirs:
                continue
        return f"{ours!r} and {theirs!r} at position {place}"
    return f"they have {len(first):,} and {len(second):,} labels"


def describe_range(index: Index) -> str:
    labels = "1 label" if len(index) == 1 else f"{len(index):,} labels"
    try:
        return f"{labels} from {index.min()!s:.40} to {index.max()!s:.40}"
    except TypeError:  # they have no order
        return labels


def are_permuted(first: Index, second: Index) -> bool:
    """Whether they hold the same labels in another order."""
    first, second = made_comparable(first, second)
    if len(first) != len(second) or first.nlevels != second.nlevels or are_the_same(first, second):
        return False
    # Looking for one label first is quick, and settles most pairs that are unrelated.
    if not first.isin(second[-1:]).any():
        return False
    return bool(first.isin(second).all() and second.isin(first).all())
