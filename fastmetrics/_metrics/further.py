"""Metrics that scikit-learn lacks, in its style. e = y_true - y_pred."""

import math
from functools import partial

import numpy as np

from fastmetrics._data.batch import predict_constant
from fastmetrics._data.parameters import check_integer, check_option, check_positive, check_shares
from fastmetrics._engine import catalogue
from fastmetrics._engine.arithmetic import any_of, divide, sqrt
from fastmetrics._engine.catalogue import MAX_ERROR, SQUARED, TRUTH_VARIANCE
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.selection import midpoint
from fastmetrics._engine.statistics import Variable, centre, largest, smallest
from fastmetrics._metrics.explained import R2_PLAN, VARIANCE_MODES, explained
from fastmetrics._metrics.scoring import (
    check_multioutput,
    combine,
    measure,
    measure_quantiles,
    score,
)
from fastmetrics._runtime.typing import ArrayLike, Floats
from fastmetrics._sources.arguments import open_arrays

_NORMALIZATIONS = {
    "mean": Plan([SQUARED, centre(Variable.TRUTH)]),
    "range": Plan([SQUARED, smallest(Variable.TRUTH), largest(Variable.TRUTH)]),
    "std": Plan([SQUARED, TRUTH_VARIANCE]),
}


def mean_bias_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """mean(y_pred - y_true): positive for over-prediction.

    >>> fm.mean_bias_error([1, 2, 3, 4], [2, 2, 2, 8])
    1.0
    """
    return score("mean_bias_error", catalogue.BIAS, y_true, y_pred, sample_weight, multioutput)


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


def mean_huber_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    delta: float = 1.0,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """mean(e² / 2 while |e| <= `delta`, else delta (|e| - delta / 2)).

    >>> fm.mean_huber_loss([1, 2, 3, 4], [2, 2, 2, 8], delta=2)
    1.75
    """
    metric = catalogue.huber(check_positive("mean_huber_loss", "delta", delta))
    return score("mean_huber_loss", metric, y_true, y_pred, sample_weight, multioutput)


def pearson_correlation(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """cov(y_true, y_pred) / (std(y_true) std(y_pred)). NaN if either is constant.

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
    """Lin's: 2 cov(y_true, y_pred) / (var(y_true) + var(y_pred) + mean(e)²), with ddof 0.

    >>> fm.concordance_correlation([1, 2, 3, 4], [2, 2, 2, 8])
    0.5
    """
    return score(
        "concordance_correlation", catalogue.CONCORDANCE, y_true, y_pred, sample_weight, multioutput
    )


def adjusted_r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    n_features: int,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """1 - (1 - R²) (n - 1) / (n - `n_features` - 1), where n counts rows of non-zero weight.

    NaN if n <= n_features + 1. A constant target is scored as in `r2_score`.

    >>> fm.adjusted_r2_score([1, 2, 3, 4], [2, 2, 2, 8], n_features=1)
    -4.4
    """
    n_features = check_integer("adjusted_r2_score", "n_features", n_features, 0)
    check_multioutput("adjusted_r2_score", multioutput, VARIANCE_MODES)
    n_rows, mse, variance = measure(R2_PLAN, y_true, y_pred, sample_weight)
    n = float(np.max(n_rows))
    inflation = (n - 1) / (n - n_features - 1) if n > n_features + 1 else math.nan
    return combine(1 - (1 - explained(mse, variance)) * inflation, multioutput, variance)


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
    check_option(function, "normalization", normalization, _NORMALIZATIONS)
    check_multioutput(function, multioutput)
    mse, *truth = measure(_NORMALIZATIONS[normalization], y_true, y_pred, sample_weight)
    if normalization != "range":
        scale = sqrt(truth[0]) if normalization == "std" else abs(truth[0])
        return combine(divide(sqrt(mse), scale), multioutput)
    low, high = truth
    if any_of(high / 2 - low / 2 < abs(high) * 2.0**-10):
        # The extremes are rounded to float64. So far from 0, digits beyond that would show.
        source, _ = open_arrays(y_true, y_pred, sample_weight)
        centred = source.map(partial(predict_constant, high=np.atleast_1d(low)))
        low, high = MAX_ERROR.plan.measure(centred)
    return combine(divide(sqrt(mse) / 2, high / 2 - low / 2), multioutput)


def absolute_error_quantile(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    q: float | ArrayLike,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The exact `q` quantile of |e|, by NumPy's averaged_inverted_cdf method.

    Several q give an array in their order; with "raw_values", one row for each q.

    >>> fm.absolute_error_quantile([1, 2, 3, 4], [2, 2, 2, 8], q=[0.5, 0.9])
    array([1., 4.])
    """
    wanted = check_shares("absolute_error_quantile", "q", q)
    check_multioutput("absolute_error_quantile", multioutput)
    levels = np.sort(wanted)
    found = measure_quantiles(*open_arrays(y_true, y_pred, sample_weight), levels, absolute=True)
    scores = [
        combine(outputs, multioutput) for outputs in midpoint(found).T[levels.searchsorted(wanted)]
    ]
    return np.array(scores) if np.ndim(q) else scores[0]
