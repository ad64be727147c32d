"""Where to cut a column into parts of equal counts."""

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.columns import constant_column
from fastmetrics._data.inputs import Input
from fastmetrics._engine.executor import applied_to
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._reducers.quantiles import error_quantiles
from fastmetrics._runtime.typing import Floats
from fastmetrics._sources.source import Access

_PAST_ROUNDING = 1 + 2.0**-48  # or 0.29 * 100 would fall just short of 29


def first_values(n_parts: int, access: Access) -> Reducer[Floats]:
    """The least of each part of the sorted truth. Missing values are left out."""
    levels = np.arange(n_parts) / n_parts * _PAST_ROUNDING
    found = yield from applied_to(_truth_as_errors, error_quantiles(levels, False, access))
    _, upper = found.values[0, 0, 0]
    return np.asarray(upper)


def _truth_as_errors(batch: Batch) -> Batch:
    zeros = Input(constant_column(np.zeros(1), batch.n_rows), "zero")
    alone = Batch.of_pair(batch.truth, zeros)
    alone.omit, alone.locate = True, batch.locate
    return alone
