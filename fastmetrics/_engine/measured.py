"""What the passes have measured, and the scores that follow from it."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics._engine.arithmetic import any_of, where
from fastmetrics._engine.definition import Definition, Need
from fastmetrics._reducers.domains import MINIMA
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.statistics import ScoreStep
from fastmetrics._reducers.summary import Summary
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import Flags, Floats, Value
from fastmetrics._sources.source import Access


class Measured(NamedTuple):
    """Every array is groups by models by outputs."""

    values: dict[Need, Floats]  # NaN where there are no rows, or the value left float64's range
    n_rows: Floats
    n_missing: Floats
    has_nan: bool
    model_names: Sequence[Hashable] | None = None
    lenient: bool = False  # whether a row score may be NaN without being out of range

    @classmethod
    def of(
        cls, plan: Plan, states: Floats, model_names: Sequence[Hashable] | None = None
    ) -> "Measured":
        values, n_rows, n_missing = plan.read(states)
        by_need: dict[Need, Floats] = dict(zip(plan.statistics, values, strict=True))
        return cls(by_need, n_rows, n_missing, any_of(np.isnan(values)), model_names, plan.lenient)

    def outside_domain(self, metric: Definition) -> Flags | bool:
        if metric.domain is None:
            return False
        return metric.domain.excludes(*(self.values[floor] for floor in MINIMA))

    def out_of_range(self, metric: Definition) -> Flags | bool:
        if not self.has_nan:
            return False
        is_lost = np.zeros(self.n_rows.shape, bool)
        for statistic in metric.statistics:
            if not (self.lenient and isinstance(statistic.step, ScoreStep)):
                is_lost |= np.isnan(self.values[statistic])
        return is_lost & (self.n_rows > 0) & np.logical_not(self.outside_domain(metric))

    def check_range(self, metric: Definition) -> None:
        if not self.has_nan or not any_of(is_lost := self.out_of_range(metric)):
            return
        if self.model_names is None:
            raise out_of_range()
        model = self.model_names[np.nonzero(np.asarray(is_lost))[1][0]]
        raise out_of_range(f"A sum, square or ratio of the values of model {model!r}")

    def score(self, metric: Definition) -> Floats:
        """NaN where there are no rows, or some lie outside the metric's domain."""
        self.check_range(metric)
        needs: Iterable[Value] = map(self.values.__getitem__, metric.needs)
        if self.n_rows.size == 1:  # arithmetic on a float is many times quicker
            needs = [self.values[need].item() for need in metric.needs]
        scores = metric.finish(*needs)
        if metric.domain is not None:
            scores = where(self.outside_domain(metric), math.nan, scores)
        return np.array(scores, ndmin=3)


class FirstPass(NamedTuple):
    """What a FurtherNeed starts from.

    Its later batches have a group for each of the summary's, in that order, and a last one for
    the rows of groups that the summary dropped because none of them counts. If the summary has no
    groups, nor have they.
    """

    summary: Summary
    measured: Measured
    access: Access
