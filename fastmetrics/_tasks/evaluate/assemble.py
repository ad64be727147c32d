"""From what the passes measured to a Report."""

from collections.abc import Hashable, Mapping, Sequence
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
from fastmetrics._tasks.evaluate.cells import Cells, as_array_of
from fastmetrics._tasks.evaluate.report import GridReport, Report, Tables


def assemble(
    request: Request, measurement: Measurement, source: Source, baselines: Baselines | None = None
) -> Report:
    summary, overall, by_group = measurement
    names = summary.names
    dropped = [name for name, m in request.metrics.items() if _suits_no_model(overall, m)]
    metrics = {name: metric for name, metric in request.metrics.items() if name not in dropped}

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

    found = [*source.notes(), *notes_on_crossing(overall), *notes.on_losing_to_the_mean(overall)]
    found += notes_on_unlike_crps(metrics, request.kinds)
    found += notes.on_undefined_scores(metrics, overall, scores, groups)
    found += notes.on_empty_outputs(by_output, details)
    if by_group:
        found += notes.on_groups(summary, by_group, source.untyped_keys())
    approximate = request.approximate_names(source.access)
    found += notes.on_the_request(dropped, approximate)

    kind = GridReport if names.grid else Report
    return kind(
        {name: _by_model(name, own[0], names) for name, own in scores.scores.items()},
        n=_count(overall.n_rows, names),
        n_missing=_count(overall.n_missing, names),
        tables=tables,
        notes=found,
        approximate=approximate,
    )


def _count(counts: Floats, names: AxisNames) -> int:
    """The total of the outputs' counts. Without `axis` they are of the same rows: the largest."""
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


def _by_model(name: str, scores: Floats, names: AxisNames) -> Any | dict[Hashable, Any]:
    """From models by outputs."""
    if names.grid:
        listed = [as_array_of(names.grid, name, own) for own in scores]
    else:
        listed = scores[:, 0].tolist()
    return listed[0] if names.models is None else dict(zip(names.models, listed, strict=True))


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
