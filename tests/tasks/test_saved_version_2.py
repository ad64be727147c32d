"""The states in saved/accumulator_v2.*, which must open in every later release."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fastmetrics as fm

SAVED = Path(__file__).parents[1] / "saved"
Y, P = np.array([1.0, 2, 3, 4]), np.array([2.0, 2, 2, 8])
CUBED = fm.Metric("cubed", lambda y, p: abs(y - p) ** 3)


def models(accumulator):
    keys = {
        "size": pd.Categorical(list("SLSL"), ["S", "L"], ordered=True),
        "hour": pd.DatetimeIndex(["2027-01-01 09:00"] * 3 + [None], tz="Asia/Tokyo"),
        "price": fm.bins(Y, [2.5]),
    }
    y = pd.DataFrame({"a": Y, "b": [1, np.nan, 5, 7]})
    accumulator.update(y, {3: np.c_[P, Y], 0.5: np.c_[Y, P]}, by=keys, sample_weight=[1, 2, 1, 0.5])


def distributions(accumulator):
    members = np.c_[P - 1, P, P + 3]
    accumulator.update(Y, {"ensemble": fm.Ensemble(members), "normal": fm.Normal(P, Y)})


def grid(accumulator):
    y = xr.DataArray(np.arange(12.0).reshape(2, 3, 2), {"lat": [10, 20, 30]}, ["t", "lat", "lon"])
    accumulator.update(y, y**1.1, where=y != 7)


SAMPLES = {
    "models": (models, lambda: fm.Accumulator(["rmse", "kge", "p90", CUBED], nan_policy="omit")),
    "distributions": (distributions, lambda: fm.Accumulator(["crps", "coverage_80", "mae"])),
    "grid": (grid, lambda: fm.Accumulator(["rmse", "bias"], axis="t")),
}


def from_json(name):
    saved = json.loads((SAVED / "accumulator_v2.json").read_text())[name]
    return fm.Accumulator.from_dict(saved, metrics=[CUBED])


def from_pickle(name):
    _, start = SAMPLES[name]
    return start().merge(pickle.loads((SAVED / "accumulator_v2.pickle").read_bytes())[name])


@pytest.mark.parametrize("load", [from_json, from_pickle])
@pytest.mark.parametrize("name", SAMPLES)
def test_it_opens_and_goes_on(name, load):
    add_rows, start = SAMPLES[name]
    opened, fresh = load(name), start()
    for accumulator in (opened, fresh, fresh):
        add_rows(accumulator)
    found, expected = opened.result(), fresh.result()
    assert (found.n, found.n_missing) == (expected.n, expected.n_missing)
    pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas(), rtol=1e-13)
