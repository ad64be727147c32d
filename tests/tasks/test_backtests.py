"""Rolling-origin backtests: cutoffs, steps, weights, scales and files."""

import copy
import json
import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from utilsforecast import losses
from utilsforecast.evaluation import evaluate as peer_evaluate

import fastmetrics as fm
from fastmetrics._reducers.moments import Plan

HORIZON, SEASON = 6, 4


def make_backtest(rng, freq="D", n_cutoffs=4, share_absent=0.0):
    """Series of unequal lengths and ends, with windows that overlap: (cv, history)."""
    windows, histories = [], []
    for i in range(7):
        times = pd.date_range("2027-01-01", periods=rng.integers(60, 80), freq=freq)[i:]
        y = rng.uniform(1, 9, len(times)) * (i + 1)
        y[: 3 * i] = 0
        rows = pd.DataFrame({"sku": f"s{i}", "ds": times, "y": y})
        histories.append(rows[rng.random(len(rows)) >= share_absent])
        for end in range(len(rows), 0, -3)[:n_cutoffs]:
            window = rows[end - HORIZON : end].assign(
                cutoff=times[end - HORIZON - 1], step=range(1, HORIZON + 1), revenue=end % 5 + i
            )
            windows.append(window[rng.random(HORIZON) >= share_absent])
    cv = pd.concat(windows, ignore_index=True)
    cv = cv.assign(a=cv["y"] + rng.normal(size=len(cv)), b=cv["y"] * 1.2)
    return cv, pd.concat(histories, ignore_index=True)


@pytest.fixture
def backtest(rng):
    return make_backtest(rng)


def run(cv, history, models=("a", "b"), **options):
    options = {"by": "sku", "time": "ds", "cutoff": "cutoff", "season": SEASON} | options
    return fm.evaluate_forecasts("y", models, data=cv, history=history, **options)


def errors_by_row(cv, history, freq="D", lag=SEASON, skip_leading_zeros=False):
    """The slow and obvious way: each window gets its own copy of the past."""
    found = []
    for (sku, cutoff), rows in cv.groupby(["sku", "cutoff"]):
        past = history[(history["sku"] == sku) & (history["ds"] <= cutoff)].set_index("ds")["y"]
        past = past.reindex(pd.date_range(past.index[0], cutoff, freq=freq))
        used = past[past.fillna(0).ne(0).cummax()] if skip_leading_zeros else past
        seasonal = [
            past[::-1].iloc[-step % SEASON :: SEASON].dropna().iloc[0] for step in rows["step"]
        ]
        scales = {"l1": used.diff(lag).abs().mean(), "l2": (used.diff(lag) ** 2).mean()}
        found.append(rows.assign(naive=past.dropna().iloc[-1], seasonal_naive=seasonal, **scales))
    wide = pd.concat(found)
    models = ["a", "b", "naive", "seasonal_naive"]
    rows = wide.melt([name for name in wide if name not in models], models, "model")
    errors = rows["value"] - rows["y"]
    return rows.assign(
        mae=errors.abs(),
        rmse=errors**2,
        mase=errors.abs() / rows["l1"],
        rmsse=errors**2 / rows["l2"],
    )


def scores_by(rows, keys, weights=1.0):
    names, weights = ["mae", "rmse", "mase", "rmsse"], pd.Series(weights, rows.index)
    keys = [rows[key] for key in keys]
    means = rows[names].mul(weights, axis=0).groupby(keys).sum()
    return means.div(weights.groupby(keys).sum(), axis=0) ** [1, 0.5, 1, 0.5]


def assert_table(table, expected):
    found = table.to_pandas().set_index(expected.index.names)[list(expected)]
    pd.testing.assert_frame_equal(found, expected, rtol=1e-12, check_index_type=False)


