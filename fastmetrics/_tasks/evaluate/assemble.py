"""From what the passes measured to a Report."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._data.batch import AxisNames
from fastmetrics._data.label_types import as_integers_if_plain
from fastmetrics._data.labels import rank_rows
from fastmetrics._engine.arithmetic import any_of, average
from fastmetrics._engine.crossing import notes_on_crossing
from fastmetrics._engine.definition import Definition
from fastmetrics._engine.mean_baseline import predicting_the_mean
from fastmetrics._engine.measured import Measured
from fastmetrics._engine.request import Measurement, Request
from fastmetrics._metrics.uncertainty import notes_on_unlike_crps
from fastmetrics._reducers.summary import Summary
from fastmetrics._runtime.typing import Floats
from fastmetrics._sources.source import Source
from fastmetrics._tasks.evaluate import notes
from fastmetrics._tasks.evaluate.baselines import Baselines
from fastmetrics._tasks.evaluate.cells import Cells, shaper
from fastmetrics._tasks.evaluate.report import GridReport, Report, Tables


def assemble(
    request: Request, measurement: Measurement, source: Source, baselines: Baselines | None = None
) -> Report:
    summary, overall, by_group = measurement
    names = summary.names
    metrics, dropped = request.metrics, []
    if request.everything:
        dropped = [name for name, metric in metrics.items() if _suits_no_model(overall, metric)]
        metrics = {name: metric for name, metric in metrics.items() if name not in dropped}

    by_output = _score(metrics, overall, names)
    scores = _as_reported(metrics, by_output)
    details, groups = by_output, None
    if by_group:
        details = _with_keys(_score(metrics, by_group, names), summary, source.untyped_keys())
        groups = _as_reported(metrics, details)
    tables = Tables(
        models=None if names.models is None else scores,
        groups=groups,
        outputs=by_output if names.grid or summary.n_outputs > 1 else None,
        baselines=partial(_score_baselines, metrics, overall, names, baselines),
        details=details,
        directions={name: metric.best for name, metric in metrics.items()},
    )

    approximate = request.approximate_names(source.access)
    on_source = source.notes()
    on_groups = [*notes.on_groups(summary, by_group, source.untyped_keys())] if by_group else []

    # It holds only scores and sums, so a report keeps neither the source nor the states alive.
    def write_notes() -> list[str]:
        return [
            *on_source,
            *notes_on_crossing(overall),
            *notes.on_losing_to_the_mean(overall),
            *notes_on_unlike_crps(metrics, request.kinds),
            *notes.on_undefined_scores(metrics, overall, scores, groups),
            *notes.on_empty_outputs(by_output, details),
            *on_groups,
            *notes.on_the_request(dropped, approximate),
        ]

    kind = GridReport if names.grid else Report
    return kind(
        _by_name(scores),
        n=_count(overall.n_rows, names),
        n_missing=_count(overall.n_missing, names),
        tables=tables,
        write_notes=write_notes,
        approximate=approximate,
    )


def _count(counts: Floats, names: AxisNames) -> int:
    """With `axis`, the values of all outputs together. Otherwise, the most rows of any output."""
    if counts.shape[-1] == 1:
        return int(counts.item(0))
    return int(counts[0, 0].sum() if names.grid else counts[0, 0].max())


def _suits_no_model(measured: Measured, metric: Definition) -> bool:
    return metric.domain is not None and bool(
        np.any(measured.outside_domain(metric), axis=-1).all()
    )


def _score(metrics: Mapping[str, Definition], measured: Measured, names: AxisNames) -> Cells:
    scores = {name: measured.score(metric) for name, metric in metrics.items()}
    return Cells(scores, measured.n_rows[:, 0], names)


def _as_reported(metrics: Mapping[str, Definition], cells: Cells) -> Cells:
    """Without `axis`, several outputs have one score, from those that have rows."""
    if cells.names.grid or cells.n_rows.shape[-1] == 1:
        return cells
    has_rows = cells.n_rows[:, None] > 0
    is_complete = has_rows.all()
    scores = {}
    for name, own in cells.scores.items():
        if not is_complete:
            # The mean of the others stands in, which changes neither their mean nor their largest.
            with np.errstate(divide="ignore", invalid="ignore"):
                mean = average(np.where(has_rows, own, 0)) / has_rows.mean(axis=-1)
            own = np.where(has_rows, own, mean[..., None])
        scores[name] = metrics[name].over_outputs(own)[..., None]
    n_rows = cells.n_rows.max(axis=-1, keepdims=True)
    return cells._replace(scores=scores, n_rows=n_rows, names=AxisNames(cells.names.models))


def _by_name(overall: Cells) -> dict[str, Any]:
    """Each metric's score or, if the models have names, a dict of their scores."""
    models, _, grid = overall.names
    if models is None and not grid:
        return {name: own.item() for name, own in overall.scores.items()}
    shape_output = shaper(grid) if grid else None
    found = {}
    for name, (by_model,) in overall.scores.items():
        if shape_output:
            listed = [shape_output(name, own) for own in by_model]
        else:
            listed = by_model[:, 0].tolist()
        found[name] = listed[0] if models is None else dict(zip(models, listed, strict=True))
    return found


def _with_keys(cells: Cells, summary: Summary, untyped: Sequence[str]) -> Cells:
    """`untyped` keys become integers if they all look like them."""
    keys = dict(zip(summary.key_names, summary.labels, strict=True))
    if not untyped:
        return cells._replace(keys=keys)
    keys = {n: as_integers_if_plain(key) if n in untyped else key for n, key in keys.items()}
    order = rank_rows(list(keys.values()))[0].argsort()
    return cells._replace(
        scores={name: own[order] for name, own in cells.scores.items()},
        n_rows=cells.n_rows[order],
        keys={name: key.take(order) for name, key in keys.items()},
    )


def _score_baselines(
    metrics: Mapping[str, Definition], overall: Measured, names: AxisNames, given: Baselines | None
) -> Cells:
    labels, scores = given or (["mean"], {})
    if labels == ["mean"]:  # the truth's own variance gives an R² of exactly 0, and needs no pass
        constant = predicting_the_mean(overall)
        scores = scores | {
            name: constant.score(metric)
            for name, metric in metrics.items()
            if all(need in constant.values for need in metric.needs)
            and not any_of(constant.out_of_range(metric))
        }
    n_rows = overall.n_rows[:, 0]
    scores = {name: own for name, own in scores.items() if name in metrics}
    if n_rows.size > 1 and not n_rows.all():
        scores = {name: np.where(n_rows > 0, own, np.nan) for name, own in scores.items()}
    cells = Cells(scores, n_rows, names._replace(models=labels), None, "baseline", has_counts=False)
    return _as_reported(metrics, cells)
