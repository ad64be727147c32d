"""Forecasts of many series, scored series by series beside naive baselines."""

import datetime
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch, missing_rows
from fastmetrics._data.columns import as_column
from fastmetrics._data.freq import parse_freq
from fastmetrics._data.groups import numbered
from fastmetrics._data.inputs import Input
from fastmetrics._data.pairing import check_row_order
from fastmetrics._data.parameters import (
    check_integer,
    check_share,
    invalid,
    omits_missing,
    unknown_name,
)
from fastmetrics._data.shapes import empty_input
from fastmetrics._engine.request import Request
from fastmetrics._metrics.catalogue import SCALED
from fastmetrics._metrics.names import MetricsLike, list_metrics, make_request
from fastmetrics._reducers.moments import check_values
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import UnknownNameError, no_rows
from fastmetrics._runtime.typing import ArrayLike, Floats, Integers
from fastmetrics._sources.arguments import Arguments, column_names
from fastmetrics._sources.frames import read_frame
from fastmetrics._tasks.forecasts.baselines import naive_errors, naive_forecast
from fastmetrics._tasks.forecasts.panel import Frame, Panel
from fastmetrics._tasks.forecasts.report import ForecastReport, assemble
from fastmetrics._tasks.forecasts.scoring import (
    ModelScores,
    Score,
    scale_score,
    score_baseline,
    score_bounds,
    score_models,
)

Intervals = Mapping[str, Mapping[float, tuple[str, str]]]

_DEFAULTS = ("mae", "rmse", "bias", "smape", "wape", "mase", "rmsse")


class _Interval(NamedTuple):
    model: str
    level: float
    lower: str
    upper: str


def evaluate_forecasts(
    y_true: str,
    models: str | list[str],
    *,
    data: Any,
    history: Any,
    by: str | list[str] | None = None,
    time: str | None = None,
    season: int = 1,
    freq: str | float | datetime.timedelta | np.timedelta64 | None = None,
    intervals: Intervals | None = None,
    metrics: MetricsLike | None = None,
    nan_policy: str = "raise",
) -> ForecastReport:
    """Score the forecasts in the columns `models` of `data`, for each series in `by`.

    `history` has the columns `y_true`, `by` and `time`. It gives the scale of MASE and RMSSE, and
    the baselines "naive" and, if `season` > 1, "seasonal_naive". Your models are all scored on
    the same rows and the same series, and no baseline changes their scores.

    time: with it, rows may come in any order, `season` counts steps on each series' calendar,
        and an absent row is a missing value.
    freq: the step, such as 7, "15min", "B", "1mo" or a timedelta. By default it is found from the
        times. "rows" counts each row as one step.
    metrics: mase, rmsse and any of `evaluate`'s. The default is mae, rmse, bias, smape, wape, mase
        and rmsse.
    intervals: such as {"ets": {0.95: ("lo", "hi")}}, which adds coverage_95, interval_score_95
        and msis_95: the interval score over the scale of MASE.

    >>> past = {"sku": list("aaabbb"), "y": [1, 2, 3, 10, 30, 20]}
    >>> future = {"sku": list("aabb"), "y": [4, 5, 20, 50], "ets": [4, 4, 20, 35]}
    >>> fm.evaluate_forecasts("y", ["ets"], data=future, history=past, by="sku", metrics="mase")
    4 rows scored. Means over series:
    <BLANKLINE>
    model  n_series  mase
    ets           2   0.5
    naive         2  1.25
    """
    season = check_integer("evaluate_forecasts", "season", season, 1)
    omit, step = omits_missing("evaluate_forecasts", nan_policy), parse_freq(freq)
    if time is None and step not in (None, "rows"):
        raise ValueError(f"freq={freq!r} is a step between times. Name their column with time=.")
    metric_names, request = _parse_metrics(metrics)
    model_names = list(dict.fromkeys(column_names(models, "models")))
    seasons = {"naive": 1, "seasonal_naive": season} if season > 1 else {"naive": 1}
    seasons = {name: length for name, length in seasons.items() if name not in model_names}
    all_intervals = _parse_intervals(intervals or {}, [*model_names, *seasons])

    keys = () if by is None else column_names(by, "by")
    shared = [y_true, *keys] if time is None else [y_true, *keys, time]
    bounds = [name for interval in all_intervals for name in (interval.lower, interval.upper)]
    test = _read(data, "data", [*shared, *model_names, *bounds])
    past = _read(history, "history", shared)
    batch = _read_forecasts(test, y_true, model_names, bounds, omit)
    y_past = _read_history(past, y_true, omit)

    frames = Frame("data", test, batch.n_rows), Frame("history", past, y_past.n_rows)
    panel = Panel(*frames, keys, time, season, step)
    batch.groups = numbered(panel.series_of_row, panel.n_series)
    scored = dict(zip(model_names, score_models(request, batch), strict=True))
    n_rows = scored[model_names[0]].n_rows
    for name, length in seasons.items():
        forecast = naive_forecast(panel, y_past, length)
        scored[name] = score_baseline(request, batch, forecast, panel.series_of_row)

    scales = _find_scales(panel, y_past, season, metric_names, bool(all_intervals))
    scored = {name: _with_metrics(model, metric_names, scales) for name, model in scored.items()}
    columns = list(metric_names)
    for interval in all_intervals:
        scores = _score_interval(batch, test, interval, scales["mae"], n_rows)
        scored[interval.model].scores.update(scores)
        columns += [name for name in scores if name not in columns]
    baselines: dict[Hashable, ModelScores] = {name: scored.pop(name) for name in seasons}
    return assemble(panel, scored, baselines, columns, season)


