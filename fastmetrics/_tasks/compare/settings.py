"""The options of a comparison, checked before any row is read."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from fastmetrics._data.column_names import spelling
from fastmetrics._data.derived_keys import column_of
from fastmetrics._data.parameters import (
    check_integer,
    check_share,
    invalid,
)
from fastmetrics._data.roles import Kind
from fastmetrics._engine.crossing import CROSSED_ROWS
from fastmetrics._engine.definition import Definition
from fastmetrics._engine.request import Request
from fastmetrics._metrics.names import (
    EXAMPLES,
    MetricLike,
    default_names,
    define,
    distinct_kinds,
    make_request,
)
from fastmetrics._metrics.uncertainty import is_crps_comparable
from fastmetrics._sources.arguments import Arguments

MAX_MODELS = 1000

BlockSize = int | Literal["auto"] | None


@dataclass(frozen=True)
class Judging:
    """The options that every comparison has, whatever it resamples."""

    names: list[Hashable]  # of the models
    reference: Hashable | None  # None for the best model
    confidence: float
    n_resamples: int
    seed: int | None


@dataclass(frozen=True)
class Settings:
    """The options of a comparison of rows."""

    metric_name: str
    metric: Definition
    kinds: tuple[Kind, ...]
    may_cross: bool  # whether any model has quantiles or bounds, which can be out of order
    grouped: bool
    grouped_by_truth: bool
    clustered: bool
    masked: bool
    block_size: int | None  # None if it is to be chosen from the data
    judging: Judging
    time_column: str | None  # of a query, whose rows need not come in its order

    @property
    def finds_blocks(self) -> bool:
        """Whether the dependence between rows has to be found from their order."""
        return self.block_size is None and not self.clustered


def check_settings(
    function: str,
    arguments: Arguments,
    metric: MetricLike | None,
    block_size: BlockSize,
    judging: Judging,
) -> Settings:
    if isinstance(block_size, str):
        if block_size != "auto":
            raise invalid(function, "block_size", '"auto" or a positive integer', block_size)
        block_size = None
    if arguments.cluster is not None and block_size is not None:
        raise ValueError("Give cluster or block_size, not both.")
    kinds = arguments.kinds()
    request = check_metric(function, _default_metric(kinds) if metric is None else metric, kinds)
    ((name, definition),) = request.metrics.items()
    return Settings(
        name,
        definition,
        kinds=kinds,
        may_cross=CROSSED_ROWS in request.plan.statistics,
        grouped=arguments.by is not None,
        grouped_by_truth=_has_truth_as_key(arguments),
        clustered=arguments.cluster is not None,
        masked=arguments.where is not None,
        block_size=None
        if block_size is None
        else check_integer(function, "block_size", block_size, 1),
        judging=judging,
        time_column=arguments.time_column_of_query(),
    )


def _has_truth_as_key(arguments: Arguments) -> bool:
    by, truth = arguments.by, arguments.y_true
    if by is None:
        return False
    keys = by.values() if isinstance(by, Mapping) else by if isinstance(by, list | tuple) else [by]
    columns = [column_of(key) for key in keys]
    if arguments.data is not None:
        return any(spelling(column) == spelling(truth) for column in columns)
    # A frame gives a new object each time that it is asked for a column.
    name = getattr(truth, "name", None)
    return any(own is truth or (name and getattr(own, "name", None) == name) for own in columns)


def check_judging(
    function: str,
    names: Sequence[Hashable],
    reference: Hashable | None,
    confidence: float,
    n_resamples: int,
    seed: int | None,
) -> Judging:
    if len(names) > MAX_MODELS:
        raise ValueError(f"{len(names):,} models are more than the limit of {MAX_MODELS:,}.")
    if reference is not None and reference not in names:
        raise ValueError(f"The reference {reference!r:.80} is none of the models {names!r:.400}.")
    confidence = check_share(function, "confidence", confidence, closed=False)
    return Judging(
        list(names),
        reference,
        confidence,
        check_integer(function, "n_resamples", n_resamples, math.ceil(1 / (1 - confidence))),
        None if seed is None else check_integer(function, "seed", seed, 0),
    )


def _default_metric(kinds: tuple[Kind, ...]) -> str:
    """One that judges all of what the models predict, and that all of them can give."""
    names = default_names(distinct_kinds(kinds))
    families = ("crps", "interval_score_") if is_crps_comparable(kinds) else ("interval_score_",)
    for family in families:
        if suitable := [name for name in names if name.startswith(family)]:
            return suitable[0]
    return "rmse"


def check_metric(function: str, metric: MetricLike, kinds: tuple[Kind, ...] = ()) -> Request:
    """Without `kinds`, it does not check that the models can give the metric."""
    request = make_request([metric], kinds=kinds)
    if len(request.names) != 1:
        raise invalid(function, "metric", "the name of one metric", metric)
    ((name, definition),) = request.metrics.items()
    if reason := _reason_to_refuse(definition):
        possible = ", ".join(other for other in EXAMPLES if not _reason_to_refuse(define(other)))
        raise ValueError(f"Cannot compare by {name}: {reason}. Use one of {possible}.")
    return request


def _reason_to_refuse(metric: Definition) -> str:
    if metric.further_needs and not metric.why_not_compared:
        return "it needs more than sums, which are all that is resampled"
    return metric.why_not_compared
