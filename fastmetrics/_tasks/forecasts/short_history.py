"""Refusing a history that stops before the cutoffs, such as the first training set alone."""

from dataclasses import replace

import numpy as np

from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Flags, Integers
from fastmetrics._runtime.wording import option
from fastmetrics._tasks.forecasts.panel import Panel, describe_series
from fastmetrics._tasks.forecasts.timeline import Timeline

_NO_TIME = -1


def refuse_short_history(panel: Panel, truth: kernels.Column, past: kernels.Column) -> None:
    """A truth in `data` between the end of a series' history and its last cutoff proves it short.

    The models saw that value, so baselines and scales that lack it would be unfair.
    """
    if panel.times is None or panel.cutoff_of_window is None:
        return
    last_cutoffs = panel.last_cutoffs()
    ends = _last_times_with_value(panel.history, past)
    may_be_short = (ends != _NO_TIME) & (ends < last_cutoffs)

    windows = np.flatnonzero(may_be_short[panel.series_of_window])
    test, series = panel.test.select(windows), panel.series_of_window[windows]
    n_before = test.count_up_to(ends[series])
    sizes = test.count_up_to(last_cutoffs[series]) - n_before
    between = replace(test, starts=test.starts + n_before, sizes=sizes)
    proofs = _last_times_with_value(between, truth)
    if (is_short := proofs != _NO_TIME).any():
        first, describe = series[is_short.argmax()], panel.times.describe
        raise ValueError(
            f"The history of {describe_series(panel.keys, int(first))} ends at "
            f"{describe(ends[first])}, but data has its value for "
            f"{describe(proofs[is_short.argmax()])}, which the models could see at the cutoff "
            f"{describe(last_cutoffs[first])}. Pass the whole series as {option('history')}, not "
            "only the first training set. No scale or baseline sees a row after its cutoff."
        )


def _last_times_with_value(timeline: Timeline, values: kernels.Column) -> Integers:
    """For each series, the time of its last value that is not missing."""
    last_times = np.full(len(timeline.sizes), _NO_TIME)
    series = np.flatnonzero(timeline.sizes)
    # The last row usually has a value. Only the series that lack it there are read in full.
    last_rows = timeline.select(series).last(1)
    ends_with_value = _has_value(last_rows, values)
    last_times[series[ends_with_value]] = last_rows.times(last_rows.starts[ends_with_value])

    others = series[~ends_with_value]
    rows = timeline.select(others)
    times = np.where(_has_value(rows, values), rows.times(rows.places()), _NO_TIME)
    np.maximum.at(last_times, others.repeat(rows.sizes), times)
    return last_times


def _has_value(timeline: Timeline, values: kernels.Column) -> Flags:
    (taken,), _ = values.take(timeline.row_numbers())
    return np.asarray(~np.isnan(taken))
