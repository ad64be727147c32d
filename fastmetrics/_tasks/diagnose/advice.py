"""Advice that is possible on the data at hand, and that rewards the right model."""

import math
from typing import NamedTuple

import numpy as np

from fastmetrics._reducers.sampling import Sample
from fastmetrics._tasks.diagnose.estimate import Certainty
from fastmetrics._tasks.diagnose.evidence import Evidence
from fastmetrics._tasks.diagnose.finding import Finding

_SPARSE = 0.2  # the share of targets that are zero
_SKEWED = 0.15  # the distance from the median target to the mean, in mean absolute deviations


class Scores(NamedTuple):
    """Which metrics to suggest. Each is defined on every row, and best for a right model."""

    general: str
    robust: str | None = None  # less swayed by the largest errors
    relative: str | None = None  # allows for errors that grow with the prediction


def suitable_scores(evidence: Evidence, quantile: float | None) -> Scores:
    if quantile is not None:
        return Scores(f"pinball({quantile:g})")
    if are_probabilities(evidence.sample):
        return Scores("MSE, which is the Brier score here")
    deviance = _suitable_deviance(evidence)
    if _mean_is_median(evidence):
        return Scores("WAPE or MAE", robust="MAE", relative=deviance)
    return Scores(f"RMSE or {deviance}" if deviance else "RMSE", relative=deviance)


def _suitable_deviance(evidence: Evidence) -> str | None:
    totals, sample = evidence
    if totals.lowest_truth < 0 or totals.lowest_prediction <= 0:
        return None
    if totals.lowest_truth > 0:
        return "gamma deviance"
    are_counts = (sample.y_true == np.rint(sample.y_true)).all()
    return "Poisson deviance" if are_counts else "Tweedie deviance"


def _mean_is_median(evidence: Evidence) -> bool:
    """Absolute errors reward the median, so they suit a model of the mean only if the two agree."""
    totals, sample = evidence
    if is_sparse(sample) or not (totals.share_above < 0.55 and totals.share_at_least > 0.45):
        return False
    offsets = sample.y_true - np.median(sample.y_true)
    return bool(abs(offsets.mean()) <= _SKEWED * np.abs(offsets).mean())


def is_sparse(sample: Sample) -> bool:
    return bool(np.mean(sample.y_true == 0) > _SPARSE)


def are_probabilities(sample: Sample) -> bool:
    is_binary = ((sample.y_true == 0) | (sample.y_true == 1)).all()
    return bool(is_binary and sample.y_pred.min() >= 0 and sample.y_pred.max() <= 1)


def with_certainty(finding: Finding, certainty: Certainty) -> Finding:
    if certainty is Certainty.CERTAIN:
        return finding
    return Finding(
        f"possible_{finding.kind}",
        finding.size,
        "Neighbouring rows have such similar errors that the following may be chance, so check it "
        f"on a longer period. {finding.message}",
    )


def slope_finding(slope: float, intercept: float, subject: str) -> Finding:
    if slope < 0:
        fault = "Predictions point the wrong way"
    else:
        fault = f"Predictions vary too {'little' if slope > 1 else 'much'}"
    # Enough digits to tell the slope from 1.
    digits = max(3, 2 - math.floor(math.log10(abs(slope - 1) or 1)))
    line = f"{slope:.{digits}g} * prediction {'-' if intercept < 0 else '+'} {abs(intercept):.4g}"
    return Finding(
        "slope",
        slope,
        f"{fault}: {subject} changes by {slope:.{digits}g} for each unit that they rise. "
        f"Recalibrate them on held-out rows; on these rows the best line is {line}.",
    )


def curvature_finding(size: float) -> Finding:
    return Finding(
        "curvature",
        size,
        f"The residuals bend with the prediction, by {size:.2g} of their standard deviation. The "
        "model misses a non-linear effect: add such terms, or recalibrate it with a curve.",
    )
