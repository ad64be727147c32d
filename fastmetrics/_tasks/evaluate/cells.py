"""Scores for each group, model and output. They are labelled only when a table is asked for."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.adapters.xarray import index_of
from fastmetrics._data.batch import AxisNames
from fastmetrics._data.grid import Grid
from fastmetrics._data.label_types import labels_of_objects
from fastmetrics._data.labels import Labels
from fastmetrics._present.table import Table, keyed_table
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.typing import Array, Floats


class Cells(NamedTuple):
    scores: Mapping[str, Floats]  # each is groups by models by outputs
    n_rows: Floats  # groups by outputs
    names: AxisNames
    keys: Mapping[str, Labels] | None = None  # of the groups, if there are any
    model_column: str = "model"
    has_counts: bool = True  # whether its table shows the rows

    def to_table(self) -> Table:
        """A row for each group, output and model, in that order."""
        grid = self._grid()
        n_groups = len(self.n_rows)
        n_models = len(self.names.models) if self.names.models is not None else 1
        shape = (n_groups, *grid.shape, n_models)

        def spread(values: Array, axis: int) -> Array:
            """From the labels along one axis."""
            if len(values) == math.prod(shape):
                return values
            repeated = values.repeat(math.prod(shape[axis + 1 :]))
            return repeated[None].repeat(math.prod(shape[:axis]), axis=0).ravel()

        def column(values: Array) -> Array:
            """From groups by models by outputs."""
            shaped = grid.shaped(values) if len(grid.shape) > 1 else values
            return shaped.transpose(0, *range(2, shaped.ndim), 1).flatten()

        keys: dict[str, Labels | Array] = {}
        dims = list(map(str, _dims_of(grid)))
        for name, key in (self.keys or {}).items():
            is_repeated = math.prod(shape[1:]) > 1
            keys[_unlike(name, dims)] = (
                key.take(spread(np.arange(n_groups), 0)) if is_repeated else key
            )
        for place, dim in enumerate(dims):
            keys[dim] = spread(self._labels_along(grid, place), 1 + place)
        columns = {}
        if self.names.models is not None:
            columns[self.model_column] = spread(as_objects(self.names.models), len(shape) - 1)
        n_labels = len(columns)
        if self.has_counts:
            columns["n"] = column(self.n_rows[:, None].astype(np.int64)).repeat(n_models)
        columns |= {name: column(values) for name, values in self.scores.items()}
        return keyed_table(keys, columns, n_labels)

    def to_xarray(self) -> Any:
        """A Dataset with the dimensions group, model and outputs, as far as there are such."""
        xarray, grid = require("xarray", "xarray"), self._grid()
        taken = ["n", *self.scores, *(["model"] if self.names.models is not None else [])]
        dataset = xarray.Dataset() if grid.coordinates is None else grid.coordinates
        renamed = {name: _unlike(name, taken) for name in (*dataset.variables, *_dims_of(grid))}
        dataset = dataset.rename({n: renamed[n] for n in dataset.variables if renamed[n] != n})
        dims = [renamed[dim] for dim in _dims_of(grid)]
        if self.names.outputs is not None and grid.dims is None and dims:
            dataset = dataset.assign_coords({dims[0]: self._labels_along(grid, 0)})
        groups, models = [], []
        if self.keys:
            keys = {_unlike(n, [*taken, *renamed.values()]): key for n, key in self.keys.items()}
            frame = keyed_table(keys, {}).to_pandas()
            groups = (
                list(keys) if len(keys) == 1 else [_unlike("group", [*keys, *renamed.values()])]
            )
            dataset = dataset.assign_coords({n: (groups[0], frame[n].array) for n in keys})
            if len(keys) > 1:
                dataset = dataset.set_index({groups[0]: list(keys)})
        if self.names.models is not None:
            models = ["model"]
            dataset = dataset.assign_coords(model=as_objects(self.names.models))
        group, model = (slice(None) if own else 0 for own in (groups, models))
        variables = {"n": ([*groups, *dims], grid.shaped(self.n_rows.astype(np.int64)[group]))}
        for name, values in self.scores.items():
            variables[name] = [*groups, *models, *dims], grid.shaped(values[group, model])
        return dataset.assign(variables)

    def _grid(self) -> Grid:
        if self.names.grid:
            return self.names.grid
        n_outputs = self.n_rows.shape[-1]
        return Grid((1,), (n_outputs,), (0,)) if n_outputs > 1 else Grid((), (), ())

    def _labels_along(self, grid: Grid, place: int) -> Array:
        if grid.dims is None and self.names.outputs is not None:
            return labels_of_objects(list(self.names.outputs)).as_array()
        index = None if grid.dims is None else index_of(grid.coordinates, grid.dims[place])
        return np.arange(grid.shape[place]) if index is None else np.asarray(index)


def shaper(grid: Grid) -> Callable[[str, Floats], Any]:
    """From a metric's name and scores to an ndarray of the grid's shape, or to a DataArray."""
    if grid.dims is None:
        return lambda name, by_output: grid.shaped(by_output)
    # Copying a DataArray is several times quicker than making one, which checks its coordinates.
    blank = np.broadcast_to(np.nan, grid.shape)
    template = require("xarray", "xarray").DataArray(blank, grid.coordinates.coords, grid.dims)

    def as_data_array(name: str, by_output: Floats) -> Any:
        array = template.copy(deep=False, data=grid.shaped(by_output))
        array.name = name
        return array

    return as_data_array


def as_objects(names: Sequence[Hashable]) -> Array:
    return np.fromiter(names, object, len(names))


def _dims_of(grid: Grid) -> Sequence[Hashable]:
    if grid.dims is not None:
        return grid.dims
    return ["output"] if len(grid.axes) == 1 else [f"dim_{axis}" for axis in grid.axes]


def _unlike(name: Any, taken: Collection[Hashable]) -> Any:
    while name in taken:
        name = f"{name}_key"
    return name
