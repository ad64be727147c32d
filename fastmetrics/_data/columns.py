"""Each library's arrays as a Column. No library is imported: only a caller's own is used."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from fastmetrics._data.arrow import is_arrow, read_arrow
from fastmetrics._data.chunks import Chunk, as_chunk, as_pairs, check_shape
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import InvalidParameterError
from fastmetrics._runtime.typing import Array, ArrayLike, Floats, Integers

# An ndarray that needs no decoding stays bare, which saves time on short input.
Readable: TypeAlias = Array | kernels.Column
Reader = Callable[[Any, str], Readable]

# Copying a frame this small is quicker than taking out its columns one by one.
_SMALL_FRAME_CELLS = 1 << 20
_SHORT_CHUNK_ROWS = 1 << 11
_MIN_POLARS_COPY_WIDTH = 20  # its copy starts threads


class Stack(list[ArrayLike]):
    """Separate columns to read as the outputs of one, without copying them together."""


def as_column(value: ArrayLike, name: str) -> kernels.Column:
    found = _reader_for(value.__class__)(value, name)
    return found if isinstance(found, kernels.Column) else kernels.Column([[found]])


def _read_quietly(value: ArrayLike) -> Readable | None:
    try:
        # What has no length may be a stream, which could not be read again.
        return _reader_for(value.__class__)(value, "") if hasattr(value, "__len__") else None
    except (TypeError, ValueError):
        return None


# From y_true, y_pred and weights straight to Rows, or to None if they need `make_batch`.
quick_rows = partial(kernels.quick_rows, _read_quietly)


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


def check_lengths(lengths: list[int], names: str) -> None:
    if len(set(lengths)) > 1:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: {lengths}. "
            f"Give {names} the same rows."
        )


def is_dask(value: object) -> bool:
    return type(value).__module__.startswith("dask")


def is_instance_of(kind: type, module: str, name: str) -> bool:
    return module in sys.modules and issubclass(kind, getattr(sys.modules[module], name))


@lru_cache(maxsize=64)
def _reader_for(kind: type) -> Reader:
    readers: list[tuple[str, str, Reader]] = [
        ("numpy.ma", "MaskedArray", _read_masked),
        ("torch", "Tensor", _read_tensor),
        ("pandas", "DataFrame", _read_pandas_frame),
        ("pandas", "Series", _read_pandas_column),
        ("pandas", "Index", _read_pandas_column),
        ("pandas.api.extensions", "ExtensionArray", _read_pandas_column),
        ("polars", "DataFrame", _read_polars_frame),
        ("pyarrow", "Table", _read_pyarrow_table),
        ("scipy.sparse", "sparray", _refuse_sparse),
        ("scipy.sparse", "spmatrix", _refuse_sparse),
    ]
    if kind.__module__.startswith("dask"):
        return _refuse_dask
    if kind is Stack:
        return _read_stack
    if kind is kernels.Column:
        return lambda column, name: column
    for module, name, reader in readers:
        if is_instance_of(kind, module, name):
            return reader
    if is_arrow(kind):
        return _read_arrow
    is_array_like = hasattr(kind, "__len__") or hasattr(kind, "__array__")
    if not is_array_like or issubclass(kind, str | bytes | set | Mapping | np.generic):
        return _refuse_scalar
    return _read_array


def _read_array(value: ArrayLike, name: str, missing: Array | None = None) -> Readable:
    chunk = as_chunk(value, name, missing)
    return kernels.Column([[chunk]]) if isinstance(chunk, Chunk) else chunk


def _side_by_side(columns: Iterable[Readable]) -> kernels.Column:
    parts = [c.parts[0] if isinstance(c, kernels.Column) else [c] for c in columns]
    return kernels.Column(parts, is_table=True)


def _read_stack(stack: Stack, name: str) -> Readable:
    columns = [as_column(value, name) for value in stack]
    if any(column.n_outputs != 1 for column in columns):
        raise ValueError(f"Each of {name} must be one column.")
    check_lengths([column.n_rows for column in columns], f"each of {name}")
    return _side_by_side(columns)


def _read_masked(value: Any, name: str) -> Readable:
    return _read_array(value.data, name, None if value.mask is np.ma.nomask else value.mask)


def _read_arrow(value: Any, name: str) -> Readable:
    return read_arrow(value) or _read_array(value, name)


def _read_tensor(tensor: Any, name: str) -> Readable:
    try:
        array: Array = (tensor.detach() if tensor.requires_grad else tensor).numpy()
    except (TypeError, RuntimeError):
        pass  # NumPy cannot view it as it is
    else:
        return array if array.ndim == 1 and array.dtype.kind == "f" else _read_array(array, name)
    torch = sys.modules["torch"]
    if not tensor.is_cpu:
        raise ValueError(f"{name} is on {tensor.device}. Move it to the CPU with {name}.cpu().")
    if tensor.layout != torch.strided:
        return _refuse_sparse(tensor, name)
    check_shape(tuple(tensor.shape), name)
    if tensor.dtype == torch.bfloat16:
        bits = tensor.detach().resolve_neg().view(torch.int16).numpy()
        return kernels.Column([[Chunk(bits, bfloat16=True)]])
    if tensor.is_floating_point() and tensor.element_size() == 1:
        tensor = tensor.float()  # NumPy has no 8-bit floats
    return _read_array(tensor.numpy(force=True), name)


# pandas has no public view of a nullable column's memory or of a frame's blocks, and its public
# ways to the rest take longer than scoring a thousand rows.


def _read_pandas_column(column: Any, name: str) -> Readable:
    array = getattr(column, "_values", column)
    if hasattr(array, "_mask"):
        return _read_array(array._data, name, array._mask)
    if hasattr(array.dtype, "pyarrow_dtype"):
        return _read_arrow(array.__arrow_array__(), name)
    return _read_array(array, name)


def _read_pandas_frame(frame: Any, name: str) -> Readable:
    if frame._can_fast_transpose:  # it is one block, in NumPy's memory
        return _read_array(frame._values, name)
    check_shape(frame.shape, name)
    return _side_by_side(_read_pandas_column(array, name) for array in frame._iter_column_arrays())


def _is_worth_copying(shape: tuple[int, int], n_chunks: int = 1) -> bool:
    n_rows, n_columns = shape
    return 0 < n_rows < _SHORT_CHUNK_ROWS * n_chunks and n_rows * n_columns <= _SMALL_FRAME_CELLS


def _read_pyarrow_table(table: Any, name: str) -> Readable:
    check_shape(table.shape, name)
    is_short = _is_worth_copying(table.shape, table.column(0).num_chunks)
    # A copy of mixed types would round some of them.
    if is_short and hasattr(table, "to_tensor") and len(set(table.schema.types)) == 1:
        with contextlib.suppress(TypeError):  # nulls, or no plain numbers
            return _read_array(table.to_tensor(row_major=False).to_numpy(), name)
    return _read_arrow(table, name)


def _read_polars_frame(frame: Any, name: str) -> Readable:
    check_shape(frame.shape, name)
    if frame.width >= _MIN_POLARS_COPY_WIDTH and _is_worth_copying(frame.shape):
        kind, *_ = dtypes = frame.dtypes
        if len(set(map(type, dtypes))) == 1 and (kind.is_float() or kind.is_integer()):
            values = frame.to_numpy()
            if kind.is_float() or values.dtype.kind in "iu":  # nulls turn integers into floats
                return _read_array(values, name)
    # Exporting a whole frame joins its chunks, which is a copy.
    is_cheap = frame.height * frame.width <= _SMALL_FRAME_CELLS or max(frame.n_chunks("all")) == 1
    if is_cheap and (whole := read_arrow(frame)) is not None:
        return whole
    return _side_by_side(_read_arrow(column, name) for column in frame.get_columns())


def _refuse_sparse(value: object, name: str) -> Readable:
    raise InvalidParameterError(
        f"Sparse data was passed for {name}, but dense data is required. "
        "Use '.toarray()' or '.to_dense()' to convert it."
    )


def _refuse_dask(value: object, name: str) -> Readable:
    raise TypeError(f"Here {name} must be in memory, and is not gathered unasked. Call .compute().")


def _refuse_scalar(value: object, name: str) -> Readable:
    raise InvalidParameterError(
        f"The {name!r} parameter must be an array-like. Got {value!r:.80} instead."
    )
