"""From what `metrics=` takes (names, functions and users' own Metrics) to a Request."""

import contextlib
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import lru_cache, partial
from typing import TypeAlias

from fastmetrics._data.parameters import check_share, unknown_name
from fastmetrics._data.roles import POINT, Kind
from fastmetrics._engine.definition import Definition
from fastmetrics._engine.request import Request
from fastmetrics._metrics import catalogue, uncertainty
from fastmetrics._metrics.catalogue import ENTRIES, FAMILIES, SCALED
from fastmetrics._metrics.user_metric import Metric
from fastmetrics._runtime.wording import listed as in_a_sentence

MetricLike: TypeAlias = str | Metric | Callable[..., object]
MetricsLike: TypeAlias = MetricLike | Iterable[MetricLike]

DEFAULTS = tuple(name for name, entry in ENTRIES.items() if entry.is_default)
ALL = (*(name for name, entry in ENTRIES.items() if entry.is_in_all), *catalogue.PERCENTILES_IN_ALL)
# One name of each kind, for messages.
EXAMPLES = (*ENTRIES, "p90", *(f"{name}({family.example})" for name, family in FAMILIES.items()))
EXAMPLES += uncertainty.EXAMPLES

_PERCENTILE = re.compile(r"p\d+(\.\d+)?")
_NAME_OF_FUNCTION = {
    "crps": "crps",
    "quantile_crps": "crps",
    **{family.function: name for name, family in FAMILIES.items()},
    **{entry.function: name for name, entry in ENTRIES.items() if entry.function},
    **{scaled.function: name for name, scaled in SCALED.items()},
}
_LIBRARIES = ("fastmetrics", "sklearn")  # whose functions mean what their names mean here


def make_request(
    metrics: MetricsLike | None,
    also_known: Iterable[str] = (),
    *,
    streams: bool = False,
    kinds: tuple[Kind, ...] = (POINT,),
) -> Request:
    """With `streams`, "all" is only the metrics that one read can give.

    `also_known` names what the caller handles itself, for the suggestions in an error. `kinds` are
    those of the models. If they are not known yet, there are none, and any metric is accepted.
    """
    listed = None if metrics is None else list_metrics(metrics)
    return _request_for(listed, tuple(also_known), streams, distinct_kinds(kinds))


def distinct_kinds(kinds: tuple[Kind, ...]) -> tuple[Kind, ...]:
    """Each kind once, in an order that depends on neither that of the models nor of the levels."""
    if kinds and kinds.count(POINT) == len(kinds):
        return (POINT,)
    distinct = {kind._replace(levels=tuple(sorted(kind.levels))) for kind in kinds}
    return tuple(sorted(distinct, key=repr))


def default_names(kinds: tuple[Kind, ...]) -> tuple[str, ...]:
    """The default metrics, which every one of these kinds of prediction can give."""
    if not _has_distributions(kinds):
        return DEFAULTS
    if names := _given_by(kinds, uncertainty.suitable_names(kinds, everything=False)):
        return tuple(names)
    raise ValueError(
        f"These kinds of prediction have no default metric in common: {_describe(kinds)}. "
        "Score each model by itself."
    )


def _check_kinds(metrics: Mapping[str, Definition], kinds: tuple[Kind, ...]) -> None:
    try:
        uncertainty.check_kinds(metrics, kinds)
    except ValueError as error:
        if len(set(kinds)) == 1:
            raise
        raise ValueError(
            f"{error} The models are {_describe(kinds)}. Choose a metric that all can give, or "
            "score each model by itself."
        ) from None


def _describe(kinds: tuple[Kind, ...]) -> str:
    return in_a_sentence([kind.describe() for kind in distinct_kinds(kinds)])


def adapt_request(request: Request, kinds: tuple[Kind, ...]) -> Request:
    """The same request of one read, for other kinds of prediction."""
    chosen = _all_names(request.kinds, streams=True) if request.everything else []
    names = _all_names(kinds, streams=True) if request.everything else []
    names += [name for name in request.names if name not in chosen]
    metrics = {
        name: define(name, kinds=kinds) if is_built_in(name) else request.metrics[name]
        for name in names
    }
    _check_kinds(metrics, kinds)
    return Request(metrics, request.everything, kinds)


@lru_cache(maxsize=64)
def _request_for(
    listed: tuple[str | Metric, ...] | None,
    also_known: tuple[str, ...],
    streams: bool,
    kinds: tuple[Kind, ...],
) -> Request:
    listed = listed or default_names(kinds)
    if everything := "all" in listed:
        names = _all_names(kinds, streams)
        listed = (*names, *(metric for metric in listed if metric not in ("all", *names)))
    metrics = define_all(listed, also_known, kinds)
    _check_kinds(metrics, kinds)
    return Request(metrics, everything, kinds)


def _all_names(kinds: tuple[Kind, ...], streams: bool) -> list[str]:
    names = [name for name in ALL if not streams or define(name).streams]
    if not _has_distributions(kinds):
        return names
    return _given_by(kinds, [*uncertainty.suitable_names(kinds, everything=True), *names])


def _has_distributions(kinds: tuple[Kind, ...]) -> bool:
    return any(kind != POINT for kind in kinds)


def _given_by(kinds: tuple[Kind, ...], names: Iterable[str]) -> list[str]:
    return [name for name in names if not uncertainty.unmet_need(define(name), kinds)]


