"""Scores of prediction intervals and of quantile forecasts."""

import math

import numpy as np

from fastmetrics._data.parameters import check_share, check_shares
from fastmetrics._data.roles import Role
from fastmetrics._engine.arithmetic import average
from fastmetrics._engine.definition import Definition
from fastmetrics._metrics import catalogue
from fastmetrics._metrics.formulas import pinball_loss
from fastmetrics._metrics.scoring import check_multioutput, combine, measure_source
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import ArrayLike, Floats, Value
from fastmetrics._sources.arguments import open_plain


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
    return combine(_score(catalogue.COVERAGE, y_true, lower, upper, sample_weight), checked)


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
    metric = catalogue.interval_score(level)
    return combine(_score(metric, y_true, lower, upper, sample_weight), checked)


def quantile_crps(
    y_true: ArrayLike, y_quantiles: ArrayLike, *, levels: ArrayLike, sample_weight: ArrayLike = None
) -> float:
    """The CRPS as 2 × the mean pinball loss over `levels`, one for each column of `y_quantiles`.

    >>> fm.quantile_crps([1, 2, 3, 4], [[1, 2, 3]] * 4, levels=[0.1, 0.5, 0.9])
    0.6333...
    """
    alphas = check_shares("quantile_crps", "levels", levels)
    quantiles = {Role.POINT: ("y_quantiles", y_quantiles)}
    source = open_plain(y_true, quantiles, sample_weight, one_truth_for_all_outputs=True)
    under, over = measure_source(catalogue.pinball(0.5).plan, source)
    if np.size(under) != len(alphas):
        raise ValueError(f"y_quantiles has {np.size(under)} column(s) for {len(alphas)} level(s).")
    crps = 2 * float(average(np.asarray(pinball_loss(alphas, under, over))))
    if crps == math.inf:
        raise out_of_range()
    return crps


def _score(
    metric: Definition, y_true: ArrayLike, lower: ArrayLike, upper: ArrayLike, weights: ArrayLike
) -> Value:
    bounds = {Role.LOWER: ("lower", lower), Role.UPPER: ("upper", upper)}
    return metric.finish(*measure_source(metric.plan, open_plain(y_true, bounds, weights)))
