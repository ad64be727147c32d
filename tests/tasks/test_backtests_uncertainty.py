"""Backtests of intervals, quantiles, ensembles and normal distributions."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from utilsforecast import losses
from utilsforecast.evaluation import evaluate as peer_evaluate

import fastmetrics as fm
from tests.tasks.test_backtests import errors_by_row, make_backtest, run

LEVELS = [0.025, 0.1, 0.5, 0.9, 0.975]
COLUMNS = ["a-lo-95", "a-lo-80", "a", "a-hi-80", "a-hi-95"]
MODELS = {
    "quantiles": fm.Quantiles(COLUMNS, LEVELS),
    "ensemble": fm.Ensemble(COLUMNS),
    "normal": fm.Normal("a", "sd"),
}


@pytest.fixture
def backtest(rng):
    cv, history = make_backtest(rng)
    cv["sd"] = rng.uniform(0.5, 2, len(cv))
    for column, level in zip(COLUMNS, LEVELS, strict=True):
        cv[column] = cv["a"] + cv["sd"] * stats.norm.ppf(level)
    return cv, history


@pytest.mark.parametrize("name", MODELS)
def test_windows_and_steps_are_scored_as_by_evaluate(backtest, name):
    cv, history = backtest
    result = run(cv, history, MODELS | {"point": "b"})
    metrics = ["mae", "crps", "wql", "coverage_80", "interval_score_80"]
    evaluate = partial(fm.evaluate, "y", MODELS[name], metrics=metrics)
    for table, by in ((result.series, ["sku", "cutoff"]), (result.steps, "step")):
        found, expected = table.take(table["model"] == name), evaluate(data=cv, by=by).groups
        for metric in metrics:
            assert found[metric] == pytest.approx(expected[metric], rel=1e-12)
    pooled = result.pooled.take(result.pooled["model"] == name)
    assert pooled["wql"] == pytest.approx(evaluate(data=cv)["wql"])

    rows = (
        errors_by_row(cv, history).query("model == 'naive'").merge(cv[["sku", "cutoff", "ds", "a"]])
    )
    crps = evaluate(data=rows, by=["sku", "cutoff", "ds"])
    scaled = pd.Series(crps.groups["crps"] / rows["l1"])
    assert result["scaled_crps"][name] == pytest.approx(scaled.mean())
    by_step = result.steps["scaled_crps"][result.steps["model"] == name]
    assert by_step == pytest.approx(scaled.groupby(rows["step"]).mean())


def test_a_point_forecast_has_a_crps_only_beside_a_distribution(backtest):
    result = run(*backtest, MODELS | {"point": "b"})
    for model in ("point", "naive"):
        assert result["scaled_crps"][model] == pytest.approx(result["mase"][model])
        assert np.isnan(result["coverage_80"][model])
    table = result.compare("scaled_crps").table
    scores = dict(zip(table["model"], table["score"], strict=True))
    assert scores == pytest.approx(result["scaled_crps"])
    for metric in ("crps", "scaled_crps", "wql", "msis_80", "log_score"):
        with pytest.raises(ValueError, match="needs"):
            run(*backtest, metrics=metric)


def test_levels_find_their_columns_and_agree_with_utilsforecast(backtest):
    cv, history = backtest
    metrics = ["crps", "pinball(0.9)", "width_95", "mase"]
    result = run(cv, history, "a", intervals=[0.8, 0.95], metrics=metrics, baselines=False)
    theirs = peer_evaluate(
        cv[["sku", "ds", "cutoff", "y", *COLUMNS]],
        [losses.coverage, losses.mqloss, losses.quantile_loss],
        level=[80, 95],
        id_col="sku",
    )
    theirs = theirs.groupby("metric")["a"].mean()
    assert result["coverage_80"]["a"] == pytest.approx(theirs["coverage_level80"])
    assert result["coverage_95"]["a"] == pytest.approx(theirs["coverage_level95"])
    assert result["crps"]["a"] == pytest.approx(2 * theirs["mqloss"])
    assert result["pinball(0.9)"]["a"] == pytest.approx(theirs["quantile_loss_q0.9"])
    assert result["width_95"]["a"] == pytest.approx((cv["a-hi-95"] - cv["a-lo-95"]).mean())
    with pytest.raises(ValueError, match=r"In data: .*'b-lo-80'"):
        run(cv, history, intervals=[0.8])


@pytest.mark.parametrize(("column", "bound"), [("a-lo-80", -np.inf), ("a-hi-80", np.inf)])
@pytest.mark.parametrize("as_model", [False, True])
def test_an_infinite_bound_covers_and_has_an_infinite_width_and_score(
    backtest, column, bound, as_model
):
    cv, history = backtest
    cv = cv.assign(**{"a-lo-80": cv["y"] - 1, "a-hi-80": cv["y"] + 1})
    cv.loc[0, column] = bound
    options = {"models": "a", "intervals": [0.8], "metrics": "width_80"}
    if as_model:
        options = {"models": {"a": fm.Interval("a-lo-80", "a-hi-80", 0.8)}}
    result = run(cv, history, baselines=False, **options)
    for table in (result.series, result.summary, result.pooled, result.steps, result.cutoffs):
        assert (table["coverage_80"] == 1).all()
        for name in ("width_80", "interval_score_80", "msis_80"):
            assert np.isposinf(table[name]).sum() == 1
            assert not np.isnan(table[name]).any()
    assert np.sort(result.series["width_80"])[:-1] == pytest.approx(2)
    assert not any(result.n_undefined.values())


def test_crossed_bounds_are_counted_in_a_note(backtest):
    cv, history = backtest
    cv.loc[:1, "a-lo-80"] = cv["a-hi-80"] + 1
    (note,) = run(cv, history, "a", intervals=[0.8]).notes
    assert "cross" in note
    assert "2 " in note


def test_all_models_share_the_rows_that_have_any_member(backtest):
    cv, history = backtest
    cv.loc[0, COLUMNS] = cv.loc[1, COLUMNS[0]] = cv.loc[2, "b"] = np.nan
    result = run(cv, history, {"ensemble": MODELS["ensemble"], "b": "b"}, nan_policy="omit")
    assert result.n_missing == 2
    assert result.pooled["n"].tolist() == [len(cv) - 2] * 4
    expected = fm.evaluate("y", MODELS["ensemble"], data=cv.drop([0, 2]), nan_policy="omit")
    assert result.pooled["crps"][0] == pytest.approx(expected["crps"])


def test_a_column_of_lists_in_a_file(backtest, tmp_path):
    cv, history = backtest
    lists = pl.from_pandas(cv).with_columns(members=pl.concat_list(COLUMNS))
    lists.write_parquet(tmp_path / "cv.parquet", row_group_size=40)
    found = run(tmp_path / "cv.parquet", history, {"ensemble": fm.Ensemble("members")})
    expected = run(cv, history, {"ensemble": MODELS["ensemble"]})
    assert found["scaled_crps"] == pytest.approx(expected["scaled_crps"])


def test_m4_hourly_as_published(reference):
    m4 = np.load(reference / "m4_hourly.npz")
    pasts = np.split(m4["train"], m4["offsets"][1:-1])
    ids, steps = np.arange(len(pasts)), np.arange(48)
    wholes = [np.append(past, test) for past, test in zip(pasts, m4["test"], strict=True)]
    history = {
        "id": ids.repeat(list(map(len, wholes))),
        "t": np.concatenate([np.arange(len(whole)) for whole in wholes]),
        "y": np.concatenate(wholes),
    }
    cutoffs = np.repeat([len(past) - 1 for past in pasts], 48)
    times = cutoffs + np.tile(steps + 1, len(ids))
    cv = {"id": ids.repeat(48), "t": times, "cutoff": cutoffs, "y": m4["test"].ravel()}
    mean = np.ravel([past[-24:][steps % 24] for past in pasts])
    spreads = [np.sqrt(np.mean((past[24:] - past[:-24]) ** 2)) for past in pasts]
    sd = np.outer(spreads, np.sqrt(steps // 24 + 1)).ravel()
    levels = [i / 10 for i in range(1, 10)]
    cv |= {str(level): mean + sd * stats.norm.ppf(level) for level in levels}

    models = {"quantiles": fm.Quantiles(list(map(str, levels)), levels)}
    result = run(cv, history, models, by="id", time="t", season=24)
    assert result["mase"]["quantiles"] == pytest.approx(1.193210, abs=1e-6)
    assert result["mase"]["seasonal_naive"] == pytest.approx(1.193210, abs=1e-6)
    assert result["mase"]["naive"] == pytest.approx(11.608, abs=1e-3)
    assert result.pooled["wql"][0] == pytest.approx(0.0375726, abs=1e-7)
