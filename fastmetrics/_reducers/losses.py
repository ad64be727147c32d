"""Sums of a user's loss. Python computes it block by block, and the kernels add it up."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.inputs import Input
from fastmetrics._reducers.row_scores import sum_by_group
from fastmetrics._runtime.threads import cut, parallel_fold
from fastmetrics._runtime.typing import ArrayLike, Flags, Floats

Loss = Callable[[Floats, Floats], ArrayLike]

# A loss's temporaries should stay small, and each call should outlast its waits for the GIL.
_BLOCK_ROWS = 1 << 18
_BLOCK_ROWS_PER_GROUP, _MAX_BLOCK_ROWS = 32, 1 << 20


@dataclass(frozen=True)
class UserLoss:
    """The RowScores of one loss."""

    name: str
    loss: Loss = field(hash=False)

    def sums(self, batch: Batch, has_gaps: bool, lenient: bool) -> Floats:
        size = min(max(_BLOCK_ROWS, _BLOCK_ROWS_PER_GROUP * batch.n_groups), _MAX_BLOCK_ROWS)

        def sum_block(rows: tuple[int, int]) -> Floats:
            return self._sum_block(batch, *rows, has_gaps, lenient)

        # Blocks have been summed with compensation, and there are too few of them to need more.
        return parallel_fold(sum_block, cut(batch.n_rows, size), operator.iadd)

    def _sum_block(
        self, batch: Batch, start: int, stop: int, has_gaps: bool, lenient: bool
    ) -> Floats:
        sums = np.zeros((batch.n_groups, batch.n_models, batch.n_outputs, 1))
        truths = batch.truth.column.read(start, stop)
        for model, point in enumerate(batch.points):
            for output, prediction in enumerate(point.column.read(start, stop)):
                truth = truths[output % len(truths)]
                counts = _rows_that_count(batch, start, truth, prediction) if has_gaps else None
                try:
                    losses = self._losses(truth, prediction, counts)
                    if not np.isfinite(losses).all():
                        raise self._not_finite(losses, batch, point, output, start)
                    total = sum_by_group(losses, batch, start)
                except ValueError:
                    if not lenient:
                        raise
                    total = np.full(batch.n_groups, np.nan)
                sums[:, model, output, 0] = total
        return sums

    def _losses(self, truth: Floats, prediction: Floats, counts: Flags | None) -> Floats:
        """They are 0 for the rows that do not count, which the loss never sees."""
        if counts is None:
            return self._call(truth, prediction)
        losses = np.zeros(len(truth))
        losses[counts] = self._call(truth[counts], prediction[counts])
        return losses

    def _call(self, truth: Floats, prediction: Floats) -> Floats:
        if not len(truth):
            return np.zeros(0)
        truth.flags.writeable = prediction.flags.writeable = False
        try:
            with np.errstate(all="ignore"):
                returned = self.loss(truth, prediction)
            losses = np.asarray(
                np.ma.filled(returned, np.nan) if np.ma.isMA(returned) else returned
            )
        except MemoryError:
            raise
        except Exception as error:
            message = f"The loss of metric {self.name!r} raised {type(error).__name__}: {error}"
            raise ValueError(message) from error
        if losses.shape != truth.shape or losses.dtype.kind not in "biuf":
            raise ValueError(
                f"The loss of metric {self.name!r} must return a real number for each row. For "
                f"{len(truth):,} rows it returned {losses.dtype} of shape {losses.shape}."
            )
        return losses.astype(np.float64, copy=False)

    def _not_finite(
        self, losses: Floats, batch: Batch, point: Input, output: int, start: int
    ) -> ValueError:
        row = int(np.isfinite(losses).argmin())
        value = "NaN" if np.isnan(losses[row]) else "infinity"
        where = f"{point.name_of(output)} at {batch.locate(start + row)}"
        return ValueError(f"The loss of metric {self.name!r} returned {value} for {where}.")


def _rows_that_count(batch: Batch, start: int, truth: Floats, prediction: Floats) -> Flags:
    counts = ~np.isnan(truth) & ~np.isnan(prediction)
    if batch.weights:
        counts &= batch.weights.column.read(start, start + len(truth))[0] > 0
    if batch.skip is not None:
        counts &= ~batch.skip[start : start + len(truth)]
    return np.asarray(counts)
