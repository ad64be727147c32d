"""scikit-learn's errors, losses and deviances.

Throughout, e = y_true - y_pred, and means and medians are weighted by `sample_weight`.
"""

import numpy as np

from fastmetrics._data.parameters import check_power, check_share
from fastmetrics._engine import catalogue
from fastmetrics._engine.selection import midpoint
from fastmetrics._metrics.scoring import (
    check_multioutput,
    combine,
    measure_quantiles,
    score,
    score_single_output,
)
from fastmetrics._runtime.typing import ArrayLike, Floats
from fastmetrics._sources.arguments import open_arrays

_HALF = np.array([0.5])


def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """MAE: mean(|e|).

    >>> fm.mean_absolute_error([1, 2, 3, 4], [2, 2, 2, 8])
    1.5
    """
    return score("mean_absolute_error", catalogue.MAE, y_true, y_pred, sample_weight, multioutput)


def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """MSE: mean(e²).

    >>> fm.mean_squared_error([1, 2, 3, 4], [2, 2, 2, 8])
    4.5
    """
    return score("mean_squared_error", catalogue.MSE, y_true, y_pred, sample_weight, multioutput)


def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """RMSE: sqrt(mean(e²)), for each output before they are averaged.

    >>> fm.root_mean_squared_error([1, 2, 3, 4], [2, 2, 2, 8])
    2.1213...
    """
    return score(
        "root_mean_squared_error", catalogue.RMSE, y_true, y_pred, sample_weight, multioutput
    )


def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """MAPE as a fraction: mean(|e| / max(|y_true|, 2.2e-16)).

    As in scikit-learn, a missed zero target gives a huge finite number; `evaluate` gives inf.

    >>> fm.mean_absolute_percentage_error([1, 2, 3, 4], [2, 2, 2, 8])
    0.5833...
    """
    return score(
        "mean_absolute_percentage_error",
        catalogue.GUARDED_MAPE,
        y_true,
        y_pred,
        sample_weight,
        multioutput,
    )


def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """MSLE: mean((log(1 + y_true) - log(1 + y_pred))²), for values above -1.

    >>> fm.mean_squared_log_error([1, 2, 3, 4], [2, 2, 2, 8])
    0.1481...
    """
    return score(
        "mean_squared_log_error", catalogue.MSLE, y_true, y_pred, sample_weight, multioutput
    )


def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """RMSLE: sqrt(mean((log(1 + y_true) - log(1 + y_pred))²)), for values above -1.

    >>> fm.root_mean_squared_log_error([1, 2, 3, 4], [2, 2, 2, 8])
    0.3849...
    """
    return score(
        "root_mean_squared_log_error", catalogue.RMSLE, y_true, y_pred, sample_weight, multioutput
    )


def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    alpha: float = 0.5,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The loss of a forecast of the `alpha` quantile: mean(max(alpha e, (alpha - 1) e)).

    >>> fm.mean_pinball_loss([1, 2, 3, 4], [2, 2, 2, 8], alpha=0.75)
    0.5
    """
    metric = catalogue.pinball(check_share("mean_pinball_loss", "alpha", alpha))
    return score("mean_pinball_loss", metric, y_true, y_pred, sample_weight, multioutput)


def median_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: str | ArrayLike = "uniform_average",
    sample_weight: ArrayLike = None,
) -> float | Floats:
    """MedAE: median(|e|), exactly.

    >>> fm.median_absolute_error([1, 2, 3, 4], [2, 2, 2, 8])
    1.0
    """
    check_multioutput("median_absolute_error", multioutput)
    found = measure_quantiles(*open_arrays(y_true, y_pred, sample_weight), _HALF, absolute=True)
    return combine(midpoint(found)[:, 0], multioutput)


def max_error(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The worst miss: max(|e|).

    >>> fm.max_error([1, 2, 3, 4], [2, 2, 2, 8])
    4.0
    """
    return score_single_output("max_error", catalogue.MAX_ERROR, y_true, y_pred, None)


def mean_tweedie_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None, power: float = 0
) -> float:
    """2 mean(y^(2-k) / ((1-k)(2-k)) - y p^(1-k) / (1-k) + p^(2-k) / (2-k)), at k = `power`.

    Powers 0, 1 and 2 are the squared error and the Poisson and gamma deviances; there is none
    between 0 and 1. Unless the power is 0, p must be positive. From power 1, y must not be
    negative, and from power 2 it must be positive; below 0, a negative y drops the first term.

    >>> fm.mean_tweedie_deviance([1, 2, 3, 4], [2, 2, 2, 8], power=1.5)
    0.4353...
    """
    metric = catalogue.tweedie(check_power("mean_tweedie_deviance", power))
    return score_single_output("mean_tweedie_deviance", metric, y_true, y_pred, sample_weight)


def mean_poisson_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None
) -> float:
    """For counts: 2 mean(y_true log(y_true / y_pred) - e), with y_true >= 0 and y_pred > 0.

    >>> fm.mean_poisson_deviance([1, 2, 3, 4], [2, 2, 2, 8])
    0.8753...
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1.0)


def mean_gamma_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None
) -> float:
    """For positive amounts: 2 mean(e / y_pred - log(y_true / y_pred)).

    >>> fm.mean_gamma_deviance([1, 2, 3, 4], [2, 2, 2, 8])
    0.2404...
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2.0)
