"""Reading the numbers of both tables: the truth, the predictions, the weights and the history."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from fastmetrics._data.batch import Batch, missing_rows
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


def baseline_lineups(
    panel: Panel, truth: Batch, baselines: list[tuple[Forecast, Floats]], skip: Flags | None
) -> list[Lineup]:
    """A baseline is scored on the models' rows, in the windows where it can forecast them all."""
    lineups: list[Lineup] = []
    for baseline, values in baselines:
        model = {Role.POINT: Input(as_column(values, "baseline"), "the baseline")}
        own_skip = _skip_incomplete_windows(panel, np.isnan(values), skip)
        if (
            lineups
            and lineups[-1].batch.skip is own_skip
            and lineups[-1].metrics == baseline.metrics
        ):
            last = lineups.pop()  # one pass serves both
            names, models = [*last.models, baseline.model], (*last.batch.models, model)
        else:
            names, models = [baseline.model], (model,)
        batch = replace(truth, models=models, omit=own_skip is not None, skip=own_skip)
        request = request_for(baseline.metrics, baseline.kind)
        lineups.append(Lineup(names, batch, request, baseline.metrics, lenient=True))
    return lineups


def _skip_incomplete_windows(panel: Panel, is_unknown: Flags, skip: Flags | None) -> Flags | None:
    lacks_forecast = is_unknown if skip is None else is_unknown & ~skip
    if not lacks_forecast.any():
        return skip
    is_incomplete = np.zeros(panel.n_windows, bool)
    is_incomplete[panel.window_of_row[lacks_forecast]] = True
    of_row: Flags = is_incomplete[panel.window_of_row]
    return of_row if skip is None else of_row | skip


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
