"""One run of a query, cut into batches of one size, however its library cuts the rows."""

from collections.abc import Callable, Collection, Hashable

from fastmetrics._data.column_names import find_columns
from fastmetrics._runtime.progress import show_progress
from fastmetrics._sources.queries.libraries import Query
from fastmetrics._sources.queries.tables import Table, TableKind

MAX_BATCH_ROWS = 1 << 19
_MAX_BATCH_BYTES = 1 << 24


def find_places(query: Query, wanted: Collection[Hashable]) -> list[int]:
    return sorted(set(find_columns(wanted, query.column_names()).values()))


def run_in_batches(
    query: Query,
    places: list[int],
    receive: Callable[[Table], None],
    n_rows: int | None = None,
    pass_number: int = 1,
) -> None:
    """Only a query without rows gives an empty batch. The last two are for showing progress."""
    cutter = _Cutter(query.tables, receive)
    with show_progress(n_rows, pass_number) as advance:

        def add(table: Table) -> None:
            cutter.add(table)
            advance(len(table))

        query.run(places, add)
        cutter.finish()


def collect(query: Query, wanted: Collection[Hashable]) -> Table:
    """All rows of some columns, for a job that must have them in memory."""
    places = find_places(query, wanted)
    if (frame := query.as_frame(places)) is not None:
        return frame
    batches: list[Table] = []
    run_in_batches(query, places, batches.append)
    return query.tables.join(batches)


class _Cutter:
    """Equal batches make a sum's last bits depend on the rows, and not on a library's threads.

    They also spare the engine the many short tables that a filter leaves.
    """

    def __init__(self, tables: TableKind, receive: Callable[[Table], None]) -> None:
        self._tables, self._receive = tables, receive
        self._waiting: list[Table] = []
        self._n_waiting = 0
        self._batch_rows: int | None = None  # known from the first table that has rows

    def add(self, table: Table) -> None:
        if self._batch_rows is None:
            self._waiting = []  # an empty table is needed only if no other comes
            if len(table):
                self._batch_rows = _choose_batch_rows(self._tables.count_bytes(table) / len(table))
        elif not len(table):
            return
        self._waiting.append(table)
        self._n_waiting += len(table)
        while self._batch_rows and self._n_waiting >= self._batch_rows:
            joined = self._tables.join(self._waiting)
            self._n_waiting -= self._batch_rows
            self._waiting = [joined.slice(self._batch_rows)] if self._n_waiting else []
            self._receive(joined.slice(0, self._batch_rows))

    def finish(self) -> None:
        if self._waiting:
            self._receive(self._tables.join(self._waiting))


def _choose_batch_rows(bytes_per_row: float) -> int:
    n_rows = MAX_BATCH_ROWS
    while n_rows > 1 and n_rows * bytes_per_row > _MAX_BATCH_BYTES:
        n_rows //= 2
    return n_rows
