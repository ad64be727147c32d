"""Forecasts of many series, scored window by window beside naive baselines."""

import datetime
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics._data.freq import Freq, parse_freq
from fastmetrics._data.parameters import check_flag, check_integer, omits_missing
from fastmetrics._data.shapes import empty_input
from fastmetrics._metrics.names import MetricsLike, make_request
from fastmetrics._runtime.errors import UnknownNameError
from fastmetrics._runtime.wording import option
from fastmetrics._sources.arguments import column_names
from fastmetrics._tasks.forecasts.baselines import naive_forecast
from fastmetrics._tasks.forecasts.contradictions import notes_on_contradictions
from fastmetrics._tasks.forecasts.means import Means
from fastmetrics._tasks.forecasts.models import (
    IntervalsLike,
    ModelsLike,
    assign_metrics,
    explain_absent_bound,
    parse_intervals,
    parse_models,
)
from fastmetrics._tasks.forecasts.notes import notes_on_means, notes_on_panel
from fastmetrics._tasks.forecasts.panel import Panel
from fastmetrics._tasks.forecasts.positions import Positions
from fastmetrics._tasks.forecasts.report import ForecastReport
from fastmetrics._tasks.forecasts.rows import (
    baseline_lineups,
    find_missing,
    read_column,
    read_lineups,
    weigh_windows,
)
from fastmetrics._tasks.forecasts.scales import ScaleRule, naive_errors
from fastmetrics._tasks.forecasts.scoring import Backtest
from fastmetrics._tasks.forecasts.short_history import refuse_short_history
from fastmetrics._tasks.forecasts.tables import KeyColumns, find_absent_column, read_tables


