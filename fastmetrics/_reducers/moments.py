"""Moments: the sums, extremes and variances that one sweep collects, in states that merge."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._reducers.domains import MINIMA, Domain
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._reducers.states import missing_counts, row_counts
from fastmetrics._reducers.statistics import N_ROWS, Reduction, ScoreStep, Statistic, Step, Term
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import no_rows, out_of_range
from fastmetrics._runtime.typing import Floats, Integers, Value


class Readings(NamedTuple):
    """Each is groups by models by outputs."""

    statistics: Floats  # one of those for each; NaN where there are no rows, or out of range
    n_rows: Floats
    n_missing: Floats


class Plan:
    """Collects some statistics, sharing every step that two of them have in common.

    States are float64 arrays of groups by models by outputs by `width`. If the plan is `lenient`,
    row scores that cannot be computed are NaN, and not an error.
    """

    def __init__(
        self, statistics: Iterable[Statistic], domains: Iterable[Domain] = (), lenient: bool = False
    ) -> None:
        self.statistics, self.domains, self.lenient = tuple(statistics), tuple(domains), lenient
        # A domain is checked from the smallest truth and prediction.
        wanted = {own.step for own in (*self.statistics, *(MINIMA if self.domains else ()))}
        # Sorted, so that a state's layout does not depend on the order of the request.
        swept = sorted(step for step in wanted if isinstance(step, Step))
        self._scored = sorted((s for s in wanted if isinstance(s, ScoreStep)), key=ScoreStep.label)
        self.steps: list[Step | ScoreStep] = [*swept, *self._scored]

        sweep = [(step.reduction.name, step.subject, step.parameter) for step in swept]
        # To the kernels, which merge and read them, the sums of row scores are like any other.
        layout = sweep + [(Reduction.SUM.name, Term.SIGNED, 0.0)] * len(self._scored)
        lower_bounds = [
            (self._locate(statistic), bound)
            for domain in self.domains
            for statistic, bound in domain.lower_bounds()
        ]
        self._kernel = kernels.Plan(layout, map(self._locate, self.statistics), lower_bounds)
        self._sweep = kernels.Plan(sweep, (), ()) if self._scored else self._kernel
        self._minima = kernels.Plan(sweep, map(self._locate, MINIMA), ()) if self.domains else None
        self.width = self._kernel.width
        # Each is one compiled call, which declines any rows that need an explanation.
        self.try_measure = _decline_to_measure if self._scored else self._kernel.measure
        self.try_add = _decline_to_add if self._scored else self._kernel.add_to_state

    def _locate(self, statistic: Statistic) -> tuple[str, int | None]:
        return statistic.quantity, self.steps.index(statistic.step) if statistic.step else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.statistics, self.domains, self.lenient)

    def fields(self) -> dict[str, slice]:
        """Where each part of a state lies, under the name that saved states use."""
        bounds = itertools.pairwise([*self._kernel.offsets, self.width])
        of_steps = {step.label(): slice(*own) for step, own in zip(self.steps, bounds, strict=True)}
        return kernels.HEADER_FIELDS | of_steps

    def empty(self, n_groups: int, n_models: int, n_outputs: int) -> Floats:
        return np.zeros((n_groups, n_models, n_outputs, self.width))

    def summarise(self, batch: Batch) -> Floats:
        """The states of a batch. Bad input raises."""
        swept = self._sweep.summarise(batch.rows())
        if isinstance(swept, tuple):
            batch.refuse(*swept)
        if self._minima:
            minima = self._minima.read(swept)
            for domain in self.domains:
                if domain.excludes(*minima).any():
                    domain.refuse(batch)
        states = swept.reshape(len(swept), batch.n_models, -1, self._sweep.width)
        return self._with_row_scores(states, batch) if self._scored else states

    def _with_row_scores(self, swept: Floats, batch: Batch) -> Floats:
        states, fields = self.empty(*swept.shape[:-1]), self.fields()
        states[..., : self._sweep.width] = swept
        has_gaps = bool(row_counts(swept).sum(axis=0).min() < batch.n_rows)
        kinds = dict.fromkeys(step.scores for step in self._scored)
        sums = {scores: scores.sums(batch, has_gaps, self.lenient) for scores in kinds}
        for step in self._scored:
            states[..., fields[step.label()].start] = sums[step.scores][..., step.place]
        return states

    def merge(self, states: Floats, others: Floats, targets: Integers | None = None) -> Floats:
        """Merge each group of `others` into `states`, at `targets` or else at the same place."""
        self._kernel.merge(_by_cell(states), _by_cell(others), targets)
        return states

    def read(self, states: Floats) -> Readings:
        values = self._kernel.read(_by_cell(states))
        return Readings(
            values.reshape(len(values), *states.shape[:-1]),
            row_counts(states).copy(),
            missing_counts(states).copy(),
        )

    def read_in_range(self, states: Floats) -> Floats:
        """The statistics, NaN only where there are no rows."""
        values, n_rows, n_missing = self.read(states)
        if not n_rows.any():
            raise no_rows(n_missing[:, 0, 0].sum())
        if (np.isnan(values) & (n_rows > 0)).any():
            raise out_of_range()
        return values


def _by_cell(states: Floats) -> Floats:
    """The kernels see the models and the outputs as one axis. This is a view."""
    n_groups, n_models, n_outputs, width = states.shape
    return states.reshape(n_groups, n_models * n_outputs, width)


def _decline_to_measure(rows: kernels.Rows | None) -> list[Value] | None:
    return None


def _decline_to_add(rows: kernels.Rows | None, state: Floats) -> bool:
    return False


def reduce_moments(plan: Plan) -> Reducer[Floats]:
    """The states of all rows. If there are groups, every batch must number them alike."""
    return read(plan.summarise, plan.merge)


def check_values(batch: Batch) -> None:
    """Raise for the first bad row, if there is one."""
    COUNT.summarise(batch)


COUNT = Plan([N_ROWS])