@pytest.mark.parametrize("freq", ["D", "B", "ME", "MS", "W", "6h"])
@pytest.mark.parametrize("share_absent", [0, 0.15])
def test_every_table_against_copies_of_the_past(rng, freq, share_absent):
    cv, history = make_backtest(rng, freq, share_absent=share_absent)
    result = run(cv.sample(frac=1, random_state=0), history)
    rows = errors_by_row(cv, history, freq)
    by_window = scores_by(rows, ["sku", "cutoff", "model"])
    assert_table(result.series, by_window)
    assert_table(result.summary, by_window.groupby("model").mean())
    assert_table(result.cutoffs, by_window.groupby(["cutoff", "model"]).mean())
    assert_table(result.steps, scores_by(rows, ["step", "model"]))
    assert_table(result.pooled, scores_by(rows, ["model"]))
    assert result.steps["n"].tolist() == rows.groupby(["step", "model"]).size().tolist()
    assert result.cutoffs["n_series"].sum() == len(by_window)
    assert result.summary["n_series"].tolist() == [7] * 4
    assert result.summary["n_windows"].tolist() == [28] * 4


@pytest.mark.parametrize("share_absent", [0, 0.15])
def test_weights_leading_zeros_and_the_scales_own_lag(rng, share_absent):
    cv, history = make_backtest(rng, share_absent=share_absent)
    cv.loc[cv["sku"] == "s2", "revenue"] = 0
    result = run(cv, history, sample_weight="revenue", skip_leading_zeros=True, scale_lag=1)
    rows = errors_by_row(cv, history, lag=1, skip_leading_zeros=True)
    by_window = scores_by(rows, ["sku", "cutoff", "model"])
    assert_table(result.series, by_window)
    weights = rows.groupby(["sku", "cutoff", "model"])["revenue"].first()
    assert result.series["weight"].tolist() == weights.tolist()
    for table, keys in ((result.summary, ["model"]), (result.cutoffs, ["cutoff", "model"])):
        totals = by_window.mul(weights, axis=0).groupby(keys).sum()
        assert_table(table, totals.div(weights.groupby(keys).sum(), axis=0))
    assert_table(result.steps, scores_by(rows, ["step", "model"], rows["revenue"]))
    assert "Weighted means over series and cutoffs" in str(result)


@pytest.mark.parametrize("skip_leading_zeros", [False, True])
def test_no_window_sees_a_value_after_its_cutoff(backtest, rng, skip_leading_zeros):
    cv, history = backtest
    history.loc[history["sku"] == "s3", "y"] = 0
    before = run(cv, history, skip_leading_zeros=skip_leading_zeros).series
    for cutoff in np.unique(cv["cutoff"])[::3]:
        noise = rng.normal(size=len(history)) * 1e100
        changed = history.assign(y=history["y"].where(history["ds"] <= cutoff, noise))
        after = run(cv, changed, skip_leading_zeros=skip_leading_zeros).series
        is_earlier = before["cutoff"] <= cutoff
        assert after.take(is_earlier) == before.take(is_earlier)
        assert is_earlier.all() or after != before


def test_the_history_may_stop_at_the_last_cutoff(backtest):
    cv, history = backtest
    last_cutoffs = history["sku"].map(cv.groupby("sku")["cutoff"].max())
    result, expected = run(cv, history[history["ds"] <= last_cutoffs]), run(cv, history)
    assert result.to_dict() == expected.to_dict()


@pytest.mark.parametrize(
    ("freq", "later"), [("B", "23h"), ("D", "23h"), ("W", "3D"), ("MS", "27D"), ("6h", "5h")]
)
def test_a_cutoff_between_two_rows(rng, freq, later):
    cv, history = make_backtest(rng, freq)
    cv = cv[(cv["step"] > 1) | (freq == "MS")]
    cutoffs = cv["cutoff"] + pd.Timedelta(later)
    if freq == "B":
        cutoffs += pd.to_timedelta(2 * (cutoffs.dt.day_of_week == 4), "D")
    result, expected = run(cv.assign(cutoff=cutoffs), history), run(cv, history)
    assert (result.summary, result.steps) == (expected.summary, expected.steps)


