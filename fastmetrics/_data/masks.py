"""Reading `where`, the mask of the values that take part."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from fastmetrics._data.binding import Bound
from fastmetrics._data.chunks import Chunk
from fastmetrics._data.columns import is_dask
from fastmetrics._data.operands import Operand, read_operand
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import ArrayLike


def read_mask(
    value: ArrayLike, bound: Bound, wanted: Sequence[Hashable] | None, is_lazy: bool
) -> Operand:
    """Numbers might be indices or weights, so only a table's column may spell it as 0 and 1."""
    if isinstance(value, list | tuple):
        value = np.asarray(value) if value else np.zeros(0, bool)
    mask = read_operand(value, bound.name, wanted, is_lazy=is_lazy)
    if is_dask(mask.data):
        if mask.data.dtype != bool:
            raise _not_flags(bound.name, mask.data.dtype)
        return mask
    chunk = mask.chunk()
    if chunk.values.dtype == bool and chunk.missing is None:
        return replace(mask, data=chunk)
    declared = getattr(value, "dtype", getattr(value, "type", "bool"))  # a frame has no one type
    is_argument = bound.column == bound.name
    if is_argument and "bool" not in str(declared).lower():
        raise _not_flags(bound.name, declared)
    column = kernels.Column([[chunk]], n_row_axes=chunk.values.ndim)
    numbers = column.read(0, column.n_rows).reshape(mask.shape)
    if np.isnan(numbers).any():
        raise ValueError(f"{bound.name} has a missing value. Fill it with True or False.")
    if ((numbers != 0) & (numbers != 1)).any():
        raise _not_flags(bound.name, "other numbers than 0 and 1")
    return replace(mask, data=Chunk(numbers == 1))


def _not_flags(name: str, found: object) -> TypeError:
    return TypeError(
        f"{name} must be a boolean mask, but holds {found}. Compare it with a value, as in "
        "`mask > 0`."
    )
