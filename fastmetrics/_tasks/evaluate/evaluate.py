"""Many metrics from one read of the data."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._data.batch import Batch, Source, predict_constant, ungrouped
from fastmetrics._data.keys import regroup
from fastmetrics._data.labels import match_rows
from fastmetrics._data.parameters import omits_missing
from fastmetrics._engine.histograms import Histograms, exact_quantiles, histograms_of
from fastmetrics._engine.kept import Kept
from fastmetrics._engine.quantiles import batch_quantiles, error_quantiles
from fastmetrics._engine.request import Request, make_request
from fastmetrics._engine.summary import RunningSummary, Summary, summarise
from fastmetrics._present.table import with_integer_keys
from fastmetrics._runtime.typing import ArrayLike, Floats
from fastmetrics._sources.arguments import open_arguments
from fastmetrics._sources.pieces import is_rereadable, is_worth_keeping, notes_of, text_keys_of
from fastmetrics._tasks.evaluate.baselines import training_constants
from fastmetrics._tasks.evaluate.notes import on_twin_labels
from fastmetrics._tasks.evaluate.report import (
    Report,
    Scored,
    assemble,
    check_has_rows,
    score_summary,
)

Change = Callable[[Batch], Batch]


def evaluate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    data: Any = None,
    metrics: str | Iterable[str] | None = None,
    by: Any = None,
    sample_weight: ArrayLike = None,
    y_train: ArrayLike = None,
    nan_policy: str = "raise",
) -> Report:
    """Score predictions by many metrics at once, overall and by group, beside baselines.

    data: a data frame, a mapping of arrays, an Arrow stream, a Dask frame, or a path, glob or list
        of paths (see `Files`). `y_true`, `y_pred`, `by` and `sample_weight` are then column names.
    metrics: names, or "all". The default is mae, mse, rmse, r2, explained_variance, max_error,
        bias, mape, smape, wape and rmse_mae_ratio. There are also medae, p90 (any percentile of
        the absolute error), msle, rmsle, poisson, gamma, pearson, ccc, pinball(0.9), huber(2),
        tweedie(1.5) and aoc(5).
    by: one key or a list of keys. A missing key is a group of its own.
    y_train: the training targets, whose mean, median and last value become the baselines.
    nan_policy: "raise", or "omit" to leave out and count the rows with a missing value.

    >>> fm.evaluate([1, 2, 3, 4], [1, 2, 4, 5], metrics=["mae", "rmse", "r2"])
    4 rows scored
    <BLANKLINE>
    metric    score  predicting mean
    mae         0.5
    rmse    0.70711            1.118
    r2          0.6                0
    """
    request, omit = make_request(metrics), omits_missing("evaluate", nan_policy)
    constants = {} if y_train is None else training_constants(y_train, omit)
    source = open_arguments(y_true, y_pred, sample_weight, by, data, omit)
    return evaluate_source(source, request, constants)


def evaluate_source(source: Source, request: Request, constants: dict[str, Floats]) -> Report:
    baselines = {name: partial(_as_baseline, constant=c) for name, c in constants.items()}
    (summary, *baseline_summaries), rows = _read_once(source, request, list(baselines.values()))
    check_has_rows(summary)
    report = assemble(
        request,
        summary,
        _score(request, rows.map(ungrouped), summary.pooled()),
        _score(request, rows, summary) if summary.labels else None,
        {
            name: _score(request, rows.map(change) if request.quantiles else rows, constant)
            for (name, change), constant in zip(baselines.items(), baseline_summaries, strict=True)
        },
        not is_rereadable(source),
        notes_of(source),
    )
    if report.groups and (text_keys := text_keys_of(source)):
        places = [summary.key_names.index(name) for name in text_keys]
        notes = [*report.notes, *on_twin_labels(report.groups, places)]
        groups = with_integer_keys(report.groups, summary.labels, places)
        return replace(report, groups=groups, notes=notes)
    return report


def _read_once(
    source: Source, request: Request, baselines: list[Change]
) -> tuple[list[Summary], Source]:
    """Summaries of the model and of each baseline, and where to read their rows again."""
    keeps = bool(request.quantiles) and is_worth_keeping(source)
    with_histograms = bool(request.quantiles) and not keeps and not isinstance(source, Batch)
    task = partial(_summarise_all, request, baselines, with_histograms)
    if keeps:
        running, kept = source.fold(
            lambda batch: (task(batch), Kept(batch)),
            lambda ours, theirs: (_merge_all(ours[0], theirs[0]), ours[1].merge(theirs[1])),
        )
    else:
        running, kept = source.fold(task, _merge_all), None
    summaries = [own.total() for own in running]
    return summaries, (kept and kept.joined(summaries[0].labels)) or source


def _summarise_all(
    request: Request, baselines: list[Change], with_histograms: bool, batch: Batch
) -> list[RunningSummary]:
    summaries = [
        summarise(batch, request.plan, with_histograms),
        *(summarise(change(batch), request.lenient_plan, with_histograms) for change in baselines),
    ]
    return [RunningSummary(summary) for summary in summaries]


def _merge_all(
    summaries: list[RunningSummary], others: list[RunningSummary]
) -> list[RunningSummary]:
    return [summary.merge(other) for summary, other in zip(summaries, others, strict=True)]


def _as_baseline(batch: Batch, constant: Floats) -> Batch:
    if len(constant) != batch.y_pred.n_outputs:
        raise ValueError(f"y_train has {len(constant)} output(s), not {batch.y_pred.n_outputs}.")
    return predict_constant(ungrouped(batch), constant)


def _score(request: Request, source: Source, summary: Summary) -> Scored:
    """With exact quantiles, unless the source can be read only once."""
    levels = request.levels
    if not request.quantiles or not is_rereadable(source):
        return score_summary(request, summary, None)
    if not isinstance(source, Batch):
        if summary.labels:
            source = source.map(partial(regroup, summary.labels))
        coarse = summary.histograms or source.fold(histograms_of, Histograms.merge)
        n_series = len(summary.states) * summary.n_outputs
        found = exact_quantiles(source, coarse, n_series, levels, absolute=True)
    elif source.groups:
        (slots, wanted), distinct = match_rows(source.groups.labels, summary.labels)
        by_slot = batch_quantiles(source, levels).values
        found = np.full((len(distinct[0].values), *by_slot.shape[1:]), np.nan)
        has_rows = ~np.isnan(by_slot[:, 0, 0, 0])
        found[slots[has_rows]] = by_slot[has_rows]
        found = found[wanted]
    else:
        found = error_quantiles(source, summary.n_outputs, levels, absolute=True)
    return score_summary(request, summary, found)
