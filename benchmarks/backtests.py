"""Forecasts from one origin, and backtests of a panel the size of M5's."""

from functools import partial

import numpy as np
import polars as pl
from utilsforecast import losses
from utilsforecast.evaluation import evaluate as utilsforecast_evaluate

import fastmetrics as fm
from benchmarks.harness import OURS, Case, faster

N_SERIES, N_STEPS, HORIZON, SEASON = 30_000, 500, 28, 7
MODELS = ["a", "b", "c"]
LEVELS = [i / 10 for i in range(1, 10)]
POINT_METRICS = ["mae", "rmse", "mase", "rmsse"]


def make_backtest(cutoffs, horizon=HORIZON):
    """The sales as series by steps, the history, and the windows in statsforecast's order."""
    rng = np.random.default_rng(4)
    sales = rng.gamma(3, 10, (N_SERIES, N_STEPS))
    ids, days = np.arange(N_SERIES), np.arange(N_STEPS).astype("M8[D]")
    history = {"unique_id": ids.repeat(N_STEPS), "ds": np.tile(days, N_SERIES), "y": sales.ravel()}
    steps = np.add.outer(cutoffs, np.arange(1, horizon + 1)).ravel()
    cv = {
        "unique_id": ids.repeat(len(steps)),
        "ds": np.tile(days[steps], N_SERIES),
        "cutoff": np.tile(days[cutoffs].repeat(horizon), N_SERIES),
        "y": sales[:, steps].ravel(),
    }
    cv |= {model: rng.gamma(3, 10, len(cv["y"])) for model in MODELS}
    return sales, pl.DataFrame(history), pl.DataFrame(cv)


def last_cutoffs(n_cutoffs):
    return N_STEPS - 1 - HORIZON * np.arange(n_cutoffs, 0, -1)


def ours(models, cv, history, **options):
    keys = {"by": "unique_id", "time": "ds", "cutoff": "cutoff", "season": SEASON}
    return partial(fm.evaluate_forecasts, "y", models, data=cv, history=history, **keys, **options)


def one_origin():
    n_series, models = 100_000, ["a", "b", "c"]
    rng = np.random.default_rng(3)

    def panel(first, length, columns):
        keys = {
            "unique_id": np.arange(n_series).repeat(length),
            "ds": np.tile(np.arange(first, first + length).astype("M8[D]"), n_series),
        }
        return pl.DataFrame(keys | {name: rng.gamma(3, 10, n_series * length) for name in columns})

    history, test = panel(0, 200, ["y"]), panel(200, 28, ["y", *models])
    scaled = [partial(loss, seasonality=7) for loss in (losses.mase, losses.rmsse)]
    same = [losses.mae, losses.rmse, losses.bias, losses.smape, losses.nd, *scaled]
    options = {"data": test, "history": history, "by": "unique_id", "time": "ds", "season": 7}
    return {
        OURS: partial(fm.evaluate_forecasts, "y", models, **options),
        "utilsforecast": partial(utilsforecast_evaluate, test, same, models, history),
    }


def point_forecasts():
    _, history, cv = make_backtest(last_cutoffs(3))
    scaled = [partial(loss, seasonality=SEASON) for loss in (losses.mase, losses.rmsse)]
    same = [losses.mae, losses.rmse, *scaled]
    return {
        OURS: ours(MODELS, cv, history, metrics=POINT_METRICS),
        "utilsforecast": partial(utilsforecast_evaluate, cv, same, MODELS, history),
    }


def quantile_forecasts():
    """fev gets its arrays ready made: the history is already cut and copied for each cutoff."""
    from fev.metrics import SQL, WQL

    cutoffs = last_cutoffs(3)
    sales, history, cv = make_backtest(cutoffs)
    names = {model: [f"{model}-{level}" for level in LEVELS] for model in MODELS}
    cv = cv.with_columns(
        (pl.col(model) * (0.5 + level)).alias(name)
        for model in MODELS
        for level, name in zip(LEVELS, names[model], strict=True)
    )
    ready = []
    for cutoff in cutoffs:
        window = cv.filter(pl.col("cutoff").cast(pl.Int64) == cutoff)
        shared = {
            "y_true": window["y"].to_numpy().reshape(N_SERIES, HORIZON, 1),
            "y_past": sales[:, : cutoff + 1].reshape(-1, 1),
            "y_past_lengths": np.full(N_SERIES, cutoff + 1),
            "seasonality": SEASON,
            "quantile_levels": LEVELS,
        }
        for model in MODELS:
            values = window[names[model]].to_numpy(order="c").reshape(N_SERIES, HORIZON, 1, -1)
            ready.append(shared | {"y_pred": values[..., len(LEVELS) // 2], "q_pred": values})

    models = {model: fm.Quantiles(names[model], LEVELS) for model in MODELS}
    return {
        OURS: ours(models, cv, history, metrics=["wql", "scaled_crps"], baselines=False),
        "fev": lambda: [metric.compute(**arrays) for arrays in ready for metric in (WQL(), SQL())],
    }


def many_cutoffs():
    """With one step in each window, so that the time is that of the history."""
    calls = {}
    for name, n_cutoffs in ((OURS, 30), ("3 cutoffs", 3)):
        _, history, cv = make_backtest(np.arange(N_STEPS - 1 - n_cutoffs, N_STEPS - 1), horizon=1)
        calls[name] = ours(MODELS[:1], cv, history, metrics="mase", baselines=False)
    return calls


CASES = [
    Case("100,000 series, 3 models", one_origin, (faster(3, "utilsforecast"),)),
    Case("30,000 series, 3 cutoffs, 3 models", point_forecasts, (faster(20, "utilsforecast"),)),
    Case("The same with 9 quantiles", quantile_forecasts, (faster(2, "fev"),)),
    Case("30 cutoffs of one step", many_cutoffs, ()),
]
