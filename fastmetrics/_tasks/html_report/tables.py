"""The page's tables, in words for a reader who does not know the library."""

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from fastmetrics._engine.definition import Definition
from fastmetrics._metrics.names import is_built_in
from fastmetrics._present.table import Table
from fastmetrics._present.text import format_label, format_value
from fastmetrics._runtime.typing import Integers
from fastmetrics._tasks.compare.comparison import Comparison
from fastmetrics._tasks.compare.verdicts import REFERENCE, WORSE
from fastmetrics._tasks.evaluate.report import Report
from fastmetrics._tasks.html_report.periods import title_of_key
from fastmetrics._tasks.html_report.worst import Miss

MAX_GROUPS = 200
_TITLES = {
    "r2": "R²",
    "r2_zero": "R² about zero",
    "smape": "sMAPE",
    "medae": "Median absolute error",
    "max_error": "Largest error",
    "rmse_mae_ratio": "RMSE / MAE",
    "crps_fair": "Fair CRPS",
    "spread_skill": "Spread / skill",
    "mean_true": "Mean actual",
    "mean_pred": "Mean prediction",
}
_ACRONYMS = frozenset(
    [
        "mae",
        "mse",
        "rmse",
        "nrmse",
        "mape",
        "wape",
        "msle",
        "rmsle",
        "ccc",
        "nse",
        "kge",
        "aoc",
        "crps",
        "wql",
    ]
)


class Cell(NamedTuple):
    text: str
    style: str = ""  # a class of the page's: "key", or a verdict
    colour: str = ""  # of the model that it names


class Grid(NamedTuple):
    header: list[Cell]
    rows: list[list[Cell]]


def title_of(metric: str) -> str:
    """A metric's short name as a heading. A user's own metric keeps its name."""
    if not is_built_in(metric):
        return metric
    name, bracket, parameter = metric.partition("(")
    if name in _ACRONYMS:
        return name.upper() + bracket + parameter
    if name.startswith(("coverage_", "width_", "interval_score_")):
        family, _, level = metric.rpartition("_")
        return f"{level}% {family.replace('_', ' ')}"
    return _TITLES.get(metric) or metric.replace("_", " ").capitalize()


def _model(name: Hashable, colours: Mapping[Hashable, str]) -> Cell:
    return Cell(format_label(name), "key", colours[name])


def _interval(low: float, high: float) -> Cell:
    if math.isnan(low) or (math.isinf(low) and math.isinf(high)):
        return Cell("unbounded")
    if math.isinf(high):
        return Cell(f"{format_value(low)} or more")
    if math.isinf(low):
        return Cell(f"{format_value(high)} or less")
    return Cell(f"{format_value(low)} to {format_value(high)}")


def _difference_header(comparison: Comparison) -> list[Cell]:
    return [
        Cell(f"Difference from {format_label(comparison.reference)}"),
        Cell(f"{100 * comparison.confidence:.10g}% interval of the difference"),
        Cell("Verdict", "key"),
    ]


def _difference(table: Table, row: int, metric: Definition) -> list[Cell]:
    verdict, difference = table["verdict"][row], table["diff"][row]
    if verdict == REFERENCE:
        return [Cell(""), Cell(""), Cell("Reference", "key")]
    text = f"+{format_value(difference)}" if difference > 0 else format_value(difference)
    their_score = table["score"][row] - difference
    if metric.best == "low" and metric.limits[0] == 0 and their_score > 0:
        text += f" ({difference / their_score:+,.1%})"
    ends = _interval(table["diff_low"][row], table["diff_high"][row])
    return [Cell(text), ends, Cell(verdict.capitalize(), f"key {verdict}")]


def leaderboard(
    comparison: Comparison, metric: Definition, colours: Mapping[Hashable, str]
) -> Grid:
    table = comparison.table
    interval = f"{100 * comparison.confidence:.10g}% interval"
    header = [Cell("Model", "key"), Cell(title_of(comparison.metric)), Cell(interval)]
    rows = [
        [_model(name, colours), Cell(format_value(score)), _interval(low, high)]
        for name, score, low, high in zip(
            table["model"], table["score"], table["low"], table["high"], strict=True
        )
    ]
    if table.n_rows == 1:
        return Grid(header, rows)
    rows = [cells + _difference(table, row, metric) for row, cells in enumerate(rows)]
    return Grid(header + _difference_header(comparison), rows)


