"""The distribution of one output's errors: distinct values in order, with cumulative weight."""

import itertools
import operator
from collections.abc import Iterator

import numpy as np

from fastmetrics._engine.plan import no_rows
from fastmetrics._engine.sampling import sample_errors
from fastmetrics._inputs.batch import Batch
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.threads import cut, parallel_map
from fastmetrics._runtime.typing import Floats, Integers

_SAMPLE = 1 << 15
_SHORT = 1 << 18  # rows that one thread sorts sooner than several
_SORT_CELLS = 1 << 10
_SORT_ROWS = 1 << 15
_CELLS_PER_POINT = 24
_MIN_ROUND = 1 << 18
_TASK_ROWS = 1 << 18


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


def distinct_errors(batch: Batch, absolute: bool) -> tuple[Floats, Floats]:
    """Each distinct error in ascending order, and the weight of its rows.

    Absolute errors begin at 0, with weight 0 if no row is perfect.
    """
    n_rows = batch.y_pred.n_rows
    if n_rows <= _SHORT:
        listed = kernels.list_errors(batch.rows(), 0, n_rows, absolute)
        errors, weights, _ = listed or batch.refuse(0, n_rows)
        spare = np.empty(int(absolute))
        weights = None if weights is None else np.concatenate([spare, weights])
        errors = np.concatenate([spare, errors[0]])
        values, masses = _sort_cells(errors, weights, np.array([len(spare), len(errors)]))
    else:
        values, masses = _sort_in_rounds(batch, absolute)
    if not masses[-1:].any():
        raise no_rows()
    return values, masses


def _sort_in_rounds(batch: Batch, absolute: bool) -> tuple[Floats, Floats]:
    n_rows = batch.y_pred.n_rows
    sample = np.sort(sample_errors(batch, min(n_rows // 32, _SAMPLE), absolute)[0][0])
    cells = kernels.Cells(batch.rows(), 0, absolute, _SORT_CELLS, *_usual_range(sample))
    # Heavily tied errors are sorted a round at a time, so that memory follows the result.
    expected = _estimate_distinct(sample, n_rows)
    done = n_rows if expected > 0.75 * n_rows else min(max(expected // 4, _MIN_ROUND), n_rows)
    values, masses = _sort_cells(*distribute(batch, cells, 0, done, spare=int(absolute)))
    while done < n_rows:
        start, done = done, min(done + max(len(values) // 4, _MIN_ROUND), n_rows)
        _merge_into(values, masses, *_sort_cells(*distribute(batch, cells, start, done)))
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


def surveyed_errors(batch: Batch, n_points: int) -> tuple[Floats, Floats]:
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


def total_weight(masses: Floats) -> float:
    with np.errstate(over="ignore"):
        total = float(masses.sum())
    if not np.isfinite(total):
        raise out_of_range("The sum of the weights")
    return total


def accumulate_shares(masses: Floats) -> None:
    """Replace masses by their cumulative share, which never falls and ends at exactly 1."""
    pieces = [masses[start:stop] for start, stop in cut(len(masses), _TASK_ROWS)]
    sums = np.array(parallel_map(total_weight, pieces))
    total = total_weight(sums)
    ends = np.concatenate([[0], sums.cumsum()])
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


def _sort_cells(errors: Floats, weights: Floats | None, bounds: Integers) -> tuple[Floats, Floats]:
    """Sort each cell and collapse ties, in place. A spare first place becomes the error 0."""
    masses = np.empty(len(errors)) if weights is None else weights

    def sort_cell(cell: slice) -> slice:
        if weights is None:
            errors[cell].sort()
        else:
            order = errors[cell].argsort()
            errors[cell], masses[cell] = errors[cell][order], masses[cell][order]
        n_distinct = kernels.collapse_ties(errors[cell], masses[cell], weights is not None)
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


def _merge_into(values: Floats, masses: Floats, new_values: Floats, new_masses: Floats) -> None:
    n_fresh = kernels.absorb_ties(values, masses, new_values, new_masses)
    _resize(values, masses, len(values) + n_fresh)
    kernels.interleave(values, masses, new_values[:n_fresh], new_masses[:n_fresh])


def _merge_surveys(table: Floats, other: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        table[:, :2] += other[:, :2]
    np.minimum(table[:, 2], other[:, 2], out=table[:, 2])
    np.maximum(table[:, 3], other[:, 3], out=table[:, 3])
    return table
