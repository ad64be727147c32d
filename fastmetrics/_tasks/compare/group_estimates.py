"""The intervals of each model, and of its difference from the reference, in groups of like size."""

from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Flags, Floats, Integers
from fastmetrics._tasks.compare.differences import ends_of_size_difference
from fastmetrics._tasks.compare.group_intervals import GroupIntervals, group_intervals
from fastmetrics._tasks.compare.lopsided import MANY_TIMES, is_lopsided
from fastmetrics._tasks.compare.settings import Settings
from fastmetrics._tasks.compare.verdicts import Scale

ESTIMATED = ("low", "high", "diff_low", "diff_high", "p_value")
_ROUNDING = 1e-12  # of a score: below this, models do not differ


class GroupScores(NamedTuple):
    """Of one model."""

    scores: Floats
    influence: Floats  # groups by units
    errors: Floats  # groups by units: each unit's share of its group's mean error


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
        lopsided = _find_lopsided(model, versus, n_units, level / n_tests, settings)
        own = _pooled_apart(lopsided, model.scores, model.influence, n_units, level, in_order)
        difference = _contrast(model, versus, 1, lopsided, n_units, level / n_tests, in_order)
        if settings.metric.best == "zero":
            total = _contrast(model, versus, -1, lopsided, n_units, level / n_tests, in_order)
            ends = ends_of_size_difference(
                (difference.low, difference.high), (total.low, total.high)
            )
            difference = GroupIntervals(*ends, np.maximum(difference.p_value, total.p_value))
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


def _find_lopsided(
    model: GroupScores, versus: GroupScores, n_units: Integers, level: float, settings: Settings
) -> Flags:
    """The metric has to agree, since some metrics forgive large errors."""
    found, scale = np.zeros(len(model.scores), bool), Scale.of(settings.metric)
    # Large errors can cancel, so they say nothing about a metric such as bias.
    if settings.finds_blocks and settings.metric.best != "zero":
        for worse, better in ((model, versus), (versus, model)):
            is_much_worse = scale.is_much_worse(worse.scores, better.scores)
            found |= is_much_worse & is_lopsided(worse.errors, better.errors, n_units, level)
    return found


def _pooled_apart(
    apart: Flags, values: Floats, influence: Floats, n_units: Integers, level: float, in_order: bool
) -> GroupIntervals:
    """The groups that are `apart` do not pool their evidence of dependence with the others."""
    if not apart.any():
        return group_intervals(values, influence, n_units, level, in_order)
    found = np.empty((len(GroupIntervals._fields), len(values)))
    for chosen in (apart, ~apart):
        if chosen.any():
            found[:, chosen] = group_intervals(
                values[chosen], influence[chosen], n_units[chosen], level, in_order
            )
    return GroupIntervals(*found)


def _contrast(
    model: GroupScores,
    versus: GroupScores,
    sign: int,
    lopsided: Flags,
    n_units: Integers,
    level: float,
    in_order: bool,
) -> GroupIntervals:
    """Of the model's score less `sign` times the other's."""
    values = model.scores - sign * versus.scores
    terms = model.influence - sign * versus.influence
    low, high, p_values = _pooled_apart(lopsided, values, terms, n_units, level, in_order)
    if lopsided.any():
        # Dependence cannot explain the sign, but rare large losses still can. It leaves the size
        # uncertain, so the end that is nearer to 0 claims only a part of the difference.
        plain = group_intervals(values, terms, n_units, level, in_order=False)
        is_decided = lopsided & (plain.p_value <= level) & (p_values > level)
        low = np.where(is_decided & (values > 0), plain.low / MANY_TIMES, low)
        high = np.where(is_decided & (values < 0), plain.high / MANY_TIMES, high)
        p_values = np.where(is_decided, np.maximum(plain.p_value, 2.0 ** (1 - n_units)), p_values)
    is_rounding = abs(values) < _ROUNDING * abs(model.scores)
    return GroupIntervals(
        np.where(is_rounding, np.minimum(low, 0), low),
        np.where(is_rounding, np.maximum(high, 0), high),
        np.where(is_rounding, 1, p_values),
    )
