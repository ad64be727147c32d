"""Forecast errors, scaled by those of the seasonal naive forecast on the history."""

import math
from typing import Any

import numpy as np

from fastmetrics._data.batch import Batch, Names
from fastmetrics._data.columns import as_paired_column, output_names, slice_rows
from fastmetrics._data.parameters import check_integer
from fastmetrics._engine import catalogue
from fastmetrics._engine.arithmetic import any_of, divide, where
from fastmetrics._engine.catalogue import Metric
from fastmetrics._engine.plan import check_values
from fastmetrics._metrics.scoring import check_multioutput, combine, measure
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import warn_undefined
from fastmetrics._runtime.typing import ArrayLike, Floats, Value

SCALED = {"mase": catalogue.MAE, "rmsse": catalogue.RMSE}


def mean_absolute_scaled_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    y_train: ArrayLike,
    season: int = 1,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """MASE: MAE / mean(|h[t] - h[t - season]|), where h is `y_train`.

    NaN, with a warning, if that scale is 0. The weights apply to the forecast, not to the history.

    >>> fm.mean_absolute_scaled_error([1, 2, 3, 4], [2, 2, 2, 8], y_train=[0, 0, 2, 6, 4])
    0.75
    """
    arrays = y_true, y_pred, sample_weight
    return _score("mean_absolute_scaled_error", "mase", arrays, y_train, season, multioutput)


def root_mean_squared_scaled_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    y_train: ArrayLike,
    season: int = 1,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """RMSSE: sqrt(MSE / mean((h[t] - h[t - season])²)), where h is `y_train`.

    NaN, with a warning, if that scale is 0. The weights apply to the forecast, not to the history.

    >>> fm.root_mean_squared_scaled_error([1, 2, 3, 4], [2, 2, 2, 8], y_train=[0, 0, 2, 6, 4])
    0.8660...
    """
    arrays = y_true, y_pred, sample_weight
    return _score("root_mean_squared_scaled_error", "rmsse", arrays, y_train, season, multioutput)


def scaled(error: Value, scale: Value) -> Value:
    return where(scale == 0, math.nan, divide(error, scale))


def _score(
    function: str,
    name: str,
    arrays: tuple[ArrayLike, ArrayLike, ArrayLike],
    y_train: ArrayLike,
    season: int,
    multioutput: Any,
) -> float | Floats:
    season = check_integer(function, "season", season, 1)
    check_multioutput(function, multioutput)
    metric = SCALED[name]
    error = metric.finalise(*measure(metric.plan, *arrays))
    history = as_paired_column(y_train, "y_train", output_names(arrays[0]))
    scale = _naive_error(metric, history, season)
    if np.size(scale) != np.size(error):
        raise ValueError(f"y_train has {np.size(scale)} output(s), not {np.size(error)}.")
    if any_of(scale == 0):
        warn_undefined(
            f"{name.upper()} is not defined: y_train repeats itself every {season} rows."
        )
    return combine(scaled(error, scale), multioutput)


def _naive_error(metric: Metric, history: kernels.Column, season: int) -> Value:
    names = Names("y_train", "y_train")
    n = history.n_rows
    if n <= season:
        raise ValueError(
            f"y_train has {n} row(s), but season={season} needs at least {season + 1}."
        )
    later, earlier = slice_rows(history, season, n), slice_rows(history, 0, n - season)
    if n < 2 * season:  # some rows are in neither
        check_values(Batch(history, history, names=names))
    try:
        return metric.finalise(*metric.plan.measure(Batch(later, earlier, names=names)))
    except ValueError:
        check_values(Batch(history, history, names=names))  # names a bad row by its own number
        raise
