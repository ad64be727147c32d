"""A list of metric names, understood: the plan that serves them, and their scores from a state."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fastmetrics._data.chunks import EXACT_INTEGERS
from fastmetrics._data.parameters import unknown_name
from fastmetrics._engine import catalogue
from fastmetrics._engine.arithmetic import any_of, where
from fastmetrics._engine.catalogue import TRUTH_VARIANCE, Metric
from fastmetrics._engine.domains import MINIMA
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.statistics import (
    Statistic,
    Variable,
    centre,
    centre_rest,
    largest,
    smallest,
)
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import Floats, Value

ALL = (*catalogue.NAMED, "medae", "p90", "p95", "p99")
_EXAMPLES = {name: example for name, (example, _) in catalogue.WITH_PARAMETER.items()}
KNOWN = (*catalogue.NAMED, "medae", "p90", *(f"{name}({k})" for name, k in _EXAMPLES.items()))

_PERCENTILE = r"p\d+(\.\d+)?"
_KNOWN_PATTERN = re.compile(
    "|".join([*ALL, "all", _PERCENTILE, *(rf"{name}(\(.*)?" for name in catalogue.WITH_PARAMETER)])
)


@dataclass(frozen=True)
class Measured:
    """What a state holds. Every array is groups by outputs."""

    statistics: dict[Statistic, Floats]
    n_rows: Floats
    n_missing: Floats
    has_nan: bool

    def outside_domain(self, metric: Metric) -> Value:
        return metric.domain is not None and metric.domain.excludes(
            *(self.statistics[minimum] for minimum in MINIMA)
        )

    def out_of_range(self, metric: Metric) -> bool:
        if not self.has_nan:
            return False
        lost = np.any([np.isnan(self.statistics[need]) for need in metric.needs], axis=0)
        return bool((lost & (self.n_rows > 0) & np.logical_not(self.outside_domain(metric))).any())

    def score(self, metric: Metric) -> Floats:
        """NaN where there are no rows, or some lie outside the metric's domain."""
        if self.out_of_range(metric):
            raise out_of_range()
        needs: list[Value] = [self.statistics[need] for need in metric.needs]
        if self.n_rows.size == 1:  # arithmetic on a float is many times quicker
            needs = [need.item() for need in needs]
        scores = metric.finalise(*needs)
        return np.array(where(self.outside_domain(metric), math.nan, scores), ndmin=2)


class Request:
    """With `everything`, a metric whose domain the data leaves is dropped and not an error."""

    def __init__(self, names: tuple[str, ...], everything: bool = False) -> None:
        self.names, self.everything = names, everything
        parsed = {name: _parse(name) for name in names}
        self.metrics = {name: m for name, m in parsed.items() if isinstance(m, Metric)}
        self.quantiles = {name: q for name, q in parsed.items() if isinstance(q, float)}
        self.levels = np.array(sorted(set(self.quantiles.values())))
        needs = [need for metric in self.metrics.values() for need in metric.needs]
        domains = dict.fromkeys(m.domain for m in self.metrics.values() if m.domain)
        statistics = dict.fromkeys(
            [*needs, *_for_mean_baseline(needs), *(MINIMA if domains else ())]
        )
        self.lenient_plan = Plan(statistics)
        self.plan = self.lenient_plan if everything or not domains else Plan(statistics, domains)

    def __reduce__(self) -> tuple[Any, ...]:
        return request_for, (self.names, self.everything)

    def measure(self, states: Floats) -> Measured:
        values, n_rows, n_missing = self.plan.read(states)
        statistics = dict(zip(self.plan.statistics, values, strict=True))
        return Measured(statistics, n_rows, n_missing, any_of(np.isnan(values)))

    def scores(self, measured: Measured, quantiles: Floats | None) -> dict[str, Floats]:
        """In the order of the request. `quantiles` is groups by outputs by `levels`."""
        found = {name: measured.score(metric) for name, metric in self.metrics.items()}
        if quantiles is not None:
            for name, level in self.quantiles.items():
                found[name] = quantiles[..., np.searchsorted(self.levels, level)]
        return {name: found[name] for name in self.names}


