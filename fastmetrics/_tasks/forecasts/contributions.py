"""A mean over windows, split into what each row adds to it, so that rows can be added up by time.

A window's MAE is the mean of its rows' losses. Its RMSE or WAPE is a function of such means, and
there the first-order effect of a row stands in for its loss (the delta method).
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastmetrics._data.groups import numbered
from fastmetrics._engine.definition import Definition
from fastmetrics._engine.measured import Measured
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.statistics import COVARIANCE, Quantity
from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Flags, Floats, Integers
from fastmetrics._tasks.forecasts.means import Means
from fastmetrics._tasks.forecasts.scoring import Lineup

_NUDGE = 1e-6
_CHUNK_ROWS = 1 << 15


class Contributions(NamedTuple):
    rows: Integers  # those that count, by their numbers in `data`
    shares: Floats  # of each row in the weight of the mean; they add up to 1
    losses: Floats  # models by rows; their mean in a window is its score


def is_made_of_means(metric: Definition) -> bool:
    plain = (Quantity.AVERAGE, Quantity.TOTAL)
    return not metric.further_needs and all(
        own.quantity in plain and own != COVARIANCE for own in metric.statistics
    )


def find_lineup(means: Means, metric: str, model: Hashable) -> Lineup:
    wanted = means.metrics[metric]
    return next(o for o in means.backtest.lineups if model in o.models and wanted in o.metrics)


def split_by_row(
    means: Means, metric: str, models: Sequence[Hashable], windows: Flags
) -> Contributions:
    """Every one of `models` must have a score on each of the flagged `windows`."""
    backtest = means.backtest
    counts, skip = windows[backtest.window_of_row], find_lineup(means, metric, models[0]).batch.skip
    rows = np.flatnonzero(counts if skip is None else counts & ~skip)
    weights = windows * (1.0 if backtest.weights is None else backtest.weights)
    weights /= weights.max()
    shares = weights / weights.sum() / np.maximum(means.n_rows, 1)
    losses = np.array([_losses(means, metric, model, rows) for model in models])
    return Contributions(rows, shares[backtest.window_of_row[rows]], losses)


def _losses(means: Means, name: str, model: Hashable, rows: Integers) -> Floats:
    backtest, metric, lineup = means.backtest, means.metrics[name], find_lineup(means, name, model)
    definition, windows = lineup.request.metrics[metric.unscaled_name], backtest.window_of_row[rows]
    scores = means.scored.scores[name][model].by_window[windows]
    if not np.isfinite(scores).all():
        return scores
    plan = Plan(dict.fromkeys(definition.statistics))
    batch = replace(lineup.batch, models=(lineup.batch.models[lineup.models.index(model)],))

    def measure_rows(bounds: tuple[int, int]) -> Floats:
        chunk = batch.take(rows[slice(*bounds)])
        chunk.groups = numbered(np.arange(chunk.n_rows), chunk.n_rows)
        values = Measured.of(plan, plan.summarise(chunk)).values
        return np.array([values[need].ravel() for need in definition.needs])

    # A row's own sums may underflow, harmlessly: those of its window are in range.
    of_rows = np.nan_to_num(
        np.hstack(parallel_map(measure_rows, split_range(len(rows), _CHUNK_ROWS)))
    )
    sizes = np.maximum(means.n_rows, 1)

    def mean_of_window(values: Floats) -> Floats:
        return np.asarray(np.bincount(windows, values, len(sizes)) / sizes)[windows]

    of_windows = np.array([mean_of_window(values) for values in of_rows])
    nudged = definition.finish(*(of_windows + _NUDGE * (of_rows - of_windows)))
    effects = np.asarray(nudged - definition.finish(*of_windows)) / _NUDGE
    effects -= mean_of_window(effects)
    if metric.scale:
        effects /= backtest.scales[metric.scale][windows]
    return np.asarray(scores + effects)
