from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from fastmetrics._runtime.typing import Array, Floats, Integers

Term: type[IntEnum]
Variable: type[IntEnum]
Reduction: type[IntEnum]
Reading: type[IntEnum]

class Column:
    n_rows: int
    n_outputs: int
    parts: list[list[Any]]
    def __init__(self, parts: list[list[Any]]) -> None: ...
    def flag_missing(self, start: int, stop: int, flags: Array) -> None: ...
    def take(self, rows: Integers) -> tuple[Floats, Floats]: ...

class Rows:
    n_rows: int
    n_outputs: int
    n_groups: int
    def __init__(
        self,
        y_true: Column,
        y_pred: Column,
        weights: Column | None = None,
        omit: bool = False,
        skip: Array | None = None,
        codes: Column | None = None,
        first_code: float = 0,
        n_groups: int = 1,
    ) -> None: ...

class Turns: ...

class Plan:
    width: int
    offsets: list[int]
    def __init__(
        self, steps: Iterable[tuple[int, int, float]], probes: Iterable[tuple[int, int | None, int]]
    ) -> None: ...
    def add(
        self, rows: Rows, turns: Turns, start: int, size: int, states: Floats
    ) -> int | None: ...
    def merge(self, states: Floats, others: Floats, targets: Integers | None = None) -> None: ...
    def merge_one(self, state: Floats, other: Floats) -> None: ...
    def read(self, states: Floats) -> Floats: ...
    def read_short(
        self, y_true: object, y_pred: object, weights: object, state: Floats | None
    ) -> list[float] | None: ...

class Cells:
    n: int
    def __init__(
        self, rows: Rows, output: int, absolute: bool, n: int = 1, low: float = 0, high: float = 0
    ) -> None: ...
    def count(self, start: int, stop: int) -> Integers | None: ...
    def survey(self, start: int, stop: int) -> Floats | None: ...
    def scatter(
        self, start: int, stop: int, cursors: Integers, out: Floats, out_weights: Floats | None
    ) -> bool: ...

def select_quantiles(
    values: Floats, weights: Floats | None, bounds: Integers, levels: Floats, tolerance: float
) -> Floats: ...
def narrow(
    rows: Rows, start: int, stop: int, absolute: bool, brackets: Floats, allowance: int
) -> list[Floats] | None: ...
def list_errors(
    rows: Rows, start: int, stop: int, absolute: bool, first_output: int, stop_output: int
) -> tuple[Floats, Floats | None, Integers | None, Integers] | None: ...
def collapse_ties(values: Floats, masses: Floats, weighted: bool) -> int: ...
def absorb_ties(values: Floats, masses: Floats, new_values: Floats, new_masses: Floats) -> int: ...
def interleave(values: Floats, masses: Floats, new_values: Floats, new_masses: Floats) -> None: ...
def accumulate(masses: Floats, before: float, after: float, total: float) -> None: ...
def write_groups(rows: Rows, start: int, stop: int, out: Array) -> None: ...
