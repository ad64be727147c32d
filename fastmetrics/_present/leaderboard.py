"""A leaderboard's scores and paired differences, with their intervals."""

import numpy as np

from fastmetrics._present.figures import (
    BLUE,
    GREY,
    VERMILION,
    Figure,
    as_text,
    graph_objects,
    set_subtitle,
    styled,
)
from fastmetrics._present.table import Table
from fastmetrics._runtime.errors import require

_HOVER = "%{x:.5g} (%{customdata[0]:.5g} to %{customdata[1]:.5g})<extra></extra>"


def draw_leaderboard(table: Table, metric: str, confidence: float) -> Figure:
    panels = [("score", "low", "high"), ("diff", "diff_low", "diff_high")][: table.n_rows]
    figure = require("plotly.subplots", "plot").make_subplots(
        cols=len(panels), shared_yaxes=True, horizontal_spacing=0.04
    )
    places, is_worse = np.arange(table.n_rows), table["p_value"] <= 1 - confidence
    for column, (middle, low, high) in enumerate(panels, 1):
        for name, colour, rows in (
            ("Best, or not clearly different", BLUE, ~is_worse),
            ("Clearly different from the best", VERMILION, is_worse),
        ):
            x, ends = table[middle][rows], np.column_stack([table[low], table[high]])[rows]
            trace = graph_objects().Scatter(
                x=x,
                y=places[rows],
                error_x={"array": ends[:, 1] - x, "arrayminus": x - ends[:, 0], "width": 4},
                customdata=ends,
                mode="markers",
                marker={"color": colour, "size": 9},
                name=name,
                legendgroup=name,
                showlegend=column == 2,
                hovertemplate=_HOVER,
            )
            if rows.any():
                figure.add_trace(trace, 1, column)
    styled(figure, "Leaderboard")
    note = f"{100 * confidence:.10g}% intervals."
    if len(panels) > 1:
        note += " Judge by the differences: they are paired, and allow for every comparison."
        figure.add_vline(0, line={"color": GREY, "width": 1, "dash": "dash"}, row=1, col=2)
        figure.update_xaxes(title="Difference from the best", zeroline=False, col=2)
    set_subtitle(figure, note)
    figure.update_xaxes(title=as_text(metric), col=1)
    figure.update_yaxes(
        tickvals=places,
        ticktext=[as_text(name) for name in table["model"]],
        range=[table.n_rows - 0.5, -0.5],
        zeroline=False,
        automargin=True,
        ticklabelstandoff=8,
    )
    legend = {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"}
    return figure.update_layout(height=220 + 32 * table.n_rows, legend=legend)
