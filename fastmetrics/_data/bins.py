"""Ranges of a column of numbers, as a key."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastmetrics._data.columns import as_column
from fastmetrics._data.derived_keys import DerivedKey, count_edges_below
from fastmetrics._data.groups import Groups, coded
from fastmetrics._data.labels import Labels
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import ArrayLike

ALL_DIGITS = 17
_FEWEST_DIGITS = 5  # as many as a score prints with


@dataclass(frozen=True, eq=False, repr=False)
class Bins(DerivedKey):
    """Each is closed on the left. There is an open one at either end."""

    edges: tuple[float, ...]  # finite and ascending
    # Edges that were found from the data print with only the digits that tell them apart.
    are_found: bool = False
    lone_values: frozenset[float] = frozenset()  # edges whose bin holds no other value

    reads_numbers = True

    def groups(self, values: ArrayLike, name: str) -> Groups:
        codes = count_edges_below(read_numbers(values, name), np.array(self.edges, np.float64))
        return coded(codes, [self._labels])

    def describe(self, name: object) -> str:
        return f"bins({name},[{','.join(_spell(edge, ALL_DIGITS) for edge in self.edges)}])"

    @cached_property
    def _labels(self) -> Labels:
        ends = [-math.inf, *self.edges, math.inf]
        above_lone = {math.nextafter(value, math.inf): value for value in self.lone_values}
        spelt = self._spell_all([above_lone.get(end, end) for end in ends])
        ranges = []
        for place, (left, right) in enumerate(itertools.pairwise(ends)):
            opening = "(" if left in above_lone and left not in self.lone_values else "["
            closing = "]" if right in above_lone else ")"
            ranges.append(f"{opening}{spelt[place]}, {spelt[place + 1]}{closing}")
        texts, positions = np.array(ranges, object), np.array(ends[:-1])
        return Labels(texts, np.zeros(len(texts), bool), positions=positions).with_missing_label()

    def _spell_all(self, ends: list[float]) -> list[str]:
        for digits in range(_FEWEST_DIGITS if self.are_found else ALL_DIGITS, ALL_DIGITS + 1):
            spelt = [_spell(end, digits) for end in ends]
            if len(set(spelt)) == len(set(ends)):
                break
        return spelt


def read_numbers(values: ArrayLike, name: str) -> kernels.Column:
    column = as_column(values, f"the key {name!r}")
    if column.n_outputs != 1:
        raise ValueError(f"The key {name!r} must be one column, not {column.n_outputs}.")
    return column


def _spell(value: float, digits: int) -> str:
    """With at most so many significant digits, but never fewer than its whole part has."""
    value += 0.0  # -0.0 is 0
    if value and not 1e-4 <= abs(value) < 1e16:
        return np.format_float_scientific(value, digits - 1, trim="-")
    digits = max(digits, len(str(int(abs(value)))))
    return np.format_float_positional(value, digits, fractional=False, trim="-")
