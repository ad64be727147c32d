"""A summary: the states and histograms of some rows, by group. Summaries merge."""

from dataclasses import dataclass, field

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._engine.histograms import Histograms, tally
from fastmetrics._engine.plan import Plan
from fastmetrics._runtime.typing import Array, Floats, Integers

MAX_GROUPS = 10_000_000
MAX_HISTOGRAM_BINS = 20_000_000


@dataclass
class Summary:
    plan: Plan
    states: Floats  # groups by outputs by the plan's width
    labels: list[Labels] = field(default_factory=list)  # for each key; none if not grouped
    key_names: tuple[str, ...] = ()
    histograms: Histograms | None = None
    has_input: bool = False  # any row at all, whether it counts or not
    # Matching labels costs as much as all the groups, so small summaries wait their turn.
    waiting: list["Summary"] = field(default_factory=list)
    n_waiting: int = 0

    @property
    def n_outputs(self) -> int:
        return int(self.states.shape[1])

    def merge(self, other: "Summary") -> "Summary":
        """Takes over `other`, which must not be used again. A refusal changes nothing."""
        self._check_alike(other)
        if not self.labels:
            self.plan.merge(self.states, other.states)
            if self.histograms and other.histograms:
                self.histograms.merge(other.histograms)
        else:
            self.waiting += [other, *other.waiting]
            self.n_waiting += other._size() + other.n_waiting
        self.has_input |= other.has_input
        # A key with no type yet takes one at once, so that the next batch is checked against it.
        if self.n_waiting > self._size() or not all(key.family() for key in self.labels):
            self.settle()
        return self

    def settle(self) -> "Summary":
        """Bring together the groups with equal labels, in order of label."""
        if not self.labels:
            return self
        parts = [self, *self.waiting]
        places, labels = match_rows(*(part.labels for part in parts))
        check_group_count(len(labels[0].values))
        states = self.plan.empty(len(labels[0].values), self.n_outputs)
        histograms = Histograms() if self.histograms else None
        for part, targets in zip(parts, places, strict=True):
            self.plan.merge(states, part.states, targets)
            if histograms and part.histograms:
                histograms.merge(part.histograms, series_of(targets, self.n_outputs))
        if histograms and len(histograms.tally) > MAX_HISTOGRAM_BINS:
            raise ValueError(
                f"Quantiles of {len(states):,} groups need more than the limit of "
                f"{MAX_HISTOGRAM_BINS:,} histogram bins, unless all rows are in memory. "
                "Use fewer groups, or no quantiles."
            )
        self.states, self.labels, self.histograms = states, labels, histograms
        self.waiting, self.n_waiting = [], 0
        return self

    def pooled(self) -> "Summary":
        """A copy of a settled summary without its groups."""
        targets = np.zeros(len(self.states), np.int64)
        states = self.plan.merge(self.plan.empty(1, self.n_outputs), self.states, targets)
        histograms = self.histograms and Histograms().merge(
            self.histograms, series_of(targets, self.n_outputs)
        )
        return Summary(self.plan, states, histograms=histograms, has_input=self.has_input)

    def _size(self) -> int:
        return len(self.states) + (len(self.histograms.tally) if self.histograms else 0) + 1

    def _check_alike(self, other: "Summary") -> None:
        if other.n_outputs != self.n_outputs:
            raise ValueError(f"These rows have {other.n_outputs} output(s), not {self.n_outputs}.")
        if len(other.labels) != len(self.labels):
            raise ValueError(
                f"These rows are grouped by {len(other.labels)} key(s), not {len(self.labels)}."
            )
        for ours, theirs in zip(self.labels, other.labels, strict=True):
            ours.check_comparable(theirs)


def series_of(groups: Integers, n_outputs: int) -> Integers:
    return (groups[:, None] * n_outputs + np.arange(n_outputs)).ravel()


def check_group_count(n_groups: int) -> None:
    if n_groups > MAX_GROUPS:
        raise ValueError(f"There are more groups than the limit of {MAX_GROUPS:,}. Use fewer keys.")


def summarise(batch: Batch, plan: Plan, with_histograms: bool) -> Summary:
    if batch.groups:
        check_group_count(len(batch.groups) - 1)
    summary = Summary(plan, plan.summarise(batch), has_input=batch.y_pred.n_rows > 0)
    summary.histograms = tally(batch) if with_histograms else None
    if batch.groups:
        used = occupied(summary.states)
        summary.states, summary.key_names = summary.states[used], batch.groups.names
        summary.labels = [labels.take(used) for labels in batch.groups.labels]
        if summary.histograms:
            new_series = series_of(used.cumsum() - 1, summary.n_outputs)
            summary.histograms = Histograms().merge(summary.histograms, new_series)
    return summary


def occupied(states: Floats) -> Array:
    """Which groups have rows, be they only missing ones."""
    return np.asarray(states[:, 0, 0] + states[:, 0, 1] > 0)
