"""One pass over the rows: from batches to a mergeable state, and from a state to statistics."""

import operator
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._engine.domains import FLOORS, Domain
from fastmetrics._engine.statistics import N_MISSING, N_ROWS, Statistic
from fastmetrics._inputs.batch import ARGUMENT_NAMES, Batch, Source, empty_input
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.threads import cut, even_size, get_num_threads, parallel_map
from fastmetrics._runtime.typing import ArrayLike, Floats, Integers, Value

_MIN_PARTITION_CELLS, _MAX_PARTITION_CELLS = 1 << 16, 1 << 18
_MAX_PARTITION_ROWS = 1 << 22
# Control returns to Python, where Ctrl-C is noticed, after each wave of partitions.
_WAVE_CELLS = 1 << 25
_WAVE_BYTES = 1 << 22


def _partition_rows(shape: kernels.Rows) -> int:
    """It depends on the shape alone, so results do not depend on the number of threads."""
    cells = shape.n_rows * shape.n_outputs // 64
    cells = min(max(cells, _MIN_PARTITION_CELLS), _MAX_PARTITION_CELLS)
    # Enough rows for each group and output that merging their states costs little.
    rows = max(cells // shape.n_outputs, min(256 * shape.n_groups, _MAX_PARTITION_ROWS))
    return even_size(shape.n_rows, rows)


class Plan:
    """Collects some statistics, sharing every step that two of them have in common.

    States are float64 arrays of groups by outputs by `width`.
    """

    def __init__(self, statistics: Iterable[Statistic], domains: Iterable[Domain] = ()) -> None:
        self.statistics, self.domains = tuple(statistics), tuple(domains)
        self.probes = (*self.statistics, *(FLOORS if self.domains else ()))
        # Sorted, so that a state's layout does not depend on the order of the request.
        self.steps = sorted({probe.step for probe in self.probes if probe.step})
        subjects = {**kernels.Term.__members__, **kernels.Variable.__members__}
        self._kernel = kernels.Plan(
            [(kernels.Reduction[how], subjects[what], k) for how, what, k in self.steps],
            [
                (kernels.Reading[reading], self.steps.index(step) if step else None, slot)
                for reading, step, slot in (*self.probes, N_ROWS, N_MISSING)
            ],
        )
        self.width, self.offsets = self._kernel.width, self._kernel.offsets
        self.merge_one = self._kernel.merge_one

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.statistics, self.domains)

    def empty(self, n_groups: int, n_outputs: int) -> Floats:
        return np.zeros((n_groups, n_outputs, self.width))

    def summarise(self, batch: Batch) -> Floats:
        """The state of a batch. Bad input raises."""
        rows = batch.rows()
        total = self.empty(rows.n_groups, rows.n_outputs)
        size = _partition_rows(rows)
        per_wave = min(
            _WAVE_CELLS // (size * rows.n_outputs),
            _WAVE_BYTES * (32 if batch.groups else 1) // total.nbytes,
        )
        for start, stop in cut(rows.n_rows, size * max(per_wave, get_num_threads())):
            n = -(-(stop - start) // size)
            states = total[None] if rows.n_rows <= size else np.zeros((n, *total.shape))
            turns = kernels.Turns()
            faults = parallel_map(
                partial(self._kernel.add, rows, turns, start, size),
                [states] * min(n, get_num_threads()),
            )
            if bad_rows := [first for first in faults if first is not None]:
                batch.refuse(min(bad_rows), min(min(bad_rows) + size, stop))
            if rows.n_rows > size:
                targets = np.tile(np.arange(rows.n_groups), n)
                self.merge(total, states.reshape(-1, *total.shape[1:]), targets)
        if self.domains:
            floors = self._kernel.read(total)[-4:-2]
            for domain in self.domains:
                if domain.excludes(*floors).any():
                    domain.refuse(batch)
        return total

    def merge(self, states: Floats, others: Floats, targets: Integers | None = None) -> Floats:
        """Merge each group of `others` into `states`, at `targets` or else at the same place."""
        self._kernel.merge(states, others, targets)
        return states

    def read(self, states: Floats) -> tuple[Floats, Floats, Floats]:
        """The statistics (NaN where empty or out of range), the rows and the missing rows."""
        values = self._kernel.read(states)
        return values[: len(self.statistics)], values[-2], values[-1]

    def read_in_range(self, states: Floats) -> Floats:
        """The statistics, NaN only where there are no rows."""
        values, n_rows, n_missing = self.read(states)
        if not n_rows.any():
            raise no_rows(n_missing[:, 0].sum())
        if (np.isnan(values) & (n_rows > 0)).any():
            raise out_of_range()
        return values

    def measure(self, source: Source) -> list[Value]:
        """The statistics of all rows: floats or, for several outputs, arrays."""
        values = self._kernel.read_short_rows(source.rows()) if isinstance(source, Batch) else None
        if values is None or any(domain.excludes(*values[-4:-2]).any() for domain in self.domains):
            states = source.fold(self.summarise, self.merge)
            if not states[0, 0, :2].any():
                raise no_rows_in(source)
            values = self.read_in_range(states)[:, 0]
        n = len(self.statistics)
        return list(values[:n] if values.shape[1] > 1 else values.ravel().tolist()[:n])

    def measure_short(
        self, y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike, state: Floats | None = None
    ) -> list[float] | None:
        """`measure` in one compiled call, for short and valid ndarrays. Otherwise None."""
        values = self._kernel.read_short(y_true, y_pred, weights, state)
        if values is None:
            return None
        for domain in self.domains:
            if domain.excludes(values[-4], values[-3]):
                return None
        return values[: len(self.statistics)]


def check_values(batch: Batch) -> None:
    """Raise for the first bad row, if there is one."""
    _COUNT.summarise(batch)


def count_rows(source: Source) -> int:
    """Of a single output, those that count. Bad input raises, as does having none."""
    return int(_COUNT.measure(source)[0])


_COUNT = Plan([N_ROWS])


def no_rows(n_missing: float = 0) -> ValueError:
    if n_missing:
        return ValueError(f"No rows are left to score: {n_missing:,.0f} have a missing value.")
    return ValueError("Sample weights must contain at least one non-zero number.")


def no_rows_in(source: Source) -> ValueError:
    """For a source in which no row counts and none is missing."""
    return no_rows() if source.fold(_has_rows, operator.or_) else empty_input(ARGUMENT_NAMES)


def _has_rows(batch: Batch) -> bool:
    return batch.y_pred.n_rows > 0
