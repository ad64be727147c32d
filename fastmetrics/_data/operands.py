"""Operands: a call's arrays of any shape, read in place and given the same axes."""

import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.adapters import adapter_for, xarray
from fastmetrics._data.chunks import Chunk, as_pairs
from fastmetrics._data.columns import as_paired_column, is_dask
from fastmetrics._data.grid import describe_shape
from fastmetrics._data.shapes import MEMBERS_GO_LAST
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import ArrayLike


@dataclass(frozen=True)
class Operand:
    # A Chunk, a Dask array, or the Column of a table whose memory is not one array.
    data: Any
    name: str
    dims: tuple[Hashable, ...] | None = None  # of a DataArray, without that of the members
    is_wide: bool = False  # it has a further, last axis, of members or quantiles
    output_names: tuple[str, ...] = ()  # as those of an Input

    @property
    def full_shape(self) -> tuple[int, ...]:
        if isinstance(self.data, kernels.Column):
            is_table = self.data.ndim > 1 or self.is_wide
            return (self.data.n_rows, self.data.n_outputs) if is_table else (self.data.n_rows,)
        return tuple((self.data.values if isinstance(self.data, Chunk) else self.data).shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.full_shape[:-1] if self.is_wide else self.full_shape

    def viewed(self, view: Callable[[Any], Any]) -> "Operand":
        """`view` is given an ndarray or a Dask array."""
        if is_dask(self.data):
            return replace(self, data=view(self.data))
        return replace(self, data=self.chunk().viewed(view))

    def chunk(self) -> Chunk:
        """This copies a table whose memory is not one array."""
        if isinstance(self.data, Chunk):
            return self.data
        by_output = as_pairs(*self.data.take(np.arange(self.data.n_rows)))
        return Chunk(by_output.T.reshape(self.full_shape))

    def describe(self) -> str:
        members = " beside its last axis" if self.is_wide else ""
        return f"{self.name} has shape {describe_shape(self.shape, self.dims)}{members}"


def read_operand(
    value: ArrayLike,
    name: str,
    wanted: Sequence[Hashable] | None = None,
    is_wide: bool = False,
    is_lazy: bool = False,
) -> Operand:
    """A table's columns are put in the order of `wanted`, if those are their names."""
    dims = xarray.dims_of(value)
    if is_lazy and dims is not None and is_held_by_dask(value):
        data = value.data
    elif isinstance(value, kernels.Column) or (is_lazy and is_dask(value)):
        data = value
    elif dims is None and adapter_for(value).column_names(value) is not None:
        data = as_paired_column(value, name, wanted)
    else:
        data = adapter_for(value).read_any_shape(value, name)
    if isinstance(data, kernels.Column) and (whole := _only_chunk(data)) is not None:
        data = whole
    operand = Operand(data, name, dims[:-1] if dims and is_wide else dims, is_wide)
    if not operand.full_shape and (dims is None or is_wide):
        raise TypeError(f"{name} must have at least one dimension, but is a scalar.")
    return operand


def is_held_by_dask(value: ArrayLike) -> bool:
    """Asking a DataArray for its data would load one that is read from a file on demand."""
    if xarray.dims_of(value) is None:
        return is_dask(value)
    return value.chunks is not None and is_dask(value.data)


def _only_chunk(column: kernels.Column) -> Chunk | None:
    if len(column.parts) != 1 or len(column.parts[0]) != 1:
        return None
    (given,) = column.parts[0]
    chunk = given if isinstance(given, Chunk) else Chunk(np.asarray(given))
    return chunk if chunk.present is None and chunk.values.ndim == column.ndim else None


class Shared(NamedTuple):
    """The axes of a truth and its predictions together. Those of the truth come first."""

    shape: tuple[int, ...]
    dims: tuple[Hashable, ...] | None


def shared_axes(truth: Operand, predictions: Sequence[Operand]) -> Shared:
    """Plain arrays must have the truth's shape. DataArrays may have more dimensions, or fewer."""
    for own in predictions:
        advice = f"{MEMBERS_GO_LAST} " if own.is_wide else ""
        if own.dims is None or truth.dims is None:
            if own.shape != truth.shape:
                raise _misfit(own, truth, f"{advice}Give them one shape.")
        elif not (set(own.dims) <= set(truth.dims) or set(truth.dims) <= set(own.dims)):
            raise _misfit(
                own,
                truth,
                f"Each has a dimension that the other lacks. {advice}Rename dimensions that are "
                "the same, or use xarray.broadcast if every pair of values is meant.",
            )
    named = [own for own in (truth, *predictions) if own.dims is not None]
    if not named:
        return Shared(truth.shape, None)
    sizes: dict[Hashable, int] = {}
    holders: dict[Hashable, Operand] = {}
    for own in named:
        if truth.dims is None and own.dims != named[0].dims:
            raise _misfit(own, named[0], f"Give them the order of the axes of {truth.name}.")
        for dim, size in zip(own.dims or (), own.shape, strict=True):
            if sizes.setdefault(dim, size) != size:
                raise _misfit(own, holders[dim], f"Give them one length along {dim!r}.")
            holders.setdefault(dim, own)
    return Shared(tuple(sizes.values()), tuple(sizes))


def check_repeats(own: Operand, truth: Operand, shared: Shared) -> None:
    """Refuse weights or a mask that cannot repeat to fill the shared axes."""
    if own.dims is not None and shared.dims is not None:
        sizes = dict(zip(shared.dims, shared.shape, strict=True))
        expected: Sequence[int | None] = [sizes.get(dim) for dim in own.dims]
        fits = None not in expected
        remedy = "Give it only dimensions of the truth or the prediction, at their lengths."
    else:
        expected = shared.shape[: len(own.shape)]
        fits = own.shape == truth.shape[:1] or len(own.shape) == len(truth.shape) > 1
        remedy = (
            "Give it the same dimensions, with size 1 where it repeats, or one value for each "
            "entry along the first axis."
        )
    if not fits or any(size not in (1, n) for size, n in zip(own.shape, expected, strict=True)):
        raise _misfit(own, truth, remedy)


def with_shared_axes(own: Operand, shared: Shared) -> Operand:
    """A view that has every shared axis, with size 1 where it repeats."""
    n_own, n_shared = len(own.shape), len(shared.shape)
    places = list(range(n_own))
    if own.dims is not None and shared.dims is not None:
        places = [shared.dims.index(dim) for dim in own.dims]
    if places == list(range(n_shared)):
        return own
    order = sorted(range(n_own), key=places.__getitem__) + ([n_own] if own.is_wide else [])
    index = tuple(slice(None) if axis in places else None for axis in range(n_shared))
    return own.viewed(operator.methodcaller("transpose", order)).viewed(operator.itemgetter(index))


def _misfit(own: Operand, other: Operand, remedy: str) -> ValueError:
    return ValueError(f"{own.describe()}, but {other.describe()}. {remedy}")
