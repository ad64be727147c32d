"""The figure of a table of calibration."""

from collections.abc import Hashable
from typing import Any

from fastmetrics._data.parameters import omits_missing
from fastmetrics._present.figures import (
    GREY,
    Figure,
    as_text,
    graph_objects,
    line_style,
    new_figure,
    set_subtitle,
)
from fastmetrics._present.table import Table
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.arguments import Arguments
from fastmetrics._tasks.calibration.calibration import calibrate

_MAX_MARKERS = 60
_WHOLE_RANGE = (-0.02, 1.02)


def plot_calibration(
    y_true: ArrayLike,
    prediction: Any,
    *,
    data: Any = None,
    where: ArrayLike = None,
    sample_weight: ArrayLike = None,
    nan_policy: str = "raise",
) -> Figure:
    """Draw the table of `calibration`. A calibrated model follows the diagonal.

    Args:
        prediction: A predicted distribution, a point prediction, or a mapping from the names of
            models to such predictions.
        where: A boolean mask, as in `calibration`.

    Returns:
        A Plotly figure.

    >>> figure = fm.plot_calibration([1, 2, 3, 4], fm.Ensemble([[0, 2.5, 5]] * 4))
    >>> figure.data[0].y
    array([0. , 0.5, 1. ])
    """
    graph_objects()  # fail before the work
    omit = omits_missing("plot_calibration", nan_policy)
    arguments = Arguments(y_true, prediction, data, sample_weight, omit=omit, where=where)
    return draw_calibration(calibrate("plot_calibration", arguments))


def draw_calibration(table: Table) -> Figure:
    figure = new_figure("Calibration")
    if "share" in table:
        x, y, low, high = table["level"], table["share"], 0.0, 1.0
        hint = "Flatter than the diagonal is too narrow. Above it is too high, or tied."
        set_subtitle(figure, hint)
        figure.update_xaxes(title="Level of the predicted quantile", range=_WHOLE_RANGE)
        figure.update_yaxes(title="Share of truths at or below it", range=_WHOLE_RANGE)
    else:
        x, y = table["mean_pred"], table["mean_true"]
        low, high = min(x.min(), y.min()), max(x.max(), y.max())
        set_subtitle(figure, "Below the diagonal, the predictions are too high.")
        figure.update_xaxes(title="Mean prediction in each decile")
        figure.update_yaxes(title="Mean truth")

    rows_of: dict[Hashable, list[int]] = {}
    for row, name in enumerate(table["model"] if "model" in table else ["model"] * len(x)):
        rows_of.setdefault(name, []).append(row)
    for index, (name, rows) in enumerate(rows_of.items()):
        mode = "lines+markers" if len(rows) <= _MAX_MARKERS else "lines"
        line = line_style(index)
        figure.add_scatter(x=x[rows], y=y[rows], name=as_text(name), mode=mode, line=line)
    diagonal = {"color": GREY, "dash": "dot", "width": 1}
    figure.add_shape(type="line", x0=low, y0=low, x1=high, y1=high, line=diagonal, layer="below")
    return figure.update_layout(showlegend="model" in table)
