"""Reports, groups, the Accumulator and forecasts."""

from functools import partial

import numpy as np
import polars as pl
import torch
import torchmetrics
from sklearn import metrics as sk
from utilsforecast import losses
from utilsforecast.evaluation import evaluate as utilsforecast_evaluate

import fastmetrics as fm
from benchmarks.data import ROWS, THREE, predictions, read_floor, with_missing_values
from benchmarks.functions import ERROR, MEMORY_BOUND, Y, polars_query
from benchmarks.harness import FLOOR, OURS, Case, faster, within

POLARS_THREE = [MEMORY_BOUND[name][1].alias(name) for name in ("MAE", "RMSE", "R²")]


def default_metrics():
    y, p, _ = predictions()
    shared = ("MAE", "MSE", "RMSE", "R²", "Explained variance", "Max error", "MAPE")
    expressions = [
        *(MEMORY_BOUND[name][1] for name in shared),
        -ERROR.mean(),
        (2 * ERROR.abs() / (Y.abs() + pl.col("p").abs())).mean(),
        ERROR.abs().sum() / Y.abs().sum(),
        ERROR.pow(2).mean().sqrt() / ERROR.abs().mean(),
    ]
    named = [expression.alias(str(i)) for i, expression in enumerate(expressions)]
    return {
        OURS: partial(fm.evaluate, y, p),
        FLOOR: read_floor(y, p),
        "polars": polars_query(pl.DataFrame({"y": y, "p": p}), *named),
        "seven scikit-learn calls": lambda: [getattr(sk, MEMORY_BOUND[n][0])(y, p) for n in shared],
    }


def missing_values():
    y, p, _ = predictions()
    return {
        OURS: partial(fm.evaluate, y, with_missing_values(p), nan_policy="omit"),
        "clean data": partial(fm.evaluate, y, p),
    }


def by_key(n_groups, dtype):
    def build():
        y, p, _ = predictions()
        key = pl.Series(np.random.default_rng(2).integers(0, n_groups, ROWS))
        if dtype != pl.Int64:
            key = ("store_" + key.cast(pl.String)).cast(dtype)
        frame = pl.DataFrame({"y": y, "p": p, "key": key}).rechunk()
        query = frame.lazy().group_by("key").agg(*POLARS_THREE)
        return {
            OURS: partial(fm.evaluate, "y", "p", data=frame, by="key", metrics=THREE),
            "polars": tuple(partial(query.collect, engine=e) for e in ("streaming", "in-memory")),
        }

    return build


def tensor_update():
    y, p = (torch.tensor(values[:256], dtype=torch.float32) for values in predictions()[:2])
    accumulator = fm.Accumulator(THREE)
    peers = [
        torchmetrics.MeanAbsoluteError(),
        torchmetrics.MeanSquaredError(squared=False),
        torchmetrics.R2Score(),
    ]
    return {
        OURS: lambda: accumulator.update(y, p) or accumulator,
        "torchmetrics": lambda: [metric.update(p, y) for metric in peers],
    }


def forecasts():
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


CASES = [
    Case("11 default metrics", default_metrics, (faster(6, "polars"), within(1.3))),
    Case("The same, omitting 1% NaN", missing_values, (within(1.5, "clean data"),)),
    *(
        Case(f"3 metrics by {n:,} {kind} keys", by_key(n, dtype), (faster(factor, "polars"),))
        for kind, dtype, factor in (
            ("integer", pl.Int64, 3),
            ("string", pl.String, 1),
            ("categorical", pl.Categorical, 3),
        )
        for n in (100, 100_000)
    ),
    Case("update, 256 tensor rows", tensor_update, (faster(10, "torchmetrics"),)),
    Case("100,000 series, 3 models", forecasts, (faster(3, "utilsforecast"),)),
]
