"""One self-contained page on several models."""

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics._data.batch import Batch, one_model, ungrouped
from fastmetrics._data.parameters import omits_missing
from fastmetrics._engine.executor import applied_to, both, run, together
from fastmetrics._engine.request import Request
from fastmetrics._metrics.names import DEFAULTS, MetricLike, MetricsLike, list_metrics, make_request
from fastmetrics._present.figures import Figure, graph_objects
from fastmetrics._present.table import Table
from fastmetrics._present.text import format_value
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._runtime.config import __version__
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.output import replacing
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.arguments import Arguments, require_models
from fastmetrics._sources.files.file_set import check_not_an_input
from fastmetrics._sources.source import Source
from fastmetrics._tasks.compare.compare import make_comparison
from fastmetrics._tasks.compare.comparison import Comparison
from fastmetrics._tasks.compare.settings import BlockSize, Settings, check_judging, check_settings
from fastmetrics._tasks.diagnose.diagnose import draw_findings
from fastmetrics._tasks.diagnose.evidence import collect_evidence
from fastmetrics._tasks.diagnose.finding import Finding
from fastmetrics._tasks.evaluate.baselines import Constants, training_constants
from fastmetrics._tasks.evaluate.evaluate import make_report
from fastmetrics._tasks.evaluate.report import Report, describe_rows
from fastmetrics._tasks.plots.clouds import require_rereadable
from fastmetrics._tasks.plots.curves import draw_rec_curves
from fastmetrics._tasks.plots.scatter import draw_both_scatters

_PLOTTED_MODELS = 10
_TABLE_ROWS = 200


@dataclass(frozen=True)
class _Model:
    name: Hashable
    findings: list[Finding]
    figures: list[Figure]
    groups: Table | None


@dataclass(frozen=True)
class _Page:
    comparison: Comparison
    report: Report
    curves: Figure
    models: list[_Model]  # best first


def write_html_report(
    path: str | os.PathLike[str],
    y_true: ArrayLike,
    models: Mapping[str, ArrayLike] | list[str],
    *,
    data: Any = None,
    by: Any = None,
    sample_weight: ArrayLike = None,
    y_train: ArrayLike = None,
    metrics: MetricsLike | None = None,
    metric: MetricLike = "rmse",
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
    omit = omits_missing(function, nan_policy)
    request = make_request([*(DEFAULTS if metrics is None else list_metrics(metrics)), metric])
    arguments = Arguments(y_true, models, data, sample_weight, by, cluster, omit, function)
    judging = check_judging(
        function, require_models(arguments), None, confidence, n_resamples, seed
    )
    settings = check_settings(function, arguments, metric, block_size, judging)
    check_not_an_input(path, data)
    with replacing(path) as file:
        names, source = require_models(arguments), arguments.open()
        require_rereadable(function, source.access)
        constants = None if y_train is None else training_constants(y_train, omit)
        page = run(source, _read_page(source, names, request, settings, constants))
        text = resources.files(__package__).joinpath("page.html.jinja").read_text("utf-8")
        template = jinja.Environment(autoescape=True, undefined=jinja.StrictUndefined).from_string(
            text
        )
        file.writelines(template.generate(_content(title, page)))
    return Path(path)


def _read_page(
    source: Source,
    names: list[Hashable],
    request: Request,
    settings: Settings,
    constants: Constants | None,
) -> Reducer[_Page]:
    """Everything on the page shares its passes."""
    access, places = source.access, range(len(names))

    def scatters_of(chosen: Iterable[int]) -> Reducer[list[list[Figure]]]:
        return together(applied_to(partial(_alone, i), draw_both_scatters(access)) for i in chosen)

    # Of many models, only the best are plotted, and those plots must wait for the ranking.
    plotted = list(places) if len(names) <= _PLOTTED_MODELS else []
    scores = both(
        make_comparison(source, settings),
        make_report(source, request, constants, baselines=True),
    )
    plots = both(
        applied_to(ungrouped, draw_rec_curves(access, names, True, None, mode="lines")),
        scatters_of(plotted),
    )
    evidence = together(applied_to(partial(_alone, i), collect_evidence()) for i in places)
    ((comparison, report), (curves, scatters)), found = yield from both(
        both(scores, plots), evidence
    )
    ranking = [names.index(name) for name in comparison.table["model"]]
    if not plotted:
        plotted = ranking[:_PLOTTED_MODELS]
        scatters = yield from scatters_of(plotted)
    figures = dict(zip(plotted, scatters, strict=True))
    models = [
        _Model(names[i], draw_findings(found[i]), figures.get(i, []), _groups_of(report, i))
        for i in ranking
    ]
    return _Page(comparison, report, curves, models)


def _alone(model: int, batch: Batch) -> Batch:
    return one_model(model, ungrouped(batch))


def _groups_of(report: Report, model: int) -> Table | None:
    if report.groups is None or report.models is None:
        return None
    rows = np.arange(model, report.groups.n_rows, report.models.n_rows)
    return report.groups.take(rows, [name for name in report.groups if name != "model"])


def _content(title: str, page: _Page) -> dict[str, Any]:
    comparison = page.comparison
    return {
        "title": title,
        "version": __version__,
        "rows": describe_rows(comparison.n, comparison.n_missing),
        "comparison": comparison,
        "baseline": format_value(comparison.baseline),
        "leaderboard": comparison.plot(),
        "scores": _scores(page),
        "score_notes": [note for note in page.report.notes if note not in comparison.notes],
        "groups": _largest_groups(page.models, comparison.metric),
        "curves": page.curves.update_layout(showlegend=True),
        "models": page.models,
        "max_rows": _TABLE_ROWS,
        "plotted": _PLOTTED_MODELS,
        "plotly": require("plotly.offline", "plot").get_plotlyjs(),
    }


def _scores(page: _Page) -> Table:
    """The models, best first, and then the baselines."""
    table = page.report.models_and_baselines()
    names = table["model"].tolist()
    rows = [names.index(model.name) for model in page.models]
    return table.take(np.array([*rows, *range(len(rows), table.n_rows)]))


def _largest_groups(models: list[_Model], metric: str) -> Table | None:
    """Each model's score in them."""
    first = models[0].groups
    if first is None:
        return None
    rows = np.sort(np.argsort(-first["n"], kind="stable")[:_TABLE_ROWS])
    keys = first.take(rows, list(first)[: first.n_keys + 1])
    scores = {f"{m.name}: {metric}": m.groups[metric][rows] for m in models if m.groups}
    return Table({**keys, **scores}, first.n_keys, zones=first.zones)
