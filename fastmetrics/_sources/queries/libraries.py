"""How each library's query is recognised, cut down to some columns, and run."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from fastmetrics._runtime.errors import require
from fastmetrics._runtime.threads import split_range
from fastmetrics._sources.files.discovery import Location
from fastmetrics._sources.files.lakehouse import check_not_in_table
from fastmetrics._sources.queries.tables import ArrowTables, PolarsTables, Table, TableKind

_ROWS_PER_REQUEST = 1 << 17
_ROWS_PER_DUCKDB_REQUEST = 1 << 15  # longer ones take tens of megabytes more
_FILES_PER_SCAN = 4
# The buffer is large enough for one request to an object store.
_PARQUET_BUFFERING = {"pre_buffer": False, "use_buffered_stream": True, "buffer_size": 1 << 22}


class Snapshot(NamedTuple):
    """The files that a plain scan reads. While they stay as they are, so do its rows."""

    n_rows: int
    is_current: Callable[[], bool]


class Query:
    """Columns go by their places, since each library reads a syntax of its own into names."""

    tables: ClassVar[TableKind]

    def __init__(self, native: Any) -> None:
        self._native = native

    def column_names(self) -> list[str]:
        raise NotImplementedError

    def holds_times(self, place: int) -> bool:
        """Whether its type is a date or a timestamp."""
        raise NotImplementedError

    def run(self, places: Sequence[int], receive: Callable[[Table], None]) -> None:
        """Pass one or more tables to `receive`, in order and one at a time, from any thread."""
        raise NotImplementedError

    def first_time_column(self) -> str | None:
        names = self.column_names()
        return next((name for place, name in enumerate(names) if self.holds_times(place)), None)

    def as_frame(self, places: Sequence[int]) -> Table | None:
        """The columns, if they are in memory already and there is nothing to compute."""
        return None

    def snapshot(self) -> Snapshot | None:
        """None unless another run is cheap, and is known to give the same rows in one order."""
        return None


class PolarsQuery(Query):
    tables = PolarsTables()

    @cached_property
    def _schema(self) -> Any:
        return self._native.collect_schema()

    @cached_property
    def _dtypes(self) -> Any:
        return self._schema.dtypes()

    @property
    def _polars(self) -> Any:
        return sys.modules["polars"]

    def column_names(self) -> list[str]:
        return list(self._schema.names())

    def holds_times(self, place: int) -> bool:
        return self._dtypes[place] in (self._polars.Date, self._polars.Datetime)

    def as_frame(self, places: Sequence[int]) -> Any:
        is_bare_frame = self._native.explain(optimized=False).startswith("DF [")
        return self._select(places).collect() if is_bare_frame else None

    def run(self, places: Sequence[int], receive: Callable[[Table], None]) -> None:
        if (frame := self.as_frame(places)) is not None:
            receive(frame)
            return
        # collect_batches would be simpler, but in polars 1.36 a query that fails just ends early.
        if not hasattr(self._native, "sink_batches"):
            raise ImportError(
                f"Reading a LazyFrame in batches needs polars 1.34, not {self._polars.__version__}."
                " Upgrade it, or select the columns and pass the result of .collect()."
            )
        failures: list[BaseException] = []

        def receive_or_stop(table: Table) -> bool:
            """polars would wrap an exception in one of its own, so it is raised afterwards."""
            if not failures:
                try:
                    receive(table)
                except BaseException as failure:
                    failures.append(failure)
            return bool(failures)

        selected = self._select(places)
        receive(self._polars.DataFrame(schema=selected.collect_schema()))
        try:
            selected.sink_batches(receive_or_stop, lazy=False, engine="streaming")
        except BaseException as failure:  # after Ctrl-C, the query goes on until it is stopped
            failures.append(failure)
        if failures:
            raise failures[0]

    def _select(self, places: Sequence[int]) -> Any:
        return self._native.select(self._polars.nth(list(places)))


class DuckDBQuery(Query):
    tables = ArrowTables()

    def column_names(self) -> list[str]:
        return list(self._native.columns)

    def holds_times(self, place: int) -> bool:
        return bool(self._native.types[place].id.startswith(("date", "timestamp")))

    def run(self, places: Sequence[int], receive: Callable[[Table], None]) -> None:
        require("pyarrow", "frames")
        selected = self._native.project(", ".join(f"#{place + 1}" for place in places))
        # The method was renamed in DuckDB 1.5.
        open_reader = getattr(selected, "to_arrow_reader", None) or selected.fetch_arrow_reader
        names = self.column_names()
        own_names = [names[place] for place in places]  # DuckDB renames those that differ in case
        _read_arrow(
            open_reader(_ROWS_PER_DUCKDB_REQUEST), lambda t: receive(t.rename_columns(own_names))
        )


class DatasetQuery(Query):
    tables = ArrowTables()

    def column_names(self) -> list[str]:
        return list(self._native.schema.names)

    def holds_times(self, place: int) -> bool:
        return _is_arrow_time(self._native.schema.field(place).type)

    def run(self, places: Sequence[int], receive: Callable[[Table], None]) -> None:
        check_not_in_table(_local_files(self._native))
        names = self.column_names()
        with _without_pre_buffering(self._native):
            for part in _few_files_at_a_time(self._native):
                scanner = part.scanner(
                    columns=[names[place] for place in places],
                    batch_size=_ROWS_PER_REQUEST,
                    batch_readahead=1,
                    fragment_readahead=2,
                    use_threads=False,  # its threads can run a gigabyte ahead of a slower reader
                )
                _read_arrow(scanner.to_reader(), receive)

    def snapshot(self) -> Snapshot | None:
        dataset = self._native
        if _format_of(dataset) not in ("parquet", "arrow") or dataset.filesystem is None:
            return None
        if _filter_of(dataset) is not None:  # it may be costly, or even random
            return None
        paths = dataset.files

        def versions() -> list[tuple[int | None, int | None]]:
            return [(file.size, file.mtime_ns) for file in dataset.filesystem.get_file_info(paths)]

        first_versions = versions()
        return Snapshot(dataset.count_rows(), lambda: versions() == first_versions)


class ScannerQuery(Query):
    """A Scanner's columns and read-ahead were fixed when it was made."""

    tables = ArrowTables()

    def column_names(self) -> list[str]:
        return list(self._native.projected_schema.names)

    def holds_times(self, place: int) -> bool:
        return _is_arrow_time(self._native.projected_schema.field(place).type)

    def run(self, places: Sequence[int], receive: Callable[[Table], None]) -> None:
        _read_arrow(self._native.to_reader(), lambda table: receive(table.select(places)))


