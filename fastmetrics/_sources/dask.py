"""Dask collections: a task for each partition, and a tree of merges. No rows are gathered."""

import copy
import functools
import itertools
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._data.batch import Result
from fastmetrics._data.columns import is_dask
from fastmetrics._data.shapes import check_lengths
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.threads import working_alone
from fastmetrics._sources.frames import match_columns
from fastmetrics._sources.source import RawBatch, TableReader

_FAN_IN = 8


class _MisalignedError(Exception):
    """Partitions of unknown length turned out not to match."""


class DaskFrame(TableReader):
    def __init__(self, frame: Any, wanted: list[Hashable]) -> None:
        if not hasattr(frame, "columns"):
            raise TypeError("Pass Dask arrays as y_true and y_pred themselves, without data=.")
        self._names = match_columns(wanted, list(frame.columns))
        self._partitions = frame[list(self._names.values())].to_delayed()

    def fold(
        self, update: Callable[[RawBatch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        run = partial(_run_on_frame, update, self._names)
        return reduce_tasks(run, [[partition] for partition in self._partitions], merge)


class DaskColumns(TableReader):
    """Arrays, series and frames, any of them in memory, paired by position."""

    def __init__(self, columns: Mapping[Hashable, Any]) -> None:
        self._names = list(columns)
        frames = {name: value for name, value in columns.items() if _is_frame(value)}
        of_frames = dict(zip(frames, _partitions_of_frames(list(frames.values())), strict=True))
        self._partitions, lengths = zip(
            *(
                (of_frames[name], None) if name in frames else _partitions_of(value)
                for name, value in columns.items()
            ),
            strict=True,
        )
        # Lengths that are unknown usually match, and finding them out takes a pass.
        if len(set(map(len, self._partitions))) == 1 and not any(lengths):
            self._rows = list(zip(*self._partitions, strict=True))
        else:
            self._rows = self._align(lengths)

    def fold(
        self, update: Callable[[RawBatch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        run = partial(_run, update, self._names)
        try:
            return reduce_tasks(run, self._rows, merge)
        except _MisalignedError:
            self._rows = self._align([None] * len(self._names))
            return reduce_tasks(run, self._rows, merge)

    def _align(self, known: Any) -> list[tuple[Any, ...]]:
        """Cut every column wherever any Dask one is cut."""
        dask = require("dask", "dask")
        lengths = [
            own or [dask.delayed(len)(partition) for partition in partitions]
            for own, partitions in zip(known, self._partitions, strict=True)
        ]
        if not all(known):
            (lengths,) = dask.compute(lengths)
        check_lengths([sum(own) for own in lengths], "all arrays")
        bounds = [list(itertools.accumulate(own, initial=0)) for own in lengths]
        ranges = list(itertools.pairwise(sorted(set().union(*bounds)))) or [(0, 0)]
        columns = []
        for partitions, own in zip(self._partitions, bounds, strict=True):
            holders = np.searchsorted(own[:-1], [start for start, _ in ranges], "right") - 1
            columns.append(
                [
                    _rows_of(partitions[i], start - own[i], stop - own[i], own[i + 1] - own[i])
                    for i, (start, stop) in zip(holders, ranges, strict=True)
                ]
            )
        return list(zip(*columns, strict=True))


def _is_frame(value: Any) -> bool:
    """Whether it is a Dask series or frame."""
    return is_dask(value) and not hasattr(value, "chunks")


def has_unknown_length(value: Any) -> bool:
    """Whether it is a Dask collection whose rows must be computed to be counted."""
    return _is_frame(value) or (is_dask(value) and bool(np.isnan(value.shape).any()))


def _partitions_of_frames(frames: list[Any]) -> list[list[Any]]:
    """Columns of one frame must stay in one graph.

    Optimised apart, each would get a shuffle of its own, and so its rows in an order of its own.
    """
    origins = [
        {step._name for step in frame.expr.walk() if not step.dependencies()} for frame in frames
    ]
    if sum(map(len, origins)) == len(set().union(*origins)):
        return [list(frame.to_delayed()) for frame in frames]
    if any(own != origins[0] for own in origins) or len({f.npartitions for f in frames}) > 1:
        return [list(frame.to_delayed(optimize_graph=False)) for frame in frames]
    together = require("dask.dataframe", "dask").map_partitions(
        _as_tuple, *frames, meta=(None, object), align_dataframes=False, enforce_metadata=False
    )
    partitions = together.to_delayed()
    return [[partition[i] for partition in partitions] for i in range(len(frames))]


def _as_tuple(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def _partitions_of(value: Any) -> tuple[list[Any], list[int] | None]:
    """Of an array, with their lengths if those are known."""
    if not is_dask(value):
        return [value], [len(value)]
    if value.ndim == 0:
        raise TypeError("A Dask input must have at least one dimension.")
    if value.npartitions > value.numblocks[0]:
        value = value.rechunk(dict.fromkeys(range(1, value.ndim), -1))
    # Unoptimised, so that a truth and a prediction that share their work still do.
    partitions = list(value.to_delayed(optimize_graph=False).ravel())
    return partitions, None if np.isnan(value.shape[0]) else list(value.chunks[0])


def _rows_of(partition: Any, start: int, stop: int, length: int) -> Any:
    delayed = require("dask", "dask").delayed
    if not is_dask(partition):
        return delayed(_slice(partition, start, stop), traverse=False)
    return partition if stop - start == length else delayed(_slice)(partition, start, stop)


def _slice(values: Any, start: int, stop: int) -> Any:
    return getattr(values, "iloc", values)[start:stop]


def _run(
    update: Callable[[RawBatch], Result], names: list[Hashable], number: int, *columns: Any
) -> Result:
    if len(set(map(len, columns))) > 1:
        raise _MisalignedError
    named = dict(zip(names, columns, strict=True))
    with working_alone():  # Dask has a task for each core
        return update(RawBatch(named, lambda row: f"row {row} of partition {number}", number))


def _run_on_frame(
    update: Callable[[RawBatch], Result], names: dict[Hashable, Hashable], number: int, frame: Any
) -> Result:
    return _run(update, list(names), number, *(frame[own] for own in names.values()))


def _merge_copies(merge: Callable[[Result, Result], Result], *results: Result) -> Result:
    # Merging reuses its first argument, which Dask may need again if a worker is lost.
    return functools.reduce(merge, results[1:], copy.deepcopy(results[0]))


def reduce_tasks(
    run: Callable[..., Result], rows: list[Any], merge: Callable[[Result, Result], Result]
) -> Result:
    delayed = partial(require("dask", "dask").delayed, pure=False, traverse=False)
    score, combine = delayed(run), delayed(partial(_merge_copies, merge))
    level = [score(number, *partitions) for number, partitions in enumerate(rows)]
    while len(level) > 1:
        level = [combine(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
    result: Result = level[0].compute()
    return result