def evaluate_forecasts(
    y_true: str,
    models: ModelsLike,
    *,
    data: Any,
    history: Any = None,
    by: str | list[str] | None = None,
    time: str | None = None,
    cutoff: str | None = None,
    season: int = 1,
    scale_lag: int | None = None,
    skip_leading_zeros: bool = False,
    freq: str | float | datetime.timedelta | np.timedelta64 | None = None,
    date_format: str | None = None,
    intervals: IntervalsLike | None = None,
    sample_weight: str | None = None,
    baselines: bool | None = None,
    metrics: MetricsLike | None = None,
    nan_policy: str = "raise",
) -> ForecastReport:
    """Score the forecasts in `data` for each series in `by` and, in a backtest, for each cutoff.

    Your models are all scored on the same rows and the same series, and no baseline changes their
    scores.

    Args:
        y_true: The name of the column of true values.
        models: A list of columns, or a mapping from names to columns or to an `Interval`,
            `Quantiles`, an `Ensemble` or a `Normal` of columns. With an empty list, only the
            baselines are scored.
        data: The rows to score, as a data frame, a mapping of arrays, or paths (see `Files`).
        history: A table of the same sort, with the columns `y_true`, `by` and `time`. It gives the
            scales of the scaled metrics, and the baselines "naive" and, if `season` is above 1,
            "seasonal_naive".
        by: The column or columns that name a series. Without it, all rows are one series.
        time: The column of times. With it, rows may come in any order, and an absent row is a
            missing value. Without it, each row is one step.
        cutoff: The column of `data` with the last time that each forecast could see. The history
            should then run to the last cutoff or beyond: no scale or baseline sees a row after its
            cutoff.
        season: The number of steps in a season, on each series' calendar.
        scale_lag: The lag of the naive errors that make the scale, if it is not `season`.
        skip_leading_zeros: Whether each scale starts at the first value that is not zero.
        freq: The step, such as 7, "15min", "B", "1mo" or a timedelta. By default it is found from
            the times. "rows" counts each row as one step.
        date_format: How times in text are spelt, such as "%d/%m/%Y", if they do not show it.
        intervals: Levels such as `[0.8]`, for columns named like ets-lo-80 and ets-hi-80, or else
            the columns, as in `{"ets": {0.8: ("lo", "hi")}}`. Each interval adds its coverage,
            interval score and MSIS.
        sample_weight: A column of `data` with one weight for each series and cutoff.
        baselines: False leaves the baselines out. By default they are scored if there is a history.
        metrics: Any of mase, rmsse, scaled_crps, msis_80 and the metrics of `evaluate`. The default
            for point forecasts is mae, rmse, bias, smape and wape, and with a history also mase and
            rmsse.

    Returns:
        A `ForecastReport`.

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
    rule = _parse_scale_rule(season if scale_lag is None else scale_lag, skip_leading_zeros)
    omit, step = omits_missing("evaluate_forecasts", nan_policy), parse_freq(freq)
    keys = _parse_keys(by, time, cutoff, step)
    predictions, has_history = parse_models(models), history is not None
    seasons = _choose_baselines(baselines, has_history, season, list(predictions))
    bounds = parse_intervals(intervals, predictions, seasons)
    forecasts, wanted = assign_metrics(
        {**predictions, **dict.fromkeys(seasons)}, bounds, metrics, has_history
    )

    numbers = [name for forecast in forecasts for name in forecast.columns()]
    numbers += [] if sample_weight is None else column_names([sample_weight], "sample_weight")
    try:
        test, past = read_tables(data, history, y_true, numbers, keys)
    except UnknownNameError:
        if intervals is not None and not isinstance(intervals, Mapping):
            explain_absent_bound(find_absent_column(data, y_true, numbers), bounds)
        raise
    truth = read_column(test, y_true, omit)
    if truth.n_rows == 0:
        raise empty_input(truth.truth.name)
    y_past = read_column(past, y_true, omit).truth.column
    weights = [] if sample_weight is None else [read_column(test, sample_weight, omit)]
    lineups = read_lineups(test, y_true, (f for f in forecasts if f.prediction is not None), omit)
    skip = find_missing([truth, *weights, *(own.batch for own in lineups)]) if omit else None
    lineups = [own._replace(batch=replace(own.batch, skip=skip)) for own in lineups]

    panel = Panel(test, past, truth.n_rows, y_past.n_rows, keys, date_format)
    scales = [metric.scale for metric in wanted if metric.scale]
    input_notes = [*test.notes, *past.notes]
    if seasons or scales:
        refuse_short_history(panel, truth.truth.column, y_past)
        input_notes += notes_on_contradictions(panel, truth.truth.column, y_past)
    positions = Positions(panel, season if season > 1 else rule.lag, step)
    naive = [
        (own, naive_forecast(panel, positions, y_past, seasons[own.model]))
        for own in forecasts
        if own.prediction is None
    ]
    lineups += baseline_lineups(panel, truth, naive, skip)
    backtest = Backtest(
        lineups,
        panel.window_of_row,
        positions.step_of_row,
        panel.time_of_row,
        panel.series_of_window,
        panel.cutoff_of_window,
        naive_errors(panel, positions, y_past, rule, make_request(scales)) if scales else {},
        weigh_windows(panel, weights[0].truth) if weights else None,
    )
    means = Means.of(backtest, list(predictions), list(seasons), wanted, skip)
    score_notes = [*notes_on_means(means), *notes_on_panel(panel, has_history)]
    return ForecastReport(panel, means, input_notes, score_notes)


def _parse_scale_rule(lag: int, skip_leading_zeros: bool) -> ScaleRule:
    return ScaleRule(
        check_integer("evaluate_forecasts", "scale_lag", lag, 1),
        check_flag("evaluate_forecasts", "skip_leading_zeros", skip_leading_zeros),
    )


def _parse_keys(by: Any, time: str | None, cutoff: str | None, freq: Freq) -> KeyColumns:
    keys = () if by is None else column_names(by, "by")
    if time is None and freq not in (None, "rows"):
        raise ValueError(
            f"A step in {option('freq')} needs times. Name their column with {option('time')}."
        )
    if time is None and cutoff is not None:
        raise ValueError(
            f"A cutoff is compared with times. Name their column with {option('time')}."
        )
    if cutoff is not None and cutoff in (*keys, time):
        raise ValueError(
            f"Column {cutoff!r} holds the cutoffs, so it cannot be in {option('by')} or "
            f"{option('time')} too."
        )
    return KeyColumns(keys, time, cutoff)


def _choose_baselines(
    baselines: bool | None, has_history: bool, season: int, models: list[Hashable]
) -> dict[Hashable, int]:
    """The season of each baseline. A model that has the name of one takes its place."""
    if baselines is None:
        baselines = has_history
    if check_flag("evaluate_forecasts", "baselines", baselines) and not has_history:
        raise ValueError(
            f"The baselines are made from each series' past. Pass {option('history')}."
        )
    if not baselines and not models:
        raise ValueError(
            f"There is nothing to score. Name a model, or pass {option('history')} for baselines."
        )
    seasons = {"naive": 1, "seasonal_naive": season} if season > 1 else {"naive": 1}
    return {name: lag for name, lag in seasons.items() if baselines and name not in models}
