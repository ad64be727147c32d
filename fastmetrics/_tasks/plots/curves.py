"""REC and RROC curves of several models."""

import operator
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fastmetrics._data.batch import Batch, one_model
from fastmetrics._data.distributions import has_point
from fastmetrics._data.parameters import omits_missing
from fastmetrics._engine.executor import applied_to, both, run, together
from fastmetrics._metrics import catalogue
from fastmetrics._metrics.catalogue import MAX_ERROR, OVER, RROC_AREA, UNDER
from fastmetrics._metrics.rec import thin_rec_curve, trace_rec_curve
from fastmetrics._metrics.rroc import trace_rroc_curve
from fastmetrics._present.figures import (
    Figure,
    as_text,
    graph_objects,
    line_style,
    new_figure,
    set_subtitle,
)
from fastmetrics._present.text import format_value
from fastmetrics._reducers.histograms import Histograms, histograms_of
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.protocol import Reducer, read, read_whole
from fastmetrics._reducers.sampling import take_sample
from fastmetrics._reducers.statistics import MEAN_RESIDUAL, TOTAL_WEIGHT
from fastmetrics._reducers.summary import overall_statistics
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import ArrayLike, Floats
from fastmetrics._sources.arguments import Arguments, require_models
from fastmetrics._sources.source import Access, Source
from fastmetrics._tasks.plots.clouds import require_rereadable

_POINTS = 400
_AREA = Plan([*catalogue.MAE.statistics, *MAX_ERROR.statistics])
_UNSHIFTED = Plan([OVER, UNDER, *RROC_AREA.statistics])
_RESIDUAL_RANGE = Plan([*MAX_ERROR.statistics, MEAN_RESIDUAL, TOTAL_WEIGHT])

# A mapping from names to predictions; with `data`, to column names, or just a list of those.
Models: TypeAlias = Mapping[str, ArrayLike] | list[str]


def plot_rec_curve_with_annotations(
    y_true: ArrayLike,
    regressors_names_and_predictions_dict: Models,
    *,
    data: object = None,
    sample_weight: ArrayLike = None,
    nan_policy: str = "raise",
    normalize_auc: bool = True,
    fig: Figure | None = None,
    mode: str | None = "lines+markers",
    show_legend: bool = True,
    **kwargs: Any,
) -> Figure:
    """Draw each model's REC curve, the share of rows within a tolerance. Higher is better.

    The legend gives the area over each curve, up to the largest error of any of the models.

    Args:
        regressors_names_and_predictions_dict: A mapping from the names of models to their
            predictions or, with `data`, a list of columns.
        normalize_auc: Whether to divide each area by that largest error.
        fig: A Plotly figure to add the curves to. By default, a new one is made.
        mode: Plotly's drawing mode for the curves.
        show_legend: Whether to show the legend.
        kwargs: Further arguments for each curve's `plotly.graph_objects.Scatter`.

    Returns:
        The Plotly figure.

    >>> models = {"Good Model": [1.5, 2, 3, 4], "Bad Model": [2, 2, 2, 8]}
    >>> [curve.name for curve in fm.plot_rec_curve_with_annotations([1, 2, 3, 4], models).data]
    ['Good Model (AOC = 0.0312)', 'Bad Model (AOC = 0.3750)']
    """
    models = regressors_names_and_predictions_dict
    function = "plot_rec_curve_with_annotations"
    source, names = _open_models(function, y_true, models, sample_weight, data, nan_policy)
    drawing = draw_rec_curves(source.access, names, normalize_auc, fig, mode=mode, **kwargs)
    return run(source, drawing).update_layout(showlegend=show_legend)


def _open_models(
    function: str,
    y_true: ArrayLike,
    models: Models,
    weights: ArrayLike,
    data: object,
    nan_policy: str,
) -> tuple[Source, list[Hashable]]:
    graph_objects()  # fail before the work
    omit = omits_missing(function, nan_policy)
    arguments = Arguments(y_true, models, data, weights, omit=omit, single_output=function)
    names = require_models(arguments)
    if not all(map(has_point, arguments.kinds())):
        raise ValueError(f"{function} draws the errors of points, which an interval does not have.")
    source = arguments.open()
    require_rereadable(function, source.access)
    return source, names


def draw_rec_curves(
    access: Access, names: list[Hashable], normalize: bool, figure: Figure | None, **options: Any
) -> Reducer[Figure]:
    figure = new_figure("REC curves") if figure is None else figure
    areas, *ends = np.array((yield from overall_statistics(_AREA, access))).reshape(3, -1)
    largest = np.asarray(MAX_ERROR.finish(*ends))
    curves = yield from together(
        applied_to(partial(one_model, index), _rec_points(access, own))
        for index, own in enumerate(largest)
    )
    shared, reach = float(largest.max()), 0.0
    for index, (name, (tolerance, accuracy)) in enumerate(zip(names, curves, strict=True)):
        area = areas[index] / shared if normalize and shared else areas[index]
        trace = graph_objects().Scatter(
            x=tolerance,
            y=accuracy,
            name=f"{as_text(name)} (AOC = {area:{'.2e' if 0 < area < 0.001 else '.4f'}})",
            line={"shape": "hv", **line_style(len(figure.data))},
            marker={"size": 5, "maxdisplayed": 30},
        )
        figure.add_trace(trace.update(options))
        bulk = tolerance[min(int(np.searchsorted(accuracy, 0.9)), max(len(tolerance) - 2, 0))]
        reach = max(reach, tolerance[tolerance <= 4 * bulk].max() if bulk else 0.0)
    note = (
        f"Areas are over the curves, up to a tolerance of {format_value(shared)}; lower is better."
    )
    if 0 < reach < shared / 2:
        figure.update_xaxes(range=[-0.02 * reach, 1.05 * reach])
        note += " The axis stops short of it."
    set_subtitle(figure, note)
    return figure.update_layout(
        xaxis_title="Error Tolerance",
        yaxis_title="Accuracy (Proportion within tolerance)",
        yaxis_range=[-0.02, 1.03],
    )


