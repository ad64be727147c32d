"""A grid: the shape and the labels of the outputs that are left when some axes are reduced."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from fastmetrics._data.adapters.xarray import index_of, places_of_labels
from fastmetrics._runtime.typing import Array, Integers

Coordinates: TypeAlias = Any  # an xarray Dataset that has only coordinates


@dataclass(frozen=True, eq=False)
class Grid:
    axes: tuple[int, ...]  # where each stands among the input's axes, ascending
    shape: tuple[int, ...]
    # The outputs are numbered as the input lies in memory: along these of its axes, slowest first.
    order: tuple[int, ...]
    dims: tuple[Hashable, ...] | None = None  # for DataArrays, as are the coordinates
    coordinates: Coordinates = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def shaped(self, by_output: Array) -> Array:
        """A view in which the last axis, of outputs, has become the grid's axes."""
        leading = by_output.shape[:-1]
        stored = by_output.reshape((*leading, *(self.shape[place] for place in self.order)))
        places = [len(leading) + self.order.index(place) for place in range(len(self.shape))]
        return stored.transpose((*range(len(leading)), *places))

    def places_in(self, other: "Grid", name: str) -> Integers | None:
        """Which of the other's outputs pairs with each of ours; None if they pair as they stand.

        The other grid, which is that of `name`, repeats along any named dimension that it lacks.
        """
        ours: Sequence[Hashable] = range(len(self.shape))
        theirs: Sequence[Hashable] = range(len(other.shape))
        is_named = False
        if self.dims is not None and other.dims is not None:
            ours, theirs, is_named = self.dims, other.dims, True
        sizes = dict(zip(ours, self.shape, strict=True))
        fits = all(sizes.get(dim) == size for dim, size in zip(theirs, other.shape, strict=True))
        if not fits or (not is_named and self.shape != other.shape):
            raise ValueError(f"The outputs of {name} have shape {other}, not {self}.")
        reordered = {dim: self._places_along(dim, other, name) for dim in theirs if is_named}
        is_moved = any(places is not None for places in reordered.values())
        if not is_moved and (tuple(ours), self.order) == (tuple(theirs), other.order):
            return None
        numbers = other.shaped(np.arange(other.size))
        for axis, places in enumerate(reordered.values()):
            if places is not None:
                numbers = numbers[(slice(None),) * axis + (places,)]
        numbers = numbers.transpose([list(theirs).index(dim) for dim in ours if dim in theirs])
        numbers = numbers[tuple(slice(None) if dim in theirs else None for dim in ours)]
        return np.broadcast_to(numbers, self.shape).transpose(self.order).ravel()

    def shared_with(self, other: "Grid") -> "Grid":
        """Without the coordinates that differ in a later batch, such as the time that it is of."""
        if self.coordinates is None or other.coordinates is None:
            return self
        ours, theirs = self.coordinates, other.coordinates
        others = [name for name in ours.coords if name not in ours.xindexes]
        if not others:
            return self
        if not all(index.equals(theirs.indexes.get(dim)) for dim, index in ours.indexes.items()):
            theirs = theirs.reindex_like(ours)
        differing = [
            name
            for name in others
            if name not in theirs.coords
            or not ours.variables[name].broadcast_equals(theirs.variables[name])
        ]
        return replace(self, coordinates=ours.drop_vars(differing)) if differing else self

    def __str__(self) -> str:
        return describe_shape(self.shape, self.dims)

    def _places_along(self, dim: Hashable, other: "Grid", name: str) -> Integers | slice | None:
        wanted, found = index_of(self.coordinates, dim), index_of(other.coordinates, dim)
        if wanted is None or found is None:
            return None
        if wanted.inferred_type == "string" and found.inferred_type != "string":
            found = found.map(str)  # a saved state holds some labels, such as cftime's, as text
        elif found.inferred_type == "string" and wanted.inferred_type != "string":
            wanted = wanted.map(str)
        return places_of_labels(found, wanted, dim, (name, "the other rows"), strict=True)


def describe_shape(shape: tuple[int, ...], dims: tuple[Hashable, ...] | None) -> str:
    if dims is None:
        return str(shape)
    return f"({', '.join(f'{dim}: {size}' for dim, size in zip(dims, shape, strict=True))})"
