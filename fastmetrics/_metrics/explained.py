"""Scores of the form 1 - the model's loss / the best constant's loss."""

import math
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fastmetrics._data.batch import Source, may_be_rounded, predict_constant
from fastmetrics._data.parameters import check_power, check_share, invalid
from fastmetrics._engine import catalogue
from fastmetrics._engine.arithmetic import any_of, where
from fastmetrics._engine.catalogue import TRUTH_VARIANCE, Metric, explained_share
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.statistics import N_ROWS, Statistic, Variable, centre, centre_rest
from fastmetrics._metrics.scoring import (
    OUTPUT_MODES,
    check_multioutput,
    combine,
    measure,
    measure_quantiles,
    open_single_output,
)
from fastmetrics._runtime.errors import warn_undefined
from fastmetrics._runtime.typing import ArrayLike, Floats, Value
from fastmetrics._sources.arguments import open_arrays

VARIANCE_MODES = (*OUTPUT_MODES, "variance_weighted")
_TRUTH_MOMENTS = (centre(Variable.TRUTH), centre_rest(Variable.TRUTH), TRUTH_VARIANCE)


@lru_cache
def _counting_plan(metric: Metric, *before: Statistic) -> Plan:
    return Plan((N_ROWS, *before, *metric.needs), metric.plan.domains)


R2_PLAN = _counting_plan(catalogue.R2)


def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike | None = "uniform_average",
    force_finite: bool = True,
) -> float | Floats:
    """R²: 1 - mean(e²) / var(y_true). NaN, with a warning, if fewer than two rows count.

    A constant target scores 1 if it is predicted perfectly and 0 otherwise; without
    `force_finite`, NaN and -inf.

    >>> fm.r2_score([200, 150, 300, 250, 100], [210, 140, 280, 270, 130])
    0.924
    """
    if multioutput is None:
        multioutput = "uniform_average"
    _check_options("r2_score", multioutput, force_finite)
    n_rows, mse, variance = measure(R2_PLAN, y_true, y_pred, sample_weight)
    if _is_too_few(n_rows, "R^2"):
        return math.nan
    return combine(explained(mse, variance, force_finite), multioutput, variance)


def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
    force_finite: bool = True,
) -> float | Floats:
    """1 - var(e) / var(y_true): R², forgiving a constant bias. See `r2_score` for `force_finite`.

    >>> fm.explained_variance_score([1, 2, 3, 4], [11, 12, 13, 14])
    1.0
    """
    _check_options("explained_variance_score", multioutput, force_finite)
    rest, variance = measure(catalogue.EXPLAINED_VARIANCE.plan, y_true, y_pred, sample_weight)
    return combine(explained(rest, variance, force_finite), multioutput, variance)


def d2_tweedie_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None, power: float = 0
) -> float:
    """1 - Tweedie deviance / that of predicting the mean. A constant target scores as in R².

    >>> fm.d2_tweedie_score([1, 2, 4, 8], [2, 2, 3, 5], power=1)
    0.6744...
    """
    power = check_power("d2_tweedie_score", power)
    metric = catalogue.tweedie(power)
    source = open_single_output("d2_tweedie_score", y_true, y_pred, sample_weight)
    n_rows, mean, rest, variance, deviance = _counting_plan(metric, *_TRUTH_MOMENTS).measure(source)
    if _is_too_few(n_rows, "D^2"):
        return math.nan
    if power == 0 or variance == 0:
        return float(explained(deviance, variance))
    if mean <= 0:
        raise ValueError(
            f"D^2 with power={power:.15g} compares with predicting the mean of y_true, "
            f"which must be positive but is {mean:g}."
        )
    # Rounding the mean adds only the square of `rest` to the variance around it.
    rest = rest if rest * rest > 1e-15 * variance else 0.0
    return float(explained(deviance, _loss_of_constant(metric, source, mean, rest)))


def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    alpha: float = 0.5,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """1 - pinball loss / that of predicting the exact `alpha` quantile of y_true.

    >>> fm.d2_pinball_score([1, 2, 4, 8], [2, 2, 3, 5], alpha=0.9)
    -1.1764...
    """
    alpha = check_share("d2_pinball_score", "alpha", alpha)
    check_multioutput("d2_pinball_score", multioutput)
    metric = catalogue.pinball(alpha)
    source, n_outputs = open_arrays(y_true, y_pred, sample_weight)
    n_rows, *sides = _counting_plan(metric).measure(source)
    if _is_too_few(n_rows, "D^2"):
        return math.nan
    quantile = truth_quantile(source, np.zeros(n_outputs), alpha)
    least = _loss_of_constant(metric, source, quantile)
    if any_of(least < abs(quantile) * 2.0**-8) and may_be_rounded(source, quantile):
        # So far from 0, the digits of the quantile beyond float64 would show.
        rest = truth_quantile(source, quantile, alpha)
        least = _loss_of_constant(metric, source, quantile, rest) if rest.any() else least
    return combine(explained(metric.finalise(*sides), least), multioutput)


def d2_absolute_error_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """1 - MAE / that of predicting the exact median of y_true.

    >>> fm.d2_absolute_error_score([1, 2, 4, 8], [2, 2, 3, 5])
    0.4444...
    """
    check_multioutput("d2_absolute_error_score", multioutput)
    return d2_pinball_score(y_true, y_pred, sample_weight=sample_weight, multioutput=multioutput)


def explained(unexplained: Value, total: Value, force_finite: bool = True) -> Value:
    share = explained_share(unexplained, total)
    if force_finite:
        return where(total == 0, where(unexplained == 0, 1.0, 0.0), share)
    return share


def truth_quantile(source: Source, origin: Floats, level: float) -> Floats:
    """For each output, a value of y_true - origin that minimises the pinball loss."""
    centred = source.map(partial(predict_constant, high=origin))
    return measure_quantiles(centred, len(origin), np.array([level]), absolute=False)[:, 0, 0]


def _loss_of_constant(metric: Metric, source: Source, high: Value, low: Value = 0.0) -> Value:
    constant = partial(predict_constant, high=np.atleast_1d(high), low=np.atleast_1d(low))
    return metric.finalise(*metric.plan.measure(source.map(constant)))


def _check_options(function: str, multioutput: Any, force_finite: object) -> None:
    check_multioutput(function, multioutput, VARIANCE_MODES)
    if force_finite is not True and not isinstance(force_finite, bool | np.bool_):
        expected = "an instance of 'bool' or an instance of 'numpy.bool'"
        raise invalid(function, "force_finite", expected, force_finite)


def _is_too_few(n_rows: Value, score: str) -> bool:
    if (n_rows if type(n_rows) is float else n_rows[0]) >= 2:
        return False
    warn_undefined(f"{score} score is not well-defined with less than two samples.")
    return True