def shown_groups(comparison: Comparison, groups: Table) -> tuple[Integers, Integers]:
    """The groups in which a model is worse, most clearly first; then the largest of the rest."""
    n_models = comparison.table.n_rows
    is_worse = (groups["verdict"] == WORSE).reshape(-1, n_models)
    losses = np.where(is_worse, abs(groups["diff"]).reshape(-1, n_models), 0).max(axis=1)
    order = np.lexsort([-groups["n"][::n_models], -losses])[:MAX_GROUPS]
    has_worse = is_worse.any(axis=1)[order]
    return order[has_worse], np.sort(order[~has_worse])


def by_group(
    comparison: Comparison,
    groups: Table,
    chosen: Integers,
    metric: Definition,
    colours: Mapping[Hashable, str],
    periods: Mapping[str, str],
) -> Grid:
    """A row for each chosen group and each model but the reference, which has a column."""
    names, keys = comparison.table["model"].tolist(), list(groups)[: groups.n_keys - 1]
    reference, title = names.index(comparison.reference), title_of(comparison.metric)
    others = [place for place in range(len(names)) if place != reference]
    header = [Cell(title_of_key(key, periods), "key") for key in keys]
    header += [Cell("Rows"), Cell(f"{title} of {format_label(comparison.reference)}")]
    if others:
        header += [Cell("Model", "key"), Cell(title), *_difference_header(comparison)]
    rows = []
    for first in chosen * len(names):
        shared = [Cell(groups.formatter(key)(groups[key][first]), "key") for key in keys]
        shared += [Cell(format_value(groups[own][first + reference])) for own in ("n", "score")]
        if not others:
            rows.append(shared)
        for place in others:
            own = [
                _model(names[place], colours),
                Cell(format_value(groups["score"][first + place])),
            ]
            rows.append(shared + own + _difference(groups, first + place, metric))
            shared = [Cell("")] * len(shared)
    return Grid(header, rows)


def every_metric(report: Report, ranked: list[Hashable], colours: Mapping[Hashable, str]) -> Grid:
    """The models, best first, and then the baselines."""
    table = report.models_and_baselines()
    names = table["model"].tolist()
    labels = {names.index(name): _model(name, colours) for name in ranked}
    labels |= {row: Cell(names[row].capitalize(), "key") for row in range(len(ranked), len(names))}
    rows = [[label, *(Cell(table[m][row]) for m in report)] for row, label in labels.items()]
    return Grid([Cell("Model", "key"), *(Cell(title_of(metric)) for metric in report)], rows)


def every_metric_by_group(groups: Table, n_models: int, periods: Mapping[str, str]) -> Grid:
    """Of a report's largest groups."""
    largest = np.sort(np.argsort(-groups["n"][::n_models], kind="stable")[:MAX_GROUPS])
    rows = np.add.outer(largest * n_models, np.arange(n_models)).ravel()
    header, *cells = groups.take(rows).cells(None)
    n_keys = groups.n_keys
    keys = [title_of_key(key, periods) for key in header[: n_keys - 1]]
    header = [*keys, "Model", "Rows", *map(title_of, header[n_keys + 1 :])]
    styles = ["key"] * n_keys + [""] * (len(header) - n_keys)
    return Grid(list(map(Cell, header, styles)), [list(map(Cell, row, styles)) for row in cells])


def largest_errors(misses: list[Miss], periods: Mapping[str, str]) -> Grid:
    header = [
        Cell("Row, counted from 0"),
        *(Cell(title_of_key(key, periods), "key") for key in misses[0].keys),
    ]
    rows = [
        [
            Cell(f"{row:,}"),
            *(Cell(label, "key") for label in keys.values()),
            *(Cell(format_value(value)) for value in (actual, predicted, actual - predicted)),
        ]
        for row, keys, actual, predicted in misses
    ]
    return Grid([*header, Cell("Actual"), Cell("Predicted"), Cell("Residual")], rows)
