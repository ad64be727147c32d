"""The rows of one run of a query, kept for a job of several passes: in memory, or else on disk."""

import contextlib
import functools
import os
import tempfile
import weakref
from collections.abc import Callable, Collection, Hashable
from typing import IO, NamedTuple

from fastmetrics._data.batch import Result
from fastmetrics._runtime.progress import show_progress
from fastmetrics._sources.frames import batch_of_table, match_columns
from fastmetrics._sources.queries.batches import find_places, run_in_batches
from fastmetrics._sources.queries.libraries import Query
from fastmetrics._sources.queries.stream import StableScan
from fastmetrics._sources.queries.tables import Table, TableKind
from fastmetrics._sources.source import Access, RawBatch, TableReader

MAX_BYTES_IN_MEMORY = 1 << 25
_BYTES_PER_NUMBER = 8


class SpilledBatch(NamedTuple):
    first_row: int
    offset: int
    n_bytes: int


class SpillFile:
    """Batches in a temporary file, which is closed along with this object.

    The operating system removes the file when it is closed, however the process ends.
    """

    def __init__(self, tables: TableKind, column_names: list[str]) -> None:
        self._tables, self.column_names = tables, column_names
        self.batches: list[SpilledBatch] = []
        self.n_rows = self.n_bytes = 0
        self.n_passes = 1  # the first is the one that writes it
        self._file = tempfile.TemporaryFile(prefix="fastmetrics-")  # noqa: SIM115
        self.close = weakref.finalize(self, _discard, self._file)

    def append(self, table: Table) -> None:
        try:
            self._tables.write(table, self._file)
            end = self._file.seek(0, os.SEEK_END)
        except OSError as error:
            raise OSError(
                f"This job reads the rows of the query more than once, but they cannot be kept in "
                f"{tempfile.gettempdir()}: {error}. Set TMPDIR to a folder with more room."
            ) from None
        self.batches.append(SpilledBatch(self.n_rows, self.n_bytes, end - self.n_bytes))
        self.n_rows, self.n_bytes = self.n_rows + len(table), end

    def read(self, batch: SpilledBatch) -> Table:
        self._file.seek(batch.offset)
        return self._tables.read(self._file.read(batch.n_bytes))


def _discard(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # on a full disk, closing fails to write what is buffered
        file.close()


def keep_rows(query: Query, wanted: Collection[Hashable]) -> Table | SpillFile | StableScan:
    """Rows that every pass will find the same. A long scan that is stable needs no copy."""
    places = find_places(query, wanted)
    if (frame := query.as_frame(places)) is not None:
        return frame
    snapshot = query.snapshot()
    if snapshot and snapshot.n_rows * len(places) * _BYTES_PER_NUMBER > MAX_BYTES_IN_MEMORY:
        return StableScan(query, snapshot)
    held: list[Table] = []
    n_bytes = 0
    spill: SpillFile | None = None

    def receive(table: Table) -> None:
        nonlocal n_bytes, spill
        held.append(table)
        n_bytes += query.tables.count_bytes(table)
        if n_bytes > MAX_BYTES_IN_MEMORY and len(table):
            if spill is None:
                names = query.column_names()
                spill = SpillFile(query.tables, [names[place] for place in places])
            while held:
                spill.append(held.pop(0))

    try:
        run_in_batches(query, places, receive)
    except BaseException:
        if spill:
            spill.close()  # a traceback may be kept for long, as in a notebook
        raise
    return spill or query.tables.join(held)


class SpillReader(TableReader):
    access = Access()

    def __init__(self, spill: SpillFile, wanted: Collection[Hashable]) -> None:
        self._spill, self._names = spill, match_columns(wanted, spill.column_names)

    def fold(
        self, update: Callable[[RawBatch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        def read(batch: SpilledBatch) -> Result:
            raw = batch_of_table(self._spill.read(batch), self._names, batch.first_row)
            result = update(raw._replace(n_source_rows=self._spill.n_rows))
            advance(batch.n_bytes)
            return result

        self._spill.n_passes += 1
        with show_progress(self._spill.n_bytes, self._spill.n_passes) as advance:
            return functools.reduce(merge, map(read, self._spill.batches))
