"""Moments: the sums, extremes and variances that one sweep collects, in states that merge."""

import itertools
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.distributions import RowScore, is_point
from fastmetrics._reducers.distributions import DistributionScorer, as_points
from fastmetrics._reducers.domains import MINIMA, Domain
from fastmetrics._reducers.losses import keep_temporaries_mapped, sum_losses
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._reducers.states import row_counts, set_totals
from fastmetrics._reducers.statistics import (
    N_MISSING,
    N_ROWS,
    Reduction,
    ScoreStep,
    Statistic,
    Step,
    Term,
    UserLoss,
)
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import no_rows, out_of_range
from fastmetrics._runtime.threads import parallel_fold, split_range
from fastmetrics._runtime.typing import Floats, Integers, Value

# A block's scores should stay in the cache, and its work should outlast Python's own costs.
_BLOCK_CELLS = 1 << 18  # rows times outputs
_MAX_WRITTEN_VALUES = 1 << 19
_MAX_READ_VALUES = 1 << 21
_MIN_BLOCK_ROWS, _BLOCK_ROWS_PER_GROUP = 32, 16
_COUNTS = N_ROWS, N_MISSING  # Every reading has them, taken while its states are in the cache.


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
        self._scores = sorted(step for step in wanted if isinstance(step, RowScore))
        self._losses = sorted((s for s in wanted if isinstance(s, UserLoss)), key=UserLoss.label)
        self.steps: list[Step | ScoreStep] = [*swept, *self._scores, *self._losses]
        self._places = {step: place for place, step in enumerate(self.steps)}
        n_scored = len(self.steps) - len(swept)
        self.is_one_sweep = n_scored == 0
        self._reads_points = bool(swept or self._losses)

        sweep = [(step.reduction.name, step.subject, step.parameter) for step in swept]
        # To the kernels, which merge and read them, the sums of row scores are like any other.
        layout = sweep + [(Reduction.SUM.name, Term.SIGNED, 0.0)] * n_scored
        lower_bounds = [
            (self._locate(statistic), bound)
            for domain in self.domains
            for statistic, bound in domain.lower_bounds()
        ]
        self._kernel = kernels.Plan(layout, map(self._locate, self.statistics), lower_bounds)
        self._sweep = kernels.Plan(sweep, (), ()) if n_scored else self._kernel
        self._minima = kernels.Plan(sweep, map(self._locate, MINIMA), ()) if self.domains else None
        self._reader = kernels.Plan(layout, map(self._locate, (*self.statistics, *_COUNTS)), ())
        self.width = self._kernel.width
        self._score_fields = self._kernel.offsets[len(swept) : len(swept) + len(self._scores)]
        self._loss_fields = [self._kernel.offsets[self._places[loss]] for loss in self._losses]
        # Each is one compiled call, which declines any rows that need an explanation.
        self.try_measure = _decline_to_measure if n_scored else self._kernel.measure
        self.try_add = _decline_to_add if n_scored else self._kernel.add_to_state

    def _locate(self, statistic: Statistic) -> tuple[str, int | None]:
        return statistic.quantity, self._places[statistic.step] if statistic.step else None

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
        scorer = None
        if self._scores or not all(map(is_point, batch.models)):
            scorer = DistributionScorer(batch, self._scores)
        elif not self._losses:
            return self._sweep_points(batch)
        states = self.empty(batch.n_groups, batch.n_models, batch.n_outputs)
        if batch.n_rows == 0:
            return states
        if scorer and scorer.can_add_up and not self._reads_points:
            if summed := scorer.add_up(0, batch.n_rows, with_points=False):
                set_totals(states, summed.n_rows, summed.weights)
                states[..., self._score_fields] = summed.sums
                return states
            scorer.can_add_up = False
        blocks = split_range(batch.n_rows, self._block_size(batch, scorer))
        if self._losses and len(blocks) > 1:
            keep_temporaries_mapped(_BLOCK_CELLS)
        return parallel_fold(partial(self._summarise_block, batch, scorer), blocks, self.merge)

    def _block_size(self, batch: Batch, scorer: DistributionScorer | None) -> int:
        size = _BLOCK_CELLS // batch.n_outputs
        if scorer:
            n_read = sum(own.column.n_outputs for own in batch.inputs())
            n_written = batch.n_models * batch.n_outputs * (1 + len(self._scores))
            if scorer.can_add_up and not (self._losses or batch.omit):
                n_written = batch.n_models * batch.n_outputs
            size = min(size, _MAX_READ_VALUES // n_read, _MAX_WRITTEN_VALUES // n_written)
        size = max(size, _MIN_BLOCK_ROWS, _BLOCK_ROWS_PER_GROUP * batch.n_groups)
        return kernels.even_size(batch.n_rows, size)

    def _summarise_block(
        self, batch: Batch, scorer: DistributionScorer | None, rows: tuple[int, int]
    ) -> Floats:
        """Distributions become points and row scores. The sweep then takes them like any others."""
        start, stop = rows
        states = self.empty(batch.n_groups, batch.n_models, batch.n_outputs)
        summed = None
        if scorer and scorer.can_add_up and (summed := scorer.add_up(*rows, with_points=True)):
            states[..., self._score_fields] = summed.sums
        block = batch if stop - start == batch.n_rows else batch.between(start, stop)
        written = scorer.write(block, start) if scorer and not summed else None
        if scored := summed or written:
            block = as_points(block, scored.points)
        states[..., : self._sweep.width] = self._sweep_points(block)
        if not (written and self._scores) and not self._losses:
            return states
        has_gaps = row_counts(states).sum(axis=0).min() < block.n_rows
        counted = block.counted(0, block.n_rows) if has_gaps else None
        if scorer and written:
            states[..., self._score_fields] = scorer.sum_written(written.scores, block, counted)
        if self._losses:
            states[..., self._loss_fields] = sum_losses(self._losses, block, counted, self.lenient)
        return states

    def _sweep_points(self, batch: Batch) -> Floats:
        """The part of the states that comes from the truth and the point predictions."""
        swept = self._sweep.summarise(batch.rows())
        if isinstance(swept, tuple):
            batch.refuse(*swept)
        if self._minima:
            minima = self._minima.read(swept)
            for domain in self.domains:
                if domain.excludes(*minima).any():
                    domain.refuse(batch)
        return swept.reshape(len(swept), batch.n_models, -1, self._sweep.width)

    def merge(self, states: Floats, others: Floats, targets: Integers | None = None) -> Floats:
        """Merge each group of `others` into `states`, at `targets` or else at the same place."""
        self._kernel.merge(_by_cell(states), _by_cell(others), targets)
        return states

    def read(self, states: Floats) -> Readings:
        values = self._reader.read(_by_cell(states))
        values = values.reshape(len(values), *states.shape[:-1])
        n_rows, n_missing = values[-len(_COUNTS) :]
        return Readings(values[: -len(_COUNTS)], n_rows, n_missing)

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
