"""Scores of the form 1 - the model's loss / the best constant's loss."""

import math
from functools import lru_cache

import numpy as np

from fastmetrics._data.parameters import check_flag, check_integer, check_power, check_share
from fastmetrics._engine.arithmetic import where
from fastmetrics._engine.baselines import (
    TRUTH_MOMENTS,
    loss_of_best_constant,
    loss_of_constant,
    mean_from_moments,
)
from fastmetrics._engine.definition import Definition
from fastmetrics._engine.executor import run
from fastmetrics._metrics import catalogue
from fastmetrics._metrics.formulas import adjusted_share, explained_share
from fastmetrics._metrics.scoring import (
    OUTPUT_MODES,
    check_multioutput,
    combine,
    measure_source,
    measure_statistics,
)
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.statistics import N_ROWS
from fastmetrics._runtime.errors import warn_undefined
from fastmetrics._runtime.typing import ArrayLike, Floats, Value
from fastmetrics._sources.opening import open_pair

_VARIANCE_MODES = (*OUTPUT_MODES, "variance_weighted")


@lru_cache
def _counting_plan(metric: Definition, *, with_truth: bool = False) -> Plan:
    before = TRUTH_MOMENTS if with_truth else ()
    return Plan((N_ROWS, *before, *metric.statistics), metric.plan.domains)


_R2_PLAN = _counting_plan(catalogue.R2)


def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike | None = "uniform_average",
    force_finite: bool = True,
) -> float | Floats:
    """The coefficient of determination (R²): `1 - mean(e²) / var(y_true)`.

    It is NaN, with a warning, if fewer than two rows count.

    Args:
        multioutput: How the scores of several outputs are combined: "uniform_average",
            "variance_weighted" (by the variance of each truth), an array of weights, or
            "raw_values" to keep them apart.
        force_finite: If True, a constant target scores 1 if it is predicted perfectly and 0
            otherwise. If False, it scores NaN and -inf.

    >>> fm.r2_score([200, 150, 300, 250, 100], [210, 140, 280, 270, 130])
    0.924
    """
    if multioutput is None:
        multioutput = "uniform_average"
    checked = check_multioutput("r2_score", multioutput, y_true, _VARIANCE_MODES)
    check_flag("r2_score", "force_finite", force_finite)
    n_rows, mse, variance = measure_statistics(_R2_PLAN, y_true, y_pred, sample_weight)
    if _is_too_few(n_rows, "R^2"):
        return math.nan
    return combine(explained(mse, variance, force_finite), checked, variance)


def adjusted_r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    n_features: int,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The adjusted R²: `1 - (1 - R²) (n - 1) / (n - n_features - 1)`.

    Here `n` counts the rows of non-zero weight. The score is NaN if `n <= n_features + 1`. A
    constant target is scored as in `r2_score`.

    Args:
        n_features: The number of features that the model was fitted on, without the intercept.

    >>> fm.adjusted_r2_score([1, 2, 3, 4], [2, 2, 2, 8], n_features=1)
    -4.4
    """
    n_features = check_integer("adjusted_r2_score", "n_features", n_features, 0)
    checked = check_multioutput("adjusted_r2_score", multioutput, y_true, _VARIANCE_MODES)
    n_rows, mse, variance = measure_statistics(_R2_PLAN, y_true, y_pred, sample_weight)
    return combine(adjusted_share(n_features, explained(mse, variance), n_rows), checked, variance)


def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
    force_finite: bool = True,
) -> float | Floats:
    """The explained variance, `1 - var(e) / var(y_true)`, which is R² without the bias.

    Args:
        multioutput: As in `r2_score`, it may be "uniform_average", "variance_weighted", an array of
            weights or "raw_values".
        force_finite: If True, a constant target scores 1 if the errors are constant too, and 0
            otherwise. If False, it scores NaN and -inf.

    >>> fm.explained_variance_score([1, 2, 3, 4], [11, 12, 13, 14])
    1.0
    """
    checked = check_multioutput("explained_variance_score", multioutput, y_true, _VARIANCE_MODES)
    check_flag("explained_variance_score", "force_finite", force_finite)
    rest, variance = measure_statistics(
        catalogue.EXPLAINED_VARIANCE.plan, y_true, y_pred, sample_weight
    )
    return combine(explained(rest, variance, force_finite), checked, variance)


def d2_tweedie_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None, power: float = 0
) -> float:
    """D² of the Tweedie deviance: `1 - deviance / (deviance of predicting the mean of y_true)`.

    It takes one output. A constant target is scored as in `r2_score`.

    Args:
        power: The Tweedie power, as in `mean_tweedie_deviance`. At 0, the score is R².

    >>> fm.d2_tweedie_score([1, 2, 4, 8], [2, 2, 3, 5], power=1)
    0.6744...
    """
    power = check_power("d2_tweedie_score", power)
    metric = catalogue.tweedie(power)
    source = open_pair(y_true, y_pred, sample_weight, single_output="d2_tweedie_score")
    plan = _counting_plan(metric, with_truth=True)
    n_rows, mean, rest, variance, deviance = map(float, measure_source(plan, source))
    if _is_too_few(n_rows, "D^2"):
        return math.nan
    if power == 0 or variance == 0:
        return float(explained(deviance, variance))
    if mean <= 0:
        raise ValueError(
            f"D^2 with power={power:.15g} compares with predicting the mean of y_true, "
            f"which must be positive but is {mean:g}."
        )
    constant = mean_from_moments(*np.reshape([mean, rest, variance], (3, 1, 1)))
    return float(explained(deviance, run(source, loss_of_constant(metric, constant)).item()))


def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    alpha: float = 0.5,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """D² of the pinball loss: `1 - loss / (loss of predicting the alpha quantile of y_true)`.

    Args:
        alpha: The level of the quantile that `y_pred` predicts, from 0 to 1.

    >>> fm.d2_pinball_score([1, 2, 4, 8], [2, 2, 3, 5], alpha=0.9)
    -1.1764...
    """
    alpha = check_share("d2_pinball_score", "alpha", alpha)
    checked = check_multioutput("d2_pinball_score", multioutput, y_true)
    loss, source = catalogue.pinball(alpha), open_pair(y_true, y_pred, sample_weight)
    n_rows, *sides = measure_source(_counting_plan(loss), source)
    if _is_too_few(n_rows, "D^2"):
        return math.nan
    (least,) = run(source, loss_of_best_constant(loss, source.access))
    return combine(explained(loss.finish(*sides), least), checked)


def d2_absolute_error_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """D² of the absolute error: `1 - MAE / (MAE of predicting the median of y_true)`.

    >>> fm.d2_absolute_error_score([1, 2, 4, 8], [2, 2, 3, 5])
    0.4444...
    """
    check_multioutput("d2_absolute_error_score", multioutput, y_true)
    return d2_pinball_score(y_true, y_pred, sample_weight=sample_weight, multioutput=multioutput)


def explained(unexplained: Value, total: Value, force_finite: bool = True) -> Value:
    share = explained_share(unexplained, total)
    if force_finite:
        return where(total == 0, where(unexplained == 0, 1.0, 0.0), share)
    return share


def _is_too_few(n_rows: Value, score: str) -> bool:
    if (n_rows if isinstance(n_rows, float) else n_rows[0]) >= 2:
        return False
    warn_undefined(f"{score} score is not well-defined with less than two samples.")
    return True