_QUERIES: list[tuple[str, str, type[Query]]] = [
    ("polars", "LazyFrame", PolarsQuery),
    ("duckdb", "DuckDBPyRelation", DuckDBQuery),
    ("pyarrow.dataset", "Dataset", DatasetQuery),
    ("pyarrow.dataset", "Scanner", ScannerQuery),
]


def as_query(data: Any) -> Query | None:
    """None for any other kind of data. No library is imported."""
    if _is_instance(data, "narwhals", "LazyFrame"):
        data = data.to_native()
    for module, name, query in _QUERIES:
        if _is_instance(data, module, name):
            return query(data)
    return None


def _is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_arrow_time(kind: Any) -> bool:
    types = sys.modules["pyarrow"].types
    return bool(types.is_date(kind) or types.is_timestamp(kind))


def _format_of(dataset: Any) -> str | None:
    has_files = _is_instance(dataset, "pyarrow.dataset", "FileSystemDataset")
    return dataset.format.default_extname if has_files else None


def _local_files(dataset: Any) -> list[Location]:
    """A table's own library gives its Dataset another file system, which is rooted at the table."""
    files = [file for child in getattr(dataset, "children", ()) for file in _local_files(child)]
    if _is_instance(getattr(dataset, "filesystem", None), "pyarrow.fs", "LocalFileSystem"):
        files += [Location(Path(path), path) for path in dataset.files]
    return files


def _filter_of(dataset: Any) -> Any:
    """pyarrow has no public way to the filter of a Dataset, or to a filtered one's fragments."""
    return dataset._scan_options.get("filter")


def _few_files_at_a_time(dataset: Any) -> Iterator[Any]:
    """A scan without threads cannot be stopped, so an error or Ctrl-C waits for its last file."""
    if _format_of(dataset) is None:
        yield dataset
        return
    condition = _filter_of(dataset)
    fragments = list(dataset._get_fragments(condition))
    for start, stop in split_range(len(fragments), _FILES_PER_SCAN):
        part = sys.modules["pyarrow.dataset"].FileSystemDataset(
            fragments[start:stop],
            dataset.schema,
            dataset.format,
            dataset.filesystem,
            dataset.partition_expression,
        )
        yield part if condition is None else part.filter(condition)


@contextlib.contextmanager
def _without_pre_buffering(dataset: Any) -> Iterator[None]:
    """Otherwise pyarrow may hold all that it has read of a Parquet file until the file ends.

    The Dataset's own options are changed for a while, since a copy would lose decryption keys.
    """
    with contextlib.ExitStack() as restore:
        for child in getattr(dataset, "children", ()):
            restore.enter_context(_without_pre_buffering(child))
        if _format_of(dataset) == "parquet":
            options = dataset.format.default_fragment_scan_options
            for name, value in _PARQUET_BUFFERING.items():
                restore.callback(setattr, options, name, getattr(options, name))
                setattr(options, name, value)
        yield


def _read_arrow(reader: Any, receive: Callable[[Any], None]) -> None:
    from_batches = sys.modules["pyarrow"].Table.from_batches
    with contextlib.closing(reader):
        receive(from_batches([], reader.schema))
        for batch in reader:
            receive(from_batches([batch]))
