"""Summaries: the states and histograms of some rows, by group, and how they combine."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._data.pairing import order_by_name
from fastmetrics._engine.histograms import MAX_HISTOGRAM_BINS, Histograms, histograms_of
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.states import missing_counts, row_counts
from fastmetrics._runtime.typing import Array, Floats, Integers

MAX_GROUPS = 10_000_000
MAX_STATE_BYTES = 2_500_000_000  # the default metrics of one output at the limit on groups


@dataclass(frozen=True)
class Summary:
    """It is never changed, so whatever interrupts a combination leaves its parts whole."""

    plan: Plan
    states: Floats  # groups by outputs by the plan's width
    labels: list[Labels] = field(default_factory=list)  # for each key; none if not grouped
    key_names: tuple[str, ...] = ()
    histograms: Histograms | None = None
    has_input: bool = False  # any row at all, whether it counts or not
    output_names: Sequence[Hashable] | None = None

    @property
    def n_groups(self) -> int:
        return len(self.states)

    @property
    def n_outputs(self) -> int:
        return int(self.states.shape[1])

    @property
    def n_bins(self) -> int:
        return self.histograms.n_bins if self.histograms else 0

    def pooled(self) -> "Summary":
        """The same rows without their groups."""
        return _merged([self], [np.zeros(self.n_groups, np.int64)], 1, [], ())

    def arranged_like(self, other: "Summary") -> "Summary":
        """With its keys and outputs in the order of the other's, if they have the same names."""
        if self.n_outputs != other.n_outputs:
            raise ValueError(f"These rows have {self.n_outputs} output(s), not {other.n_outputs}.")
        if len(self.labels) != len(other.labels):
            raise ValueError(
                f"These rows are grouped by {len(self.labels)} key(s), not {len(other.labels)}."
            )
        arranged = self
        if keys := order_by_name(self.key_names, other.key_names, "the keys"):
            labels = [self.labels[place] for place in keys]
            arranged = replace(arranged, labels=labels, key_names=other.key_names)
        if outputs := order_by_name(self.output_names, other.output_names, "y_true"):
            first_cells = np.arange(self.n_groups)[:, None] * self.n_outputs
            new_cells = (first_cells + np.argsort(outputs)).ravel()
            arranged = replace(
                arranged,
                states=np.ascontiguousarray(self.states[:, outputs]),
                histograms=self.histograms and Histograms().merge(self.histograms, new_cells),
                output_names=other.output_names,
            )
        return arranged


class RunningSummary:
    """Summaries that add up. Each change is one assignment or one append: whole or not at all.

    Combining costs as much as all the groups and bins so far. So parts wait until they have doubled
    in size, or until they might break a limit or not fit together, which must show at once.
    """

    def __init__(self, summary: Summary) -> None:
        self._parts = [summary]
        self._n_groups, self._n_bins = summary.n_groups, summary.n_bins  # of all parts; or more
        self._next_look = 2 * (summary.n_groups + summary.n_bins)

    @property
    def first(self) -> Summary:
        """The part that has the names and types of all."""
        return self._parts[0]

    def add(self, summary: Summary) -> None:
        summary = summary.arranged_like(self.first)
        self._n_groups += summary.n_groups
        self._n_bins += summary.n_bins
        if not self._fits_for_certain(summary):
            self._keep(_combined([*self._parts, summary]))
        elif self._n_groups + self._n_bins <= self._next_look:
            self._parts.append(summary)
        else:
            self._combine_if_smaller([*self._parts, summary])

    def merge(self, other: "RunningSummary") -> "RunningSummary":
        for part in other._parts:
            self.add(part)
        return self

    def total(self) -> Summary:
        """All parts as one, with its groups in order of label."""
        self._keep(_combined(self._parts))
        return self.first

    def _fits_for_certain(self, summary: Summary) -> bool:
        for known, new in zip(self.first.labels, summary.labels, strict=True):
            known.check_comparable(new)
            is_time = new.values.dtype.kind in "mM"
            if is_time and (known.values.dtype, known.zone) != (new.values.dtype, new.zone):
                return False
            if known.family() is None and new.family() is not None:
                return False
        if self.first.output_names is None and summary.output_names is not None:
            return False
        most_groups = _most_groups(summary.n_outputs, summary.plan)
        return self._n_groups <= most_groups and self._n_bins <= MAX_HISTOGRAM_BINS

    def _combine_if_smaller(self, parts: list[Summary]) -> None:
        """Combining holds two copies of the states for a while, and gains nothing on new groups."""
        places, labels = _match_groups(parts)
        n_distinct = len(labels[0].values) if labels else 1
        if 4 * n_distinct > 3 * self._n_groups:
            self._next_look = 2 * (self._n_groups + self._n_bins)
            self._parts = parts
        else:
            self._keep(_merged(parts, places, n_distinct, labels, self.first.key_names))

    def _keep(self, summary: Summary) -> None:
        self._parts = [summary]
        self._n_groups, self._n_bins = summary.n_groups, summary.n_bins
        self._next_look = 2 * (summary.n_groups + summary.n_bins)


