"""The numbers that metrics need beyond sums: quantiles, a baseline's loss, an exact range."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np

from fastmetrics._data.chunks import EXACT_INTEGERS
from fastmetrics._engine.baselines import (
    TRUTH_MOMENTS,
    Constant,
    loss_of_best_constant,
    loss_of_constant,
    mean_from,
    predict_constants,
)
from fastmetrics._engine.definition import Definition, FurtherNeed
from fastmetrics._engine.executor import applied_to
from fastmetrics._engine.measured import FirstPass
from fastmetrics._reducers.moments import Plan, reduce_moments
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._reducers.quantiles import error_quantiles
from fastmetrics._reducers.statistics import (
    RESIDUAL_EXTREMES,
    TRUTH_EXTREMES,
    Statistic,
)
from fastmetrics._runtime.typing import Floats

_RESIDUAL_EXTREMES = Plan(RESIDUAL_EXTREMES)


@dataclass(frozen=True)
class ResidualQuantile(FurtherNeed):
    level: float
    _absolute: ClassVar[bool] = False

    @classmethod
    def measure_all(cls, needs: Sequence[Self], first: FirstPass) -> Reducer[list[Floats]]:
        levels = np.array(sorted(need.level for need in needs))
        summary = first.summary if cls.uses_histograms else None
        found = yield from error_quantiles(levels, cls._absolute, first.access, summary)
        quantiles = found.midpoints(first.summary.n_groups)
        return [quantiles[..., levels.searchsorted(need.level)] for need in needs]


@dataclass(frozen=True)
class AbsoluteErrorQuantile(ResidualQuantile):
    _absolute: ClassVar[bool] = True
    streams = True
    uses_histograms = True


@dataclass(frozen=True)
class BaselineLoss(FurtherNeed):
    """The loss of the best constant prediction, which each group and output has for itself."""

    loss: Definition

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return TRUTH_MOMENTS if self.loss.best_constant == "mean" else ()

    def measure(self, first: FirstPass) -> Reducer[Floats]:
        if self.statistics:  # the first pass has found the mean already
            losses = yield from loss_of_constant(self.loss, mean_from(first.measured))
        else:
            losses = yield from loss_of_best_constant(self.loss, first.access)
        return losses[: first.summary.n_groups, None]


@dataclass(frozen=True)
class HalfRangeOfTruth(FurtherNeed):
    """Half of it, since the whole may overflow."""

    streams = True

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return TRUTH_EXTREMES

    def measure(self, first: FirstPass) -> Reducer[Floats]:
        low, high = (first.measured.values[end][:, :1] for end in TRUTH_EXTREMES)
        half_range = high / 2 - low / 2
        # The extremes are rounded to float64. So far from 0, any digits beyond that would show.
        is_narrow = half_range < abs(high) * 2.0**-10
        if not is_narrow.any():
            return half_range
        if not first.access.rereadable:
            if (abs(high[is_narrow]) >= EXACT_INTEGERS).any():
                raise ValueError(
                    "One read cannot give the range of targets that are so close together, and "
                    "beyond 2**53. Subtract a constant from the targets and the predictions."
                )
            return half_range
        centred = partial(predict_constants, [Constant(low[:, 0])])
        states = yield from applied_to(centred, reduce_moments(_RESIDUAL_EXTREMES))
        lowest, highest = _RESIDUAL_EXTREMES.read(states[: len(low)]).statistics
        return np.asarray(highest / 2 - lowest / 2)
