"""The figures that only the page has."""

import re
from collections.abc import Hashable

import numpy as np

from fastmetrics._present.figures import Figure, as_text, graph_objects, line_style, new_figure
from fastmetrics._present.table import Table
from fastmetrics._tasks.compare.verdicts import WORSE

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d.*)?)?")
_MAX_MARKERS = 100


def draw_over_time(groups: Table, names: list[Hashable], title: str) -> Figure | None:
    """A line for each model, if the only key is a time. `names` are in the order of the colours."""
    key = next(iter(groups))
    if groups.n_keys != 2 or groups[key].dtype.kind not in "MO":
        return None
    # As text, a time is local. A text file gives its times in that form to begin with.
    times = np.array([groups.formatter(key)(time) for time in groups[key][:: len(names)]])
    is_known = times != "(missing)"
    if is_known.sum() < 2 or not all(map(_ISO_DATE.fullmatch, times[is_known])):
        return None
    scatter, figure = graph_objects().Scatter, new_figure(f"{as_text(title)} over time")
    times, ranked = times[is_known], groups["model"][: len(names)].tolist()
    scores, verdicts = (
        groups[own].reshape(-1, len(names))[is_known] for own in ("score", "verdict")
    )
    for index, name in enumerate(names):
        trace = scatter(
            x=times,
            y=scores[:, ranked.index(name)],
            name=as_text(name),
            mode="lines+markers" if len(times) <= _MAX_MARKERS else "lines",
            line=line_style(index),
        )
        figure.add_trace(trace)
    when, which = np.nonzero(verdicts == WORSE)
    if len(when):
        ring = {"symbol": "circle-open", "size": 15, "color": "#a11212", "line": {"width": 2}}
        marks = {"x": times[when], "y": scores[when, which], "marker": ring}
        figure.add_trace(scatter(mode="markers", name="Clearly worse", hoverinfo="skip", **marks))
    return figure.update_layout(
        xaxis={"title": as_text(key), "type": "date"},
        yaxis={"title": as_text(title), "rangemode": "tozero"},
        showlegend=True,
        height=400,
    )
