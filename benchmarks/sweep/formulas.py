"""Metrics as a user would write them, once for NumPy, polars, xarray and Dask alike."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

import fastmetrics as fm
from benchmarks.sweep.trial import Contender


class Reductions(NamedTuple):
    mean: Callable
    variance: Callable


def along(axis):
    """For anything with NumPy's methods."""
    return Reductions(lambda values: values.mean(axis), lambda values: values.var(axis))


def from_mean(mean):
    return Reductions(mean, lambda values: mean((values - mean(values)) ** 2))


IN_POLARS = Reductions(pl.Expr.mean, partial(pl.Expr.var, ddof=0))


def _squared_log_ratio(y, p):
    return np.log(p / y) ** 2


def _asymmetric(y, p):
    return abs(y - p) * (1 + (y > p))


MEANS = {
    "mae": lambda y, p, of: of.mean(abs(y - p)),
    "rmse": lambda y, p, of: of.mean((y - p) ** 2) ** 0.5,
    "bias": lambda y, p, of: of.mean(p - y),
    "r2": lambda y, p, of: 1 - of.mean((y - p) ** 2) / of.variance(y),
    "mape": lambda y, p, of: of.mean(abs((y - p) / y)),
    "smape": lambda y, p, of: 2 * of.mean(abs(y - p) / (abs(y) + abs(p))),
    "wape": lambda y, p, of: of.mean(abs(y - p)) / of.mean(abs(y)),
}
USERS = {
    "log_ratio": fm.Metric("log_ratio", _squared_log_ratio),
    "asymmetric": fm.Metric("asymmetric", _asymmetric),
}
GENERIC = MEANS | {
    "log_ratio": lambda y, p, of: of.mean(_squared_log_ratio(y, p)),
    "asymmetric": lambda y, p, of: of.mean(_asymmetric(y, p)),
}
# These are unweighted.
ONLY_POLARS = {
    "max_error": lambda y, p, of: (y - p).abs().max(),
    "medae": lambda y, p, of: (y - p).abs().median(),
    "msle": lambda y, p, of: (y.log1p() - p.log1p()).pow(2).mean(),
    "pearson": lambda y, p, of: pl.corr(y, p),
    "spearman": lambda y, p, of: pl.corr(y, p, method="spearman"),
}
POLARS = GENERIC | ONLY_POLARS | {"log_ratio": lambda y, p, of: of.mean((p / y).log() ** 2)}


def pick_metrics(rng, names):
    names = list(names)
    chosen = rng.choice(len(names), min(rng.choice([1, 1, 2, 3, 5]), len(names)), replace=False)
    return [names[place] for place in chosen]


def as_ours(names):
    return [USERS.get(name, name) for name in names]


def polars_scores(names, models, of=IN_POLARS):
    """An expression for each metric and model, in that order."""
    return [
        POLARS[name](pl.col("y"), pl.col(model), of).alias(f"{name} of {model}")
        for name in names
        for model in models
    ]


def on_both_engines(query, read):
    """Building the query is not timed."""
    return {
        f"polars {engine}": Contender(partial(query.collect, engine=engine), read)
        for engine in ("streaming", "in-memory")
    }
