"""Whether one model's mean over the windows is really better than another's."""

from collections.abc import Hashable, Sequence

import numpy as np

from fastmetrics._data.parameters import unknown_name
from fastmetrics._engine.definition import Definition
from fastmetrics._metrics.uncertainty import notes_on_unlike_crps
from fastmetrics._runtime.typing import Flags, Floats, Integers
from fastmetrics._tasks.compare.bootstrap import Units
from fastmetrics._tasks.compare.buckets import MAX_UNITS
from fastmetrics._tasks.compare.comparison import Comparison
from fastmetrics._tasks.compare.inference import MIN_UNITS
from fastmetrics._tasks.compare.resampling import Resampling
from fastmetrics._tasks.compare.settings import check_judging
from fastmetrics._tasks.compare.standings import compare_units
from fastmetrics._tasks.forecasts.contributions import (
    Contributions,
    find_lineup,
    is_made_of_means,
    split_by_row,
)
from fastmetrics._tasks.forecasts.means import Means
from fastmetrics._tasks.forecasts.shocks import (
    MIN_BLOCKS,
    TimeBlocks,
    are_shocks_shared,
    covariance_with_neighbours,
    covariance_with_shocks,
    find_time_blocks,
    renumber,
    sum_by,
    timeline_of,
)


def compare_models(
    means: Means,
    name: str,
    models: Sequence[Hashable] | None,
    reference: Hashable | None,
    confidence: float,
    n_resamples: int,
    seed: int | None,
    is_default_metric: bool,
) -> Comparison:
    names, windows, notes = _choose_models(means, name, models, reference)
    judging = check_judging("compare", names, reference, confidence, n_resamples, seed)
    metric = _check_metric(means, name, names[0])
    kinds = [find_lineup(means, name, model).request.kinds[0] for model in names]
    if unfair := notes_on_unlike_crps({name: metric}, kinds):
        if is_default_metric:
            raise ValueError(f"Name the metric to compare by. {unfair[0]}")
        notes += unfair
    backtest, split = means.backtest, split_by_row(means, name, names, windows)
    series, n_series = renumber(backtest.series_of_window[backtest.window_of_row[split.rows]])
    finite = np.where(np.isfinite(split.losses).all(axis=1, keepdims=True), split.losses, 0)
    influence = split.shares * (finite - (finite @ split.shares)[:, None])

    covariances = []
    if n_series < MIN_UNITS:
        blocks = find_time_blocks(backtest, split.rows, influence, to_resample=True)
        resampling = Resampling("time block", blocks.n_blocks, blocks.size, is_automatic=True)
        units = _as_units(blocks.of_row, split)
        if blocks.size > 1:
            covariances.append(covariance_with_neighbours(blocks, influence))
    else:
        blocks = find_time_blocks(backtest, split.rows, influence, to_resample=False)
        resampling = Resampling("series", n_series, None, is_automatic=False)
        # Sums of random series vary as the series do, and are far quicker to resample.
        buckets = np.random.default_rng(judging.seed).permutation(n_series) % MAX_UNITS
        units = _as_units(buckets[series], split)
        if blocks.n_blocks >= MIN_BLOCKS:
            covariances.append(
                covariance_with_shocks(series, blocks, split.shares, influence, judging.confidence)
            )
        notes.append(_note_on_shocks(blocks))
    timeline = None
    if blocks.has_long_memory and (
        n_series < MIN_UNITS or are_shocks_shared(series, blocks, influence)
    ):
        timeline = timeline_of(blocks, influence)
    return compare_units(
        name,
        metric,
        units,
        resampling,
        judging,
        covariances=covariances,
        timeline=timeline,
        n=len(split.rows),
        n_missing=len(backtest.window_of_row) - int(means.n_rows.sum()),
        notes=notes,
    )


def _choose_models(
    means: Means, metric: str, chosen: Sequence[Hashable] | None, reference: Hashable | None
) -> tuple[list[Hashable], Flags, list[str]]:
    """The models to compare, the windows on which they all have a score, and notes on the rest."""
    covered = dict(zip(means.everyone, means.covered[metric], strict=True))
    scored = [model for model, windows in covered.items() if windows.any()]
    if not scored:
        raise ValueError(f"{metric} is undefined for every model.")
    needed = [model for model in scored if model in means.models] or scored
    if chosen is not None:
        needed = [chosen] if isinstance(chosen, str) else list(chosen)
    needed = list(dict.fromkeys(needed if reference is None else [*needed, reference]))
    for model in needed:
        if model not in covered:
            raise unknown_name("model", model, covered)
        if model not in scored:
            raise ValueError(f"Model {model!r} has no {metric}, so it cannot be compared by it.")
    windows = np.all([covered[model] for model in needed], axis=0)
    if not needed or not windows.any():
        raise ValueError(f"There are no {means.unit} on which all of {needed} have a {metric}.")

    names, notes = needed, []
    if chosen is None:
        names = [model for model in scored if covered[model][windows].all()]
        notes = [
            f"{model} is left out: it has no {metric} for some {means.unit}."
            for model in scored
            if model not in names
        ]
    if n_left_out := np.count_nonzero(means.counts_in_means & ~windows):
        n_all = np.count_nonzero(means.counts_in_means)
        notes.append(f"Left out {n_left_out:,} of {n_all:,} {means.unit} that lack a {metric}.")
    return names, windows, notes


def _check_metric(means: Means, name: str, model: Hashable) -> Definition:
    metric = find_lineup(means, name, model).request.metrics[means.metrics[name].unscaled_name]
    if metric.why_not_compared or not is_made_of_means(metric):
        reason = (
            metric.why_not_compared or "it is not made of means over rows, as mase and rmse are"
        )
        raise ValueError(f"Cannot compare forecasts by {name}: {reason}.")
    return metric


def _as_units(unit_of_row: Integers, split: Contributions) -> Units:
    totals = sum_by(unit_of_row, split.shares * split.losses).T
    weights = np.broadcast_to(np.bincount(unit_of_row, split.shares)[:, None], totals.shape)
    return Units(np.stack([weights, totals], axis=1), _weighted_mean)


@np.errstate(all="ignore")
def _weighted_mean(sums: Floats) -> Floats:
    weights, totals = sums.transpose(1, 0, 2)
    return np.asarray(totals / weights)


def _note_on_shocks(blocks: TimeBlocks) -> str:
    if blocks.n_blocks < MIN_BLOCKS:
        return (
            "There are too few times to allow for shocks that the series share, so the verdicts "
            "hold for these times only."
        )
    note = f"The intervals allow for shocks that series share, from {blocks.n_blocks:,} periods."
    if blocks.spans_horizon:
        return note
    return f"{note} These are shorter than the horizon: more cutoffs would show longer shocks."
