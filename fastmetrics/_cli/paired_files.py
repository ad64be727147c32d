"""Columns of separate files, as one `data=`."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from fastmetrics._sources.files.file_set import Files
from fastmetrics._sources.files.pairing import PairedById, PairedByPosition
from fastmetrics._sources.files.side import Side
from fastmetrics._sources.source import TableReader


class FileColumn(NamedTuple):
    files: Files
    column: Hashable


class PairedFiles(Files):
    """`columns` begins with the truth. A name that it lacks is a column of the truth's file."""

    def __init__(
        self, truth: Files, columns: Mapping[Hashable, FileColumn], on: Sequence[str] = ()
    ) -> None:
        self._truth, self._columns, self._on = truth, columns, on
        self.date_format = truth.date_format
        # A report asks for the same columns again, and pairing them is costly.
        self._opened: dict[tuple[tuple[Hashable, ...], ...], TableReader] = {}

    def __str__(self) -> str:
        return ", ".join(dict.fromkeys(str(files) for files, _ in self._columns.values()))

    def reader(self, numbers: Sequence[Hashable], keys: Sequence[Hashable]) -> TableReader:
        request = tuple(numbers), tuple(keys)
        if request not in self._opened:
            sides = self._sides(numbers, keys)
            paired = PairedById(sides, self._on) if self._on else PairedByPosition(sides)
            self._opened[request] = paired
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
