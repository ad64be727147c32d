"""The largest misses, and the scores without them."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.adapters import adapter_for
from fastmetrics._data.batch import Batch
from fastmetrics._data.inputs import Input
from fastmetrics._data.keys import encode
from fastmetrics._data.labels import Labels
from fastmetrics._data.parameters import check_integer, omits_missing
from fastmetrics._engine.executor import applied_to, both, run
from fastmetrics._metrics.names import MetricsLike, make_request
from fastmetrics._present.result import Result
from fastmetrics._present.table import Table, keyed_table
from fastmetrics._reducers.moments import COUNT
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._reducers.summary import overall_statistics
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import ArrayLike, Floats, Integers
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
        data: A data frame, a mapping of arrays or a query, whose columns the others then name.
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
    request = make_request(metrics, kinds=arguments.kinds())
    source = arguments.open() if arguments.is_query else InMemory(arguments.read())
    counting = overall_statistics(COUNT, source.access)
    (n_counted,), worst = run(source, both(counting, _find_worst(k)))
    keys: dict[str, Labels | Integers] = {"index": worst.rows}
    labelled = data[y_true] if isinstance(data, Mapping) else y_true if data is None else data
    if (index := adapter_for(labelled).row_labels(labelled)) is not None:
        groups = encode(index[worst.rows], "label")
        keys["label"] = groups.labels[0].take(groups.slots())
    values = {"y_true": worst.y_true, "y_pred": worst.y_pred, "residual": worst.residuals}
    table = keyed_table(keys, values)
    if len(worst.rows) == n_counted:
        return WorstErrors(table, None)
    rest = applied_to(partial(_without, worst.rows), make_report(source, request))
    return WorstErrors(table, run(source, rest))


class _Worst(NamedTuple):
    """Largest error first, and the earlier row among equals."""

    rows: Integers  # among all rows of the source
    y_true: Floats
    y_pred: Floats
    residuals: Floats


def _find_worst(k: int) -> Reducer[_Worst]:
    return read(partial(_worst_of_batch, k), partial(_keep_worst, k))


def _worst_of_batch(k: int, batch: Batch) -> _Worst:
    rows = worst_rows(batch, min(k, batch.n_rows))
    (y, y_rest), (p, p_rest) = batch.truth.column.take(rows), batch.points[0].column.take(rows)
    residuals = (y - p) + (y_rest - p_rest)
    return _Worst(batch.first_row + rows, y[0], p[0], residuals[0])


def _keep_worst(k: int, earlier: _Worst, later: _Worst) -> _Worst:
    sizes = abs(np.append(earlier.residuals, later.residuals))
    kept = np.argsort(-sizes, kind="stable")[:k]
    return _Worst._make(np.append(*pair)[kept] for pair in zip(earlier, later, strict=True))


def _without(rows: Integers, batch: Batch) -> Batch:
    own_rows = rows - batch.first_row
    is_kept = np.ones(batch.n_rows, bool)
    is_kept[own_rows[(own_rows >= 0) & (own_rows < batch.n_rows)]] = False
    return replace(batch, weights=Input(kernels.Column([[is_kept]]), "sample_weight"))


def worst_rows(batch: Batch, k: int) -> Integers:
    """Largest error first, and the earlier row among equals."""
    rows = batch.rows()
    found = batch.run(
        lambda start, stop: kernels.largest_errors(rows, start, stop, k),
        lambda some, others: heapq.nlargest(k, some + others),
        batch.partitions(max(16_384 * k, 1 << 18)),
    )
    return np.array([-row for _, row in sorted(found, reverse=True)], np.int64)
