"""Fields of 365 x 181 x 360 float32 values, reduced along some of their axes."""

import functools
from functools import partial

import numpy as np
import scores.continuous
import xarray as xr
import xskillscore

import fastmetrics as fm
from benchmarks.data import read_floor
from benchmarks.harness import FLOOR, OURS, Case, faster, within

SHAPE = 365, 181, 360


@functools.lru_cache(maxsize=1)
def fields(missing=0.0, order="C"):
    """Daily temperatures on a grid of one degree, and a forecast of them."""
    rng = np.random.default_rng(0)
    y = 280 + 10 * rng.standard_normal(SHAPE, np.float32)
    p = y + rng.standard_normal(SHAPE, np.float32)
    if missing:
        y[rng.random(SHAPE, np.float32) < missing] = np.nan
    coords = {"time": np.arange(365), "lat": np.linspace(-90, 90, 181), "lon": np.arange(360)}
    return tuple(xr.DataArray(np.asarray(own, order=order), coords) for own in (y, p))


def rmse_map(missing):
    y, p = fields(missing)
    policy = "omit" if missing else "raise"
    return {
        OURS: partial(fm.evaluate, y, p, axis="time", metrics="rmse", nan_policy=policy),
        "xskillscore": partial(xskillscore.rmse, y, p, dim="time", skipna=bool(missing)),
        "scores": partial(scores.continuous.rmse, p, y, reduce_dims="time"),
    }


def three_maps():
    y, p = fields(0.05)
    metrics = ["rmse", "bias", "pearson"]
    peers = xskillscore.rmse, xskillscore.me, xskillscore.pearson_r
    return {
        OURS: partial(fm.evaluate, y, p, axis="time", metrics=metrics, nan_policy="omit"),
        "xskillscore": lambda: [peer(p, y, dim="time", skipna=True) for peer in peers],
    }


def weighted_by_latitude():
    y, p = fields(0.05)
    weights, space = np.cos(np.deg2rad(y.lat)), ["lat", "lon"]
    full = weights.broadcast_like(y.isel(time=0, drop=True))
    options = {"sample_weight": weights, "metrics": "rmse", "nan_policy": "omit"}
    return {
        OURS: partial(fm.evaluate, y, p, axis=space, **options),
        "xskillscore": partial(xskillscore.rmse, y, p, dim=space, weights=full, skipna=True),
        "scores": partial(scores.continuous.rmse, p, y, reduce_dims=space, weights=weights),
    }


def along(axis, order):
    y, p = (own.to_numpy() for own in fields(order=order))
    return {
        OURS: partial(fm.evaluate, y, p, axis=axis, metrics="rmse"),
        FLOOR: read_floor(y.ravel("K"), p.ravel("K")),
    }


GAPS = "An RMSE map, or a series weighted by latitude, with 5% NaN"
AXES = "RMSE along each set of axes, in C and F order"
CASES = [
    Case("RMSE map over time", partial(rmse_map, 0.0), (faster(2.5, "xskillscore"),)),
    Case("RMSE map, 5% NaN", partial(rmse_map, 0.05), (faster(8, "scores"),), GAPS),
    Case("RMSE by time, weighted, 5% NaN", weighted_by_latitude, (faster(10, "scores"),), GAPS),
    Case("RMSE, bias and Pearson maps, 5% NaN", three_maps, (faster(40, "xskillscore"),)),
    *(
        Case(f"RMSE along {axis}, {order} order", partial(along, axis, order), (within(2),), AXES)
        for order in "CF"
        for axis in (0, 1, 2, (0, 1), (0, 2), (1, 2), (0, 1, 2))
    ),
]
