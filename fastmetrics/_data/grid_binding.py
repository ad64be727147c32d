"""Batches from arrays of any shape, with axes to reduce, a mask and weights that repeat."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastmetrics._data.adapters import xarray
from fastmetrics._data.arrays import Arrays
from fastmetrics._data.batch import AxisNames, Batch
from fastmetrics._data.binding import Binding, BoundInput, Columns, read_side_by_side, read_wide
from fastmetrics._data.columns import is_dask, output_names
from fastmetrics._data.derived_keys import derive, find_key_values
from fastmetrics._data.grid import Grid
from fastmetrics._data.groups import Groups
from fastmetrics._data.keys import group_rows
from fastmetrics._data.layout import Layout
from fastmetrics._data.masks import read_mask
from fastmetrics._data.operands import (
    Operand,
    Shared,
    check_repeats,
    is_held_by_dask,
    read_operand,
    shared_axes,
    with_shared_axes,
)
from fastmetrics._data.pairing import check_row_order
from fastmetrics._data.roles import POINT
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._runtime.wording import option


def read_batch(
    binding: Binding, columns: Columns, keys: Columns | None = None, is_whole: bool = False
) -> Batch:
    """Of columns or of arrays of any shape.

    A batch that `is_whole` need not number its outputs as others do, so it follows its memory.
    """
    if not needs_axes(binding, columns):
        return binding.read(columns, keys)
    arrays = read_arrays(binding, columns, keys)
    return arrays.in_memory_order(outputs_too=is_whole).batch()


def needs_axes(binding: Binding, columns: Columns) -> bool:
    """Whether the values are more than rows by outputs, with a weight for each row."""
    if not binding.any_shape:
        return False
    if binding.axis is not None or binding.where:
        return True
    if all(type(own) is np.ndarray and own.ndim == 1 for own in columns.values()):
        return False  # the checks below would take a tenth of a short call
    truth = columns[binding.truth[0].column]
    if _n_dimensions(truth) > 2:
        return True
    dims = xarray.dims_of(truth)
    if binding.weights:
        weights = columns[binding.weights.column]
        if _n_dimensions(weights) > 1:
            return True
        if dims and len(dims) > 1 and xarray.dims_of(weights) not in (None, dims[:1]):
            return True
    for model in binding.models:
        for role, bounds in model.items():
            value = columns[bounds[0].column]
            if role.is_wide and getattr(value, "ndim", 0) > 2:
                return True
            if not role.is_wide and _n_dimensions(value) > 2:
                return True
            if dims is not None and (own := xarray.dims_of(value)) is not None:
                is_repeated = len(own) - int(role.is_wide) != len(dims)
                if is_repeated or is_held_by_dask(value):
                    return True
    return dims is not None and is_held_by_dask(truth)


def _n_dimensions(value: ArrayLike) -> int:
    if isinstance(value, list | tuple):
        return 1 + _n_dimensions(value[0]) if value else 1
    # polars takes long to say that a Series has no ndim, and Dask to give a frame's shape.
    if hasattr(type(value), "shape") and not hasattr(type(value), "ndim"):
        return len(value.shape)
    return int(getattr(value, "ndim", None) or len(getattr(value, "shape", ())))


def read_arrays(
    binding: Binding, columns: Columns, keys: Columns | None = None, is_lazy: bool = False
) -> Arrays:
    """Pair the values by label, and check their shapes. With `is_lazy`, Dask may hold some."""
    labels = xarray.Labels()
    wide = {own[0] for model in binding.models for role, own in model.items() if role.is_wide}
    values = {own: columns[own.column] for own in binding.numbers()}
    values |= {
        own: xarray.with_members_last(values[own], values[binding.truth[0]], own.name)
        for own in wide
    }
    values = {own: labels.pair(value, own.name, own in wide) for own, value in values.items()}
    key_values = {
        name: labels.pair(find_key_values(column, columns, keys or columns), f"the key {name!r}")
        for name, column in binding.keys.items()
    }
    anchor = values[binding.truth[0]]
    is_plain_table = len(binding.truth) == 1 and xarray.dims_of(anchor) is None
    truth_names = output_names(anchor) if is_plain_table and not is_dask(anchor) else None

    def read(bounds: BoundInput, is_wide: bool = False) -> Operand:
        given, name = [values[own] for own in bounds], bounds[0].name
        is_array = len(bounds) == 1 and getattr(given[0], "ndim", 1) > 1
        if is_wide and not is_array and xarray.dims_of(given[0]) is None:
            table = read_wide(given, bounds, ())
        elif len(bounds) > 1:
            table = read_side_by_side(given, [own.name for own in bounds])
        else:
            return read_operand(given[0], name, None if is_wide else truth_names, is_wide, is_lazy)
        return Operand(table.column, table.name, None, is_wide, tuple(table.output_names))

    truth = read(binding.truth)
    models = [{role: read(own, role.is_wide) for role, own in m.items()} for m in binding.models]
    weights = read([binding.weights]) if binding.weights else None
    where = None
    if binding.where:
        where = read_mask(values[binding.where], binding.where, truth_names, is_lazy)
    if binding.axis is None and len(truth.shape) == 1 and truth.dims is None:
        models = [{role: _as_vector(own) for role, own in model.items()} for model in models]
    elif binding.axis is None and all(len(own.shape) == 1 for m in models for own in m.values()):
        truth = _as_vector(truth)

    shared = shared_axes(truth, [own for model in models for own in model.values()])
    for own in (weights, where):
        if own:
            check_repeats(own, truth, shared)
    layout = Layout.of(shared.shape, shared.dims, binding.axis, binding.keeps_axis)
    per_row = (binding.weights, binding.where)
    named = [(own.name, value) for own, value in values.items() if own not in per_row]
    others = [(own.name, value) for own, value in values.items() if own in per_row]
    if layout.reduced[:1] == (0,):
        others += [(f"the key {name!r}", key) for name, key in key_values.items()]
    check_row_order(_with_row_labels(named, shared), _with_row_labels(others, shared))

    grid, outputs = None, binding.names.outputs or truth_names
    if binding.axis is not None and layout.kept:
        scored = [
            values[own] for own in binding.numbers() if own not in (binding.weights, binding.where)
        ]
        grid = _grid_of(layout, scored)
    elif layout.kept and layout.dims and (index := labels.index(layout.dims[1])) is not None:
        outputs = list(index)
    arrays = Arrays(
        layout,
        truth,
        models,
        binding.kinds or [POINT] * len(models),
        weights,
        where,
        _read_groups(binding, key_values, layout) if key_values else None,
        binding.omit,
        AxisNames(binding.names.models, outputs if layout.kept == (1,) else None, grid),
    )
    return arrays.with_operands(partial(with_shared_axes, shared=shared))


def _as_vector(own: Operand) -> Operand:
    """Without `axis`, a table of one column pairs with a plain column."""
    if own.shape[1:] != (1,) or own.dims is not None:
        return own
    return own.viewed(lambda values: values[:, 0])


def _with_row_labels(
    named: Sequence[tuple[str, ArrayLike]], shared: Shared
) -> Iterator[tuple[str, ArrayLike]]:
    """DataArrays are paired already, but a pandas index may label the first axis too."""
    for name, value in named:
        dims = xarray.dims_of(value)
        if dims is None or shared.dims is None or dims[:1] == shared.dims[:1]:
            yield name, value


def _grid_of(layout: Layout, values: Sequence[ArrayLike]) -> Grid:
    grid = Grid(layout.kept, layout.sizes(layout.kept), tuple(range(len(layout.kept))))
    if layout.dims is None:
        return grid
    dims = tuple(layout.dims[axis] for axis in layout.kept)
    return replace(grid, dims=dims, coordinates=xarray.coordinates_along(dims, values))


def _read_groups(binding: Binding, keys: Mapping[str, ArrayLike], layout: Layout) -> Groups:
    if len(layout.reduced) != 1:
        reduced = [layout.dims[axis] if layout.dims else axis for axis in layout.reduced]
        raise ValueError(
            f"{option('by')} groups the entries along one reduced axis, but the reduced axes are "
            f"{reduced}. To score a group over all of them, leave out {option('by')} and select "
            f"the group with a mask in {option('where')}. For a map of each group, name only the "
            f"key's axis in {option('axis')}."
        )
    (axis,) = layout.reduced
    dim: Hashable = layout.dims and layout.dims[axis]
    for name, key in keys.items():
        if layout.dims is not None and xarray.dims_of(key) not in (None, (dim,)):
            raise ValueError(
                f"The key {name!r} must run along {dim!r}, which is reduced, not along {key.dims}."
            )
    in_memory = {name: key.compute() if is_dask(key) else key for name, key in keys.items()}
    derived = {name: derive(binding.keys[name], key, name) for name, key in in_memory.items()}
    return group_rows(derived, layout.shape[axis])