def summarise(batch: Batch, plan: Plan, with_histograms: bool) -> Summary:
    """Of a batch's groups that have rows, in no particular order."""
    if batch.groups:
        _check_size(len(batch.groups) - 1, batch.y_pred.n_outputs, plan)
    states = plan.summarise(batch)
    histograms = histograms_of(batch) if with_histograms else None
    labels, key_names = [], tuple[str, ...]()
    if batch.groups:
        used = (
            row_counts(states)[:, 0] + missing_counts(states)[:, 0] > 0
        )  # be they only missing rows
        states, key_names = _without_unused(states, used), batch.groups.names
        labels = [key.take(used) for key in batch.groups.labels]
        if histograms:
            new_cells = _cells_of(used.cumsum() - 1, states.shape[1])
            histograms = Histograms().merge(histograms, new_cells)
    has_input = batch.y_pred.n_rows > 0
    return Summary(plan, states, labels, key_names, histograms, has_input, batch.output_names)


def _without_unused(states: Floats, used: Array) -> Floats:
    if used[:-1].all():  # as is usual, at most the slot for a missing key is empty
        return states if used[-1] else states[:-1]
    return states[used]


def _combined(parts: list[Summary]) -> Summary:
    places, labels = _match_groups(parts)
    n_groups = len(labels[0].values) if labels else 1
    return _merged(parts, places, n_groups, labels, parts[0].key_names)


def _match_groups(parts: list[Summary]) -> tuple[list[Integers], list[Labels]]:
    if not parts[0].labels:
        return [np.zeros(1, np.int64)] * len(parts), []
    return match_rows(*(part.labels for part in parts))


def _merged(
    parts: list[Summary],
    places: list[Integers],
    n_groups: int,
    labels: list[Labels],
    key_names: tuple[str, ...],
) -> Summary:
    """A new summary, with each group of each part merged into its place."""
    plan, n_outputs = parts[0].plan, parts[0].n_outputs
    if labels:
        _check_size(n_groups, n_outputs, plan)
    states = plan.empty(n_groups, n_outputs)
    histograms = Histograms(max_bins=MAX_HISTOGRAM_BINS) if parts[0].histograms else None
    for part, targets in zip(parts, places, strict=True):
        plan.merge(states, part.states, targets)
        if histograms and part.histograms:
            histograms.merge(part.histograms, _cells_of(targets, n_outputs))
    has_input = any(part.has_input for part in parts)
    output_names = next((p.output_names for p in parts if p.output_names is not None), None)
    return Summary(plan, states, labels, key_names, histograms, has_input, output_names)


def _cells_of(groups: Integers, n_outputs: int) -> Integers:
    return (groups[:, None] * n_outputs + np.arange(n_outputs)).ravel()


def _most_groups(n_outputs: int, plan: Plan) -> int:
    return min(MAX_GROUPS, MAX_STATE_BYTES // (8 * plan.width * n_outputs))


def _check_size(n_groups: int, n_outputs: int, plan: Plan) -> None:
    if n_groups > MAX_GROUPS:
        raise ValueError(f"There are more groups than the limit of {MAX_GROUPS:,}. Use fewer keys.")
    if n_groups > (most := _most_groups(n_outputs, plan)):
        raise ValueError(
            f"There are more groups than the limit of {most:,} for these metrics and outputs, "
            f"whose sums may take {MAX_STATE_BYTES / 1e9:g} GB. Use fewer of any of them."
        )
