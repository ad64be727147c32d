"""The units within each group: runs of its consecutive rows, or buckets of its clusters or blocks.

A row's unit depends on its place among its group's rows, or on its cluster or block. It does not
depend on how the rows were cut into batches.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.groups import numbered
from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Array, Floats, Integers
from fastmetrics._sources.source import Access

UNITS_PER_GROUP = 128
MAX_GROUP_SCORES = 200_000  # groups times models
_CHUNK_ROWS = 1 << 16

# Puts each row in a random bucket. Without one, the units are runs of consecutive rows.
Hashing: TypeAlias = Callable[[Batch], Batch] | None


class GroupCounts(NamedTuple):
    labels: list[Labels]
    n_rows: Integers  # of each group, whether they count or not


@dataclass(frozen=True)
class GroupUnits:
    """The states of some units, in order of group and then of position."""

    key_names: tuple[str, ...]
    labels: list[Labels]
    extents: Integers  # for each group: its rows so far, or its number of buckets
    groups: Integers  # for each unit
    positions: Integers  # for each unit: its first row among those of its group, or its bucket
    states: Floats


class _Start(NamedTuple):
    """What came before a batch."""

    first_row: int
    counts: GroupCounts


class _Progress(NamedTuple):
    """In a stream, a batch has to wait until the rows before it have been counted."""

    units: GroupUnits | None
    waiting: list[Batch]


def summarise_groups(access: Access, plan: Plan, hashing: Hashing) -> Reducer[GroupUnits]:
    """From two passes over files, and from one over a stream or rows in memory."""
    units: GroupUnits | None
    if access.rereadable and not access.in_memory:
        starts = _find_starts((yield from read(_count_rows, _join_counts)))
        update = partial(_summarise_from_start, plan, hashing, starts)
        units = yield from read(update, partial(_merge, plan))
    else:
        units, _ = yield from read(partial(_begin, plan, hashing), partial(_resume, plan, hashing))
    assert units is not None
    return _merge(plan, units)  # which puts the groups in order of label


def _check_size(n_groups: int, n_models: int) -> None:
    if n_groups * n_models > MAX_GROUP_SCORES:
        raise ValueError(
            f"There are more groups than the limit of {MAX_GROUP_SCORES // n_models:,} for "
            f"comparing {n_models} models. Use a coarser key, such as every() or bins()."
        )


def _count_rows(batch: Batch) -> dict[Hashable, GroupCounts]:
    assert batch.groups
    counts = np.bincount(batch.groups.slots(), minlength=len(batch.groups))
    used = np.flatnonzero(counts)
    _check_size(len(used), batch.n_models)
    return {batch.number: GroupCounts([k.take(used) for k in batch.groups.labels], counts[used])}


def _join_counts(
    earlier: dict[Hashable, GroupCounts], later: dict[Hashable, GroupCounts]
) -> dict[Hashable, GroupCounts]:
    earlier.update(later)
    return earlier


def _find_starts(batches: dict[Hashable, GroupCounts]) -> dict[Hashable, _Start]:
    places, labels = match_rows(*(counts.labels for counts in batches.values()))
    totals, starts = np.zeros(len(labels[0].values), np.int64), {}
    for (number, counts), own in zip(batches.items(), places, strict=True):
        starts[number] = _Start(int(totals.sum()), GroupCounts(counts.labels, totals[own]))
        totals[own] += counts.n_rows
    return starts


def _summarise_from_start(
    plan: Plan, hashing: Hashing, starts: dict[Hashable, _Start], batch: Batch
) -> GroupUnits:
    first_row, before = starts[batch.number]
    return _summarise(plan, hashing, replace(batch, first_row=first_row), before)


def _begin(plan: Plan, hashing: Hashing, batch: Batch) -> _Progress:
    if batch.first_row > 0:
        return _Progress(None, [batch])
    return _Progress(_summarise(plan, hashing, batch, None), [])


def _resume(plan: Plan, hashing: Hashing, earlier: _Progress, later: _Progress) -> _Progress:
    if earlier.units is None:
        return _Progress(None, earlier.waiting + later.waiting)
    units = later.units or earlier.units  # both have units only if the earlier batches are empty
    for batch in later.waiting:
        before = GroupCounts(units.labels, units.extents)
        units = _merge(plan, units, _summarise(plan, hashing, batch, before))
    return _Progress(units, [])


def _summarise(
    plan: Plan, hashing: Hashing, batch: Batch, before: GroupCounts | None
) -> GroupUnits:
    assert batch.groups
    slots, n_slots = batch.groups.slots(), len(batch.groups)
    chunks = split_range(batch.n_rows, max(_CHUNK_ROWS, 8 * n_slots)) or [(0, 0)]
    counts = np.array(
        parallel_map(lambda rows: np.bincount(slots[slice(*rows)], minlength=n_slots), chunks)
    )
    used = np.flatnonzero(counts.any(axis=0))
    _check_size(len(used), batch.n_models)
    labels = [key.take(used) for key in batch.groups.labels]
    if hashing:
        extents = np.full(len(used), UNITS_PER_GROUP)
        group_of_slot = (counts.any(axis=0).cumsum() - 1).astype(np.int32)
        codes, groups, positions = _assign_buckets(
            batch.groups.slots(group_of_slot), hashing(batch)
        )
    else:
        counts, starts = counts[:, used], _rows_before(labels, before)
        extents = starts + counts.sum(axis=0)
        slots = slots.astype(np.min_scalar_type(n_slots))  # narrow integers sort much faster
        codes, groups, positions = _assign_runs(slots, chunks, counts, starts)
    states = plan.summarise(replace(batch, groups=numbered(codes, len(groups) + 1)))
    return GroupUnits(batch.groups.names, labels, extents, groups, positions, states[:-1])


def _rows_before(labels: list[Labels], before: GroupCounts | None) -> Integers:
    if before is None:
        return np.zeros(len(labels[0].values), np.int64)
    (ours, theirs), distinct = match_rows(labels, before.labels)
    n_rows = np.zeros(len(distinct[0].values), np.int64)
    n_rows[theirs] = before.n_rows
    return n_rows[ours]


def _assign_buckets(groups: Array, hashed: Batch) -> tuple[Array, Integers, Integers]:
    """From each row's group to each row's unit, and then each unit's group and position."""
    assert hashed.groups
    cells = hashed.groups.slots(np.arange(len(hashed.groups)) % UNITS_PER_GROUP)
    cells += groups * UNITS_PER_GROUP
    is_used = np.zeros(cells.max(initial=0) + 1, bool)
    is_used[cells] = True
    unit_groups, positions = np.divmod(np.flatnonzero(is_used), UNITS_PER_GROUP)
    return numbered(cells, len(is_used)).slots(is_used.cumsum() - 1), unit_groups, positions


