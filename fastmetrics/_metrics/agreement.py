"""How well predictions agree with the truth: in their mean, and in how they vary with it."""

from fastmetrics._metrics import catalogue
from fastmetrics._metrics.scoring import score
from fastmetrics._runtime.typing import ArrayLike, Floats


def mean_bias_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The bias, `mean(y_pred - y_true)`, which is positive if the predictions are too high.

    >>> fm.mean_bias_error([1, 2, 3, 4], [2, 2, 2, 8])
    1.0
    """
    return score("mean_bias_error", catalogue.BIAS, y_true, y_pred, sample_weight, multioutput)


def pearson_correlation(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """Pearson's correlation: `cov(y_true, y_pred) / (std(y_true) std(y_pred))`.

    It is NaN if either input is constant.

    >>> fm.pearson_correlation([1, 2, 3, 4], [2, 2, 2, 8])
    0.7745...
    """
    return score(
        "pearson_correlation", catalogue.PEARSON, y_true, y_pred, sample_weight, multioutput
    )


def concordance_correlation(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """Lin's concordance correlation, which is 1 only if the predictions equal the truth.

    It is `2 cov(y_true, y_pred) / (var(y_true) + var(y_pred) + mean(e)²)`, with ddof 0.

    >>> fm.concordance_correlation([1, 2, 3, 4], [2, 2, 2, 8])
    0.5
    """
    return score(
        "concordance_correlation", catalogue.CONCORDANCE, y_true, y_pred, sample_weight, multioutput
    )
