"""The intervals of each model, and of its difference from the reference, in groups of like size."""

from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Floats, Integers
from fastmetrics._tasks.compare.differences import ends_of_size_difference
from fastmetrics._tasks.compare.group_intervals import GroupIntervals, group_intervals
from fastmetrics._tasks.compare.ratios import Losses, judge_ratios
from fastmetrics._tasks.compare.settings import Settings
from fastmetrics._tasks.compare.verdicts import Scale

ESTIMATED = ("low", "high", "diff_low", "diff_high", "p_value")
_ROUNDING = 1e-12  # of a score: below this, models do not differ


class GroupScores(NamedTuple):
    """Of one model."""

    scores: Floats
    influence: Floats  # groups by units


@np.errstate(invalid="ignore")
def estimate_groups(
    models: list[GroupScores], n_units: Integers, reference: int, n_tests: int, settings: Settings
) -> dict[str, Floats]:
    """Columns that are groups by models."""
    level, in_order = 1 - settings.judging.confidence, settings.finds_blocks
    versus, columns = models[reference], []
    theirs = group_intervals(versus.scores, versus.influence, n_units, level, in_order)
    for place, model in enumerate(models):
        if place == reference:
            zeros = np.where(np.isfinite(model.scores), 0, np.nan)
            columns.append([theirs.low, theirs.high, zeros, zeros, zeros + 1])
            continue
        own = group_intervals(model.scores, model.influence, n_units, level, in_order)
        difference = _contrast(model, versus, 1, n_units, level / n_tests, in_order)
        if settings.metric.best == "zero":
            total = _contrast(model, versus, -1, n_units, level / n_tests, in_order)
            ends = ends_of_size_difference(
                (difference.low, difference.high), (total.low, total.high)
            )
            difference = GroupIntervals(*ends, np.maximum(difference.p_value, total.p_value))
        elif in_order:
            scale = Scale.of(settings.metric)
            difference = _limit_dependence(
                difference, model, versus, scale, n_units, level / n_tests
            )
        # What a model does in other groups says nothing about one where it equals the reference.
        is_same = (model.scores == versus.scores) & (model.influence == versus.influence).all(1)
        is_same &= np.isfinite(model.scores) & (2.0 ** (1 - n_units) <= level / n_tests)
        columns.append(
            [
                np.where(is_same, theirs.low, own.low),
                np.where(is_same, theirs.high, own.high),
                np.where(is_same, 0, difference.low),
                np.where(is_same, 0, difference.high),
                np.minimum(difference.p_value * n_tests, 1),
            ]
        )
    return dict(zip(ESTIMATED, np.transpose(columns, (1, 2, 0)), strict=True))


def _limit_dependence(
    usual: GroupIntervals,
    model: GroupScores,
    versus: GroupScores,
    scale: Scale,
    n_units: Integers,
    level: float,
) -> GroupIntervals:
    """Bring in the end that is nearer to 0, where the ratio of the losses says more.

    The ratio answers for dependence alone. A rare large loss can still explain a difference, so
    the end stays as far out as it would be for independent units.
    """
    if not np.isfinite(scale.perfect):
        return usual
    sign = 1 if scale.best == "low" else -1
    ours = Losses.of(sign * (model.scores - scale.perfect), model.influence, n_units)
    theirs = Losses.of(sign * (versus.scores - scale.perfect), versus.influence, n_units)
    ratio = judge_ratios(ours, theirs, level)
    plain = _contrast(model, versus, 1, n_units, level, in_order=False)
    p_values = np.maximum(plain.p_value, ratio.p_value)
    is_decided = p_values <= level
    low = np.maximum(usual.low, np.minimum(plain.low, ratio.least_gap))
    high = np.minimum(usual.high, np.maximum(plain.high, -ratio.least_gap))
    return GroupIntervals(
        np.where(is_decided & (plain.low > 0), low, usual.low),
        np.where(is_decided & (plain.high < 0), high, usual.high),
        np.where(is_decided, np.minimum(usual.p_value, p_values), usual.p_value),
    )


def _contrast(
    model: GroupScores,
    versus: GroupScores,
    sign: int,
    n_units: Integers,
    level: float,
    in_order: bool,
) -> GroupIntervals:
    """Of the model's score less `sign` times the other's."""
    values = model.scores - sign * versus.scores
    terms = model.influence - sign * versus.influence
    low, high, p_values = group_intervals(values, terms, n_units, level, in_order)
    is_rounding = abs(values) < _ROUNDING * abs(model.scores)
    return GroupIntervals(
        np.where(is_rounding, np.minimum(low, 0), low),
        np.where(is_rounding, np.maximum(high, 0), high),
        np.where(is_rounding, 1, p_values),
    )
