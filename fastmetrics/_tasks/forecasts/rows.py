"""Reading the numbers of both tables: the truth, the predictions, the weights and the history."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from fastmetrics._data.batch import AxisNames, Batch, missing_rows
from fastmetrics._data.columns import as_column
from fastmetrics._data.inputs import Input
from fastmetrics._data.roles import Kind, Role
from fastmetrics._data.shapes import check_lengths
from fastmetrics._reducers.moments import check_values
from fastmetrics._runtime.errors import no_rows
from fastmetrics._runtime.typing import Flags, Floats
from fastmetrics._sources.arguments import Arguments
from fastmetrics._tasks.forecasts.metrics import ForecastMetric, request_for
from fastmetrics._tasks.forecasts.models import Forecast
from fastmetrics._tasks.forecasts.panel import Panel
from fastmetrics._tasks.forecasts.scoring import Lineup
from fastmetrics._tasks.forecasts.tables import Frame
from fastmetrics._tasks.forecasts.timeline import first_rows


def read_column(frame: Frame, column: Hashable, omit: bool) -> Batch:
    """A batch with one checked column as its truth, and no prediction."""
    name = f"column {column!r}" if frame.name == "data" else f"column {column!r} of {frame.name}"
    values = as_column(frame.numbers[column], name)
    if values.n_outputs != 1:
        raise ValueError(f"{name} must be one column, not {values.n_outputs}.")
    batch = Batch(Input(values, name), ({},), omit=omit, locate=frame.locate)
    check_values(batch)
    return batch


def read_lineups(
    data: Frame, y_true: Hashable, forecasts: Iterable[Forecast], omit: bool
) -> list[Lineup]:
    alike: dict[tuple[Kind, tuple[ForecastMetric, ...]], list[Forecast]] = {}
    for forecast in forecasts:
        alike.setdefault((forecast.kind, tuple(forecast.metrics)), []).append(forecast)
    lineups = []
    for (kind, metrics), members in alike.items():
        predictions = {forecast.model: forecast.prediction for forecast in members}
        arguments = Arguments(y_true, predictions, data.numbers, single_output="evaluate_forecasts")
        batch = replace(arguments.read(), omit=omit, locate=data.locate)
        lineups.append(Lineup(list(predictions), batch, request_for(metrics, kind), list(metrics)))
    return lineups


def find_missing(batches: list[Batch]) -> Flags | None:
    """The rows that lack any value of any batch. One member of an ensemble is enough for it."""
    columns = [batch.truth.column for batch in batches]
    for batch in batches:
        if Role.MEMBERS in batch.models[0]:
            columns += [mean.column for mean in batch.points]
        else:
            columns += [own.column for model in batch.models for own in model.values()]
    skip = missing_rows(columns)
    if skip is not None and skip.all():
        raise no_rows(len(skip))
    return skip


def baseline_lineup(
    panel: Panel, truth: Batch, baseline: Forecast, forecast: Floats, skip: Flags | None
) -> Lineup:
    """A baseline is scored on the models' rows, in the windows where it can forecast them all."""
    lacks_forecast = np.isnan(forecast) if skip is None else np.isnan(forecast) & ~skip
    if lacks_forecast.any():
        is_incomplete = np.zeros(panel.n_windows, bool)
        is_incomplete[panel.window_of_row[lacks_forecast]] = True
        of_row = is_incomplete[panel.window_of_row]
        skip = of_row if skip is None else of_row | skip
    model = {Role.POINT: Input(as_column(forecast, "baseline"), "the baseline")}
    batch = replace(truth, models=(model,), names=AxisNames(), omit=True, skip=skip)
    request = request_for(baseline.metrics, baseline.kind)
    return Lineup([baseline.model], batch, request, baseline.metrics, lenient=True)


def weigh_windows(panel: Panel, column: Input) -> Floats:
    """Each window's weight, which all its rows must share. It is 0 if they all lack one."""
    check_lengths([len(panel.window_of_row), column.column.n_rows], "the columns of data")
    by_row = column.column.read(0, column.column.n_rows).ravel()[panel.test.rows()]
    starts = first_rows(panel.test.sizes)
    lowest, highest = np.fmin.reduceat(by_row, starts), np.fmax.reduceat(by_row, starts)
    if (varies := lowest < highest).any():
        window = int(varies.argmax())
        raise ValueError(
            f"The weight in {column.name} varies within {panel.describe(window)}, from "
            f"{lowest[window]} to {highest[window]}. Give all its rows the same weight."
        )
    if (is_negative := lowest < 0).any():
        window = int(is_negative.argmax())
        raise ValueError(f"The weight in {column.name} is negative for {panel.describe(window)}.")
    if not (lowest > 0).any():
        raise ValueError(f"Every weight in {column.name} is zero.")
    return np.asarray(np.nan_to_num(lowest))
