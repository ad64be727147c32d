"""Where to cut a column into parts of equal counts."""

import sys
from functools import partial

import numpy as np
from _fastmetrics_native.edges import Edges

from fastmetrics._data.batch import Batch
from fastmetrics._data.columns import constant_column
from fastmetrics._data.derived_keys import ROWS_PER_TASK
from fastmetrics._data.inputs import Input
from fastmetrics._engine.executor import applied_to
from fastmetrics._reducers.protocol import Reducer, read_whole
from fastmetrics._reducers.quantiles import error_quantiles
from fastmetrics._reducers.sampling import sample_rows
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Floats
from fastmetrics._sources.source import Access

_PAST_ROUNDING = 1 + 2.0**-48  # or 0.29 * 100 would fall just short of 29
_LARGEST = sys.float_info.max
_MIN_SAMPLED_ROWS, _SAMPLE_SIZE = 1 << 19, 1 << 16
_SIGMAS = 4  # of a sampled rank, on each side of it


def first_values(n_parts: int, access: Access) -> Reducer[Floats]:
    """The least of each part of the sorted truth. Missing values are left out."""
    if access.in_memory:
        firsts = yield from read_whole(partial(_try_in_one_pass, n_parts))
        if firsts is not None:
            return firsts
    levels = np.arange(n_parts) / n_parts * _PAST_ROUNDING
    found = yield from applied_to(_truth_as_errors, error_quantiles(levels, False, access))
    _, upper = found.values[0, 0, 0]
    return np.asarray(np.where(abs(upper) == _LARGEST, np.copysign(np.inf, upper), upper))


def _truth_as_errors(batch: Batch) -> Batch:
    """A key may be infinite, but an error may not."""
    values = batch.truth.column.read(0, batch.n_rows)[0].clip(-_LARGEST, _LARGEST)
    truth = Input(kernels.Column([[values]]), batch.truth.name)
    alone = Batch.of_pair(truth, Input(constant_column(np.zeros(1), batch.n_rows), "zero"))
    alone.omit = True
    return alone


def _try_in_one_pass(n_parts: int, batch: Batch) -> Floats | None:
    """A sample brackets each cut, and only the values in a bracket are sorted. None if one misses.

    The brackets of the errors' quantiles each cost a look at every row; these share one.
    """
    if batch.n_rows < _MIN_SAMPLED_ROWS:
        return None
    sample = batch.truth.values_at(sample_rows(batch.n_rows, _SAMPLE_SIZE))[0]
    sample = np.sort(sample[~np.isnan(sample)])
    levels, size = np.arange(n_parts) / n_parts, len(sample)
    reach = _SIGMAS * np.sqrt(size * levels * (1 - levels)) + 2
    places = (size * levels + [-reach, reach]).astype(np.int64).clip(-1, size)
    lows, highs = np.concatenate([[-np.inf], sample, [np.inf]])[places + 1]
    with np.errstate(over="ignore"):
        edges = np.union1d(lows, np.nextafter(highs, np.inf))
    edges = edges[np.isfinite(edges)]
    starts = np.append(-np.inf, edges)
    is_kept = starts <= highs[lows.searchsorted(starts, "right") - 1]

    keep = partial(Edges(edges).count_and_keep, batch.truth.column)
    flags = np.append(False, is_kept).view(np.uint8)  # the first is for missing values
    found = parallel_map(lambda rows: keep(*rows, flags), split_range(batch.n_rows, ROWS_PER_TASK))
    counts = np.sum([own_counts for own_counts, _ in found], axis=0)[1:]
    ranks = np.arange(n_parts) * counts.sum() // n_parts
    codes = counts.cumsum().searchsorted(ranks, "right")
    if not counts.any() or not is_kept[codes].all():
        return None
    kept = np.concatenate([values for _, values in found])
    kept.sort()
    return np.asarray(kept[ranks - (counts * ~is_kept).cumsum()[codes]])
