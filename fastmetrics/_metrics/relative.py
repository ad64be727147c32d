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


def weighted_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """WAPE: sum(|e|) / sum(|y_true|). If all targets are 0, inf; NaN if they are also met.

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
    """sMAPE, from 0 to 2: mean(2 |e| / (|y_true| + |y_pred|)). A row of 0 / 0 counts as 0.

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


def normalized_root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalization: str,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """RMSE divided by the "mean" (its absolute value), "range" or "std" (ddof 0) of y_true.

    x / 0 is inf and 0 / 0 is NaN.

    >>> fm.normalized_root_mean_squared_error([1, 2, 3, 4], [2, 2, 2, 8], normalization="range")
    0.7071...
    """
    function = "normalized_root_mean_squared_error"
    check_option(function, "normalization", normalization, catalogue.NORMALIZED_RMSE)
    metric = catalogue.NORMALIZED_RMSE[normalization]
    return score(function, metric, y_true, y_pred, sample_weight, multioutput)
