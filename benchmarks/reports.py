"""Reports and the Accumulator."""

from functools import partial

import polars as pl
import torch
import torchmetrics
from sklearn import metrics as sk

import fastmetrics as fm
from benchmarks.data import THREE, predictions, read_floor, with_missing_values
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


CASES = [
    Case("11 default metrics", default_metrics, (faster(6, "polars"), within(1.3))),
    Case("The same, omitting 1% NaN", missing_values, (within(1.5, "clean data"),)),
    Case("update, 256 tensor rows", tensor_update, (faster(10, "torchmetrics"),)),
]
