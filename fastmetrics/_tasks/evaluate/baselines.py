"""A report's baselines: constants from the training targets or from the truth, and their scores."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import UNNAMED, AxisNames, Batch, ungrouped
from fastmetrics._data.binding import Binding, Bound
from fastmetrics._data.layout import Axis
from fastmetrics._data.pairing import order_by_name
from fastmetrics._engine.baselines import Constant, predict_constants, truth_mean, truth_quantile
from fastmetrics._engine.executor import applied_to, both, by_tile, run
from fastmetrics._engine.request import Request
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._runtime.typing import ArrayLike, Floats, Integers
from fastmetrics._sources.opening import open_columns
from fastmetrics._sources.source import Access, Source, Tiling
from fastmetrics._tasks.evaluate.tiles import join_outputs

_LOOK_BACK_CELLS = 1 << 14  # at a time, for each output's last value


class Constants(NamedTuple):
    by_name: dict[str, Constant]
    names: AxisNames = UNNAMED  # of their outputs

    def take(self, outputs: Sequence[int] | Integers) -> "Constants":
        return Constants(
            {
                name: Constant(high[:, outputs], None if low is None else low[:, outputs])
                for name, (high, low) in self.by_name.items()
            }
        )

    def arranged_for(self, names: AxisNames, n_outputs: int) -> "Constants":
        """With one output for each of the truth's, in that order."""
        arranged = self
        if order := order_by_name(self.names.outputs, names.outputs, "y_train"):
            arranged = self.take(order)
        elif names.grid and self.names.grid:
            places = names.grid.places_in(self.names.grid, "y_train")
            arranged = self if places is None else self.take(places)
        if (found := arranged.by_name["mean"].high.shape[1]) != n_outputs:
            raise ValueError(f"y_train has {found} output(s), not {n_outputs}.")
        return arranged


class Baselines(NamedTuple):
    names: list[str]
    scores: dict[str, Floats]  # each is one group by baselines by outputs


class _LastValues(NamedTuple):
    values: Floats | None  # NaN for an output that has none; None if the rows have no one order
    names: AxisNames


def training_constants(y_train: ArrayLike | Source, omit: bool, axis: Axis = None) -> Constants:
    """The mean, the median and, if one axis is reduced, the last value of each output."""
    source = y_train
    if not isinstance(source, Source):
        binding = Binding([Bound("y_train", "y_train")], [{}], omit=omit, any_shape=True, axis=axis)
        source = open_columns(binding, {"y_train": y_train}).with_whole_outputs()
    if tiling := source.tiling:
        parts = run(source, by_tile(_find_constants(tiling.access) for _ in tiling.outputs))
        by_name = {n: _join(tiling, [own.by_name[n] for own in parts]) for n in parts[0].by_name}
        constants = Constants(by_name, tiling.names)
    else:
        constants = run(source, _find_constants(source.access))
    if np.isnan(constants.by_name["mean"].high).all():
        raise ValueError("y_train holds no value to build a baseline from.")
    return constants


def _find_constants(access: Access) -> Reducer[Constants]:
    centres = both(truth_mean(), truth_quantile(0.5, access))
    last, (mean, median) = yield from both(read(_last_values, _later_values), centres)
    by_name = {"mean": mean, "median": Constant(median.midpoints()[:, 0, :, 0])}
    if last.values is not None:
        by_name["last"] = Constant(last.values[None])
    return Constants(by_name, last.names)


def _join(tiling: Tiling, parts: Sequence[Constant]) -> Constant:
    lows = [np.zeros_like(high) if low is None else low for high, low in parts]
    return Constant(join_outputs(tiling, [own.high for own in parts]), join_outputs(tiling, lows))


def score_baselines(
    request: Request, access: Access, constants: Constants | None
) -> Reducer[Baselines]:
    """By every metric, on the models' rows. The default is the mean of the truth."""
    if constants is None:
        constants = Constants({"mean": (yield from applied_to(ungrouped, truth_mean()))})
    measure = request.measure(access, lenient=True)
    summary, overall, _ = yield from applied_to(partial(_predict, constants), measure)
    mean = constants.arranged_for(summary.names, summary.n_outputs).by_name["mean"]
    is_unknown = np.isnan(mean.high)  # for an output that y_train has no value of
    scores = {n: np.where(is_unknown, np.nan, own) for n, own in request.scores(overall).items()}
    return Baselines(list(constants.by_name), scores)


def _predict(constants: Constants, batch: Batch) -> Batch:
    arranged = constants.arranged_for(batch.names, batch.n_outputs)
    return predict_constants(list(arranged.by_name.values()), ungrouped(batch))


def _last_values(batch: Batch) -> _LastValues:
    if batch.layout and len(batch.layout.reduced) != 1:
        return _LastValues(None, batch.names)
    last = np.full(batch.n_outputs, np.nan)
    n_rows = max(_LOOK_BACK_CELLS // batch.n_outputs, 1)
    for stop in range(batch.n_rows, 0, -n_rows):
        backwards = batch.truth.column.read(max(stop - n_rows, 0), stop)[:, ::-1]
        found = backwards[np.arange(len(last)), np.isnan(backwards).argmin(axis=1)]
        last = np.where(np.isnan(last), found, last)
        if not np.isnan(last).any():
            break
    return _LastValues(last, batch.names)


def _later_values(earlier: _LastValues, later: _LastValues) -> _LastValues:
    if earlier.values is None or later.values is None:
        return earlier
    return later._replace(values=np.where(np.isnan(later.values), earlier.values, later.values))
