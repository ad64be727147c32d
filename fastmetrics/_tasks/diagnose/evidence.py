"""All that findings need from the rows: totals and a sample, which one pass collects."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from fastmetrics._data.batch import Batch, Source
from fastmetrics._engine import catalogue, statistics
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.sampling import Sample, merge_samples, sample_batch
from fastmetrics._engine.statistics import Term, Variable
from fastmetrics._engine.summary import RunningSummary, summarise
from fastmetrics._tasks.evaluate.report import check_has_rows

SAMPLE_SIZE = 1 << 16  # enough to measure any shape that is large enough to matter

_STATISTICS = {
    "n_rows": statistics.N_ROWS,
    "total_weight": statistics.TOTAL_WEIGHT,
    "mean_truth": statistics.centre(Variable.TRUTH),
    "mean_truth_size": statistics.mean(Term.TRUTH_SIZE),
    "mean_residual": statistics.MEAN_RESIDUAL,
    "mae": catalogue.ABSOLUTE,
    "mse": catalogue.SQUARED,
    "truth_variance": catalogue.TRUTH_VARIANCE,
    "prediction_variance": catalogue.PREDICTION_VARIANCE,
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


def collect_evidence(source: Source) -> Evidence:
    running, sample = source.fold(_read_batch, _merge)
    summary = running.total()
    check_has_rows(summary)
    values = PLAN.read_in_range(summary.states).ravel().tolist()
    return Evidence(Totals(**dict(zip(_STATISTICS, values, strict=True))), sample)


def _read_batch(batch: Batch) -> tuple[RunningSummary, Sample]:
    summary = summarise(batch, PLAN, with_histograms=False)
    return RunningSummary(summary), sample_batch(SAMPLE_SIZE, batch)


def _merge(
    first: tuple[RunningSummary, Sample], second: tuple[RunningSummary, Sample]
) -> tuple[RunningSummary, Sample]:
    (summary, sample), (next_summary, next_sample) = first, second
    return summary.merge(next_summary), merge_samples(SAMPLE_SIZE, sample, next_sample)
