"""Scores of rows that arrive batch by batch, or in several processes."""

import copy
import threading
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from fastmetrics._data.batch import make_batch
from fastmetrics._data.columns import quick_rows
from fastmetrics._data.keys import group_rows, name_keys
from fastmetrics._data.parameters import omits_missing
from fastmetrics._engine.request import Request, make_request
from fastmetrics._engine.summary import Summary, summarise
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import ArrayLike, Floats
from fastmetrics._tasks.accumulate import saved_state
from fastmetrics._tasks.evaluate.report import Report, assemble, check_has_rows, score_summary


class Accumulator:
    """`evaluate` for batches: any batching and merge order gives the whole array's answer.

    Memory follows the number of groups, not of rows. Quantiles are within 0.1% of the exact value.

    >>> accumulator = fm.Accumulator(["mae", "max_error"])
    >>> accumulator.update([1, 2], [2, 2])
    >>> accumulator.update([3, 4], [2, 8])
    >>> dict(accumulator.result())
    {'mae': 1.5, 'max_error': 4.0}
    """

    def __init__(
        self, metrics: str | Iterable[str] | None = None, *, nan_policy: str = "raise"
    ) -> None:
        self._start(make_request(metrics), nan_policy)

    def _start(self, request: Request, nan_policy: str) -> None:
        self._request = request
        self._omit = omits_missing("Accumulator", nan_policy)
        self._lock = threading.Lock()
        self._summary: Summary | None = None
        self._lone_state: Floats | None = None  # the summary's, if it is all that there is

    def update(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike = None,
        by: Any = None,
    ) -> None:
        """Add a batch, which may be empty. A batch that is refused changes nothing."""
        plan = self._request.plan
        if by is None and (state := self._lone_state) is not None:
            rows = quick_rows(y_true, y_pred, sample_weight, self._omit)
            if plan.try_add(rows, state, self._lock):
                return
        batch = make_batch(y_true, y_pred, sample_weight, omit=self._omit, allow_empty=True)
        if batch.y_pred.n_rows == 0:
            return
        if by is not None:
            batch.groups = group_rows(name_keys(by), batch.y_pred.n_rows)
        summary = summarise(batch, plan, bool(self._request.quantiles))
        # An overflow would be permanent. An underflow is harmless once ordinary errors arrive.
        if not np.isfinite(summary.states).all():
            measured = self._request.measure(summary.states)
            if any(map(measured.out_of_range, self._request.metrics.values())):
                raise out_of_range()
        summary.labels = [saved_state.storable(labels) for labels in summary.labels]
        self._absorb(summary)

    def merge(self, other: "Accumulator") -> Self:
        """Add the rows that `other` has seen, in place. `other` is unchanged."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"Only an Accumulator can be merged, not {type(other).__name__}.")
        if self._settings() != other._settings():
            raise ValueError(f"Cannot merge unlike accumulators: {self!r} and {other!r}.")
        if summary := other._snapshot():
            if self._summary and self._summary.key_names != summary.key_names:
                ours, theirs = list(self._summary.key_names), list(summary.key_names)
                raise ValueError(f"Cannot merge accumulators grouped by {ours} and by {theirs}.")
            self._absorb(summary)
        return self

    def result(self) -> Report:
        """The report on all rows so far. More can be added afterwards."""
        summary = self._snapshot()
        if summary is None:
            raise ValueError("The accumulator has no rows yet. Call update first.")
        check_has_rows(summary)
        pooled = score_summary(self._request, summary.pooled(), None)
        by_group = score_summary(self._request, summary, None) if summary.labels else None
        return assemble(self._request, summary, pooled, by_group, {}, True, [])

    def reset(self) -> None:
        """Forget all rows."""
        with self._lock:
            self._summary = self._lone_state = None

    def to_dict(self) -> dict[str, Any]:
        """The whole state as strict JSON, which any later release on any CPU can open."""
        return saved_state.save(self._request, self._omit, self._snapshot())

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """The accumulator that `to_dict` saved."""
        accumulator = cls()
        accumulator.__setstate__(saved)
        return accumulator

    def __getstate__(self) -> dict[str, Any]:
        return self.to_dict()

    def __setstate__(self, saved: Mapping[str, Any]) -> None:
        request, nan_policy, summary = saved_state.load(saved)
        self._start(request, nan_policy)
        if summary:
            self._absorb(summary)

    def __repr__(self) -> str:
        metrics, nan_policy = saved_state.settings_of(self._request, self._omit)
        return f"Accumulator({metrics}, nan_policy={nan_policy!r})"

    def _settings(self) -> tuple[set[str], bool, bool]:
        return set(self._request.names), self._request.everything, self._omit

    def _snapshot(self) -> Summary | None:
        with self._lock:
            plan = self._request.plan
            return self._summary and copy.deepcopy(self._summary.settle(), {id(plan): plan})

    def _absorb(self, summary: Summary) -> None:
        with self._lock:
            self._summary = self._summary.merge(summary) if self._summary else summary
            if not summary.labels and not summary.histograms and summary.n_outputs == 1:
                self._lone_state = self._summary.states[0, 0]
