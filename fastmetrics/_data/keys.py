"""From the keys in a `by` argument to the groups of their rows."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from _fastmetrics_native.pool import DefaultFloatMode

from fastmetrics._data.adapters import adapter_for
from fastmetrics._data.adapters.base import TableAdapter
from fastmetrics._data.batch import Batch
from fastmetrics._data.columns import is_dask
from fastmetrics._data.derived_keys import DerivedKey, column_of
from fastmetrics._data.groups import Groups
from fastmetrics._data.labels import Labels
from fastmetrics._data.shapes import check_lengths
from fastmetrics._runtime.typing import ArrayLike


def name_keys(by: Any) -> dict[str, ArrayLike]:
    """The keys in a `by` argument that holds arrays: one, a list or table of them, or a mapping."""
    is_list = _is_list_of_keys(by)
    if any(isinstance(column_of(key), str) for key in (by if is_list else [by])):
        raise TypeError(
            f"by={by!r} names a column, which needs data=. Or pass the keys themselves."
        )
    adapter = adapter_for(by)
    if isinstance(by, Mapping):
        return _named(list(by), list(by.values()))
    if isinstance(adapter, TableAdapter):
        names = list(adapter.column_names(by))
        return _named(names, [adapter.column(by, name) for name in names])
    if is_dask(by) and hasattr(by, "dtypes") and by.ndim == 2:
        return _named(list(by.columns), [by[name] for name in by.columns])
    keys = list(by) if is_list else [by]
    own_names = [_own_name(column_of(key)) for key in keys]
    if all(own_names) and len(set(own_names)) == len(keys):
        return _named(own_names, keys)
    return _named(["group"] if len(keys) == 1 else [f"group_{i}" for i in range(len(keys))], keys)


def name_key_columns(by: Any, argument: str) -> dict[str, Hashable]:
    """The keys in an argument that names columns.

    A derived key is called after its column, unless another key reads that column too.
    """
    keys = list(by) if isinstance(by, list | tuple) else [by]
    columns = [column_of(key) for key in keys]
    if not keys or not all(isinstance(column, str | int) for column in columns):
        raise TypeError(
            f"With data=, {argument} must name columns, but it is of type {type(by).__name__}. "
            "Add the key to the data as a column, or derive it from one with every or bins."
        )
    return {
        str(column if columns.count(column) == 1 else key): key
        for key, column in zip(keys, columns, strict=True)
    }


def group_rows(keys: Mapping[str, ArrayLike], n_rows: int) -> Groups:
    groups = [encode(key, name) for name, key in keys.items()]
    check_lengths([n_rows, *(key.codes.n_rows for key in groups)], "y_true and the keys")
    combined = groups[0]
    for key in groups[1:]:
        numbers = combined.slots()
        if len(combined) * len(key) > np.iinfo(numbers.dtype).max:
            numbers = numbers.astype(np.int64)
        numbers *= len(key)
        numbers += key.slots()
        pairs = encode(numbers, "by")
        left, right = np.divmod(pairs.labels[0].values, len(key))
        labels = [*(known.take(left) for known in combined.labels), key.labels[0].take(right)]
        combined = replace(pairs, labels=labels)
    return replace(combined, names=tuple(keys))


def encode(key: ArrayLike, name: str) -> Groups:
    """The groups of one key."""
    if isinstance(key, Groups):
        return key
    if isinstance(key, DerivedKey):
        return key.groups(key.column, name)
    with DefaultFloatMode():  # or a caller's flush-to-zero mode would make tiny keys equal
        return adapter_for(key).read_key(key, name)


def regroup(known: list[Labels], batch: Batch) -> Batch:
    """The same rows with a group for each known row of labels, in their order, and one to spare."""
    assert batch.groups
    return replace(batch, groups=batch.groups.renumbered(known))


def _named(names: list[Any], keys: list[ArrayLike]) -> dict[str, ArrayLike]:
    named = dict(zip(map(str, names), keys, strict=True))
    if len(named) < len(keys):
        raise ValueError(f"Two keys have the same name, among {names}. Rename one.")
    return named


def _is_list_of_keys(by: Any) -> bool:
    """As opposed to one key that is a list of labels."""
    if not isinstance(by, list | tuple) or not by or isinstance(by[0], str | bytes):
        return False
    return isinstance(by[0], DerivedKey) or bool(getattr(by[0], "ndim", hasattr(by[0], "__len__")))


def _own_name(key: Any) -> str | None:
    if is_dask(key):  # the name of a Dask array is that of its tasks
        name = None if hasattr(key, "chunks") else key.name
    else:
        name = adapter_for(key).own_name(key)
    return name if isinstance(name, str) else None
