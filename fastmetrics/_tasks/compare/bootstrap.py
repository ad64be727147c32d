"""Scores of resampled units. A unit is a row, a block, a cluster, or a bucket of any of them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fastmetrics._engine.definition import Definition
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.statistics import (
    COVARIANCE,
    TOTAL_WEIGHT,
    Quantity,
    Statistic,
    Step,
    Variable,
    centre,
    centre_rest,
)
from fastmetrics._runtime.threads import split_range
from fastmetrics._runtime.typing import Flags, Floats, Integers

_ROUND_CELLS = 1 << 20
_CACHED_CELLS = 1 << 15
_GRADIENT_STEP = 1e-6
_ROUNDING = 1e-10  # of the terms that make up an influence: anything less is not a real one


@dataclass(frozen=True)
class Units:
    """Each unit as plain sums, so that the sums of a resample are one matrix product."""

    sums: Floats  # units by sums by models; the first sum is the weight
    score: Callable[[Floats], Floats]  # from samples by sums by models, to samples by models

    def __len__(self) -> int:
        return len(self.sums)

    @property
    def shares(self) -> Floats:
        """Each unit's share of the weight."""
        weights = self.sums[:, 0, 0]
        return np.asarray(weights / weights.sum())

    def in_blocks(self, length: int) -> "Units":
        """Every `length` consecutive units as one."""
        return Units(np.add.reduceat(self.sums, np.arange(0, len(self), length)), self.score)

    def resample(
        self, n_resamples: int, rng: "np.random.Generator"
    ) -> Iterator[tuple[Floats, Floats]]:
        """In rounds: how often each resample drew each unit, and its score for each model."""
        n = len(self)
        for start, stop in split_range(n_resamples, max(_ROUND_CELLS // n, 1)):
            counts = np.empty((stop - start, n))
            for first, last in split_range(len(counts), max(_CACHED_CELLS // n, 1)):
                draws = rng.integers(0, n, (last - first, n))
                draws += n * np.arange(last - first)[:, None]
                counts[first:last] = np.bincount(draws.ravel(), minlength=draws.size).reshape(-1, n)
            yield counts, self.score(np.tensordot(counts, self.sums, 1))

    def jackknife(self) -> Floats:
        """The scores without each unit in turn."""
        zero = np.zeros_like(self.sums[:1])
        before = np.concatenate([zero, self.sums[:-1].cumsum(axis=0)])
        after = np.concatenate([self.sums[:0:-1].cumsum(axis=0)[::-1], zero])
        return self.score(before + after)

    @cached_property
    def excess(self) -> Floats:
        """How far each unit's sums are from those of an average unit of its weight."""
        expected = self.shares[:, None, None] * self.sums.sum(axis=0)
        excess: Floats = self.sums - expected
        excess[abs(excess) < _ROUNDING * abs(expected)] = 0
        return excess

    @cached_property
    def gradient(self) -> Floats:
        """Of the scores with respect to the total sums, as sums by models; 0 where undefined."""
        totals, steps = self.sums.sum(axis=0), _GRADIENT_STEP * abs(self.sums).sum(axis=0)
        moves = np.eye(len(totals))[:, :, None] * steps
        with np.errstate(all="ignore"):
            slopes = (self.score(totals + moves) - self.score(totals - moves)) / (2 * steps)
        return np.where(np.isfinite(slopes), slopes, 0)

    @cached_property
    def influence(self) -> Floats:
        """What each unit adds to each score, to first order, as models by units.

        For a mean, this is the unit's centred loss. Ratios such as R² have no loss for each row,
        and this stands in for one.
        """
        influence: Floats = np.einsum("usm,sm->mu", self.excess, self.gradient, order="C")
        return influence


class Groupings(NamedTuple):
    """The same rows, in the units that each part of the inference needs."""

    resampled: Units
    runs: Units | None = None  # if they are finer than those, since a tail needs many units to show
    # The scores' influences as models by short blocks of time, if the memory may outlast the units.
    timeline: Floats | None = None
    # Other estimates of the scores' covariance, as models by models, that allow for dependence
    # between units. A standard error is widened to the largest that any of them gives.
    covariances: Sequence[Floats] = ()

    @property
    def for_tails(self) -> list[Units]:
        return [self.resampled] if self.runs is None else [self.resampled, self.runs]


def _variables_of(need: Statistic) -> tuple[Variable, ...]:
    """The two variables of a variance or covariance; none for a plain mean."""
    if need == COVARIANCE:
        return Variable.TRUTH, Variable.PREDICTION
    if need.quantity == Quantity.VARIANCE and isinstance(need.step, Step):
        return Variable(need.step.subject), Variable(need.step.subject)
    return ()


def _centred_variables(metric: Definition) -> list[Variable]:
    return sorted({variable for need in metric.statistics for variable in _variables_of(need)})


def resampling_statistics(metric: Definition) -> list[Statistic]:
    """What `units_of` reads from the states."""
    centres = [part(v) for v in _centred_variables(metric) for part in (centre, centre_rest)]
    return [*metric.statistics, TOTAL_WEIGHT, *centres]


def units_of(metric: Definition, plan: Plan, states: Floats, models: Integers) -> Units:
    """A unit for each state that has rows, in order, with the sums of these models."""
    values, n_rows, _ = plan.read(states)
    values = values[..., 0].compress(n_rows[:, 0, 0] > 0, axis=1).take(models, axis=2)
    return _as_sums(metric, plan, values)


def units_side_by_side(metric: Definition, plan: Plan, states: Floats, is_unit: Flags) -> Units:
    """The units of many groups, with each model of each group standing as a model of its own.

    The first two axes of `states` are units and groups. A state that only pads a group to the
    common length, as `is_unit` says, gets no weight.
    """
    values = plan.read(states.reshape(-1, *states.shape[2:])).statistics
    values = values.reshape(len(values), *is_unit.shape, -1)
    values[plan.statistics.index(TOTAL_WEIGHT), ~is_unit] = 0
    return _as_sums(metric, plan, values.reshape(len(values), len(is_unit), -1))


def _as_sums(metric: Definition, plan: Plan, values: Floats) -> Units:
    """From the plan's statistics by units by models.

    Variances do not add up, so each becomes a second moment about a centre common to all units.
    """
    # Within one unit a sum may have underflowed, harmlessly: the whole is in range.
    values[np.isnan(values)] = 0
    known = dict(zip(plan.statistics, values, strict=True))
    share = known[TOTAL_WEIGHT] / known[TOTAL_WEIGHT].sum(axis=0)
    offsets = {}
    for variable in _centred_variables(metric):
        means = known[centre(variable)]
        offsets[variable] = means - np.median(means, axis=0) + known[centre_rest(variable)]
    sums = [share, *(share * offset for offset in offsets.values())]
    for need in metric.statistics:
        moment = known[need]
        if variables := _variables_of(need):
            moment = moment + math.prod(offsets[variable] for variable in variables)
        sums.append(share * moment)
    return Units(np.stack(sums, axis=1), partial(_score, metric))


@np.errstate(all="ignore")
def _score(metric: Definition, sums: Floats) -> Floats:
    weights, *others = sums.transpose(1, 0, 2)
    means = [total / weights for total in others]
    offsets = dict(zip(_centred_variables(metric), means, strict=False))
    statistics = []
    for need, moment in zip(metric.statistics, means[len(offsets) :], strict=True):
        if variables := _variables_of(need):
            centred = moment - math.prod(offsets[variable] for variable in variables)
            is_constant = abs(centred) <= 1e-13 * abs(moment)
            statistics.append(np.where(is_constant, 0, centred))
        else:
            statistics.append(moment)
    return np.asarray(metric.finish(*statistics))
