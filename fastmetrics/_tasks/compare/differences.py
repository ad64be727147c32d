"""The difference between each pair of models: its test statistic and its interval.

Matrices are models by models, the reference and then the rest, best first. Only the part below the
diagonal is used: the score of the row's model, less that of the column's.
"""

from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.compare.bootstrap import Groupings
from fastmetrics._tasks.compare.intervals import Jackknife, standard_errors
from fastmetrics._tasks.compare.persistence import widening
from fastmetrics._tasks.compare.tails import Tail, heavier, light_tail, upper_tail

_N_EXTREMES = 5
_LEAST_SHRINKAGE = 1e-3  # so that an end stays on its side of 0
_NEGLIGIBLE_SHARE = 0.05


class Tails(NamedTuple):
    lower: Tail
    upper: Tail


class Contrasts(NamedTuple):
    """For each pair, one score less `sign` times the other."""

    values: Floats
    errors: Floats  # as resampling sees them
    widening: Floats  # for the dependence that it does not see
    tails: Tails
    shrinkage: Floats  # towards 0, by a large loss that both models would share

    def statistics(self) -> Floats:
        """How many standard errors each value is from 0, after the allowance for a heavy tail."""
        lower, upper = self.tails
        allowances = np.where(self.values > 0, lower.allowance, upper.allowance)
        return np.asarray(
            np.maximum(abs(self.values) - allowances, 0) / (self.errors * self.widening)
        )

    def ends(self, critical_values: Floats) -> tuple[Floats, Floats]:
        """An unbounded end is infinite, unless a far larger term would not take it past 0."""
        lower, upper = self.tails
        margins = critical_values * self.errors * self.widening
        low, high = self.values - lower.allowance - margins, self.values + upper.allowance + margins
        low = np.where(low > 0, low * self.shrinkage, low)
        high = np.where(high < 0, high * self.shrinkage, high)
        return (
            np.where(lower.is_unbounded & (low <= 0), -np.inf, low),
            np.where(upper.is_unbounded & (high >= 0), np.inf, high),
        )


def tails_of_scores(groupings: Groupings) -> Tails:
    """The heaviest that any of these groupings of the same rows shows."""
    lower = upper = light_tail(groupings.resampled.sums.shape[2])
    for units in groupings.for_tails:
        lower = heavier(lower, upper_tail(-units.influence, units.shares))
        upper = heavier(upper, upper_tail(units.influence, units.shares))
    return Tails(lower, upper)


def contrast(
    scores: Floats, sign: int, jackknife: Jackknife, groupings: Groupings, own: Tails
) -> Contrasts:
    influence, rounding = jackknife
    errors, factors = np.ones((2, len(scores), len(scores)))
    for i in range(1, len(scores)):
        errors[i, :i] = standard_errors(
            influence[i] - sign * influence[:i], rounding[i] + rounding[:i]
        )
        if groupings.timeline is not None:
            series = groupings.timeline[i] - sign * groupings.timeline[:i]
            factors[i, :i] = widening(series, errors[i, :i], len(groupings.resampled) - 1)
    for covariance in groupings.covariances:
        variances = np.add.outer(*[covariance.diagonal()] * 2) - 2 * sign * covariance
        factors = np.fmax(factors, np.tril(np.sqrt(variances.clip(0)) / errors, -1))
    lower = _net_tail(groupings, sign, -1, own.lower)
    upper = _net_tail(groupings, sign, 1, own.upper)
    # A large loss of the model that is subtracted pulls the difference down.
    of_columns = Tails(upper, lower) if sign > 0 else Tails(lower, upper)
    tails = Tails(
        heavier(lower, _transposed(of_columns.lower)), heavier(upper, _transposed(of_columns.upper))
    )
    shrinkage = _shrinkage(groupings, scores, own) if sign > 0 else np.ones(errors.shape)
    return Contrasts(
        np.tril(scores[:, None] - sign * scores, -1), errors, factors, tails, shrinkage
    )


def _transposed(tail: Tail) -> Tail:
    return Tail(tail.allowance.T, tail.is_unbounded.T)


@np.errstate(all="ignore")
def _net_tail(groupings: Groupings, sign: int, side: int, own: Tail) -> Tail:
    """What is left of one tail of each row's model, once the column's model is taken from it.

    An outlier in the truth costs both models alike, and so it leaves their difference alone.
    """
    units = groupings.for_tails[-1]
    models = np.arange(len(own.allowance))
    tail = light_tail((len(models), len(models)))
    for model in np.flatnonzero(own.allowance):
        extremes = np.argsort(side * units.influence[model])[-_N_EXTREMES:]
        excess = units.excess[extremes]
        # The worse model's gradient serves both, so that equal losses cancel exactly.
        gradients = units.gradient[:, np.maximum(model, models)]
        alone = excess[:, :, model] @ gradients
        net = alone - sign * (excess * gradients).sum(axis=1)
        shares = np.nan_to_num(np.quantile(net / alone, 0.25, axis=0)).clip(0, 1)
        scales = np.nan_to_num(alone[-1] / units.influence[model, extremes[-1]]).clip(0)
        tail.allowance[model] = own.allowance[model] * scales * shares
        tail.is_unbounded[model] = own.is_unbounded[model] & (shares > _NEGLIGIBLE_SHARE)
    np.fill_diagonal(tail.allowance, 0)
    return tail


@np.errstate(all="ignore")
def _shrinkage(groupings: Groupings, scores: Floats, own: Tails) -> Floats:
    """The share of each difference that is left if every model has the loss that a tail allows for.

    The same loss brings two RMSEs closer, though it cannot change their order.
    """
    units = groupings.for_tails[-1]
    totals, shares = units.sums.sum(axis=0), np.ones((len(scores), len(scores)))
    for side, tail in ((-1, own.lower), (1, own.upper)):
        for model in np.flatnonzero(tail.allowance):
            extreme = np.argmax(side * units.influence[model])
            copies = tail.allowance[model] / abs(units.influence[model, extreme])
            moved = units.score(totals[None] + copies * units.excess[extreme, :, model, None])[0]
            shares[model] = np.fmin(
                shares[model], (moved - moved[model]) / (scores - scores[model])
            )
    return np.asarray(np.minimum(shares, shares.T).clip(_LEAST_SHRINKAGE))


def ends_of_size_difference(
    difference_ends: tuple[Floats, Floats], sum_ends: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """The range of |a| - |b|, from those of a - b and a + b.

    It has the sign of their product and the size of the smaller. So it excludes 0 only if both do,
    which is the intersection-union test (Berger, 1982).
    """
    corners = [
        np.sign(difference) * np.sign(total) * np.minimum(abs(difference), abs(total))
        for difference in difference_ends
        for total in sum_ends
    ]
    return np.min(corners, axis=0), np.max(corners, axis=0)
