"""What an adapter does, and the helpers that several of them share."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._data.chunks import Chunk
from fastmetrics._data.groups import Groups
from fastmetrics._data.time_columns import TimeColumn
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import InvalidParameterError
from fastmetrics._runtime.typing import Array

# An ndarray that needs no decoding stays bare, which saves time on short input.
Numbers: TypeAlias = Array | kernels.Column

# Copying a frame this small is quicker than taking out its columns one by one.
SMALL_FRAME_CELLS = 1 << 20
_SHORT_CHUNK_ROWS = 1 << 11


class Lists(NamedTuple):
    """A chunk of a column of lists."""

    values: Array  # all lists end to end, with NaN for a missing value
    lengths: Array  # 0 for a missing list


class NotANumberError(InvalidParameterError):
    """`place` is how the user knows the row, if that is not by its number among these rows."""

    def __init__(self, complaint: str, row: int, place: str | None = None) -> None:
        super().__init__(complaint, row, place)
        self.complaint, self.row, self.place = complaint, row, place or f"row {row}"

    def __str__(self) -> str:
        return f"{self.complaint}; see {self.place}."


class Adapter:
    """Reads one type of one library. `name` is what error messages call the value."""

    # Whether the value can be read twice, and pairs with any other by position alone.
    is_plain = True

    def read_numbers(self, value: Any, name: str) -> Numbers:
        """As a truth, a prediction or weights; in place wherever that is possible."""
        raise NotImplementedError

    def read_any_shape(self, value: Any, name: str) -> Chunk | kernels.Column:
        """`read_numbers` without its limit of two dimensions."""
        found = self.read_numbers(value, name)
        return found if isinstance(found, kernels.Column) else Chunk(found)

    def read_key(self, value: Any, name: str) -> Groups:
        raise NotImplementedError

    def read_times(self, value: Any, name: str) -> TimeColumn | None:
        """Dates or times that are stored as integers, in place. None for anything else."""
        return None

    def as_lists(self, value: Any, name: str) -> list[Lists] | None:
        """The chunks of a column that holds a list of numbers in each row; otherwise None."""
        return None

    def with_axis_last(self, value: Any, axis: int | str) -> Any:
        """A view in which one axis has moved to the end."""
        if isinstance(axis, str):
            raise TypeError(f"axis={axis!r} names a dimension, which only a DataArray has.")
        if hasattr(value, "columns") or not hasattr(value, "ndim"):
            value = np.asanyarray(value)
        if value.ndim == 1 and value.dtype.kind in "OSU":
            raise ValueError("Lists and named columns hold their members last. Leave out axis.")
        return np.moveaxis(value, axis, -1)

    def own_name(self, value: Any) -> Hashable | None:
        """What a single column calls itself."""
        return None

    def column_names(self, value: Any) -> Sequence[Hashable] | None:
        """The labels along the second axis, if it has them."""
        return None

    def row_labels(self, value: Any) -> Any:
        """The labels along the first axis as a pandas Index, if it has them."""
        return None

    def aligned(self, value: Any, truth: Any, name: str, strict: bool) -> Any:
        """The value with its axes and rows in the truth's order, if its library pairs by label."""
        return value


class TableAdapter(Adapter):
    """Reads a type that has named columns, and so can be passed as `data`."""

    is_plain = False

    def column_names(self, value: Any) -> Sequence[Hashable]:
        raise NotImplementedError

    def have_same_columns(self, first: Any, second: Any) -> bool:
        return self.column_names(first) == self.column_names(second)

    def column(self, value: Any, name: Hashable) -> Any:
        return value[name]

    def read_key(self, value: Any, name: str) -> Groups:
        raise ValueError(f"The key {name!r} must be one column, not a table.")


def to_column(numbers: Numbers) -> kernels.Column:
    return numbers if isinstance(numbers, kernels.Column) else kernels.Column([[numbers]])


def side_by_side(columns: Iterable[Numbers], name: str) -> kernels.Column:
    """Single columns as the outputs of one table, without a copy."""
    read = [to_column(column) for column in columns]
    if any(column.n_outputs != 1 for column in read):
        raise ValueError(f"Each column of {name} must hold one number in each row.")
    return kernels.Column([column.parts[0] for column in read], is_table=True)


def is_worth_copying(shape: tuple[int, int], n_chunks: int = 1) -> bool:
    n_rows, n_columns = shape
    return 0 < n_rows < _SHORT_CHUNK_ROWS * n_chunks and n_rows * n_columns <= SMALL_FRAME_CELLS


def not_numbers(name: str, found: object, is_time: bool = False) -> TypeError:
    remedy = "Convert it to numbers in one unit, such as seconds." if is_time else "Convert it."
    return TypeError(f"{name} holds {found}, not real numbers. {remedy}")


def too_fine_a_time(name: str) -> ValueError:
    """Python's times of day stop at microseconds, so such keys would run together."""
    return ValueError(
        f"The key {name!r} holds times of day with nanoseconds. Round them to microseconds, or "
        "convert them to durations."
    )