def list_metrics(metrics: MetricsLike) -> tuple[str | Metric, ...]:
    """Short names and users' Metrics, from one of any kind, a list, or one string with commas."""
    if isinstance(metrics, str):
        items: list[MetricLike] = list(metrics.split(","))
    elif isinstance(metrics, Metric) or callable(metrics):
        items = [metrics]
    else:
        items = list(metrics) if isinstance(metrics, Iterable) else []
    if not items or isinstance(metrics, Mapping):
        raise TypeError(f"metrics must be one or more names, such as 'mae'. Got {metrics!r}.")
    return tuple(dict.fromkeys(m if isinstance(m, Metric) else short_name(m) for m in items))


def short_name(metric: str | Callable[..., object]) -> str:
    """In one spelling. A name that is not known stays as it is."""
    if isinstance(metric, str):
        return _short_name_of_text(metric)
    if not callable(metric):
        raise TypeError(f"metrics must be one or more names, such as 'mae'. Got {metric!r}.")
    return _short_name_of_function(metric)


def key_of(metric: object) -> str:
    """What a result calls the metric, for anything that `metrics=` takes. Otherwise ""."""
    if isinstance(metric, Metric):
        return metric.name
    if isinstance(metric, str) or callable(metric):
        with contextlib.suppress(TypeError, ValueError):
            return short_name(metric)
    return ""


def define_all(
    metrics: Iterable[str | Metric], also_known: Iterable[str] = (), kinds: tuple[Kind, ...] = ()
) -> dict[str, Definition]:
    definitions = {}
    for metric in metrics:
        name = metric if isinstance(metric, str) else metric.name
        if isinstance(metric, Metric) and (name in definitions or is_built_in(name)):
            raise ValueError(f"There is already a metric called {name!r}. Give yours another name.")
        definitions[name] = define(metric, also_known, kinds)
    return definitions


def define(
    metric: str | Metric, also_known: Iterable[str] = (), kinds: tuple[Kind, ...] = ()
) -> Definition:
    if isinstance(metric, Metric):
        return metric.definition
    if metric in ENTRIES:
        return ENTRIES[metric].definition
    if definition := uncertainty.define(metric):
        return definition
    if _PERCENTILE.fullmatch(metric):
        if float(metric[1:]) > 100:
            raise ValueError(f"{metric!r} is above the 100th percentile. Write p99.9 for that one.")
        return catalogue.error_quantile(float(f"{metric[1:]}e-2"))
    if metric in SCALED:
        raise ValueError(f"{metric} needs a history: use evaluate_forecasts, or its own function.")
    name, _, rest = metric.partition("(")
    if name not in FAMILIES:
        raise unknown_name("metric", metric, (*EXAMPLES, *also_known), _NAME_OF_FUNCTION)
    family, parameter = FAMILIES[name], _parse_parameter(rest.removesuffix(")"))
    needs_number = not isinstance(family.example, str)
    if not rest.endswith(")") or (needs_number and isinstance(parameter, str)):
        needed = "a number" if needs_number else "a parameter"
        raise ValueError(f"{metric!r} needs {needed}, as in {name}({family.example}).")
    definition = family.define(parameter)
    if family.of_distributions and _has_distributions(kinds):
        return family.of_distributions(float(parameter))
    return definition


def is_built_in(name: str) -> bool:
    short = short_name(name)
    is_listed = short in ENTRIES or short in SCALED or short.partition("(")[0] in FAMILIES
    is_listed = is_listed or uncertainty.is_named(short)
    return is_listed or short == "all" or bool(_PERCENTILE.fullmatch(short))


@lru_cache(maxsize=256)
def _short_name_of_text(text: str) -> str:
    spelt = "".join(text.split()).lower()
    name, bracket, rest = spelt.partition("(")
    if name == catalogue.PERCENTILE_FUNCTION:
        if not bracket:
            raise ValueError(f"{name} needs its level. Write it as a percentile, such as p90.")
        return _percentile(_parse_parameter(rest.removesuffix(")")))
    if name not in _NAME_OF_FUNCTION:
        return spelt
    short = _NAME_OF_FUNCTION[name]
    if not bracket and short in FAMILIES and FAMILIES[short].default is not None:
        return f"{short}({FAMILIES[short].default})"
    return short + bracket + rest


def _short_name_of_function(function: Callable[..., object]) -> str:
    """Of one of ours or of scikit-learn's, or of a `functools.partial` that sets its parameter."""
    plain, options = function, {}
    if isinstance(function, partial) and not function.args:
        plain, options = function.func, function.keywords
    name, library = getattr(plain, "__name__", ""), getattr(plain, "__module__", None) or ""
    is_known = name in _NAME_OF_FUNCTION or name == catalogue.PERCENTILE_FUNCTION
    if not is_known or library.partition(".")[0] not in _LIBRARIES:
        raise TypeError(
            f"{function!r} is not a metric that fastmetrics knows. For a loss of your own, pass "
            "Metric(name, loss)."
        )
    if not options:
        return _short_name_of_text(name)
    family = FAMILIES.get(_NAME_OF_FUNCTION.get(name, ""))
    keyword = family.keyword if family else catalogue.PERCENTILE_KEYWORD
    if list(options) != [keyword] or not (family or name == catalogue.PERCENTILE_FUNCTION):
        raise TypeError(f"In metrics, {name} cannot be given {' and '.join(options)}.")
    return _short_name_of_text(f"{name}({options[keyword]})")


def _percentile(level: object) -> str:
    share = check_share(catalogue.PERCENTILE_FUNCTION, catalogue.PERCENTILE_KEYWORD, level)
    return f"p{(Decimal(repr(share)) * 100).normalize():f}"


def _parse_parameter(text: str) -> int | float | str:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text
