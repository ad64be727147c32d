"""Forecast errors, scaled by those of the seasonal naive forecast on the history."""

import math

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.columns import as_paired_column, output_names, slice_rows
from fastmetrics._data.inputs import Input
from fastmetrics._data.parameters import check_integer
from fastmetrics._engine.arithmetic import any_of, divide, where
from fastmetrics._engine.definition import Definition
from fastmetrics._metrics import catalogue
from fastmetrics._metrics.scoring import (
    check_multioutput,
    combine,
    measure_source,
    measure_statistics,
)
from fastmetrics._reducers.moments import check_values
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import warn_undefined
from fastmetrics._runtime.typing import ArrayLike, Floats, Value
from fastmetrics._sources.source import InMemory


def mean_absolute_scaled_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    y_train: ArrayLike,
    season: int = 1,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The MASE: `MAE / mean(|y_train[t] - y_train[t - season]|)`.

    It is NaN, with a warning, if that scale is 0. The weights apply to the forecast, and not to the
    history. For many series at once, use `evaluate_forecasts`.

    Args:
        y_train: The history of the series, in order of time.
        season: The number of rows in a season.

    >>> fm.mean_absolute_scaled_error([1, 2, 3, 4], [2, 2, 2, 8], y_train=[0, 0, 2, 6, 4])
    0.75
    """
    arrays = y_true, y_pred, sample_weight
    return _score("mase", arrays, y_train, season, multioutput)


def root_mean_squared_scaled_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    y_train: ArrayLike,
    season: int = 1,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The RMSSE: `sqrt(MSE / mean((y_train[t] - y_train[t - season])²))`.

    It is NaN, with a warning, if that scale is 0. The weights apply to the forecast, and not to the
    history. For many series at once, use `evaluate_forecasts`.

    Args:
        y_train: The history of the series, in order of time.
        season: The number of rows in a season.

    >>> fm.root_mean_squared_scaled_error([1, 2, 3, 4], [2, 2, 2, 8], y_train=[0, 0, 2, 6, 4])
    0.8660...
    """
    arrays = y_true, y_pred, sample_weight
    return _score("rmsse", arrays, y_train, season, multioutput)


def scaled(error: Value, scale: Value) -> Value:
    return where(scale == 0, math.nan, divide(error, scale))


def _score(
    name: str,
    arrays: tuple[ArrayLike, ArrayLike, ArrayLike],
    y_train: ArrayLike,
    season: int,
    multioutput: object,
) -> float | Floats:
    unscaled, function, _ = catalogue.SCALED[name]
    season = check_integer(function, "season", season, 1)
    checked = check_multioutput(function, multioutput, arrays[0])
    metric = catalogue.ENTRIES[unscaled].definition
    error = metric.finish(*measure_statistics(metric.plan, *arrays))
    history = as_paired_column(y_train, "y_train", output_names(arrays[0]))
    scale = _naive_error(metric, history, season)
    if np.size(scale) != np.size(error):
        raise ValueError(f"y_train has {np.size(scale)} output(s), not {np.size(error)}.")
    if any_of(scale == 0):
        warn_undefined(
            f"{name.upper()} is not defined: y_train repeats itself every {season} rows."
        )
    return combine(scaled(error, scale), checked)


def _naive_error(metric: Definition, history: kernels.Column, season: int) -> Value:
    n, whole = history.n_rows, Input(history, "y_train")
    if n <= season:
        raise ValueError(
            f"y_train has {n} row(s), but season={season} needs at least {season + 1}."
        )
    later = Input(slice_rows(history, season, n), whole.name)
    earlier = Input(slice_rows(history, 0, n - season), whole.name)
    if n < 2 * season:  # some rows are in neither
        check_values(Batch.of_pair(whole, whole))
    try:
        return metric.finish(*measure_source(metric.plan, InMemory(Batch.of_pair(later, earlier))))
    except ValueError:
        check_values(Batch.of_pair(whole, whole))  # names a bad row by its own number
        raise
