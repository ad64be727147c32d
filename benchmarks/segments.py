"""Scores by key, by week and by decile, and rank correlations."""

from functools import lru_cache, partial

import numpy as np
import polars as pl
from scipy import stats

import fastmetrics as fm
from benchmarks.data import ROWS, THREE, predictions
from benchmarks.harness import OURS, Case, faster
from benchmarks.models import on_both_engines
from benchmarks.reports import POLARS_THREE

N_ROWS, N_DAYS = 10_000_000, 2000
SPEARMAN = pl.corr("y", "p", method="spearman")


@lru_cache(maxsize=1)
def table():
    """Rows in no order, over 2,000 days."""
    y, p, _ = predictions(N_ROWS)
    microseconds = np.random.default_rng(5).integers(0, N_DAYS * 86_400 * 10**6, N_ROWS)
    times = np.datetime64("2020-01-01", "us") + microseconds
    return pl.DataFrame({"y": y, "p": p, "ts": times}).with_columns(day=pl.col("ts").dt.date())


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
            "polars": on_both_engines(query),
        }

    return build


def spearman():
    frame = table()
    return {
        OURS: partial(fm.spearman_correlation, frame["y"], frame["p"]),
        "polars": on_both_engines(frame.lazy().select(SPEARMAN)),
    }


def spearman_by_day(in_order):
    frame = table().sort("ts") if in_order else table()
    return {
        OURS: partial(fm.evaluate, "y", "p", data=frame, metrics="spearman", by="day"),
        "polars": on_both_engines(frame.lazy().group_by("day").agg(SPEARMAN)),
    }


def kendall():
    y, p, _ = predictions(N_ROWS)
    return {OURS: partial(fm.kendall_tau, y, p), "SciPy": partial(stats.kendalltau, y, p)}


def three_metrics(key, expression):
    frame, y, error = table(), pl.col("y"), pl.col("y") - pl.col("p")
    query = frame.lazy().group_by(expression.alias("key"))
    mse = error.pow(2).mean()
    scores = query.agg(mae=error.abs().mean(), rmse=mse.sqrt(), r2=1 - mse / y.var(ddof=0))
    return {
        OURS: partial(fm.evaluate, "y", "p", data=frame, metrics=THREE, by=key),
        "polars": on_both_engines(scores),
    }


def by_week():
    return three_metrics(fm.every("ts", "1w"), pl.col("ts").dt.truncate("1w"))


def by_decile():
    return three_metrics(fm.bins("p", 10), pl.col("p").bin_quantiles(10, labels=False))


def key_cases():
    for n in (100, 100_000):
        family = f"3 metrics by {n:,} integers or categories"
        for kind, dtype in (("integer", pl.Int64), ("categorical", pl.Categorical)):
            name = f"3 metrics by {n:,} {kind} keys"
            yield Case(name, by_key(n, dtype), (faster(3, "polars"),), family)
    for n in (100, 100_000):
        name, family = f"3 metrics by {n:,} string keys", "3 metrics by 100 or 100,000 strings"
        yield Case(name, by_key(n, pl.String), (faster(1, "polars"),), family)


DERIVED = "3 metrics by week or by decile, 1e7 rows"
DAILY = "Spearman by 2,000 days, sorted or shuffled"
CASES = [
    *key_cases(),
    Case("3 metrics by week", by_week, (faster(3, "polars"),), DERIVED),
    Case("3 metrics by decile", by_decile, (faster(3, "polars"),), DERIVED),
    Case("Spearman, 1e7 rows", spearman, (faster(5, "polars"),)),
    Case("Spearman, sorted days", partial(spearman_by_day, True), (faster(6, "polars"),), DAILY),
    Case("Spearman, mixed days", partial(spearman_by_day, False), (faster(6, "polars"),), DAILY),
    Case("Kendall, 1e7 rows", kendall, (faster(5, "SciPy"),)),
]
