"""Noticing a history whose values are not those that `data` has for the same series and times.

That is usually a mistake, but not always: a history may hold first releases of figures that were
revised later, or noise that tests a backtest for leaks. So it is scored as given.
"""

import numpy as np

from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Flags, Floats, Integers
from fastmetrics._runtime.wording import option
from fastmetrics._tasks.forecasts.panel import Panel, describe_series
from fastmetrics._tasks.forecasts.timeline import Timeline, first_rows

_SAMPLE_SIZE = 2048
_MIN_EVIDENCE = 3  # fewer values that differ may be revisions, even if there are no others
_FLOAT32_ROUNDING = 2.0**-22
_DECIMALS = np.arange(-9, 13)[:, None]


def notes_on_contradictions(panel: Panel, truth: kernels.Column, past: kernels.Column) -> list[str]:
    """A history that is shifted or transformed differs in most values, so a sample shows it."""
    if panel.times is None or panel.cutoff_of_window is None:
        return []  # only in a backtest may the two tables overlap
    windows, places = _sample_places(panel.test)
    series, times = panel.series_of_window[windows], panel.test.times(places)
    history = panel.history.select(series)
    n_earlier = history.count_up_to(times - 1)
    in_both = np.flatnonzero(history.count_up_to(times) > n_earlier)
    series, times = series[in_both], times[in_both]
    ours = _values_at(panel.test, places[in_both], truth)
    theirs = _values_at(history, (history.starts + n_earlier)[in_both], past)

    # Zeros say nothing, since most of an intermittent series agrees with any shift of itself.
    is_evidence = ~np.isnan(ours) & ~np.isnan(theirs) & ((ours != 0) | (theirs != 0))
    # The values that scales and baselines see decide, if there are enough of those.
    is_seen = is_evidence & (times <= panel.last_cutoffs()[series])
    if is_seen.sum() >= _MIN_EVIDENCE:
        is_evidence = is_seen
    differing = np.flatnonzero(is_evidence & (ours != theirs))
    a, b = ours[differing], theirs[differing]
    differing = differing[~(_rounds_to(a, b) | _rounds_to(b, a))]
    if len(differing) < _MIN_EVIDENCE or 2 * len(differing) <= is_evidence.sum():
        return []
    first = differing[0]
    return [
        f"The history contradicts data: {describe_series(panel.keys, int(series[first]))} at "
        f"{panel.columns.time}={panel.times.describe(times[first])} is {theirs[first]:.10g} "
        f"in history and {ours[first]:.10g} in data. Of {is_evidence.sum():,} values that "
        f"were compared, {len(differing):,} differ. Unless they were revised, the baselines and "
        f"scaled errors are wrong: give {option('history')} the same times and units as data."
    ]


def _sample_places(test: Timeline) -> tuple[Integers, Integers]:
    """The window and the place of some rows. Even steps could keep to one day of the week."""
    firsts, n_rows = first_rows(test.sizes), int(test.sizes.sum())
    rows = np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, _SAMPLE_SIZE), False))
    windows = firsts.searchsorted(rows, side="right") - 1
    return windows, test.starts[windows] + rows - firsts[windows]


def _values_at(timeline: Timeline, places: Integers, column: kernels.Column) -> Floats:
    (values,), _ = column.take(places if timeline.order is None else timeline.order[places])
    return np.asarray(values)


@np.errstate(all="ignore")
def _rounds_to(exact: Floats, rounded: Floats) -> Flags:
    """Whether keeping fewer decimal or binary digits could have made one value of the other."""
    candidates = np.round(exact * 10.0**_DECIMALS) / 10.0**_DECIMALS
    is_near = abs(candidates - rounded) <= _FLOAT32_ROUNDING * abs(rounded)
    is_near &= (candidates != 0) | (_DECIMALS >= 0)  # no file rounds all digits of a count away
    return np.asarray(is_near.any(axis=0) | np.isclose(exact, rounded, _FLOAT32_ROUNDING, 0))
