"""A leaderboard's scores and paired differences, with their intervals."""

import math
from collections.abc import Hashable, Mapping

import numpy as np

from fastmetrics._present.figures import (
    BLUE,
    GREEN,
    GREY,
    VERMILION,
    Figure,
    as_text,
    graph_objects,
    set_subtitle,
    styled,
)
from fastmetrics._present.table import Table
from fastmetrics._present.text import format_value
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.typing import Flags, Floats

_HOVER = "%{x:.5g} (%{customdata[0]} to %{customdata[1]})<extra></extra>"
_OVERHANG = 0.15  # how far an unbounded end is drawn beyond all finite ones, as a share of them


def format_p_value(n_resamples: int, p_value: float) -> str:
    """The least p-value that resamples can give says only that the true one is smaller."""
    if p_value <= 1 / (n_resamples + 1):
        scale = 10 ** (len(str(n_resamples)) + 1)  # for two digits, which are rounded up
        return f"<{np.format_float_positional(math.ceil(scale / (n_resamples + 1)) / scale)}"
    return format_value(p_value)


def _series(table: Table, colours: Mapping[Hashable, str] | None) -> list[tuple[str, str, Flags]]:
    """The name, the colour and the rows of each trace."""
    if colours:
        rows = np.eye(table.n_rows, dtype=bool)
        return [(as_text(n), colours[n], own) for n, own in zip(table["model"], rows, strict=True)]
    is_better, is_worse = table["verdict"] == "better", table["verdict"] == "worse"
    return [
        ("Better", GREEN, is_better),
        ("The reference, or not clearly different", BLUE, ~(is_better | is_worse)),
        ("Worse", VERMILION, is_worse),
    ]


def draw_leaderboard(
    table: Table, metric: str, confidence: float, colours: Mapping[Hashable, str] | None = None
) -> Figure:
    """Without `colours` for the models, each has that of its verdict."""
    panels = [("score", "low", "high"), ("diff", "diff_low", "diff_high")][: table.n_rows]
    figure = require("plotly.subplots", "plot").make_subplots(
        cols=len(panels), shared_yaxes=True, horizontal_spacing=0.04
    )
    places = np.arange(table.n_rows)
    has_arrows = False
    for column, (middle, low, high) in enumerate(panels, 1):
        ends = np.column_stack([table[low], table[high]])
        drawn = _within_view(ends, table[middle])
        for name, colour, rows in _series(table, colours):
            if not rows.any():
                continue
            x, (left, right) = table[middle][rows], drawn[rows].T
            trace = graph_objects().Scatter(
                x=x,
                y=places[rows],
                error_x={"array": right - x, "arrayminus": x - left, "width": 4},
                customdata=[[format_value(end) for end in pair] for pair in ends[rows]],
                mode="markers",
                marker={"color": colour, "size": 9},
                name=name,
                legendgroup=name,
                showlegend=column == 2 and not colours,
                hovertemplate=_HOVER,
            )
            figure.add_trace(trace, 1, column)
            unbounded, sides = np.nonzero(np.isinf(ends) & rows[:, None])
            if len(unbounded):
                symbols = np.array(["triangle-left", "triangle-right"])[sides]
                arrows = graph_objects().Scatter(
                    x=drawn[unbounded, sides],
                    y=unbounded,
                    mode="markers",
                    marker={"color": colour, "size": 12, "symbol": symbols},
                    legendgroup=name,
                    showlegend=False,
                    hovertemplate="The data cannot bound this end<extra></extra>",
                )
                figure.add_trace(arrows, 1, column)
                has_arrows = True
    styled(figure, "Scores and differences" if len(panels) > 1 else "Score")
    note = f"{100 * confidence:.10g}% intervals."
    if len(panels) > 1:
        note += " Judge by the differences: they are paired, and allow for every comparison."
        figure.add_vline(0, line={"color": GREY, "width": 1, "dash": "dash"}, row=1, col=2)
        (reference,) = table["model"][table["verdict"] == "reference"]
        figure.update_xaxes(title=f"Difference from {as_text(reference)}", zeroline=False, col=2)
    if has_arrows:
        note += " An arrow marks an unbounded end."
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


def _within_view(ends: Floats, middles: Floats) -> Floats:
    """With each infinite end a little beyond everything finite."""
    finite = np.append(ends, middles)
    finite = finite[np.isfinite(finite)]
    if not len(finite):
        return ends
    overhang = _OVERHANG * (np.ptp(finite) or abs(finite[0]) or 1)
    return np.asarray(ends.clip(finite.min() - overhang, finite.max() + overhang))
