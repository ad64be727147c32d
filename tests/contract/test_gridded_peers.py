"""Scores along named dimensions agree with xskillscore and scores, where the definitions do."""

import numpy as np
import pytest

import fastmetrics as fm

xr = pytest.importorskip("xarray")


@pytest.fixture
def fields(rng):
    coords = {"time": range(30), "lat": [-60.0, 0, 30], "lon": range(4)}
    obs = xr.DataArray(rng.normal(10, 2, (30, 3, 4)), coords)
    forecast = obs + rng.normal(0.3, 1, obs.shape)
    weights = np.cos(np.deg2rad(obs.lat)) * xr.ones_like(obs.lon)
    return obs.where(rng.random(obs.shape) > 0.05), forecast, weights


@pytest.mark.parametrize("dims", [["time"], ["lat", "lon"]])
def test_xskillscore(fields, dims):
    xs = pytest.importorskip("xskillscore")
    obs, forecast, weights = fields
    weights = weights if "lat" in dims else None
    peers = {"rmse": xs.rmse, "mse": xs.mse, "mae": xs.mae, "pearson": xs.pearson_r}
    peers |= {"mape": xs.mape, "bias": xs.me, "smape": xs.smape}
    factors = {"bias": -1, "smape": 2}
    if weights is None:
        peers |= {"r2": xs.r2, "medae": xs.median_absolute_error, "spearman": xs.spearman_r}
    options = {"metrics": list(peers), "sample_weight": weights, "nan_policy": "omit"}
    report = fm.evaluate(obs, forecast, axis=dims, **options)
    for name, peer in peers.items():
        weighted = {} if weights is None else {"weights": weights}
        theirs = peer(obs, forecast, dim=dims, skipna=True, **weighted) * factors.get(name, 1)
        np.testing.assert_allclose(report[name], theirs, 1e-10, err_msg=name)


@pytest.mark.parametrize("dims", [["time"], ["lat", "lon"]])
def test_scores(fields, dims):
    continuous = pytest.importorskip("scores.continuous")
    obs, forecast, weights = fields
    peers = {"rmse": continuous.rmse, "mae": continuous.mae, "bias": continuous.additive_bias}
    options = {"axis": dims, "nan_policy": "omit"}
    report = fm.evaluate(obs, forecast, metrics=list(peers), sample_weight=weights, **options)
    for name, peer in peers.items():
        theirs = peer(forecast, obs, reduce_dims=dims, weights=weights)
        np.testing.assert_allclose(report[name], theirs, 1e-10, err_msg=name)
    forecast = forecast.where(obs.notnull())
    peers = {"nse": continuous.nse, "kge": continuous.kge}
    report = fm.evaluate(obs, forecast, metrics=list(peers), **options)
    for name, peer in peers.items():
        theirs = peer(forecast, obs, reduce_dims=dims)
        np.testing.assert_allclose(report[name], theirs, 1e-10, err_msg=name)
