"""What a metric is to the engine. Everything that sets one metric apart is stated here."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

import numpy as np

from fastmetrics._engine.arithmetic import average
from fastmetrics._engine.executor import together
from fastmetrics._reducers.domains import Domain
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._reducers.statistics import Statistic
from fastmetrics._runtime.typing import Floats, Value

if TYPE_CHECKING:
    from fastmetrics._engine.measured import FirstPass

Direction: TypeAlias = Literal["low", "high", "zero"]


class FurtherNeed:
    """A number that sums alone do not give, such as a quantile. It is found after the first pass.

    Subclasses are frozen dataclasses, so that metrics which need the same number share it.
    """

    streams = False  # whether one read is enough for it, if only for an approximation
    uses_histograms = False  # of the absolute errors, which the first pass then collects

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        """What the first pass must collect for it."""
        return ()

    def measure(self, first: "FirstPass") -> Reducer[Floats]:
        """Groups by models by outputs; the model axis may have size 1."""
        raise NotImplementedError

    @classmethod
    def measure_all(cls, needs: Sequence[Self], first: "FirstPass") -> Reducer[list[Floats]]:
        """For several needs of this kind, which may have work in common."""
        return together(need.measure(first) for need in needs)


Need: TypeAlias = Statistic | FurtherNeed


def _unchanged(value: Value) -> Value:
    return value


@dataclass(frozen=True, eq=False)
class Definition:
    needs: tuple[Need, ...]
    # From the needs' values, in their order, to the score. It works on floats and on arrays.
    finish: Callable[..., Value] = _unchanged
    best: Direction = "low"
    needs_point: bool = True  # False if it reads only the truth and the scores of distributions
    domain: Domain | None = None
    limits: tuple[float, float] = (0, math.inf)  # of the scores that it can take
    # The constant prediction that does best: the mean, a quantile, or one to be searched for.
    best_constant: Literal["mean", "search"] | float = "search"
    over_outputs: Callable[[Floats], Floats] = average  # along the last axis
    judges: bool = True  # False if a better score need not mean a better model
    why_not_compared: str = ""  # if `compare` refuses it
    undefined: str = ""  # when it is NaN or infinite, if it can be
    # A fuller reason than `undefined`, from the needs' values for each output.
    explain: Callable[..., str] | None = None
    user_metric: object = None  # the Metric that it comes from, unless it is built in

    @cached_property
    def statistics(self) -> tuple[Statistic, ...]:
        """What the first pass collects for it."""
        found: list[Statistic] = []
        for need in self.needs:
            found += need.statistics if isinstance(need, FurtherNeed) else [need]
        return tuple(found)

    @cached_property
    def further_needs(self) -> tuple[FurtherNeed, ...]:
        return tuple(need for need in self.needs if isinstance(need, FurtherNeed))

    @property
    def streams(self) -> bool:
        return all(need.streams for need in self.further_needs)

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.statistics, [self.domain] if self.domain else [])

    def badness(self, scores: Floats) -> Floats:
        """Lower is better."""
        if self.best == "zero":
            return np.abs(scores)
        return -scores if self.best == "high" else scores
