"""What the page says: the values that its template takes."""

import math
import os
from collections import defaultdict
from collections.abc import Hashable, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from fastmetrics._present.figures import Figure, line_style
from fastmetrics._present.leaderboard import draw_leaderboard
from fastmetrics._present.table import Table
from fastmetrics._present.text import count, format_label, format_value
from fastmetrics._sources.arguments import Arguments
from fastmetrics._sources.files.file_set import Files
from fastmetrics._tasks.calibration.plot import draw_calibration
from fastmetrics._tasks.compare.comparison import list_conclusions
from fastmetrics._tasks.compare.settings import Settings
from fastmetrics._tasks.compare.verdicts import is_all_clear
from fastmetrics._tasks.diagnose.finding import Finding
from fastmetrics._tasks.evaluate.report import describe_rows
from fastmetrics._tasks.html_report import tables
from fastmetrics._tasks.html_report.figures import draw_over_time
from fastmetrics._tasks.html_report.reading import PLOTTED_MODELS, Results

_MAX_NAMED_FILES = 3
_DIRECTIONS = {"low": "lower", "high": "higher", "zero": "nearer to zero"}


class SharedFinding(NamedTuple):
    """One finding, and all the models that show it."""

    finding: Finding
    models: list[Hashable]


def describe_source(arguments: Arguments) -> str:
    """Files go by their names alone, since the folders are no business of the page's reader."""
    data = arguments.data
    if isinstance(data, str | os.PathLike | list | tuple):
        data = Files(data)
    if data is None:
        source = "Arrays of actual values and predictions"
    else:
        if isinstance(data, Files):
            names = [PurePath(path).name or path for path in str(data).split(", ")]
            where = (
                ", ".join(names) if len(names) <= _MAX_NAMED_FILES else count(len(names), "file")
            )
        elif isinstance(data, Mapping):
            where = "a table in memory"
        else:
            where = f"a {type(data).__module__.partition('.')[0]} {type(data).__name__}"
        source = f"Column “{format_label(arguments.y_true)}” of {where}"
    if arguments.sample_weight is None:
        return source
    if data is None:
        return f"{source}, with weights"
    return f"{source}, weighted by “{format_label(arguments.sample_weight)}”"


def page_content(
    results: Results, settings: Settings, periods: Mapping[str, str]
) -> dict[str, Any]:
    comparison, report = results.comparison, results.report
    names, ranked = settings.judging.names, comparison.table["model"].tolist()
    colours = {name: line_style(index)["color"] for index, name in enumerate(names)}
    title = tables.title_of(comparison.metric)
    figure = None
    if len(names) > 1:
        figure = draw_leaderboard(comparison.table, title, comparison.confidence, colours)
    verdict, *qualifications = list_conclusions(comparison, title)
    faults, descriptions = _share_findings(results.findings)
    return {
        "verdict": verdict,
        "qualifications": [(sentence, not is_all_clear(sentence)) for sentence in qualifications],
        "rows": describe_rows(comparison.n, comparison.n_missing),
        "metric": title,
        "direction": _DIRECTIONS[settings.metric.best],
        "baseline": format_value(comparison.baseline) if math.isfinite(comparison.baseline) else "",
        "confidence": f"{100 * comparison.confidence:.10g}%",
        "resampling": str(comparison.resampling),
        "notes": comparison.notes,
        "colours": colours,
        "leaderboard": tables.leaderboard(comparison, settings.metric, colours),
        "leaderboard_figure": figure,
        "groups": _groups(results, settings, colours, periods),
        "scores": tables.every_metric(report, ranked, colours),
        "score_notes": [note for note in report.notes if note not in comparison.notes],
        "curves": _plain_curves(results),
        "calibration": _coloured_calibration(results.calibration, names),
        "is_diagnosed": bool(results.findings),
        "faults": faults,
        "faultless": [n for n, own in results.findings.items() if not any(f.is_fault for f in own)],
        "descriptions": descriptions,
        "models": [
            (
                name,
                results.details[name].figures,
                tables.largest_errors(results.details[name].worst, periods),
            )
            for name in ranked
            if name in results.details
        ],
        "n_plotted": PLOTTED_MODELS if len(results.details) < len(results.findings) else None,
    }


def _groups(
    results: Results,
    settings: Settings,
    colours: Mapping[Hashable, str],
    periods: Mapping[str, str],
) -> dict[str, Any] | None:
    comparison, groups, names = (
        results.comparison,
        results.comparison.groups,
        settings.judging.names,
    )
    if groups is None or results.report.groups is None:
        return None
    worse, others = (
        tables.by_group(comparison, groups, chosen, settings.metric, colours, periods)
        for chosen in tables.shown_groups(comparison, groups)
    )
    return {
        "keys": " and ".join(
            periods.get(key, format_label(key)) for key in list(groups)[: groups.n_keys - 1]
        ),
        "count": groups.n_rows // len(names),
        "limit": tables.MAX_GROUPS,
        "worse": worse,
        "table": tables.Grid(worse.header, worse.rows + others.rows),
        "over_time": draw_over_time(groups, names, tables.title_of(comparison.metric)),
        "every_metric": tables.every_metric_by_group(results.report.groups, len(names), periods),
    }


def _coloured_calibration(table: Table, names: list[Hashable]) -> Figure:
    """It may leave some models out, and the rest keep their colours."""
    figure = draw_calibration(table)
    for trace, name in zip(figure.data, dict.fromkeys(table["model"]), strict=True):
        trace.line = line_style(names.index(name))
    return figure


def _plain_curves(results: Results) -> Figure | None:
    """The REC curves, with titles that need no knowledge of them."""
    if results.curves is None:
        return None
    for trace in results.curves.data:
        trace.name = trace.name.rpartition(" (AOC")[0]
    subtitle = {"text": "A higher curve is better. The largest errors may lie beyond the axis."}
    return results.curves.update_layout(
        title={"text": "Share of rows within an error", "subtitle": subtitle},
        xaxis_title="Absolute error",
        yaxis={"title": "Share of rows", "tickformat": ".0%"},
        showlegend=True,
    )


def _share_findings(
    findings: Mapping[Hashable, list[Finding]],
) -> tuple[list[SharedFinding], list[SharedFinding]]:
    """The faults, and the descriptions of the data. The best model speaks for each description."""
    shared: defaultdict[str, list[tuple[Finding, Hashable]]] = defaultdict(list)
    for name, own in findings.items():
        for finding in own:
            shared[finding.message if finding.is_fault else finding.kind].append((finding, name))
    found = [SharedFinding(alike[0][0], [name for _, name in alike]) for alike in shared.values()]
    faults = [own for own in found if own.finding.is_fault]
    return faults, [own for own in found if not own.finding.is_fault]
