"""Opening the source that a binding's columns are in: memory, files, a query, Dask or a stream."""

import os
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from fastmetrics._data.batch import Batch, Result
from fastmetrics._data.binding import Binding, Bound, Columns
from fastmetrics._data.columns import is_dask
from fastmetrics._data.grid_binding import needs_axes, read_arrays
from fastmetrics._data.operands import is_held_by_dask
from fastmetrics._data.roles import POINT, Kind, Role
from fastmetrics._data.shapes import empty_input, empty_query
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.dask import DaskColumns, DaskFrame, has_unknown_length
from fastmetrics._sources.dask_arrays import DaskArrays
from fastmetrics._sources.files.file_set import Files
from fastmetrics._sources.frames import ArrowStream, read_frame
from fastmetrics._sources.queries.kept import SpillFile, SpillReader
from fastmetrics._sources.queries.libraries import Query, as_query
from fastmetrics._sources.queries.stream import QueryStream, ScanReader, StableScan
from fastmetrics._sources.slabs import with_first_axis_tiled
from fastmetrics._sources.source import InMemory, Source, TableReader, TableSource

TRUTH, WEIGHTS = Bound("y_true", "y_true"), Bound("sample_weight", "sample_weight")


def open_pair(
    y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike, single_output: str | None = None
) -> Source:
    """The rows of a plain function's arguments. See `Binding.single_output`."""
    return open_plain(y_true, {Role.POINT: ("y_pred", y_pred)}, weights, single_output)


def open_plain(
    y_true: ArrayLike,
    prediction: Mapping[Role, tuple[str, ArrayLike]],
    weights: ArrayLike,
    single_output: str | None = None,
    kind: Kind = POINT,
) -> Source:
    """`open_pair` for any roles, each given as the name of its argument and its value."""
    columns: dict[Hashable, ArrayLike] = {TRUTH.column: y_true}
    columns.update(prediction.values())
    if weights is not None:
        columns[WEIGHTS.column] = weights
    binding = Binding(
        [TRUTH],
        [{role: [Bound(name, name)] for role, (name, _) in prediction.items()}],
        None if weights is None else WEIGHTS,
        strict=False,
        single_output=single_output,
        kinds=[kind],
    )
    return open_columns(binding, columns)


def open_columns(binding: Binding, columns: Columns) -> Source:
    values = columns.values()
    if needs_axes(binding, columns) and not any(map(has_unknown_length, values)):
        is_lazy = any(is_held_by_dask(columns[name]) for name in binding.number_columns)
        arrays = read_arrays(binding, columns, is_lazy=is_lazy)
        if is_lazy:
            return DaskArrays(arrays)
        batch = arrays.in_memory_order(outputs_too=True).batch()
    elif any(map(is_dask, values)):
        return _open_table(DaskColumns(columns), binding)
    else:
        batch = binding.read(columns)
    if batch.n_rows == 0:
        raise empty_input(batch.truth.name)
    return InMemory(batch)


def open_data(binding: Binding, data: Any) -> Source:
    """This is where a new kind of `data` is recognised, and given its TableReader."""
    numbers, keys = binding.number_columns, binding.key_columns
    wanted = wanted_columns(binding)
    if isinstance(data, str | os.PathLike | list | tuple | Files):
        files = data if isinstance(data, Files) else Files(data)
        return _open_table(files.reader(numbers, keys), binding)
    if is_dask(data):
        return _open_table(DaskFrame(data, wanted), binding)
    if isinstance(data, SpillFile):
        return _open_table(SpillReader(data, wanted), binding)
    if isinstance(data, StableScan):
        return _open_table(ScanReader(data, wanted), binding)
    if query := (data if isinstance(data, Query) else as_query(data)):
        return _QueryWithRows(QueryStream(query, wanted), binding)
    if (frame := read_frame(data, wanted)) is not None:
        return open_columns(binding, frame)
    return _open_table(ArrowStream(data, wanted), binding)


def wanted_columns(binding: Binding) -> list[Hashable]:
    return list(dict.fromkeys([*binding.number_columns, *binding.key_columns]))


class _QueryWithRows(TableSource):
    """Refuses a query without rows."""

    def fold(
        self, update: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        def check_and_update(batch: Batch) -> Result:
            if batch.n_rows == 0:
                raise empty_query()
            return update(batch)

        return super().fold(check_and_update, merge)


def _open_table(reader: TableReader, binding: Binding) -> Source:
    return with_first_axis_tiled(TableSource(reader, binding), binding)
