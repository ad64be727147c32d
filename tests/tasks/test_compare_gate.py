"""A grossly worse model does not pass for an equal one."""

import numpy as np
import pandas as pd
import pytest
import scipy.signal

import fastmetrics as fm

WEEKS = fm.every("time", "1w")


def wandering(rng, shape, correlation):
    shocks = rng.normal(size=(*shape[:-1], shape[-1] + 300)) * np.sqrt(1 - correlation**2)
    return scipy.signal.lfilter([1], [1, -correlation], shocks)[..., 300:]


@pytest.fixture
def load(rng):
    """A year of hourly load, and two equally good forecasts whose errors last for days."""
    time = pd.date_range("2015-01-05", periods=51 * 168, freq="h")
    y = 7000 + 1000 * np.sin(np.arange(len(time)) * np.pi / 12) + rng.normal(0, 50, len(time))
    old, twin = y + 400 * wandering(rng, (2, len(time)), 0.97)
    return pd.DataFrame({"time": time, "y": y, "old": old, "twin": twin, "july": time.month == 7})


def compare_with_old(load, **options):
    return fm.compare("y", ["old", "new"], data=load, reference="old", n_resamples=200, **options)


@pytest.mark.parametrize("metric", ["rmse", "mse", "r2", "mae", "mape"])
@pytest.mark.parametrize("period", ["1w", "1mo", "1q"])
@pytest.mark.parametrize(("otherwise", "factor"), [("old", 2), ("twin", 2), ("twin", 10)])
def test_a_month_of_gross_errors_is_worse(load, otherwise, factor, period, metric):
    load["new"] = load[otherwise] * np.where(load["july"], factor, 1)
    found = compare_with_old(load, by=fm.every("time", period), metric=metric)
    groups = found.groups.to_pandas().query("model == 'new'")
    is_worse = groups["verdict"] == "worse"
    assert is_worse.sum() == (5 if period == "1w" else 1)
    assert groups["time"][is_worse].between("2015-06-29", "2015-07-31").all()
    assert is_worse.equals(groups["p_value"] <= 0.05)
    assert is_worse.equals((groups["diff_low"] > 0) | (groups["diff_high"] < 0))


def test_mending_a_month_of_gross_errors_is_better(load):
    load["new"], load["old"] = load["twin"], load["old"] * (1 + load["july"])
    assert compare_with_old(load, by=WEEKS).groups["verdict"].tolist().count("better") == 5


def test_a_fault_elsewhere_leaves_identical_predictions_alone(load):
    load["new"] = load["old"] + 900 * load["july"]
    groups = compare_with_old(load, by=fm.every("time", "1q")).groups
    for column in ("low", "high", "diff_low", "diff_high"):
        assert groups[column][2] == groups[column][3]


@pytest.mark.parametrize("period", ["1mo", "1q"])
def test_a_month_with_a_moderate_bias_is_usually_worse(rng, load, period):
    n_found = 0
    for _ in range(20):
        load["old"], load["new"] = load["y"].to_numpy() + 400 * wandering(rng, (2, len(load)), 0.97)
        load["new"] += 1200 * load["july"]
        n_found += compare_with_old(load, by=fm.every("time", period)).any_worse
    assert n_found >= 15


@pytest.mark.parametrize("shape", ["step", "drift"])
def test_a_lead_that_changes_its_size_is_still_a_lead(rng, shape):
    time, region = np.linspace(0, 1, 12_000), rng.integers(0, 3, 12_000)
    bias = 4 * (time > 2 / 3 if shape == "step" else time)
    y = rng.normal(0, 3, 12_000)
    models = {"old": rng.normal(0, 1, 12_000), "new": bias + rng.normal(0, 3, 12_000)}
    found = fm.compare(y, models, by=region, metric="mae", reference="old")
    assert found.table["verdict"].tolist() == ["reference", "worse"]
    assert found.groups["verdict"].tolist() == ["reference", "worse"] * 3


