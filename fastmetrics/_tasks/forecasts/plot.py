"""The figure of a metric against the number of steps ahead."""

from collections.abc import Hashable, Sequence

import numpy as np

from fastmetrics._present.figures import Figure, as_text, graph_objects, line_style, new_figure
from fastmetrics._present.table import Table

_MAX_MARKED_STEPS = 60
_MAX_LABELLED_STEPS = 12


def draw_steps(
    steps: Table, metric: str, models: Sequence[Hashable], baselines: Sequence[Hashable]
) -> Figure:
    everyone = [*models, *baselines]
    ahead = steps["step"][:: len(everyone)]
    by_model = steps[metric].reshape(len(ahead), len(everyone)).T
    figure = new_figure(f"{as_text(metric)} by step ahead")
    for index, (model, scores) in enumerate(zip(everyone, by_model, strict=True)):
        if np.isnan(scores).all():
            continue
        style = line_style(index) | ({"dash": "dot", "width": 1.5} if model in baselines else {})
        trace = graph_objects().Scatter(
            x=ahead,
            y=scores,
            name=as_text(model),
            mode="lines+markers" if len(ahead) <= _MAX_MARKED_STEPS else "lines",
            line=style,
            hovertemplate="%{y:.5g}",
        )
        figure.add_trace(trace)
    figure.update_xaxes(title="Steps ahead")
    if len(ahead) <= _MAX_LABELLED_STEPS:
        figure.update_xaxes(tickvals=ahead)
    figure.update_yaxes(title=as_text(metric), rangemode="tozero")
    return figure.update_layout(hovermode="x unified", showlegend=True)
