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


def take_sample(size: int) -> Reducer[Sample]:
    """All rows if there are no more than `size`. It does not look for bad input."""
    return read(partial(_sample_batch, size), partial(_merge_samples, size))


def _sample_batch(size: int, batch: Batch) -> Sample:
    n_rows = batch.n_rows
    rows = sample_rows(n_rows, size)
    y_true, y_pred = batch.truth.values_at(rows)[0], batch.points[0].values_at(rows)[0]
    weights = batch.weights.values_at(rows)[0] if batch.weights else np.ones(len(rows))
    counts = np.isfinite(y_true) & np.isfinite(y_pred) & (weights > 0)
    if batch.where:
        counts &= batch.where.values_at(rows)[0] > 0
    if batch.skip is not None:
        counts &= ~batch.skip[rows]
    n_represented = n_rows * int(counts.sum()) // max(len(rows), 1)
    return Sample(y_true[counts], y_pred[counts], weights[counts], n_represented)


def _merge_samples(size: int, *samples: Sample) -> Sample:
    total = sum(sample.n_represented for sample in samples)
    columns = []
    for sample in samples:
        share = -(-size * sample.n_represented // max(total, 1))
        rows = sample_rows(len(sample.y_true), share)
        columns.append([array[rows] for array in sample[:3]])
    y_true, y_pred, weights = map(np.concatenate, zip(*columns, strict=True))
    return Sample(y_true, y_pred, weights, total)
