"""Naive forecasts of the rows to be scored."""

import numpy as np

from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Floats, Integers
from fastmetrics._tasks.forecasts.panel import Panel
from fastmetrics._tasks.forecasts.positions import Positions
from fastmetrics._tasks.forecasts.timeline import first_rows, map_chunks


def naive_forecast(
    panel: Panel, positions: Positions, history: kernels.Column, season: int
) -> Floats:
    """For each row to be scored, the latest known value a whole number of seasons before it.

    It is NaN where the history that its window may see has no such value.
    """
    forecast = np.full(len(panel.window_of_row), np.nan)

    def forecast_chunk(windows: Integers) -> None:
        # The last season usually has every value. Only the windows that lack one look further back.
        n_rows = season
        while len(windows):
            test = panel.test.select(windows)
            values = _latest_in_season(panel, positions, history, windows, season, n_rows)
            forecast[test.rows()] = values
            lacks_values = np.logical_or.reduceat(np.isnan(values), first_rows(test.sizes))
            windows = windows[lacks_values & (panel.known.sizes[windows] > n_rows)]
            n_rows *= 8

    windows = np.flatnonzero(panel.known.sizes)
    sizes = panel.test.sizes + np.minimum(panel.known.sizes, season)
    map_chunks(forecast_chunk, windows, sizes[windows])
    return forecast


def _latest_in_season(
    panel: Panel,
    positions: Positions,
    history: kernels.Column,
    windows: Integers,
    season: int,
    n_rows: int,
) -> Floats:
    """The naive forecast of some windows from the last `n_rows` rows that each may see."""
    recent = panel.known.select(windows).last(n_rows)
    (values,), _ = history.take(recent.row_numbers())

    # Rows share a key if they are of one window and at one point of its season.
    first_keys, n_keys = np.arange(len(windows)) * season, len(windows) * season
    known = np.repeat(first_keys, recent.sizes)
    wanted = np.repeat(first_keys, panel.test.sizes[windows])
    if season > 1:
        known += _remainder(positions.of_history(windows, n_rows), season)
        wanted += _remainder(positions.of_test(windows), season)
    if n_keys > 4 * (len(known) + len(wanted)):  # a long season must not cost memory
        distinct, keys = np.unique(np.concatenate([known, wanted]), return_inverse=True)
        known, wanted, n_keys = keys[: len(known)], keys[len(known) :], len(distinct)

    latest = np.full(n_keys, -1)
    has_value = np.flatnonzero(~np.isnan(values))
    np.maximum.at(latest, known[has_value], has_value)
    return np.where(latest >= 0, values[latest], np.nan)[wanted]


def _remainder(positions: Integers, season: int) -> Integers:
    return positions - positions // season * season  # NumPy vectorises // but not %
