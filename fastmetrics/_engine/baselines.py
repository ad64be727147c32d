"""Baselines. Each is a constant prediction, which takes the models' place and is scored like one.

D², a report's baselines and the best constant of a comparison all come from here.
"""

import operator
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.chunks import EXACT_INTEGERS, as_pairs
from fastmetrics._data.columns import constant_column
from fastmetrics._data.inputs import Input
from fastmetrics._engine.definition import Definition
from fastmetrics._engine.executor import applied_to, both, run
from fastmetrics._engine.measured import Measured
from fastmetrics._reducers.domains import MINIMA
from fastmetrics._reducers.moments import Plan, reduce_moments
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._reducers.quantiles import QuantileBounds, error_quantiles
from fastmetrics._reducers.sampling import take_sample
from fastmetrics._reducers.statistics import (
    TRUTH_MEAN,
    TRUTH_MEAN_REST,
    TRUTH_VARIANCE,
)
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Floats
from fastmetrics._sources.source import Access, InMemory

TRUTH_MOMENTS = (TRUTH_MEAN, TRUTH_MEAN_REST, TRUTH_VARIANCE)
_TRUTH_MOMENTS = Plan(TRUTH_MOMENTS)
_SEARCH_SAMPLE = 1 << 14


class Constant(NamedTuple):
    """A prediction, high + low, for each group and output. One row serves all groups."""

    high: Floats
    low: Floats | None = None  # the digits that float64 lacks


def predict_constants(constants: Sequence[Constant], batch: Batch) -> Batch:
    """The same rows, with each constant as a model."""
    columns = [_as_column(constant, batch) for constant in constants]
    return batch.with_points([Input(column, "the baseline") for column in columns])


def _as_column(constant: Constant, batch: Batch) -> kernels.Column:
    high = np.nan_to_num(constant.high)  # it is NaN where no row counts
    values = high if constant.low is None else as_pairs(high, np.nan_to_num(constant.low))
    if len(values) == 1 or batch.groups is None:
        return constant_column(values[0], batch.n_rows)
    return kernels.Column([[values.take(batch.groups.slots(), axis=0, mode="clip")]])


def _predict_zero(batch: Batch) -> Batch:
    return predict_constants([Constant(np.zeros((1, batch.n_outputs)))], batch)


def truth_mean() -> Reducer[Constant]:
    states = yield from applied_to(_predict_zero, reduce_moments(_TRUTH_MOMENTS))
    return mean_from(Measured.of(_TRUTH_MOMENTS, states))


def mean_from(measured: Measured) -> Constant:
    """The mean of the truth, from TRUTH_MOMENTS."""
    return mean_from_moments(*(measured.values[statistic][:, 0] for statistic in TRUTH_MOMENTS))


def mean_from_moments(mean: Floats, rest: Floats, variance: Floats) -> Constant:
    # Leaving the rest out adds only its square to the variance, and is much quicker to score.
    with np.errstate(under="ignore", over="ignore"):
        return Constant(mean, np.where(rest * rest <= 1e-15 * variance, 0.0, rest))


def truth_quantile(
    level: float, access: Access, origin: Floats | None = None
) -> Reducer[QuantileBounds]:
    """Of the truth minus `origin`, which is groups by outputs."""
    centred = _predict_zero if origin is None else partial(predict_constants, [Constant(origin)])
    return applied_to(centred, error_quantiles(np.array([level]), False, access))


def loss_of_constant(loss: Definition, constant: Constant) -> Reducer[Floats]:
    """Groups by outputs. It is NaN where the constant is outside the loss's domain."""
    plan = Plan((*loss.statistics, *(MINIMA if loss.domain else ())), lenient=True)
    states = yield from applied_to(partial(predict_constants, [constant]), reduce_moments(plan))
    return Measured.of(plan, states).score(loss)[:, 0]


def loss_of_best_constant(loss: Definition, access: Access) -> Reducer[Floats]:
    """Groups by outputs, from about three passes. A search takes one group and one output."""
    if loss.best_constant == "search":
        return np.array([[(yield from _search(loss))]])
    if loss.best_constant == "mean":
        return (yield from loss_of_constant(loss, (yield from truth_mean())))
    quantile = (yield from truth_quantile(loss.best_constant, access)).lower[:, 0, :, 0]
    least, has_long_doubles = yield from both(
        loss_of_constant(loss, Constant(quantile)), read(_has_long_doubles, operator.or_)
    )
    may_be_rounded = has_long_doubles | (abs(quantile) >= EXACT_INTEGERS)
    if not (may_be_rounded & (least < abs(quantile) * 2.0**-8)).any():
        return least
    # So far from 0, the digits of the quantile beyond float64 would show.
    rest = (yield from truth_quantile(loss.best_constant, access, quantile)).lower[:, 0, :, 0]
    return (yield from loss_of_constant(loss, Constant(quantile, rest)))


def _has_long_doubles(batch: Batch) -> bool:
    return batch.truth.column.has_long_doubles


def _search(loss: Definition) -> Reducer[float]:
    """Try many values of the truth on a sample, close in on the best, and refine it on all rows."""
    sample = yield from take_sample(_SEARCH_SAMPLE)
    if not len(sample.y_true):
        return np.nan
    ordered = np.sort(sample.y_true)
    candidates = np.append(ordered[:: max(len(ordered) // 512, 1)], [0, ordered[-1]])
    truth = Input(kernels.Column([[sample.y_true]]), "y_true")
    weights = Input(kernels.Column([[sample.weights]]), "sample_weight")
    rows = InMemory(Batch.of_pair(truth, truth, weights))
    constant, score = run(rows, _close_in(loss, candidates, n_rounds=14))
    if sample.n_represented <= len(ordered):
        return score
    places = np.searchsorted(ordered, constant) + np.arange(-8, 9) * (len(ordered) // 200)
    candidates = np.append(ordered.take(places, mode="clip"), [0, constant])
    _, score = yield from _close_in(loss, candidates, n_rounds=2)
    return score


def _close_in(loss: Definition, candidates: Floats, n_rounds: int) -> Reducer[tuple[float, float]]:
    """The best constant and its score. Each round is a pass, with the candidates as its outputs."""
    for _ in range(n_rounds):
        candidates = np.unique(candidates)
        (scores,) = yield from loss_of_constant(loss, Constant(candidates[None]))
        badness = np.nan_to_num(loss.badness(scores), nan=np.inf, posinf=np.inf)
        best = int(badness.argmin())
        constant, score = float(candidates[best]), float(scores[best])
        around = slice(max(best - 1, 0), best + 2)
        candidates = _between(candidates[around], badness[around], constant)
    return constant, score


def _between(points: Floats, badness: Floats, best: float) -> Floats:
    """Even steps to either side of the best, and the lowest point of a parabola through three."""
    even = np.append(np.linspace(points[0], best, 9), np.linspace(best, points[-1], 9))
    if len(points) < 3:
        return even
    with np.errstate(all="ignore"):
        slopes, middles = np.diff(badness) / np.diff(points), points[:-1] / 2 + points[1:] / 2
        vertex = middles[0] - slopes[0] * (middles[1] - middles[0]) / (slopes[1] - slopes[0])
    return np.append(even, vertex) if points[0] < vertex < points[-1] else even