def test_counting_rows_where_a_window_has_only_some_steps(backtest):
    cv, history = backtest
    cv = cv[cv["step"].isin([2, 5])]
    assert run(cv, history, freq="rows").to_dict() == run(cv, history).to_dict()
    assert np.unique(run(cv, history).steps["step"]).tolist() == [2, 5]


def test_ten_times_the_cutoffs_read_no_more_of_the_history(rng, monkeypatch):
    history = pd.DataFrame({"sku": np.arange(5).repeat(300), "ds": np.tile(range(300), 5)})
    history["y"] = rng.normal(size=len(history))
    summarise, n_read = Plan.summarise, []

    def counting(plan, batch):
        n_read[-1] += batch.n_rows * ("history" in batch.truth.name)
        return summarise(plan, batch)

    monkeypatch.setattr(Plan, "summarise", counting)
    for n_cutoffs in (3, 30):
        cv = history[history["ds"] >= 300 - n_cutoffs]
        n_read.append(0)
        run(cv.assign(cutoff=cv["ds"] - 1, a=0.0, b=1.0), history)
    assert len(history) < n_read[0] == n_read[1] <= 2 * len(history)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_against_utilsforecast_on_a_real_cross_validation(backtest, library):
    history = library(backtest[1].rename(columns={"sku": "unique_id"}))
    models = {"ols": LinearRegression(), "ridge": Ridge(1e3)}
    freq = "D" if library is pd.DataFrame else "1d"
    forecaster = pytest.importorskip("mlforecast").MLForecast(models, freq=freq, lags=[1, 4])
    cv = forecaster.cross_validation(history, n_windows=3, h=5, step_size=2)
    scaled = [partial(f, seasonality=SEASON) for f in (losses.mase, losses.rmsse)]
    theirs = peer_evaluate(cv, [losses.mae, losses.rmse, *scaled], train_df=history)
    theirs = theirs if library is pd.DataFrame else theirs.to_pandas()
    expected = theirs.melt(["unique_id", "cutoff", "metric"], var_name="model").pivot_table(
        "value", ["unique_id", "cutoff", "model"], "metric"
    )
    result = run(cv, history, list(models), by="unique_id", baselines=False)
    assert_table(result.series, expected.rename_axis(columns=None))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda cv: cv.assign(cutoff=cv["cutoff"].mask(cv.index == 30, cv["ds"])),
            {},
            "series sku=s1 at the cutoff 2027-.* is not after that cutoff",
        ),
        (
            lambda cv: cv.assign(revenue=cv["revenue"] + (cv.index == 30)),
            {"sample_weight": "revenue"},
            "'revenue' varies within series sku=s1 at the cutoff",
        ),
        (
            lambda cv: cv.assign(revenue=1 - 2 * (cv["sku"] == "s4")),
            {"sample_weight": "revenue"},
            "negative for series sku=s4",
        ),
        (lambda cv: cv.assign(revenue=0), {"sample_weight": "revenue"}, "Every weight .* is zero"),
        (lambda cv: cv.assign(revenue=np.inf), {"sample_weight": "revenue"}, "'revenue' at row 0"),
        (lambda cv: pd.concat([cv, cv[30:31]]), {}, "sku=s1 at the cutoff .* has two rows"),
        (lambda cv: cv.assign(cutoff=cv["cutoff"].shift()), {}, "'cutoff' is missing at row 0"),
        (lambda cv: cv.assign(cutoff=3), {}, "'cutoff' .* both dates and numbers"),
        (lambda cv: cv, {"cutoff": None}, "two rows .* with cutoff="),
        (lambda cv: cv, {"time": None}, "with time="),
        (lambda cv: cv, {"by": ["sku", "cutoff"]}, "cannot be in by"),
        (lambda cv: cv, {"scale_lag": 0}, "scale_lag"),
        (lambda cv: cv, {"models": [], "baselines": False}, "nothing to score"),
    ],
)
def test_bad_backtests(backtest, change, options, message):
    with pytest.raises(ValueError, match=message):
        run(change(backtest[0]), backtest[1], **options)


