"""Samples of rows, the same every time, to guide a pass or to show the shape of the data."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._reducers.moments import check_values
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import Floats, Integers


@lru_cache(maxsize=8)
def _offsets(size: int) -> Floats:
    return np.random.default_rng(0).uniform(0, 0.999, size)


def sample_rows(n_rows: int, size: int) -> Integers:
    """One row from each of `size` equal strata, the same every time. No row occurs twice."""
    if size >= n_rows:
        return np.arange(n_rows)
    edges = np.linspace(0, n_rows, size + 1).astype(np.int64)
    return edges[:-1] + (_offsets(size) * np.diff(edges)).astype(np.int64)


def sample_errors(
    batch: Batch, size: int, absolute: bool
) -> Iterator[tuple[Floats, Floats | None]]:
    """For each model and output, the errors and the weights of the sampled rows that count."""
    rows = batch.take(sample_rows(batch.n_rows, size)).rows()
    for output in range(rows.n_outputs):
        listed = kernels.list_errors(rows, 0, rows.n_rows, absolute, output)
        if listed is None:
            check_values(batch)  # raises for the first bad row, which the sample may lack
            raise out_of_range()
        errors, weights, _ = listed
        yield errors[0], weights


class Sample(NamedTuple):
    """Rows that count, of the first model and output, and how many rows they stand for."""

    y_true: Floats
    y_pred: Floats
    weights: Floats
    n_represented: int


class _PartialSample(NamedTuple):
    """The sampled rows of some batches."""

    sample: Sample
    n_drawn: int  # whether they count or not
    n_source_rows: int | None  # if it is known, the rows were drawn as if from one batch


def take_sample(size: int) -> Reducer[Sample]:
    """All rows if there are no more than `size`. It does not look for bad input."""
    drawing: Reducer[_PartialSample]
    drawing = read(partial(_sample_batch, size), partial(_merge_samples, size))
    found = yield from drawing
    if found.n_source_rows is None:
        return found.sample
    n_represented = found.n_source_rows * len(found.sample.y_true) // max(found.n_drawn, 1)
    return found.sample._replace(n_represented=n_represented)


def _sample_batch(size: int, batch: Batch) -> _PartialSample:
    if batch.n_source_rows is None:
        rows = sample_rows(batch.n_rows, size)
    else:
        rows = sample_rows(batch.n_source_rows, size) - batch.first_row
        rows = rows[(rows >= 0) & (rows < batch.n_rows)]
    y_true, y_pred = batch.truth.values_at(rows)[0], batch.points[0].values_at(rows)[0]
    weights = batch.weights.values_at(rows)[0] if batch.weights else np.ones(len(rows))
    counts = np.isfinite(y_true) & np.isfinite(y_pred) & (weights > 0)
    if batch.where:
        counts &= batch.where.values_at(rows)[0] > 0
    if batch.skip is not None:
        counts &= ~batch.skip[rows]
    n_represented = batch.n_rows * int(counts.sum()) // max(len(rows), 1)
    sample = Sample(y_true[counts], y_pred[counts], weights[counts], n_represented)
    return _PartialSample(sample, len(rows), batch.n_source_rows)


def _merge_samples(size: int, earlier: _PartialSample, later: _PartialSample) -> _PartialSample:
    total = earlier.sample.n_represented + later.sample.n_represented
    columns = []
    for sample in (earlier.sample, later.sample):
        share = size
        if earlier.n_source_rows is None:  # each is thinned to its part of the rows so far
            share = -(-size * sample.n_represented // max(total, 1))
        rows = sample_rows(len(sample.y_true), share)
        columns.append([sample.y_true[rows], sample.y_pred[rows], sample.weights[rows]])
    y_true, y_pred, weights = map(np.concatenate, zip(*columns, strict=True))
    merged = Sample(y_true, y_pred, weights, total)
    return _PartialSample(merged, earlier.n_drawn + later.n_drawn, earlier.n_source_rows)