def _assign_runs(
    slots: Array, chunks: list[tuple[int, int]], counts: Integers, starts: Integers
) -> tuple[Array, Integers, Integers]:
    """As `_assign_buckets`. `counts` is chunks by groups, and `starts` counts earlier batches."""
    chunk_starts, stops = starts + counts.cumsum(axis=0) - counts, starts + counts.sum(axis=0)
    shifts = _run_shifts(stops)
    n_runs = ((stops - 1) >> shifts) - (starts >> shifts) + 1
    offsets = n_runs.cumsum() - n_runs - (starts >> shifts)  # from a run's number to its unit
    codes = np.empty(len(slots), np.int32)

    def fill(chunk: int) -> None:
        rows, sizes = slice(*chunks[chunk]), counts[chunk]
        firsts = chunk_starts[chunk] + (offsets << shifts) - (sizes.cumsum() - sizes)
        units = firsts.repeat(sizes)
        units += np.arange(len(units))
        units >>= shifts.repeat(sizes)
        codes[rows][slots[rows].argsort(kind="stable")] = units.astype(np.int32)

    parallel_map(fill, list(range(len(chunks))))
    groups = np.arange(len(starts)).repeat(n_runs)
    return codes, groups, (np.arange(len(groups)) - offsets[groups]) << shifts[groups]


def _run_shifts(extents: Integers) -> Integers:
    """A run has 2**shift rows: the fewest with which its group has no more runs than it may."""
    _, exponents = np.frexp((extents - 1) // UNITS_PER_GROUP)
    return np.asarray(exponents, np.int64)


def _merge(plan: Plan, *parts: GroupUnits) -> GroupUnits:
    places, labels = match_rows(*(part.labels for part in parts))
    n_groups, n_models = len(labels[0].values), parts[0].states.shape[1]
    _check_size(n_groups, n_models)
    extents = np.zeros(n_groups, np.int64)
    for part, own in zip(parts, places, strict=True):
        extents[own] = np.maximum(extents[own], part.extents)
    shifts = _run_shifts(extents)
    cells = []
    for part, own in zip(parts, places, strict=True):
        groups = own[part.groups]
        cells.append(groups * UNITS_PER_GROUP + (part.positions >> shifts[groups]))
    used = np.unique(np.concatenate(cells))
    states = plan.empty(len(used), n_models, 1)
    for part, own in zip(parts, cells, strict=True):
        if len(own):
            plan.merge(states, part.states, used.searchsorted(own))
    groups, runs = np.divmod(used, UNITS_PER_GROUP)
    return GroupUnits(parts[0].key_names, labels, extents, groups, runs << shifts[groups], states)
