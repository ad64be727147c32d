"""The data behind a scatter plot of any number of rows, in a bounded size."""

import operator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.roles import Role
from fastmetrics._engine.baselines import Constant, predict_constants
from fastmetrics._engine.executor import both
from fastmetrics._reducers.moments import COUNT
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._reducers.sampling import take_sample
from fastmetrics._reducers.statistics import Variable
from fastmetrics._reducers.summary import overall_statistics
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Floats, Integers
from fastmetrics._sources.source import Access
from fastmetrics._tasks.diagnose.worst import worst_rows

MAX_POINTS = 5000
GRID = (100, 150)  # cells up and across
_SAMPLE = 1 << 15
_EXTREME_ROWS = 100

Range = tuple[float, float]


class Cloud(NamedTuple):
    """Rows as (prediction, truth). `marked` holds all of them if few, else the extremes."""

    n_rows: int  # an estimate, if it is dense
    sample: Floats
    marked: Floats

    @property
    def is_dense(self) -> bool:
        return self.n_rows > MAX_POINTS


def require_rereadable(function: str, access: Access) -> None:
    if not access.rereadable:
        raise ValueError(
            f"{function} reads its rows several times, which a stream does not allow. "
            "Read it into a table, or save it to a file, first."
        )


def read_cloud(access: Access) -> Reducer[Cloud]:
    counting = overall_statistics(COUNT, access)
    if not access.in_memory:
        (y, p, _, _), counted = yield from both(take_sample(_SAMPLE), counting)
        n_rows = int(*counted)
    else:
        y, p, _, n_rows = yield from take_sample(_SAMPLE)
        if n_rows <= 8 * _SAMPLE:  # for more, the density's own pass counts and checks the rows
            n_rows = int(*(yield from counting))
    centre = float(np.median(p)) if len(p) else 0.0
    k = n_rows if n_rows <= MAX_POINTS else _EXTREME_ROWS
    by_error, by_prediction = yield from read(
        partial(_extreme_rows, k, centre), partial(_keep_extremes, k, centre)
    )
    if k == n_rows:
        return Cloud(n_rows, by_error, by_error)
    marked = np.unique(np.concatenate([by_error, by_prediction[:, :20]], axis=1), axis=1)
    marked = marked[:, np.isfinite(marked).all(axis=0)]
    return Cloud(n_rows, np.array([p, y]) if len(p) else marked, marked)


def _extreme_rows(k: int, centre: float, batch: Batch) -> tuple[Floats, Floats]:
    (point,) = batch.points

    def points(rows: Integers) -> Floats:
        return np.concatenate([point.values_at(rows), batch.truth.values_at(rows)])

    swapped = replace(batch, truth=point, models=({Role.POINT: batch.truth},))
    from_centre = predict_constants([Constant(np.array([[centre]]))], swapped)
    far_predictions = worst_rows(from_centre, k)
    return points(worst_rows(batch, k)), points(far_predictions)


def _keep_extremes(
    k: int, centre: float, some: tuple[Floats, Floats], others: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    a, b = (np.concatenate(pair, axis=1) for pair in zip(some, others, strict=True))
    return a[:, np.argsort(-abs(a[1] - a[0]))[:k]], b[:, np.argsort(-abs(b[0] - centre))[:k]]


def usual_range(sample: Floats, extremes: Floats) -> Range:
    """From the least to the greatest value that is not far outside the bulk of the sample."""
    ordered, values = np.sort(sample), np.concatenate([sample, extremes])
    for share in (10, 100):
        trim = max(len(ordered) // share, int(len(ordered) >= 5))
        low, high = ordered[trim], ordered[-1 - trim]
        if low < high:
            low, high = _span(values, low, high, 3)
            # A long tail that halves the picture at worst is better drawn than cut.
            return _span(values, low, high, 0.5)
    return float(values.min()), float(values.max())


def _span(values: Floats, low: float, high: float, reach: float) -> Range:
    margin = reach * (high - low)
    values = values[(values >= low - margin) & (values <= high + margin)]
    return float(values.min()), float(values.max())


def padded(ranges: list[Range]) -> Range:
    """One axis range that holds all of these, with a margin."""
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    margin = max((high - low) / 16, abs(high) * 1e-12) if high > low else abs(high) / 10 or 1.0
    return low - margin, high + margin


def density(vertical: Variable, across: Range, up: Range) -> Reducer[Integers]:
    """Rows in each cell of the GRID. Those outside the ranges count in the nearest cell."""
    return read(partial(_count_cells, vertical, (*across, *up)), operator.iadd)


def _count_cells(vertical: Variable, window: tuple[float, ...], batch: Batch) -> Integers:
    rows = batch.rows()

    def count(start: int, stop: int) -> Integers | None:
        counts = np.zeros(GRID, np.int64)
        valid = kernels.add_density(rows, start, stop, vertical, window, counts)
        return counts if valid else None

    return batch.run(count, operator.iadd)


def trend(x: Floats, y: Floats) -> Floats:
    """In bins of equal size along x: its median, and the 10th, 50th and 90th percentile of y."""
    n_bins = min(max(len(x) // 40, 2), 24) if len(x) >= 8 else 0
    bins = np.array_split(np.argsort(x), n_bins) if n_bins else []
    rows = [[np.median(x[rows]), *np.quantile(y[rows], [0.1, 0.5, 0.9])] for rows in bins]
    return np.array(rows).reshape(-1, 4).T
