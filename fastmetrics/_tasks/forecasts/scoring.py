"""Scores of each series and of all rows, from the engine's groups."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from fastmetrics._data.batch import AxisNames, Batch
from fastmetrics._data.columns import as_column
from fastmetrics._data.distributions import ends_of
from fastmetrics._data.inputs import Input
from fastmetrics._data.roles import Role
from fastmetrics._engine.arithmetic import average
from fastmetrics._engine.request import Request, measure_batch
from fastmetrics._metrics import uncertainty
from fastmetrics._metrics.scaled import scaled
from fastmetrics._runtime.typing import Array, ArrayLike, Floats, Integers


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


def score_models(request: Request, batch: Batch, lenient: bool = False) -> list[ModelScores]:
    """The batch's groups are the series, labelled by their numbers."""
    summary, overall, by_group = measure_batch(request, batch, lenient)
    assert by_group

    def for_every_series(values: Floats, filler: float) -> Floats:
        filled = np.full((batch.n_models, batch.n_groups), filler)
        filled[:, summary.labels[0].values] = values[..., 0].T
        return filled

    n_rows = for_every_series(by_group.n_rows, 0).astype(np.int64)
    by_series = {n: for_every_series(own, np.nan) for n, own in request.scores(by_group).items()}
    pooled = request.scores(overall)
    return [
        ModelScores(
            n_rows[model],
            {
                name: Score(by_series[name][model], float(pooled[name][0, model, 0]))
                for name in pooled
            },
        )
        for model in range(batch.n_models)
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
    model = {Role.POINT: Input(as_column(forecast, "baseline"), "the baseline")}
    rows = replace(batch, models=(model,), names=AxisNames(), omit=True, skip=skip)
    (scores,) = score_models(request, rows, lenient=True)
    return scores


def score_bounds(
    batch: Batch, columns: Mapping[Hashable, ArrayLike], lower: str, upper: str, level: float
) -> tuple[Score, Score]:
    """The coverage and the interval score of two columns, on the rows and series of `batch`."""
    names = {Role.LOWER: lower, Role.UPPER: upper}
    bounds = {
        role: Input(
            as_column(columns[name], f"column {name!r}"),
            f"column {name!r}",
            levels=(ends_of(level)[role is Role.UPPER],),
        )
        for role, name in names.items()
    }
    request = Request(
        {"coverage": uncertainty.coverage(level), "score": uncertainty.interval_score(level)}
    )
    (scored,) = score_models(request, replace(batch, models=(bounds,), names=AxisNames()))
    return scored.scores["coverage"], replace(scored.scores["score"], may_be_infinite=True)


def scale_score(score: Score, scale: Floats, n_rows: Integers, power: int = 1) -> Score:
    """Divide each series' score by its scale. The pooled score is the mean over rows so scaled.

    `power` is 2 if the score is the root of a mean of squares.
    """
    by_series = np.asarray(scaled(score.by_series, scale))
    is_defined = ~np.isnan(by_series)
    pooled = np.nan
    if is_defined.any():
        pooled = float(average(by_series[is_defined] ** power, n_rows[is_defined])) ** (1 / power)
    return replace(score, by_series=by_series, pooled=pooled)