def _parse_metrics(metrics: MetricsLike | None) -> tuple[tuple[str, ...], Request]:
    """The names to report, and the request for the unscaled metrics that they need."""
    listed = _DEFAULTS if metrics is None else list_metrics(metrics)
    unscaled = [SCALED[own].unscaled if own in SCALED else own for own in listed]
    request = make_request(unscaled, also_known=SCALED)
    names = tuple(own if isinstance(own, str) else own.name for own in listed)
    return (*request.names, *SCALED) if request.everything else names, request


def _parse_intervals(intervals: Intervals, models: list[Hashable]) -> list[_Interval]:
    try:
        parsed = [
            _Interval(model, level, lower, upper)
            for model, levels in intervals.items()
            for level, (lower, upper) in levels.items()
        ]
    except (AttributeError, TypeError, ValueError):
        expected = 'like {"model": {0.95: ("lower column", "upper column")}}'
        raise invalid("evaluate_forecasts", "intervals", expected, intervals) from None
    for interval in parsed:
        if interval.model not in models:
            raise unknown_name("model", interval.model, models)
        check_share("evaluate_forecasts", "intervals", interval.level, closed=False)
    return parsed


def _read(table: Any, argument: str, wanted: list[Hashable]) -> dict[Hashable, ArrayLike]:
    try:
        columns = read_frame(table, dict.fromkeys(wanted))
    except UnknownNameError as error:
        raise UnknownNameError(f"In {argument}: {error}") from None
    if columns is None:
        raise TypeError(
            f"{argument} must be a data frame or a mapping, not {type(table).__name__}."
        )
    check_row_order((f"column {name!r} of {argument}", own) for name, own in columns.items())
    return columns


def _read_forecasts(
    columns: Mapping[Hashable, ArrayLike],
    y_true: str,
    models: list[Hashable],
    bounds: list[str],
    omit: bool,
) -> Batch:
    """With `omit`, a row that lacks the truth, any model or any bound is skipped for all."""
    arguments = Arguments(y_true, models, columns, single_output="evaluate_forecasts")
    batch = arguments.read()
    if batch.n_rows == 0:
        raise empty_input(batch.truth.name)
    if not omit:
        return batch
    skip = missing_rows(
        [*(own.column for own in batch.inputs()), *(as_column(columns[b], b) for b in bounds)]
    )
    if skip is not None and skip.all():
        raise no_rows(len(skip))
    return replace(batch, omit=True, skip=skip)


def _read_history(columns: Mapping[Hashable, ArrayLike], y_true: str, omit: bool) -> kernels.Column:
    name = f"column {y_true!r} of history"
    values = as_column(columns[y_true], name)
    if values.n_outputs != 1:
        raise ValueError(f"{name} must be one column, not {values.n_outputs}.")
    check_values(Batch(Input(values, name), ({},), omit=omit))
    return values


def _find_scales(
    panel: Panel, history: kernels.Column, lag: int, metrics: tuple[str, ...], has_intervals: bool
) -> dict[str, Floats]:
    """Those naive errors of each series by which the metrics are divided."""
    needed = [SCALED[name].unscaled for name in metrics if name in SCALED]
    if has_intervals:
        needed.append("mae")
    return naive_errors(panel, history, lag, make_request(needed)) if needed else {}


def _with_metrics(
    model: ModelScores, metrics: tuple[str, ...], scales: Mapping[str, Floats]
) -> ModelScores:
    """Just the metrics that were asked for, with the scaled ones made from the unscaled."""
    scores = {}
    for name in metrics:
        if name in SCALED:
            unscaled, _, power = SCALED[name]
            scores[name] = scale_score(
                model.scores[unscaled], scales[unscaled], model.n_rows, power
            )
        else:
            scores[name] = model.scores[name]
    return replace(model, scores=scores)


def _score_interval(
    batch: Batch,
    columns: Mapping[Hashable, ArrayLike],
    interval: _Interval,
    scale: Floats,
    n_rows: Integers,
) -> dict[str, Score]:
    coverage, score = score_bounds(batch, columns, interval.lower, interval.upper, interval.level)
    percent = f"{100 * interval.level:.10g}"
    return {
        f"coverage_{percent}": coverage,
        f"interval_score_{percent}": score,
        f"msis_{percent}": scale_score(score, scale, n_rows),
    }
