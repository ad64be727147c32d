"""Keys that are worked out from a column, such as its weeks or its deciles."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from _fastmetrics_native.edges import Edges

from fastmetrics._data.groups import Groups
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Array, ArrayLike, Floats

ROWS_PER_TASK = 1 << 18


@dataclass(frozen=True, eq=False)
class DerivedKey:
    """In a Binding, it stands where the name of a key's column would."""

    column: Any  # a name or, without data=, the values

    reads_numbers: ClassVar[bool] = False  # whether a file gives its column as numbers, not keys

    def groups(self, values: ArrayLike, name: str) -> Groups:
        """Of one batch. Equal values have equal labels in every batch."""
        raise NotImplementedError

    def describe(self, name: object) -> str:
        """As the command line spells it, on a column of this name."""
        raise NotImplementedError

    def on(self, column: Any) -> Self:
        return replace(self, column=column)

    def __repr__(self) -> str:
        return self.describe(self.column if isinstance(self.column, str | int) else "...")


def column_of(key: Any) -> Any:
    """What any key is read from."""
    return key.column if isinstance(key, DerivedKey) else key


def with_column(key: Any, column: Hashable) -> Hashable:
    """Any key, read from another column."""
    return key.on(column) if isinstance(key, DerivedKey) else column


def reads_numbers(key: Hashable) -> bool:
    return isinstance(key, DerivedKey) and key.reads_numbers


def find_key_values(
    key: Hashable, numbers: Mapping[Hashable, ArrayLike], keys: Mapping[Hashable, ArrayLike]
) -> ArrayLike:
    return (numbers if reads_numbers(key) else keys)[column_of(key)]


def derive(key: Hashable, values: ArrayLike, name: str) -> ArrayLike:
    """What the rows are grouped by."""
    return key.groups(values, name) if isinstance(key, DerivedKey) else values


def count_edges_below(column: kernels.Column, edges: Floats) -> Array:
    """For each row, how many edges are at or below its value; -1 where that is missing."""
    codes = np.empty(column.n_rows, np.min_scalar_type(-len(edges) - 2))
    finder = Edges(edges)
    parallel_map(
        lambda rows: finder.classify(column, *rows, codes), split_range(len(codes), ROWS_PER_TASK)
    )
    return codes
