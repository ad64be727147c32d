"""The largest misses, and the scores without them."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmetrics._data.adapters import adapter_for
from fastmetrics._data.batch import Batch
from fastmetrics._data.inputs import Input
from fastmetrics._data.keys import encode
from fastmetrics._data.labels import Labels
from fastmetrics._data.parameters import check_integer, omits_missing
from fastmetrics._engine.executor import run
from fastmetrics._metrics.names import MetricsLike, make_request
from fastmetrics._metrics.scoring import measure_source
from fastmetrics._present.result import Result
from fastmetrics._present.table import Table, keyed_table
from fastmetrics._reducers.moments import COUNT
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import ArrayLike, Integers
from fastmetrics._sources.arguments import Arguments, require_one_model
from fastmetrics._sources.source import InMemory
from fastmetrics._tasks.evaluate.evaluate import make_report
from fastmetrics._tasks.evaluate.report import Report


@dataclass(frozen=True, repr=False)
class WorstErrors(Result):
    """The rows with the largest errors, as `worst_errors` returns them.

    Attributes:
        rows: A `Table` of `index`, `y_true`, `y_pred` and `residual`, with the largest error first.
            `index` is the row's position. If the truth has a pandas index, `label` is the row's
            label in it.
        without: A `Report` on the other rows, or None if there are none.

    >>> fm.worst_errors([1, 2, 3, 4], [2, 2, 2, 8], k=1).without["max_error"]
    1.0
    """

    rows: Table
    without: Report | None

    def _most_detailed(self) -> Table:
        return self.rows

    def _sections(self) -> list[str | Table]:
        rest = ["Without these rows:", *self.without._sections()] if self.without else []
        return [self.rows, *rest]


def worst_errors(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    k: int = 10,
    *,
    data: Any = None,
    metrics: MetricsLike | None = None,
    nan_policy: str = "raise",
) -> WorstErrors:
    """Find the rows with the largest absolute errors, and score the other rows without them.

    Args:
        k: How many rows to find.
        data: A data frame or a mapping of arrays. `y_true` and `y_pred` then name its columns.
        metrics: The metrics for the other rows, as `evaluate` takes them.

    Returns:
        A `WorstErrors`.

    >>> fm.worst_errors([1, 2, 3, 4], [2, 2, 2, 8], k=2).rows
    index  y_true  y_pred  residual
    3           4       8        -4
    0           1       2        -1
    """
    k = check_integer("worst_errors", "k", k, 1)
    omit = omits_missing("worst_errors", nan_policy)
    arguments = require_one_model("worst_errors", Arguments(y_true, y_pred, data, omit=omit))
    request, batch = make_request(metrics, kinds=arguments.kinds()), arguments.read()
    n_rows = int(*measure_source(COUNT, InMemory(batch)))
    rows = worst_rows(batch, min(k, n_rows))
    (y, y_rest), (p, p_rest) = batch.truth.column.take(rows), batch.points[0].column.take(rows)
    residual = (y - p) + (y_rest - p_rest)
    keys: dict[str, Labels | Integers] = {"index": rows}
    labelled = data[y_true] if isinstance(data, Mapping) else y_true if data is None else data
    if (index := adapter_for(labelled).row_labels(labelled)) is not None:
        groups = encode(index[rows], "label")
        keys["label"] = groups.labels[0].take(groups.slots())
    table = keyed_table(keys, {"y_true": y[0], "y_pred": p[0], "residual": residual[0]})
    if len(rows) == n_rows:
        return WorstErrors(table, None)
    kept = np.ones(batch.n_rows, bool)
    kept[rows] = False
    rest = InMemory(replace(batch, weights=Input(kernels.Column([[kept]]), "sample_weight")))
    return WorstErrors(table, run(rest, make_report(rest, request)))


def worst_rows(batch: Batch, k: int) -> Integers:
    """Largest error first, and the earlier row among equals."""
    rows = batch.rows()
    found = batch.run(
        lambda start, stop: kernels.largest_errors(rows, start, stop, k),
        lambda some, others: heapq.nlargest(k, some + others),
        batch.partitions(max(16_384 * k, 1 << 18)),
    )
    return np.array([-row for _, row in sorted(found, reverse=True)], np.int64)
