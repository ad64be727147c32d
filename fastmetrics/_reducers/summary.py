"""Summaries: the states and histograms of some rows, by group, and how they combine."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import UNNAMED, AxisNames, Batch
from fastmetrics._data.labels import Labels, are_plainly_in_order, match_rows
from fastmetrics._data.pairing import order_by_name
from fastmetrics._data.shapes import empty_input
from fastmetrics._reducers.histograms import MAX_HISTOGRAM_BINS, Histograms, histograms_of
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.protocol import Reducer, read, read_whole
from fastmetrics._reducers.states import missing_counts, row_counts
from fastmetrics._runtime.errors import no_rows
from fastmetrics._runtime.typing import Flags, Floats, Integers, Value
from fastmetrics._sources.source import Access

MAX_GROUPS = 10_000_000
MAX_STATE_BYTES = 2_500_000_000  # the default metrics of one output at the limit on groups


class Summary(NamedTuple):
    """It is never changed, so whatever interrupts a combination leaves its parts whole."""

    plan: Plan
    states: Floats  # groups by models by outputs by the plan's width
    labels: list[Labels] = []  # noqa: RUF012  # for each key; none if not grouped
    key_names: tuple[str, ...] = ()
    histograms: Histograms | None = None  # of the absolute errors
    has_input: bool = False  # any row at all, whether it counts or not
    names: AxisNames = UNNAMED
    is_masked: bool = False  # whether its rows had a `where`
    is_tile: bool = False  # whether it has only some of the outputs, which may all lack rows
    period_keys: tuple[str, ...] = ()  # the keys made by `every`, which only an Accumulator records

    @property
    def n_groups(self) -> int:
        return len(self.states)

    @property
    def n_models(self) -> int:
        return int(self.states.shape[1])

    @property
    def n_outputs(self) -> int:
        return int(self.states.shape[2])

    @property
    def n_bins(self) -> int:
        return self.histograms.n_bins if self.histograms else 0

    def check_has_rows(self) -> None:
        if not self.has_input:
            raise empty_input()
        counts = row_counts(self.states)
        # The first count usually answers, which spares a pass over the states of a large map.
        if self.is_tile or (counts.size and counts.item(0)) or counts.any():
            return
        n_missing = missing_counts(self.states)[:, 0].sum(axis=0).max()
        if self.is_masked and not n_missing:
            raise ValueError("No rows are left to score: each is masked by where, or has weight 0.")
        raise no_rows(n_missing)

    def pooled(self) -> "Summary":
        """The same rows without their groups."""
        return _merged([self], [np.zeros(self.n_groups, np.int64)], [])

    def arranged_like(self, other: "Summary") -> "Summary":
        """With its keys, models and outputs in the other's order, where their names agree."""
        ours, theirs = self.names.grid, other.names.grid
        outputs = None
        if ours and theirs and len(ours.shape) == len(theirs.shape):
            outputs = theirs.places_in(ours, "these rows")
        elif ours or theirs:
            raise ValueError(
                f"The outputs of these rows have shape {ours or ()}, not {theirs or ()}."
            )
        if self.n_outputs != other.n_outputs:
            raise ValueError(f"These rows have {self.n_outputs} output(s), not {other.n_outputs}.")
        if len(self.labels) != len(other.labels):
            raise ValueError(
                f"These rows are grouped by {len(self.labels)} key(s), not {len(other.labels)}."
            )
        arranged = self
        if keys := order_by_name(self.key_names, other.key_names, "the keys"):
            labels = [self.labels[place] for place in keys]
            arranged = arranged._replace(labels=labels, key_names=other.key_names)
        if self.names.models != other.names.models:
            found, wanted = (list(map(str, own.names.models or ())) for own in (self, other))
            if sorted(found) != sorted(wanted):
                these, those = (
                    f"the models {n}" if n else "one unnamed model" for n in (found, wanted)
                )
                raise ValueError(f"These rows have {these}, but the earlier ones had {those}.")
            models = [found.index(name) for name in wanted]
            names = self.names._replace(models=other.names.models)
            arranged = arranged._reordered(models, 1, names)
        if by_name := order_by_name(self.names.outputs, other.names.outputs, "y_true"):
            return arranged._reordered(by_name, 2, other.names)
        if outputs is not None and ours and theirs:
            names = arranged.names._replace(grid=theirs.shared_with(ours))
            return arranged._reordered(outputs, 2, names)
        return arranged

    def _reordered(self, order: list[int] | Integers, axis: int, names: AxisNames) -> "Summary":
        histograms = None
        if self.histograms:
            shape = self.states.shape[:-1]
            new_cells = np.arange(math.prod(shape)).reshape(shape).take(np.argsort(order), axis)
            histograms = Histograms().merge(self.histograms, new_cells.ravel())
        states = self.states.take(order, axis)
        return self._replace(states=states, histograms=histograms, names=names)