@pytest.mark.parametrize(
    ("n_groups", "n_rows", "correlation"),
    [(200, 24, 0.9), (50, 168, 0.99), (4, 168, 0.99), (1, 100, 0.99), (30, 24, 0.99)],
)
def test_a_long_lead_of_an_equal_model_is_rarely_a_verdict(rng, n_groups, n_rows, correlation):
    by, n_false = np.arange(n_groups).repeat(n_rows), 0
    for _ in range(30):
        errors = wandering(rng, (2, len(by)), correlation)
        found = fm.compare(0 * by, dict(enumerate(errors)), by=by, n_resamples=20)
        n_false += bool({"better", "worse"} & set(found.groups["verdict"]))
    assert n_false <= 3


@pytest.mark.parametrize("metric", ["rmse", "r2", "bias"])
def test_what_cannot_be_judged_but_scores_much_worse_is_named(rng, metric):
    y, by = rng.normal(0, 5, 404), np.repeat(["large", "tiny"], [400, 4])
    old = y + rng.normal(size=404)
    models = {"old": old, "new": old + 50 * (by == "tiny")}
    found = fm.compare(y, models, by=by, reference="old", metric=metric)
    assert "new scores much worse than old in 1 of 2 groups" in found.conclusion
    assert "group = tiny" in found.conclusion
    assert "No model is clearly worse" not in found.conclusion


def test_a_much_worse_score_overall_is_named(load):
    load["new"] = load["old"] * (1 + load["july"])
    assert "new scores much worse overall" in compare_with_old(load).conclusion


@pytest.mark.parametrize("metric", ["rmse", "mse", "r2"])
def test_losing_one_block_by_far_more_is_no_excuse(rng, metric):
    y = rng.normal(0, 5, 800)
    extra = np.sqrt([5, 6, 7, 5, 6, 7, 8, 24]).repeat(100)
    models = {"old": y + 1, "new": y + np.hypot(1, extra)}
    table = fm.compare(y, models, metric=metric, block_size=100).table
    assert table["verdict"][1] == "worse"
    assert table["p_value"][1] < 0.05


def test_the_note_on_few_blocks_names_the_option(load):
    load["new"] = load["twin"]
    assert "block_size" in compare_with_old(load, block_size=1000).notes[-1]


@pytest.mark.parametrize(("n_missing", "is_said"), [(20, False), (4284, True)])
def test_the_conclusion_says_if_many_rows_were_left_out(load, n_missing, is_said):
    load["new"] = load["twin"].mask(load.index < n_missing)
    conclusion = compare_with_old(load, nan_policy="omit").conclusion
    assert ("No model is scored on" in conclusion) == is_said
    said = "4,284 of 8,568 rows (50%), which have missing values, as in the predictions of new."
    assert conclusion.endswith(said) == is_said


def test_the_best_constant_has_no_bias(load):
    assert fm.compare("y", ["old"], data=load, metric="bias").baseline == 0


@pytest.mark.parametrize("form", ["names", "columns", "arrays"])
def test_groups_of_the_truth_do_not_fail_the_right_model(rng, form):
    rate = rng.lognormal(0, 0.7, 5000)
    rows = pd.DataFrame({"y": rng.poisson(rate), "right": rate, "flat": rate.mean()})
    y, edges = rows["y"].to_numpy(), [1, 2, 3]
    models = {name: rows[name] for name in ("right", "flat")}
    arguments = {
        "names": {"y_true": "y", "models": list(models), "data": rows, "by": fm.bins("y", edges)},
        "columns": {"y_true": rows["y"], "models": models, "by": fm.bins(rows["y"], edges)},
        "arrays": {"y_true": y, "models": models, "by": fm.bins(y, edges)},
    }[form]
    found = fm.compare(**arguments, reference="flat", n_resamples=99)
    assert not found.any_worse
    assert "Groups of the truth get no verdicts" in str(found)
