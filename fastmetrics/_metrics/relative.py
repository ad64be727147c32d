"""Errors relative to the size of the truth. e = y_true - y_pred."""

from fastmetrics._data.parameters import (
    check_option,
)
from fastmetrics._metrics import catalogue
from fastmetrics._metrics.scoring import (
    score,
)
from fastmetrics._runtime.typing import ArrayLike, Floats


def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The MAPE, as a fraction: `mean(|e| / max(|y_true|, 2.2e-16))`.

    As in scikit-learn, missing a target of zero gives a huge finite number. `evaluate` gives
    infinity instead.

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


def weighted_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The WAPE, as a fraction: `sum(|e|) / sum(|y_true|)`.

    If all targets are 0, it is infinite, or NaN if all predictions are 0 too.

    >>> fm.weighted_absolute_percentage_error([1, 2, 3, 4], [2, 2, 2, 8])
    0.6
    """
    return score(
        "weighted_absolute_percentage_error",
        catalogue.WAPE,
        y_true,
        y_pred,
        sample_weight,
        multioutput,
    )


def symmetric_mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The sMAPE, from 0 to 2: `mean(2 |e| / (|y_true| + |y_pred|))`.

    A row whose truth and prediction are both 0 counts as 0.

    >>> fm.symmetric_mean_absolute_percentage_error([1, 2, 3, 4], [2, 2, 2, 8])
    0.4333...
    """
    return score(
        "symmetric_mean_absolute_percentage_error",
        catalogue.SMAPE,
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
    """The MSLE, for values above -1: `mean((log(1 + y_true) - log(1 + y_pred))²)`.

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
    """The RMSLE, for values above -1: `sqrt(mean((log(1 + y_true) - log(1 + y_pred))²))`.

    >>> fm.root_mean_squared_log_error([1, 2, 3, 4], [2, 2, 2, 8])
    0.3849...
    """
    return score(
        "root_mean_squared_log_error", catalogue.RMSLE, y_true, y_pred, sample_weight, multioutput
    )


def normalized_root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalization: str,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The RMSE divided by a measure of the size of `y_true`.

    If that measure is 0, the score is infinite, or NaN if the RMSE is 0 too.

    Args:
        normalization: The measure: "mean" (its absolute value), "range" or "std" (with ddof 0).

    >>> fm.normalized_root_mean_squared_error([1, 2, 3, 4], [2, 2, 2, 8], normalization="range")
    0.7071...
    """
    function = "normalized_root_mean_squared_error"
    check_option(function, "normalization", normalization, catalogue.NORMALIZED_RMSE)
    metric = catalogue.NORMALIZED_RMSE[normalization]
    return score(function, metric, y_true, y_pred, sample_weight, multioutput)
