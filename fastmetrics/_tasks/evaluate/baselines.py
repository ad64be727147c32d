"""A report's baselines: constants from the training targets or from the truth, and their scores."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch, ungrouped
from fastmetrics._data.binding import Binding, Bound
from fastmetrics._data.pairing import order_by_name
from fastmetrics._engine.baselines import Constant, predict_constants, truth_mean, truth_quantile
from fastmetrics._engine.executor import applied_to, both, run
from fastmetrics._engine.request import Request
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._runtime.typing import ArrayLike, Floats
from fastmetrics._sources.arguments import open_columns
from fastmetrics._sources.source import Access, Source

_LOOK_BACK = 1024  # rows at a time, for the last one that has all of its values


class Constants(NamedTuple):
    by_name: dict[str, Constant]
    output_names: Sequence[Hashable] | None = None


class Baselines(NamedTuple):
    names: list[str]
    scores: dict[str, Floats]  # each is one group by baselines by outputs


class _LastRow(NamedTuple):
    values: Floats | None
    output_names: Sequence[Hashable] | None


def training_constants(y_train: ArrayLike | Source, omit: bool) -> Constants:
    """The mean, median and last value of each output."""
    source = y_train
    if not isinstance(source, Source):
        binding = Binding([Bound("y_train", "y_train")], [{}], omit=omit)
        source = open_columns(binding, {"y_train": y_train})
    centres = both(truth_mean(), truth_quantile(0.5, source.access))
    last, (mean, median) = run(source, both(read(_last_row, _later_row), centres))
    if last.values is None:
        raise ValueError("y_train holds no value to build a baseline from.")
    by_name = {
        "mean": mean,
        "median": Constant(median.midpoints()[:, 0, :, 0]),
        "last": Constant(last.values[None]),
    }
    return Constants(by_name, last.output_names)


def score_baselines(
    request: Request, access: Access, constants: Constants | None
) -> Reducer[Baselines]:
    """By every metric, on the models' rows. The default is the mean of the truth."""
    if constants is None:
        constants = Constants({"mean": (yield from applied_to(ungrouped, truth_mean()))})
    measure = request.measure(access, lenient=True)
    measurement = yield from applied_to(partial(_predict, constants), measure)
    return Baselines(list(constants.by_name), request.scores(measurement.overall))


def _predict(constants: Constants, batch: Batch) -> Batch:
    own = list(constants.by_name.values())
    if (n_outputs := own[0].high.shape[1]) != batch.n_outputs:
        raise ValueError(f"y_train has {n_outputs} output(s), not {batch.n_outputs}.")
    if order := order_by_name(constants.output_names, batch.names.outputs, "y_train"):
        own = [Constant(high[:, order], low if low is None else low[:, order]) for high, low in own]
    return predict_constants(own, ungrouped(batch))


def _last_row(batch: Batch) -> _LastRow:
    for stop in range(batch.n_rows, 0, -_LOOK_BACK):
        rows = batch.truth.column.read(max(stop - _LOOK_BACK, 0), stop).T
        if len(complete := rows[~np.isnan(rows).any(axis=1)]):
            return _LastRow(complete[-1], batch.names.outputs)
    return _LastRow(None, batch.names.outputs)


def _later_row(earlier: _LastRow, later: _LastRow) -> _LastRow:
    return earlier if later.values is None else later
