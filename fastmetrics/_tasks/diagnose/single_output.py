"""Opening the arguments of a call that looks at one column of truth and one of predictions."""

from functools import partial

from fastmetrics._data.batch import Batch, Source
from fastmetrics._data.parameters import omits_missing
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.arguments import open_arguments


def open_pair(
    function: str,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    data: object,
    nan_policy: str,
    sample_weight: ArrayLike = None,
) -> Source:
    omit = omits_missing(function, nan_policy)
    source = open_arguments(y_true, y_pred, sample_weight, None, data, omit)
    return source.map(partial(_require_single_output, function))


def _require_single_output(function: str, batch: Batch) -> Batch:
    if batch.y_pred.n_outputs > 1:
        raise ValueError(f"Multioutput not supported in {function}. Score each column by itself.")
    return batch
