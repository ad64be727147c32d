"""Backtests of two models that are equally good, unless one is given an edge."""

import numpy as np

import fastmetrics as fm


def simulate(rng, n_series, n_cutoffs, horizon, *, stride=None, shock=0, habit=0, memory=0, edge=0):
    """The columns of a backtest in which the truth is 0.

    shock: the size of the part of each error that all series share.
    habit: how much the size of a model's errors varies from series to series.
    memory: 1 makes an error the sum of the surprises since its cutoff, and 0 the last alone.
    edge: the share by which the errors of b are larger.
    """
    cutoffs = np.arange(n_cutoffs) * (stride or horizon)
    times = cutoffs[:, None] + np.arange(1, horizon + 1)
    shape = (2, n_series, times.max() + 1)
    surprises = rng.normal(size=shape) + shock * rng.normal(size=shape[::2])[:, None]
    errors = surprises[:, :, times]
    errors = errors + memory * (errors.cumsum(axis=-1) - errors)
    errors *= np.exp(habit * rng.normal(size=(2, n_series, 1, 1)))
    return {
        "id": np.arange(n_series).repeat(times.size),
        "t": np.tile(times.ravel(), n_series),
        "cutoff": np.tile(cutoffs.repeat(horizon), n_series),
        "y": np.zeros(n_series * times.size),
        "a": errors[0].ravel(),
        "b": errors[1].ravel() * (1 + edge),
    }


def compare(cv, metric="mae", **options):
    keys = {"by": "id", "time": "t", "cutoff": "cutoff"}
    result = fm.evaluate_forecasts("y", ["a", "b"], data=cv, metrics=metric, **keys)
    return result.compare(metric, **{"reference": "a", "n_resamples": 199} | options)


def finds_a_difference(cv, metric="mae"):
    return bool({"better", "worse"} & set(compare(cv, metric).table["verdict"]))
