"""xarray's DataArrays and Variables: their values, paired by dimension and by coordinate."""

import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from fastmetrics._data.adapters import pandas
from fastmetrics._data.adapters.base import Adapter, Numbers
from fastmetrics._data.adapters.numpy import ARRAY as NUMPY
from fastmetrics._data.chunks import Chunk
from fastmetrics._data.groups import Groups
from fastmetrics._data.indexes import (
    are_permuted,
    are_the_same,
    describe_range,
    first_difference,
    made_comparable,
)
from fastmetrics._data.parameters import unknown_name
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Integers

_NAMED_MEMBERS = "<members>"
# What xarray, the CF conventions, GRIB files and samplers call such a dimension.
_USUAL_NAMES = ("member", "quantile", "realization", "number", "ensemble", "sample", "draw")


class XarrayArray(Adapter):
    is_plain = False

    def read_numbers(self, value: Any, name: str) -> Numbers:
        adapter, values = _values_of(value)
        return adapter.read_numbers(values, name)

    def read_any_shape(self, value: Any, name: str) -> Chunk | kernels.Column:
        adapter, values = _values_of(value)
        return adapter.read_any_shape(values, name)

    def read_key(self, value: Any, name: str) -> Groups:
        adapter, values = _values_of(value)
        return adapter.read_key(values, name)

    def with_axis_last(self, value: Any, axis: int | str) -> Any:
        if isinstance(axis, str) and axis not in value.dims:
            raise unknown_name("dimension", axis, value.dims)
        dimension = axis if isinstance(axis, str) else value.dims[axis]
        moved = value.transpose(..., dimension)
        # Under a name that no truth has, it stays last when dimensions are paired.
        if isinstance(moved, sys.modules["xarray"].DataArray):
            return moved.rename({dimension: _NAMED_MEMBERS})
        moved.dims = (*moved.dims[:-1], _NAMED_MEMBERS)
        return moved

    def own_name(self, value: Any) -> Hashable | None:
        return getattr(value, "name", None)

    def column_names(self, value: Any) -> list[Hashable] | None:
        index = index_of(value, value.dims[1]) if value.ndim == 2 else None
        return None if index is None else list(index)

    def row_labels(self, value: Any) -> Any:
        return index_of(value, value.dims[0]) if value.ndim else None

    def aligned(self, value: Any, truth: Any, name: str, strict: bool) -> Any:
        xarray = sys.modules["xarray"]
        if not isinstance(truth, xarray.DataArray | xarray.Variable):
            return value
        value = value.transpose(*_dimensions_in_order(value, truth, name))
        for dimension in value.dims:
            ours, theirs = index_of(value, dimension), index_of(truth, dimension)
            if ours is None or theirs is None:
                continue
            places = places_of_labels(ours, theirs, dimension, (name, "the truth"), strict)
            if places is not None:
                value = value.isel({dimension: places})
        return value


ARRAY = XarrayArray()


class Labels:
    """Along each dimension, the labels of the first DataArray that has any."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[Any, str]] = {}

    def index(self, dimension: Hashable) -> Any:
        return self._known[dimension][0] if dimension in self._known else None

    def pair(self, value: Any, name: str, is_wide: bool = False) -> Any:
        """With its labels in the known order. Those of a wide value's members pair with none."""
        dimensions = dims_of(value) or ()
        for dimension in dimensions[:-1] if is_wide else dimensions:
            if (own := index_of(value, dimension)) is None:
                continue
            known, holder = self._known.setdefault(dimension, (own, name))
            places = places_of_labels(own, known, dimension, (name, holder), strict=True)
            if places is not None:
                value = value.isel({dimension: places})
        return value


def dims_of(value: Any) -> tuple[Hashable, ...] | None:
    """None unless it is a DataArray or a Variable."""
    if type(value) is np.ndarray or (xarray := sys.modules.get("xarray")) is None:
        return None
    return tuple(value.dims) if isinstance(value, xarray.DataArray | xarray.Variable) else None


def with_members_last(value: Any, truth: Any, name: str) -> Any:
    """The members or levels lie along a dimension that the truth lacks, which must be clear."""
    dims, truth_dims = dims_of(value), dims_of(truth)
    if dims is None or truth_dims is None:
        return value
    further = [dimension for dimension in dims if dimension not in truth_dims]
    if len(further) > 1:
        named = [own for own in further if str(own).lower().removesuffix("s") in _USUAL_NAMES]
        chosen: list[Hashable] = [own for own in further if own == _NAMED_MEMBERS]
        chosen = chosen or named
        if len(chosen) != 1:
            raise ValueError(
                f"The members or quantiles of {name} could lie along any of {further}. Name the "
                "dimension as the axis of the Ensemble, or rename it 'member' or 'quantile'."
            )
        further = chosen
    return value.transpose(..., *further)


