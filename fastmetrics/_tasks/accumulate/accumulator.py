"""Scores of rows that arrive batch by batch, or in several processes."""

import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastmetrics._data.adapters import adapter_for
from fastmetrics._data.columns import quick_rows
from fastmetrics._data.layout import Axis, AxisLike, check_axis
from fastmetrics._data.pairing import check_row_order
from fastmetrics._data.parameters import omits_missing
from fastmetrics._data.roles import POINT, Kind
from fastmetrics._data.zones import check_same_calendar
from fastmetrics._engine.executor import run
from fastmetrics._engine.measured import Measured
from fastmetrics._engine.request import Request
from fastmetrics._metrics.names import ALL, MetricsLike, adapt_request, distinct_kinds, make_request
from fastmetrics._metrics.user_metric import Metric
from fastmetrics._reducers.summary import RunningSummary, Summary, summarise
from fastmetrics._runtime.typing import ArrayLike, Floats
from fastmetrics._sources.arguments import Arguments
from fastmetrics._sources.source import AlreadyRead
from fastmetrics._tasks.accumulate import saved_labels, saved_state
from fastmetrics._tasks.accumulate.saved_state import Contents
from fastmetrics._tasks.evaluate.assemble import assemble
from fastmetrics._tasks.evaluate.report import Report

_UNLIKE_KINDS = "These predictions are of another kind than the earlier ones."


@dataclass(frozen=True)
class _Seen:
    """The rows so far."""

    running: RunningSummary
    # Batches of one plain column merge into this state in a single compiled call, under the GIL.
    direct_state: Floats | None


def _as_set(axis: Axis) -> frozenset[int | str] | None:
    return None if axis is None else frozenset(axis)


