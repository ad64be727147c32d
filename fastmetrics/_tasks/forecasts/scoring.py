"""Scores of each series and of all rows, from the engine's groups."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from fastmetrics._data.batch import Batch, Names, make_batch
from fastmetrics._data.columns import as_column
from fastmetrics._engine.arithmetic import average
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.quantiles import batch_quantiles, error_quantiles
from fastmetrics._engine.request import Request
from fastmetrics._engine.summary import Summary
from fastmetrics._metrics.intervals import score_interval
from fastmetrics._metrics.scaled import scaled
from fastmetrics._runtime.typing import Array, ArrayLike, Floats, Integers
from fastmetrics._tasks.evaluate.report import score_summary


@dataclass(frozen=True)
class Score:
    """One metric of one model. It is NaN for a series on which it is undefined."""

    by_series: Floats
    pooled: float
    may_be_infinite: bool = False  # whether inf is a true score, and not a division by zero

    def is_defined(self) -> Array:
        return ~np.isnan(self.by_series) if self.may_be_infinite else np.isfinite(self.by_series)


@dataclass(frozen=True)
class ModelScores:
    n_rows: Integers  # that were scored, in each series
    scores: dict[str, Score]


def score_models(request: Request, batch: Batch) -> list[ModelScores]:
    """Score each column of predictions. The batch's groups are the series."""
    summary = Summary(request.lenient_plan, request.lenient_plan.summarise(batch))
    series_quantiles = pooled_quantiles = None
    if request.quantiles:
        series_quantiles = batch_quantiles(batch, request.levels).values
        pooled_quantiles = error_quantiles(
            replace(batch, groups=None), summary.n_outputs, request.levels, True
        )
    by_series = score_summary(request, summary, series_quantiles)
    pooled = score_summary(request, summary.pooled(), pooled_quantiles).scores
    return [
        ModelScores(
            by_series.measured.n_rows[:, model].astype(np.int64),
            {
                name: Score(scores[:, model], float(pooled[name][0, model]))
                for name, scores in by_series.scores.items()
            },
        )
        for model in range(summary.n_outputs)
    ]


def score_baseline(
    request: Request, batch: Batch, forecast: Floats, series_of_row: Array
) -> ModelScores:
    """Score a baseline on the models' rows, in the series where it can forecast them all."""
    assert batch.groups
    n_series, skip = len(batch.groups), batch.skip
    lacks_forecast = np.isnan(forecast) if skip is None else np.isnan(forecast) & ~skip
    if lacks_forecast.any():
        is_incomplete = np.zeros(n_series, bool)
        is_incomplete[series_of_row[lacks_forecast]] = True
        skip = is_incomplete[series_of_row] if skip is None else is_incomplete[series_of_row] | skip
        if skip.all():
            undefined = Score(np.full(n_series, np.nan), np.nan)
            return ModelScores(
                np.zeros(n_series, np.int64), dict.fromkeys(request.names, undefined)
            )
    y_pred = as_column(forecast, "baseline")
    (scores,) = score_models(request, replace(batch, y_pred=y_pred, omit=True, skip=skip))
    return scores


def score_bounds(
    batch: Batch, columns: Mapping[Hashable, ArrayLike], lower: str, upper: str, level: float
) -> tuple[Score, Score]:
    """The coverage and the interval score of two columns, on the rows and series of `batch`."""
    names = {
        "y_true": batch.names.y_true,
        "lower": f"column {lower!r}",
        "upper": f"column {upper!r}",
    }
    arrays = {"y_true": batch.y_true, "lower": columns[lower], "upper": columns[upper]}

    def open_pair(a: str, b: str) -> Batch:
        pair = make_batch(arrays[a], arrays[b], names=Names(names[a], names[b]))
        return replace(pair, omit=batch.omit, skip=batch.skip, groups=batch.groups)

    def measure(plan: Plan, a: str, b: str) -> Floats:
        """The statistics of each series, and then of all of them together."""
        states = plan.summarise(open_pair(a, b))
        pooled = Summary(plan, states).pooled().states
        return plan.read_in_range(np.concatenate([states, pooled]))[..., 0]

    coverage, score = score_interval(open_pair, measure, level)
    return Score(coverage[:-1], coverage[-1]), Score(score[:-1], score[-1], may_be_infinite=True)


def scale_score(score: Score, scale: Floats, n_rows: Integers, *, is_root: bool = False) -> Score:
    """Divide each series' score by its scale. The pooled score is the mean over rows so scaled.

    `is_root` says that the score is the root of a mean of squares.
    """
    by_series = scaled(score.by_series, scale)
    is_defined, power = ~np.isnan(by_series), 2 if is_root else 1
    pooled = np.nan
    if is_defined.any():
        pooled = float(average(by_series[is_defined] ** power, n_rows[is_defined])) ** (1 / power)
    return replace(score, by_series=by_series, pooled=pooled)
