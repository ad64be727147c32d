"""The one baseline that needs no pass of its own: predicting the mean, for some metrics."""

from collections.abc import Sequence

import numpy as np

from fastmetrics._data.chunks import EXACT_INTEGERS
from fastmetrics._engine.baselines import TRUTH_MOMENTS
from fastmetrics._engine.definition import Need
from fastmetrics._engine.measured import Measured
from fastmetrics._reducers import statistics
from fastmetrics._reducers.statistics import (
    RESIDUAL_EXTREMES,
    TRUTH_EXTREMES,
    TRUTH_MEAN,
    TRUTH_MEAN_REST,
    TRUTH_VARIANCE,
    Statistic,
)
from fastmetrics._runtime.typing import Floats


def statistics_for_the_mean(needed: Sequence[Statistic]) -> list[Statistic]:
    """What `predicting_the_mean` needs beyond these."""
    if RESIDUAL_EXTREMES[0] in needed:
        return [*TRUTH_MOMENTS, *TRUTH_EXTREMES]
    return [TRUTH_VARIANCE] if statistics.SQUARED_ERROR in needed else []


def predicting_the_mean(measured: Measured) -> Measured:
    """Those statistics of always predicting the mean that follow from the truth's own."""
    known = {need: values[:, :1] for need, values in measured.values.items()}
    n_rows, n_missing = measured.n_rows[:, :1], measured.n_missing[:, :1]
    of_truth = (*TRUTH_MOMENTS, *TRUTH_EXTREMES, statistics.N_ROWS, statistics.TOTAL_WEIGHT)
    derived: dict[Need, Floats] = {need: known[need] for need in of_truth if need in known}
    for need in (statistics.MEAN_RESIDUAL, statistics.COVARIANCE, statistics.PREDICTION_VARIANCE):
        derived[need] = np.zeros(n_rows.shape)
    if TRUTH_VARIANCE in known:
        derived[statistics.SQUARED_ERROR] = known[TRUTH_VARIANCE]
        derived[statistics.RESIDUAL_VARIANCE] = known[TRUTH_VARIANCE]
    if TRUTH_MEAN in known:
        derived[statistics.PREDICTION_MEAN] = known[TRUTH_MEAN]
    if all(need in known for need in (*TRUTH_MOMENTS, *TRUTH_EXTREMES)):
        for residual, truth in zip(RESIDUAL_EXTREMES, TRUTH_EXTREMES, strict=True):
            if (abs(known[truth]) < EXACT_INTEGERS).all():  # larger integers are rounded
                derived[residual] = known[truth] - known[TRUTH_MEAN] - known[TRUTH_MEAN_REST]
    return measured._replace(values=derived, n_rows=n_rows, n_missing=n_missing, model_names=None)
