"""The shape of the outputs in a saved state, with the coordinates of DataArrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics._data.grid import Coordinates, Grid
from fastmetrics._data.keys import encode
from fastmetrics._data.labels import Labels
from fastmetrics._data.zones import UNSTATED_ZONE
from fastmetrics._runtime.errors import require
from fastmetrics._tasks.accumulate.saved_labels import load_labels, save_labels, storable


def save_grid(grid: Grid) -> dict[str, Any]:
    saved: dict[str, Any] = {
        "axes": list(grid.axes),
        "shape": list(grid.shape),
        "order": list(grid.order),
    }
    if grid.dims is not None:
        saved["dims"] = list(map(str, grid.dims))
        saved["coordinates"] = [
            _save_coordinate(grid.coordinates, name) for name in grid.coordinates.coords
        ]
    return saved


def load_grid(saved: Mapping[str, Any]) -> Grid:
    axes, shape, order = (tuple(map(int, saved[name])) for name in ("axes", "shape", "order"))
    if "dims" not in saved:
        return Grid(axes, shape, order)
    sizes = dict(zip(saved["dims"], shape, strict=True))
    coordinates = require("xarray", "xarray").Dataset(
        coords={
            own["name"]: (own["dims"], _load_values(own, [sizes[dim] for dim in own["dims"]]))
            for own in saved["coordinates"]
            if "levels" not in own
        }
    )
    stacked = {own["name"]: own["levels"] for own in saved["coordinates"] if "levels" in own}
    return Grid(axes, shape, order, tuple(sizes), coordinates.set_index(stacked))


def _save_coordinate(coordinates: Coordinates, name: Any) -> dict[str, Any]:
    variable = coordinates.variables[name]
    saved = {"name": str(name), "dims": list(map(str, variable.dims))}
    if variable.dims == (name,) and (index := coordinates.get_index(name)).nlevels > 1:
        return {**saved, "levels": list(map(str, index.names))}
    groups = encode(variable if variable.ndim == 1 else variable.to_numpy().ravel(), str(name))
    return {**saved, **save_labels(storable(groups.labels[0].take(groups.slots())))}


def _load_values(saved: Mapping[str, Any], shape: list[int]) -> Any:
    labels: Labels = load_labels(saved)
    values = labels.as_array()
    if labels.zone is None or labels.zone is UNSTATED_ZONE:
        return np.reshape(values, shape)
    return require("pandas", "xarray").DatetimeIndex(values, tz="UTC").tz_convert(labels.zone)
