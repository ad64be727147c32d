"""Columns: any library's numbers as the kernels read them, and views of those."""

import itertools
import math
import operator
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._data.adapters import adapter_for
from fastmetrics._data.adapters.base import Numbers, TableAdapter, to_column
from fastmetrics._data.chunks import Chunk, as_pairs
from fastmetrics._data.pairing import order_by_name
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Array, ArrayLike, Integers


def as_column(value: ArrayLike, name: str) -> kernels.Column:
    if isinstance(value, kernels.Column):
        return value
    return to_column(adapter_for(value).read_numbers(value, name))


def output_names(value: ArrayLike) -> Sequence[Hashable] | None:
    return adapter_for(value).column_names(value)


def as_paired_column(
    value: ArrayLike, name: str, wanted: Sequence[Hashable] | None
) -> kernels.Column:
    """`as_column`, with its outputs in the order of `wanted` if those are their names."""
    column = as_column(value, name)
    order = None if wanted is None else order_by_name(output_names(value), wanted, name)
    return column if order is None else select_outputs(column, order)


def _try_to_read(value: ArrayLike) -> Numbers | None:
    try:
        return adapter_for(value).read_numbers(value, "")
    except (TypeError, ValueError):
        return None


def _read_if_plain(value: ArrayLike) -> Numbers | None:
    adapter = adapter_for(value)
    found = _try_to_read(value) if adapter.is_plain else None
    if isinstance(found, kernels.Column) and found.n_outputs > 1 and adapter.column_names(value):
        return None  # a struct, whose fields pair by name
    return found


# From y_true, y_pred and weights straight to Rows, or to None if they need a Binding.
quick_rows = partial(kernels.quick_rows, _read_if_plain)


def quick_table_rows(
    y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike
) -> kernels.Rows | None:
    """`quick_rows` for a table of truths, if the predictions pair with it by position."""
    adapter = adapter_for(y_true)
    if not isinstance(adapter, TableAdapter) or not adapter_for(weights).is_plain:
        return None
    is_alike = type(y_pred) is type(y_true) and adapter.have_same_columns(y_true, y_pred)
    if not is_alike and type(y_pred) is not np.ndarray:
        return None
    return kernels.quick_rows(_try_to_read, y_true, y_pred, weights)


def constant_column(row: Array, n_rows: int) -> kernels.Column:
    """One value for each output, repeated without taking memory."""
    row = np.ascontiguousarray(row)
    # np.broadcast_to takes longer than scoring a short column.
    return kernels.Column([[np.ndarray((n_rows, len(row)), row.dtype, row, 0, (0, row.itemsize))]])


def join_columns(columns: Iterable[kernels.Column]) -> kernels.Column:
    """One after another, with no copy of their values."""
    columns = list(columns)
    by_output = zip(*(column.parts for column in columns), strict=True)
    parts = [list(itertools.chain(*chunks)) for chunks in by_output]
    return kernels.Column(parts, n_row_axes=columns[0].n_row_axes)


def take_rows(column: kernels.Column, rows: Integers) -> kernels.Column:
    by_output = as_pairs(*column.take(rows))
    return kernels.Column([[by_output.T if column.ndim > 1 else by_output[0]]])


def slice_rows(column: kernels.Column, start: int, stop: int) -> kernels.Column:
    """A view of some rows."""
    n_axes = 1 if column.n_row_axes is None else column.n_row_axes
    parts = [_slice_blocks(chunks, n_axes, start, stop) for chunks in column.parts]
    return kernels.Column(parts, n_row_axes=column.n_row_axes)


def _slice_blocks(chunks: list[Any], n_axes: int, start: int, stop: int) -> list[Chunk]:
    sliced: list[Chunk] = []
    first = 0
    for chunk in map(_as_chunk, chunks):
        shape = chunk.values.shape[:n_axes]
        n_rows = math.prod(shape)
        if first < stop and start < first + n_rows:
            blocks = _blocks_between(shape, max(start - first, 0), min(stop - first, n_rows))
            sliced += map(chunk.block, blocks)
        first += n_rows
    return sliced


def _blocks_between(shape: tuple[int, ...], start: int, stop: int) -> Iterator[tuple[slice, ...]]:
    """The few rectangular blocks that hold the entries start:stop of an array in C order."""
    if not shape:
        if start < stop:
            yield ()
        return
    size = math.prod(shape[1:])
    while start < stop:
        place, offset = divmod(start, size)
        if offset == 0 and (n_whole := (stop - start) // size):
            yield (slice(place, place + n_whole),)
            start += n_whole * size
            continue
        end = min(stop - place * size, size)
        for inner in _blocks_between(shape[1:], offset, end):
            yield (slice(place, place + 1), *inner)
        start = place * size + end


def _as_chunk(given: Any) -> Chunk:
    return given if isinstance(given, Chunk) else Chunk(np.asarray(given))


def select_outputs(column: kernels.Column, outputs: Sequence[int]) -> kernels.Column:
    """A view of some outputs, in the order given."""
    if len(column.parts) == column.n_outputs:
        return kernels.Column([column.parts[output] for output in outputs], True, column.n_row_axes)

    n_axes = 1 if column.n_row_axes is None else column.n_row_axes

    def one_output(whole: Array | Chunk, output: int) -> Chunk:
        chunk = _as_chunk(whole)
        place = np.unravel_index(output, chunk.values.shape[n_axes:])
        return chunk.viewed(operator.itemgetter((..., *place)))

    parts = [[one_output(chunk, output) for chunk in column.parts[0]] for output in outputs]
    return kernels.Column(parts, True, column.n_row_axes)


def is_dask(value: object) -> bool:
    return type(value).__module__.startswith("dask.")
