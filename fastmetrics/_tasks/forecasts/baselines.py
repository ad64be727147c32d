"""Naive forecasts: of the rows to be scored, as baselines, and of the history, as scales."""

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
from fastmetrics._tasks.forecasts.timeline import Selection, count_from, first_rows, map_chunks


def naive_forecast(panel: Panel, history: kernels.Column, season: int) -> Floats:
    """For each row to be scored, the latest known value a whole number of seasons before it.

    It is NaN where the history has no such value.
    """
    forecast = np.full(len(panel.series_of_row), np.nan)

    def forecast_chunk(series: Integers) -> None:
        # The last season usually has every value. Only the series that lack one look further back.
        n_rows = season
        while len(series):
            test = panel.test.select(series)
            values = _latest_in_season(panel, history, series, season, n_rows)
            forecast[test.rows()] = values
            lacks_values = np.logical_or.reduceat(np.isnan(values), first_rows(test.sizes))
            series = series[lacks_values & (panel.history.sizes[series] > n_rows)]
            n_rows *= 8

    series = np.flatnonzero(panel.history.sizes)
    sizes = panel.test.sizes + np.minimum(panel.history.sizes, season)
    map_chunks(forecast_chunk, series, sizes[series])
    return forecast


def _latest_in_season(
    panel: Panel, history: kernels.Column, series: Integers, season: int, n_rows: int
) -> Floats:
    """The naive forecast of some series from the last `n_rows` rows of their history."""
    recent = panel.history.select(series).last(n_rows)
    (values,), _ = history.take(_as_array(recent.rows()))

    # Rows share a key if they are of one series and at one point of its season.
    first_keys, n_keys = np.arange(len(series)) * season, len(series) * season
    known = np.repeat(first_keys, recent.sizes)
    wanted = np.repeat(first_keys, panel.test.sizes[series])
    if season > 1:
        known += _remainder(panel.history_positions(series, n_rows), season)
        wanted += _remainder(panel.steps_ahead(series), season)
    if n_keys > 4 * (len(known) + len(wanted)):  # a long season must not cost memory
        distinct, keys = np.unique(np.concatenate([known, wanted]), return_inverse=True)
        known, wanted, n_keys = keys[: len(known)], keys[len(known) :], len(distinct)

    latest = np.full(n_keys, -1)
    has_value = np.flatnonzero(~np.isnan(values))
    np.maximum.at(latest, known[has_value], has_value)
    return np.where(latest >= 0, values[latest], np.nan)[wanted]


def _remainder(positions: Integers, season: int) -> Integers:
    return positions - positions // season * season  # NumPy vectorises // but not %


def naive_errors(
    panel: Panel, history: kernels.Column, lag: int, request: Request
) -> dict[str, Floats]:
    """Each series' scores for predicting its history by the values `lag` steps before.

    They are NaN for a series that has no two known values so far apart.
    """
    states = request.plan.empty(panel.n_series, 1, 1)

    def score_chunk(series: Integers) -> None:
        pairs = _lagged_pairs(panel, history, series, lag)
        if pairs is not None:
            states[series] = request.plan.summarise(pairs)[: len(series)]

    series = np.flatnonzero(panel.history.sizes)
    map_chunks(score_chunk, series, panel.history.sizes[series])
    scores = request.scores(Measured.of(request.plan, states))
    return {name: values[:, 0, 0] for name, values in scores.items()}


def _lagged_pairs(
    panel: Panel, history: kernels.Column, series: Integers, lag: int
) -> Batch | None:
    """Each value with the one `lag` steps before it. Those without are in a spare last group."""
    timeline = panel.history.select(series)
    values, sizes = _select(history, timeline.rows()), timeline.sizes
    groups = np.repeat(np.arange(len(series), dtype=np.int32), sizes)
    if panel.has_gaps(series):
        partners, has_partner = _find_partners(panel.history_positions(series), sizes, lag)
        groups[~has_partner] = len(series)
        later, earlier = values, take_rows(values, partners)
    elif sizes.max() > lag:  # the pairs are two views of the same values
        groups[count_from(first_rows(sizes), np.minimum(sizes, lag))] = len(series)
        groups = groups[lag:]
        later, earlier = slice_rows(values, lag, values.n_rows), slice_rows(values, 0, len(groups))
    else:
        return None
    pairs = Batch.of_pair(Input(later, "history"), Input(earlier, "history"))
    pairs.omit, pairs.groups = True, numbered(groups, len(series) + 1)
    return pairs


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


def _as_array(rows: Selection) -> Integers:
    return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows


def _select(column: kernels.Column, rows: Selection) -> kernels.Column:
    if isinstance(rows, slice):
        return slice_rows(column, rows.start, rows.stop)
    return take_rows(column, rows)