def _rec_points(access: Access, largest: float) -> Reducer[tuple[Floats, Floats]]:
    if access.in_memory:
        return (yield from read_whole(partial(trace_rec_curve, squared=False, n_points=_POINTS)))
    # Each upper edge of a histogram's bins is on the curve too.
    bins = (yield from read(histograms_of, Histograms.merge)).bins()
    bins = bins.where(bins.edges.argsort())
    tolerance, accuracy = np.minimum(bins.edges, largest), bins.weights.cumsum()
    if tolerance[0] > 0:
        tolerance, accuracy = np.append(0, tolerance), np.append(0, accuracy)
    return thin_rec_curve(tolerance, accuracy / accuracy[-1], _POINTS)


def plot_rroc_curve(
    y_true: ArrayLike,
    models: Models,
    *,
    data: object = None,
    sample_weight: ArrayLike = None,
    nan_policy: str = "raise",
) -> Figure:
    """Draw each model's RROC curve, with a dot where it is not shifted. The top left is best.

    Returns:
        A Plotly figure.

    >>> fm.plot_rroc_curve([1, 2, 3, 4], {"a": [2, 2, 2, 8]}).data[0].name
    'a (AOC = 28)'
    """
    figure, scatter = new_figure("RROC curves"), graph_objects().Scatter
    source, names = _open_models("plot_rroc_curve", y_true, models, sample_weight, data, nan_policy)
    access = source.access
    readers = (
        applied_to(
            partial(one_model, index),
            both(_rroc_points(access), overall_statistics(_UNSHIFTED, access)),
        )
        for index in range(len(names))
    )
    dots, reach = [], 0.0
    for index, (curve, unshifted) in enumerate(run(source, together(readers))):
        name, (over, under, shift) = names[index], curve
        mean_over, mean_under, spread, weight = map(float, unshifted)
        shared = {"legendgroup": str(index), "line": line_style(index)}
        figure.add_trace(
            scatter(
                x=over,
                y=under,
                customdata=shift,
                mode="lines" if len(shift) > 1 else "markers",
                name=f"{as_text(name)} (AOC = {RROC_AREA.finish(spread, weight):.4g})",
                hovertemplate="shift %{customdata:.4g}<br>over %{x:.4g}<br>under %{y:.4g}",
                **shared,
            )
        )
        dot = {"x": [mean_over * weight], "y": [-mean_under * weight], "marker_size": 10}
        dots.append(scatter(mode="markers", name=as_text(name), showlegend=False, **dot, **shared))
        reach = max(reach, (mean_over + mean_under) * weight)
    if reach:  # the ends of a curve are as far away as its worst error is large
        figure.update_layout(
            xaxis_range=[-reach / 20, 2 * reach], yaxis_range=[-2 * reach, reach / 20]
        )
    set_subtitle(figure, "Each curve shifts all predictions; its dot is the model as it is.")
    return figure.add_traces(dots).update_layout(
        xaxis_title="Total over-prediction", yaxis_title="Total under-prediction", showlegend=True
    )


def _rroc_points(access: Access) -> Reducer[tuple[Floats, Floats, Floats]]:
    """(over, under, shift). Out of memory, a sample picks the shifts and all rows give the sums."""
    if access.in_memory:
        return (yield from read_whole(partial(trace_rroc_curve, n_points=2 * _POINTS)))
    statistics, sample = yield from both(
        overall_statistics(_RESIDUAL_RANGE, access), take_sample(2 * _POINTS)
    )
    lowest, highest, mean_residual, total_weight = map(float, statistics)
    shifts = np.unique([lowest, highest, *(sample.y_true - sample.y_pred)])
    weights, excesses = yield from read(partial(_sum_between_shifts, shifts), operator.add)
    # From one shift to the next, every row that was already too high gains the whole step.
    gains = np.append(0, weights.cumsum()[:-1] * np.diff(shifts))
    over = (excesses + gains).cumsum()
    under = np.minimum(total_weight * (shifts - mean_residual) - over, 0)
    return over, under, shifts


def _sum_between_shifts(shifts: Floats, batch: Batch) -> Floats:
    """The weight and the over-prediction of the rows that each shift is the first to reach."""
    rows = batch.rows()
    listed = kernels.list_errors(rows, 0, rows.n_rows, False) or batch.refuse(0, rows.n_rows)
    residuals = listed[0][0]
    weights = np.ones(len(residuals)) if listed[1] is None else listed[1]
    bins = np.searchsorted(shifts[:-1], residuals)
    sums = (weights, weights * (shifts[bins] - residuals))
    return np.array([np.bincount(bins, values, len(shifts)) for values in sums], np.float64)
