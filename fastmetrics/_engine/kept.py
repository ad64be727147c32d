"""Batches kept from a first read, while they are few, so that quantiles need no second one."""

import itertools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.keys import regroup
from fastmetrics._data.labels import Labels
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Array

MAX_KEPT_CELLS = 1 << 25
_BATCH_CELLS = 1 << 9  # what a batch's own objects take


class Kept:
    def __init__(self, batch: Batch) -> None:
        columns = (batch.y_true, batch.y_pred, batch.weights)
        width = sum(column.n_outputs for column in columns if column) + bool(batch.groups)
        self._n_cells = batch.y_pred.n_rows * width + _BATCH_CELLS
        for labels in batch.groups.labels if batch.groups else ():
            # Twice, because the codes may hold a dictionary of them.
            self._n_cells += 2 * labels.n_bytes() // 8
        # Without `locate`, which may hold a file's text. The first read has found any bad row.
        bare = Batch(*columns, batch.omit, batch.names, batch.skip, batch.groups)
        self._batches = [bare] if batch.y_pred.n_rows and self._n_cells <= MAX_KEPT_CELLS else []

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
        batches = [regroup(labels, batch) for batch in self._batches] if labels else self._batches
        first = batches[0]
        return replace(
            first,
            y_true=_join(batch.y_true for batch in batches),
            y_pred=_join(batch.y_pred for batch in batches),
            weights=first.weights and _join(batch.weights for batch in batches if batch.weights),
            skip=_join_flags(batches),
            groups=first.groups
            and replace(first.groups, codes=_join(b.groups.codes for b in batches if b.groups)),
        )


def _join(columns: Iterable[kernels.Column]) -> kernels.Column:
    by_output = zip(*(column.parts for column in columns), strict=True)
    return kernels.Column([list(itertools.chain(*chunks)) for chunks in by_output])


def _join_flags(batches: list[Batch]) -> Array | None:
    if all(batch.skip is None for batch in batches):
        return None
    return np.concatenate(
        [np.zeros(b.y_pred.n_rows, bool) if b.skip is None else b.skip for b in batches]
    )
