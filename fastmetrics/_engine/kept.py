"""Batches kept from a first read, while they are few, so that quantiles need no second one."""

import itertools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.groups import Groups, coded
from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Array

MAX_KEPT_CELLS = 1 << 25
_BATCH_CELLS = 1 << 9  # what a batch's own objects take
# A shorter batch is copied, because the buffers that its reader gave it may be far larger.
_MIN_SHARED_ROWS = 1 << 12


class Kept:
    def __init__(self, batch: Batch) -> None:
        columns = (batch.y_true, batch.y_pred, batch.weights)
        width = sum(column.n_outputs for column in columns if column) + bool(batch.groups)
        self._n_cells = batch.y_pred.n_rows * width + _BATCH_CELLS
        for labels in batch.groups.labels if batch.groups else ():
            # Twice, because the codes may hold a dictionary of them.
            self._n_cells += 2 * labels.n_bytes() // 8
        is_kept = batch.y_pred.n_rows and self._n_cells <= MAX_KEPT_CELLS
        self._batches = [_bare(batch)] if is_kept else []

    def merge(self, other: "Kept") -> "Kept":
        self._n_cells += other._n_cells
        self._batches += other._batches
        if self._n_cells > MAX_KEPT_CELLS:
            self._batches.clear()
        return self

    def joined(self, labels: list[Labels]) -> Batch | None:
        """All rows, with no copy of their values; None if there were too many to keep."""
        if not self._batches:
            return None
        batches, first = self._batches, self._batches[0]
        return replace(
            first,
            y_true=join_columns(batch.y_true for batch in batches),
            y_pred=join_columns(batch.y_pred for batch in batches),
            weights=first.weights
            and join_columns(batch.weights for batch in batches if batch.weights),
            skip=_join_flags(batches),
            groups=_join_groups([b.groups for b in batches if b.groups], labels)
            if labels
            else None,
        )


def _bare(batch: Batch) -> Batch:
    """Without `locate`, which may hold a file's text. The first read has found any bad row."""
    groups = batch.groups
    if batch.y_pred.n_rows < _MIN_SHARED_ROWS:
        batch = batch.take(np.arange(batch.y_pred.n_rows))
        if groups:
            groups = coded(groups.slots(), groups.labels, groups.names)
    columns = (batch.y_true, batch.y_pred, batch.weights)
    return Batch(*columns, batch.omit, batch.names, batch.skip, groups)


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


def join_columns(columns: Iterable[kernels.Column]) -> kernels.Column:
    """One after another, with no copy of their values."""
    by_output = zip(*(column.parts for column in columns), strict=True)
    return kernels.Column([list(itertools.chain(*chunks)) for chunks in by_output])


def _join_flags(batches: list[Batch]) -> Array | None:
    if all(batch.skip is None for batch in batches):
        return None
    return np.concatenate(
        [np.zeros(b.y_pred.n_rows, bool) if b.skip is None else b.skip for b in batches]
    )
