"""The distribution of one output's errors: distinct values in order, and the weight of each."""

import itertools
import math
import operator
from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._reducers.histograms import MAX_HISTOGRAM_BINS, Bins
from fastmetrics._reducers.sampling import sample_errors
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import no_rows, too_much_weight
from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Floats, Integers

_MAX_SERIAL_ROWS = 1 << 18  # One thread sorts so many sooner than several do.
_MIN_BINNED_ROWS = 1 << 16  # Fewer are quicker to sort than to bin.
_MAX_SAMPLE = 1 << 15
_N_BUCKETS = 1 << 10
_ROWS_PER_SORT = 1 << 15
_ROWS_PER_TASK = 1 << 18
_BINS_PER_POINT = 24


class Distribution(NamedTuple):
    values: Floats  # distinct, in ascending order
    weights: Floats


def counting_sort(
    batch: Batch, buckets: kernels.Buckets, n_spare: int = 0
) -> tuple[Floats, Floats | None, Integers]:
    """The errors and weights in order of bucket, and the buckets' bounds, on several threads.

    The two arrays begin with `n_spare` unset places.
    """
    n_rows = batch.n_rows
    ranges = split_range(n_rows, max(n_rows // 16, 8 * buckets.n, _ROWS_PER_SORT))

    def count(start: int, stop: int) -> list[Integers] | None:
        counted = buckets.count(start, stop)
        return None if counted is None else [counted]

    def scatter(start: int, stop: int) -> bool | None:
        return buckets.scatter(start, stop, cursors[start, stop], errors, weights) or None

    counts = np.array(batch.run(count, operator.iadd, ranges))
    bounds = n_spare + np.concatenate([[0], counts.sum(0).cumsum()])
    cursors = dict(zip(ranges, bounds[:-1] + counts.cumsum(0) - counts, strict=True))
    errors = np.empty(bounds[-1])
    weights = None if batch.weights is None else np.empty(bounds[-1])
    batch.run(scatter, operator.and_, ranges)
    return errors, weights, bounds


def distinct_errors(batch: Batch, absolute: bool) -> Distribution:
    """Each distinct error in ascending order, and the weight of its rows.

    Absolute errors begin at 0, with weight 0 if no row is perfect.
    """
    with kernels.DefaultFloatMode():
        if batch.n_rows <= _MAX_SERIAL_ROWS:
            found = _sort_range(batch, absolute, 0, batch.n_rows)
        else:
            found = _sort_in_parallel(batch, absolute)
        if not len(found.weights) or not found.weights[-1]:
            raise no_rows()
    return found


def binned_errors(batch: Batch, n_points: int) -> Distribution:
    """Like `distinct_errors` of absolute errors, but neighbours may be joined at their largest.

    No joined errors hold more than 1 / n_points of the weight. This usually takes no sort.
    """
    if batch.n_rows <= _MIN_BINNED_ROWS:
        return distinct_errors(batch, True)
    with kernels.DefaultFloatMode():
        low, high = _usual_range(np.sort(next(sample_errors(batch, 1 << 11, True))[0]))
        margin = min(high / low, 4.0) if low > 0 else 1.0  # for the tails that the sample lacks
        low, high = low / margin, high * margin
        first, last = np.array([low, high]).view(np.int64).tolist()
        n_bins = _BINS_PER_POINT * min(max(n_points, 512), 8192)
        bits = min(((last - first) // n_bins).bit_length(), 52)
        table = _bin_errors(batch, bits, low, high)
        bins = Bins(*table.bins())
        order = bins.edges.argsort(kind="stable")  # They are nearly in order.
        weights, (smallest, largest) = bins.weights[order], table.bin_extremes()[:, order]
        if len(weights) and (weights[smallest < largest] <= total_weight(weights) / n_points).all():
            return _copied(largest, weights, from_zero=True)
    return distinct_errors(batch, True)


@np.errstate(over="ignore")
def total_weight(weights: Floats) -> float:
    return _checked_weight(float(np.add.reduce(weights)))


def _checked_weight(total: float) -> float:
    if not math.isfinite(total):
        raise too_much_weight()
    return total


def accumulate_shares(weights: Floats) -> None:
    """Replace weights by their cumulative share, which never falls and ends at exactly 1."""
    parts = [weights[start:stop] for start, stop in split_range(len(weights), _ROWS_PER_TASK)]
    ends = list(itertools.accumulate(parallel_map(total_weight, parts), initial=0.0))
    total = _checked_weight(ends[-1])
    parallel_map(
        lambda i: kernels.cumulate_shares(parts[i], ends[i], ends[i + 1], total),
        list(range(len(parts))),
    )
    weights[-1] = 1


def _copied(values: Floats, weights: Floats, from_zero: bool) -> Distribution:
    if from_zero and len(values) and values[0] > 0:
        return Distribution(np.concatenate([[0.0], values]), np.concatenate([[0.0], weights]))
    return Distribution(values.copy(), weights.copy())


def _sort_range(batch: Batch, absolute: bool, start: int, stop: int) -> Distribution:
    listed = kernels.list_errors(batch.rows(), start, stop, absolute) or batch.refuse(start, stop)
    errors, given_weights = listed[0][0], listed[1]
    weights = np.empty(len(errors)) if given_weights is None else given_weights
    n_distinct = _sort_in_place(errors, weights, given_weights is not None)
    return _copied(errors[:n_distinct], weights[:n_distinct], from_zero=absolute)


def _sort_in_parallel(batch: Batch, absolute: bool) -> Distribution:
    n_rows = batch.n_rows
    sample = np.sort(next(sample_errors(batch, min(n_rows // 64, _MAX_SAMPLE), absolute))[0])
    if np.count_nonzero(sample[1:] != sample[:-1]) >= len(sample) // 8:
        buckets = kernels.Buckets(batch.rows(), 0, absolute, _N_BUCKETS, *_usual_range(sample))
        return _sort_buckets(*counting_sort(batch, buckets, n_spare=1 if absolute else 0))
    # With so many ties, little is left of each range of rows once it is sorted.
    ranges = split_range(n_rows, max(_ROWS_PER_TASK // 2, n_rows // 256))
    parts = parallel_map(lambda rows: _sort_range(batch, absolute, *rows), ranges)
    errors, weights = map(np.concatenate, zip(*parts, strict=True))
    n_distinct = _sort_in_place(errors, weights, is_weighted=True)
    return _copied(errors[:n_distinct], weights[:n_distinct], from_zero=False)


def _bin_errors(batch: Batch, bits: int, low: float, high: float) -> kernels.BinTable:
    rows = batch.rows()

    def of_range(start: int, stop: int) -> kernels.BinTable | None:
        table = kernels.BinTable(bits, MAX_HISTOGRAM_BINS, extremes_within=(low, high))
        return table if table.add_errors(rows, start, stop, True) else None

    def merge(table: kernels.BinTable, other: kernels.BinTable) -> kernels.BinTable:
        table.merge(other)
        return table

    return batch.run(of_range, merge, batch.partitions(3 * _ROWS_PER_TASK))


def _usual_range(sample: Floats) -> tuple[float, float]:
    """Of a sorted sample, without the zeros and outliers, between which hardly any error lies."""
    sample = sample[sample != 0]
    if not len(sample):
        return 0.0, 0.0
    n_outliers = len(sample) // 2000
    return float(sample[n_outliers]), float(sample[-1 - n_outliers])


def _sort_in_place(errors: Floats, weights: Floats, is_weighted: bool) -> int:
    """Leaves the distinct errors in front, and returns their number."""
    if is_weighted:
        order = errors.argsort()
        errors[:] = errors[order]
        weights[:] = weights[order]
    else:
        errors.sort()
    return kernels.collapse_ties(errors, weights, is_weighted)


def _sort_buckets(errors: Floats, given_weights: Floats | None, bounds: Integers) -> Distribution:
    """Sort each bucket and collapse ties, in place. A spare first place becomes the error 0."""
    weights = np.empty(len(errors)) if given_weights is None else given_weights

    def sort_part(part: slice) -> slice:
        n_distinct = _sort_in_place(errors[part], weights[part], given_weights is not None)
        return slice(part.start, part.start + n_distinct)

    # Neighbouring small buckets are sorted as one.
    starts = bounds[np.searchsorted(bounds, np.arange(bounds[0], bounds[-1], _ROWS_PER_SORT))]
    ends = sorted({*starts.tolist(), len(errors)})
    parts = parallel_map(sort_part, [slice(*part) for part in itertools.pairwise(ends)])
    n_done = int(bounds[0])
    errors[:n_done] = weights[:n_done] = 0
    if parts and errors[n_done] == 0:
        n_done = 0
    for part in parts:
        start, n_done = n_done, n_done + part.stop - part.start
        if start != part.start:
            errors[start:n_done], weights[start:n_done] = errors[part], weights[part]
    # In place, to need no second copy. No view of either array is alive here.
    errors.resize(n_done, refcheck=False)
    weights.resize(n_done, refcheck=False)
    return Distribution(errors, weights)
