import json
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from utilsforecast import losses
from utilsforecast.evaluation import evaluate as peer_evaluate

import fastmetrics as fm

SEASON = 4


@pytest.fixture
def panel(rng):
    """Daily series of unequal lengths: (test, history)."""
    tests, histories = [], []
    for i in range(12):
        n, horizon = rng.integers(6, 30), rng.integers(2, 11)
        days = pd.date_range("2027-01-01", periods=n + horizon) + pd.Timedelta(days=i)
        y = rng.uniform(1, 9, len(days))
        rows = pd.DataFrame({"sku": f"s{i}", "ds": days, "y": y})
        histories.append(rows[:n])
        tests.append(rows[n:].assign(a=y[n:] + rng.normal(size=horizon), b=5.0, lo=3.0, hi=7.0))
    return pd.concat(tests, ignore_index=True), pd.concat(histories, ignore_index=True)


def run(test, history, **options):
    options = {"by": "sku", "time": "ds", "season": SEASON} | options
    return fm.evaluate_forecasts("y", ["a", "b"], data=test, history=history, **options)


def test_each_series_is_scored_as_by_the_functions(panel):
    test, history = panel
    result = run(*panel, metrics="mae,medae,mase,rmsse", intervals={"a": {0.8: ("lo", "hi")}})
    series = result.series.to_pandas().set_index(["sku", "model"])
    for sku, rows in test.groupby("sku"):
        past = history["y"][history["sku"] == sku].to_numpy()
        scale = {"y_train": past, "season": SEASON}
        naive = {"naive": past[-1:], "seasonal_naive": past[-SEASON:]}
        for model, p in {
            "a": rows["a"],
            **{m: np.resize(v, len(rows)) for m, v in naive.items()},
        }.items():
            expected = {
                "n": len(rows),
                "mae": fm.mean_absolute_error(rows["y"], p),
                "medae": fm.median_absolute_error(rows["y"], p),
                "mase": fm.mean_absolute_scaled_error(rows["y"], p, **scale),
                "rmsse": fm.root_mean_squared_scaled_error(rows["y"], p, **scale),
            }
            assert dict(series.loc[sku, model][list(expected)]) == pytest.approx(expected)
        found, interval = series.loc[sku, "a"], (rows["y"], rows["lo"], rows["hi"])
        score = fm.mean_interval_score(*interval, level=0.8)
        assert found["coverage_80"] == pytest.approx(fm.interval_coverage(*interval))
        assert found["interval_score_80"] == pytest.approx(score)
        assert found["msis_80"] == pytest.approx(score * found["mase"] / found["mae"])
    a = series.xs("a", level="model")
    assert result.summary["mase"][0] == pytest.approx(a["mase"].mean())
    assert result.pooled["mae"][0] == pytest.approx(fm.mean_absolute_error(test["y"], test["a"]))
    assert result.pooled["mase"][0] == pytest.approx(np.average(a["mase"], weights=a["n"]))
    assert result.pooled["rmsse"][0] ** 2 == pytest.approx(
        np.average(a["rmsse"] ** 2, weights=a["n"])
    )
    assert json.dumps(result.to_dict(), allow_nan=False)


def test_against_utilsforecast(panel):
    test, history = panel
    scaled = [partial(f, seasonality=SEASON) for f in (losses.mase, losses.rmsse)]
    theirs = peer_evaluate(
        test.drop(columns=["lo", "hi"]),
        [losses.mae, losses.rmse, losses.bias, losses.smape, *scaled],
        train_df=history,
        id_col="sku",
        agg_fn="mean",
    ).set_index("metric")
    theirs.loc["smape"] *= 2  # theirs runs from 0 to 1
    summary = run(test, history).summary
    for name, scores in theirs.iterrows():
        assert summary[name][:2] == pytest.approx(scores.to_numpy(), rel=1e-12)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: pl.from_pandas(frame.sample(frac=1, random_state=1)),
        lambda frame: pl.from_pandas(frame).cast({"ds": pl.Date, "sku": pl.Categorical}).reverse(),
        lambda frame: frame[::-1].assign(ds=frame["ds"].astype(str)),
        lambda frame: frame[::-1].assign(ds=frame["ds"].dt.tz_localize("Asia/Tokyo")),
        lambda frame: frame[::-1].assign(ds=frame["ds"].dt.day_of_year),
        lambda frame: frame[::-1].assign(ds=frame["ds"].dt.to_period("D")),
    ],
)
def test_order_and_types_do_not_matter(panel, change):
    found, expected = run(*map(change, panel)).series, run(*panel).series
    pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas(), rtol=1e-13)


