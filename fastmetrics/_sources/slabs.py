"""Tables that are read in slabs along a first axis that is kept, so that each slab is a tile."""

import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastmetrics._data.batch import AxisNames, Batch, Result
from fastmetrics._data.binding import Binding
from fastmetrics._data.layout import check_n_outputs
from fastmetrics._runtime.wording import option
from fastmetrics._sources.source import IN_MEMORY, Source, Tiling


def keeps_first_axis(binding: Binding) -> bool:
    """Whether it may: only a batch shows which axis a name or a negative number means."""
    return binding.axis is not None and (binding.keeps_axis or 0 not in binding.axis)


def with_first_axis_tiled(source: Source, binding: Binding) -> Source:
    """For a source whose batches are cut along the first axis, which the call may keep."""
    if not keeps_first_axis(binding):
        return source
    if not source.access.rereadable:
        raise ValueError(
            f"A stream's rows must be reduced, so {option('axis')} must include 0. Or read the "
            "stream into a table."
        )
    slabs = source.fold(_list_slab, operator.iadd)
    grid = slabs[0][1].grid
    return _Slabs(source, slabs) if grid and grid.axes[0] == 0 else source


def _list_slab(batch: Batch) -> list[tuple[Hashable, AxisNames]]:
    return [(batch.number, batch.names)]


class _Slabs(Source):
    """Each batch is a tile."""

    def __init__(self, source: Source, slabs: list[tuple[Hashable, AxisNames]]) -> None:
        self._source = source
        self._tiles = {number: tile for tile, (number, _) in enumerate(slabs)}
        grids = [names.grid for _, names in slabs if names.grid]
        if len(shapes := {grid.shape[1:] for grid in grids}) > 1:
            raise ValueError(f"The arrays differ in the shape of their outputs: {sorted(shapes)}.")
        whole = replace(grids[0], shape=(sum(grid.shape[0] for grid in grids), *shapes.pop()))
        check_n_outputs(whole.size)
        outputs = np.split(np.arange(whole.size), np.cumsum([grid.size for grid in grids[:-1]]))
        self.tiling = Tiling(slabs[0][1]._replace(grid=whole), outputs, IN_MEMORY)

    def fold(
        self, update: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return self._source.fold(partial(_update_slab, self._tiles, update), merge)

    def notes(self) -> list[str]:
        return self._source.notes()

    def untyped_keys(self) -> Sequence[str]:
        return self._source.untyped_keys()


def _update_slab(
    tiles: dict[Hashable, int], update: Callable[[Batch], Result], batch: Batch
) -> Result:
    return update(replace(batch, tile=tiles[batch.number]))