class RunningSummary:
    """Summaries that add up. Each change is one assignment or one append: whole or not at all.

    Combining costs as much as all the groups and bins so far. So parts wait until they have doubled
    in size, or until they might break a limit or not fit together, which must show at once.
    """

    def __init__(self, summary: Summary) -> None:
        self._keep(summary)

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
        if self.first.names.outputs is None and summary.names.outputs is not None:
            return False
        most_groups = _most_groups(summary.plan, summary.n_models * summary.n_outputs)
        return self._n_groups <= most_groups and self._n_bins <= MAX_HISTOGRAM_BINS

    def _combine_if_smaller(self, parts: list[Summary]) -> None:
        """Combining holds two copies of the states for a while, and gains nothing on new groups."""
        places, labels = _match_groups(parts)
        if labels and 4 * len(labels[0].values) > 3 * self._n_groups:
            self._next_look = 2 * (self._n_groups + self._n_bins)
            self._parts = parts
        else:
            self._keep(_merged(parts, places, labels))

    def _keep(self, summary: Summary) -> None:
        self._parts = [summary]
        self._n_groups: int = summary.n_groups  # of all parts, or more
        self._n_bins: int = summary.n_bins
        self._next_look = 2 * (summary.n_groups + summary.n_bins)


def summarise_rows(plan: Plan, with_histograms: bool = False) -> Reducer[Summary]:
    """The summary of all rows, with its groups in order of label. Having no rows is an error."""
    running = yield from read(partial(_start, plan, with_histograms), RunningSummary.merge)
    summary = running.total()
    summary.check_has_rows()
    return summary


def overall_statistics(plan: Plan, access: Access) -> Reducer[list[Value]]:
    """Of rows without groups: floats or, for several models or outputs, flat arrays."""
    if access.in_memory and plan.is_one_sweep:
        measured = yield from read_whole(lambda batch: plan.try_measure(batch.rows()))
        if measured is not None:
            return measured
    summary = yield from summarise_rows(plan)
    values = plan.read_in_range(summary.states).reshape(len(plan.statistics), -1)
    return list(values if values.shape[1] > 1 else values.ravel().tolist())


def summarise(batch: Batch, plan: Plan, with_histograms: bool) -> Summary:
    """Of a batch's groups that have rows, in no particular order."""
    n_cells = batch.n_models * batch.n_outputs
    if batch.groups or batch.names.grid:
        check_size(len(batch.groups) - 1 if batch.groups else 1, n_cells, plan)
    states = plan.summarise(batch)
    histograms = histograms_of(batch) if with_histograms else None
    whole = Summary(
        plan,
        states,
        histograms=histograms,
        has_input=batch.n_rows > 0,
        names=batch.names,
        is_masked=batch.where is not None,
        is_tile=batch.tile is not None,
    )
    if not batch.groups:
        return whole
    is_used = np.asarray((row_counts(states)[:, 0] + missing_counts(states)[:, 0]).any(axis=1))
    if batch.tile is not None:
        is_used[0] |= not is_used.any()  # later passes need a group; joining the tiles drops it
    labels = [key.take(is_used) for key in batch.groups.labels]
    if histograms and not is_used[:-1].all():
        histograms = Histograms().merge(histograms, _cells_of(is_used.cumsum() - 1, n_cells))
    states = _without_unused(states, is_used)
    return whole._replace(
        states=states, labels=labels, key_names=batch.groups.names, histograms=histograms
    )


