"""Tables in memory, and Arrow streams."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from typing import Any

from fastmetrics._data.adapters import adapter_for
from fastmetrics._data.adapters.base import TableAdapter
from fastmetrics._data.adapters.pyarrow import column_of
from fastmetrics._data.batch import Result
from fastmetrics._data.columns import is_dask
from fastmetrics._data.parameters import unknown_name
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.pieces import Piece, Pieces


def check_columns(wanted: Collection[Hashable], found: Collection[Hashable]) -> None:
    counts = Counter(iter(found))
    for name in wanted:
        if name not in counts:
            raise unknown_name("column", name, counts)
        if counts[name] > 1:
            raise ValueError(f"There are two columns named {name!r}. Rename one.")


def read_frame(data: Any, wanted: Collection[Hashable]) -> dict[Hashable, ArrayLike] | None:
    """The wanted columns of a mapping or a data frame; None if `data` is neither."""
    if isinstance(data, Mapping):
        for name in wanted:
            if name not in data:  # an xarray Dataset has its coordinates, but does not list them
                raise unknown_name("column", name, data)
        return {name: data[name] for name in wanted}
    if not isinstance(adapter_for(data), TableAdapter):
        data = _through_narwhals(data, wanted)
    adapter = adapter_for(data)
    if not isinstance(adapter, TableAdapter):
        return None
    check_columns(wanted, adapter.column_names(data))
    return {name: adapter.column(data, name) for name in wanted}


def _through_narwhals(data: Any, wanted: Collection[Hashable]) -> Any:
    """A frame of a library that has no adapter, as one that has. Anything else is unchanged."""
    if hasattr(data, "read_next_batch") or is_dask(data) or isinstance(data, str):
        return data
    narwhals = require("narwhals", "frames")
    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame) and frame.implementation.is_polars():
        check_columns(wanted, frame.collect_schema().names())
        return frame.select(list(wanted)).collect()
    return frame if isinstance(frame, narwhals.DataFrame) else data


class ArrowStream(Pieces):
    """Record batches that can be read once."""

    rereadable = False

    def __init__(self, data: Any, wanted: Collection[Hashable]) -> None:
        if not hasattr(data, "__arrow_c_stream__"):
            raise TypeError(
                "data must be a data frame, a mapping of arrays, an Arrow stream or paths, "
                f"not {type(data).__name__}."
            )
        self._pyarrow = require("pyarrow", "frames")
        self._reader = self._pyarrow.RecordBatchReader.from_stream(data)
        check_columns(wanted, self._reader.schema.names)
        self._wanted = wanted

    def fold(
        self, task: Callable[[Piece], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        # On the calling thread: whatever feeds the stream may belong to it.
        return functools.reduce(merge, map(task, self._pieces()))

    def _pieces(self) -> Iterator[Piece]:
        n_before = 0
        for batch in self._reader:
            yield self._piece(batch, n_before)
            n_before += batch.num_rows
        if n_before == 0:
            yield self._piece(self._reader.schema.empty_table(), 0)

    def _piece(self, batch: Any, n_before: int) -> Piece:
        columns = {name: column_of(batch, name) for name in self._wanted}
        return Piece(columns, lambda row: f"row {n_before + row}", first_row=n_before)
