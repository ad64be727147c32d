"""Finding the step of each series, or checking the one that was stated."""

from collections import Counter
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fastmetrics._data.freq import Step, Unit
from fastmetrics._runtime.typing import Array, Integers
from fastmetrics._tasks.forecasts.calendar import Calendar, Clock
from fastmetrics._tasks.forecasts.spacing import SeriesTimes, Spacing

NO_CLOCK = -1

# Any times are multiples of some tiny step, so a step must also occur between neighbouring rows.
_CERTAIN_COUNT, _CERTAIN_SHARE = 3, 0.1  # of a series' gaps, for it to ignore the other series
_PLAUSIBLE_SHARE = 0.25  # of a series' gaps, for the step to be considered at all
_SHARED_SHARE = 0.01  # of the gaps of all the series that would adopt another's step
_CERTAIN_WEEKENDS = 2  # one weekend may be absent by chance
_BY_CHANCE = 0.01  # the odds above which absent rows explain why a series seems to differ
_MAX_SHARED_STEPS = 8  # each may take a pass over the rows


class Steps:
    """The clock and the step of each series. A series that has none counts rows."""

    def __init__(self, n_series: int) -> None:
        self.clocks: list[Clock] = []
        self.clock_index = np.full(n_series, NO_CLOCK)
        self.unit = np.full(n_series, Unit.NUMBER)
        self.n_ticks = np.ones(n_series, np.int64)

    def assign(self, series: Integers, clock: Clock, unit: Unit, n_ticks: Integers | int) -> None:
        if len(series):
            self.clock_index[series] = len(self.clocks)
            self.unit[series], self.n_ticks[series] = unit, n_ticks
            self.clocks.append(clock)


class _Evidence(NamedTuple):
    """What each series shows by itself."""

    steps: Steps
    n_adjacent: Integers  # how many of its gaps are one step
    n_steps: Integers  # from its first row to its last
    is_certain: Array


def apply_step(calendar: Calendar, times: SeriesTimes, step: Step) -> Steps:
    """Give a stated step to every series that fits it."""
    steps = Steps(len(times.n_gaps))
    for clock, series in _fitting(calendar, times, step, np.flatnonzero(times.n_gaps)):
        steps.assign(series, clock, step.unit, calendar.ticks_in(step))
    return steps


def find_steps(calendar: Calendar, times: SeriesTimes, season: int) -> Steps:
    """Give each series its own step or, if its rows are too few to tell, that of the others."""
    evidence = _find_own_steps(calendar, times)
    steps, commonest = evidence.steps, _commonest_steps(calendar, evidence)
    is_uncertain = ~evidence.is_certain & (times.n_gaps > 0)
    if len(commonest) > 1:
        (usual, _), *_ = commonest
        is_uncertain |= _differ_by_chance(calendar, times, evidence, usual)

    uncertain = np.flatnonzero(is_uncertain)
    for step, n_votes in commonest:
        for clock, series in _fitting(calendar, times, step, uncertain):
            if n_votes >= _SHARED_SHARE * times.n_gaps[series].sum():
                steps.assign(series, clock, step.unit, calendar.ticks_in(step))
                uncertain = np.setdiff1d(uncertain, series, assume_unique=True)

    # A series without weekends is closed on them if the season is a calendar week, or if it is
    # whole weeks and other series have them. Alone, 21 or 252 may well count business days.
    has_weekends = (steps.unit == Unit.DAY) & (steps.n_ticks == 1) & (times.n_gaps >= 5)
    if season == 7 or (season % 7 == 0 and has_weekends.any()):
        closed = np.flatnonzero(steps.unit == Unit.BUSINESS_DAY)
        for clock, series in _fitting(calendar, times, Step(Unit.DAY, Fraction(1)), closed):
            steps.assign(series, clock, Unit.DAY, 1)
    return steps


