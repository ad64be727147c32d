"""Scores of prediction intervals and of quantile forecasts."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._data.batch import Batch, Names, Source
from fastmetrics._data.columns import quick_rows
from fastmetrics._data.parameters import check_share, check_shares
from fastmetrics._engine import catalogue
from fastmetrics._engine.arithmetic import any_of, average, where
from fastmetrics._engine.catalogue import OVER, UNDER
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.statistics import Term, Variable, mean, smallest
from fastmetrics._metrics.scoring import check_multioutput, combine
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import ArrayLike, Floats, Value
from fastmetrics._sources.arguments import open_arrays

# An interval is three pairs of columns, each read as (truth, prediction).
_PAIRS = {
    ("y_true", "lower"): Plan([mean(Term.TRUTH_AT_LEAST), OVER]),
    ("y_true", "upper"): Plan([mean(Term.TRUTH_ABOVE), UNDER]),
    ("upper", "lower"): Plan([UNDER, smallest(Variable.RESIDUAL)]),
}


def interval_coverage(
    y_true: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The share of rows with lower <= y_true <= upper. Crossed bounds are an error.

    >>> fm.interval_coverage([1, 2, 3, 4], [1, 1, 1, 1], [3, 3, 3, 3])
    0.75
    """
    check_multioutput("interval_coverage", multioutput)
    return combine(_score_arrays(y_true, lower, upper, sample_weight, 0.0)[0], multioutput)


def mean_interval_score(
    y_true: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    level: float,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """Winkler's score of a `level` interval: mean(width + 2 / (1 - level) × distance outside).

    >>> fm.mean_interval_score([1, 2, 3, 4], [1, 1, 1, 1], [3, 3, 3, 3], level=0.75)
    4.0
    """
    level = check_share("mean_interval_score", "level", level, closed=False)
    check_multioutput("mean_interval_score", multioutput)
    return combine(_score_arrays(y_true, lower, upper, sample_weight, level)[1], multioutput)


def quantile_crps(
    y_true: ArrayLike, y_quantiles: ArrayLike, *, levels: ArrayLike, sample_weight: ArrayLike = None
) -> float:
    """The CRPS as 2 × the mean pinball loss over `levels`, one for each column of `y_quantiles`.

    >>> fm.quantile_crps([1, 2, 3, 4], [[1, 2, 3]] * 4, levels=[0.1, 0.5, 0.9])
    0.6333...
    """
    alphas = check_shares("quantile_crps", "levels", levels)
    names = Names(y_pred="y_quantiles")
    source, n_columns = open_arrays(y_true, y_quantiles, sample_weight, names, shared_truth=True)
    if n_columns != len(alphas):
        raise ValueError(f"y_quantiles has {n_columns} column(s) for {len(alphas)} level(s).")
    losses = catalogue.pinball_loss(alphas, *catalogue.pinball(0.5).plan.measure(source))
    return float(_within_range(2 * float(average(losses))))


def score_interval(
    open_pair: Callable[[str, str], Source], measure: Callable[[Plan, str, str], Any], level: float
) -> tuple[Value, Value]:
    """Coverage and interval score. Both callables take two of "y_true", "lower" and "upper"."""
    (reached, below), (passed, above), (width, narrowest) = (
        measure(plan, *pair) for pair, plan in _PAIRS.items()
    )
    if any_of(narrowest < 0):
        row = open_pair("upper", "lower").fold(partial(Batch.find, is_wrong=np.less), _first)
        raise ValueError(f"The bounds cross: lower is above upper at {row}. Swap or mend them.")
    with np.errstate(over="ignore"):
        score = width + 2 / (1 - level) * (below + above)
    return where(reached > passed, reached - passed, 0 * passed), _within_range(score)


def _first(found: str | None, later: str | None) -> str | None:
    return found or later


def _within_range(score: Value) -> Value:
    if any_of(score == math.inf):
        raise out_of_range()
    return score


def _score_arrays(
    y_true: ArrayLike, lower: ArrayLike, upper: ArrayLike, weights: ArrayLike, level: float
) -> tuple[Value, Value]:
    arrays = {"y_true": y_true, "lower": lower, "upper": upper}

    def open_pair(a: str, b: str) -> Source:
        return open_arrays(arrays[a], arrays[b], weights, Names(a, b))[0]

    def measure(plan: Plan, a: str, b: str) -> list[Value]:
        rows = quick_rows(arrays[a], arrays[b], weights)
        return plan.try_measure(rows) or plan.measure(open_pair(a, b))

    return score_interval(open_pair, measure, level)
