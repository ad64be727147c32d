"""Faults of a model of the mean, whose residuals should average zero at every prediction."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from fastmetrics._reducers.sampling import Sample
from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.diagnose.advice import (
    are_probabilities,
    curvature_finding,
    slope_finding,
    with_certainty,
)
from fastmetrics._tasks.diagnose.dependence import variance_inflation
from fastmetrics._tasks.diagnose.estimate import (
    LARGE,
    Certainty,
    Estimate,
    degrees_of_freedom,
    dot,
    effective_count,
)
from fastmetrics._tasks.diagnose.evidence import Evidence, Totals
from fastmetrics._tasks.diagnose.finding import Finding
from fastmetrics._tasks.diagnose.trend import LEVEL, SLOPE, Design, Response, Trend

# A fault matters if mending it would move the predictions by either of two amounts: a share of the
# residuals' standard deviation, or a share of the mean target. The second serves noisy targets such
# as insurance claims, where half the right premium is a tiny part of one standard deviation.
_LINE_IN_DEVIATIONS, _LINE_IN_MEANS = 0.15, 0.05
_BEND_IN_DEVIATIONS, _BEND_IN_MEANS = 0.25, 0.1
_NEGLIGIBLE = 1e-3  # a bend in RMSEs. Rounding to float32 leaves such bends in an exact offset.
_WORSE_THAN_MEAN = 1.02  # MSE over the variance of the target
_UNRELATED = 0.1  # a correlation of truth and prediction


def find_mean_faults(evidence: Evidence, design: Design) -> Iterator[Finding]:
    totals, sample = evidence
    response = Response(
        (sample.y_true - sample.y_pred) / totals.rmse,  # so that no power of it overflows
        _least_variance(evidence),
    )
    trend = _allow_for_unseen_events(design.fit(response), evidence, design)
    bias = _judge_bias(evidence, design, response, trend)
    slope = _judge_slope(totals, design, response, trend)

    # MSE - var(y) = bias² + (1 - 2 slope) var(p), so one of those two faults is always the cause.
    is_worse = Certainty.CERTAIN in (bias, slope) and (
        totals.mse > _WORSE_THAN_MEAN * totals.truth_variance > 0
    )
    if is_worse:
        yield _worse_than_mean_finding(totals)
    if bias:
        yield with_certainty(_bias_finding(totals), bias)
    # Rescaling cannot mend predictions that have nothing to do with the truth.
    if slope and not (is_worse and _are_unrelated(totals)):
        yield with_certainty(_slope_finding(totals), slope)
    if _has_curvature(evidence, design, trend):
        noise = max(trend.noise, totals.resolution / totals.rmse)
        yield curvature_finding(trend.bend / noise)


def _least_variance(evidence: Evidence) -> Floats | None:
    """A whole number whose mean has the fraction f has a variance of at least f (1 - f).

    This is what keeps a lucky run of a rare or nearly certain event from looking like a fault.
    The result is in MSEs, or None if the targets are not whole numbers.
    """
    totals, sample = evidence
    if (sample.y_true != np.rint(sample.y_true)).any():
        return None
    fractions = sample.y_pred - np.floor(sample.y_pred)
    return fractions * (1 - fractions) / totals.mse


def _allow_for_unseen_events(trend: Trend, evidence: Evidence, design: Design) -> Trend:
    """A sample of amounts may lack its rare, large ones, and then looks both low and calm.

    So only the targets that are not zero count as degrees of freedom. And where the targets fall
    short of the predictions, their noise is taken to be wider than it looks.
    """
    totals, sample = evidence
    if not _has_events_of_unknown_size(sample):
        return trend
    n_events = effective_count(design.weights * np.abs(sample.y_true))
    widening = max(_logarithmic_widening(totals), 1.0)
    level, slope, *bends = (
        term.widened(widening, max_df=n_events) for term in (trend.level, trend.slope, *trend.bends)
    )
    return trend._replace(level=level, slope=slope, bends=bends)


def _logarithmic_widening(totals: Totals) -> float:
    """The factor on a standard error that makes a test of totals one of their logarithms.

    A sum of amounts is skewed, and its logarithm is much nearer to Gaussian.
    """
    ratio = _ratio_of_totals(totals)
    if ratio is None or ratio == 1:
        return 1.0
    return (ratio - 1) / math.log(ratio)


def _has_events_of_unknown_size(sample: Sample) -> bool:
    if are_probabilities(sample):
        return False
    # Without any event, predictions of both signs cannot be the expected size of one.
    return bool(sample.y_true.any() or not sample.y_pred.min() < 0 < sample.y_pred.max())


def _is_amount(totals: Totals) -> bool:
    """Whether the targets have nearly all their size on one side of zero, as claims or sales do."""
    return abs(totals.mean_truth) >= 0.8 * totals.mean_truth_size > 0


def _least_shift_that_matters(totals: Totals) -> float:
    shift = _LINE_IN_DEVIATIONS * math.sqrt(totals.residual_variance)
    if _is_amount(totals):
        return min(shift, _LINE_IN_MEANS * abs(totals.mean_truth))
    return shift


def _judge_bias(
    evidence: Evidence, design: Design, response: Response, trend: Trend
) -> Certainty | None:
    """The damped sample sees past a few huge rows, and the totals see every rare event."""
    totals = evidence.totals
    least = _least_shift_that_matters(totals)
    if abs(totals.mean_residual) <= least:
        return None
    is_large = abs(totals.mean_residual) > LARGE * least
    outlasts_memory = partial(design.outlasts_memory, LEVEL, trend.level.value, response.values)
    in_sample = None
    if trend.level.value * totals.mean_residual > 0:
        in_sample = trend.level.judge(is_large=is_large, outlasts_memory=outlasts_memory)
    if in_sample is Certainty.CERTAIN or not _sample_represents_weights(evidence):
        return in_sample
    of_all_rows = _mean_residual(evidence, response, dependent=False)
    if trend.has_dependent_rows:
        with_allowance = _mean_residual(evidence, response, dependent=True)
        of_all_rows = with_allowance._replace(if_independent=of_all_rows)
    return of_all_rows.judge(is_large=is_large, outlasts_memory=outlasts_memory) or in_sample


def _sample_represents_weights(evidence: Evidence) -> bool:
    """If a few rows hold much of the weight, a sample cannot tell how sure the totals are."""
    totals, sample = evidence
    n_sampled = len(sample.weights)
    if n_sampled == totals.n_rows:
        return True
    mean_weight = totals.total_weight / totals.n_rows
    has_usual_mean = math.isclose(sample.weights.mean(), mean_weight, rel_tol=0.05)
    return has_usual_mean and effective_count(sample.weights) > n_sampled / 10


def _mean_residual(evidence: Evidence, response: Response, dependent: bool) -> Estimate:
    """Of all rows, in RMSEs. The sample tells how many independent, equal rows they are worth."""
    totals, sample = evidence
    weights = sample.weights / sample.weights.max()
    centred = response.values - np.average(response.values, weights=weights)
    influences = weights * centred
    n_effective = effective_count(weights)
    # Heavy rows count for still less if they are also the noisy ones.
    if total := dot(influences, influences):
        n_noisy = weights.sum() * dot(influences, centred) / total
        n_effective = min(n_effective, n_noisy)

    # The sample cannot see a dependence between the rows that it skips. So if it shows any, the
    # skipped rows are taken to add nothing.
    inflation = variance_inflation(influences, n_fitted=1) if dependent else 1.0
    rows_per_sampled_row = 1.0 if dependent else totals.n_rows / len(weights)
    n_effective *= rows_per_sampled_row / inflation
    df = degrees_of_freedom(influences**2, inflation, n_fitted=1) * rows_per_sampled_row
    if _has_events_of_unknown_size(sample):
        truth_rms = math.hypot(totals.mean_truth, math.sqrt(totals.truth_variance))
        event_share = (totals.mean_truth_size / truth_rms) ** 2 if truth_rms else 0.0
        df = min(df, n_effective * event_share)

    variance = totals.residual_variance / totals.mse
    if response.least_variance is not None:
        variance = max(variance, float(np.mean(response.least_variance)))
    standard_error = math.sqrt(variance / n_effective) * _logarithmic_widening(totals)
    return Estimate(totals.mean_residual / totals.rmse, standard_error, df)


def _ratio_of_totals(totals: Totals) -> float | None:
    """Predictions over targets, if both are amounts of one sign."""
    if not _is_amount(totals):
        return None
    ratio = 1 - totals.mean_residual / totals.mean_truth
    return ratio if ratio > 0 else None


def _slope(totals: Totals) -> float:
    return totals.covariance / totals.prediction_variance


def _judge_slope(
    totals: Totals, design: Design, response: Response, trend: Trend
) -> Certainty | None:
    if totals.prediction_variance == 0:
        return None
    excess = _slope(totals) - 1
    shift = abs(excess) * math.sqrt(totals.prediction_variance)
    least = _least_shift_that_matters(totals)
    matters = shift > least and abs(excess) > 1e-6  # more than rounding to float32 explains
    if not matters or excess * trend.slope.value <= 0:
        return None
    outlasts_memory = partial(design.outlasts_memory, SLOPE, trend.slope.value, response.values)
    return trend.slope.judge(is_large=shift > LARGE * least, outlasts_memory=outlasts_memory)


def _are_unrelated(totals: Totals) -> bool:
    spreads = math.sqrt(totals.truth_variance) * math.sqrt(totals.prediction_variance)
    return abs(totals.covariance) < spreads * max(_UNRELATED, 3 / math.sqrt(totals.n_rows))


def _has_curvature(evidence: Evidence, design: Design, trend: Trend) -> bool:
    totals, sample = evidence
    least = _BEND_IN_DEVIATIONS * trend.noise * totals.rmse
    if _is_amount(totals):
        least = min(least, _BEND_IN_MEANS * abs(dot(design.weights, sample.y_true)))
    matters = trend.bend * totals.rmse > max(least, totals.resolution, _NEGLIGIBLE * totals.rmse)
    return matters and any(term.is_beyond_chance for term in trend.bends)


def _worse_than_mean_finding(totals: Totals) -> Finding:
    ratio = totals.mse / totals.truth_variance
    return Finding(
        "worse_than_mean",
        ratio,
        f"The MSE is {ratio:.3g} times that of always predicting the mean. Check that rows are "
        "aligned and in the same units, then look for overfitting or drift.",
    )


def _bias_finding(totals: Totals) -> Finding:
    bias = -totals.mean_residual
    share_of_mse = (bias / totals.rmse) ** 2
    ratio = _ratio_of_totals(totals)
    if ratio and ratio >= 2:
        extent = f"so they add up to {ratio:.3g} times the targets' total"
    elif ratio and abs(ratio - 1) > _LINE_IN_MEANS:
        extent = f"so they add up to {ratio:.0%} of the targets' total"
    else:
        extent = f"which is {share_of_mse:.0%} of the MSE"
    return Finding(
        "bias",
        bias,
        f"Predictions are too {'high' if bias > 0 else 'low'} by {abs(bias):.3g} on average, "
        f"{extent}. Correct their level, or look for drift since training or a transformed target.",
    )


def _slope_finding(totals: Totals) -> Finding:
    slope = _slope(totals)
    intercept = (1 - slope) * totals.mean_truth + slope * totals.mean_residual
    return slope_finding(slope, intercept, "the truth")
