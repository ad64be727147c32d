"""From the units of some models to the intervals of their scores and differences."""

from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Array, Floats, Integers
from fastmetrics._tasks.compare.bootstrap import Groupings
from fastmetrics._tasks.compare.differences import (
    Tails,
    contrast,
    ends_of_size_difference,
    tails_of_scores,
)
from fastmetrics._tasks.compare.few_units import FEW_UNITS, tests_towards_zero
from fastmetrics._tasks.compare.intervals import (
    Jackknife,
    Resamples,
    bca,
    standard_errors,
    studentise,
)
from fastmetrics._tasks.compare.persistence import widening
from fastmetrics._tasks.compare.step_down import Tests, critical_values, single_step, step_down

MIN_UNITS = 3  # two units can only be resampled into themselves


class Estimates(NamedTuple):
    """The matrices are models by models, and hold the row's model against the column's."""

    low: Floats
    high: Floats
    diff_low: Floats
    diff_high: Floats
    p_value: Floats
    is_heavy_tailed: Array  # whether a tail leaves an end of the model's interval unbounded
    is_often_undefined: Array  # whether resamples without a score do

    @classmethod
    def unknown(cls, n_models: int) -> "Estimates":
        ends = np.full((2, n_models), np.nan)
        pairs = np.full((3, n_models, n_models), np.nan)
        return cls(*ends, *pairs, *np.zeros((2, n_models), bool))

    def placed(self, places: Integers, n_models: int) -> "Estimates":
        """With its models at these places among more, and with each pair both ways round."""
        below = np.tri(len(places), dtype=bool)
        mirrored = self._replace(
            diff_low=np.where(below, self.diff_low, -self.diff_high.T),
            diff_high=np.where(below, self.diff_high, -self.diff_low.T),
            p_value=np.where(below, self.p_value, self.p_value.T),
        )
        placed = self.unknown(n_models)
        for whole, part in zip(placed, mirrored, strict=True):
            whole[np.ix_(*[places] * part.ndim)] = part
        return placed


def estimate(
    scores: Floats,
    groupings: Groupings,
    *,
    by_size: bool,
    confidence: float,
    n_resamples: int,
    rng: "np.random.Generator",
) -> Estimates:
    """`scores` are finite, with the reference first. `by_size` compares their absolute values."""
    units = groupings.resampled
    if len(units) < MIN_UNITS:
        return Estimates.unknown(len(scores))
    jackknife, tails = Jackknife.of(scores, units.jackknife()), tails_of_scores(groupings)
    differences = contrast(scores, 1, jackknife, groupings, tails)
    statistics, errors = differences.statistics(), differences.errors
    signs = np.ones(errors.shape)
    if by_size:
        # Sizes are equal if either the difference or the sum is 0, so the less certain one decides.
        sums = contrast(scores, -1, jackknife, groupings, tails)
        sum_decides = sums.statistics() < statistics
        statistics = np.where(sum_decides, sums.statistics(), statistics)
        errors, signs = np.where(sum_decides, sums.errors, errors), np.where(sum_decides, -1.0, 1.0)

    # The reference comes first, and the model that differs most clearly comes last.
    order = np.argsort(statistics[:, 0], kind="stable")
    resamples = studentise(
        (
            (counts, (found - scores)[:, order])
            for counts, found in units.resample(n_resamples, rng)
        ),
        Jackknife(*(values[order] for values in jackknife)),
        _reordered(errors, order),
        _reordered(signs, order),
    )
    places = np.argsort(order)
    resamples = Resamples(resamples.deviations[places], resamples.sizes[places], resamples.largest)
    tests = _test_pairs(statistics, resamples, order, confidence)
    p_values, critical = tests
    diff_low, diff_high = differences.ends(critical)
    if by_size:
        diff_low, diff_high = ends_of_size_difference((diff_low, diff_high), sums.ends(critical))
    elif groupings.runs is not None and len(units) < FEW_UNITS:
        p_values, critical = tests_towards_zero(
            tests, differences, jackknife.influence, confidence, n_resamples
        )
        near_low, near_high = differences.ends(critical)
        diff_low = np.where(differences.values > 0, near_low, diff_low)
        diff_high = np.where(differences.values < 0, near_high, diff_high)
    for ends in (diff_low, diff_high):
        np.fill_diagonal(ends, 0)

    below, above = _reach_of_scores(resamples, jackknife, confidence)
    factors = np.ones(len(scores))
    if groupings.timeline is not None:
        factors = widening(groupings.timeline, standard_errors(*jackknife), len(units) - 1)
    for covariance in groupings.covariances:
        other_errors = np.sqrt(covariance.diagonal().clip(0))
        factors = np.fmax(factors, other_errors / standard_errors(*jackknife))
    low, high = _allow_for_tails(scores + below * factors, scores + above * factors, tails)
    is_heavy_tailed = tails.lower.is_unbounded | tails.upper.is_unbounded
    return Estimates(low, high, diff_low, diff_high, p_values, is_heavy_tailed, np.isinf(above))


def _reordered(below_diagonal: Floats, order: Array) -> Floats:
    symmetric = np.tril(below_diagonal) + np.tril(below_diagonal, -1).T
    return np.asarray(symmetric[np.ix_(order, order)])


def _test_pairs(statistics: Floats, resamples: Resamples, order: Array, confidence: float) -> Tests:
    """Differences from the reference step down. Any other pair is judged against all pairs."""
    is_defined = (~np.isnan(resamples.deviations)).astype(np.float64)
    n_undefined = is_defined.shape[1] - (is_defined @ is_defined.T).astype(np.int64)
    tests = single_step(statistics, resamples.largest[-1], n_undefined, confidence)
    stepped = step_down(
        statistics[order, 0], resamples.largest.T, n_undefined[order, 0], confidence
    )
    tests.p_values[order, 0], tests.critical_values[order, 0] = stepped
    return tests


def _reach_of_scores(resamples: Resamples, jackknife: Jackknife, confidence: float) -> Floats:
    """The ends of each score's interval less the score, as a row of lower and one of upper."""
    reaches = []
    for deviations, sizes, influence in zip(
        resamples.deviations, resamples.sizes, jackknife.influence, strict=True
    ):
        critical = critical_values(sizes, np.isnan(deviations).sum(), confidence)
        reaches.append(bca(deviations, influence, float(critical)))
    return np.array(reaches).T


def _allow_for_tails(low: Floats, high: Floats, tails: Tails) -> tuple[Floats, Floats]:
    return (
        np.where(tails.lower.is_unbounded, -np.inf, low - tails.lower.allowance),
        np.where(tails.upper.is_unbounded, np.inf, high + tails.upper.allowance),
    )
