"""Columns of separate files, as one `data=`."""

import contextlib
import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import Result
from fastmetrics._runtime.typing import Array
from fastmetrics._sources.files.file_set import Files
from fastmetrics._sources.files.pairing import PairedById, PairedByPosition
from fastmetrics._sources.files.side import Side
from fastmetrics._sources.source import RawBatch, TableReader


class FileColumn(NamedTuple):
    files: Files
    column: Hashable


class PairedFiles(Files):
    """`columns` begins with the truth. Any name that it lacks is a column of the truth's file.

    `may_repeat` names the weights and the mask, whose arrays may have one row that serves for all.
    """

    def __init__(
        self,
        truth: Files,
        columns: Mapping[Hashable, FileColumn],
        on: Sequence[str] = (),
        may_repeat: Sequence[Hashable] = (),
    ) -> None:
        self._truth, self._columns, self._on = truth, columns, on
        self.date_format = truth.date_format
        arrays = {name: _repeating_array(columns[name]) for name in may_repeat}
        self._repeats = {name: array for name, array in arrays.items() if array is not None}
        # A report asks for the same columns again, and pairing them is costly.
        self._opened: dict[tuple[tuple[Hashable, ...], ...], TableReader] = {}

    def __str__(self) -> str:
        return ", ".join(dict.fromkeys(str(files) for files, _ in self._columns.values()))

    def reader(self, numbers: Sequence[Hashable], keys: Sequence[Hashable]) -> TableReader:
        request = tuple(numbers), tuple(keys)
        if request not in self._opened:
            sides = self._sides([name for name in numbers if name not in self._repeats], keys)
            paired = PairedById(sides, self._on) if self._on else PairedByPosition(sides)
            self._opened[request] = _WithRepeats(paired, self._repeats) if self._repeats else paired
        return self._opened[request]

    def identities(self) -> set[Hashable]:
        return set().union(*(files.identities() for files, _ in self._columns.values()))

    def _sides(self, numbers: Sequence[Hashable], keys: Sequence[Hashable]) -> list[Side]:
        sides = {self._truth: Side(self._truth)}
        for name in (*numbers, *keys):
            files, column = self._columns.get(name, FileColumn(self._truth, name))
            side = sides.setdefault(files, Side(files))
            if name in numbers:
                side.numbers[name] = column
            if name in keys:
                side.keys[name] = column
        if not (sides[self._truth].numbers or sides[self._truth].keys):
            # A pass for the edges of bins needs only their column, but rows pair with the truth's.
            name, (_, column) = next(iter(self._columns.items()))
            sides[self._truth].numbers[name] = column
        return list(sides.values())


class _WithRepeats(TableReader):
    """Adds the same arrays to every batch of another reader."""

    def __init__(self, reader: TableReader, arrays: Mapping[Hashable, Array]) -> None:
        self._reader, self._arrays, self.access = reader, arrays, reader.access

    def fold(
        self, update: Callable[[RawBatch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        def update_with_arrays(batch: RawBatch) -> Result:
            return update(batch._replace(columns={**batch.columns, **self._arrays}))

        return self._reader.fold(update_with_arrays, merge)

    def notes(self) -> list[str]:
        return self._reader.notes()

    def untyped_keys(self) -> Sequence[str]:
        return self._reader.untyped_keys()


def _repeating_array(source: FileColumn) -> Array | None:
    """The whole array, if it has several axes and size 1 along the first."""
    with contextlib.closing(source.files.open([source.column], []).stream()) as batches:
        parts = [batch.columns[source.column] for batch in itertools.islice(batches, 2)]
    if len(parts) == 1 and isinstance(array := parts[0], np.ndarray):
        return array if array.ndim > 1 and len(array) == 1 else None
    return None