def _start(plan: Plan, with_histograms: bool, batch: Batch) -> RunningSummary:
    return RunningSummary(summarise(batch, plan, with_histograms))


def _without_unused(states: Floats, is_used: Flags) -> Floats:
    if is_used[:-1].all():  # as is usual, at most the group of a missing key is empty
        return states if is_used[-1] else states[:-1]
    return states[is_used]


def _combined(parts: list[Summary]) -> Summary:
    if len(parts) == 1 and are_plainly_in_order(parts[0].labels):
        return parts[0]
    places, labels = _match_groups(parts)
    if len(parts) == 1 and np.array_equal(places[0], np.arange(parts[0].n_groups)):
        return parts[0]
    return _merged(parts, places, labels)


def _match_groups(parts: list[Summary]) -> tuple[list[Integers], list[Labels]]:
    if not parts[0].labels:
        return [np.zeros(1, np.int64)] * len(parts), []
    return match_rows(*(part.labels for part in parts))


def _merged(parts: list[Summary], places: list[Integers], labels: list[Labels]) -> Summary:
    """A new summary, with each group of each part merged into its place among the labels."""
    first, n_groups = parts[0], len(labels[0].values) if labels else 1
    plan, n_cells = first.plan, first.n_models * first.n_outputs
    if labels:
        check_size(n_groups, n_cells, plan)
    states = plan.empty(n_groups, first.n_models, first.n_outputs)
    histograms = Histograms(max_bins=MAX_HISTOGRAM_BINS) if first.histograms else None
    for part, targets in zip(parts, places, strict=True):
        plan.merge(states, part.states, targets)
        if histograms and part.histograms:
            histograms.merge(part.histograms, _cells_of(targets, n_cells))
    has_input = any(part.has_input for part in parts)
    outputs = next((part.names.outputs for part in parts if part.names.outputs is not None), None)
    grid = first.names.grid
    for part in parts[1:]:
        if grid and part.names.grid:
            grid = grid.shared_with(part.names.grid)
    return first._replace(
        states=states,
        labels=labels,
        key_names=first.key_names if labels else (),
        histograms=histograms,
        has_input=has_input,
        period_keys=next((part.period_keys for part in parts if part.period_keys), ()),
        names=AxisNames(first.names.models, outputs, grid),
    )


def _cells_of(groups: Integers, n_cells: int) -> Integers:
    """`n_cells` is for each group: its models times its outputs."""
    return (groups[:, None] * n_cells + np.arange(n_cells)).ravel()


def _most_groups(plan: Plan, n_cells: int) -> int:
    return min(MAX_GROUPS, MAX_STATE_BYTES // (8 * plan.width * n_cells))


def check_size(n_groups: int, n_cells: int, plan: Plan) -> None:
    """`n_cells` is for each group: its models times its outputs."""
    if _most_groups(plan, n_cells) == 0:
        raise ValueError(
            f"The sums of these metrics for {n_cells:,} outputs would take more than the limit of "
            f"{MAX_STATE_BYTES / 1e9:g} GB. Reduce more axes, or use fewer metrics or models."
        )
    if n_groups > MAX_GROUPS:
        raise ValueError(f"There are more groups than the limit of {MAX_GROUPS:,}. Use fewer keys.")
    if n_groups > (most := _most_groups(plan, n_cells)):
        raise ValueError(
            f"There are more groups than the limit of {most:,} for these metrics, models and "
            f"outputs, whose sums may take {MAX_STATE_BYTES / 1e9:g} GB. Use fewer of any of them."
        )
