"""Each library's arrays as a Column. No library is imported: only a caller's own is used."""

import sys
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from fastmetrics._inputs.arrow import is_arrow, read_arrow
from fastmetrics._inputs.chunks import Chunk, Parts, as_chunk, as_pairs, check_shape
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import InvalidParameterError
from fastmetrics._runtime.typing import ArrayLike, Floats, Integers

Reader = Callable[[Any, str], tuple[Parts, int]]

# Copying a frame this small is quicker than taking out its columns one by one.
_SMALL_FRAME_CELLS = 1 << 19


class Stack(list[ArrayLike]):
    """Separate columns to read as the outputs of one, without copying them together."""


def as_column(value: ArrayLike, name: str) -> tuple[kernels.Column, int]:
    """The column, and how many dimensions `value` has."""
    parts, ndim = _reader_for(value.__class__)(value, name)
    return kernels.Column(parts), ndim


def constant_column(high: Floats, n_rows: int, low: Floats | None = None) -> kernels.Column:
    """One value, high + low, for each output, repeated without taking memory."""
    row = high if low is None else as_pairs(high, low)
    return kernels.Column([[np.broadcast_to(row, (n_rows, len(row)))]])


def take_rows(column: kernels.Column, rows: Integers) -> kernels.Column:
    return kernels.Column([[as_pairs(*column.take(rows)).T]])


def slice_rows(column: kernels.Column, start: int, stop: int) -> kernels.Column:
    """A view of some rows."""

    def slice_chunks(chunks: list[Any]) -> list[Any]:
        sliced, first = [], 0
        for chunk in (c if isinstance(c, Chunk) else Chunk(np.asarray(c)) for c in chunks):
            rows = slice(max(start - first, 0), max(stop - first, 0))
            first += len(chunk.values)
            if len(values := chunk.values[rows]):
                missing = None if chunk.missing is None else chunk.missing[rows]
                first_bit = chunk.first_bit + rows.start
                sliced.append(chunk._replace(values=values, missing=missing, first_bit=first_bit))
        return sliced

    return kernels.Column([slice_chunks(chunks) for chunks in column.parts])


def as_ndarray(value: Any) -> Any:
    """A plain tensor as an ndarray, quickly, for the short path. Anything else is unchanged."""
    if _reader_for(value.__class__) is _read_tensor and value.is_cpu:
        try:
            return (value.detach() if value.requires_grad else value).numpy()
        except (TypeError, RuntimeError):  # a type or layout that NumPy lacks
            pass
    return value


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
        ("scipy.sparse", "sparray", _refuse_sparse),
        ("scipy.sparse", "spmatrix", _refuse_sparse),
    ]
    if kind.__module__.startswith("dask"):
        return _refuse_dask
    if kind is Stack:
        return _read_stack
    if kind is kernels.Column:
        return lambda column, name: (column.parts, 1 if column.n_outputs == 1 else 2)
    for module, name, reader in readers:
        if is_instance_of(kind, module, name):
            return reader
    if is_arrow(kind):
        return _read_arrow
    is_array_like = hasattr(kind, "__len__") or hasattr(kind, "__array__")
    if not is_array_like or issubclass(kind, str | bytes | set | Mapping | np.generic):
        return _refuse_scalar
    return _read_array


def _single(chunk: Any) -> tuple[Parts, int]:
    return [[chunk]], (chunk.values if isinstance(chunk, Chunk) else chunk).ndim


def _read_array(value: ArrayLike, name: str) -> tuple[Parts, int]:
    return _single(as_chunk(value, name))


def _read_stack(stack: Stack, name: str) -> tuple[Parts, int]:
    columns = [as_column(value, name)[0] for value in stack]
    if any(column.n_outputs != 1 for column in columns):
        raise ValueError(f"Each of {name} must be one column.")
    check_lengths([column.n_rows for column in columns], f"each of {name}")
    return [column.parts[0] for column in columns], 2


def _read_masked(value: Any, name: str) -> tuple[Parts, int]:
    return _single(as_chunk(value.data, name, None if value.mask is np.ma.nomask else value.mask))


def _read_arrow(value: Any, name: str) -> tuple[Parts, int]:
    return read_arrow(value) or _read_array(value, name)


def _read_tensor(tensor: Any, name: str) -> tuple[Parts, int]:
    torch = sys.modules["torch"]
    if not tensor.is_cpu:
        raise ValueError(f"{name} is on {tensor.device}. Move it to the CPU with {name}.cpu().")
    if tensor.layout != torch.strided:
        return _refuse_sparse(tensor, name)
    check_shape(tuple(tensor.shape), name)
    if tensor.dtype == torch.bfloat16:
        bits = tensor.detach().resolve_neg().view(torch.int16).numpy()
        return _single(Chunk(bits, bfloat16=True))
    if tensor.is_floating_point() and tensor.element_size() == 1:
        tensor = tensor.float()  # NumPy has no 8-bit floats
    return _read_array(tensor.numpy(force=True), name)


def _read_pandas_column(column: Any, name: str) -> tuple[Parts, int]:
    if isinstance(column.dtype, np.dtype):
        return _read_array(getattr(column, "values", column), name)
    array = getattr(column, "array", column)
    if hasattr(array, "_mask"):  # nullable types have no public view of their memory
        return _single(as_chunk(array._data, name, array._mask))
    if hasattr(column.dtype, "pyarrow_dtype"):
        return _read_arrow(array.__arrow_array__(), name)
    return _read_array(array, name)


def _read_pandas_frame(frame: Any, name: str) -> tuple[Parts, int]:
    check_shape(frame.shape, name)
    first, *others = set(frame.dtypes)
    if not others and isinstance(first, np.dtype):
        if frame.size <= _SMALL_FRAME_CELLS:
            return _read_array(frame.to_numpy(), name)
        if np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy()):
            return _read_array(frame.to_numpy(), name)  # one block, so this is a view
    # The public ways build a Series for each column, which takes longer than scoring it.
    return [_read_pandas_column(array, name)[0][0] for array in frame._iter_column_arrays()], 2


def _read_polars_frame(frame: Any, name: str) -> tuple[Parts, int]:
    check_shape(frame.shape, name)
    # Exporting a whole frame joins its chunks, which is a copy.
    is_cheap = frame.height * frame.width <= _SMALL_FRAME_CELLS or max(frame.n_chunks("all")) == 1
    if is_cheap and (whole := read_arrow(frame)) is not None:
        return whole
    return [_read_arrow(column, name)[0][0] for column in frame.get_columns()], 2


def _refuse_sparse(value: object, name: str) -> tuple[Parts, int]:
    raise InvalidParameterError(
        f"Sparse data was passed for {name}, but dense data is required. "
        "Use '.toarray()' or '.to_dense()' to convert it."
    )


def _refuse_dask(value: object, name: str) -> tuple[Parts, int]:
    raise TypeError(f"Here {name} must be in memory, and is not gathered unasked. Call .compute().")


def _refuse_scalar(value: object, name: str) -> tuple[Parts, int]:
    raise InvalidParameterError(
        f"The {name!r} parameter must be an array-like. Got {value!r:.80} instead."
    )
