"""One pass over the rows: from batches to a mergeable state, and from a state to statistics."""

import itertools
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastmetrics._data.batch import ARGUMENT_NAMES, Batch, Source, empty_input
from fastmetrics._engine.domains import MINIMA, Domain
from fastmetrics._engine.states import missing_counts, row_counts
from fastmetrics._engine.statistics import N_ROWS, Statistic
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import Floats, Integers, Value


class Plan:
    """Collects some statistics, sharing every step that two of them have in common.

    States are float64 arrays of groups by outputs by `width`.
    """

    def __init__(self, statistics: Iterable[Statistic], domains: Iterable[Domain] = ()) -> None:
        self.statistics, self.domains = tuple(statistics), tuple(domains)
        # A domain is checked from the smallest truth and prediction.
        collected = (*self.statistics, *(MINIMA if self.domains else ()))
        # Sorted, so that a state's layout does not depend on the order of the request.
        self.steps = sorted({statistic.step for statistic in collected if statistic.step})
        steps = [(step.reduction.name, step.subject, step.parameter) for step in self.steps]
        lower_bounds = [
            (self._locate(statistic), bound)
            for domain in self.domains
            for statistic, bound in domain.lower_bounds()
        ]
        self._kernel = kernels.Plan(steps, map(self._locate, self.statistics), lower_bounds)
        self._minima = kernels.Plan(steps, map(self._locate, MINIMA), ()) if self.domains else None
        self.width = self._kernel.width
        # Each is one compiled call, which declines any rows that need an explanation.
        self.try_measure, self.try_add = self._kernel.measure, self._kernel.add_to_state

    def _locate(self, statistic: Statistic) -> tuple[str, int | None]:
        return statistic.quantity, self.steps.index(statistic.step) if statistic.step else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.statistics, self.domains)

    def fields(self) -> dict[str, slice]:
        """Where each part of a state lies, under the name that saved states use."""
        fields = dict(kernels.HEADER_FIELDS)
        bounds = itertools.pairwise([*self._kernel.offsets, self.width])
        for step, (start, stop) in zip(self.steps, bounds, strict=True):
            name = f"{step.reduction} {step.subject} {step.parameter + 0.0!r}".lower()
            fields[name] = slice(start, stop)
        return fields

    def empty(self, n_groups: int, n_outputs: int) -> Floats:
        return np.zeros((n_groups, n_outputs, self.width))

    def summarise(self, batch: Batch) -> Floats:
        """The state of a batch. Bad input raises."""
        states = self._kernel.summarise(batch.rows())
        if isinstance(states, tuple):
            batch.refuse(*states)
        if self._minima:
            minima = self._minima.read(states)
            for domain in self.domains:
                if domain.excludes(*minima).any():
                    domain.refuse(batch)
        return states

    def merge(self, states: Floats, others: Floats, targets: Integers | None = None) -> Floats:
        """Merge each group of `others` into `states`, at `targets` or else at the same place."""
        self._kernel.merge(states, others, targets)
        return states

    def read(self, states: Floats) -> tuple[Floats, Floats, Floats]:
        """The statistics (NaN where empty or out of range), the rows and the missing rows."""
        return self._kernel.read(states), row_counts(states).copy(), missing_counts(states).copy()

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
        if isinstance(source, Batch) and (measured := self.try_measure(source.rows())):
            return measured
        states = source.fold(self.summarise, self.merge)
        if not row_counts(states)[0, 0] and not missing_counts(states)[0, 0]:
            raise no_rows_in(source)
        values = self.read_in_range(states)[:, 0]
        return list(values if values.shape[1] > 1 else values.ravel().tolist())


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
