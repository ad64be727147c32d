"""A layout: the shape that a call's arrays share, and which of its axes are reduced."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import numpy as np

from fastmetrics._data.grid import describe_shape
from fastmetrics._data.parameters import invalid, unknown_name
from fastmetrics._runtime.errors import InvalidParameterError
from fastmetrics._runtime.wording import option

MAX_OUTPUTS = 10_000_000

AxisLike: TypeAlias = int | str | Sequence[int | str] | None
# The axes to reduce, by position or by name. None leaves them to the number of dimensions.
Axis: TypeAlias = tuple[int | str, ...] | None


def check_axis(function: str, axis: object) -> Axis:
    if axis is None:
        return None
    checked: list[int | str] = []
    for item in axis if isinstance(axis, tuple | list | range) else [axis]:
        if isinstance(item, str):
            checked.append(item)
        elif isinstance(item, Integral) and not isinstance(item, bool):
            checked.append(int(item))
        else:
            raise invalid(function, "axis", "an int, a dimension's name, or a tuple of them", axis)
    return tuple(checked)


@dataclass(frozen=True)
class Layout:
    """A batch's rows run along the reduced axes, and its outputs along the kept ones.

    Each of the two lists its slowest axis first.
    """

    shape: tuple[int, ...]
    dims: tuple[Hashable, ...] | None  # for DataArrays
    reduced: tuple[int, ...]
    kept: tuple[int, ...]
    origin: tuple[int, ...]  # where it begins, if it is a block of larger arrays

    @classmethod
    def of(
        cls,
        shape: tuple[int, ...],
        dims: tuple[Hashable, ...] | None,
        axis: Axis,
        keeps_axis: bool = False,
    ) -> "Layout":
        if keeps_axis:
            named = [_position(item, shape, dims) for item in axis or ()]
            reduced = [place for place in range(len(shape)) if place not in named]
        elif axis is None:
            reduced = [0] if len(shape) == 2 else list(range(len(shape)))
        else:
            reduced = sorted(_position(item, shape, dims) for item in axis)
        if len(set(reduced)) < len(reduced):
            raise InvalidParameterError(f"{option('axis')} names an axis twice, in {axis}.")
        kept = tuple(place for place in range(len(shape)) if place not in reduced)
        layout = cls(shape, dims, tuple(reduced), kept, (0,) * len(shape))
        n_outputs = math.prod(layout.sizes(kept))
        if n_outputs == 0:
            raise ValueError(f"Arrays of shape {layout} leave no output to score.")
        if axis is not None:
            check_n_outputs(n_outputs)
        return layout

    def sizes(self, axes: Sequence[int]) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in axes)

    def describe_row(self, row: int) -> str:
        index = self._index(row, self.reduced)
        if self.dims is not None and index:
            return ", ".join(f"{self.dims[axis]}[{index[axis]}]" for axis in sorted(index))
        if self.reduced == (0,):
            return f"row {index[0]}"
        return f"index {self._subscript(index)}"

    def located_by(self, locate: Callable[[int], str]) -> Callable[[int], str]:
        """`describe_row` for a slab of a table. `locate` describes the first axis's entries."""

        def describe(row: int) -> str:
            index = self._index(row, self.reduced)
            if 0 not in index:
                return f"{self.describe_row(row)}, counting from {locate(0)}"
            first = locate(index.pop(0))
            return f"{first}, index {self._subscript(index)}" if index else first

        return describe

    def describe_output(self, name: str, output: int) -> str:
        index = self._index(output, self.kept)
        if self.dims is None:
            return f"{name}{self._subscript(index)}"
        return f"{name} for {', '.join(f'{self.dims[a]}[{index[a]}]' for a in sorted(index))}"

    def __str__(self) -> str:
        return describe_shape(self.shape, self.dims)

    def _index(self, number: int, axes: tuple[int, ...]) -> dict[int, int]:
        places = np.unravel_index(number, self.sizes(axes)) if axes else ()
        return {axis: self.origin[axis] + int(i) for axis, i in zip(axes, places, strict=True)}

    def _subscript(self, index: dict[int, int]) -> str:
        return f"[{', '.join(str(index.get(axis, ':')) for axis in range(len(self.shape)))}]"


def check_n_outputs(n_outputs: int) -> None:
    if n_outputs > MAX_OUTPUTS:
        raise ValueError(
            f"The axes that are left hold {n_outputs:,} outputs, more than the limit of "
            f"{MAX_OUTPUTS:,}. {option('axis')} names the axes to reduce, not those to keep."
        )


def _position(axis: int | str, shape: tuple[int, ...], dims: tuple[Hashable, ...] | None) -> int:
    if isinstance(axis, int):
        if not -len(shape) <= axis < len(shape):
            found = describe_shape(shape, dims)
            raise InvalidParameterError(f"There is no axis {axis} in arrays of shape {found}.")
        return axis % len(shape)
    if dims is None:
        raise InvalidParameterError(
            f"{option('axis', axis)} names a dimension, which only a DataArray has. Give the "
            "axis by its position."
        )
    if axis not in dims:
        raise unknown_name("dimension", axis, dims)
    return dims.index(axis)
