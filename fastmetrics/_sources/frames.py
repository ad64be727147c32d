"""Tables in memory, and Arrow streams."""

import functools
import os
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any

from fastmetrics._data.adapters import adapter_for
from fastmetrics._data.adapters.base import TableAdapter
from fastmetrics._data.batch import Result
from fastmetrics._data.column_names import find_columns
from fastmetrics._data.columns import is_dask
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.progress import show_progress
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.queries.batches import collect
from fastmetrics._sources.queries.libraries import as_query
from fastmetrics._sources.source import READ_ONCE, RawBatch, TableReader

_REMEDIES_BY_CLASS = {
    "DeltaTable": "Pass its .to_pyarrow_dataset().",
    "DuckDBPyConnection": 'Pass a relation, such as con.sql("from predictions").',
}


def wrong_data(data: object, requirement: str) -> TypeError:
    kind = type(data).__name__
    remedy = _REMEDIES_BY_CLASS.get(kind, "")
    if isinstance(data, str | os.PathLike):
        remedy = "For files, pass polars.scan_parquet(path) or pyarrow.dataset.dataset(path)."
    return TypeError(f"{requirement}, not {kind}. {remedy}".rstrip())


def match_columns(
    wanted: Collection[Hashable], found: Sequence[Hashable]
) -> dict[Hashable, Hashable]:
    """Each wanted column's name as the table spells it."""
    places = find_columns(wanted, found)
    name_at: dict[int, Hashable] = {}
    for name, place in places.items():
        if name_at.setdefault(place, name) != name:
            raise ValueError(f"{name_at[place]!r} and {name!r} are one column. Name it one way.")
    return {name: found[place] for name, place in places.items()}


def read_frame(data: Any, wanted: Collection[Hashable]) -> dict[Hashable, ArrayLike] | None:
    """The wanted columns of a mapping, a data frame or a query; None for any other `data`."""
    if isinstance(data, Mapping):
        if all(name in data for name in wanted):  # an xarray Dataset lists only some that it has
            return {name: data[name] for name in wanted}
        return {name: data[own] for name, own in match_columns(wanted, list(data)).items()}
    if not isinstance(adapter_for(data), TableAdapter):
        query = as_query(data)
        data = collect(query, wanted) if query else _through_narwhals(data)
    adapter = adapter_for(data)
    if not isinstance(adapter, TableAdapter):
        return None
    found = adapter.column_names(data)
    for level in getattr(adapter.row_labels(data), "names", ()):
        if level is not None and level in wanted and level not in found:
            raise ValueError(f"{level!r} is in the index. Make it a column with .reset_index().")
    names = match_columns(wanted, found)
    return {name: adapter.column(data, own) for name, own in names.items()}


def batch_of_table(table: Any, names: Mapping[Hashable, Hashable], first_row: int) -> RawBatch:
    """Some rows of a longer table. `names` is what `match_columns` gives."""
    adapter = adapter_for(table)
    assert isinstance(adapter, TableAdapter)
    columns = {name: adapter.column(table, own) for name, own in names.items()}
    return RawBatch(
        columns, lambda row: f"row {first_row + row}", number=first_row, first_row=first_row
    )


def _through_narwhals(data: Any) -> Any:
    """A frame of a library that has no adapter, as one that has. Anything else is unchanged."""
    if hasattr(data, "read_next_batch") or is_dask(data) or isinstance(data, str):
        return data
    narwhals = require("narwhals", "frames")
    frame = narwhals.from_native(data, pass_through=True)
    return frame if isinstance(frame, narwhals.DataFrame) else data


class ArrowStream(TableReader):
    """Record batches that can be read once."""

    access = READ_ONCE

    def __init__(self, data: Any, wanted: Collection[Hashable]) -> None:
        if not hasattr(data, "__arrow_c_stream__"):
            raise wrong_data(
                data,
                "data must be a data frame, a mapping of arrays, a query, an Arrow stream or paths",
            )
        self._pyarrow = require("pyarrow", "frames")
        self._reader = self._pyarrow.RecordBatchReader.from_stream(data)
        self._names = match_columns(wanted, self._reader.schema.names)

    def fold(
        self, update: Callable[[RawBatch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        # On the calling thread: whatever feeds the stream may belong to it.
        with show_progress() as advance:
            return functools.reduce(merge, map(update, self._batches(advance)))

    def _batches(self, advance: Callable[[float], object]) -> Iterator[RawBatch]:
        n_before = 0
        for batch in self._reader:
            yield batch_of_table(batch, self._names, n_before)
            n_before += batch.num_rows
            advance(batch.num_rows)
        if n_before == 0:
            yield batch_of_table(self._reader.schema.empty_table(), self._names, 0)
