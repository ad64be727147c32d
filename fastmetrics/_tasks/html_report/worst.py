"""One model's largest errors, with the rows' numbers and keys, from any source."""

from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._present.table import keyed_table
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._tasks.diagnose.worst import worst_rows

_N_ROWS = 5


class Miss(NamedTuple):
    row: int
    keys: dict[str, str]  # each key's label, as it prints
    actual: float
    predicted: float


class _Found(NamedTuple):
    n_rows: int
    misses: list[Miss]


def find_worst() -> Reducer[list[Miss]]:
    found = yield from read(_find_in_batch, _keep_worst)
    return found.misses


def _find_in_batch(batch: Batch) -> _Found:
    rows = worst_rows(batch, _N_ROWS) if batch.n_rows else np.zeros(0, np.int64)
    keys: list[dict[str, str]] = [{} for _ in rows]
    if batch.groups:
        slots = batch.groups.slots()[rows]
        labels = zip(batch.groups.names, batch.groups.labels, strict=True)
        header, *cells = keyed_table({name: key.take(slots) for name, key in labels}, {}).cells()
        keys = [dict(zip(header, own, strict=True)) for own in cells]
    actual, predicted = (own.values_at(rows)[0].tolist() for own in (batch.truth, *batch.points))
    return _Found(batch.n_rows, list(map(Miss, rows.tolist(), keys, actual, predicted)))


def _keep_worst(earlier: _Found, later: _Found) -> _Found:
    renumbered = [miss._replace(row=miss.row + earlier.n_rows) for miss in later.misses]
    misses = sorted(earlier.misses + renumbered, key=lambda m: -abs(m.actual - m.predicted))
    return _Found(earlier.n_rows + later.n_rows, misses[:_N_ROWS])
