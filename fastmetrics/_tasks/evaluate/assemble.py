"""From what the passes measured to the tables of a Report."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from fastmetrics._data.label_types import as_integers_if_plain, labels_of_objects
from fastmetrics._data.labels import Labels, rank_rows
from fastmetrics._engine.arithmetic import any_of
from fastmetrics._engine.crossing import notes_on_crossing
from fastmetrics._engine.definition import Definition
from fastmetrics._engine.mean_baseline import predicting_the_mean
from fastmetrics._engine.measured import Measured
from fastmetrics._engine.request import Measurement, Request
from fastmetrics._present.table import Table, keyed_table
from fastmetrics._reducers.summary import Summary
from fastmetrics._runtime.typing import Array, Floats
from fastmetrics._sources.source import Source
from fastmetrics._tasks.evaluate import notes
from fastmetrics._tasks.evaluate.baselines import Baselines
from fastmetrics._tasks.evaluate.report import Report


def assemble(
    request: Request, measurement: Measurement, source: Source, baselines: Baselines | None = None
) -> Report:
    summary, overall, by_group = measurement
    dropped = [name for name, m in request.metrics.items() if _suits_no_model(overall, m)]
    metrics = {name: metric for name, metric in request.metrics.items() if name not in dropped}
    by_output = {name: overall.score(metric) for name, metric in metrics.items()}
    scores = _over_outputs(metrics, by_output)
    n_rows = int(overall.n_rows[0, 0, 0])
    model_names = summary.names.models

    models = groups = outputs = None
    if model_names is not None:
        sizes = np.full(len(model_names), n_rows)
        of_models = {name: own[0] for name, own in scores.items()}
        models = Table({"model": _as_objects(model_names), "n": sizes, **of_models})
    if summary.n_outputs > 1:
        outputs = _tabulate_outputs(summary, by_output)
    found = [*source.notes(), *notes_on_crossing(overall), *notes.on_losing_to_the_mean(overall)]
    if by_group:
        group_scores = _over_outputs(metrics, {n: by_group.score(m) for n, m in metrics.items()})
        groups = _tabulate_groups(summary, by_group, group_scores, source.untyped_keys())
        found += notes.on_undefined_scores(metrics, overall, scores, by_group, group_scores)
        found += notes.on_groups(summary, by_group, source.untyped_keys())
    else:
        found += notes.on_undefined_scores(metrics, overall, scores, None, {})
    approximate = request.approximate_names(source.access)
    found += notes.on_the_request(dropped, approximate)

    names, of_baselines = baselines or _mean_baseline(metrics, overall)
    if baselines and names == ["mean"]:  # the truth's own variance gives an R² of exactly 0
        of_baselines = of_baselines | _mean_baseline(metrics, overall).scores
    columns = {name: own[0] for name, own in _over_outputs(metrics, of_baselines).items()}
    return Report(
        {name: _by_model(own[0].tolist(), model_names) for name, own in scores.items()},
        n=n_rows,
        n_missing=int(overall.n_missing[0, 0, 0]),
        models=models,
        groups=groups,
        outputs=outputs,
        baselines=Table({"baseline": _as_objects(names), **columns}),
        notes=found,
        approximate=approximate,
    )


def _suits_no_model(measured: Measured, metric: Definition) -> bool:
    return metric.domain is not None and bool(
        np.any(measured.outside_domain(metric), axis=-1).all()
    )


def _over_outputs(
    metrics: Mapping[str, Definition], scores: Mapping[str, Floats]
) -> dict[str, Floats]:
    """From groups by models by outputs, to groups by models."""
    return {
        name: own[..., 0] if own.shape[-1] == 1 else metrics[name].over_outputs(own)
        for name, own in scores.items()
        if name in metrics
    }


def _by_model(
    scores: list[float], names: Sequence[Hashable] | None
) -> float | dict[Hashable, float]:
    return scores[0] if names is None else dict(zip(names, scores, strict=True))


def _as_objects(names: Sequence[Hashable]) -> Array:
    return np.fromiter(names, object, len(names))


def _tabulate_outputs(summary: Summary, scores: Mapping[str, Floats]) -> Table:
    labels = np.arange(summary.n_outputs)
    if summary.names.outputs is not None:
        labels = labels_of_objects(list(summary.names.outputs)).as_array()
    keys = {"output": labels.repeat(summary.n_models)}
    if summary.names.models is not None:
        keys["model"] = np.tile(_as_objects(summary.names.models), summary.n_outputs)
    return Table({**keys, **{name: own[0].T.ravel() for name, own in scores.items()}}, len(keys))


def _tabulate_groups(
    summary: Summary, measured: Measured, scores: Mapping[str, Floats], untyped: Sequence[str]
) -> Table:
    """A row for each group and model. `untyped` keys become integers if they all look like them."""
    keys: dict[str, Labels] = dict(zip(summary.key_names, summary.labels, strict=True))
    columns = {"n": measured.n_rows[..., 0].astype(np.int64), **scores}
    if untyped:
        keys = {n: as_integers_if_plain(key) if n in untyped else key for n, key in keys.items()}
        order = rank_rows(list(keys.values()))[0].argsort()
        keys = {name: key.take(order) for name, key in keys.items()}
        columns = {name: values[order] for name, values in columns.items()}
    flat = {name: values.ravel() for name, values in columns.items()}
    if summary.names.models is None:
        return keyed_table(keys, flat)
    group_of_row = np.arange(summary.n_groups).repeat(summary.n_models)
    models = np.tile(_as_objects(summary.names.models), summary.n_groups)
    keys = {name: key.take(group_of_row) for name, key in keys.items()}
    return keyed_table(keys, {"model": models, **flat}, n_labels=1)


def _mean_baseline(metrics: Mapping[str, Definition], measured: Measured) -> Baselines:
    constant = predicting_the_mean(measured)
    scores = {
        name: constant.score(metric)
        for name, metric in metrics.items()
        if all(need in constant.values for need in metric.needs)
        and not any_of(constant.out_of_range(metric))
    }
    return Baselines(["mean"], scores)