def test_a_baseline_that_never_has_a_score_blanks_no_other(panel):
    scores = run(*panel, metrics="pearson").summary["pearson"]
    assert np.isfinite(scores[:3]).tolist() == [True, False, False]


def test_undefined_series_are_left_out_for_all_models(panel):
    test, history = panel
    history.loc[history["sku"] == "s1", "y"] = 0.1
    test.loc[test["sku"] == "s2", ["y", "a"]] = 0
    result = run(test, history)
    assert result.n_undefined == dict.fromkeys(result.n_undefined, 0) | {
        "mase": 1,
        "rmsse": 1,
        "wape": 1,
    }
    assert "wape is undefined for 1 series" in str(result)
    for name, left_out in (("mase", "s1"), ("wape", "s2")):
        without = run(test[test["sku"] != left_out], history)
        assert result.summary[name] == pytest.approx(without.summary[name])
        assert np.isfinite(result.pooled[name]).all()


def test_a_missing_prediction_drops_its_row_for_all_models(panel):
    test, history = panel
    holed = test.assign(a=test["a"].mask(test.index % 5 == 0))
    with pytest.raises(ValueError, match="column 'a' at row 0"):
        run(holed, history)
    result = run(holed, history, nan_policy="omit")
    assert result.n_missing == holed["a"].isna().sum()
    assert result.summary["mase"] == pytest.approx(run(holed.dropna(), history).summary["mase"])


def test_naive_forecasts_reach_past_missing_history():
    history, test = {"y": [1, 2, 3, 5, np.nan]}, {"y": [0, 0], "a": [0, 0], "b": [0, 0]}
    options = {"by": None, "time": None, "season": 2}
    assert run(test, history, nan_policy="omit", **options).summary["bias"].tolist() == [0, 0, 5, 4]
    with pytest.raises(ValueError, match="of history at row 4"):
        run(test, history, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, h: (t, h.assign(ds=h["ds"].dt.day)), "'ds' .* both dates and numbers"),
        (lambda t, h: (t, h.assign(ds=h["ds"].dt.tz_localize("UTC"))), "'ds' .* time zone"),
        (
            lambda t, h: (pd.concat([t, t[-1:]]), h),
            "In data, series sku=s11 has two rows for ds=2027-",
        ),
        (lambda t, h: (t, pd.concat([h[:1], h])), "In history, series sku=s0 has two rows"),
        (lambda t, h: (t, pd.concat([h, t[-1:]])), "series sku=s11 runs to .* overlaps"),
        (lambda t, h: (t.assign(ds=t["ds"].dt.strftime("day %j")), h), "numbers or dates"),
        (lambda t, h: (t.assign(ds=t["ds"].shift()), h), "'ds' is missing at row 0"),
        (lambda t, h: (t, h.rename(columns={"y": "yy"})), "In history: .*There are: .*'yy'"),
    ],
)
def test_bad_panels(panel, change, message):
    with pytest.raises(ValueError, match=message):
        run(*change(*panel))


def test_series_are_listed_in_the_order_of_their_keys(panel):
    order = [f"s{i}" for i in range(11, -1, -1)]
    ordered = pd.CategoricalDtype(order, ordered=True)
    assert run(*panel).series["sku"][::4].tolist() == sorted(order)
    assert run(*(f.astype({"sku": ordered}) for f in panel)).series["sku"][::4].tolist() == order


def test_the_truth_is_no_model(panel):
    with pytest.raises(ValueError, match="'y' is named as both"):
        fm.evaluate_forecasts("y", ["a", "y"], data=panel[0], history=panel[1], by="sku")


@pytest.mark.parametrize("metric", ["poisson", "tweedie(1.5)", "gamma"])
def test_a_baseline_outside_the_domain_leaves_the_models_mean_alone(metric):
    history = {"id": list("aaabbb"), "y": [1, 2, 3, 2, 1, 0]}
    test = {"id": list("ab"), "y": [3, 4], "m": [3, 1]}
    result = fm.evaluate_forecasts("y", "m", data=test, history=history, by="id", metrics=metric)
    alone = fm.evaluate(test["y"], test["m"], metrics=metric)[metric]
    assert result.summary[metric] == pytest.approx([alone, 0])
    assert result.summary["n_series"].tolist() == result.counts[metric].tolist() == [2, 1]
    assert result.n_undefined == {metric: 0}
    assert f"The mean {metric} of naive covers 1 of the models' 2 series" in str(result)


