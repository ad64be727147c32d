"""REC and RROC curves of several models."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._data.batch import Batch, Source, one_model
from fastmetrics._engine import catalogue
from fastmetrics._engine.catalogue import MAX_ERROR, OVER, UNDER
from fastmetrics._engine.histograms import Histograms, tally
from fastmetrics._engine.plan import Plan
from fastmetrics._metrics.rec import thin_rec_curve, trace_rec_curve
from fastmetrics._metrics.rroc import RROC_AREA, trace_rroc_curve
from fastmetrics._present.figures import (
    Figure,
    as_text,
    graph_objects,
    line_style,
    new_figure,
    set_subtitle,
)
from fastmetrics._present.text import format_value
from fastmetrics._runtime.typing import ArrayLike, Floats
from fastmetrics._sources.arguments import open_arguments

_POINTS = 400
_AREA = Plan([*catalogue.MAE.needs, *MAX_ERROR.needs])
_UNSHIFTED = Plan([OVER, UNDER, *RROC_AREA.needs])


def plot_rec_curve_with_annotations(
    y_true: ArrayLike,
    regressors_names_and_predictions_dict: Mapping[str, ArrayLike],
    *,
    sample_weight: ArrayLike = None,
    normalize_auc: bool = True,
    fig: Figure | None = None,
    mode: str | None = "lines+markers",
    show_legend: bool = True,
    **kwargs: Any,
) -> Figure:
    """Each model's REC curve: the share of rows within a tolerance. Higher is better.

    The legend gives the area over each curve, up to the largest error of any of the models and,
    with `normalize_auc`, divided by that. Curves are added to `fig` if one is given; `kwargs` go
    to each plotly Scatter.

    >>> models = {"Good Model": [1.5, 2, 3, 4], "Bad Model": [2, 2, 2, 8]}
    >>> [curve.name for curve in fm.plot_rec_curve_with_annotations([1, 2, 3, 4], models).data]
    ['Good Model (AOC = 0.0312)', 'Bad Model (AOC = 0.3750)']
    """
    models = regressors_names_and_predictions_dict
    source = open_arguments(y_true, models, sample_weight, None, None, False, models=True)
    figure = draw_rec_curves(source, list(models), normalize_auc, fig, mode=mode, **kwargs)
    return figure.update_layout(showlegend=show_legend)


def draw_rec_curves(
    source: Source, names: list[Hashable], normalize: bool, figure: Figure | None, **options: Any
) -> Figure:
    figure = new_figure("REC curves") if figure is None else figure
    areas, *ends = np.array(_AREA.measure(source)).reshape(3, -1)
    largest = MAX_ERROR.finalise(*ends)
    shared, reach = float(largest.max()), 0.0
    for index, name in enumerate(names):
        tolerance, accuracy = _rec_points(source.map(partial(one_model, index)), largest[index])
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


def _rec_points(source: Source, largest: float) -> tuple[Floats, Floats]:
    if isinstance(source, Batch):
        return trace_rec_curve(source, False, _POINTS)
    # Each upper edge of a histogram's bins is on the curve too.
    bins = source.fold(tally, Histograms.merge).bins()
    bins = bins.where(bins.edges.argsort())
    tolerance, accuracy = np.minimum(bins.edges, largest), bins.weights.cumsum()
    if tolerance[0] > 0:
        tolerance, accuracy = np.append(0, tolerance), np.append(0, accuracy)
    return thin_rec_curve(tolerance, accuracy / accuracy[-1], _POINTS)


def plot_rroc_curve(
    y_true: ArrayLike, models: Mapping[str, ArrayLike], *, sample_weight: ArrayLike = None
) -> Figure:
    """Each model's RROC curve, with a dot where it is not shifted. The top left is best.

    >>> fm.plot_rroc_curve([1, 2, 3, 4], {"a": [2, 2, 2, 8]}).data[0].name
    'a (AOC = 28)'
    """
    figure, scatter = new_figure("RROC curves"), graph_objects().Scatter
    source = open_arguments(y_true, models, sample_weight, None, None, False, models=True)
    if not isinstance(source, Batch):
        raise TypeError("plot_rroc_curve needs its rows in memory. Call .compute() on them first.")
    dots, reach = [], 0.0
    for index, name in enumerate(models):
        batch = one_model(index, source)
        over, under, shift = trace_rroc_curve(batch, 2 * _POINTS)
        mean_over, mean_under, spread, weight = _UNSHIFTED.measure(batch)
        shared = {"legendgroup": str(index), "line": line_style(index)}
        figure.add_trace(
            scatter(
                x=over,
                y=under,
                customdata=shift,
                mode="lines" if len(shift) > 1 else "markers",
                name=f"{as_text(name)} (AOC = {RROC_AREA.finalise(spread, weight):.4g})",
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
