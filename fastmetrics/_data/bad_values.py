"""Finding the row that made a kernel stop, and saying what is wrong with it. This may be slow."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from fastmetrics._data.inputs import Input
from fastmetrics._data.roles import Role
from fastmetrics._runtime.typing import Flags, Floats, Integers
from fastmetrics._runtime.wording import option

_SCANNED_CELLS = 1 << 16  # at a time


def describe_first_bad_value(
    values: Sequence[Input],
    weights: Input | None,
    rows: range,
    omit: bool,
    locate: Callable[[int], str],
    where: Input | None = None,
) -> str | None:
    """None if every value is finite, or else missing where that is allowed."""
    inputs = [*values, weights] if weights else values
    for block in _blocks(rows, inputs):
        faults = []
        takes_part = where.values_at(block) > 0 if where else True
        for place, own in enumerate(inputs):
            found = own.values_at(block)
            is_bad = np.isinf(found) if omit else ~np.isfinite(found)
            if place == len(values):
                is_bad |= found < 0
            is_bad = is_bad & takes_part
            if is_bad.any():
                row, output = _first(is_bad)
                output %= len(found)  # one output may serve all of the mask's
                faults.append((row, place, own.name_of(output), found[output, row]))
        if faults:
            row, place, name, value = min(faults)
            position = f"{name} at {locate(int(block[row]))}"
            return _describe(value, position, is_weight=place == len(values))
    return None


def first_bad_cell(
    point: Input, rows: range, omit: bool, where: Input | None
) -> tuple[int, int] | None:
    """The first (row, output) that a distribution's point marks as one to refuse."""
    for block in _blocks(rows, [point]):
        start, stop = int(block[0]), int(block[-1]) + 1
        values = point.column.read(start, stop)
        is_bad = np.isinf(values) if omit else ~np.isfinite(values)
        if where:
            is_bad &= where.column.read(start, stop) > 0
        if is_bad.any():
            row, output = _first(is_bad)
            return start + row, output
    return None


def describe_fault(
    truth: Input,
    model: Mapping[Role, Input],
    cell: tuple[int, int],
    omit: bool,
    locate: Callable[[int], str],
) -> str | None:
    """What is wrong with one (row, output) of a predicted distribution or of its truth."""
    row, output = cell
    for role, own in [(None, truth), *model.items()]:
        n_outputs = own.column.n_outputs // own.width
        values = own.values_at(np.array([row]))[output % n_outputs :: n_outputs, 0]
        is_bad = np.isinf(values) if omit else ~np.isfinite(values)
        if role in (Role.LOWER, Role.UPPER):
            is_bad &= values != (-np.inf if role is Role.LOWER else np.inf)
        if role is Role.SD:
            is_bad |= values < 0
        if not is_bad.any():
            continue
        member = int(is_bad.argmax())
        position = f"{own.name_of(member * n_outputs + output % n_outputs)} at {locate(row)}"
        if np.isfinite(values[member]):
            return f"An sd cannot be negative, but it is {values[member]} in {position}."
        return _describe(values[member], position, is_weight=False)
    return None


def find_first(
    is_wrong: Callable[[Floats, Floats], Flags],
    truth: Input,
    prediction: Input,
    counted: Callable[[int, int], Flags],
) -> tuple[int, int] | None:
    """The first (row, output) for which is_wrong(truth, prediction). See `Batch.counted`."""
    for block in _blocks(range(truth.column.n_rows), [truth, prediction]):
        y, p = truth.values_at(block), prediction.values_at(block)
        wrong = is_wrong(y, p) & ~np.isnan(y) & ~np.isnan(p)
        wrong &= counted(int(block[0]), int(block[-1]) + 1)
        if wrong.any():
            row, output = _first(wrong)
            return int(block[row]), output
    return None


def _blocks(rows: range, inputs: Sequence[Input]) -> Iterator[Integers]:
    size = max(_SCANNED_CELLS // max(own.column.n_outputs for own in inputs), 1)
    for start in rows[::size]:
        yield np.arange(start, min(start + size, rows.stop))


def _first(flags: Flags) -> tuple[int, int]:
    row = int(flags.any(axis=0).argmax())
    return row, int(flags[:, row].argmax())


def _describe(value: float, where: str, is_weight: bool) -> str:
    subject = "Input sample_weight" if is_weight else "Input"
    if np.isnan(value):
        return (
            f"{subject} contains NaN. A value is missing in {where}. Fill or drop such rows, "
            f"or have evaluate leave them out with {option('nan_policy', 'omit')}."
        )
    if np.isinf(value):
        return (
            f"{subject} contains infinity or a value too large for dtype('float64'). "
            f"Drop or rescale what is outside float64's range, first in {where}."
        )
    return f"Negative values in data passed to `sample_weight`: {value} in {where}. Use 0 or more."
