"""What all figures share."""

import html
from typing import Any

from fastmetrics._present.text import printable
from fastmetrics._runtime.errors import require

Figure = Any  # plotly.graph_objects.Figure, an optional dependency

# Okabe and Ito's colours, which most colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#555555"
_COLOURS: tuple[str, ...] = (BLUE, VERMILION, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_COLOURS += ("#882255", "#999933", "#332288")  # and three of Paul Tol's
_DASHES = ("solid", "dash", "dot", "dashdot")

# Plotly's own templates take longer to copy than ten million rows take to bin.
_AXIS = {"gridcolor": "#e8ecf1", "zerolinecolor": "#e8ecf1", "ticks": "", "automargin": True}
_TEMPLATE = {
    "layout": {
        "font": {"color": "#1c2733"},
        "plot_bgcolor": "white",
        "title": {"x": 0.05},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def graph_objects() -> Any:
    return require("plotly.graph_objects", "plot")


def new_figure(title: str) -> Figure:
    return styled(graph_objects().Figure(), title)


def styled(figure: Figure, title: str) -> Figure:
    margin = {"l": 70, "r": 30, "t": 80, "b": 60}
    return figure.update_layout(template=_TEMPLATE, title={"text": title}, margin=margin)


def as_text(name: object) -> str:
    """A user's name, such that Plotly takes none of it for markup or TeX."""
    return html.escape(printable(str(name)), quote=False).replace("$", "&#36;")


def line_style(index: int) -> dict[str, Any]:
    cycle, colour = divmod(index, len(_COLOURS))
    return {"color": _COLOURS[colour], "dash": _DASHES[cycle % len(_DASHES)]}


def shade(colour: str, lightness: float) -> str:
    """The colour mixed with white, up to a `lightness` of 1, or with black, down to -1."""
    target, share = 255 if lightness > 0 else 0, abs(lightness)
    mixed = [round(part + share * (target - part)) for part in bytes.fromhex(colour[1:])]
    return f"#{bytes(mixed).hex()}"


def set_subtitle(figure: Figure, text: str) -> None:
    figure.update_layout(title={"subtitle": {"text": text, "font": {"color": GREY}}})
