"""All that findings need from the rows: totals and a sample, which one pass collects."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from fastmetrics._engine.executor import both
from fastmetrics._reducers import statistics
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._reducers.sampling import Sample, take_sample
from fastmetrics._reducers.statistics import Term, Variable
from fastmetrics._reducers.summary import summarise_rows

SAMPLE_SIZE = 1 << 16  # enough to measure any shape that is large enough to matter

_STATISTICS = {
    "n_rows": statistics.N_ROWS,
    "total_weight": statistics.TOTAL_WEIGHT,
    "mean_truth": statistics.centre(Variable.TRUTH),
    "mean_truth_size": statistics.mean(Term.TRUTH_SIZE),
    "mean_residual": statistics.MEAN_RESIDUAL,
    "mae": statistics.ABSOLUTE_ERROR,
    "mse": statistics.SQUARED_ERROR,
    "truth_variance": statistics.TRUTH_VARIANCE,
    "prediction_variance": statistics.PREDICTION_VARIANCE,
    "residual_variance": statistics.variance(Variable.RESIDUAL),
    "covariance": statistics.COVARIANCE,
    "lowest_truth": statistics.smallest(Variable.TRUTH),
    "lowest_prediction": statistics.smallest(Variable.PREDICTION),
    "share_above": statistics.mean(Term.TRUTH_ABOVE),
    "share_at_least": statistics.mean(Term.TRUTH_AT_LEAST),
}
PLAN = Plan(_STATISTICS.values())


@dataclass(frozen=True)
class Totals:
    """Weighted statistics of all rows. A residual is the truth minus the prediction."""

    n_rows: float
    total_weight: float
    mean_truth: float
    mean_truth_size: float
    mean_residual: float
    mae: float
    mse: float
    truth_variance: float
    prediction_variance: float
    residual_variance: float
    covariance: float  # of truth and prediction
    lowest_truth: float
    lowest_prediction: float
    share_above: float  # of truths that exceed their prediction
    share_at_least: float

    @property
    def rmse(self) -> float:
        return math.sqrt(self.mse)

    @property
    def resolution(self) -> float:
        """Residuals that differ by less than this may differ only by rounding."""
        return 1e-9 * self.rmse + 1e-15 * self.mean_truth_size


class Evidence(NamedTuple):
    totals: Totals
    sample: Sample  # in row order


def collect_evidence() -> Reducer[Evidence]:
    summary, sample = yield from both(summarise_rows(PLAN), take_sample(SAMPLE_SIZE))
    values = PLAN.read_in_range(summary.states).ravel().tolist()
    return Evidence(Totals(**dict(zip(_STATISTICS, values, strict=True))), sample)
