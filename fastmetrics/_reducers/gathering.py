"""The rows that count, in one segment for each output and group: what ranks are taken within."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from _fastmetrics_native.gather import copy_rows, count_rows

from fastmetrics._data.batch import Batch
from fastmetrics._data.chunks import as_pairs
from fastmetrics._data.groups import numbered
from fastmetrics._data.inputs import Input
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Array, Floats, Integers

_MAX_PARTITIONS = 16
_MIN_PARTITION_ROWS = 1 << 16


class Values(NamedTuple):
    high: Floats
    low: Floats | None = None  # the digits that float64 lacks

    def between(self, start: int, stop: int) -> "Values":
        return Values(self.high[start:stop], None if self.low is None else self.low[start:stop])

    def exact(self) -> Array:
        return self.high if self.low is None else as_pairs(self.high, self.low)


@dataclass(frozen=True)
class Segments:
    """Segment s has the rows bounds[s]:bounds[s + 1], and at least one."""

    truth: Values
    prediction: Values
    weights: Floats | None
    bounds: Integers
    cells: Integers  # of each segment: its output times the number of groups, plus its group

    def split(self, n_rows: int) -> Iterator["Segments"]:
        """Views of about so many rows each. A longer segment stands alone."""
        is_long = np.diff(self.bounds) >= n_rows
        starts_part = (np.diff(self.bounds[:-1] // n_rows, prepend=-1) > 0) | is_long
        firsts = np.flatnonzero(starts_part).tolist()
        for first, end in zip(firsts, [*firsts[1:], len(self.cells)], strict=False):
            start, stop = int(self.bounds[first]), int(self.bounds[end])
            yield Segments(
                self.truth.between(start, stop),
                self.prediction.between(start, stop),
                None if self.weights is None else self.weights[start:stop],
                self.bounds[first : end + 1] - start,
                self.cells[first:end],
            )


def gather(batch: Batch, outputs: range) -> Segments:
    """Of some outputs, which are numbered model by model. Bad input raises."""
    rows = batch.rows()
    # Each partition has a counter for every group.
    size = max(_MIN_PARTITION_ROWS, 8 * rows.n_groups)
    partitions = split_range(rows.n_rows, max(size, -(-rows.n_rows // _MAX_PARTITIONS)))
    found = parallel_map(
        lambda part: count_rows(rows, *part, outputs) or batch.refuse(*part), partitions
    )
    counts = np.array([own_counts for own_counts, _, _ in found])
    are_rounded = any(is_rounded for _, _, is_rounded in found)
    sizes = counts.sum(axis=0)
    ends = sizes.cumsum().reshape(sizes.shape)
    used = np.flatnonzero(sizes)
    bounds, cells = np.append(0, ends.ravel()[used]), used + outputs.start * rows.n_groups
    n_values = int(bounds[-1])

    is_whole_column = batch.n_outputs == len(outputs) == 1 and n_values == rows.n_rows > 0
    if is_whole_column and not are_rounded and all(ascend for _, ascend, _ in found):
        _, groups_in_turn = np.nonzero(counts[:, 0])
        if (np.diff(groups_in_turn) >= 0).all():  # The rows are in their segments already.
            truth, prediction = _whole(batch.truth), _whole(batch.points[outputs.start])
            weights = _whole(batch.weights) if batch.weights else None
            return Segments(Values(truth), Values(prediction), weights, bounds, cells)

    y_true, y_pred = (
        Values(np.empty(n_values), np.zeros(n_values) if are_rounded else None) for _ in range(2)
    )
    weights = np.empty(n_values) if batch.weights else None
    cursors = (ends - sizes) + (counts.cumsum(axis=0) - counts)

    def copy(place: int) -> None:
        part, highs, lows = partitions[place], (y_true.high, y_pred.high), (y_true.low, y_pred.low)
        if not copy_rows(rows, *part, outputs, cursors[place], *highs, weights, *lows):
            batch.refuse(*part)

    if n_values:
        parallel_map(copy, list(range(len(partitions))))
    return Segments(y_true, y_pred, weights, bounds, cells)


def as_batch(parts: list[Segments], n_cells: int) -> Batch:
    """The rows of several batches as one output, with a group for each cell."""

    def joined(arrays: list[Array], name: str) -> Input:
        return Input(kernels.Column([arrays]), name)

    weights = [part.weights for part in parts if part.weights is not None]
    batch = Batch.of_pair(
        joined([part.truth.exact() for part in parts], "y_true"),
        joined([part.prediction.exact() for part in parts], "y_pred"),
        joined(weights, "sample_weight") if weights else None,
    )
    if n_cells > 1:
        codes = [part.cells.astype(np.int32).repeat(np.diff(part.bounds)) for part in parts]
        batch.groups = numbered(np.concatenate(codes), n_cells)
    return batch


def _whole(own: Input) -> Floats:
    values: Floats = np.require(own.column.read(0, own.column.n_rows)[0], None, ["C", "ALIGNED"])
    return values