class Accumulator:
    """Score rows batch by batch. Any batching and merge order gives the whole array's answer.

    Memory follows the number of groups, not of rows. Quantiles are within 0.1% of the exact value.

    Args:
        metrics: The metrics, as `evaluate` takes them, except those that need a second read.
        axis: The axes to reduce. Every batch must have the same size along the others.

    >>> accumulator = fm.Accumulator(["mae", "max_error"])
    >>> accumulator.update([1, 2], [2, 2])
    >>> accumulator.update([3, 4], [2, 8])
    >>> dict(accumulator.result())
    {'mae': 1.5, 'max_error': 4.0}
    """

    def __init__(
        self,
        metrics: MetricsLike | None = None,
        *,
        axis: AxisLike = None,
        nan_policy: str = "raise",
    ) -> None:
        request = make_request(metrics, streams=True, kinds=())
        request.check_streams("an Accumulator")
        self._start(request, nan_policy, metrics is None, check_axis("Accumulator", axis))

    def _start(self, request: Request, nan_policy: str, has_defaults: bool, axis: Axis) -> None:
        self._request, self._axis = request, axis
        self._has_defaults = has_defaults  # they follow the kind of the first predictions
        self._omit, self._nan_policy = omits_missing("Accumulator", nan_policy), nan_policy
        self._locks: dict[int, threading.RLock] = {}
        self._seen: _Seen | None = None

    def update(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        data: Any = None,
        sample_weight: ArrayLike = None,
        where: ArrayLike = None,
        by: Any = None,
    ) -> None:
        """Add a batch, which may be empty. It is added whole or not at all, whatever stops it.

        Models, keys and outputs pair by name from batch to batch.

        Args:
            y_pred: A prediction or several models, as in `evaluate`.
            data: A data frame, a mapping of arrays or a query, whose columns the others then name.
            where: A boolean mask. A value where it is False counts as neither used nor missing.
            by: The keys to group by, as in `evaluate`.
        """
        seen = self._seen
        is_plain = by is None and data is None and where is None
        if is_plain and seen and seen.direct_state is not None:
            index = None if type(y_pred) is np.ndarray else adapter_for(y_pred).row_labels(y_pred)
            if index is not None or sample_weight is not None:
                check_row_order(
                    [("y_true", y_true), ("y_pred", y_pred)], [("sample_weight", sample_weight)]
                )
            rows = quick_rows(y_true, y_pred, sample_weight, self._omit)
            if self._request.plan.try_add(rows, seen.direct_state):
                return
        arguments = Arguments(
            y_true,
            y_pred,
            data,
            sample_weight,
            by,
            omit=self._omit,
            any_shape=True,
            axis=self._axis,
            where=where,
        )
        request = self._request_for(arguments.kinds())
        summary = _summarise(arguments, request)
        if summary is None:
            return
        # An overflow would be permanent. An underflow is harmless once ordinary errors arrive.
        if not np.isfinite(summary.states).all():
            measured = Measured.of(request.plan, summary.states, summary.names.models)
            for metric in request.metrics.values():
                measured.check_range(metric)
        labels = [saved_labels.storable(key) for key in summary.labels]
        has_zones = any(key.zone for key in labels)
        period_keys = arguments.period_keys() if has_zones else ()
        self._add(summary._replace(labels=labels, period_keys=period_keys), request)

    def merge(self, other: "Accumulator") -> Self:
        """Add the rows that another accumulator has seen, whole or not at all.

        Args:
            other: An accumulator with the same settings, models and keys. It is not changed.

        Returns:
            This accumulator.
        """
        if not isinstance(other, Accumulator):
            raise TypeError(f"Only an Accumulator can be merged, not {type(other).__name__}.")
        request, theirs = self._request, other._request
        if other._seen:
            request = self._request_for(theirs.kinds)
        elif self._seen:
            theirs = other._request_for(request.kinds)
        reads_alike = self._omit == other._omit and _as_set(self._axis) == _as_set(other._axis)
        if not reads_alike or _settings(request) != _settings(theirs):
            raise ValueError(f"Cannot merge unlike accumulators: {self!r} and {other!r}.")
        if summary := other._total():
            ours = self._seen.running.first.key_names if self._seen else summary.key_names
            if set(ours) != set(summary.key_names):
                raise ValueError(
                    f"Cannot merge accumulators grouped by {list(ours)} and by "
                    f"{list(summary.key_names)}."
                )
            self._add(summary._replace(plan=request.plan), request)
        return self

    def result(self) -> Report:
        """Return the `Report` on all rows so far. More can be added afterwards."""
        summary = self._total()
        if summary is None:
            raise ValueError("The accumulator has no rows yet. Call update first.")
        summary.check_has_rows()
        source = AlreadyRead()
        measurement = run(source, self._request.measure_further(summary, source.access))
        return assemble(self._request, measurement, source)

    def reset(self) -> None:
        """Forget all rows."""
        self._seen = None

    def to_dict(self) -> dict[str, Any]:
        """The whole state as strict JSON, which any later release on any CPU can open."""
        return saved_state.save(self._contents())

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], metrics: Iterable[Metric] = ()) -> Self:
        """Restore an accumulator from its saved state.

        Args:
            saved: What `to_dict` returned.
            metrics: Your own `Metric` objects, which a saved state holds only by name.

        Returns:
            A new accumulator.
        """
        return cls._opened(
            saved_state.load(saved, [metrics] if isinstance(metrics, Metric) else metrics)
        )

    @classmethod
    def _opened(cls, contents: Contents) -> Self:
        accumulator = cls.__new__(cls)
        accumulator._start(
            contents.request, contents.nan_policy, contents.has_defaults, contents.axis
        )
        if contents.summary:
            accumulator._add(contents.summary, contents.request)
        return accumulator

    def __getstate__(self) -> dict[str, Any]:
        return saved_state.save_for_pickle(self._contents())

    def __setstate__(self, saved: Mapping[str, Any]) -> None:
        vars(self).update(vars(self._opened(saved_state.load_from_pickle(saved))))

    def __deepcopy__(self, memo: object) -> Self:
        """Unlike a pickle, a copy keeps even a loss that is a lambda."""
        return self._opened(self._contents())

    def __repr__(self) -> str:
        metrics = saved_state.metric_names(self._request)
        axis = "" if self._axis is None else f", axis={self._axis}"
        return f"Accumulator({metrics}{axis}, nan_policy={self._nan_policy!r})"

    def _contents(self) -> Contents:
        with self._lock():
            return Contents(
                self._request, self._nan_policy, self._has_defaults, self._total(), self._axis
            )

    def _request_for(self, kinds: tuple[Kind, ...]) -> Request:
        """The first rows decide the kinds of prediction, and with them what some names mean."""
        kinds = distinct_kinds(kinds)
        if kinds == self._request.kinds:
            return self._request
        if self._seen:
            raise ValueError(_UNLIKE_KINDS)
        if self._has_defaults:
            return make_request(None, streams=True, kinds=kinds)
        return adapt_request(self._request, kinds)

    def _lock(self) -> threading.RLock:
        """A forked child takes a new lock, because the thread that held the old one is gone.

        It is re-entrant so that a signal handler can save the rows during an update.
        """
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def _total(self) -> Summary | None:
        with self._lock():
            if (seen := self._seen) is None:
                return None
            total = seen.running.total()
        if seen.direct_state is None:
            return total
        direct = seen.direct_state.copy().reshape(total.states.shape)
        return total._replace(states=total.plan.merge(direct, total.states))

    def _add(self, summary: Summary, request: Request) -> None:
        with self._lock():
            if seen := self._seen:
                if request.kinds != self._request.kinds:  # another thread's rows came first
                    raise ValueError(_UNLIKE_KINDS)
                summary = summary.arranged_like(seen.running.first)
                _check_calendars(seen.running.first, summary)
                keys = zip(summary.labels, seen.running.first.labels, strict=True)
                labels = [saved_labels.as_saved_before(new, known) for new, known in keys]
                seen.running.add(summary._replace(labels=labels))
                return
            is_plain = (
                request.kinds == (POINT,)
                and summary.names.models is None
                and summary.n_outputs == 1
                and self._axis is None
            )
            is_one_state = is_plain and not summary.labels and not summary.histograms
            direct_state = np.zeros(summary.plan.width) if is_one_state else None
            self._request = request
            self._seen = _Seen(RunningSummary(summary), direct_state)


def _summarise(arguments: Arguments, request: Request) -> Summary | None:
    """None if there are no rows."""
    plan, with_histograms = request.plan, request.uses_histograms
    if not arguments.is_query:
        batch = arguments.read()
        return summarise(batch, plan, with_histograms) if batch.n_rows else None
    summary = arguments.fold_query(
        lambda batch: RunningSummary(summarise(batch, plan, with_histograms)), RunningSummary.merge
    ).total()
    return summary if summary.has_input else None


def _check_calendars(known: Summary, new: Summary) -> None:
    """Either may be from a saved state that does not say which of its keys are periods."""
    for place, name in enumerate(known.key_names):
        ours, theirs = known.labels[place], new.labels[place]
        is_period = name in known.period_keys or new.key_names[place] in new.period_keys
        if is_period and not ours.are_all_missing() and not theirs.are_all_missing():
            check_same_calendar(name, ours.zone, theirs.zone)


def _settings(request: Request) -> tuple[object, ...]:
    """What two accumulators must share to merge. "all" has more names than it once had."""
    names = set(request.names) - set(ALL if request.everything else ())
    return names, request.everything, request.plan.fields()
