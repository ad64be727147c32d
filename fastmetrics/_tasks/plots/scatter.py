"""Residuals and actual values against predictions."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.parameters import omits_missing
from fastmetrics._engine.executor import run, together
from fastmetrics._present.figures import (
    BLUE,
    GREY,
    Figure,
    as_text,
    graph_objects,
    set_subtitle,
    shade,
    styled,
)
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._reducers.statistics import Variable
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.typing import ArrayLike, Floats, Integers
from fastmetrics._sources.arguments import Arguments, open_together, require_one_model
from fastmetrics._sources.source import Access, Source
from fastmetrics._tasks.plots.clouds import (
    GRID,
    Cloud,
    Range,
    density,
    padded,
    read_cloud,
    require_rereadable,
    trend,
    usual_range,
)

_LIGHTNESS = (0.82, 0.6, 0.3, 0.0, -0.4)  # of the cells of a density, from sparse to full
_INK = "#222222"  # whatever is drawn over the rows, so that their colour stays the model's
_REFERENCE = {"color": GREY, "width": 1.5, "dash": "dash"}


def plot_residuals(
    y_true: ArrayLike, y_pred: ArrayLike = None, *, data: object = None, nan_policy: str = "raise"
) -> Figure:
    """Draw the residuals against the predictions, with their median and 10-90% band.

    Up to 5,000 rows are drawn as points. More are drawn as a density of all rows, with the extreme
    ones marked. A row that would squash the rest is pinned to the edge.

    Args:
        y_true: The true values or, for panels side by side, a mapping such as
            `{"train": (y, p), "test": (y, p)}`. Leave out `y_pred` in that case.

    Returns:
        A Plotly figure.

    >>> figure = fm.plot_residuals([1, 2, 3, 4], [2, 2, 2, 8])
    >>> sorted(figure.data[0].y.tolist())
    [-4.0, -1.0, 0.0, 1.0]
    """
    return _plot(_open("plot_residuals", y_true, y_pred, data, nan_policy), Variable.RESIDUAL)


def plot_predicted_vs_actual(
    y_true: ArrayLike, y_pred: ArrayLike = None, *, data: object = None, nan_policy: str = "raise"
) -> Figure:
    """Draw the true values against the predictions, with the line on which they would be equal.

    Many rows are drawn as in `plot_residuals`.

    Args:
        y_true: The true values or, for panels side by side, a mapping such as
            `{"train": (y, p), "test": (y, p)}`. Leave out `y_pred` in that case.

    Returns:
        A Plotly figure.

    >>> fm.plot_predicted_vs_actual([1, 2, 3, 4], [2, 2, 2, 8]).layout.yaxis.title.text
    'Actual'
    """
    return _plot(
        _open("plot_predicted_vs_actual", y_true, y_pred, data, nan_policy), Variable.TRUTH
    )


def _open(
    function: str, y_true: ArrayLike, y_pred: ArrayLike, data: object, nan_policy: str
) -> dict[Hashable, Source]:
    graph_objects()  # fail before the work
    pairs = y_true if y_pred is None else {"": (y_true, y_pred)}
    if not (
        isinstance(pairs, Mapping) and pairs and all(len(pair) == 2 for pair in pairs.values())
    ):
        raise TypeError(f"{function} takes y_true and y_pred, or a mapping of names to such pairs.")
    omit = omits_missing(function, nan_policy)
    calls = [Arguments(truth, prediction, data, omit=omit) for truth, prediction in pairs.values()]
    sources = open_together([require_one_model(function, call) for call in calls])
    for source in sources:
        require_rereadable(function, source.access)
    return dict(zip(pairs, sources, strict=True))


class _Axes(NamedTuple):
    vertical: Variable
    x_range: Range
    y_range: Range


def _plot(sources: Mapping[Hashable, Source], vertical: Variable) -> Figure:
    clouds = {name: run(source, read_cloud(source.access)) for name, source in sources.items()}
    axes = _fit_axes(list(clouds.values()), vertical)
    densities = {n: run(sources[n], density(*axes)) for n, own in clouds.items() if own.is_dense}
    return _draw(clouds, densities, axes, BLUE)


def draw_both_scatters(access: Access, colour: str) -> Reducer[list[Figure]]:
    """Of one model: its residuals, and then its actual values, against its predictions."""
    cloud = yield from read_cloud(access)
    all_axes = [_fit_axes([cloud], vertical) for vertical in (Variable.RESIDUAL, Variable.TRUTH)]
    if not cloud.is_dense:
        return [_draw({"": cloud}, {}, axes, colour) for axes in all_axes]
    counts = yield from together(density(*axes) for axes in all_axes)
    return [
        _draw({"": cloud}, {"": own}, axes, colour)
        for own, axes in zip(counts, all_axes, strict=True)
    ]


def _heights(points: Floats, vertical: Variable) -> Floats:
    predictions, truths = points
    return np.asarray(truths - predictions if vertical == Variable.RESIDUAL else truths)


def _fit_axes(clouds: list[Cloud], vertical: Variable) -> _Axes:
    across = [usual_range(cloud.sample[0], cloud.marked[0]) for cloud in clouds]
    up = [usual_range(_heights(c.sample, vertical), _heights(c.marked, vertical)) for c in clouds]
    if vertical == Variable.RESIDUAL:
        return _Axes(vertical, padded(across), padded([*up, (0, 0)]))
    return _Axes(vertical, padded(across + up), padded(across + up))


def _draw(
    clouds: Mapping[Hashable, Cloud],
    densities: Mapping[Hashable, Integers],
    axes: _Axes,
    colour: str,
) -> Figure:
    vertical, x_range, y_range = axes
    residuals = vertical == Variable.RESIDUAL
    figure = require("plotly.subplots", "plot").make_subplots(
        cols=len(clouds),
        shared_yaxes=True,
        subplot_titles=[as_text(name) for name in clouds],
        horizontal_spacing=0.06 / len(clouds),
    )
    in_legend: set[str] = set()
    sizes = []
    for column, (name, cloud) in enumerate(clouds.items(), 1):
        traces = _marks(cloud, cloud.marked[0], _heights(cloud.marked, vertical), axes, colour)
        if cloud.is_dense:
            traces.insert(0, _heatmap(densities[name], axes, colour))
        sizes.append(f"{traces[0].z.sum() if cloud.is_dense else cloud.n_rows:,}")
        if residuals:
            traces += _trend_lines(cloud.sample[0], _heights(cloud.sample, vertical))
        for trace in traces:
            is_new = trace.showlegend is not False and trace.name not in in_legend
            in_legend |= {trace.name} if is_new else set()
            figure.add_trace(trace.update(showlegend=is_new, legendgroup=trace.name), 1, column)
        ends = (0, 0) if residuals else x_range
        line = {"x0": x_range[0], "x1": x_range[1], "y0": ends[0], "y1": ends[1]}
        figure.add_shape(type="line", line=_REFERENCE, row=1, col=column, **line)
    styled(figure, "Residuals against predictions" if residuals else "Actual against predicted")
    is_dense = any(cloud.is_dense for cloud in clouds.values())
    shading = "; darker cells hold more, on a log scale" if is_dense else ""
    set_subtitle(figure, f"All {' and '.join(sizes)} rows{shading}")
    figure.update_xaxes(title="Predicted", range=x_range, zeroline=False)
    figure.update_annotations(yshift=8)  # clear of the rows pinned to the top
    figure.update_yaxes(range=y_range, zeroline=False)
    return figure.update_layout(
        yaxis_title="Residual (actual - predicted)" if residuals else "Actual",
        legend={"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"},
        margin={"t": 110 if len(clouds) > 1 else 80},
    )


def _marks(cloud: Cloud, x: Floats, y: Floats, axes: _Axes, colour: str) -> list[Any]:
    _, x_range, y_range = axes
    scatter = graph_objects().Scatter
    size, opacity = (7, 0.8) if len(x) <= 100 and not cloud.is_dense else (4, 0.5)
    traces = [
        scatter(
            x=x,
            y=y,
            mode="markers",
            name="Extreme rows" if cloud.is_dense else "Rows",
            showlegend=cloud.is_dense,
            marker={"color": _INK if cloud.is_dense else colour, "size": size, "opacity": opacity},
            hovertemplate="%{x:.6g}, %{y:.6g}<extra></extra>",
        )
    ]
    outside = (x < x_range[0]) | (x > x_range[1]) | (y < y_range[0]) | (y > y_range[1])
    if outside.any():
        x, y = x[outside], y[outside]
        sides = [y > y_range[1], y < y_range[0], x > x_range[1]]
        symbols = np.select(
            sides, ["triangle-up", "triangle-down", "triangle-right"], "triangle-left"
        )
        traces.append(
            scatter(
                x=x.clip(*x_range),
                y=y.clip(*y_range),
                customdata=np.column_stack([x, y]),
                mode="markers",
                name="Beyond the axes",
                marker={"color": _INK, "size": 11, "symbol": symbols.tolist()},
                hovertemplate="%{customdata[0]:.6g}, %{customdata[1]:.6g}<extra></extra>",
                cliponaxis=False,
            )
        )
    return traces


def _heatmap(counts: Integers, axes: _Axes, colour: str) -> Any:
    _, x_range, y_range = axes
    shades = [shade(colour, lightness) for lightness in _LIGHTNESS]
    most = max(int(counts.max()), 2)
    stops = np.geomspace(1 / most, 1, len(shades)).tolist()
    clear = "rgba(255,255,255,0)"
    dx, dy = (x_range[1] - x_range[0]) / GRID[1], (y_range[1] - y_range[0]) / GRID[0]
    return graph_objects().Heatmap(
        z=counts,
        x0=x_range[0] + dx / 2,
        dx=dx,
        y0=y_range[0] + dy / 2,
        dy=dy,
        zmin=0,
        zmax=most,
        colorscale=[(0, clear), (stops[0] / 2, clear), *zip(stops, shades, strict=True)],
        showscale=False,
        showlegend=False,
        name="Density",
        hovertemplate="%{z:,} rows<extra></extra>",
    )


def _trend_lines(x: Floats, y: Floats) -> list[Any]:
    scatter = graph_objects().Scatter
    middle, low, median, high = trend(x, y)
    if not len(middle):
        return []
    edge = {"color": _INK, "width": 1.5, "dash": "dot"}
    band = {"x": middle, "mode": "lines", "name": "10-90%", "line": edge}
    return [
        scatter(y=low, **band),
        scatter(y=high, fill="tonexty", fillcolor="rgba(0,0,0,0.04)", **band),
        scatter(x=middle, y=median, mode="lines", name="Median", line={"color": _INK}),
    ]