def test_a_new_series_is_scored_without_a_scale_or_a_baseline():
    history = {"id": list("aaaa"), "y": [1, 3, 2, 5]}
    test = {"id": list("aabb"), "y": [4, 6, 7, 9], "m": [5, 5, 4, 6]}
    result = fm.evaluate_forecasts(
        "y", "m", data=test, history=history, by="id", metrics="mae,mase"
    )
    assert result.summary.to_dict() == {
        "model": ["m", "naive"],
        "n_series": [2, 1],
        "mae": [2, 1],
        "mase": [0.5, 0.5],
    }
    assert result.counts.to_dict() == {"model": ["m", "naive"], "mae": [2, 1], "mase": [1, 1]}
    assert result.series["n"].tolist() == [2, 2, 2, 0]
    assert result.pooled["n"].tolist() == [4, 2]
    assert result.n_undefined == {"mae": 0, "mase": 1}
    assert "Series in each mean" in str(result)
    assert "no history for 1 series" in str(result)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: rows[:0],
        lambda rows: rows[-1:],
        lambda rows: rows[-SEASON:],
        lambda rows: rows.assign(y=np.nan),
    ],
    ids=["new", "one_row", "one_season", "all_missing"],
)
def test_a_series_without_a_scale_changes_no_other_score(panel, spoil):
    test, history = panel
    is_spoilt = history["sku"] == "s3"
    spoilt = pd.concat([history[~is_spoilt], spoil(history[is_spoilt])])
    options = {"metrics": "mae,medae,mase", "nan_policy": "omit"}
    result = run(test, spoilt, **options)
    without = run(test[test["sku"] != "s3"], history, **options)
    assert result.summary["mae"][:2] == pytest.approx(run(*panel).summary["mae"][:2])
    assert result.summary["mase"] == pytest.approx(without.summary["mase"])
    assert result.pooled["mase"] == pytest.approx(without.pooled["mase"])
    assert result.counts["mase"].tolist() == [11] * 4


@pytest.mark.parametrize(
    "emptied",
    [lambda h: h[:0], lambda h: pl.from_pandas(h).clear(), lambda h: {name: [] for name in h}],
)
@pytest.mark.parametrize("by", ["sku", None])
def test_an_empty_history(panel, emptied, by):
    test, history = panel
    test = test[test["sku"] == "s0"]
    result = run(test, emptied(history), by=by, metrics="all")
    assert result.summary["mae"][0] == pytest.approx(fm.mean_absolute_error(test["y"], test["a"]))
    assert result.summary["n_series"].tolist() == [1, 1, 0, 0]
    assert np.isnan(result.summary["mase"]).all()


def test_a_series_whose_rows_are_all_missing_is_counted(panel):
    test, history = panel
    result = run(test.assign(y=test["y"].mask(test["sku"] == "s1")), history, nan_policy="omit")
    assert result.summary == run(test[test["sku"] != "s1"], history).summary
    assert "No scores for 1 series" in str(result)
    with pytest.raises(ValueError, match="No rows are left"):
        run(test.assign(y=np.nan), history, nan_policy="omit")


def test_m4_hourly_with_one_history_row_in_a_hundred_dropped(reference, rng):
    m4 = np.load(reference / "m4_hourly.npz")
    sizes, ids = np.diff(m4["offsets"]), np.arange(len(m4["test"]))
    hours = np.concatenate([np.arange(-size, 0) for size in sizes]).astype("M8[h]")
    history = pd.DataFrame({"id": ids.repeat(sizes), "t": hours, "y": m4["train"]})
    last_days = m4["train"][m4["offsets"][1:, None] - 24 + np.arange(48) % 24]
    test = {
        "id": ids.repeat(48),
        "t": np.tile(np.arange(48).astype("M8[h]"), len(ids)),
        "y": m4["test"].ravel(),
        "last_day": last_days.ravel(),
    }
    kept = history[rng.random(len(history)) > 0.01]
    options = {"by": "id", "time": "t", "season": 24, "metrics": "mase"}
    summary = fm.evaluate_forecasts("y", "last_day", data=test, history=kept, **options).summary
    assert summary["mase"][0] == pytest.approx(1.193, abs=0.003)
    assert summary["mase"][2] == pytest.approx(1.193, abs=0.015)  # some forecasts are a day older
