"""What every function does: read its arguments, measure, finish, and combine the outputs."""

from functools import lru_cache
from typing import TypeAlias

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.columns import output_names, quick_rows, quick_table_rows
from fastmetrics._data.pairing import order_of_labelled
from fastmetrics._data.parameters import invalid, str_among
from fastmetrics._engine.arithmetic import average
from fastmetrics._engine.definition import Definition
from fastmetrics._engine.executor import run
from fastmetrics._engine.request import Request
from fastmetrics._reducers.moments import COUNT, Plan
from fastmetrics._reducers.protocol import read_whole
from fastmetrics._reducers.quantiles import error_quantiles, try_error_quantiles
from fastmetrics._reducers.summary import overall_statistics
from fastmetrics._runtime.typing import ArrayLike, Floats, Value
from fastmetrics._sources.opening import open_pair
from fastmetrics._sources.source import Source

OUTPUT_MODES = ("raw_values", "uniform_average")

# `multioutput`, checked: a mode, or a weight for each output in the truth's order.
Multioutput: TypeAlias = str | Floats


def measure_statistics(
    plan: Plan, y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike
) -> list[Value]:
    """The plan's statistics: floats or, for several outputs, arrays."""
    return (
        plan.try_measure(quick_rows(y_true, y_pred, weights))
        or plan.try_measure(quick_table_rows(y_true, y_pred, weights))
        or measure_source(plan, open_pair(y_true, y_pred, weights))
    )


def measure_source(plan: Plan, source: Source) -> list[Value]:
    return run(source, overall_statistics(plan, source.access))


def measure_quantiles(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    weights: ArrayLike,
    levels: Floats,
    absolute: bool,
    single_output: str | None = None,
) -> Floats:
    """Of the errors, at ascending levels: outputs by levels."""
    rows = quick_rows(y_true, y_pred, weights) or quick_table_rows(y_true, y_pred, weights)
    found = try_error_quantiles(rows, weights is not None, levels, absolute)
    if found is not None and not (single_output and len(found) > 1):
        return found
    source = open_pair(y_true, y_pred, weights, single_output)
    bounds = run(source, error_quantiles(levels, absolute, source.access))
    quantiles: Floats = bounds.midpoints()[0, 0]
    if np.isnan(quantiles).any():
        measure_source(COUNT, source)  # raises, and says why no row counts
    return quantiles


def read_single_output(
    function: str, y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike
) -> Batch:
    """For a function that needs all of its rows at once."""
    source = open_pair(y_true, y_pred, weights, function)
    if not source.access.in_memory:
        raise TypeError(f"{function} needs its rows in memory. Call .compute() on them first.")
    return run(source, read_whole(lambda batch: batch))


def score(
    function: str,
    metric: Definition,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike,
    multioutput: object,
) -> float | Floats:
    checked = check_multioutput(function, multioutput, y_true)
    if metric.further_needs:
        source = open_pair(y_true, y_pred, sample_weight)
        measured = run(source, _request_for(metric).measure(source.access)).overall
        return combine(measured.score(metric)[0, 0], checked)
    return combine(
        metric.finish(*measure_statistics(metric.plan, y_true, y_pred, sample_weight)), checked
    )


@lru_cache
def _request_for(metric: Definition) -> Request:
    return Request({"score": metric})


def score_single_output(
    function: str, metric: Definition, y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike
) -> float:
    rows = quick_rows(y_true, y_pred, weights)
    statistics = metric.plan.try_measure(rows if rows and rows.n_outputs == 1 else None)
    if statistics is None:
        statistics = measure_source(metric.plan, open_pair(y_true, y_pred, weights, function))
    return float(metric.finish(*statistics))


def check_multioutput(
    function: str, multioutput: object, y_true: ArrayLike, modes: tuple[str, ...] = OUTPUT_MODES
) -> Multioutput:
    if isinstance(multioutput, str):
        if multioutput in modes:
            return multioutput
    elif hasattr(multioutput, "__len__"):
        weights = np.asarray(multioutput, np.float64)
        order = order_of_labelled(multioutput, output_names(y_true), "multioutput")
        return weights if order is None else weights[order]
    raise invalid(function, "multioutput", f"{str_among(modes)} or an array-like", multioutput)


def combine(scores: Value, multioutput: Multioutput, variances: Value = 0.0) -> float | Floats:
    """From the score of each output to what `multioutput` asks for."""
    if not isinstance(multioutput, str):
        _check_output_weights(multioutput, np.size(scores))
        return float(average(np.asarray(scores), multioutput))
    if multioutput == "raw_values":
        return np.array(scores, np.float64, ndmin=1)
    if isinstance(scores, float):
        return float(scores)
    if scores.size == 1:
        return float(scores.item())
    by_variance = multioutput == "variance_weighted" and np.any(variances)
    return float(average(scores, np.asarray(variances) if by_variance else None))


def _check_output_weights(weights: Floats, n_outputs: int) -> None:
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
