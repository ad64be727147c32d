"""Scores of resampled buckets of state."""

import math
from collections.abc import Iterator

import numpy as np

from fastmetrics._engine.catalogue import Metric
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.statistics import COVARIANCE, TOTAL_WEIGHT, Statistic, centre, centre_rest
from fastmetrics._runtime.threads import cut
from fastmetrics._runtime.typing import Floats

_ROUND_CELLS = 1 << 20


def _variables_of(need: Statistic) -> tuple[str, ...]:
    """The two variables of a variance or covariance; none for a plain sum."""
    if need == COVARIANCE:
        return "TRUTH", "PREDICTION"
    return (need.step.subject,) * 2 if need.step and need.step.reduction == "SPREAD" else ()


def resampling_plan(metric: Metric) -> Plan:
    variables = sorted({variable for need in metric.needs for variable in _variables_of(need)})
    centres = [part(variable) for variable in variables for part in (centre, centre_rest)]
    return Plan([*metric.needs, TOTAL_WEIGHT, *centres], metric.plan.domains)


class Resampler:
    """Rewrites the buckets' states as plain sums, so that a resample is one matrix product."""

    def __init__(self, metric: Metric, plan: Plan, states: Floats) -> None:
        # Within one bucket a sum may have underflowed, harmlessly: the whole is in range.
        known = dict(zip(plan.statistics, np.nan_to_num(plan.read(states)[0]), strict=True))
        share = known[TOTAL_WEIGHT] / known[TOTAL_WEIGHT].sum(axis=0)
        offsets = {}
        for variable in sorted({v for need in metric.needs for v in _variables_of(need)}):
            means = known[centre(variable)]
            offsets[variable] = means - np.median(means, axis=0) + known[centre_rest(variable)]
        sums = {
            "weight": share,
            **{variable: share * offset for variable, offset in offsets.items()},
        }
        needs = [
            share * (known[need] + math.prod(offsets[v] for v in _variables_of(need)))
            if _variables_of(need)
            else share * known[need]
            for need in metric.needs
        ]
        self._metric, self._variables = metric, list(offsets)
        self._sums = np.stack([*sums.values(), *needs], axis=1)  # buckets by sums by models

    def resample(
        self, n_resamples: int, rng: "np.random.Generator"
    ) -> Iterator[tuple[Floats, Floats]]:
        """In rounds: how often each resample drew each bucket, and its score for each model."""
        n = len(self._sums)
        for start, stop in cut(n_resamples, max(_ROUND_CELLS // n, 1)):
            draws = rng.integers(0, n, (stop - start, n)) + n * np.arange(stop - start)[:, None]
            counts = np.bincount(draws.ravel(), minlength=draws.size).astype(np.float64)
            counts = counts.reshape(draws.shape)
            yield counts, self._score(np.tensordot(counts, self._sums, 1))

    def jackknife(self) -> Floats:
        """The scores without each bucket in turn."""
        zero = np.zeros_like(self._sums[:1])
        before = np.concatenate([zero, self._sums[:-1].cumsum(axis=0)])
        after = np.concatenate([self._sums[:0:-1].cumsum(axis=0)[::-1], zero])
        return self._score(before + after)

    def _score(self, sums: Floats) -> Floats:
        with np.errstate(all="ignore"):
            means = list(sums.transpose(1, 0, 2)[1:] / sums[:, 0])
            offsets = dict(zip(self._variables, means, strict=False))
            statistics = []
            for need, value in zip(self._metric.needs, means[len(offsets) :], strict=True):
                if variables := _variables_of(need):
                    rest = value - offsets[variables[0]] * offsets[variables[1]]
                    value = np.where(abs(rest) > 1e-13 * abs(value), rest, 0)  # else constant
                statistics.append(value)
            return np.asarray(self._metric.finalise(*statistics))
