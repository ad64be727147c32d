"""A query whose rows are scored as they come, and are not kept."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass

from fastmetrics._data.batch import Result
from fastmetrics._runtime.backend import kernels
from fastmetrics._sources.frames import batch_of_table, match_columns
from fastmetrics._sources.queries.batches import find_places, run_in_batches
from fastmetrics._sources.queries.libraries import Query, Snapshot
from fastmetrics._sources.queries.tables import Table
from fastmetrics._sources.source import READ_ONCE, Access, RawBatch, TableReader


class QueryStream(TableReader):
    """For a job of one pass."""

    access = READ_ONCE

    def __init__(self, query: Query, wanted: Collection[Hashable]) -> None:
        self._query, self._places = query, find_places(query, wanted)
        self._names = match_columns(wanted, query.column_names())
        self._n_passes = 0

    def fold(
        self, update: Callable[[RawBatch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        if self._n_passes:
            raise AssertionError("A job of several passes must keep the rows of a query.")
        return self._run(update, merge)

    def _run(
        self,
        update: Callable[[RawBatch], Result],
        merge: Callable[[Result, Result], Result],
        n_rows: int | None = None,
    ) -> Result:
        total: list[Result] = []  # empty until the first batch
        n_before = 0

        def receive(table: Table) -> None:
            nonlocal n_before
            with kernels.DefaultFloatMode():  # this may be one of the library's threads
                result = update(batch_of_table(table, self._names, n_before))
                total.append(merge(total.pop(), result) if total else result)
            n_before += len(table)

        self._n_passes += 1
        run_in_batches(self._query, self._places, receive, n_rows, self._n_passes)
        return total[0]


@dataclass(frozen=True)
class StableScan:
    query: Query
    snapshot: Snapshot


class ScanReader(QueryStream):
    """Runs a stable scan again for each pass, as files are read again."""

    access = Access()

    def __init__(self, scan: StableScan, wanted: Collection[Hashable]) -> None:
        super().__init__(scan.query, wanted)
        self._snapshot = scan.snapshot

    def fold(
        self, update: Callable[[RawBatch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        n_rows = self._snapshot.n_rows
        try:
            result = self._run(
                lambda raw: update(raw._replace(n_source_rows=n_rows)), merge, n_rows
            )
        except Exception:
            self._check_unchanged()  # which would explain any other failure
            raise
        self._check_unchanged()
        return result

    def _check_unchanged(self) -> None:
        if not self._snapshot.is_current():
            raise ValueError(
                "The files of the Dataset changed while they were being read. Try again once they "
                "are written."
            ) from None
