"""What every function does: read its arguments, measure, finish, and combine the outputs."""

from typing import Any

import numpy as np

from fastmetrics._data.batch import Batch, Source
from fastmetrics._data.columns import quick_rows
from fastmetrics._data.parameters import invalid, str_among
from fastmetrics._engine.arithmetic import average
from fastmetrics._engine.catalogue import Metric
from fastmetrics._engine.plan import Plan, no_rows_in
from fastmetrics._engine.quantiles import error_quantiles
from fastmetrics._runtime.typing import ArrayLike, Floats, Value
from fastmetrics._sources.arguments import open_arrays

OUTPUT_MODES = ("raw_values", "uniform_average")


def open_single_output(
    function: str,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike,
    omit: bool = False,
) -> Source:
    source, n_outputs = open_arrays(y_true, y_pred, sample_weight, omit=omit)
    if n_outputs > 1:
        raise ValueError(f"Multioutput not supported in {function}. Score each column by itself.")
    return source


def open_in_memory(
    function: str,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike,
    omit: bool = False,
) -> Batch:
    source = open_single_output(function, y_true, y_pred, sample_weight, omit)
    if not isinstance(source, Batch):
        raise TypeError(f"{function} needs its rows in memory. Call .compute() on them first.")
    return source


def measure(plan: Plan, y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike) -> list[Value]:
    return plan.try_measure(quick_rows(y_true, y_pred, weights)) or plan.measure(
        open_arrays(y_true, y_pred, weights)[0]
    )


def measure_quantiles(source: Source, n_outputs: int, levels: Floats, absolute: bool) -> Floats:
    found = error_quantiles(source, n_outputs, levels, absolute)
    if np.isnan(found[0, 0, 0]):
        raise no_rows_in(source)
    return found


def score(
    function: str,
    metric: Metric,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike,
    multioutput: Any,
) -> float | Floats:
    check_multioutput(function, multioutput)
    return combine(
        metric.finalise(*measure(metric.plan, y_true, y_pred, sample_weight)), multioutput
    )


def score_single_output(
    function: str, metric: Metric, y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike
) -> float:
    rows = quick_rows(y_true, y_pred, weights)
    statistics = metric.plan.try_measure(rows if rows and rows.n_outputs == 1 else None)
    if statistics is None:
        statistics = metric.plan.measure(open_single_output(function, y_true, y_pred, weights))
    return float(metric.finalise(*statistics))


def check_multioutput(
    function: str, multioutput: Any, modes: tuple[str, ...] = OUTPUT_MODES
) -> None:
    if multioutput in modes if isinstance(multioutput, str) else hasattr(multioutput, "__len__"):
        return
    raise invalid(function, "multioutput", f"{str_among(modes)} or an array-like", multioutput)


def combine(scores: Value, multioutput: Any, variances: Value = None) -> float | Floats:
    """From the score of each output to what `multioutput` asks for."""
    if not isinstance(multioutput, str):
        return float(average(scores, _output_weights(multioutput, np.size(scores))))
    if multioutput == "raw_values":
        return np.array(scores, np.float64, ndmin=1)
    if isinstance(scores, float):
        return float(scores)
    if scores.size == 1:
        return float(scores.item())
    by_variance = multioutput == "variance_weighted" and variances.any()
    return float(average(scores, variances if by_variance else None))


def _output_weights(multioutput: ArrayLike, n_outputs: int) -> Floats:
    weights = np.asarray(multioutput, np.float64)
    if n_outputs == 1:
        raise ValueError("Custom weights are useful only in multi-output cases.")
    if weights.shape != (n_outputs,):
        raise ValueError(
            f"There must be equally many custom weights ({weights.size}) as outputs ({n_outputs})."
        )
    if not np.isfinite(weights).all():
        raise ValueError("Input contains NaN or infinity in multioutput. Give finite weights.")
    if (weights < 0).any() or not weights.any():
        raise ValueError("The weights in multioutput must not be negative, nor all 0.")
    return weights
