"""One self-contained page on several models."""

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics._data.batch import Source, one_model, ungrouped
from fastmetrics._data.parameters import omits_missing
from fastmetrics._engine.request import make_request
from fastmetrics._present.figures import Figure, graph_objects
from fastmetrics._present.table import Table
from fastmetrics._present.text import format_value
from fastmetrics._runtime.config import __version__
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.output import replacing
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.arguments import model_names, open_arguments
from fastmetrics._sources.files.file_set import check_not_an_input
from fastmetrics._sources.pieces import is_rereadable
from fastmetrics._tasks.compare.compare import BlockSize, Comparison, check_settings, compare_source
from fastmetrics._tasks.diagnose.diagnose import draw_findings
from fastmetrics._tasks.diagnose.evidence import collect_evidence
from fastmetrics._tasks.diagnose.finding import Finding
from fastmetrics._tasks.evaluate.baselines import training_constants
from fastmetrics._tasks.evaluate.evaluate import evaluate_source
from fastmetrics._tasks.evaluate.report import Report, describe_rows
from fastmetrics._tasks.plots.clouds import read_cloud
from fastmetrics._tasks.plots.curves import draw_rec_curves
from fastmetrics._tasks.plots.scatter import draw_scatter

_PLOTTED_MODELS = 10
_TABLE_ROWS = 200


@dataclass(frozen=True)
class _Model:
    name: Hashable
    report: Report
    findings: list[Finding]
    figures: list[Figure]


def write_html_report(
    path: str | os.PathLike[str],
    y_true: ArrayLike,
    models: Mapping[str, ArrayLike] | list[str],
    *,
    data: Any = None,
    by: Any = None,
    sample_weight: ArrayLike = None,
    y_train: ArrayLike = None,
    metrics: str | Iterable[str] | None = None,
    metric: str = "rmse",
    cluster: Any = None,
    block_size: BlockSize = "auto",
    confidence: float = 0.95,
    n_resamples: int = 2000,
    seed: int | None = 0,
    nan_policy: str = "raise",
    title: str = "Regression report",
) -> Path:
    """Write a page that opens offline: scores, baselines, leaderboard, findings, groups and plots.

    The arguments are those of `evaluate` and `compare`; `metric` ranks the models. The file is
    replaced whole or not at all. Returns its path.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fm.write_html_report(f"{folder}/report.html", [1, 2, 3, 4], {"a": [2, 2, 2, 8]}).name
    'report.html'
    """
    function = "write_html_report"
    jinja = require("jinja2", "plot")
    graph_objects()  # fail before the work
    settings = check_settings(function, metric, cluster, block_size, confidence, n_resamples, seed)
    omit, asked = omits_missing(function, nan_policy), make_request(metrics)
    request = make_request([*asked.names, *settings.request.names, *["all"] * asked.everything])
    open_by = partial(
        open_arguments, y_true, models, sample_weight, data=data, omit=omit, models=True
    )
    check_not_an_input(path, data)
    with replacing(path) as file:
        source, names = open_by(by=by), model_names(models)
        if not is_rereadable(source):
            raise ValueError(
                "A report reads its rows several times. Save the stream to a file first."
            )
        constants = {} if y_train is None else training_constants(y_train, omit)
        comparison = compare_source(open_by(by=cluster), names, settings)
        described = []
        for place, name in enumerate(comparison.table["model"]):
            own = source.map(partial(one_model, names.index(name)))
            report = evaluate_source(own, request, constants)
            described.append(_describe(name, report, own.map(ungrouped), place < _PLOTTED_MODELS))
        template = resources.files(__package__).joinpath("page.html.jinja").read_text("utf-8")
        page = jinja.Environment(autoescape=True, undefined=jinja.StrictUndefined).from_string(
            template
        )
        curves = draw_rec_curves(source.map(ungrouped), names, True, None, mode="lines")
        file.writelines(page.generate(_content(title, comparison, described, curves)))
    return Path(path)


def _describe(name: Hashable, report: Report, source: Source, with_plots: bool) -> _Model:
    clouds: dict[Hashable, Any] = {"": read_cloud(source)} if with_plots else {}
    figures = [draw_scatter(clouds, residuals) for residuals in (True, False) if clouds]
    return _Model(name, report, draw_findings(collect_evidence(source)), figures)


def _content(
    title: str, comparison: Comparison, models: list[_Model], curves: Figure
) -> dict[str, Any]:
    return {
        "title": title,
        "version": __version__,
        "rows": describe_rows(comparison.n, comparison.n_missing),
        "comparison": comparison,
        "baseline": format_value(comparison.baseline),
        "leaderboard": comparison.plot(),
        "scores": _scores(models),
        "groups": _groups(models, comparison.metric),
        "curves": curves.update_layout(showlegend=True),
        "models": models,
        "max_rows": _TABLE_ROWS,
        "plotted": _PLOTTED_MODELS,
        "plotly": require("plotly.offline", "plot").get_plotlyjs(),
    }


def _scores(models: list[_Model]) -> Table:
    baselines = models[0].report.baselines
    labels = [model.name for model in models] + [
        f"Predicting the {b}" for b in baselines["baseline"]
    ]
    columns = {
        metric: np.array(
            [model.report.get(metric) for model in models]
            + list(baselines.get(metric, [None] * baselines.n_rows)),
            object,
        )
        for metric in dict.fromkeys(metric for model in models for metric in model.report)
    }
    return Table({"model": np.fromiter(labels, object, len(labels)), **columns})


def _groups(models: list[_Model], metric: str) -> Table | None:
    """Each model's score in the largest groups."""
    first = models[0].report.groups
    if first is None:
        return None
    rows = np.sort(np.argsort(-first["n"], kind="stable")[:_TABLE_ROWS])
    keys = {name: first[name][rows] for name in list(first)[: first.n_keys + 1]}
    scores = {
        f"{m.name}: {metric}": m.report.groups[metric][rows] for m in models if m.report.groups
    }
    return Table(keys | scores, first.n_keys, zones=first.zones)
