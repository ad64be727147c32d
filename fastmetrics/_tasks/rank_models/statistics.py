"""Wins, sign tests and geometric means, from matrices of tasks by models."""

import numpy as np

from fastmetrics._runtime.typing import Floats, Integers
from fastmetrics._tasks.compare.bootstrap import Units
from fastmetrics._tasks.compare.inference import MIN_UNITS
from fastmetrics._tasks.compare.settings import Judging
from fastmetrics._tasks.compare.step_down import critical_values

_ROUNDING = 1e-14  # means of the same folds in another order still tie
_LEAST_VARIANCE = 1 / 9  # of a resample, as a share of the sample's


def count_wins(badness: Floats) -> Integers:
    """Models by models: on how many tasks the row's model beats the column's."""
    margins = _ROUNDING * abs(badness)
    return np.array([(own[:, None] < badness - margins).sum(axis=0) for own in badness.T])


def sign_test(wins: Integers, losses: Integers) -> Floats:
    """The exact two-sided p-values. Ties are left out."""
    n_decided, fewer = wins + losses, np.minimum(wins, losses)
    p_values = np.ones(len(wins))
    for n in np.unique(n_decided):
        counts = np.arange(1, n // 2 + 1)
        log_ways = np.append(0, np.log((n + 1 - counts) / counts).cumsum())
        at_most = np.exp(log_ways - n * np.log(2)).cumsum()
        p_values[n_decided == n] = 2 * at_most[fewer[n_decided == n]]
    return np.minimum(p_values, 1)


def holm(p_values: Floats) -> Floats:
    """P-values that hold for all of the tests at once (Holm, 1979)."""
    order, adjusted = p_values.argsort(), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


@np.errstate(all="ignore")
def relative_scores(scores: Floats, baseline: int, judging: Judging) -> Floats:
    """Three rows: the geometric means of score / the baseline's, and their intervals' ends.

    The intervals are symmetric bootstrap-t ones of the mean logarithm.
    """
    logs = np.log(np.where(scores > 0, scores, np.nan))
    logs -= logs[:, baseline, None]
    means, spreads, n_tasks = logs.mean(axis=0), logs.std(axis=0), len(logs)
    margins = np.full(len(means), np.nan)
    if n_tasks >= MIN_UNITS:
        standardised = np.nan_to_num((logs - means) / spreads, posinf=0, neginf=0)
        moments = np.stack([standardised, np.square(standardised)], axis=1) / n_tasks
        rounds = Units(moments, _studentised_size).resample(
            judging.n_resamples, np.random.default_rng(judging.seed)
        )
        sizes = np.concatenate([found for _, found in rounds])
        none_undefined = np.zeros((), np.int64)
        margins = spreads * [
            critical_values(s, none_undefined, judging.confidence) for s in sizes.T
        ]
    return np.exp([means, means - margins, means + margins])


def _studentised_size(moments: Floats) -> Floats:
    means, mean_squares = moments.transpose(1, 0, 2)
    return np.asarray(abs(means) / np.sqrt(np.maximum(mean_squares - means**2, _LEAST_VARIANCE)))
