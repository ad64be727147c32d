"""The constant predictions that the training targets suggest."""

from functools import partial

import numpy as np

from fastmetrics._data.batch import Batch, Names, Source, predict_constant
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.quantiles import error_quantiles
from fastmetrics._engine.selection import midpoint
from fastmetrics._engine.statistics import MEAN_RESIDUAL
from fastmetrics._runtime.typing import ArrayLike, Floats
from fastmetrics._sources.arguments import open_arrays
from fastmetrics._sources.pieces import PiecewiseSource

_MEAN = Plan([MEAN_RESIDUAL])


def training_constants(y_train: ArrayLike, omit: bool) -> dict[str, Floats]:
    """The mean, median and last value of each output. `y_train` may already be a source."""
    source: Source = y_train
    if not isinstance(y_train, Batch | PiecewiseSource):
        source = open_arrays(y_train, y_train, None, Names("y_train", "y_train"), omit=omit)[0]
    last = source.fold(_last_values, lambda earlier, later: earlier if later is None else later)
    if last is None:
        raise ValueError("y_train holds no value to build a baseline from.")
    values = source.map(partial(predict_constant, high=np.zeros(len(last))))
    mean = np.atleast_1d(_MEAN.measure(values)[0])
    median = midpoint(error_quantiles(values, len(last), np.array([0.5]), absolute=False))
    return {"mean": mean, "median": median[:, 0], "last": last}


def _last_values(batch: Batch) -> Floats | None:
    for stop in range(batch.y_true.n_rows, 0, -1024):
        values = batch.y_true.take(np.arange(max(stop - 1024, 0), stop))[0].T
        if len(complete := values[~np.isnan(values).any(axis=1)]):
            return np.array(complete[-1])
    return None