def _find_own_steps(calendar: Calendar, times: SeriesTimes) -> _Evidence:
    """For each series alone, the plausible step that leaves the fewest rows absent."""
    n_series = len(times.n_gaps)
    found = _Evidence(
        Steps(n_series),
        n_adjacent=np.zeros(n_series, np.int64),
        n_steps=np.full(n_series, np.iinfo(np.int64).max),
        is_certain=np.zeros(n_series, bool),
    )
    pending = np.flatnonzero(times.n_gaps)
    for unit in calendar.units:
        for clock in calendar.clocks(unit, times.widest_spacing(calendar, pending)):
            spacing = times.measure(clock, pending)
            is_plausible, is_certain = _judge(calendar, times, unit, clock, spacing)
            n_steps = times.span(clock.ticks, spacing.series) // spacing.step
            is_certain &= n_steps <= found.n_steps[spacing.series]
            is_best = is_certain | (is_plausible & (n_steps < found.n_steps[spacing.series]))

            series = spacing.series[is_best]
            found.steps.assign(series, clock, unit, spacing.step[is_best])
            found.n_adjacent[series] = spacing.n_adjacent[is_best]
            found.n_steps[series] = n_steps[is_best]
            found.is_certain[series] = is_certain[is_best]
            pending = pending[~found.is_certain[pending]]
            if not len(pending):
                return found
    return found


def _judge(
    calendar: Calendar, times: SeriesTimes, unit: Unit, clock: Clock, spacing: Spacing
) -> tuple[Array, Array]:
    """Whether each series' step is plausible, and whether it is certain."""
    share = spacing.n_adjacent / times.n_gaps[spacing.series]
    is_certain = (spacing.n_adjacent >= _CERTAIN_COUNT) & (share >= _CERTAIN_SHARE)
    is_plausible = is_certain | (share >= _PLAUSIBLE_SHARE)
    if unit is Unit.BUSINESS_DAY:
        n_days = np.rint(times.span(calendar.elapsed, spacing.series) / calendar.day)
        n_weekends = (n_days - times.span(clock.ticks, spacing.series)) // 2
        is_plausible &= (spacing.step == 1) & (n_weekends > 0)
        is_certain &= is_plausible & (n_weekends >= _CERTAIN_WEEKENDS)
    return is_plausible, is_certain


def _commonest_steps(calendar: Calendar, evidence: _Evidence) -> list[tuple[Step, int]]:
    """The panel's steps, each with the number of gaps that show it. Ties go to the coarser."""
    votes: Counter[Step] = Counter()
    for unit in calendar.units:
        voters = (evidence.steps.unit == unit) & (evidence.n_adjacent > 0)
        n_ticks, step_of_voter = np.unique(evidence.steps.n_ticks[voters], return_inverse=True)
        n_votes = np.bincount(step_of_voter, evidence.n_adjacent[voters])
        for i in np.argsort(n_votes, kind="stable")[::-1][:_MAX_SHARED_STEPS]:
            votes[calendar.step_of(unit, int(n_ticks[i]))] = int(n_votes[i])
    return votes.most_common(_MAX_SHARED_STEPS)


def _differ_by_chance(
    calendar: Calendar, times: SeriesTimes, evidence: _Evidence, usual: Step
) -> Array:
    """Flags the series that seem to have another step only because of the rows that they lack.

    Among thousands of sparse daily series, a few have no weekend or no odd day by chance.
    """
    steps, n_ticks = evidence.steps, calendar.ticks_in(usual)
    is_usual = (steps.unit == usual.unit) & (steps.n_ticks == n_ticks) & (evidence.n_adjacent > 0)
    share_absent = 1 - evidence.n_adjacent[is_usual].sum() / times.n_gaps[is_usual].sum()
    others = np.flatnonzero(evidence.is_certain & ~is_usual)
    by_chance = np.zeros(len(is_usual), bool)
    if share_absent > 0:
        for clock, series in _fitting(calendar, times, usual, others):
            n_skipped = times.span(clock.ticks, series) // n_ticks - evidence.n_steps[series]
            n_expected = is_usual.sum() * share_absent ** np.maximum(n_skipped, 0)
            by_chance[series] = n_expected > _BY_CHANCE * len(others)
    return by_chance


def _fitting(
    calendar: Calendar, times: SeriesTimes, step: Step, series: Integers
) -> list[tuple[Clock, Integers]]:
    """Those of `series` whose rows lie whole steps apart, under the first clock that shows it."""
    found = []
    if len(series) and step.unit in calendar.units and 0 < calendar.ticks_in(step) < 2**63:
        for clock in calendar.clocks(step.unit, times.widest_spacing(calendar, series)):
            spacing = times.measure(clock, series)
            fitting = spacing.series[spacing.step % calendar.ticks_in(step) == 0]
            if len(fitting):
                found.append((clock, fitting))
            series = np.setdiff1d(series, fitting, assume_unique=True)
            if not len(series):
                break
    return found
