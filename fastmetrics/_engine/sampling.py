"""Samples that guide a pass. No result depends on them, only the time that it takes."""

from functools import lru_cache

import numpy as np

from fastmetrics._engine.plan import check_values
from fastmetrics._inputs.batch import Batch
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import Floats, Integers


@lru_cache(maxsize=8)
def _offsets(size: int) -> Floats:
    return np.arange(size) + np.random.default_rng(0).uniform(0, 0.999, size)


def sample_rows(n_rows: int, size: int) -> Integers:
    """One row from each of `size` equal stretches, the same every time; at most all rows."""
    if size >= n_rows:
        return np.arange(n_rows)
    return (_offsets(size) * (n_rows / size)).astype(np.int64)


def sample_errors(
    batch: Batch, size: int, absolute: bool
) -> tuple[Floats, Floats | None, Integers]:
    """Errors and weights of sampled rows, one output after another, and the outputs' bounds."""
    rows = batch.take(sample_rows(batch.y_pred.n_rows, size)).rows()
    listed = kernels.list_errors(rows, 0, rows.n_rows, absolute, 0, rows.n_outputs)
    if listed is None:
        check_values(batch)  # raises for the first bad row, which the sample may lack
        raise out_of_range()
    errors, weights, _, bounds = listed
    return errors, weights, bounds
