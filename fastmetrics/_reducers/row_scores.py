"""Adding up scores of single rows, by group and by weight, with the ordinary sweep."""

from dataclasses import replace

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.columns import constant_column, slice_rows
from fastmetrics._data.inputs import Input
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.statistics import MEAN_RESIDUAL
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Floats

_SUM = Plan([MEAN_RESIDUAL])


def sum_by_group(scores: Floats, batch: Batch, start: int) -> Floats:
    """The weighted sum in each group of finite scores, which are of the rows from `start` on."""
    stop = start + len(scores)
    zero = Input(constant_column(np.zeros(1), len(scores)), "zero")
    block = Batch.of_pair(Input(kernels.Column([[scores]]), "a score"), zero)
    block.omit = batch.omit
    if batch.weights:
        block.weights = batch.weights._replace(column=slice_rows(batch.weights.column, start, stop))
    if batch.groups:
        block.groups = replace(batch.groups, codes=slice_rows(batch.groups.codes, start, stop))
    if batch.skip is not None:
        block.skip = batch.skip[start:stop]
    (sums,) = totals(_SUM, block)
    return np.asarray(sums[:, 0, 0])


def totals(plan: Plan, batch: Batch) -> list[Floats]:
    """For a plan of means, the weighted sums behind them: groups by models by outputs."""
    states, fields = plan.summarise(batch), plan.fields()
    with np.errstate(invalid="ignore"):  # an overflow shows when the sum is read
        return [states[..., fields[s.step.label()]].sum(axis=-1) for s in plan.statistics if s.step]
