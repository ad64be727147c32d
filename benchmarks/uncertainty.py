"""Scores of ensembles, normal distributions, intervals and quantiles."""

from functools import partial

import numpy as np
import properscoring
import scoringrules

import fastmetrics as fm
from benchmarks.data import predictions, read_floor
from benchmarks.harness import FLOOR, OURS, Case, faster, within

_BOUNDS = "Three scores of intervals, or the CRPS of 5e6 x 9 quantiles"
_LEVELS = np.arange(1, 10) / 10


def _ensemble(n_rows, n_members, dtype, axis=-1):
    rng = np.random.default_rng(0)
    shape = (n_members, n_rows) if axis == 0 else (n_rows, n_members)
    y, members = rng.standard_normal(n_rows, dtype), rng.standard_normal(shape, dtype)
    return {
        OURS: lambda: fm.crps(y, fm.Ensemble(members, axis)),
        "properscoring": lambda: properscoring.crps_ensemble(y, members, axis=axis).mean(),
        "scoringrules": lambda: scoringrules.crps_ensemble(
            y, members, axis, estimator="qd", backend="numba"
        ).mean(),
    }


def _normal():
    y, mean, sd = predictions(10_000_000)
    return {
        OURS: lambda: fm.crps(y, fm.Normal(mean, sd)),
        "properscoring": lambda: properscoring.crps_gaussian(y, mean, sd).mean(),
    }


def _interval():
    y, p, _ = predictions()
    lower, upper = 0.8 * p, 1.3 * p
    return {
        OURS: lambda: fm.evaluate(y, fm.Interval(lower, upper)),
        FLOOR: read_floor(y, lower, upper),
    }


def _quantiles():
    y, p, _ = predictions(5_000_000)
    values = np.outer(p, 0.5 + _LEVELS)
    return {
        OURS: lambda: fm.crps(y, fm.Quantiles(values, _LEVELS)),
        FLOOR: read_floor(*np.split(np.append(values, y), 2)),
    }


def _ensemble_case(name, factor, *arguments):
    build, family = partial(_ensemble, *arguments), "CRPS of ensembles of 10 to 1,000 members"
    return Case(f"CRPS of {name}", build, (faster(factor, "properscoring"),), family)


CASES = [
    _ensemble_case("1e6 x 50 members, float32", 8, 1_000_000, 50, np.float32),
    _ensemble_case("1e6 x 50 members, float64", 5, 1_000_000, 50, np.float64),
    _ensemble_case("50 members x 1e6, float64", 5, 1_000_000, 50, np.float64, 0),
    _ensemble_case("1e6 x 10 members", 3, 1_000_000, 10, np.float64),
    _ensemble_case("5e4 x 1,000 members", 3, 50_000, 1000, np.float64),
    Case("CRPS of 1e7 normals", _normal, (faster(8, "properscoring"),)),
    Case("Coverage, width and score of an interval", _interval, (within(1.3),), _BOUNDS),
    Case("CRPS of 5e6 x 9 quantiles", _quantiles, (within(1.3),), _BOUNDS),
]
