"""Everything that the page shows, from passes over the rows that all of its parts share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from fastmetrics._data.batch import Batch, one_model, ungrouped
from fastmetrics._data.distributions import has_point
from fastmetrics._data.roles import Kind
from fastmetrics._engine.executor import applied_to, both, together
from fastmetrics._engine.request import Request
from fastmetrics._present.figures import Figure, line_style
from fastmetrics._present.table import Table
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._sources.source import Access, Source
from fastmetrics._tasks.calibration.calibration import measure_calibration
from fastmetrics._tasks.compare.compare import make_comparison
from fastmetrics._tasks.compare.comparison import Comparison
from fastmetrics._tasks.compare.settings import Settings
from fastmetrics._tasks.diagnose.diagnose import read_findings
from fastmetrics._tasks.diagnose.finding import Finding
from fastmetrics._tasks.evaluate.baselines import Constants
from fastmetrics._tasks.evaluate.evaluate import make_report
from fastmetrics._tasks.evaluate.report import Report
from fastmetrics._tasks.html_report.worst import Miss, find_worst
from fastmetrics._tasks.plots.curves import draw_rec_curves
from fastmetrics._tasks.plots.scatter import draw_both_scatters

PLOTTED_MODELS = 10


@dataclass(frozen=True)
class Details:
    """Of a model that is plotted."""

    figures: list[Figure]
    worst: list[Miss]


@dataclass(frozen=True)
class Results:
    """A model without a point prediction, such as an Interval, has no findings and no details."""

    comparison: Comparison
    report: Report
    calibration: Table
    curves: Figure | None
    findings: dict[Hashable, list[Finding]]  # best model first
    details: dict[Hashable, Details]


def read_results(
    source: Source,
    kinds: Sequence[Kind],
    request: Request,
    settings: Settings,
    constants: Constants | None,
) -> Reducer[Results]:
    access, names = source.access, settings.judging.names
    with_points = [model for model, kind in enumerate(kinds) if has_point(kind)]
    # Of many models, only the best are plotted, and those plots must wait for the ranking.
    plotted = with_points if len(with_points) <= PLOTTED_MODELS else []
    scores = both(
        make_comparison(source, settings), make_report(source, request, constants, baselines=True)
    )
    findings = together(_read_findings(model, kinds[model]) for model in with_points)
    details = together(_read_details(model, access) for model in plotted)
    curves = both(measure_calibration(access, kinds, names), _read_curves(access, names, kinds))
    ((comparison, report), (calibration, figure)), (found, drawn) = yield from both(
        both(scores, curves), both(findings, details)
    )
    ranking = [m for m in map(names.index, comparison.table["model"]) if m in with_points]
    if not plotted:
        plotted = ranking[:PLOTTED_MODELS]
        drawn = yield from together(_read_details(model, access) for model in plotted)
    return Results(
        comparison,
        report,
        calibration,
        figure,
        {names[model]: found[with_points.index(model)] for model in ranking},
        {names[model]: own for model, own in zip(plotted, drawn, strict=True)},
    )


def _as_point(model: int, batch: Batch) -> Batch:
    alone = one_model(model, batch)
    return alone.with_points(alone.points)


def _alone(model: int, batch: Batch) -> Batch:
    return _as_point(model, ungrouped(batch))


def _read_findings(model: int, kind: Kind) -> Reducer[list[Finding]]:
    return applied_to(partial(one_model, model), applied_to(ungrouped, read_findings(kind)))


def _read_details(model: int, access: Access) -> Reducer[Details]:
    scatters = draw_both_scatters(access, line_style(model)["color"])
    figures, worst = yield from both(
        applied_to(partial(_alone, model), scatters),
        applied_to(partial(_as_point, model), find_worst()),
    )
    return Details(figures, worst)


def _read_curves(
    access: Access, names: list[Hashable], kinds: Sequence[Kind]
) -> Reducer[Figure | None]:
    if not all(map(has_point, kinds)):
        return None
    return (
        yield from applied_to(ungrouped, draw_rec_curves(access, names, True, None, mode="lines"))
    )