def test_without_a_history(backtest):
    cv, history = backtest
    result = run(cv, None)
    expected = run(cv, history, baselines=False, metrics="mae,rmse,bias,smape,wape")
    assert result.to_dict() == expected.to_dict()
    for options in ({"metrics": "mase"}, {"baselines": True}):
        with pytest.raises(ValueError, match="Pass history="):
            run(cv, None, **options)


def test_baselines_alone_and_models_by_other_names(backtest):
    full = run(*backtest)["mase"]
    assert run(*backtest, [])["mase"] == {name: full[name] for name in ("naive", "seasonal_naive")}
    assert run(*backtest, {"mine": "b"}, baselines=False)["mase"] == {"mine": full["b"]}


def test_a_window_before_the_history_has_no_scale_or_baseline(backtest):
    cv, history = backtest
    first_cutoff = cv["cutoff"][cv["sku"] == "s0"].min()
    result = run(cv, history[(history["sku"] != "s0") | (history["ds"] > first_cutoff)])
    assert result.series["n"][:4].tolist() == [HORIZON, HORIZON, 0, 0]
    assert result.steps["mae"][::4] == pytest.approx(run(cv, history).steps["mae"][::4])
    assert result.steps["mase"][::4].mean() == pytest.approx(result["mase"]["a"])
    assert "mase is undefined for 2 windows" in str(result)


def test_missing_values_leave_their_rows_out_of_every_table(backtest):
    cv, history = backtest
    holed = cv.assign(a=cv["a"].mask(cv.index % 7 == 0), revenue=cv["revenue"].mask(cv.index == 1))
    result = run(holed, history, nan_policy="omit", sample_weight="revenue")
    expected = run(holed.dropna(), history, sample_weight="revenue")
    assert result.n_missing == len(cv) - expected.n
    for name in ("series", "steps", "cutoffs"):
        found, wanted = (getattr(own, name).to_pandas() for own in (result, expected))
        pd.testing.assert_frame_equal(found, wanted, rtol=1e-12)


def test_all_metrics_on_values_outside_some_domains(backtest):
    cv, history = backtest
    result = run(cv.assign(a=-3.0), history, metrics=["all", "kendall"])
    assert np.isnan(result["rmsle"]["a"])
    expected = fm.evaluate("y", "b", data=cv, by="step", metrics="kendall,medae,r2").groups
    for metric in ("kendall", "medae", "r2"):
        assert result.steps[metric][1::4] == pytest.approx(expected[metric])


def test_a_loss_of_ones_own(backtest):
    metrics = [fm.Metric("own", lambda y, p: abs(y - p)), "mae"]
    result = run(*backtest, metrics=metrics)
    assert result.steps["own"] == pytest.approx(result.steps["mae"])
    own, built_in = (result.compare(metric).table for metric in metrics)
    assert own["diff_low"] == pytest.approx(built_in["diff_low"])


@pytest.mark.parametrize("has_history", [True, False])
def test_cutoffs_keep_their_zone_through_a_clock_change(backtest, has_history):
    def localise(frame):
        times = frame.select_dtypes("datetime") + pd.Timedelta(days=20)
        return frame.assign(**{name: times[name].dt.tz_localize("Europe/Oslo") for name in times})

    cv, history = map(localise, backtest)
    result = run(cv, history if has_history else None)
    assert result.steps == run(backtest[0], backtest[1] if has_history else None).steps
    assert set(result.to_pandas()["cutoff"]) == set(cv["cutoff"])
    assert str(result.cutoffs.to_pandas()["cutoff"].dt.tz) == "Europe/Oslo"


