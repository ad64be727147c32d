"""Which model is best, and whether the difference is real."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._data.batch import Batch, ungrouped
from fastmetrics._data.parameters import omits_missing
from fastmetrics._engine import crossing
from fastmetrics._engine.baselines import loss_of_best_constant
from fastmetrics._engine.definition import Definition
from fastmetrics._engine.executor import applied_to, both, run
from fastmetrics._engine.measured import Measured
from fastmetrics._metrics.catalogue import MAE
from fastmetrics._metrics.names import MetricLike
from fastmetrics._metrics.uncertainty import notes_on_unlike_crps
from fastmetrics._reducers.domains import MINIMA
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._reducers.summary import Summary
from fastmetrics._runtime.errors import no_rows
from fastmetrics._runtime.typing import ArrayLike, Floats, Integers
from fastmetrics._sources.arguments import Arguments, require_models
from fastmetrics._sources.source import Access, Source
from fastmetrics._tasks.compare.bootstrap import resampling_statistics, units_of
from fastmetrics._tasks.compare.buckets import hash_blocks, hash_clusters
from fastmetrics._tasks.compare.comparison import Comparison
from fastmetrics._tasks.compare.differences import tails_of_scores
from fastmetrics._tasks.compare.fields import as_fields, compare_fields
from fastmetrics._tasks.compare.group_units import GroupUnits, Hashing, summarise_groups
from fastmetrics._tasks.compare.groups import compare_groups, tabulate_groups
from fastmetrics._tasks.compare.notes import (
    notes_on_groups,
    notes_on_order,
    notes_on_panel,
    notes_on_scales,
)
from fastmetrics._tasks.compare.passes import Summaries, summarise_units
from fastmetrics._tasks.compare.resampling import choose_units
from fastmetrics._tasks.compare.settings import BlockSize, Settings, check_judging, check_settings
from fastmetrics._tasks.compare.standings import conclude, rank_scores

_OFTEN = 0.05  # as a share of the rows


def compare(
    y_true: ArrayLike,
    models: Mapping[str, ArrayLike] | list[str],
    *,
    data: Any = None,
    metric: MetricLike | None = None,
    reference: Hashable | None = None,
    along: int | str | None = None,
    where: ArrayLike = None,
    by: Any = None,
    sample_weight: ArrayLike = None,
    cluster: Any = None,
    block_size: BlockSize = "auto",
    confidence: float = 0.95,
    n_resamples: int = 2000,
    seed: int | None = 0,
    nan_policy: str = "raise",
) -> Comparison:
    """Rank models on the same rows, with bootstrap intervals for scores and paired differences.

    The differences' intervals and p-values allow for having picked the best model from the same
    data. An end of an interval that the data cannot bound is infinite.

    Args:
        metric: The metric that ranks the models. The default is rmse, or crps for predicted
            distributions, or the interval score for intervals.
        reference: The model that the others are judged against. The default is the best one.
        along: For fields of any shape, the axis of time, by position or by name. All other axes
            are pooled, and whole time steps are resampled in place of rows.
        where: With `along`, a boolean mask. It and `sample_weight` repeat as in `evaluate`.
        by: One key or a list of keys, as in `evaluate`. The verdicts hold for all groups at once.
        cluster: A key whose rows are resampled together, such as a user or a series.
        block_size: How many consecutive rows are resampled together. By default, blocks are used if
            neighbouring rows turn out to be dependent. 1 states that the rows are independent.

    Returns:
        A `Comparison`.

    >>> rng = np.random.default_rng(0)
    >>> y, noise, more = rng.normal(size=(3, 1000))
    >>> table = fm.compare(y, {"old": y + noise + 0.3 * more, "new": y + noise}).table
    >>> bool(table["high"][0] > table["low"][1]), bool(table["diff_low"][1] > 0)
    (True, True)
    """
    omit = omits_missing("compare", nan_policy)
    arguments = Arguments(
        y_true, models, data, sample_weight, by, cluster, omit=omit, single_output="compare"
    )
    if along is not None or where is not None:
        arguments = as_fields(arguments, along, where)
    names = require_models(arguments)
    judging = check_judging("compare", names, reference, confidence, n_resamples, seed)
    settings = check_settings("compare", arguments, metric, block_size, judging)
    source = arguments.open()
    if along is not None:
        return run(source, compare_fields(source, _make_plan(settings), settings))
    return run(source, make_comparison(source, settings))


def make_comparison(source: Source, settings: Settings) -> Reducer[Comparison]:
    name, metric = settings.metric_name, settings.metric
    rng = np.random.default_rng(settings.judging.seed)
    plan = _make_plan(settings)
    salt, block_size = int(rng.integers(2**63)), settings.block_size or 1
    units = summarise_units(source.access, plan, settings.clustered, block_size, salt)
    in_groups = _summarise_groups(source.access, plan, settings, salt)
    (summaries, group_units), (baseline, notes) = yield from both(
        both(applied_to(_grouped_by_cluster, units), in_groups),
        _find_baseline(source.access, metric),
    )
    pooled = Summary(plan, summaries.runs.states).pooled().states
    measured = Measured.of(plan, pooled, settings.judging.names)
    n_rows, n_missing = int(measured.n_rows[0, 0, 0]), int(measured.n_missing[0, 0, 0])
    if n_rows == 0:
        raise no_rows(n_missing)
    crossing.check_models(measured)
    standings = rank_scores(name, metric, measured.score(metric).ravel(), settings.judging)
    models = standings.estimated_models
    resampling, groupings = choose_units(
        summaries,
        partial(units_of, metric, plan, models=models),
        settings.clustered,
        settings.block_size,
    )
    remedy = partial(_remedy_for_tails, summaries, plan, models, settings)
    overall = conclude(
        standings,
        resampling,
        groupings,
        rng,
        n=n_rows,
        n_missing=n_missing,
        remedy_for_tails=remedy,
    )
    notes = [*source.notes(), *crossing.notes_on_crossing(measured), *notes, *overall.notes]
    notes += notes_on_order(settings, resampling)
    notes += notes_on_panel(groupings)
    notes += notes_on_scales(name, metric, summaries.runs.sample)
    notes += notes_on_unlike_crps({name: metric}, settings.kinds)
    groups = None
    if group_units:
        columns = compare_groups(group_units, plan, settings, standings.order, standings.reference)
        groups = tabulate_groups(group_units, standings.names, columns, source.untyped_keys())
        notes += notes_on_groups(settings, columns)
    incomplete = _find_incomplete(summaries.runs.sample, settings.judging.names)
    return replace(overall, baseline=baseline, groups=groups, notes=notes, _incomplete=incomplete)


def _find_incomplete(sample: Floats, names: list[Hashable]) -> tuple[Hashable, ...]:
    """The models that often lack a prediction where there is a truth, in a sample of the rows."""
    truth, predictions = sample[0], sample[1:]
    if len(predictions) != len(names):  # some model has no point prediction
        return ()
    n_lacking = (np.isnan(predictions) & ~np.isnan(truth)).sum(axis=1)
    return tuple(names[model] for model in np.flatnonzero(n_lacking > _OFTEN * len(truth)))


def _make_plan(settings: Settings) -> Plan:
    metric = settings.metric
    statistics = resampling_statistics(metric)
    if metric.needs_point:  # so that a note can say whether MAE would do where the metric does not
        statistics += MAE.statistics
    if metric.domain:
        statistics += MINIMA
    if settings.may_cross:
        statistics.append(crossing.CROSSED_ROWS)
    domains = [domain.of_metric(settings.metric_name) for domain in metric.plan.domains]
    return Plan(dict.fromkeys(statistics), domains)


def _summarise_groups(
    access: Access, plan: Plan, settings: Settings, salt: int
) -> Reducer[GroupUnits | None]:
    if not settings.grouped:
        return None
    hashing: Hashing = None
    if settings.clustered:
        hashing = partial(_hash_clusters, salt)
    elif settings.block_size is not None:
        hashing = partial(hash_blocks, settings.block_size, salt)
    return (yield from summarise_groups(access, plan, hashing))


def _hash_clusters(salt: int, batch: Batch) -> Batch:
    return hash_clusters(salt, _grouped_by_cluster(batch))


def _grouped_by_cluster(batch: Batch) -> Batch:
    return replace(batch, groups=batch.clusters)


def _remedy_for_tails(
    summaries: Summaries, plan: Plan, models: Integers, settings: Settings
) -> str:
    if not settings.metric.needs_point:
        return ""
    to_units = partial(units_of, MAE, plan, models=models)
    _, groupings = choose_units(summaries, to_units, settings.clustered, settings.block_size)
    if tails_of_scores(groupings).upper.is_unbounded.any():
        return "Compare by aoc(t), which is like mae but counts no error as more than t."
    return "Compare by mae, which these rows can bound."


def _find_baseline(access: Access, metric: Definition) -> Reducer[tuple[float, list[str]]]:
    """The best constant's score, and a note if there is none."""
    if not access.rereadable:
        return math.nan, ["There is no baseline: the stream can be read only once."]
    baseline = (yield from applied_to(ungrouped, loss_of_best_constant(metric, access))).item()
    if math.isfinite(baseline) and metric.needs_point:
        if metric.best == "zero" and metric.best_constant == "mean":
            return 0.0, []  # the mean has no bias, so anything else is rounding
        return baseline, []
    if math.isfinite(baseline):
        return baseline, ["The best constant is a single value. One with a spread would do better."]
    reason = metric.undefined or "no constant is in the domain"
    return baseline, [f"There is no baseline: {reason}."]
