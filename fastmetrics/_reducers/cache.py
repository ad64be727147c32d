"""Rows held from a first read, while they are few, so that later passes need no second one."""

from dataclasses import replace

import numpy as np

from fastmetrics._data.batch import Batch, describe_row_number
from fastmetrics._data.columns import join_columns
from fastmetrics._data.groups import Groups, coded
from fastmetrics._data.inputs import Input
from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Flags

MAX_CACHED_VALUES = 1 << 25
_VALUES_PER_BATCH = 1 << 9  # what a batch's own objects take
# A shorter batch is copied, because the buffers that its reader gave it may be far larger.
_MIN_SHARED_ROWS = 1 << 12


class RowCache:
    def __init__(self, batch: Batch) -> None:
        width = sum(own.column.n_outputs for own in batch.inputs())
        self._n_values = batch.n_rows * width + _VALUES_PER_BATCH
        if batch.groups:
            # The labels count twice, because the codes may hold a dictionary of them.
            self._n_values += batch.n_rows + sum(key.n_bytes() for key in batch.groups.labels) // 4
        fits = batch.n_rows > 0 and self._n_values <= MAX_CACHED_VALUES
        self._batches = [_without_extras(batch)] if fits else []

    def merge(self, other: "RowCache") -> "RowCache":
        self._n_values += other._n_values
        self._batches += other._batches
        if self._batches and _widths(self._batches[0]) != _widths(self._batches[-1]):
            self._n_values = MAX_CACHED_VALUES + 1  # ensembles of unequal sizes do not join
        if self._n_values > MAX_CACHED_VALUES:
            self._batches.clear()
        return self

    def joined(self, labels: list[Labels]) -> Batch | None:
        """All rows, with no copy of their values; None if there were too many to hold."""
        if not self._batches:
            return None
        alike = zip(*(batch.inputs() for batch in self._batches), strict=True)

        def join_next(own: Input) -> Input:
            return own._replace(column=join_columns(each.column for each in next(alike)))

        groups = [batch.groups for batch in self._batches if batch.groups]
        return replace(
            self._batches[0].with_inputs(join_next),
            skip=_join_flags(self._batches),
            gaps=_join_gaps(self._batches),
            groups=_join_groups(groups, labels) if labels else None,
        )


def cache_rows() -> Reducer[RowCache]:
    return read(RowCache, RowCache.merge)


def _widths(batch: Batch) -> list[int]:
    return [own.width for own in batch.inputs()]


def _without_extras(batch: Batch) -> Batch:
    """Without `locate`, which may hold a file's text. The first read has found any bad row."""
    groups = batch.groups
    # Columns of several axes are never copied, since a copy would not join with the others.
    is_flat = batch.layout is None or (
        len(batch.layout.shape) <= 2 and batch.layout.reduced == (0,)
    )
    if batch.n_rows < _MIN_SHARED_ROWS and is_flat:
        batch = batch.take(np.arange(batch.n_rows))
        if groups:
            groups = coded(groups.slots(), groups.labels, groups.names)
    return replace(batch, groups=groups, clusters=None, locate=describe_row_number)


def _join_gaps(batches: list[Batch]) -> tuple[kernels.Column, ...] | None:
    if batches[0].gaps is None:
        return None
    return tuple(map(join_columns, zip(*(batch.gaps or () for batch in batches), strict=True)))


def _join_groups(parts: list[Groups], known: list[Labels]) -> Groups:
    """With a slot for each known row of labels, and one to spare.

    All labels are matched at once: a match for each batch would cost batches times groups.
    """
    (known_places, *places), distinct = match_rows(known, *(part.labels for part in parts))
    slot_of = np.full(len(distinct[0].values), -1, np.int32)
    slot_of[known_places] = np.arange(len(known_places))
    codes = [part.slots(slot_of[own]) for part, own in zip(parts, places, strict=True)]
    labels = [key.with_missing_label() for key in known]
    return Groups(kernels.Column([codes]), 0, labels, parts[0].names)


def _join_flags(batches: list[Batch]) -> Flags | None:
    if all(batch.skip is None for batch in batches):
        return None
    return np.concatenate([np.zeros(b.n_rows, bool) if b.skip is None else b.skip for b in batches])
