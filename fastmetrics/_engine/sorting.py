"""The distribution of one output's errors: distinct values in order, with cumulative weight."""

import itertools
import math
import operator
from collections.abc import Iterator
from functools import partial

import numpy as np
from _fastmetrics_native.pool import DefaultFloatMode

from fastmetrics._data.batch import Batch
from fastmetrics._engine.plan import no_rows
from fastmetrics._engine.sampling import sample_errors
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import too_much_weight
from fastmetrics._runtime.threads import cut, parallel_map
from fastmetrics._runtime.typing import Floats, Integers

_SAMPLE = 1 << 15
_SHORT = 1 << 18  # rows that one thread sorts sooner than several
_SORT_CELLS = 1 << 10
_SORT_ROWS = 1 << 15
_CELLS_PER_POINT = 24
_MIN_ROUND = 3 << 17
_TASK_ROWS = 1 << 18
_ZERO = np.zeros(1)

Distribution = tuple[Floats, Floats]  # distinct values in ascending order, and their masses


def distribute(
    batch: Batch, cells: kernels.Cells, start: int, stop: int, spare: int = 0
) -> tuple[Floats, Floats | None, Integers]:
    """A parallel counting sort: errors and weights in order of cell, and the cells' bounds.

    The arrays begin with `spare` unset places.
    """
    size = max((stop - start) // 16, 8 * cells.n, 1 << 15)
    ranges = [(start + first, start + last) for first, last in cut(stop - start, size)]

    def count(first: int, last: int) -> list[Integers] | None:
        counted = cells.count(first, last)
        return None if counted is None else [counted]

    counts = np.array(batch.run(count, operator.iadd, ranges))
    bounds = spare + np.concatenate([[0], counts.sum(0).cumsum()])
    cursors = dict(zip(ranges, bounds[:-1] + counts.cumsum(0) - counts, strict=True))
    errors = np.empty(bounds[-1])
    weights = None if batch.weights is None else np.empty(bounds[-1])
    batch.run(
        lambda first, last: (
            cells.scatter(first, last, cursors[first, last], errors, weights) or None
        ),
        operator.and_,
        ranges,
    )
    return errors, weights, bounds


def distinct_errors(batch: Batch, absolute: bool) -> Distribution:
    """Each distinct error in ascending order, and the weight of its rows.

    Absolute errors begin at 0, with weight 0 if no row is perfect.
    """
    n_rows = batch.y_pred.n_rows
    with DefaultFloatMode():
        if n_rows <= _SHORT:
            values, masses = _sort_range(batch, absolute, 0, n_rows) or batch.refuse(0, n_rows)
        else:
            values, masses = _sort_many(batch, absolute)
    if not len(masses) or not masses[-1]:
        raise no_rows()
    return values, masses


def _sort_range(batch: Batch, absolute: bool, start: int, stop: int) -> Distribution | None:
    """None on bad input."""
    if (listed := kernels.list_errors(batch.rows(), start, stop, absolute)) is None:
        return None
    errors, weights = listed[0][0], listed[1]
    masses = np.empty(len(errors)) if weights is None else weights
    n_distinct = _sort_in_place(errors, masses, weights is not None)
    first = _ZERO[: int(absolute and n_distinct > 0 and errors[0] > 0)]
    errors, masses = (np.concatenate([first, array[:n_distinct]]) for array in (errors, masses))
    return errors, masses


def _sort_many(batch: Batch, absolute: bool) -> Distribution:
    n_rows = batch.y_pred.n_rows
    sample = np.sort(sample_errors(batch, min(n_rows // 64, _SAMPLE), absolute)[0][0])
    expected = _estimate_distinct(sample, n_rows)
    if expected < _SORT_ROWS // 8:  # what is left of each piece is then quick to merge
        pieces = cut(n_rows, max(2 * _SORT_ROWS, n_rows // 256))
        return batch.run(partial(_sort_range, batch, absolute), _merge_into, pieces)
    cells = kernels.Cells(batch.rows(), 0, absolute, _SORT_CELLS, *_usual_range(sample))
    # Heavily tied errors are sorted a round at a time, so that memory follows the result.
    done = n_rows if expected > 0.75 * n_rows else min(max(expected // 4, _MIN_ROUND), n_rows)
    values, masses = _sort_cells(*distribute(batch, cells, 0, done, spare=int(absolute)))
    while done < n_rows:
        start, done = done, min(done + max(len(values) // 4, expected // 4, _MIN_ROUND), n_rows)
        _merge_into((values, masses), _sort_cells(*distribute(batch, cells, start, done)))
    return values, masses


def survey(batch: Batch, absolute: bool, n_cells: int) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For each output: the weight, least error and greatest error of ranges of size, in order."""
    for output, sample in enumerate(sample_errors(batch, 1 << 11, absolute)[0]):
        low, high = _usual_range(np.sort(sample))
        margin = min(high / low, 4.0) if low > 0 else 1.0  # for the tails that the sample lacks
        cells = kernels.Cells(batch.rows(), output, absolute, n_cells, low / margin, high * margin)
        table = batch.run(cells.survey, _merge_surveys, batch.partitions(32 * n_cells))
        rough, rest, smallest, largest = table[table[:, 0] > 0].T
        yield rough + rest, smallest, largest


def surveyed_errors(batch: Batch, n_points: int) -> Distribution:
    """Like `distinct_errors` of absolute errors, but runs of them may be lumped at their largest.

    No lump holds more than 1 / n_points of the weight. This usually takes no sort.
    """
    if batch.y_pred.n_rows > _SHORT // 4:
        n_cells = _CELLS_PER_POINT * min(max(n_points, 512), 8192)
        masses, smallest, largest = next(survey(batch, True, n_cells))
        if len(masses) and (masses[smallest < largest] <= total_weight(masses) / n_points).all():
            if largest[0] == 0:
                return largest.copy(), masses
            return np.append(0, largest), np.append(0, masses)
    return distinct_errors(batch, True)


@np.errstate(over="ignore")
def total_weight(masses: Floats) -> float:
    return _checked_weight(float(np.add.reduce(masses)))


def _checked_weight(total: float) -> float:
    if not math.isfinite(total):
        raise too_much_weight()
    return total


def accumulate_shares(masses: Floats) -> None:
    """Replace masses by their cumulative share, which never falls and ends at exactly 1."""
    pieces = [masses[start:stop] for start, stop in cut(len(masses), _TASK_ROWS)]
    ends = list(itertools.accumulate(parallel_map(total_weight, pieces), initial=0.0))
    total = _checked_weight(ends[-1])
    parallel_map(
        lambda i: kernels.accumulate(pieces[i], ends[i], ends[i + 1], total),
        list(range(len(pieces))),
    )
    masses[-1] = 1


def _usual_range(sample: Floats) -> tuple[float, float]:
    # Zeros and outliers would spread the cells over sizes that hardly occur.
    sample = sample[sample != 0]
    trim = len(sample) // 2000
    return (float(sample[trim]), float(sample[-1 - trim])) if len(sample) else (0.0, 0.0)


def _estimate_distinct(sample: Floats, n_rows: int) -> int:
    """Chao's estimate, from the values that the sample holds once and twice."""
    counts = np.diff(np.flatnonzero(np.diff(sample, prepend=np.nan, append=np.nan) != 0))
    once, twice = int((counts == 1).sum()), int((counts == 2).sum())
    unseen = min(once**2 // (2 * twice + 1), n_rows * once // max(len(sample), 1))
    return len(counts) + unseen


def _sort_in_place(errors: Floats, masses: Floats, weighted: bool) -> int:
    """Leaves the distinct errors in front, and returns their number."""
    if weighted:
        order = errors.argsort()
        errors[:], masses[:] = errors[order], masses[order]
    else:
        errors.sort()
    return kernels.collapse_ties(errors, masses, weighted)


def _sort_cells(errors: Floats, weights: Floats | None, bounds: Integers) -> Distribution:
    """Sort each cell and collapse ties, in place. A spare first place becomes the error 0."""
    masses = np.empty(len(errors)) if weights is None else weights

    def sort_cell(cell: slice) -> slice:
        n_distinct = _sort_in_place(errors[cell], masses[cell], weights is not None)
        return slice(cell.start, cell.start + n_distinct)

    # Neighbouring small cells are sorted as one.
    marks = bounds[np.searchsorted(bounds, np.arange(bounds[0], bounds[-1], _SORT_ROWS))]
    ends = sorted({*marks.tolist(), len(errors)})
    distinct = parallel_map(sort_cell, [slice(*cell) for cell in itertools.pairwise(ends)])
    n_kept = int(bounds[0])
    errors[:n_kept] = masses[:n_kept] = 0
    if distinct and errors[n_kept] == 0:
        n_kept = 0
    for cell in distinct:
        start, n_kept = n_kept, n_kept + cell.stop - cell.start
        if start != cell.start:
            errors[start:n_kept], masses[start:n_kept] = errors[cell], masses[cell]
    _resize(errors, masses, n_kept)
    return errors, masses


def _resize(values: Floats, masses: Floats, size: int) -> None:
    # In place, to need no second copy. No view of either array is alive at any call.
    values.resize(size, refcheck=False)
    masses.resize(size, refcheck=False)


def _merge_into(total: Distribution, new: Distribution) -> Distribution:
    n_fresh = kernels.absorb_ties(*total, *new)
    _resize(*total, len(total[0]) + n_fresh)
    kernels.interleave(*total, new[0][:n_fresh], new[1][:n_fresh])
    return total


def _merge_surveys(table: Floats, other: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        table[:, :2] += other[:, :2]
    np.minimum(table[:, 2], other[:, 2], out=table[:, 2])
    np.maximum(table[:, 3], other[:, 3], out=table[:, 3])
    return table
