"""Adding up scores of single rows, by group and by weight, with the ordinary sweep."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.columns import constant_column
from fastmetrics._data.inputs import Input
from fastmetrics._data.roles import Role
from fastmetrics._reducers.statistics import Reduction, Term
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Floats

# Each score is swept as a prediction of a truth that is 0.
_SUM_OF_RESIDUALS = kernels.Plan([(Reduction.SUM.name, Term.SIGNED, 0.0)], (), ())
_COUNT_OF_MISSES = kernels.Plan([(Reduction.SUM.name, Term.MISSED_ZERO, 0.0)], (), ())


def sum_scores(scores: Sequence[Floats], block: Batch) -> Floats:
    """Weighted, as groups by scores by outputs.

    Each of the scores is outputs by rows. It is finite, and 0 in the rows that do not count.
    """
    return 0 - _sweep(_SUM_OF_RESIDUALS, scores, block)


def count_flags(flags: Sequence[Floats], block: Batch) -> Floats:
    """`sum_scores` without the weights, for scores that are 0 or 1."""
    if not any(own.any() for own in flags):  # as is usual, since they flag faults
        return np.zeros((block.n_groups, len(flags), block.n_outputs))
    return _sweep(_COUNT_OF_MISSES, flags, block)


def _sweep(plan: kernels.Plan, scores: Sequence[Floats], block: Batch) -> Floats:
    n_outputs, n_rows = scores[0].shape
    rows = replace(
        block,
        truth=Input(constant_column(np.zeros(1), n_rows), "zero"),
        models=tuple({Role.POINT: Input(kernels.Column([[own.T]]), "a score")} for own in scores),
        omit=block.omit and block.weights is not None,  # only a weight can still be missing
        skip=None,
        gaps=None,
    )
    states = plan.summarise(rows.rows())
    if isinstance(states, tuple):
        rows.refuse(*states)
    high = plan.offsets[0]  # A sum is held in two doubles.
    with np.errstate(invalid="ignore"):  # an overflow shows when the sum is read
        sums: Floats = states[..., high] + states[..., high + 1]
    return sums.reshape(len(states), len(scores), n_outputs)
