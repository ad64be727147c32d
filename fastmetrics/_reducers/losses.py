"""Sums of a user's loss. Python computes it block by block, and the kernels add it up."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, NoReturn, TypeAlias

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.inputs import Input
from fastmetrics._reducers.row_scores import sum_scores
from fastmetrics._reducers.statistics import UserLoss
from fastmetrics._runtime.typing import Flags, Floats

_Order: TypeAlias = Literal["C", "F"]

# Up to here, copying a loss's values takes less time than starting a sweep for them.
_MAX_SHARING_CELLS = 1 << 14


def keep_temporaries_mapped(n_cells: int) -> None:
    """Spare a loss's arrays of this size their page faults, which would triple its time.

    glibc returns free memory to the system once it exceeds twice the largest block ever freed.
    Freeing a larger block, which is never touched, raises that threshold.
    """
    np.empty(4 * n_cells)


def sum_losses(
    losses: Sequence[UserLoss], block: Batch, counted: Flags | None, lenient: bool
) -> Floats:
    """Weighted, as groups by models by outputs by losses. `counted` is None if all rows count.

    With `lenient`, the sums of an output whose losses cannot be computed are NaN.
    """
    shape = block.n_outputs, block.n_rows
    truth = block.truth.column.read(0, block.n_rows)
    if truth.shape != shape:
        truth = np.broadcast_to(truth, shape)
    cells = _Cells.of(truth, counted)
    flat_truth = cells.flatten(truth)
    sums = np.empty((block.n_groups, block.n_models, len(losses), block.n_outputs))
    shares_sweep = truth.size <= _MAX_SHARING_CELLS
    waiting: list[Floats] = []
    has_failed = np.zeros((block.n_models, block.n_outputs, len(losses)), bool)
    for model, point in enumerate(block.points):
        prediction = point.column.read(0, block.n_rows)
        flat_prediction = cells.flatten(prediction)
        for place, loss in enumerate(losses):
            try:
                found = cells.restore(_call(loss, flat_truth, flat_prediction))
            except ValueError:
                if not lenient:
                    raise
                found = _by_output_or_nan(loss, truth, prediction, counted)
            if not (is_finite := np.isfinite(found)).all():
                if not lenient:
                    _refuse(loss, found, point, block)
                has_failed[model, :, place] = ~is_finite.all(axis=1)
                found = np.where(is_finite, found, 0.0)
            if shares_sweep:
                waiting.append(found.copy("K"))  # A loss may return the same buffer again.
            else:
                sums[:, model, place] = sum_scores([found], block)[:, 0]
    if waiting:
        sums = sum_scores(waiting, block).reshape(sums.shape)
    return np.where(has_failed, np.nan, sums.swapaxes(2, 3))


class _Cells(NamedTuple):
    """How arrays of outputs by rows become the flat ones that a loss sees, and back."""

    shape: tuple[int, ...]
    order: _Order  # that of the memory, so that flattening copies nothing
    is_counted: Flags | None  # flat too; None if all rows count

    @classmethod
    def of(cls, truth: Floats, counted: Flags | None) -> "_Cells":
        order: _Order = "F" if truth.flags.f_contiguous else "C"
        return cls(truth.shape, order, None if counted is None else counted.ravel(order))

    def flatten(self, values: Floats) -> Floats:
        flat = values.reshape(-1, order=self.order)
        return flat if self.is_counted is None else flat[self.is_counted]

    def restore(self, losses: Floats) -> Floats:
        """A row that does not count has a loss of 0."""
        if self.is_counted is not None:
            of_counted, losses = losses, np.zeros(len(self.is_counted))
            losses[self.is_counted] = of_counted
        return losses.reshape(self.shape, order=self.order)


def _by_output_or_nan(
    loss: UserLoss, truth: Floats, prediction: Floats, counted: Flags | None
) -> Floats:
    """NaN for each output on which the loss raises."""
    losses = np.zeros(truth.shape)
    for output in range(len(truth)):
        own = output, slice(None) if counted is None else counted[output]
        try:
            losses[own] = _call(loss, truth[own], prediction[own])
        except ValueError:
            losses[output] = np.nan
    return losses


def _refuse(loss: UserLoss, losses: Floats, point: Input, block: Batch) -> NoReturn:
    row, output = (int(place) for place in np.argwhere(~np.isfinite(losses).T)[0])
    value = "NaN" if np.isnan(losses[output, row]) else "infinity"
    where = f"{point.name_of(output)} at {block.locate(row)}"
    raise ValueError(f"The loss of metric {loss.name!r} returned {value} for {where}.")


def _call(loss: UserLoss, truth: Floats, prediction: Floats) -> Floats:
    if not len(truth):
        return np.zeros(0)
    truth.flags.writeable = prediction.flags.writeable = False
    try:
        with np.errstate(all="ignore"):
            returned = loss.loss(truth, prediction)
        losses = np.asarray(np.ma.filled(returned, np.nan) if np.ma.isMA(returned) else returned)
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(
            f"The loss of metric {loss.name!r} raised {type(error).__name__}: {error}\n"
            "It was called with the truth and the predictions as read-only NumPy arrays."
        ) from error
    if losses.shape != truth.shape or losses.dtype.kind not in "biuf":
        raise ValueError(
            f"The loss of metric {loss.name!r} must return a real number for each row. For "
            f"{len(truth):,} rows it returned {losses.dtype} of shape {losses.shape}."
        )
    return losses.astype(np.float64, copy=False)
