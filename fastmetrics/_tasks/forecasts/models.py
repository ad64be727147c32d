"""From the `models`, `intervals` and `metrics` arguments to which columns give which scores."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeAlias

from fastmetrics._data.parameters import as_float, check_share, invalid, unknown_name
from fastmetrics._data.predictions import Distribution, Interval, Quantiles, inputs_of, kind_of
from fastmetrics._data.roles import POINT, Kind
from fastmetrics._metrics.names import MetricsLike, list_metrics, make_request
from fastmetrics._runtime.errors import InvalidParameterError, UnknownNameError
from fastmetrics._runtime.wording import on_command_line, option
from fastmetrics._sources.arguments import column_names
from fastmetrics._tasks.forecasts.metrics import (
    SCALED_NAMES,
    ForecastMetric,
    all_metrics,
    can_give,
    default_metrics,
    forecast_metric,
    interval_metrics,
    is_known,
    percent,
)

ModelsLike: TypeAlias = str | Sequence[str] | Mapping[Any, str | Distribution]
IntervalsLike: TypeAlias = float | Sequence[float] | Mapping[str, Mapping[float, tuple[str, str]]]


@dataclass
class Forecast:
    """One prediction of one model, and the metrics that it gives.

    A model has several if it has `intervals`. A baseline's own prediction is None.
    """

    model: Hashable
    prediction: Hashable | Distribution | None
    metrics: list[ForecastMetric] = field(default_factory=list)

    @property
    def kind(self) -> Kind:
        return kind_of(self.prediction)

    def columns(self) -> list[Hashable]:
        inputs = () if self.prediction is None else inputs_of(self.prediction).values()
        return [name for names in inputs for name in column_names(names, "models")]


def parse_models(models: ModelsLike) -> dict[Hashable, Hashable | Distribution]:
    if isinstance(models, Mapping):
        return dict(models)
    if isinstance(models, Distribution):
        return {"model": models}
    if isinstance(models, Iterable) and not isinstance(models, str):
        models = list(models)
    return {} if models == [] else {name: name for name in column_names(models, "models")}


def parse_intervals(
    intervals: IntervalsLike | None,
    models: Mapping[Hashable, Hashable | Distribution],
    baselines: Iterable[Hashable],
) -> dict[Hashable, list[Interval]]:
    if intervals is None:
        return {}
    if not isinstance(intervals, Mapping):
        levels = intervals if isinstance(intervals, Iterable) else [intervals]
        levels = list(dict.fromkeys(map(check_level, levels)))
        return {
            model: [
                Interval(f"{column}-lo-{percent(level)}", f"{column}-hi-{percent(level)}", level)
                for level in levels
            ]
            for model, column in models.items()
            if not isinstance(column, Distribution)
        }
    try:
        bounds = {
            model: [(lower, upper, level) for level, (lower, upper) in levels.items()]
            for model, levels in intervals.items()
        }
    except (AttributeError, TypeError, ValueError):
        expected = 'a list of levels, or like {"model": {0.95: ("lower column", "upper column")}}'
        raise invalid("evaluate_forecasts", "intervals", expected, intervals) from None
    known = [*models, *baselines]
    for model in bounds:
        if model not in known:
            raise unknown_name("model", model, known)
    return {
        model: [Interval(lower, upper, check_level(level)) for lower, upper, level in own]
        for model, own in bounds.items()
    }


def explain_absent_bound(
    absent: Hashable | None, intervals: Mapping[Hashable, list[Interval]]
) -> None:
    """Raise if `absent` is a bound that a level implied. A similar name would be a wrong bound."""
    for model, own in intervals.items():
        for interval in own:
            if absent not in (interval.lower, interval.upper):
                continue
            level = interval.level
            if on_command_line():
                remedy = f"--pred 'NAME=interval(LOWER,UPPER,{level})'"
            else:
                remedy = f'intervals={{"model": {{{level}: ("lower column", "upper column")}}}}'
            raise UnknownNameError(
                f"In data: There is no column {absent!r} for the {percent(level)}% interval of "
                f"model {model!r}. The levels in {option('intervals')} apply to every model. If "
                f"only some have bounds, or their columns have other names, use {remedy} instead."
            ) from None


def assign_metrics(
    models: Mapping[Hashable, Hashable | Distribution | None],
    intervals: Mapping[Hashable, list[Interval]],
    metrics: MetricsLike | None,
    has_history: bool,
) -> tuple[list[Forecast], list[ForecastMetric]]:
    """The predictions that give any metric, and all metrics in the order of the report."""
    kinds = list(dict.fromkeys(map(kind_of, models.values())))
    wanted = _list_wanted(metrics, kinds, has_history)
    for level in dict.fromkeys(own.level for listed in intervals.values() for own in listed):
        wanted += interval_metrics(level, has_history)
    wanted = list({(own.name, own.unscaled): own for own in wanted}.values())

    forecasts = []
    for model, prediction in models.items():
        forecasts += _share_out(wanted, Forecast(model, prediction), intervals.get(model, []))
    for metric in wanted:
        givers = {forecast.kind for forecast in forecasts if metric in forecast.metrics}
        if not givers or (metric.is_crps and givers == {POINT}):
            _refuse_metric(metric, kinds)
        if metric.scale and not has_history:
            raise ValueError(
                f"{metric.name} is scaled by each series' past. Pass {option('history')}."
            )
    return forecasts, wanted


def _refuse_metric(metric: ForecastMetric, kinds: list[Kind]) -> NoReturn:
    """Say what a metric needs that no model gives, under the name that the caller used."""
    try:
        make_request([metric.unscaled], SCALED_NAMES, kinds=tuple(kinds))
    except ValueError as error:
        if not is_known(metric.name):
            raise
        message = str(error).replace(metric.unscaled_name, metric.name, 1)
        if metric.is_of_one_interval:
            level = f"{float(metric.name.rpartition('_')[2]) / 100:.10g}"
            remedy = f"--intervals {level}" if on_command_line() else f"intervals=[{level}]"
            message += f" If its bounds are columns of data, pass {remedy}."
        raise ValueError(message) from None
    raise ValueError(f"No model gives {metric.name}.")


def check_level(level: object) -> float:
    if 1 < (percentage := as_float(level)) < 100:
        raise InvalidParameterError(
            f"The levels in {option('intervals')} lie between 0 and 1. Got {percentage:g} instead. "
            f"Did you mean {percentage / 100:.10g}?"
        )
    return check_share("evaluate_forecasts", "intervals", level, closed=False)


def _list_wanted(
    metrics: MetricsLike | None, kinds: list[Kind], has_history: bool
) -> list[ForecastMetric]:
    if metrics is None:
        return [metric for kind in kinds for metric in default_metrics(kind, has_history)]
    listed = list_metrics(metrics)
    wanted = [forecast_metric(metric) for metric in listed if metric != "all"]
    if "all" in listed:
        return [*(metric for kind in kinds for metric in all_metrics(kind, has_history)), *wanted]
    return wanted


def _share_out(
    metrics: list[ForecastMetric], own: Forecast, intervals: list[Interval]
) -> list[Forecast]:
    """Give each metric to the one of a model's predictions that suits it, if any does."""
    by_percent = {percent(each.level): Forecast(own.model, each) for each in intervals}
    bounds = Forecast(own.model, _as_quantiles(intervals)) if intervals else None
    for metric in metrics:
        if metric.is_of_one_interval:
            candidates = [by_percent.get(metric.name.rpartition("_")[2])]
            candidates += [] if own.kind == POINT else [own]
        elif own.kind == POINT and (metric.is_crps or metric.name.startswith("pinball(")):
            candidates = [bounds, own]
        else:
            candidates = [own]
        for candidate in filter(None, candidates):
            if can_give(candidate.kind, metric):
                candidate.metrics.append(metric)
                break
    return [each for each in (own, *by_percent.values(), bounds) if each and each.metrics]


def _as_quantiles(intervals: list[Interval]) -> Quantiles:
    columns = [bound for interval in intervals for bound in (interval.lower, interval.upper)]
    return Quantiles(columns, [level for interval in intervals for level in interval.kind.levels])
