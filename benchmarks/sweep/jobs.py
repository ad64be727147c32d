"""The jobs that the sweep covers."""

import statistics
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.sweep import comparing, forecasts, functions, grids, sources, tables, uncertainty

SMALL = 100_000  # values


class Job(NamedTuple):
    draw: Callable  # from a generator and the most values, to a Trial
    n_cases: int


JOBS = {
    "Drop-ins": Job(functions.draw_drop_in, 70),
    "Other functions": Job(functions.draw_other, 40),
    "Reports": Job(tables.draw_overall, 40),
    "Reports by key": Job(tables.draw_grouped, 40),
    "Reports by period or bin": Job(tables.draw_segments, 24),
    "Accumulator": Job(tables.draw_accumulator, 24),
    "Axes and masks": Job(grids.draw_grid, 40),
    "Distributions": Job(uncertainty.draw_score, 30),
    "Calibration": Job(uncertainty.draw_calibration, 20),
    "compare": Job(comparing.draw_comparison, 16),
    "rank_models": Job(comparing.draw_ranking, 12),
    "Forecasts and backtests": Job(forecasts.draw_forecasts, 24),
    "Files": Job(sources.draw_file, 30),
    "Lazy queries": Job(sources.draw_lazy, 16),
    "Dask": Job(sources.draw_dask, 16),
    "The command": Job(sources.draw_command, 6),
}


def draw_trial(job, seed, number, max_values):
    """Each case has a generator of its own, so that it can be repeated alone."""
    rng = np.random.default_rng([seed, zlib.crc32(job.encode()), number])
    return JOBS[job].draw(rng, max_values)


def summarise(outcomes):
    def of(chosen):
        return {
            "n_cases": len(chosen),
            "n_short": sum(own.is_short for own in chosen),
            "speedup": statistics.median(own.speedup for own in chosen) if chosen else None,
        }

    return {
        "small": of([own for own in outcomes if own.n_values < SMALL]),
        "large": of([own for own in outcomes if own.n_values >= SMALL]),
    }
