"""Inputs: the columns of a batch, each with what error messages call it."""

from collections.abc import Sequence
from typing import NamedTuple

from fastmetrics._data.columns import slice_rows, take_rows
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Floats, Integers


class Input(NamedTuple):
    column: kernels.Column
    name: str
    output_names: Sequence[str] = ()  # if messages should tell its outputs apart
    # A wide role has `width` values for each output of the truth, member by member.
    width: int = 1
    levels: tuple[float, ...] = ()  # of a bound or of quantiles, in the caller's order

    def name_of(self, output: int) -> str:
        return self.output_names[output] if self.output_names else self.name

    def values_at(self, rows: Integers) -> Floats:
        """Outputs by rows, with NaN where a value is missing."""
        rounded, _ = self.column.take(rows)
        return rounded

    def take(self, rows: Integers) -> "Input":
        return self._replace(column=take_rows(self.column, rows))

    def between(self, start: int, stop: int) -> "Input":
        return self._replace(column=slice_rows(self.column, start, stop))
