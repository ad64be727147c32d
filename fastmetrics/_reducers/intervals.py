"""The row scores of prediction intervals, from sweeps over the truth and the bounds in pairs."""

from dataclasses import dataclass, replace

import numpy as np

from fastmetrics._data.bad_values import find_first
from fastmetrics._data.batch import Batch, Prediction, one_model
from fastmetrics._data.inputs import Input
from fastmetrics._data.roles import Role
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.row_scores import totals
from fastmetrics._reducers.statistics import Term, mean, mean_score
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Floats

_FROM_LOWER = Plan([mean(Term.TRUTH_AT_LEAST), mean(Term.OVER)])
_FROM_UPPER = Plan([mean(Term.TRUTH_ABOVE), mean(Term.UNDER)])
_BETWEEN = Plan([mean(Term.UNDER), mean(Term.OVER)])


@dataclass(frozen=True)
class IntervalScores:
    """Whether a row is covered, its width, its distance outside, and whether it is unbounded."""

    name = "interval"

    def sums(self, batch: Batch, has_gaps: bool, lenient: bool) -> Floats:
        models = [one_model(index, batch) for index in range(batch.n_models)]
        return np.concatenate([_sum_interval(model) for model in models], axis=1)


COVERED, WIDTH, DISTANCE_OUTSIDE, UNBOUNDED = (mean_score(IntervalScores(), i) for i in range(4))


def _sum_interval(batch: Batch) -> Floats:
    (bounds,) = batch.models
    try:
        return _sum_bounded(batch, bounds[Role.LOWER], bounds[Role.UPPER])
    except ValueError:
        lower, upper, unbounded = _with_finite_bounds(batch, bounds)
        if not unbounded.any():
            raise
    sums = _sum_bounded(batch, lower, upper)
    zero = _as_input(np.zeros_like(unbounded), lower)
    sums[..., -1], _ = totals(_BETWEEN, _pair(batch, _as_input(unbounded, lower), zero))
    return sums


def _sum_bounded(batch: Batch, lower: Input, upper: Input) -> Floats:
    reached, below = totals(_FROM_LOWER, _pair(batch, batch.truth, lower))
    passed, above = totals(_FROM_UPPER, _pair(batch, batch.truth, upper))
    width, crossed = totals(_BETWEEN, _pair(batch, upper, lower))
    if crossed.any() and (found := find_first(np.less, upper, lower, batch.counted)):
        row, _ = found
        raise ValueError(
            f"The bounds cross: {lower.name} is above {upper.name} at {batch.locate(row)}. "
            "Swap or mend them."
        )
    with np.errstate(over="ignore"):
        return np.stack([reached - passed, width, below + above, np.zeros_like(width)], axis=-1)


def _pair(batch: Batch, first: Input, second: Input) -> Batch:
    return replace(batch, truth=first, models=({Role.POINT: second},))


def _with_finite_bounds(batch: Batch, bounds: Prediction) -> tuple[Input, Input, Floats]:
    """Each infinite bound moved to just beyond the truth, and a 1 for each row that had one."""
    lower, upper = bounds[Role.LOWER], bounds[Role.UPPER]
    y, low, high = (own.column.read(0, batch.n_rows) for own in (batch.truth, lower, upper))
    has_no_lower, has_no_upper = low == -np.inf, high == np.inf
    # `where` keeps a missing truth from making a bound look missing.
    y = np.where(np.isnan(y), 0, y)
    low = np.where(has_no_lower, np.nextafter(np.fmin(y, high), -np.inf), low)
    high = np.where(has_no_upper, np.nextafter(np.fmax(y, low), np.inf), high)
    return _as_input(low, lower), _as_input(high, upper), (has_no_lower | has_no_upper) * 1.0


def _as_input(by_output: Floats, like: Input) -> Input:
    return like._replace(column=kernels.Column([[by_output.T]]))
