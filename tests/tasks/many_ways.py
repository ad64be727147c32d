"""One table with three models, and each way in which its rows can reach a report."""

import json
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import fastmetrics as fm

MODELS = ["wide", "close", "high"]  # in neither alphabetical order nor that of merit


def make_frame(n=600, gaps=False):
    """Groups drift, so that a batch lacks some. With gaps, each model lacks different rows."""
    rng = np.random.default_rng(5)
    y = rng.gamma(3.0, 10.0, n) + 1
    frame = pd.DataFrame(
        {
            "y": y,
            "wide": y * rng.lognormal(0, 0.4, n),
            "close": y * rng.lognormal(0, 0.1, n),
            "high": y * rng.lognormal(0.2, 0.1, n),
            "w": rng.integers(0, 4, n).astype(float),
            "shop": np.array(list("dbac"))[(np.linspace(0, 2.99, n) + rng.random(n)).astype(int)],
        }
    )
    if gaps:
        for name in ("y", *MODELS):
            frame.loc[rng.random(n) < 0.05, name] = np.nan
    return frame


def parts_of(frame):
    return [frame[:7], frame[7:250], frame[250:]]


def from_arrays(frame, folder, *, by=None, sample_weight=None, **options):
    return fm.evaluate(
        frame["y"].to_numpy(),
        {name: frame[name].to_numpy() for name in MODELS},
        by=by and frame[by],
        sample_weight=sample_weight and frame[sample_weight].to_numpy(),
        **options,
    )


def from_data(convert):
    def evaluate(frame, folder, **options):
        return fm.evaluate("y", MODELS, data=convert(frame, folder), **options)

    return evaluate


def write_parts(suffix):
    def write(frame, folder):
        for number, part in enumerate(parts_of(frame)):
            getattr(part, f"to_{suffix}")(folder / f"{number}.{suffix}", index=False)
        return folder

    return write


def as_stream(frame, folder):
    table = pa.Table.from_pandas(frame)
    return pa.RecordBatchReader.from_batches(table.schema, table.to_batches(100))


def from_saved_states(frame, folder, *, metrics, nan_policy="raise", **options):
    """Each part lists the models in another order, and goes through JSON before it is merged."""
    own = [metric for metric in metrics if isinstance(metric, fm.Metric)]
    total = fm.Accumulator(metrics, nan_policy=nan_policy)
    for turn, part in enumerate(parts_of(frame)):
        accumulator = fm.Accumulator(metrics, nan_policy=nan_policy)
        accumulator.update("y", MODELS[turn:] + MODELS[:turn], data=part, **options)
        saved = json.dumps(accumulator.to_dict(), allow_nan=False)
        total.merge(fm.Accumulator.from_dict(json.loads(saved), metrics=own))
    return total.result()


def from_updates(frame, folder, *, metrics, nan_policy="raise", **options):
    accumulator = fm.Accumulator(metrics, nan_policy=nan_policy)
    for turn, part in enumerate(parts_of(frame)):
        accumulator.update("y", MODELS[turn:] + MODELS[:turn], data=part, **options)
    return accumulator.result()


def from_the_command(frame, folder, *options):
    frame.to_parquet(folder / "all.parquet")
    command = [sys.executable, "-m", "fastmetrics", "score", folder / "all.parquet", "--true=y"]
    command += [*(f"--pred={name}" for name in MODELS), "--format=json", *options]
    return json.loads(subprocess.check_output(command))


REREADABLE = {
    "arrays": from_arrays,
    "pandas": from_data(lambda frame, folder: frame),
    "polars": from_data(lambda frame, folder: pl.from_pandas(frame)),
    "parquet": from_data(write_parts("parquet")),
    "csv": from_data(write_parts("csv")),
    "dask": from_data(lambda frame, folder: dd.from_pandas(frame, npartitions=3)),
}
READ_ONCE = {"stream": from_data(as_stream), "updates": from_updates, "saved": from_saved_states}
WAYS = REREADABLE | READ_ONCE
