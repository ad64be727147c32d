"""Reading a wide role: an ensemble's members or a set of quantiles, along the last axis."""

from collections.abc import Sequence

import numpy as np

from fastmetrics._data.adapters import adapter_for
from fastmetrics._data.adapters.base import Lists
from fastmetrics._data.chunks import Chunk
from fastmetrics._data.columns import as_column
from fastmetrics._data.inputs import Input
from fastmetrics._data.shapes import MEMBERS_GO_LAST
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Array, ArrayLike

# Short lists are padded to the longest, so one very long list could take all the memory.
_MAX_PADDING = 1 << 28
_ROWS_OUTPUTS_MEMBERS = 3


def read_members(value: ArrayLike, name: str, n_levels: int = 0) -> Input:
    """With `n_levels`, a list in a list column must have that length. Otherwise any will do."""
    if (chunks := adapter_for(value).as_lists(value, name)) is not None:
        column = _pad_lists(chunks, name, n_levels)
    elif getattr(value, "ndim", None) == _ROWS_OUTPUTS_MEMBERS:
        return Input(_members_by_outputs(value, name), name, width=value.shape[-1])
    else:
        column = as_column(value, name)
    return Input(column, name, width=column.n_outputs)


def _members_by_outputs(value: ArrayLike, name: str) -> kernels.Column:
    """A view of rows by outputs by members, in which a member's outputs come together."""
    chunk = adapter_for(value).read_any_shape(value, name)
    assert isinstance(chunk, Chunk)  # Only tables are read as Columns, and they have two axes.
    return kernels.Column([[chunk.viewed(lambda values: values.swapaxes(1, 2))]], n_row_axes=1)


def _pad_lists(chunks: Sequence[Lists], name: str, n_levels: int) -> kernels.Column:
    """A missing list, or the end of a short one, becomes NaN."""
    lengths = np.concatenate([chunk.lengths for chunk in chunks])
    width = n_levels or int(lengths.max(initial=1))
    if n_levels and (is_wrong := (lengths != 0) & (lengths != n_levels)).any():
        found = lengths[is_wrong.argmax()]
        advice = f" {MEMBERS_GO_LAST}" if len(lengths) == n_levels else ""
        raise ValueError(f"{name} has a list of {found} values for {n_levels} levels.{advice}")
    if width * len(lengths) - lengths.sum() > _MAX_PADDING:
        raise ValueError(
            f"The lists of {name} differ too much in length: the longest has {width:,} members, "
            f"and the average {lengths.mean():,.0f}. Score the long ones by themselves."
        )
    return kernels.Column([[_pad(chunk, width) for chunk in chunks]], is_table=True)


def _pad(chunk: Lists, width: int) -> Array:
    n_rows = len(chunk.lengths)
    if len(chunk.values) == n_rows * width:
        return chunk.values.reshape(n_rows, width)
    padded = np.full((n_rows, width), np.nan, np.result_type(chunk.values, np.float32))
    padded[np.arange(width) < chunk.lengths[:, None]] = chunk.values
    return padded
