"""Sums of a user's loss. Python computes it block by block, and the kernels add it up."""

import contextlib

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._reducers.row_scores import sum_scores
from fastmetrics._reducers.statistics import UserLoss
from fastmetrics._runtime.typing import Flags, Floats


def keep_temporaries_mapped(n_cells: int) -> None:
    """Spare a loss's arrays of this size their page faults, which would triple its time.

    glibc returns free memory to the system once it exceeds twice the largest block ever freed.
    Freeing a larger block, which is never touched, raises that threshold.
    """
    np.empty(4 * n_cells)


def sum_losses(loss: UserLoss, block: Batch, counted: Flags | None, lenient: bool) -> Floats:
    """Weighted, as groups by models by outputs. `counted` is None if all rows count.

    With `lenient`, the sums of an output whose losses cannot be computed are NaN.
    """
    shape = block.n_outputs, block.n_rows
    truth = block.truth.column.read(0, block.n_rows)
    if truth.shape != shape:
        truth = np.broadcast_to(truth, shape)
    sums = np.empty((block.n_groups, block.n_models, block.n_outputs))
    find_losses = _losses_or_nan if lenient else _losses
    for model, point in enumerate(block.points):
        losses = find_losses(loss, truth, point.column.read(0, block.n_rows), counted)
        is_finite = np.isfinite(losses)
        has_failed = ~is_finite.all(axis=1)
        if has_failed.any():
            if not lenient:
                row, output = (int(place) for place in np.argwhere(~is_finite.T)[0])
                value = "NaN" if np.isnan(losses[output, row]) else "infinity"
                where = f"{point.name_of(output)} at {block.locate(row)}"
                raise ValueError(f"The loss of metric {loss.name!r} returned {value} for {where}.")
            losses = np.where(is_finite, losses, 0.0)
        sums[:, model] = sum_scores([losses], block)[:, 0]
        sums[:, model, has_failed] = np.nan
    return sums


def _losses(loss: UserLoss, truth: Floats, prediction: Floats, counted: Flags | None) -> Floats:
    """They are 0 for the rows that do not count, which the loss never sees."""
    if counted is None:
        return _call(loss, truth.reshape(-1), prediction.reshape(-1)).reshape(truth.shape)
    losses = np.zeros(truth.shape)
    losses[counted] = _call(loss, truth[counted], prediction[counted])
    return losses


def _losses_or_nan(
    loss: UserLoss, truth: Floats, prediction: Floats, counted: Flags | None
) -> Floats:
    """NaN for each output on which the loss raises."""
    with contextlib.suppress(ValueError):
        return _losses(loss, truth, prediction, counted)
    losses = np.full(truth.shape, np.nan)
    for output in range(len(truth)):
        own = None if counted is None else counted[output]
        with contextlib.suppress(ValueError):
            losses[output] = _losses(loss, truth[output], prediction[output], own)
    return losses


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
        message = f"The loss of metric {loss.name!r} raised {type(error).__name__}: {error}"
        raise ValueError(message) from error
    if losses.shape != truth.shape or losses.dtype.kind not in "biuf":
        raise ValueError(
            f"The loss of metric {loss.name!r} must return a real number for each row. For "
            f"{len(truth):,} rows it returned {losses.dtype} of shape {losses.shape}."
        )
    return losses.astype(np.float64, copy=False)