def test_it_reads_like_a_report(backtest):
    result = run(*backtest)
    assert result["mase"] == dict(zip(result.summary["model"], result.summary["mase"], strict=True))
    assert result["mean_absolute_error"] is result["mae"]
    assert "MASE" in result
    assert result.get("r2") is None
    with pytest.raises(KeyError, match="r2"):
        result["r2"]
    assert list(result.to_pandas())[:4] == ["sku", "cutoff", "model", "n"]
    assert pd.DataFrame(result).loc["b", "rmse"] == result["rmse"]["b"]
    saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert saved["metrics"]["mase"] == result["mase"]
    assert saved["steps"]["step"][::4] == list(range(1, HORIZON + 1))
    for restored in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert restored.to_dict() == result.to_dict()
        with pytest.raises(ValueError, match="has no rows"):
            restored.compare()


def test_arrays_that_change_afterwards_are_noticed(backtest):
    cv = {name: column.to_numpy(copy=True) for name, column in backtest[0].items()}
    result = run(cv, backtest[1])
    cv["a"][3] += 1
    with pytest.raises(ValueError, match="have changed"):
        result.plot()


def test_the_plot_has_a_line_for_each_model(backtest):
    result = run(*backtest, {"<b>a": "a"})
    lines = result.plot().data
    assert [line.name for line in lines] == ["&lt;b&gt;a", "naive", "seasonal_naive"]
    assert list(lines[1].x) == list(range(1, HORIZON + 1))
    assert list(lines[1].y) == result.steps["mase"][1::3].tolist()
    assert list(result.plot("bias").data[0].y) == result.steps["bias"][::3].tolist()


WRITERS = {
    "csv": partial(pd.DataFrame.to_csv, index=False),
    "parquet": partial(pd.DataFrame.to_parquet, row_group_size=50),
    "tsv": partial(pd.DataFrame.to_csv, sep="\t", decimal=",", date_format="%d.%m.%Y"),
}


@pytest.mark.parametrize(
    "formats", [("csv", "csv"), ("csv", "parquet"), ("parquet", "tsv"), ("tsv", "tsv")]
)
@pytest.mark.parametrize("ids", [str, lambda sku: int(sku[1]) * 4, lambda sku: sku[1:]])
def test_files_give_what_frames_give(backtest, tmp_path, formats, ids):
    frames = [frame.assign(sku=frame["sku"].map(ids)) for frame in backtest]
    paths = [tmp_path / f"{name}.{own}" for name, own in zip("ab", formats, strict=True)]
    for frame, path, own in zip(frames, paths, formats, strict=True):
        WRITERS[own](frame, path)
    found, expected = run(*paths, sample_weight="revenue"), run(*frames, sample_weight="revenue")
    assert list(map(str, found.series["sku"])) == list(map(str, expected.series["sku"]))
    for metric in expected:
        assert found[metric] == pytest.approx(expected[metric], rel=1e-13)
        assert found.steps[metric] == pytest.approx(expected.steps[metric], rel=1e-13)


def test_a_bad_row_of_a_file_is_named_by_its_line(backtest, tmp_path):
    cv, history = backtest
    cv.assign(a=cv["a"].mask(cv.index == 9)).to_csv(tmp_path / "cv.csv", index=False)
    with pytest.raises(ValueError, match=r"column 'a' at .*line 11"):
        run(tmp_path / "cv.csv", history)


def test_dates_that_could_be_read_two_ways(tmp_path):
    (tmp_path / "past.csv").write_text("ds,y\n01/01/2027,1\n01/02/2027,3\n01/03/2027,2\n")
    (tmp_path / "cv.csv").write_text("ds,cutoff,y,a\n01/04/2027,01/03/2027,4,5\n")
    tables = tmp_path / "cv.csv", tmp_path / "past.csv"
    with pytest.raises(ValueError, match="date_format"):
        run(*tables, "a", by=None, season=1)
    result = run(*tables, "a", by=None, season=1, date_format="%d/%m/%Y")
    assert result.cutoffs["cutoff"][0] == np.datetime64("2027-03-01")
    files = [fm.Files(path, date_format="%m/%d/%Y") for path in tables]
    assert run(*files, "a", by=None, season=1).cutoffs["cutoff"][0] == np.datetime64("2027-01-03")
