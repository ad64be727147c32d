"""Arrays of one shape, and the batch that views them as rows by outputs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._data.batch import AxisNames, Batch
from fastmetrics._data.chunks import Chunk
from fastmetrics._data.groups import Groups
from fastmetrics._data.inputs import Input
from fastmetrics._data.layout import Layout
from fastmetrics._data.operands import (
    Operand,
)
from fastmetrics._data.roles import Kind, Role
from fastmetrics._runtime.backend import kernels


@dataclass(frozen=True)
class Arrays:
    """Operands that all have the layout's axes, with size 1 where they repeat."""

    layout: Layout
    truth: Operand
    models: Sequence[Mapping[Role, Operand]]
    kinds: Sequence[Kind]
    weights: Operand | None
    where: Operand | None
    groups: Groups | None
    omit: bool
    names: AxisNames

    def operands(self) -> Iterator[Operand]:
        yield self.truth
        for model in self.models:
            yield from model.values()
        yield from (own for own in (self.weights, self.where) if own)

    def with_operands(self, change: Callable[[Operand], Operand]) -> "Arrays":
        """`change` is called in the order of `operands`."""
        return replace(
            self,
            truth=change(self.truth),
            models=[{role: change(own) for role, own in model.items()} for model in self.models],
            weights=change(self.weights) if self.weights else None,
            where=change(self.where) if self.where else None,
        )

    def in_memory_order(self, outputs_too: bool) -> "Arrays":
        """With its rows numbered as the first prediction lies in memory, which is quickest."""
        guide, layout, names = (
            next(iter(self.models[0].values()), self.truth),
            self.layout,
            self.names,
        )
        if not isinstance(guide.data, Chunk):
            return self
        strides = guide.data.values.strides
        # An axis along which it repeats takes no step, and comes first.
        steps = [
            abs(own) if n > 1 and own else np.inf
            for own, n in zip(strides, guide.shape, strict=False)
        ]
        slowest_first = partial(sorted, key=steps.__getitem__, reverse=True)
        layout = replace(layout, reduced=tuple(slowest_first(layout.reduced)))
        if outputs_too and names.grid:
            layout = replace(layout, kept=tuple(slowest_first(layout.kept)))
            order = tuple(map(names.grid.axes.index, layout.kept))
            names = names._replace(grid=replace(names.grid, order=order))
        return replace(self, layout=layout, names=names)

    def batch(self) -> Batch:
        models = tuple(
            {role: self._input(own, kind.levels_of(role)) for role, own in model.items()}
            for model, kind in zip(self.models, self.kinds, strict=True)
        )
        return Batch(
            self._input(self.truth),
            models,
            self._repeating_input(self.weights) if self.weights else None,
            self.omit,
            groups=self.groups,
            names=self.names,
            locate=self.layout.describe_row,
            layout=self.layout,
            where=self._repeating_input(self.where) if self.where else None,
            gaps=() if self.omit else None,
        )

    def _input(self, own: Operand, levels: tuple[float, ...] = ()) -> Input:
        width = own.full_shape[-1] if own.is_wide else 1
        if own.is_wide and levels and width != len(levels):
            raise ValueError(f"{own.name} has {width} column(s) for {len(levels)} level(s).")
        column = _as_column(own, self.layout, self.layout.kept)
        return Input(column, own.name, self._output_names(own), width, levels)

    def _repeating_input(self, own: Operand) -> Input:
        """It has one output if it is the same for all."""
        if any(own.shape[axis] > 1 for axis in self.layout.kept):
            return self._input(own)
        return Input(_as_column(own, self.layout, ()), own.name)

    def _output_names(self, own: Operand) -> Sequence[str]:
        if own.output_names or not self.layout.kept:
            return own.output_names if self.layout.reduced == (0,) else ()
        return _OutputNames(own.name, self.layout)


@dataclass(frozen=True)
class _OutputNames(Sequence[str]):
    """Each is worked out only if an error message needs it."""

    name: str
    layout: Layout

    def __len__(self) -> int:
        return int(np.prod(self.layout.sizes(self.layout.kept)))

    def __getitem__(self, output: Any) -> Any:
        return self.layout.describe_output(self.name, output % len(self))


def _as_column(own: Operand, layout: Layout, outputs: tuple[int, ...]) -> kernels.Column:
    """Rows by the `outputs` axes, after the members if it has any. It has size 1 along others."""
    is_table = layout.reduced == (0,) and own.shape[0] == layout.shape[0]
    if isinstance(own.data, kernels.Column) and is_table:
        return own.data
    members = (len(layout.shape),) if own.is_wide else ()
    dropped = tuple(axis for axis in layout.kept if axis not in outputs)
    shape = (
        *layout.sizes(layout.reduced),
        *own.full_shape[len(layout.shape) :],
        *layout.sizes(outputs),
    )

    def arranged(values: Any) -> Any:
        ordered = values.transpose(*layout.reduced, *members, *outputs, *dropped)
        ordered = ordered[(..., *(0 for _ in dropped))]
        return ordered if ordered.shape == shape else np.broadcast_to(ordered, shape)

    return kernels.Column([[own.chunk().viewed(arranged)]], n_row_axes=len(layout.reduced))
