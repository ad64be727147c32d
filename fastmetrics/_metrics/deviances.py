"""The deviances of the Tweedie family. e = y_true - y_pred."""

from fastmetrics._data.parameters import check_power
from fastmetrics._metrics import catalogue
from fastmetrics._metrics.scoring import score_single_output
from fastmetrics._runtime.typing import ArrayLike


def mean_tweedie_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None, power: float = 0
) -> float:
    """The Tweedie deviance of one output.

    For the truth y, the prediction p and the power k, it is
    `2 mean(y^(2-k) / ((1-k)(2-k)) - y p^(1-k) / (1-k) + p^(2-k) / (2-k))`.

    Unless the power is 0, p must be positive. From power 1, y must not be negative, and from power
    2 it must be positive. Below power 0, a negative y drops the first term.

    Args:
        power: At 0, 1 and 2, the score is the MSE, the Poisson deviance and the gamma deviance. The
            power may not lie strictly between 0 and 1.

    >>> fm.mean_tweedie_deviance([1, 2, 3, 4], [2, 2, 2, 8], power=1.5)
    0.4353...
    """
    metric = catalogue.tweedie(check_power("mean_tweedie_deviance", power))
    return score_single_output("mean_tweedie_deviance", metric, y_true, y_pred, sample_weight)


def mean_poisson_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None
) -> float:
    """The Poisson deviance, for counts: `2 mean(y_true log(y_true / y_pred) - e)`.

    It takes one output. `y_true` must not be negative, and `y_pred` must be positive.

    >>> fm.mean_poisson_deviance([1, 2, 3, 4], [2, 2, 2, 8])
    0.8753...
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1.0)


def mean_gamma_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None
) -> float:
    """The gamma deviance, for amounts: `2 mean(e / y_pred - log(y_true / y_pred))`.

    It takes one output. `y_true` and `y_pred` must be positive.

    >>> fm.mean_gamma_deviance([1, 2, 3, 4], [2, 2, 2, 8])
    0.2404...
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2.0)
