"""Sums that are kept while a file is parsed, to notice a summary row that nothing else betrays.

A mean, a standard deviation or a total of mixed signs looks like any other value. Only the sums of
all rows show what it is, and keeping them spares other files a second reading.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Floats
from fastmetrics._sources.files.text.last_rows import MAX_LAST_ROWS

_MAX_DECIMALS = 9
_MAX_CHANCE = 0.02  # that a row of data matches


class SliceSums(NamedTuple):
    moments: Floats  # the count, sum and sum of squares, by columns
    last_rows: Floats  # columns by rows; NaN where missing

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, columns: Iterable[Any]) -> "SliceSums":
        """From Arrow columns."""
        moments, last_rows = [], []
        for column in columns:
            values = with_zeros_for_missing(column)
            moments.append(
                [len(values) - column.null_count, values.sum(), np.einsum("i,i", values, values)]
            )
            last_rows.append(column.slice(max(len(column) - MAX_LAST_ROWS, 0)).to_pylist())
        return cls(np.array(moments, np.float64).T, np.array(last_rows, np.float64))


@np.errstate(all="ignore")
def may_end_in_summary(slices: list[SliceSums]) -> bool:
    """Whether one of the last rows is close to the total, mean or deviation of those above it."""
    rows = np.hstack([own.last_rows for own in slices[-MAX_LAST_ROWS:]])[:, -MAX_LAST_ROWS:]
    of_rows = np.nan_to_num([~np.isnan(rows), rows, rows * rows])
    from_each_row = of_rows[..., ::-1].cumsum(axis=-1)[..., ::-1]
    n, totals, squares = np.sum([own.moments for own in slices], axis=0)[..., None] - from_each_row
    deviations = np.sqrt((squares / n - np.square(totals / n)).clip(0))
    places = np.full(rows.shape, 10.0**-_MAX_DECIMALS)
    for decimals in reversed(range(_MAX_DECIMALS)):
        places[rows.round(decimals) == rows] = 10.0**-decimals
    places = np.maximum(places, 1e-9 * abs(rows))
    for statistic, tolerance in (
        (totals, places * np.where(places < 1, 1 + np.sqrt(n), 1)),
        (totals / n, places),
        (deviations, places),
        (deviations * np.sqrt(n / (n - 1)), places),
    ):
        matches = np.isnan(rows) | (abs(rows - statistic) <= tolerance)
        chances = np.where(np.isnan(rows), 1, np.fmin(places / deviations, 1)).prod(axis=0)
        if (matches.all(axis=0) & (chances < _MAX_CHANCE)).any():
            return True
    return False


def with_zeros_for_missing(column: Any) -> Floats:
    """Arrow's parsers leave zeros under nulls. `to_numpy` would import pandas."""
    chunks = [
        np.frombuffer(chunk.buffers()[1], str(chunk.type), len(chunk))
        for chunk in column.chunks
        if len(chunk)
    ]
    values = np.concatenate([np.zeros(0), *chunks])
    values[np.isnan(values)] = 0
    return values
