"""Input that could be read in two ways gets the right reading or an error, and never a guess."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fastmetrics as fm


def score_panel(data_keys, history_keys, **options):
    history = {"id": history_keys, "t": [1, 2, 3] * 2, "y": [1, 2, 4, 1, 3, 7]}
    data = {"id": data_keys, "t": [4, 5] * 2, "y": [1, 2, 3, 4], "m": [2, 2, 2, 2]}
    return fm.evaluate_forecasts("y", "m", data=data, history=history, by="id", **options)


@pytest.mark.parametrize("options", [{}, {"time": "t"}])
@pytest.mark.parametrize("twin", ["A", "a ", " a", "a\N{NO-BREAK SPACE}"])
@pytest.mark.parametrize("where", ["data", "one row"])
def test_a_series_that_is_spelt_in_two_ways(twin, where, options):
    keys = [twin if where == "data" else "a", twin, "b", "b"]
    with pytest.raises(ValueError, match="differ only in letter case or spaces"):
        score_panel(keys, list("aaabbb"), **options)


def test_a_history_that_changes_its_spelling():
    with pytest.raises(ValueError, match="'a' and 'A' in id"):
        score_panel(list("aabb"), list("Aaabbb"), time="t")


@pytest.mark.parametrize("options", [{}, {"time": "t"}])
def test_keys_in_which_case_matters(options):
    found = score_panel(list("aaAA"), list("aaaAAA"), **options)
    assert found["mase"] == score_panel(list("aabb"), list("aaabbb"), **options)["mase"]


def test_a_season_of_seven_is_a_week_for_a_shop_that_closes_at_weekends():
    days = pd.bdate_range("2024-01-01", periods=25)
    rows = pd.DataFrame({"t": days, "y": 10.0 * days.day_of_week})
    options = {"data": rows[20:], "history": rows[:20], "time": "t", "metrics": "mae"}
    assert fm.evaluate_forecasts("y", [], season=7, **options)["mae"]["seasonal_naive"] == 0
    stated = fm.evaluate_forecasts("y", [], season=7, freq="B", **options)
    assert stated["mae"]["seasonal_naive"] > 0


def test_members_among_two_dimensions_that_the_truth_lacks(rng):
    truth = xr.DataArray(rng.normal(size=6), dims="time")
    values = xr.DataArray(rng.normal(size=(6, 4, 3)), dims=("time", "run", "lead"))

    def crps(*arguments):
        return fm.evaluate(truth, fm.Ensemble(*arguments), axis="time", metrics="crps")["crps"]

    with pytest.raises(ValueError, match=r"could lie along any of \['run', 'lead'\]"):
        crps(values)
    xr.testing.assert_equal(crps(values.rename(run="member")), crps(values, "run"))
    assert crps(values, "run").dims == ("lead",)


@pytest.mark.parametrize("options", [{}, {"axis": 0}])
def test_frames_that_share_only_some_names(options):
    truth = pd.DataFrame({"height": [1.5, 2], "weight": [60.0, 80], "age": [30.0, 40]})
    renamed = truth.rename(columns={"age": "age_pred"})
    assert np.all(fm.evaluate(truth, renamed, **options)["mae"] == 0)
    with pytest.raises(ValueError, match="'weight' comes before 'height' in y_pred"):
        fm.evaluate(truth, renamed[["weight", "height", "age_pred"]], **options)
    steps, counted = truth.set_axis([1, 2, 3], axis=1), truth.set_axis([0, 1, 2], axis=1)
    assert np.all(fm.evaluate(steps, counted, **options)["mae"] == 0)
    later, earlier = truth.set_axis(list("bcd"), axis=1), truth.set_axis(list("abc"), axis=1)
    assert np.all(fm.evaluate(later, earlier, **options)["mae"] == 0)


def test_forecasts_with_unlike_quantiles_are_compared_by_crps_only_on_request(rng):
    data = {name: rng.normal(size=9) + 9 * i for i, name in enumerate("yabc")} | {"id": range(9)}
    models = {
        "wide": fm.Quantiles(list("abc"), [0.1, 0.5, 0.9]),
        "narrow": fm.Quantiles(list("abc"), [0.4, 0.5, 0.6]),
    }
    result = fm.evaluate_forecasts("y", models, data=pd.DataFrame(data), by="id", metrics="crps")
    with pytest.raises(ValueError, match="Name the metric"):
        result.compare()
    assert "crps does not rank these models fairly" in str(result.compare("crps"))
