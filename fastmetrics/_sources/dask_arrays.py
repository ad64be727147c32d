"""Dask arrays of any shape, bare or in DataArrays: a task for each block, cut along every axis."""

import itertools
import math
import operator
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._data.arrays import Arrays
from fastmetrics._data.batch import AxisNames, Batch, Result
from fastmetrics._data.columns import is_dask
from fastmetrics._data.groups import Groups, coded
from fastmetrics._data.operands import Operand, read_operand
from fastmetrics._data.shapes import empty_input
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.threads import working_alone
from fastmetrics._runtime.typing import Array, ArrayLike
from fastmetrics._sources.dask import reduce_tasks
from fastmetrics._sources.source import IN_MEMORY, Access, Source, Tiling

# Up to this many rows, a histogram of an output's errors is hardly smaller than the errors.
_MAX_WHOLE_ROWS = 1 << 16
_WHOLE_BLOCK_CELLS = 1 << 24

Cuts = list[list[int]]  # for each axis, where its blocks begin, and then its end
Block = tuple[slice, ...]


class DaskArrays(Source):
    """Every operand is cut wherever any Dask one is, so no block is larger than a chunk."""

    def __init__(self, arrays: Arrays, cuts: Cuts | None = None) -> None:
        layout = arrays.layout
        if 0 in layout.shape:
            raise empty_input(arrays.truth.name)
        self._arrays, self._cuts = arrays, cuts or _cuts_of(arrays)
        numbers = np.arange(math.prod(layout.sizes(layout.kept))).reshape(layout.sizes(layout.kept))
        outputs = [numbers[window].ravel() for window in self._windows(layout.kept)]
        is_whole = all(len(self._cuts[axis]) == 2 for axis in layout.reduced)
        self.tiling: Tiling = Tiling(arrays.names, outputs, IN_MEMORY if is_whole else Access())

    def with_whole_outputs(self) -> "DaskArrays":
        layout = self._arrays.layout
        n_rows = math.prod(layout.sizes(layout.reduced))
        if self.tiling.access.in_memory or n_rows > _MAX_WHOLE_ROWS:
            return self
        cuts = list(self._cuts)
        for axis in layout.reduced:
            cuts[axis] = [0, layout.shape[axis]]
        room = _WHOLE_BLOCK_CELLS // n_rows
        for axis in reversed(layout.kept):
            step = max(min(room, int(np.diff(cuts[axis]).max())), 1)
            ranges = itertools.pairwise(cuts[axis])
            cuts[axis] = [*(i for ends in ranges for i in range(*ends, step)), layout.shape[axis]]
            room //= step
        return DaskArrays(self._arrays, cuts)

    def fold(
        self, update: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        delayed = partial(require("dask", "dask").delayed, pure=False, traverse=False)
        lazy = [self._delayed_blocks(own) for own in self._arrays.operands() if is_dask(own.data)]
        slots = self._arrays.groups.slots() if self._arrays.groups else None
        tasks = []
        for tile, block in self._blocks():
            place = [bisect_left(c, own.start) for c, own in zip(self._cuts, block, strict=True)]
            # An axis along which an operand repeats has just one block.
            chunks = [own[tuple(np.minimum(place, np.array(own.shape) - 1))] for own in lazy]
            tasks.append([delayed(self._task(tile, block, slots)), *chunks])
        return reduce_tasks(partial(_run, update), tasks, merge)

    def _windows(self, axes: tuple[int, ...]) -> Iterator[Block]:
        ranges = (itertools.starmap(slice, itertools.pairwise(self._cuts[axis])) for axis in axes)
        return itertools.product(*ranges)

    def _blocks(self) -> Iterator[tuple[int, Block]]:
        """Tile by tile, so that neighbours merge and few states are held at once."""
        layout = self._arrays.layout
        for tile, outputs in enumerate(self._windows(layout.kept)):
            for rows in self._windows(layout.reduced):
                by_axis = dict(zip(layout.kept + layout.reduced, outputs + rows, strict=True))
                yield tile, tuple(by_axis[axis] for axis in range(len(layout.shape)))

    def _delayed_blocks(self, own: Operand) -> Any:
        """An object array with an axis for each of the layout's. A block has all the members."""
        chunks: list[Any] = [
            tuple(np.diff(cuts).tolist()) if size > 1 else (1,)
            for cuts, size in zip(self._cuts, own.shape, strict=True)
        ]
        if own.is_wide:
            chunks.append(-1)
        # Unoptimised, so that a truth and a prediction that share their work still do.
        blocks = own.data.rechunk(tuple(chunks)).to_delayed(optimize_graph=False)
        return blocks[..., 0] if own.is_wide else blocks

    def _task(self, tile: int, block: Block, slots: Array | None) -> "_Task":
        def cut(own: Operand) -> Operand:
            if is_dask(own.data):
                return replace(own, data=None)
            parts = zip(block, own.shape, strict=True)
            index = tuple(part if size > 1 else slice(None) for part, size in parts)
            return own.viewed(operator.itemgetter(index))

        arrays, layout = self._arrays, self._arrays.layout
        shape = tuple(part.stop - part.start for part in block)
        own = replace(
            arrays.with_operands(cut),
            layout=replace(layout, shape=shape, origin=tuple(part.start for part in block)),
            groups=None,
            names=AxisNames(arrays.names.models),
        )
        if slots is None or arrays.groups is None:
            return _Task(own, tile, None)
        own_slots = slots[block[layout.reduced[0]]]
        return _Task(
            own, tile, partial(coded, own_slots, arrays.groups.labels, arrays.groups.names)
        )


class _Task:
    """What is known of a block before Dask computes it. The data of Dask's operands is None."""

    def __init__(self, arrays: Arrays, tile: int, groups: Callable[[], Groups] | None) -> None:
        self._arrays, self._tile = arrays, tile
        self._groups = groups  # they are made in the worker, since a Column does not pickle

    def batch(self, chunks: Sequence[ArrayLike]) -> Batch:
        computed = iter(chunks)

        def fill(own: Operand) -> Operand:
            if own.data is not None:
                return own
            return replace(own, data=read_operand(next(computed), own.name).data)

        batch = self._arrays.with_operands(fill).in_memory_order(outputs_too=False).batch()
        return replace(batch, groups=self._groups() if self._groups else None, tile=self._tile)


def _run(update: Callable[[Batch], Result], number: int, task: _Task, *chunks: ArrayLike) -> Result:
    with working_alone():  # Dask has a task for each core
        return update(replace(task.batch(chunks), number=number))


def _cuts_of(arrays: Arrays) -> Cuts:
    lazy = [own for own in arrays.operands() if is_dask(own.data)]
    cuts = []
    for axis, size in enumerate(arrays.layout.shape):
        ends = (itertools.accumulate(own.data.chunks[axis]) for own in lazy if own.shape[axis] > 1)
        cuts.append(sorted({0, size}.union(*ends)))
    return cuts
