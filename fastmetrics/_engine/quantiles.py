"""Exact quantiles of errors, and the choice of how to find them."""

import math
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch, Source, ungrouped
from fastmetrics._engine.brackets import select_in_brackets
from fastmetrics._engine.histograms import Histograms, exact_quantiles, histograms_of
from fastmetrics._engine.selection import select, select_errors
from fastmetrics._engine.sorting import counting_sort
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import cut, parallel_map
from fastmetrics._runtime.typing import Floats

_MAX_DIRECT_ROWS = 1 << 19  # Up to here, selecting among all the errors is quickest.
_MANY_OUTPUTS = 32  # From here on, a copy of a few outputs' errors is small beside the input.
_ERRORS_PER_TASK = 1 << 16


class Route(Enum):
    DIRECT = auto()  # Copy an output's errors, and select among them.
    BRACKETS = auto()  # Bracket each quantile from a sample, and select within the brackets.
    HISTOGRAMS = auto()  # Refine a histogram until the bin of each quantile is one value.
    BY_GROUP = auto()  # Sort an output's errors by group, and select within each group.


class Quantiles(NamedTuple):
    values: Floats  # groups by outputs by (lower, upper) by levels; NaN where no row counts
    route: Route


def batch_quantiles(batch: Batch, levels: Floats, absolute: bool = True) -> Quantiles:
    """The quantiles of a batch's errors at ascending levels. Without groups, it has one group."""
    if batch.groups:
        return Quantiles(_select_by_group(batch, levels, absolute), Route.BY_GROUP)
    if batch.y_true.n_rows > _MAX_DIRECT_ROWS:
        # A sample misleads when a few rows hold much of the weight.
        if (found := select_in_brackets(batch, levels, absolute)) is not None:
            return Quantiles(found[None], Route.BRACKETS)
        if (n_outputs := batch.rows().n_outputs) < _MANY_OUTPUTS:
            found = _refine_histograms(batch, n_outputs, levels, absolute)
            return Quantiles(found[None], Route.HISTOGRAMS)
    return Quantiles(select_errors(batch, levels, absolute)[None], Route.DIRECT)


def error_quantiles(source: Source, n_outputs: int, levels: Floats, absolute: bool) -> Floats:
    """Of all rows of any source: outputs by (lower, upper) by ascending levels."""
    if isinstance(source, Batch):
        found: Floats = batch_quantiles(ungrouped(source), levels, absolute).values[0]
        return found
    return _refine_histograms(source, n_outputs, levels, absolute)


def _refine_histograms(source: Source, n_outputs: int, levels: Floats, absolute: bool) -> Floats:
    coarse = source.fold(partial(histograms_of, absolute=absolute), Histograms.merge)
    return exact_quantiles(source, coarse, n_outputs, levels, absolute)


def _select_by_group(batch: Batch, levels: Floats, absolute: bool) -> Floats:
    rows = batch.rows()
    groups_per_task = math.ceil(rows.n_groups * _ERRORS_PER_TASK / max(rows.n_rows, 1))

    def select_output(output: int) -> Floats:
        errors, weights, bounds = counting_sort(batch, kernels.Buckets(rows, output, absolute))
        return np.concatenate(
            parallel_map(
                lambda own_bounds: select(errors, weights, own_bounds, levels, weights is not None),
                [bounds[first : stop + 1] for first, stop in cut(rows.n_groups, groups_per_task)],
            )
        )

    return np.stack([select_output(output) for output in range(rows.n_outputs)], axis=1)
