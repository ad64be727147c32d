"""The two passes over the rows that a comparison needs.

The first learns where each batch starts and which clusters there are. A stream that can be read
only once does without it. The second collects every summary that the statistics use. What it
returns depends on the rows and their order, and not on how they were cut into batches.
"""

import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.groups import numbered
from fastmetrics._data.keys import regroup
from fastmetrics._data.labels import Labels
from fastmetrics._engine.executor import applied_to
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._runtime.typing import Floats, Integers
from fastmetrics._sources.source import Access
from fastmetrics._tasks.compare.buckets import (
    MAX_UNITS,
    few_labels,
    group_by_block,
    hash_blocks,
    hash_clusters,
    merge_labels,
)

Grouping = Callable[[Batch], Batch]

_MAX_ROWS = 1 << 60  # more than any source has, and within the range of row numbers
_SAMPLED_RUNS = 4  # the sample has two neighbouring rows from every fourth run


@dataclass(frozen=True)
class BatchSizes:
    """The result of the first pass."""

    n_rows: dict[Hashable, int]  # of each batch, in order
    clusters: list[Labels] | None  # None if there are none, or more than MAX_UNITS

    def count_blocks(self, block_size: int) -> int:
        return max(-(-sum(self.n_rows.values()) // block_size), 1)


@dataclass(frozen=True)
class Runs:
    """The states of runs of consecutive rows, with a sample of the rows.

    Run i starts at row i * length. The length is the smallest power of two that needs at most
    MAX_UNITS runs, so short runs merge into longer ones as more rows arrive.
    """

    length: int
    first: int  # the number of the run in states[0]
    states: Floats
    sampled_rows: Integers
    sample: Floats  # the truth and then each prediction, by sampled rows; NaN if a row is left out


@dataclass(frozen=True)
class Summaries:
    """The result of the second pass."""

    runs: Runs
    units: Floats | None  # the states of clusters, blocks or buckets; None if the runs serve
    are_hashed: bool = False  # whether the units are buckets


def summarise_units(
    access: Access, plan: Plan, clustered: bool, block_size: int, salt: int
) -> Reducer[Summaries]:
    """Run both passes. `salt` decides which bucket each row, block or cluster falls into."""
    block_size = min(block_size, _MAX_ROWS)
    sizes = (yield from read(find_batch_sizes, merge_batch_sizes)) if access.rereadable else None
    group: Grouping | None
    if clustered:
        clusters = sizes.clusters if sizes else None
        are_hashed = clusters is None
        group = partial(hash_clusters, salt) if clusters is None else partial(regroup, clusters)
    elif sizes and (n_blocks := sizes.count_blocks(block_size)) <= MAX_UNITS:
        are_hashed = False
        group = partial(group_by_block, block_size, n_blocks) if block_size > 1 else None
    else:
        are_hashed, group = True, partial(hash_blocks, block_size, salt)
    second_pass = read(partial(summarise_batch, plan, group), partial(merge_summaries, plan))
    if sizes:
        starts = itertools.accumulate(sizes.n_rows.values(), initial=0)
        start_of = dict(zip(sizes.n_rows, starts, strict=False))
        second_pass = applied_to(partial(_start_at, start_of), second_pass)
    summaries: Summaries = yield from second_pass
    if not clustered and block_size == summaries.runs.length == 1:
        return Summaries(summaries.runs, None)  # a stream turned out to be short
    return replace(summaries, are_hashed=are_hashed)


def find_batch_sizes(batch: Batch) -> BatchSizes:
    return BatchSizes({batch.number: batch.n_rows}, few_labels(batch) if batch.groups else None)


def merge_batch_sizes(earlier: BatchSizes, later: BatchSizes) -> BatchSizes:
    if not earlier.n_rows.keys().isdisjoint(later.n_rows):
        raise AssertionError("A source must give each of its batches a number of its own.")
    earlier.n_rows.update(later.n_rows)
    return BatchSizes(earlier.n_rows, merge_labels(earlier.clusters, later.clusters))


def _start_at(starts: dict[Hashable, int], batch: Batch) -> Batch:
    return replace(batch, first_row=starts[batch.number])


def summarise_batch(plan: Plan, group: Grouping | None, batch: Batch) -> Summaries:
    return Summaries(_summarise_runs(plan, batch), plan.summarise(group(batch)) if group else None)


def merge_summaries(plan: Plan, earlier: Summaries, later: Summaries) -> Summaries:
    units = earlier.units
    if units is not None and later.units is not None:
        units = plan.merge(units, later.units)
    return Summaries(_merge_runs(plan, earlier.runs, later.runs), units)


def _summarise_runs(plan: Plan, batch: Batch) -> Runs:
    start, stop = batch.first_row, batch.first_row + batch.n_rows
    length = 1 << (max(stop - 1, 0) // MAX_UNITS).bit_length()
    first = start // length
    n_runs = max(-(-stop // length) - first, 1)
    edges = (np.arange(first, first + n_runs + 1) * length).clip(start, stop)
    codes = np.arange(n_runs, dtype=np.uint16).repeat(np.diff(edges))
    states = plan.summarise(replace(batch, groups=numbered(codes, n_runs)))

    spacing = _SAMPLED_RUNS * length
    rows = np.add.outer(np.arange(start - start % spacing, stop, spacing), [0, 1]).ravel()
    rows = rows[(start <= rows) & (rows < stop)]
    return Runs(length, first, states, rows, _take_values(batch, rows - start))


def _take_values(batch: Batch, rows: Integers) -> Floats:
    values = np.concatenate([own.values_at(rows) for own in (batch.truth, *batch.points)])
    if batch.weights:
        values[:, ~(batch.weights.values_at(rows)[0] > 0)] = np.nan
    return values


def _merge_runs(plan: Plan, *parts: Runs) -> Runs:
    length = max(part.length for part in parts)
    numbers = [(part.first + np.arange(len(part.states))) * part.length // length for part in parts]
    first, last = min(own[0] for own in numbers), max(own[-1] for own in numbers)
    states = plan.empty(last - first + 1, parts[0].states.shape[1], 1)
    for part, own in zip(parts, numbers, strict=True):
        plan.merge(states, part.states, own - first)
    rows = np.concatenate([part.sampled_rows for part in parts])
    sample = np.concatenate([part.sample for part in parts], axis=1)
    kept = rows % (_SAMPLED_RUNS * length) < 2
    return Runs(length, int(first), states, rows[kept], sample[:, kept])
