"""Faults of a model of a quantile, which the same share of truths should exceed everywhere."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from fastmetrics._reducers.sampling import Sample
from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.diagnose.advice import curvature_finding, slope_finding, with_certainty
from fastmetrics._tasks.diagnose.estimate import LARGE, Certainty, Estimate, dot
from fastmetrics._tasks.diagnose.evidence import Evidence, Totals
from fastmetrics._tasks.diagnose.finding import Finding
from fastmetrics._tasks.diagnose.trend import LEVEL, SLOPE, Design, Response, Trend

# How far the share of truths above the prediction must stray to matter, relative to the smaller
# tail. For the 0.9 quantile it may lie between 8.5% and 11.5%.
_TOLERANCE = 0.15
_MAX_TOLERANCE = 0.05
_CLEARLY_WRONG_SLOPE = 0.1  # its distance from 1
_TIE = 1e-3  # in MAEs. A solver returns 1e-9 where it means a quantile of 0.


def find_quantile_faults(evidence: Evidence, design: Design, quantile: float) -> Iterator[Finding]:
    """Each fault is mended before the next is sought, or a wrong line would show as a bend too."""
    totals, sample = evidence
    tolerance = min(_TOLERANCE * min(quantile, 1 - quantile), _MAX_TOLERANCE)

    def fit_exceedances(residuals: Floats) -> Trend:
        return design.fit(_exceedances(residuals, quantile, _TIE * totals.mae))

    def may_be_fault(term: Estimate) -> bool:
        return term.is_beyond_chance_if_independent and abs(term.value) > tolerance

    def judge(term: Estimate, degree: int, size: float) -> Certainty | None:
        """Slow errors can stay on one side throughout, so only their sizes show the memory."""
        if not may_be_fault(term):
            return None
        of_sizes = design.fit(Response(residuals / totals.rmse))
        if of_sizes.has_dependent_rows:
            df = min(term.df, (of_sizes.level, of_sizes.slope)[degree].df)
            term = term._replace(df=df, if_independent=term.if_independent or term)
        outlasts_memory = partial(design.outlasts_memory, degree, size, residuals)
        return term.judge(
            is_large=abs(term.value) > LARGE * tolerance, outlasts_memory=outlasts_memory
        )

    def is_bent(trend: Trend) -> bool:
        return trend.bend > 2 * tolerance and any(term.is_beyond_chance for term in trend.bends)

    residuals = sample.y_true - sample.y_pred
    trend = fit_exceedances(residuals)
    shift = _weighted_quantile(residuals, sample.weights, quantile)
    certainty = judge(trend.level, LEVEL, shift)
    if certainty and shift * trend.level.value > 0:
        yield with_certainty(_bias_finding(totals, quantile, shift), certainty)
        trend = fit_exceedances(residuals - shift)
    if not (may_be_fault(trend.slope) or is_bent(trend)):
        return
    slope, intercept = _quantile_line(sample, quantile)
    about_line = fit_exceedances(sample.y_true - (intercept + slope * sample.y_pred))
    offsets = (sample.y_pred - dot(design.weights, sample.y_pred)) / totals.rmse
    correction = (slope - 1) * math.sqrt(dot(design.weights, offsets**2))
    certainty = judge(trend.slope, SLOPE, correction * totals.rmse)
    if not (certainty or is_bent(trend)):
        return
    if is_bent(trend) and not is_bent(about_line) and abs(slope - 1) > _CLEARLY_WRONG_SLOPE:
        certainty = Certainty.CERTAIN  # the line mends the bend
    if certainty:
        subject = f"the truth's {quantile:g} quantile"
        yield with_certainty(slope_finding(slope, intercept, subject), certainty)
    if is_bent(about_line):
        yield curvature_finding(about_line.bend / math.sqrt(quantile * (1 - quantile)))


def _exceedances(residuals: Floats, quantile: float, tie: float) -> Response:
    """Whether each truth is above its prediction, less the chance of that.

    The right quantile of a count often equals it, and such a row may count on either side.
    """
    half_ties = (np.abs(residuals) <= tie) / 2
    return Response(
        (residuals > tie) + half_ties - (1 - quantile),
        least_variance=quantile * (1 - quantile),
        leeway=half_ties,
    )


def _weighted_quantile(values: Floats, weights: Floats, quantile: float) -> float:
    return float(np.quantile(values, quantile, weights=weights, method="inverted_cdf"))


def _quantile_line(sample: Sample, quantile: float) -> tuple[float, float]:
    """The slope and intercept of the quantile regression of truth on prediction."""
    truth, predictions, weights = sample.y_true, sample.y_pred, sample.weights
    centred = predictions - np.average(predictions, weights=weights)
    typical_slope = float(np.abs(truth - truth.mean()).mean() / np.abs(centred).mean())
    # The pinball loss is convex in the slope. Bisecting the line's angle needs no bracket.
    low, high = -math.pi / 2, math.pi / 2
    for _ in range(24):
        angle = (low + high) / 2
        slope = typical_slope * math.tan(angle)
        residuals = truth - slope * predictions
        intercept = _weighted_quantile(residuals, weights, quantile)
        if (weights * centred * np.sign(residuals - intercept)).sum() > 0:
            low = angle
        else:
            high = angle
    return slope, intercept


def _bias_finding(totals: Totals, quantile: float, shift: float) -> Finding:
    if shift > 0:
        observed = f"too low: {totals.share_above:.1%} of the truths are above them"
        expected = 1 - quantile
    else:
        observed = f"too high: {1 - totals.share_at_least:.1%} of the truths are below them"
        expected = quantile
    return Finding(
        "bias",
        -shift,
        f"Predictions of the {quantile:g} quantile are {observed}, where {100 * expected:g}% "
        f"should be. Move them by {shift:+.3g}, or recalibrate them on held-out rows.",
    )
