"""xarray's DataArrays and Variables: their values, paired by dimension and by coordinate."""

import sys
from collections.abc import Hashable
from typing import Any

from fastmetrics._data.adapters import pandas
from fastmetrics._data.adapters.base import Adapter, Numbers
from fastmetrics._data.adapters.numpy import ARRAY as NUMPY
from fastmetrics._data.groups import Groups
from fastmetrics._data.indexes import are_permuted, are_the_same, made_comparable
from fastmetrics._data.parameters import unknown_name


class XarrayArray(Adapter):
    is_plain = False

    def read_numbers(self, value: Any, name: str) -> Numbers:
        adapter, values = _values_of(value)
        return adapter.read_numbers(values, name)

    def read_key(self, value: Any, name: str) -> Groups:
        adapter, values = _values_of(value)
        return adapter.read_key(values, name)

    def with_axis_last(self, value: Any, axis: int | str) -> Any:
        if isinstance(axis, str) and axis not in value.dims:
            raise unknown_name("dimension", axis, value.dims)
        return value.transpose(..., axis if isinstance(axis, str) else value.dims[axis])

    def own_name(self, value: Any) -> Hashable | None:
        return getattr(value, "name", None)

    def column_names(self, value: Any) -> list[Hashable] | None:
        index = _index_of(value, value.dims[1]) if value.ndim == 2 else None
        return None if index is None else list(index)

    def row_labels(self, value: Any) -> Any:
        return _index_of(value, value.dims[0]) if value.ndim else None

    def aligned(self, value: Any, truth: Any, name: str, strict: bool) -> Any:
        xarray = sys.modules["xarray"]
        if not isinstance(truth, xarray.DataArray | xarray.Variable):
            return value
        value = value.transpose(*_dimensions_in_order(value, truth, name))
        for dimension in value.dims:
            ours, theirs = _index_of(value, dimension), _index_of(truth, dimension)
            if ours is None or theirs is None:
                continue
            ours, theirs = made_comparable(ours, theirs)
            if are_the_same(ours, theirs):
                continue
            if are_permuted(ours, theirs):
                if not ours.is_unique:
                    raise ValueError(
                        f"{name} cannot be paired with the truth along {dimension!r}: its labels "
                        "are in another order, and some of them repeat."
                    )
                value = value.isel({dimension: ours.get_indexer(theirs)})
            elif strict:
                raise ValueError(
                    f"{name} and the truth have different labels along {dimension!r}. Give them "
                    "the same ones with .reindex_like or xarray.align, or pass .to_numpy() to "
                    "pair them by position."
                )
        return value


ARRAY = XarrayArray()


def _values_of(value: Any) -> tuple[Adapter, Any]:
    """xarray holds categories and zoned times in pandas' arrays."""
    if isinstance(value.dtype, sys.modules["pandas"].api.extensions.ExtensionDtype):
        return pandas.COLUMN, sys.modules["pandas"].array(value.data, value.dtype)
    return NUMPY, value.to_numpy()


def _index_of(value: Any, dimension: Hashable) -> Any:
    if dimension not in value.dims or dimension not in getattr(value, "xindexes", ()):
        return None
    return value.get_index(dimension)


def _dimensions_in_order(value: Any, truth: Any, name: str) -> list[Hashable]:
    """Those that the truth has too stand where it has them. The others keep their order."""
    order = [dimension for dimension in value.dims if dimension not in truth.dims]
    for place, dimension in enumerate(truth.dims):
        if dimension not in value.dims:
            continue
        if place > len(order):
            raise ValueError(
                f"{name} runs along {dimension!r}, but the truth's rows run along "
                f"{truth.dims[0]!r}. Transpose the truth."
            )
        order.insert(place, dimension)
    return order
