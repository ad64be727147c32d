"""The scales of MASE and its kin: the naive forecast's errors on the history up to each cutoff.

The history is read once, however many cutoffs there are. A row is added to the first window that
may see it, and each window then takes in the sums of the one before.
"""

from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.columns import slice_rows, take_rows
from fastmetrics._data.groups import numbered
from fastmetrics._data.inputs import Input
from fastmetrics._engine.measured import Measured
from fastmetrics._engine.request import Request
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Array, Floats, Integers
from fastmetrics._tasks.forecasts.panel import Panel
from fastmetrics._tasks.forecasts.positions import Positions
from fastmetrics._tasks.forecasts.timeline import Selection, count_from, first_rows, map_chunks


class ScaleRule(NamedTuple):
    lag: int
    skip_leading_zeros: bool


def naive_errors(
    panel: Panel, positions: Positions, history: kernels.Column, rule: ScaleRule, request: Request
) -> dict[str, Floats]:
    """Each window's scores for predicting its history by the values `rule.lag` steps before.

    They are NaN for a window that may see no two known values so far apart.
    """
    plan, n_known = request.plan, panel.known.sizes
    states = plan.empty(panel.n_windows, 1, 1)
    n_windows = np.bincount(panel.series_of_window)
    first_window = first_rows(n_windows)
    last_window = first_window + n_windows - 1
    n_new_rows = np.diff(n_known, prepend=0)
    n_new_rows[first_window] = n_known[first_window]

    def score_chunk(series: Integers) -> None:
        windows, last = count_from(first_window[series], n_windows[series]), last_window[series]
        spare = len(windows)
        groups, group_sizes = np.arange(spare, dtype=np.int32), n_new_rows[windows]
        if positions.has_gaps(last):
            timeline, row_positions = panel.known.select(last), positions.of_history(last)
        else:  # whole series can be read in place, with the rows after the last cutoff left spare
            timeline, row_positions = panel.history.select(series), None
            ends = n_windows[series].cumsum()
            groups = np.insert(groups, ends, spare)
            group_sizes = np.insert(group_sizes, ends, timeline.sizes - n_known[last])
        values, groups = _select(history, timeline.rows()), groups.repeat(group_sizes)
        if pairs := _lagged_pairs(values, timeline.sizes, row_positions, groups, spare, rule):
            states[windows] = plan.summarise(pairs)[:spare]

    series = np.flatnonzero(n_known[last_window])
    map_chunks(score_chunk, series, panel.history.sizes[series])

    for n_earlier in range(1, n_windows.max()):
        series = series[n_windows[series] > n_earlier]
        windows = first_window[series] + n_earlier
        plan.merge(states, states[windows - 1], windows)
    scores = request.scores(Measured.of(plan, states))
    return {name: values.ravel() for name, values in scores.items()}


def _lagged_pairs(
    values: kernels.Column,
    sizes: Integers,
    positions: Integers | None,
    groups: Array,
    spare: int,
    rule: ScaleRule,
) -> Batch | None:
    """Each value with the one a lag before it. Those without are put in the spare, last group.

    The series lie end to end, and have `sizes`. `positions` is None if no row is absent.
    """
    starts, lag = first_rows(sizes), rule.lag
    first_used = _first_non_zero(values, starts) if rule.skip_leading_zeros else starts
    if positions is not None:
        partners, has_partner = _find_partners(positions, sizes, lag)
        groups[~has_partner | (partners < np.repeat(first_used, sizes))] = spare
        later, earlier = values, take_rows(values, partners)
    elif sizes.max() > lag:  # the pairs are two views of the same values
        groups[count_from(starts, np.minimum(sizes, first_used - starts + lag))] = spare
        groups = groups[lag:]
        later, earlier = slice_rows(values, lag, values.n_rows), slice_rows(values, 0, len(groups))
    else:
        return None
    pairs = Batch.of_pair(Input(later, "history"), Input(earlier, "history"))
    pairs.omit, pairs.groups = True, numbered(groups, spare + 1)
    return pairs


def _first_non_zero(values: kernels.Column, starts: Integers) -> Integers:
    """For each start, the first row from it on whose value is known and not 0, or the end."""
    is_non_zero = abs(values.read(0, values.n_rows).ravel()) > 0
    rows = np.flatnonzero(np.append(is_non_zero, True))
    return rows[rows.searchsorted(starts)]


def _find_partners(positions: Integers, sizes: Integers, lag: int) -> tuple[Integers, Array]:
    """For each row, the one that lies `lag` steps before it, and whether there is such a row."""
    # Put all series on one axis. No pair spans a gap above the lag, so such gaps may shrink.
    gaps = np.diff(positions, prepend=0)
    gaps[first_rows(sizes)] = lag + 1
    axis = np.minimum(gaps, lag + 1, out=gaps).cumsum()
    wanted = axis - lag

    partners = np.maximum(np.arange(len(axis)) - lag, 0)  # which is right where no row is absent
    has_partner = axis[partners] == wanted
    others = np.flatnonzero(~has_partner)
    partners[others] = np.searchsorted(axis, wanted[others])
    has_partner[others] = axis[partners[others]] == wanted[others]
    return partners, has_partner


def _select(column: kernels.Column, rows: Selection) -> kernels.Column:
    if isinstance(rows, slice):
        return slice_rows(column, rows.start, rows.stop)
    return take_rows(column, rows)
