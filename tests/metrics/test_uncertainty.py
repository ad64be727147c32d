"""Predicted distributions: exact answers, published ones, the peers', and bad input."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from scipy import stats

import fastmetrics as fm
from tests.distribution_oracle import DistributionOracle

Y = np.array([1.0, 2, 3, 4])
NINE_LEVELS = np.arange(1, 10) / 10


def test_worked_examples():
    ensemble = fm.evaluate([2], fm.Ensemble([[1, 3, 6]]), metrics="crps,crps_fair,spread_skill")
    assert list(ensemble.values()) == pytest.approx([8 / 9, 1 / 3, 2.17945], abs=1e-5)
    normal = fm.evaluate([2], fm.Normal([3], [2]), metrics="crps,log_score")
    assert list(normal.values()) == pytest.approx([0.66281, 1.73709], abs=1e-5)


@pytest.mark.kernel
@pytest.mark.parametrize(("offset", "dtype"), [(0, "f4"), (1e14, "f8"), (2**62, "i8")])
@pytest.mark.parametrize("n_members", [1, 2, 7, 8, 9, 23, 50, 64, 257, 10_000])
def test_the_crps_is_the_double_sum(rng, n_members, offset, dtype):
    n_rows = 9 if n_members < 1000 else 1
    values = (offset + rng.integers(0, 20, (n_rows, 1 + n_members))).astype(dtype)
    y, members = values[:, 0], values[:, 1:]
    oracle = DistributionOracle("ensemble", y, members)
    assert fm.crps(y, fm.Ensemble(members)) == pytest.approx(oracle.score("crps"), rel=1e-14)
    if n_members > 1:
        fair = fm.crps(y, fm.Ensemble(members.T.copy(), axis=0), fair=True)
        assert fair == pytest.approx(oracle.score("crps_fair"), rel=1e-14)
    if n_members > 2 and dtype != "i8":
        members[:, 2:][rng.random((n_rows, n_members - 2)) < 0.3] = np.nan
        oracle = DistributionOracle("ensemble", y, members)
        report = fm.evaluate(y, fm.Ensemble(members), metrics="crps,crps_fair", nan_policy="omit")
        assert dict(report) == pytest.approx({name: oracle.score(name) for name in report}, 1e-14)


@pytest.mark.kernel
def test_quantiles_are_numpys_for_any_number_of_members(rng):
    for n_members in range(1, 140):
        y, members = rng.normal(size=17), rng.normal(size=(17, n_members))
        members[0, 1::2] = np.nan
        names = [f"pinball({level})" for level in NINE_LEVELS]
        report = fm.evaluate(y, fm.Ensemble(members), metrics=names, nan_policy="omit")
        errors = y - np.nanquantile(members, NINE_LEVELS, axis=1)
        losses = errors * (NINE_LEVELS[:, None] - (errors < 0))
        assert list(report.values()) == pytest.approx(losses.mean(axis=1), rel=1e-13)


@pytest.mark.kernel
def test_many_blocks_give_the_same_bits_on_any_number_of_threads(rng, threads):
    y, members = rng.normal(size=300_003), rng.normal(size=(300_003, 5))
    reports = []
    for n_threads in (1, 2):
        fm.set_num_threads(n_threads)
        report = fm.evaluate(y, fm.Ensemble(members), metrics="crps,mae,medae", by=y > 0)
        reports.append({**report, "plain": fm.crps(y, fm.Ensemble(members))})
    assert reports[0] == reports[1]
    assert reports[0]["plain"] == pytest.approx(reports[0]["crps"], rel=1e-14)
    errors = abs(y - members.mean(axis=1))
    assert [report["mae"], report["medae"]] == pytest.approx([errors.mean(), np.median(errors)])


def test_memory_does_not_follow_the_rows(rng):
    members = np.broadcast_to(rng.normal(size=10), (3_000_000, 10))
    tracemalloc.start()
    fm.evaluate(members[:, 0], fm.Ensemble(members))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8e6 * fm.get_num_threads()


def test_coverage_is_a_count_over_a_count(rng):
    y = rng.random(100_003)
    assert fm.interval_coverage(y, 0 * y, 0 * y + 0.3) == np.count_nonzero(y <= 0.3) / len(y)
    report = fm.evaluate(y, fm.Interval(y, y), sample_weight=rng.random(len(y)), by=y // 0.01)
    assert set(report.groups["coverage_80"]) == {1}


def test_an_infinite_bound_covers():
    interval = fm.Interval([0, -np.inf, 4, 0], [2, 2, np.inf, 5])
    assert list(fm.evaluate(Y, interval).values()) == [0.75, math.inf, math.inf]
    groups = fm.evaluate(Y, interval, by=[0, 1, 1, 0]).groups
    assert groups["width_80"].tolist() == [3.5, math.inf]


def test_crossed_bounds_are_scored_as_given_and_counted():
    report = fm.evaluate(Y, {"a": fm.Interval([0, 3, 2, 3], [2, 1, 4, 5], 0.5)})
    assert (report["coverage_50"], report["interval_score_50"]) == ({"a": 0.75}, {"a": 3})
    assert "bounds of model 'a' cross in 1 of 4 rows" in report.notes[0]


def test_an_sd_of_zero():
    report = fm.evaluate(Y, fm.Normal([2, 2, 2, 8], np.zeros(4)))
    assert (report["crps"], report["coverage_80"]) == (1.5, 0.25)
    assert math.isnan(report["log_score"])


def test_a_point_has_a_crps_beside_a_distribution_and_as_a_baseline():
    models = {"point": [2, 2, 2, 8], "ensemble": fm.Ensemble(np.add.outer(Y, [-1, 1]))}
    report = fm.evaluate(Y, models, metrics="crps,pinball(0.9),d2_pinball(0.5)", baselines=True)
    assert report["crps"] == {"point": 1.5, "ensemble": 0.5}
    assert report["pinball(0.9)"] == pytest.approx({"point": 0.35, "ensemble": 0.08})
    assert report["d2_pinball(0.5)"] == {"point": -0.5, "ensemble": 1}
    assert report.baselines["crps"].tolist() == [1]


def test_levels_that_were_computed_are_found():
    quantiles = fm.Quantiles(
        np.add.outer(Y, np.arange(-4, 5)), np.linspace(0.1, 0.9, 9, dtype="f4")
    )
    assert fm.evaluate(Y, quantiles, metrics="width_40")["width_40"] == 4
    assert fm.evaluate(Y, quantiles)["width_80"] == 8


def test_an_accumulator_keeps_to_its_first_kind():
    accumulator = fm.Accumulator("all")
    accumulator.update(Y, fm.Interval(Y - 1, Y + 1, 0.9))
    assert list(accumulator.result()) == ["coverage_90", "width_90", "interval_score_90"]
    with pytest.raises(ValueError, match="another kind"):
        accumulator.update(Y, Y)


GAPPY = fm.Ensemble([[1, 2], [1, np.nan], [1, 2], [1, 2]])


@pytest.mark.parametrize(
    ("prediction", "options", "message"),
    [
        (fm.Normal(Y, [1, 1, -1, 1]), {}, "negative, but it is -1.0 in the sd of y_pred at row 2"),
        (fm.Normal(Y, [1, 1, -1, 1]), {"metrics": "medae"}, "cannot be negative"),
        (GAPPY, {}, "missing in y_pred at row 1"),
        (GAPPY, {"metrics": "crps_fair", "nan_policy": "omit"}, "two members.*at row 1"),
        (fm.Ensemble(Y[:, None]), {"metrics": "crps_fair"}, "at least two members"),
        (fm.Ensemble([[1, np.inf]] * 4), {"nan_policy": "omit"}, "infinity.*at row 0"),
        (fm.Ensemble([[-1.7e308, 1.7e308]] * 4), {"metrics": "crps"}, "range"),
        (fm.Interval([0, np.inf, 0, 0], Y), {}, "infinity.*lower bound of y_pred at row 1"),
        (fm.Interval(Y + 1, Y), {}, "cross in 4 of 4 rows"),
        (fm.Quantiles([[1, 2]] * 4, [0.9, 0.1]), {}, "cross in 4 of 4 rows"),
        (fm.Interval(Y, Y), {"metrics": "coverage_90"}, "needs the 0.05 and 0.95 quantiles"),
        (fm.Interval(Y, Y), {"metrics": "coverage_0.8"}, "needs a percentage"),
        (Y, {"metrics": "crps"}, "needs an Ensemble, a Normal or Quantiles, not a point"),
    ],
)
def test_bad_input(prediction, options, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate(Y, prediction, **options)


@pytest.mark.parametrize("weights", [[1, -1, 1, 1], [1, np.nan, 1, 1], [np.inf] * 4, [0.0] * 4])
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="weight"):
        fm.crps(Y, fm.Normal(Y, Y), sample_weight=np.array(weights))


def test_an_interval_has_no_point_to_diagnose():
    with pytest.raises(ValueError, match="needs a point prediction"):
        fm.diagnose(Y, fm.Interval(Y, Y))


def test_against_properscoring_and_scores(rng):
    properscoring, xr = pytest.importorskip("properscoring"), pytest.importorskip("xarray")
    scores = pytest.importorskip("scores")
    y, mean, members = rng.normal(size=500), rng.normal(size=500), rng.normal(size=(500, 20))
    sd = 10 ** rng.uniform(-3, 2, 500)
    theirs = properscoring.crps_gaussian(y, mean, sd).mean()
    assert fm.crps(y, fm.Normal(mean, sd)) == pytest.approx(theirs, rel=1e-13)
    theirs = properscoring.crps_ensemble(y, members).mean()
    assert fm.crps(y, fm.Ensemble(members)) == pytest.approx(theirs, rel=1e-13)
    y, members = xr.DataArray(y, dims="t"), xr.DataArray(members.T, dims=("member", "t"))
    theirs = scores.probability.crps_for_ensemble(members, y, "member", method="fair").item()
    assert fm.crps(y, fm.Ensemble(members, "member"), fair=True) == pytest.approx(theirs, rel=1e-13)
    lower, upper = members[0] - 9, members[1] + 0.5
    theirs = scores.continuous.interval_score(lower, upper, y, 0.8)["total"].item()
    assert fm.mean_interval_score(y, lower, upper, level=0.8) == pytest.approx(theirs, rel=1e-13)


def test_the_forecast_hubs_weighted_interval_scores(reference):
    path = reference / "covid_deaths_quantiles.csv"
    columns = [name for name in pd.read_csv(path, nrows=0) if name.startswith("q0")]
    quantiles = fm.Quantiles(columns, [float(name[1:]) for name in columns])
    groups = fm.evaluate("observed", quantiles, data=path, by="model").groups
    scores = (float(f"{score:.3g}") for score in groups["crps"])
    assert dict(zip(groups["model"], scores, strict=True)) == {
        "EuroCOVIDhub-baseline": 159,
        "EuroCOVIDhub-ensemble": 41.4,
        "UMass-MechBayes": 52.7,
        "epiforecasts-EpiNow2": 66.6,
    }


def test_the_pooled_wql_of_m4s_seasonal_naive(reference):
    with np.load(reference / "m4_hourly.npz") as m4:
        histories, y = np.split(m4["train"].astype(float), m4["offsets"][1:-1]), m4["test"].ravel()
    mean = np.concatenate([np.tile(own[-24:], 2) for own in histories])
    scales = [np.sqrt(np.mean((own[24:] - own[:-24]) ** 2)) for own in histories]
    sd = np.outer(scales, np.sqrt([1, 2]).repeat(24)).ravel()
    values = mean[:, None] + np.outer(sd, stats.norm.ppf(NINE_LEVELS))
    report = fm.evaluate(y, fm.Quantiles(values, NINE_LEVELS))
    assert report["wql"] == pytest.approx(0.0375726, abs=5e-8)


def test_quantiles_of_a_distribution_do_not_beat_that_distribution(rng):
    y, levels = rng.normal(size=2000), [0.1, 0.5, 0.9]
    models = {
        "normal": fm.Normal(0 * y, 1.0),
        "quantiles": fm.Quantiles(np.tile(scipy.stats.norm.ppf(levels), (len(y), 1)), levels),
    }
    comparison = fm.compare(y, models)
    assert comparison.metric == "interval_score_80"
    assert comparison.table["diff"] == pytest.approx([0, 0], abs=1e-9)
    assert any("crps does not rank" in note for note in fm.evaluate(y, models).notes)