def places_of_labels(
    found: Any, wanted: Any, dimension: Hashable, names: tuple[str, str], strict: bool
) -> Integers | slice | None:
    """Where each wanted label is found; None to pair by position. `names` are of their holders."""
    if found is wanted:
        return None
    found, wanted = made_comparable(found, wanted)
    if are_the_same(found, wanted):
        return None
    if are_permuted(found, wanted):
        if not found.is_unique:
            raise ValueError(
                f"{names[0]} cannot be paired with {names[1]} along {dimension!r}: its labels "
                "are in another order, and some of them repeat."
            )
        if are_the_same(found[::-1], wanted):  # as latitudes often are; a slice copies nothing
            return slice(None, None, -1)
        return np.asarray(found.get_indexer(wanted), np.int64)
    if strict:
        raise ValueError(
            f"{names[0]} and {names[1]} have different labels along {dimension!r}: "
            f"{first_difference(found, wanted)}. {_remedy_for_labels(found, wanted, dimension)}"
        )
    return None


def _remedy_for_labels(found: Any, wanted: Any, dimension: Hashable) -> str:
    if found.dtype.kind == wanted.dtype.kind == "f" and len(found) == len(wanted):
        rounding = np.finfo(np.float32).eps * np.abs(wanted).max()
        copy = f".assign_coords({{{dimension!r}: other[{dimension!r}]}})"
        if np.allclose(found, wanted, rtol=0, atol=rounding):
            return f"They differ only by rounding. Give one the other's labels with {copy}."
        if np.allclose(np.sort(found), np.sort(wanted), rtol=0, atol=rounding):
            return (
                f"They differ by rounding and in order. Sort both with .sortby({dimension!r}), "
                f"and then give one the other's labels with {copy}."
            )
    n_shared = int(found.isin(wanted).sum())
    overlap = f"They have {describe_range(found)} and {describe_range(wanted)}"
    overlap += f", and share {n_shared:,}."
    if _may_be_longitudes(found, wanted) or _may_be_longitudes(wanted, found):
        return (
            f"{overlap} If they are longitudes, count both from 0 to 360, with "
            f"x.assign_coords({{{dimension!r}: x[{dimension!r}] % 360}})."
        )
    remedy = "Convert or interpolate one to the other's labels."
    if n_shared == min(len(found), len(wanted)):
        remedy = "To score only the shared ones, select them with xarray.align."
    elif n_shared:
        remedy += " xarray.align would leave out all that are not shared."
    return f"{overlap} {remedy}"


def _may_be_longitudes(signed: Any, eastward: Any) -> bool:
    """Whether one could count from -180 to 180, and the other from 0 to 360."""
    if signed.dtype.kind not in "iuf" or eastward.dtype.kind not in "iuf":
        return False
    return bool(-180 <= signed.min() < 0 and 180 <= eastward.max() <= 360)


def coordinates_along(dimensions: Sequence[Hashable], values: Sequence[Any]) -> Any:
    """A Dataset of the coordinates that run only along these, each from its first holder."""
    xarray = sys.modules["xarray"]
    found = None
    for value in values:
        if not isinstance(value, xarray.DataArray):
            continue
        # A prediction's scalar coordinates, such as its model's name, are not those of the result.
        wanted = [
            name
            for name, own in value.coords.variables.items()
            if set(own.dims) <= set(dimensions)
            and (found is None or (own.dims and name not in found.variables))
        ]
        if found is None or wanted:
            own = value.coords.to_dataset()
            own = own.drop_vars([name for name in own.variables if name not in wanted])
            found = own if found is None else found.assign_coords(own.coords)
    return xarray.Dataset() if found is None else found


def _values_of(value: Any) -> tuple[Adapter, Any]:
    """xarray holds categories and zoned times in pandas' arrays."""
    if isinstance(value.dtype, sys.modules["pandas"].api.extensions.ExtensionDtype):
        return pandas.COLUMN, sys.modules["pandas"].array(value.data, value.dtype)
    return NUMPY, value.to_numpy()


def index_of(value: Any, dimension: Hashable) -> Any:
    """Of a DataArray or a Dataset: a pandas Index, or None."""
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
