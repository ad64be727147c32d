"""Pairing the rows of separate files: by position as they are read, or by id in memory."""

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics._data.batch import Result
from fastmetrics._data.columns import as_column, join_columns, slice_rows, take_rows
from fastmetrics._data.groups import Groups
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import parallel_fold
from fastmetrics._runtime.typing import ArrayLike, Integers
from fastmetrics._sources.files.ids import match_rows
from fastmetrics._sources.files.reader import MAX_CACHED_BYTES, FileReader, count_rows
from fastmetrics._sources.files.row_order import check_same_order
from fastmetrics._sources.files.side import Side, load
from fastmetrics._sources.files.table_file import numbered_batch
from fastmetrics._sources.source import Access, RawBatch, TableReader


class _Paired(TableReader):
    def __init__(self, sides: Sequence[Side], sources: Sequence[FileReader]) -> None:
        self._sides, self._sources = sides, sources
        self.access = Access(
            worth_caching=sum(source.n_bytes for source in sources) <= MAX_CACHED_BYTES
        )

    def notes(self) -> list[str]:
        return [note for source in self._sources for note in source.notes()]

    def untyped_keys(self) -> list[str]:
        return [
            str(name)
            for side, source in zip(self._sides, self._sources, strict=True)
            for name, column in side.keys.items()
            if str(column) in source.untyped_keys()
        ]


class PairedByPosition(_Paired):
    """The files are read in step, so memory does not follow their size."""

    def __init__(self, sides: Sequence[Side]) -> None:
        super().__init__(sides, [side.open() for side in sides])
        for source in self._sources[1:]:
            source.progress = None  # the first file's stands for all
        self._order_notes = [
            note for side in sides[1:] for note in check_same_order(sides[0], side)
        ]

    def notes(self) -> list[str]:
        return [*super().notes(), *self._order_notes]

    def fold(
        self, update: Callable[[RawBatch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        with contextlib.ExitStack() as stack:
            cursors = [
                _Cursor(side, stack.enter_context(contextlib.closing(source.stream())))
                for side, source in zip(self._sides, self._sources, strict=True)
            ]
            try:
                return parallel_fold(update, _in_step(cursors), merge)
            finally:
                for source in self._sources:
                    source.check_unchanged()


class _Cursor:
    """Hands out a file's rows in runs of any length."""

    def __init__(self, side: Side, batches: Iterator[RawBatch]) -> None:
        self.side, self._batches = side, batches
        self._batch, self._start, self._stop = RawBatch({}), 0, 0

    def n_ready(self) -> int:
        """How many rows can be taken at once. It is 0 only at the end."""
        while self._start == self._stop and (batch := next(self._batches, None)):
            self._batch, self._start, self._stop = self.side.renamed(batch), 0, count_rows(batch)
        return self._stop - self._start

    def take(self, n_rows: int) -> RawBatch:
        start, stop = self._start, self._start + n_rows
        self._start = stop
        return RawBatch(
            {name: _slice(values, start, stop) for name, values in self._batch.columns.items()},
            keys={name: _slice(key, start, stop) for name, key in (self._batch.keys or {}).items()},
        )

    def whole_arrays(self) -> Mapping[Hashable, ArrayLike]:
        """Before any rows are taken: its columns, if it is one batch of arrays of several axes."""
        if not self.n_ready() or self._batch.keys:
            return {}
        if any(getattr(values, "ndim", 1) == 1 for values in self._batch.columns.values()):
            return {}
        if (following := next(self._batches, None)) is None:
            return self._batch.columns
        self._batches = itertools.chain([following], self._batches)
        return {}

    def count_rest(self) -> int:
        return self._stop - self._start + sum(map(count_rows, self._batches))


def _slice(values: Any, start: int, stop: int) -> ArrayLike:
    if isinstance(values, Groups):
        return replace(values, codes=slice_rows(values.codes, start, stop))
    return values[start:stop]


def _in_step(cursors: list[_Cursor]) -> Iterator[RawBatch]:
    """A file of one row that is itself an array, as weights or a mask may be, is repeated."""
    n_done, repeated = 0, dict[Hashable, ArrayLike]()
    is_short = False  # which is found first, because a shape cut to fit would mislead
    for cursor in cursors[1:]:
        if not (arrays := cursor.whole_arrays()):
            continue
        if cursor.n_ready() == 1 and not (cursors[0].n_ready() == 1 and cursors[0].whole_arrays()):
            repeated |= arrays
            cursors = [own for own in cursors if own is not cursor]
        elif cursor.n_ready() < cursors[0].n_ready():
            is_short = True
    while not is_short and (n_rows := min(cursor.n_ready() for cursor in cursors)):
        parts = [cursor.take(n_rows) for cursor in cursors]
        columns = {name: values for part in parts for name, values in part.columns.items()}
        keys = {name: key for part in parts for name, key in (part.keys or {}).items()}
        batch = numbered_batch(columns | repeated, n_done)
        yield batch._replace(keys=keys, number=n_done, repeated=tuple(repeated))
        n_done += n_rows
    n_first, *lengths = (n_done + cursor.count_rest() for cursor in cursors)
    for cursor, length in zip(cursors[1:], lengths, strict=True):
        if length != n_first:
            raise ValueError(
                f"The files have different numbers of rows: {n_first:,} in {cursors[0].side.files} "
                f"and {length:,} in {cursor.side.files}. Without --on, rows pair by position."
            )
    if n_done == 0:
        raise ValueError(f"{cursors[0].side.files}: It has no rows.")


class PairedById(_Paired):
    """The columns in use are held in memory, and scored in the order of the truth's rows."""

    def __init__(self, sides: Sequence[Side], on: Sequence[str]) -> None:
        truth, *others = sides
        self._ids, source, batches = truth.load_ids(on)
        if truth.keys:
            source = truth.open()
            batches = load(source)
        self._bounds = list(itertools.accumulate(map(count_rows, batches), initial=0))
        if self._bounds[-1] != len(self._ids.columns[on[0]]):
            raise ValueError(f"{truth.files}: It changed while it was being read.")
        self._batches = [truth.renamed(batch) for batch in batches]
        # Each column of the other files, and its row for each row of the truth.
        self._columns: dict[Hashable, tuple[kernels.Column, Integers]] = {}
        sources = [source]
        for side in others:
            ids, source, batches = side.load_ids(on)
            rows = match_rows(self._ids, ids)
            for name, column in side.numbers.items():
                parts = [as_column(batch.columns[column], f"column {name!r}") for batch in batches]
                # Rows in any order are taken faster from one array than from many.
                self._columns[name] = take_rows(join_columns(parts), np.arange(len(rows))), rows
            sources.append(source)
        super().__init__(sides, sources)

    def fold(
        self, update: Callable[[RawBatch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return parallel_fold(lambda i: update(self._batch(i)), range(len(self._batches)), merge)

    def _batch(self, number: int) -> RawBatch:
        batch, (start, stop) = self._batches[number], self._bounds[number : number + 2]
        others = {
            name: take_rows(column, rows[start:stop])
            for name, (column, rows) in self._columns.items()
        }
        return batch._replace(
            columns={**batch.columns, **others},
            locate=lambda row: self._ids.describe(start + row),
            number=number,
        )
