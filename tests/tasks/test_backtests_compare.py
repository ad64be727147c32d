"""ForecastReport.compare: its scores, its false alarms and its power."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats
from statsmodels.tsa.stattools import diebold_mariano_test

import fastmetrics as fm
from tests.tasks.simulated_backtests import compare, finds_a_difference, simulate
from tests.tasks.test_backtests import make_backtest, run

N_RUNS = 150
# A test at the 5% level exceeds this in one of a thousand sets of runs.
MOST_FALSE_ALARMS = stats.binom.isf(0.001, N_RUNS, 0.05)


@pytest.mark.parametrize("metric", ["mase", "rmsse", "wape", "bias"])
@pytest.mark.parametrize("weights", [None, "revenue"])
def test_it_ranks_the_means_of_the_summary(rng, metric, weights):
    cv, history = make_backtest(rng, share_absent=0.1)
    cv.loc[::9, "b"] = np.nan
    result = run(cv, history, sample_weight=weights, nan_policy="omit")
    comparison = result.compare(metric)
    table = comparison.table
    assert dict(zip(table["model"], table["score"], strict=True)) == pytest.approx(result[metric])
    assert (comparison.n, comparison.n_missing) == (result.n, result.n_missing)
    assert (comparison.resampling.unit, comparison.resampling.n_units) == ("series", 7)


@pytest.mark.parametrize(
    ("shape", "options", "metric"),
    [
        ((40, 12, 7), {"habit": 0.2}, "mae"),
        ((40, 12, 7), {"shock": 1, "memory": 1}, "rmse"),
        ((40, 12, 4), {"shock": 0.7, "habit": 0.2}, "mae"),
        ((40, 3, 14), {"shock": 1, "memory": 1}, "mae"),
        ((40, 1, 28), {"shock": 1}, "rmse"),
        ((40, 1, 28), {"shock": 1, "memory": 1}, "mae"),
        ((20, 40, 6), {"shock": 1, "memory": 1, "stride": 1}, "mae"),
        ((1, 12, 7), {"memory": 1}, "rmse"),
        ((1, 200, 6), {"memory": 1, "stride": 1}, "mae"),
    ],
    ids=str,
)
def test_false_alarms(rng, shape, options, metric):
    alarms = [finds_a_difference(simulate(rng, *shape, **options), metric) for _ in range(N_RUNS)]
    assert sum(alarms) <= MOST_FALSE_ALARMS


def test_resampling_series_alone_would_be_fooled_by_shared_shocks(rng):
    backtests = [simulate(rng, 40, 12, 7, shock=1) for _ in range(30)]
    alone = [
        fm.compare("y", ["a", "b"], data=cv, metric="mae", cluster="id", n_resamples=199)
        for cv in backtests
    ]
    assert sum("worse" in own.table["verdict"] for own in alone) > 10
    assert sum(map(finds_a_difference, backtests)) <= 4


@pytest.mark.parametrize(("shock", "edge"), [(0, 0.1), (1, 0.5)])
def test_a_real_difference_is_found(rng, shock, edge):
    tables = [compare(simulate(rng, 40, 12, 7, shock=shock, edge=edge)).table for _ in range(30)]
    assert sum(table["verdict"].tolist() == ["reference", "worse"] for table in tables) >= 26


@pytest.mark.parametrize("horizon", [1, 4])
def test_one_series_against_diebold_and_mariano(rng, horizon):
    """The errors of forecasts h steps ahead are a moving average of h surprises."""
    n, ours, theirs = 400, [], []
    times = {"t": np.arange(n), "cutoff": np.arange(n) - horizon, "id": np.zeros(n, int)}
    for edge in np.repeat([0, 0.25], 100):
        a, b = signal.lfilter(np.ones(horizon), 1, rng.normal(size=(2, n))) * [[1], [1 + edge]]
        comparison = compare(times | {"y": np.zeros(n), "a": a, "b": b}, "mse")
        ours.append(comparison.pairwise()["p_value"][0])
        theirs.append(
            diebold_mariano_test(np.zeros(n), a, b, horizon=horizon, harvey_adj=True).pvalue
        )
    assert comparison.resampling.unit == "time block"
    (alarms, found), (_, they_found) = (np.reshape([ours, theirs], (2, 2, -1)) < 0.05).sum(axis=2)
    assert alarms <= stats.binom.isf(0.001, 100, 0.05)
    assert found >= 0.8 * they_found
    assert stats.spearmanr(ours[:100], theirs[:100]).statistic > 0.9


def test_more_series_than_units(rng):
    cv = simulate(rng, 6000, 1, 1)
    differences = abs(cv["b"]) - abs(cv["a"])
    comparison = compare(cv, n_resamples=999)
    width = (comparison.table["diff_high"] - comparison.table["diff_low"]).max()
    assert width == pytest.approx(2 * 1.96 * stats.sem(differences), rel=0.1)
    assert "too few times" in str(comparison)


def test_which_models_are_compared(rng):
    cv, history = make_backtest(rng)
    result = run(cv, history[history["sku"] != "s0"], metrics="mae,medae,r2")
    assert sorted(result.compare("mae").table["model"]) == ["a", "b"]
    assert "naive is left out" in str(result.compare("mae"))
    against_naive = result.compare("mae", reference="naive")
    scores = pd.Series(against_naive.table["score"], against_naive.table["model"])
    assert dict(scores) == pytest.approx(run(cv[cv["sku"] != "s0"], history)["mae"])
    assert "Left out 4 of 28 windows" in str(against_naive)
    assert result.compare(models=["b", "naive"]).table.n_rows == 2
    for metric in ("medae", "r2"):
        with pytest.raises(ValueError, match=f"Cannot compare forecasts by {metric}"):
            result.compare(metric)
    with pytest.raises(ValueError, match="no model 'c'"):
        result.compare(reference="c")
    with pytest.raises(ValueError, match="no metric in this report called 'mase'"):
        result.compare("mase")