@lru_cache(maxsize=64)
def request_for(names: tuple[str, ...], everything: bool) -> Request:
    return Request(names, everything)


def split_names(metrics: str | Iterable[str]) -> tuple[str, ...]:
    """Names in one spelling, from a list or from one string with commas."""
    names = metrics.split(",") if isinstance(metrics, str) else list(metrics)
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError(f"metrics must be one or more names, such as 'mae'. Got {metrics!r}.")
    return tuple(dict.fromkeys(map(normalise, names)))


def normalise(name: str) -> str:
    return "".join(name.split()).lower()


def make_request(metrics: str | Iterable[str] | None, also_known: Iterable[str] = ()) -> Request:
    """`also_known` names what the caller handles itself, for the suggestions in an error."""
    names = tuple(catalogue.DEFAULTS) if metrics is None else split_names(metrics)
    for name in names:
        if name in ("mase", "rmsse"):
            raise ValueError(
                f"{name} needs a history: use evaluate_forecasts, or its own function."
            )
        if not _KNOWN_PATTERN.fullmatch(name):
            raise unknown_name("metric", name, (*KNOWN, *also_known))
    if "all" in names:
        extras = [name for name in names if name != "all" and name not in ALL]
        return request_for((*ALL, *extras), True)
    return request_for(names, False)


def _parse(name: str) -> Metric | float:
    """A metric, or the level of a quantile."""
    if name in catalogue.NAMED:
        return catalogue.NAMED[name]
    if name == "medae":
        return 0.5
    if re.fullmatch(_PERCENTILE, name):
        if float(name[1:]) > 100:
            raise ValueError(f"{name!r} is above the 100th percentile. Write p99.9 for that one.")
        return float(f"{name[1:]}e-2")
    family, _, rest = name.partition("(")
    try:
        parameter = float(rest[:-1] if rest.endswith(")") else "")
    except ValueError:
        raise ValueError(f"{name!r} needs a number, as in {family}({_EXAMPLES[family]}).") from None
    return catalogue.WITH_PARAMETER[family][1](parameter)


def _for_mean_baseline(needs: list[Statistic]) -> list[Statistic]:
    """What `predicting_the_mean` needs beyond these."""
    if smallest(Variable.RESIDUAL) in needs:
        return [
            TRUTH_VARIANCE,
            centre(Variable.TRUTH),
            centre_rest(Variable.TRUTH),
            *_TRUTH_EXTREMES,
        ]
    return [TRUTH_VARIANCE] if catalogue.SQUARED in needs else []


_TRUTH_EXTREMES = (smallest(Variable.TRUTH), largest(Variable.TRUTH))


def predicting_the_mean(measured: Measured) -> Measured:
    """Those statistics of always predicting the mean of y_true that follow from the same pass."""
    known, zero = measured.statistics, np.zeros(measured.n_rows.shape)
    derived = dict.fromkeys(catalogue.CONCORDANCE.needs, zero)
    del derived[TRUTH_VARIANCE]
    if TRUTH_VARIANCE in known:
        spreads = (TRUTH_VARIANCE, catalogue.SQUARED, *catalogue.EXPLAINED_VARIANCE.needs)
        derived |= dict.fromkeys(spreads, known[TRUTH_VARIANCE])
    # The extremes of larger integers are rounded.
    are_exact = ((abs(known[end]) < EXACT_INTEGERS).all() for end in _TRUTH_EXTREMES)
    if centre(Variable.TRUTH) in known and all(are_exact):
        for end, truth in zip(catalogue.MAX_ERROR.needs, _TRUTH_EXTREMES, strict=True):
            derived[end] = (
                known[truth] - known[centre(Variable.TRUTH)] - known[centre_rest(Variable.TRUTH)]
            )
    return Measured(derived, measured.n_rows, measured.n_missing, measured.has_nan)
