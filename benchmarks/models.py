"""Several models in one call, and a loss of the user's own."""

from functools import partial

import numpy as np
import polars as pl

import fastmetrics as fm
from benchmarks.data import THREE, predictions, read_floor
from benchmarks.harness import FLOOR, OURS, Case, faster

N_ROWS, MODELS = 5_000_000, [f"model_{i}" for i in range(8)]


def eight_models():
    rng = np.random.default_rng(4)
    y = rng.gamma(3.0, 10.0, N_ROWS)
    columns = {name: y * rng.lognormal(0, 0.2, N_ROWS) for name in MODELS}
    return pl.DataFrame({"y": y, **columns, "key": rng.integers(0, 100, N_ROWS)})


def polars_expressions():
    y = pl.col("y")
    for name in MODELS:
        error = y - pl.col(name)
        yield error.abs().mean().alias(f"{name} mae")
        yield error.pow(2).mean().sqrt().alias(f"{name} rmse")
        yield (1 - error.pow(2).mean() / y.var(ddof=0)).alias(f"{name} r2")


def on_both_engines(query):
    return tuple(partial(query.collect, engine=engine) for engine in ("streaming", "in-memory"))


def overall():
    frame = eight_models()
    arrays = [frame[name].to_numpy() for name in ("y", *MODELS)]
    reads = [read_floor(*arrays[first : first + 3])[0] for first in (0, 3, 6)]
    return {
        OURS: partial(fm.evaluate, "y", MODELS, data=frame, metrics=THREE),
        FLOOR: lambda: [read() for read in reads],
        "polars": on_both_engines(frame.lazy().select(polars_expressions())),
    }


def by_group():
    frame = eight_models()
    return {
        OURS: partial(fm.evaluate, "y", MODELS, data=frame, metrics=THREE, by="key"),
        "polars": on_both_engines(frame.lazy().group_by("key").agg(polars_expressions())),
    }


def cubed_error(y_true, y_pred):
    return abs(y_true - y_pred) ** 3


CUBED = fm.Metric("cubed", cubed_error)


def own_loss():
    y, p, _ = predictions()
    return {
        OURS: partial(fm.evaluate, y, p, metrics=CUBED),
        "NumPy": lambda: cubed_error(y, p).mean(),
    }


CASES = [
    Case("8 models, 3 metrics, 5e6 rows", overall, (faster(8, "polars"),)),
    Case("The same by 100 groups", by_group, (faster(3, "polars"),)),
    Case("A user's abs(y - p) ** 3", own_loss, (faster(2, "NumPy"),)),
]
