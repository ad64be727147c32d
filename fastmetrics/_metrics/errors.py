"""Errors in the target's own units, and losses made of them.

Throughout, e = y_true - y_pred, and means are weighted by `sample_weight`.
"""

from fastmetrics._data.parameters import check_positive, check_share
from fastmetrics._metrics import catalogue
from fastmetrics._metrics.scoring import score, score_single_output
from fastmetrics._runtime.typing import ArrayLike, Floats


def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The mean absolute error (MAE): `mean(|e|)`.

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
    """The mean squared error (MSE): `mean(e²)`.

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
    """The root mean squared error (RMSE): `sqrt(mean(e²))`.

    With several outputs, the root is taken for each one before they are averaged.

    >>> fm.root_mean_squared_error([1, 2, 3, 4], [2, 2, 2, 8])
    2.1213...
    """
    return score(
        "root_mean_squared_error", catalogue.RMSE, y_true, y_pred, sample_weight, multioutput
    )


def max_error(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The largest absolute error of one output: `max(|e|)`.

    >>> fm.max_error([1, 2, 3, 4], [2, 2, 2, 8])
    4.0
    """
    return score_single_output("max_error", catalogue.MAX_ERROR, y_true, y_pred, None)


def mean_huber_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    delta: float = 1.0,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The mean Huber loss: `e² / 2` where `|e| <= delta`, and else `delta (|e| - delta / 2)`.

    Args:
        delta: The positive size of error at which the loss turns from quadratic to linear.

    >>> fm.mean_huber_loss([1, 2, 3, 4], [2, 2, 2, 8], delta=2)
    1.75
    """
    metric = catalogue.huber(check_positive("mean_huber_loss", "delta", delta))
    return score("mean_huber_loss", metric, y_true, y_pred, sample_weight, multioutput)


def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    alpha: float = 0.5,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The loss of a predicted quantile: `mean(max(alpha e, (alpha - 1) e))`.

    Args:
        alpha: The level of the quantile that `y_pred` predicts, from 0 to 1.

    >>> fm.mean_pinball_loss([1, 2, 3, 4], [2, 2, 2, 8], alpha=0.75)
    0.5
    """
    metric = catalogue.pinball(check_share("mean_pinball_loss", "alpha", alpha))
    return score("mean_pinball_loss", metric, y_true, y_pred, sample_weight, multioutput)
