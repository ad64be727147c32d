"""Exact quantiles of errors: sample, bracket each rank, and select within the brackets."""

import math
from functools import partial

import numpy as np

from fastmetrics._data.batch import Batch, Source
from fastmetrics._engine.histograms import Histograms, exact_quantiles, tally
from fastmetrics._engine.sampling import sample_errors
from fastmetrics._engine.selection import select, select_errors
from fastmetrics._engine.sorting import distribute, survey, total_weight
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import cut, parallel_map
from fastmetrics._runtime.typing import Floats

_DIRECT_ROWS = 1 << 19  # up to here, selecting among all the errors is quickest
_TASK_CELLS = 1 << 16
_MAX_SAMPLE = 1 << 15
_SURVEY_CELLS = 1 << 13
_SIGMAS = 4  # of the sample's rank on each side: a bracket misses once in 15,000 times


class _BracketsTooWideError(Exception):
    """Collecting what they hold would take more than a byte for each row."""


def error_quantiles(source: Source, n_outputs: int, levels: Floats, absolute: bool) -> Floats:
    """Outputs by (lower, upper) by ascending levels; see `select`. NaN if no row counts."""
    if isinstance(source, Batch):
        if source.y_pred.n_rows <= _DIRECT_ROWS:
            found = select_errors(source, levels, absolute)
            return source.refuse(0, source.y_pred.n_rows) if found is None else found
        # A sample misleads when a few rows hold much of the weight. A survey takes a pass more.
        for find_brackets in (_sample_brackets, _survey_brackets):
            found = _select_in_brackets(
                source, find_brackets(source, levels, absolute), levels, absolute
            )
            if found is not None:
                return found
    coarse = source.fold(partial(tally, absolute=absolute), Histograms.merge)
    return exact_quantiles(source, coarse, n_outputs, levels, absolute)


def group_quantiles(batch: Batch, levels: Floats) -> Floats:
    """Of absolute errors: groups by outputs by (lower, upper) by ascending levels."""
    rows = batch.rows()

    def select_output(output: int) -> Floats:
        cells = kernels.Cells(rows, output, True)
        errors, weights, bounds = distribute(batch, cells, 0, rows.n_rows)
        pieces = cut(cells.n, max(cells.n * _TASK_CELLS // max(len(errors), 1), 1))
        return np.concatenate(
            parallel_map(
                lambda groups: select(errors, weights, groups, levels, weights is not None),
                [bounds[first : stop + 1] for first, stop in pieces],
            )
        )

    return np.stack([select_output(output) for output in range(rows.n_outputs)], axis=1)


def _select_in_brackets(
    batch: Batch, brackets: Floats | None, levels: Floats, absolute: bool
) -> Floats | None:
    """None if a bracket misses its quantile, or holds too many errors."""
    if brackets is None:
        return None
    try:
        pieces = _narrow(batch, brackets, absolute)
    except _BracketsTooWideError:
        return None

    def select_one(index: int) -> Floats:
        values, weights = np.concatenate([piece[index] for piece in pieces], axis=1)
        level = levels[index % len(levels) :][:1]
        return select(values, weights, np.array([0, len(values)]), level, weighted)

    weighted = batch.weights is not None
    found = np.concatenate(parallel_map(select_one, list(range(len(pieces[0])))))
    if np.isinf(found).any():
        return None
    return found.reshape(-1, len(levels), 2).transpose(0, 2, 1)


def _sample_brackets(batch: Batch, levels: Floats, absolute: bool) -> Floats | None:
    size = min(batch.y_pred.n_rows // 128, _MAX_SAMPLE)
    errors, weights = sample_errors(batch, size, absolute)
    shares = np.ones(errors.shape[1]) if weights is None else weights / weights.max(initial=0)
    if not len(shares):
        return None
    margin = _margin(levels, shares.sum() ** 2 / np.square(shares).sum())
    ends, places = np.unique(np.clip([levels - margin, levels + margin], 0, 1), return_inverse=True)
    whole = np.array([0, len(shares)])
    found = np.array([select(own, weights, whole, ends, True)[0, 0] for own in errors])
    brackets = np.ascontiguousarray(found[:, places.reshape(2, -1).T])
    # Near either end, a quantile may lie beyond all of the sample.
    reach = _margin(levels, len(shares))
    brackets[:, levels <= reach, 0], brackets[:, levels + reach >= 1, 1] = -math.inf, math.inf
    n_inside = sum(
        (own.searchsorted(ends[:, 1]) - own.searchsorted(ends[:, 0], "right")).clip(0).sum()
        for own, ends in zip(np.sort(errors), brackets, strict=True)
    )
    return brackets if n_inside * (batch.y_pred.n_rows / size) < _allowance(batch) else None


def _margin(levels: Floats, sample_size: float) -> Floats:
    return _SIGMAS * (np.sqrt(levels * (1 - levels) / sample_size) + 2 / sample_size)


def _survey_brackets(batch: Batch, levels: Floats, absolute: bool) -> Floats | None:
    brackets = []
    for masses, smallest, largest in survey(batch, absolute, _SURVEY_CELLS):
        if not len(masses):
            return None
        ranks = np.outer(levels, [1 - 1e-9, 1 + 1e-9]) * total_weight(masses)
        first, last = np.searchsorted(masses.cumsum(), ranks).clip(max=len(masses) - 1).T
        brackets.append(np.column_stack([smallest[first], largest[last]]))
    return np.array(brackets)


def _allowance(batch: Batch) -> int:
    """How many errors the brackets may hold, at 16 bytes each."""
    return batch.y_pred.n_rows * batch.y_pred.n_outputs // 20 + (1 << 18)


def _narrow(batch: Batch, brackets: Floats, absolute: bool) -> list[list[Floats]]:
    rows = batch.rows()
    allowance = _allowance(batch)
    sizes: list[int] = []

    def narrow_range(start: int, stop: int) -> list[list[Floats]] | None:
        piece = kernels.narrow(rows, start, stop, absolute, brackets, allowance - sum(sizes))
        if piece == []:
            raise _BracketsTooWideError
        if piece is None:
            return None
        sizes.append(sum(bracket.shape[1] for bracket in piece))
        return [piece]

    return batch.run(
        narrow_range, list.__iadd__, batch.partitions(max((1 << 17) // rows.n_outputs, 1 << 14))
    )
