"""The metrics of forecasts: the engine's own, some of them divided by a scale from the history."""

from collections.abc import Iterable
from typing import NamedTuple

from fastmetrics._data.roles import POINT, Kind, Role
from fastmetrics._engine.request import Request
from fastmetrics._metrics.catalogue import SCALED
from fastmetrics._metrics.names import DEFAULTS, make_request
from fastmetrics._metrics.user_metric import Metric

_ENSEMBLE = Kind((Role.MEMBERS,))
_POINT_DEFAULTS = ("mae", "rmse", "bias", "smape", "wape")
SCALED_NAMES = (*SCALED, "scaled_crps", "msis_80")  # for the suggestions in an error
_OF_ONE_INTERVAL = ("coverage_", "width_", "interval_score_")
# An infinite bound makes these infinite. In any other metric, inf comes of dividing by zero.
_MAY_BE_INFINITE = (*_OF_ONE_INTERVAL, "crps", "pinball(")


class ForecastMetric(NamedTuple):
    name: str
    unscaled: str | Metric
    scale: str | None = None  # the naive forecast's metric by which it is divided
    power: int = 1  # 2 if it is the root of a mean of squares
    is_part_of_all: bool = False  # then values outside its domain make it NaN, and not an error

    @property
    def unscaled_name(self) -> str:
        return self.unscaled if isinstance(self.unscaled, str) else self.unscaled.name

    @property
    def may_be_infinite(self) -> bool:
        return isinstance(self.unscaled, str) and self.unscaled.startswith(_MAY_BE_INFINITE)

    @property
    def is_crps(self) -> bool:
        return self.unscaled in ("crps", "crps_fair", "wql")

    @property
    def is_of_one_interval(self) -> bool:
        return isinstance(self.unscaled, str) and self.unscaled.startswith(_OF_ONE_INTERVAL)


def forecast_metric(metric: str | Metric) -> ForecastMetric:
    if isinstance(metric, Metric):
        return ForecastMetric(metric.name, metric)
    if metric in SCALED:
        scaled = SCALED[metric]
        return ForecastMetric(metric, scaled.unscaled, scaled.unscaled, scaled.power)
    if metric == "scaled_crps":
        return ForecastMetric(metric, "crps", "mae")
    if metric.startswith("msis_"):
        return ForecastMetric(metric, metric.replace("msis", "interval_score", 1), "mae")
    return ForecastMetric(metric, metric)


def request_for(metrics: Iterable[ForecastMetric], kind: Kind) -> Request:
    """A point forecast stands beside distributions as one with no spread, whose CRPS is its MAE."""
    metrics = list(metrics)
    kinds = (kind, _ENSEMBLE) if kind == POINT and any(m.is_crps for m in metrics) else (kind,)
    request = make_request([own.unscaled for own in metrics], SCALED_NAMES, kinds=kinds)
    if any(own.is_part_of_all for own in metrics):
        return Request(request.metrics, everything=True, kinds=request.kinds)
    return request


def can_give(kind: Kind, metric: ForecastMetric) -> bool:
    try:
        request_for([metric], kind)
    except ValueError:
        return False
    return True


def is_known(name: str) -> bool:
    try:
        make_request([forecast_metric(name).unscaled], kinds=())
    except ValueError:
        return False
    return True


def default_metrics(kind: Kind, scaled: bool) -> list[ForecastMetric]:
    names = [name for name in _POINT_DEFAULTS if can_give(kind, forecast_metric(name))]
    others = [name for name in make_request(None, kinds=(kind,)).names if name not in DEFAULTS]
    if "crps" in others and "wql" not in others:
        others.insert(others.index("crps") + 1, "wql")
    return [*_with_scaled(names, scaled), *_with_scaled(others, scaled)]


def all_metrics(kind: Kind, scaled: bool) -> list[ForecastMetric]:
    metrics = _with_scaled(make_request("all", kinds=(kind,)).names, scaled)
    return [metric._replace(is_part_of_all=True) for metric in metrics]


def interval_metrics(level: float, scaled: bool) -> list[ForecastMetric]:
    return _with_scaled([f"coverage_{percent(level)}", f"interval_score_{percent(level)}"], scaled)


def percent(level: float) -> str:
    return f"{100 * level:.10g}"


def _with_scaled(names: Iterable[str], scaled: bool) -> list[ForecastMetric]:
    """These metrics and then, if `scaled`, their scaled forms."""
    names = list(names)
    if scaled:
        forms = {own.unscaled: name for name, own in SCALED.items()} | {"crps": "scaled_crps"}
        names += [forms[name] for name in names if name in forms]
        scores = [name for name in names if name.startswith("interval_score_")]
        names += [name.replace("interval_score", "msis") for name in scores]
    return [forecast_metric(name) for name in names]
