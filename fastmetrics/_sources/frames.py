"""Tables in memory, and Arrow streams."""

import functools
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from typing import Any

from fastmetrics._data.batch import Result
from fastmetrics._data.columns import is_instance_of
from fastmetrics._data.parameters import unknown_name
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.pieces import Piece, Pieces


def check_columns(wanted: Collection[Hashable], found: Collection[Hashable]) -> None:
    for name in wanted:
        if name not in found:
            raise unknown_name("column", name, found)
        if list(found).count(name) > 1:
            raise ValueError(f"There are two columns named {name!r}. Rename one.")


def read_frame(data: Any, wanted: Collection[Hashable]) -> dict[Hashable, ArrayLike] | None:
    """The wanted columns of a mapping or a data frame; None if `data` is neither."""
    # narwhals takes longer to recognise these frames than scoring a short one does.
    is_plain = any(is_instance_of(type(data), name, "DataFrame") for name in ("polars", "pandas"))
    if is_plain or isinstance(data, Mapping):
        check_columns(wanted, list(data.columns) if is_plain else data)
        return {name: data[name] for name in wanted}
    if hasattr(data, "read_next_batch"):
        return None
    narwhals = require("narwhals", "frames")
    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame) and frame.implementation.is_polars():
        check_columns(wanted, frame.collect_schema().names())
        frame = frame.select(list(wanted)).collect()
    if not isinstance(frame, narwhals.DataFrame):
        return None
    check_columns(wanted, frame.columns)
    return {name: frame.get_column(name).to_native() for name in wanted}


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
        columns = {name: batch.column(name) for name in self._wanted}
        return Piece(columns, lambda row: f"row {n_before + row}", first_row=n_before)
