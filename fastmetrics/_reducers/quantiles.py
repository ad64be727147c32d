"""Quantiles of errors. This module alone chooses the route by which they are found."""

import math
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._reducers.brackets import select_in_brackets
from fastmetrics._reducers.histograms import Histograms, histograms_of, refine
from fastmetrics._reducers.protocol import Reducer, read, read_whole
from fastmetrics._reducers.selection import midpoint, select, select_errors, try_select_errors
from fastmetrics._reducers.sorting import counting_sort
from fastmetrics._reducers.summary import Summary
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Floats
from fastmetrics._sources.source import Access

_MAX_DIRECT_ROWS = 1 << 19  # Up to here, selecting among all the errors is quickest.
_MANY_OUTPUTS = 32  # From here on, a copy of a few outputs' errors is small beside the input.
_ERRORS_PER_TASK = 1 << 16

Shape = tuple[int, ...]  # groups, models, outputs


class Route(Enum):
    DIRECT = auto()  # Copy an output's errors, and select among them.
    BRACKETS = auto()  # Bracket each quantile from a sample, and select within the brackets.
    BY_GROUP = auto()  # Sort an output's errors by group, and select within each group.
    HISTOGRAMS = auto()  # Refine a histogram, pass by pass, until each quantile's bin is one value.
    APPROXIMATE = auto()  # Take the middle of a histogram's bin, since there is no second read.


class QuantileBounds(NamedTuple):
    """The two neighbouring errors that each quantile averages. NaN where no row counts."""

    values: Floats  # groups by models by outputs by (lower, upper) by levels
    route: Route

    @property
    def lower(self) -> Floats:
        return self.values[..., 0, :]

    def midpoints(self, n_groups: int = 1) -> Floats:
        """The quantiles of the first groups: groups by models by outputs by levels."""
        bounds = self.values[:n_groups]
        *shape, _, n_levels = bounds.shape
        return midpoint(bounds.reshape(-1, 2, n_levels)).reshape(*shape, n_levels)


def begins_with_histograms(access: Access) -> bool:
    """Whether a first pass, made for other reasons, should collect histograms on its way."""
    return not access.in_memory and not access.worth_caching


def error_quantiles(
    levels: Floats, absolute: bool, access: Access, first: Summary | None = None
) -> Reducer[QuantileBounds]:
    """At ascending levels. `first` saves a pass if it has histograms of the same errors."""
    if access.in_memory:
        selected = yield from read_whole(partial(_select_in_memory, levels, absolute))
        if selected is not None:
            return selected
    if first and first.histograms:
        shape, coarse = first.states.shape[:-1], first.histograms
    else:
        shape, coarse = yield from read(partial(_shape_and_histograms, absolute), _merge)
    if access.rereadable:
        found = yield from refine(coarse, math.prod(shape), levels, absolute)
        return _shaped(found, shape, Route.HISTOGRAMS)
    return _shaped(coarse.approximate_quantiles(math.prod(shape), levels), shape, Route.APPROXIMATE)


def try_error_quantiles(
    rows: kernels.Rows | None, weighted: bool, levels: Floats, absolute: bool
) -> Floats | None:
    """The direct route without a Batch: outputs by levels. None unless all is well with it."""
    if rows is None or rows.n_rows > _MAX_DIRECT_ROWS:
        return None
    found = try_select_errors(rows, weighted, levels, absolute)
    return None if found is None or math.isnan(found[0, 0, 0]) else midpoint(found)


def _select_in_memory(levels: Floats, absolute: bool, batch: Batch) -> QuantileBounds | None:
    """None if histograms would do better."""
    shape = _shape_of(batch)
    if batch.groups:
        return _shaped(_select_by_group(batch, levels, absolute), shape, Route.BY_GROUP)
    if batch.n_rows > _MAX_DIRECT_ROWS:
        # A sample misleads when a few rows hold much of the weight.
        if (found := select_in_brackets(batch, levels, absolute)) is not None:
            return _shaped(found, shape, Route.BRACKETS)
        if math.prod(shape) < _MANY_OUTPUTS:
            return None
    return _shaped(select_errors(batch, levels, absolute), shape, Route.DIRECT)


def _select_by_group(batch: Batch, levels: Floats, absolute: bool) -> Floats:
    rows = batch.rows()
    groups_per_task = math.ceil(rows.n_groups * _ERRORS_PER_TASK / max(rows.n_rows, 1))

    def select_output(output: int) -> Floats:
        errors, weights, bounds = counting_sort(batch, kernels.Buckets(rows, output, absolute))
        return np.concatenate(
            parallel_map(
                lambda own_bounds: select(errors, weights, own_bounds, levels, weights is not None),
                [
                    bounds[first : stop + 1]
                    for first, stop in split_range(rows.n_groups, groups_per_task)
                ],
            )
        )

    return np.stack([select_output(output) for output in range(rows.n_outputs)], axis=1)


def _shape_of(batch: Batch) -> Shape:
    return batch.n_groups, batch.n_models, batch.n_outputs


def _shaped(found: Floats, shape: Shape, route: Route) -> QuantileBounds:
    return QuantileBounds(found.reshape(*shape, 2, found.shape[-1]), route)


def _shape_and_histograms(absolute: bool, batch: Batch) -> tuple[Shape, Histograms]:
    return _shape_of(batch), histograms_of(batch, absolute)


def _merge(
    earlier: tuple[Shape, Histograms], later: tuple[Shape, Histograms]
) -> tuple[Shape, Histograms]:
    (shape, histograms), (_, more) = earlier, later
    return shape, histograms.merge(more)
