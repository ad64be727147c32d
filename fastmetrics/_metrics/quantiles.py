"""Quantiles of the absolute error, weighted by `sample_weight`. e = y_true - y_pred."""

import numpy as np

from fastmetrics._data.parameters import (
    check_shares,
)
from fastmetrics._metrics.scoring import (
    check_multioutput,
    combine,
    measure_quantiles,
)
from fastmetrics._runtime.typing import ArrayLike, Floats

_HALF = np.array([0.5])


def median_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: str | ArrayLike = "uniform_average",
    sample_weight: ArrayLike = None,
) -> float | Floats:
    """The exact median absolute error: `median(|e|)`.

    >>> fm.median_absolute_error([1, 2, 3, 4], [2, 2, 2, 8])
    1.0
    """
    checked = check_multioutput("median_absolute_error", multioutput, y_true)
    medians = measure_quantiles(y_true, y_pred, sample_weight, _HALF, absolute=True)
    return combine(medians[:, 0], checked)


def absolute_error_quantile(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    q: float | ArrayLike,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """An exact quantile of `|e|`, by NumPy's `averaged_inverted_cdf` method.

    Args:
        q: A share from 0 to 1, or a sequence of them.

    Returns:
        A float, or for several `q` an array in their order. With `multioutput="raw_values"`, the
        array has a score for each output, in one row for each `q`.

    >>> fm.absolute_error_quantile([1, 2, 3, 4], [2, 2, 2, 8], q=[0.5, 0.9])
    array([1., 4.])
    """
    wanted = check_shares("absolute_error_quantile", "q", q)
    checked = check_multioutput("absolute_error_quantile", multioutput, y_true)
    levels = np.sort(wanted)
    by_level = measure_quantiles(y_true, y_pred, sample_weight, levels, absolute=True).T
    scores = [combine(outputs, checked) for outputs in by_level[levels.searchsorted(wanted)]]
    return np.array(scores) if np.ndim(q) else scores[0]
