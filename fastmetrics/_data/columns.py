"""Columns: any library's numbers as the kernels read them, and views of those."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._data.adapters import adapter_for
from fastmetrics._data.adapters.base import Numbers, side_by_side
from fastmetrics._data.chunks import Chunk, as_pairs
from fastmetrics._data.pairing import order_by_name
from fastmetrics._data.shapes import check_lengths
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Array, ArrayLike, Floats, Integers


class Stack(list[ArrayLike]):
    """Separate columns to read as the outputs of one, without copying them together."""


def as_column(value: ArrayLike, name: str, names: Sequence[str] = ()) -> kernels.Column:
    """`names` is what messages call each column of a Stack."""
    if isinstance(value, kernels.Column):
        return value
    if isinstance(value, Stack):
        return _read_stack(value, names or [name] * len(value))
    found = adapter_for(value).read_numbers(value, name)
    return found if isinstance(found, kernels.Column) else kernels.Column([[found]])


def output_names(value: ArrayLike) -> Sequence[Hashable] | None:
    return adapter_for(value).column_names(value)


def as_paired_column(
    value: ArrayLike, name: str, wanted: Sequence[Hashable] | None, names: Sequence[str] = ()
) -> kernels.Column:
    """`as_column`, with its outputs in the order of `wanted` if those are their names."""
    column = as_column(value, name, names)
    order = None if wanted is None else order_by_name(output_names(value), wanted, name)
    return column if order is None else select_outputs(column, order)


def _read_if_plain(value: ArrayLike) -> Numbers | None:
    adapter = adapter_for(value)
    try:
        return adapter.read_numbers(value, "") if adapter.is_plain else None
    except (TypeError, ValueError):
        return None


# From y_true, y_pred and weights straight to Rows, or to None if they need `make_batch`.
quick_rows = partial(kernels.quick_rows, _read_if_plain)


def constant_column(high: Floats, n_rows: int, low: Floats | None = None) -> kernels.Column:
    """One value, high + low, for each output, repeated without taking memory."""
    row = np.ascontiguousarray(high if low is None else as_pairs(high, low))
    # np.broadcast_to takes longer than scoring a short column.
    return kernels.Column([[np.ndarray((n_rows, len(row)), row.dtype, row, 0, (0, row.itemsize))]])


def take_rows(column: kernels.Column, rows: Integers) -> kernels.Column:
    by_output = as_pairs(*column.take(rows))
    return kernels.Column([[by_output.T if column.ndim > 1 else by_output[0]]])


def slice_rows(column: kernels.Column, start: int, stop: int) -> kernels.Column:
    """A view of some rows."""

    def slice_chunks(chunks: list[Any]) -> list[Any]:
        sliced, first = [], 0
        for chunk in chunks:
            values = chunk.values if isinstance(chunk, Chunk) else np.asarray(chunk)
            rows = slice(max(start - first, 0), max(stop - first, 0))
            first += len(values)
            if len(values := values[rows]):
                sliced.append(chunk.take(rows) if isinstance(chunk, Chunk) else values)
        return sliced

    return kernels.Column([slice_chunks(chunks) for chunks in column.parts])


def select_outputs(column: kernels.Column, outputs: Sequence[int]) -> kernels.Column:
    """A view of some outputs, in the order given."""
    if len(column.parts) == column.n_outputs:
        return kernels.Column([column.parts[output] for output in outputs], is_table=True)

    def one_output(whole: Array | Chunk, output: int) -> Chunk:
        chunk = whole if isinstance(whole, Chunk) else Chunk(whole)
        missing = None if chunk.missing is None else chunk.missing[:, output]
        return chunk._replace(values=chunk.values[:, output], missing=missing)

    parts = [[one_output(chunk, output) for chunk in column.parts[0]] for output in outputs]
    return kernels.Column(parts, is_table=True)


def is_dask(value: object) -> bool:
    return type(value).__module__.startswith("dask.")


def _read_stack(stack: Stack, names: Sequence[str]) -> kernels.Column:
    columns = [as_column(value, name) for value, name in zip(stack, names, strict=True)]
    for column, name in zip(columns, names, strict=True):
        if column.n_outputs != 1:
            raise ValueError(f"{name} must be one column, not {column.n_outputs}.")
        check_lengths([columns[0].n_rows, column.n_rows], f"{names[0]} and {name}")
    return side_by_side(columns, names[0])
