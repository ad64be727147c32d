"""Scores of prediction intervals, quantile forecasts, ensembles and normal distributions."""

from functools import lru_cache

import numpy as np

from fastmetrics._data.parameters import check_flag, check_share
from fastmetrics._data.predictions import Distribution, Interval, Quantiles, kind_of
from fastmetrics._engine.crossing import CROSSED_ROWS, check_crossing
from fastmetrics._engine.definition import Definition
from fastmetrics._metrics import uncertainty
from fastmetrics._metrics.scoring import check_multioutput, combine, measure_source
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.statistics import N_ROWS
from fastmetrics._runtime.typing import ArrayLike, Floats, Value
from fastmetrics._sources.arguments import open_plain


def crps(
    y_true: ArrayLike,
    prediction: Distribution,
    *,
    fair: bool = False,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The continuous ranked probability score of an `Ensemble`, a `Normal` or `Quantiles`.

    For M members x, it is mean(|x - y|) - sum(|xi - xj|) / (2 M²). The `fair` score divides by
    2 M (M - 1) instead, and so does not favour larger ensembles.

    >>> fm.crps([2], fm.Ensemble([[1, 3, 6]]))
    0.8888...
    >>> fm.crps([2], fm.Normal([3], [2]))
    0.6628...
    """
    name = "crps_fair" if check_flag("crps", "fair", fair) else "crps"
    checked = check_multioutput("crps", multioutput, y_true)
    metric = uncertainty.DEFINITIONS[name]
    uncertainty.check_kinds({name: metric}, (kind_of(prediction),))
    return combine(_score(metric, y_true, prediction, sample_weight), checked)


def interval_coverage(
    y_true: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The share of rows with lower <= y_true <= upper. A bound may be infinite.

    >>> fm.interval_coverage([1, 2, 3, 4], [1, 1, 1, 1], [3, 3, 3, 3])
    0.75
    """
    checked = check_multioutput("interval_coverage", multioutput, y_true)
    interval = Interval(lower, upper)  # Its level makes no difference to what it covers.
    metric = uncertainty.coverage(interval.level)
    return combine(_score(metric, y_true, interval, sample_weight, "lower", "upper"), checked)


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
    checked = check_multioutput("mean_interval_score", multioutput, y_true)
    metric, interval = uncertainty.interval_score(level), Interval(lower, upper, level)
    return combine(_score(metric, y_true, interval, sample_weight, "lower", "upper"), checked)


def quantile_crps(
    y_true: ArrayLike, y_quantiles: ArrayLike, *, levels: ArrayLike, sample_weight: ArrayLike = None
) -> float:
    """The CRPS as 2 × the mean pinball loss over `levels`, one for each column of `y_quantiles`.

    >>> fm.quantile_crps([1, 2, 3, 4], [[1, 2, 3]] * 4, levels=[0.1, 0.5, 0.9])
    0.6333...
    """
    quantiles = Quantiles(y_quantiles, levels)
    scores = _score(uncertainty.CRPS, y_true, quantiles, sample_weight, "y_quantiles")
    return float(combine(scores, "uniform_average"))


def _score(
    metric: Definition, y_true: ArrayLike, prediction: Distribution, weights: ArrayLike, *names: str
) -> Value:
    """`names` are those of the arguments that the prediction was made of."""
    inputs, kind = prediction.inputs(), prediction.kind
    names = names or tuple(f"the {role.value} of the prediction" for role in inputs)
    named = dict(zip(inputs, zip(names, inputs.values(), strict=True), strict=True))
    source = open_plain(y_true, named, weights, kind=kind)
    *needs, n_crossed, n_rows = measure_source(_plan_with_crossing(metric), source)
    check_crossing(float(np.sum(n_crossed)), float(np.sum(n_rows)))
    return metric.finish(*needs)


@lru_cache
def _plan_with_crossing(metric: Definition) -> Plan:
    return Plan([*metric.statistics, CROSSED_ROWS, N_ROWS])
