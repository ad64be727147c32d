"""Files, Dask and the command line."""

import contextlib
import io
import subprocess
import sys
from functools import partial
from unittest import mock

import dask
import dask.array as da
import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq

import fastmetrics as fm
from benchmarks.data import THREE, predictions, read_floor
from benchmarks.data_files import csv_file, kept, npy_files, parquet_file, score_npy_arguments
from benchmarks.harness import FLOOR, OURS, Case, faster, within
from benchmarks.reports import POLARS_THREE
from fastmetrics._cli.main import main

SQL = (
    "select avg(abs(y - p)), sqrt(avg((y - p) * (y - p))), 1 - avg((y - p) * (y - p)) / var_pop(y)"
)
PANDAS_SCRIPT = """
import sys, pandas, sklearn.metrics as m
frame = pandas.read_csv(sys.argv[1])
print([f(frame.y, frame.p) for f in (m.mean_absolute_error, m.root_mean_squared_error, m.r2_score)])
"""


def on_file(path, scan):
    return {
        OURS: partial(fm.evaluate, "y", "p", data=path, metrics=THREE),
        "DuckDB": lambda: duckdb.sql(f"{SQL} from '{path}'").fetchall(),
        "polars": lambda: scan(path).select(POLARS_THREE).collect(engine="streaming"),
    }


def parquet():
    path = parquet_file()
    return on_file(path, pl.scan_parquet) | {"pyarrow's read": partial(pq.read_table, path)}


def long_parquet():
    score = partial(fm.evaluate, "y", "p", metrics=THREE)
    return {
        OURS: partial(score, data=parquet_file(10)),
        "2e7 rows": partial(score, data=parquet_file()),
    }


def run_command(arguments):
    with (
        mock.patch.object(sys, "argv", ["fastmetrics", *arguments]),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        assert main() == 0


def npy():
    def read(way):
        return read_floor(*(np.asarray(np.load(path, "r")) for path in npy_files()))[way]()

    return {
        OURS: partial(run_command, score_npy_arguments()),
        FLOOR: (partial(read, 0), partial(read, 1)),
    }


def joined_files():
    def write(name, path):
        rows = pl.DataFrame(dict(zip("yp", predictions(), strict=False))).head(2_000_000)
        rows = rows.with_row_index("id").select("id", name)
        rows.sample(fraction=1, shuffle=name == "p", seed=0).write_csv(path)

    y, p = (kept(f"{name}-by-id.csv", partial(write, name)) for name in "yp")
    arguments = ["--true", str(y), "--pred", str(p), "--on", "id", "--metrics", ",".join(THREE)]
    joined = pl.scan_csv(y).join(pl.scan_csv(p), on="id", validate="1:1")
    return {
        OURS: partial(run_command, ["score", *arguments]),
        "polars": joined.select(POLARS_THREE).collect,
    }


def dask_arrays():
    y, p = (
        da.concatenate([da.from_array(values, 10_000_000, name=False)] * 10).persist()
        for values in predictions()[:2]
    )
    mse = ((y - p) ** 2).mean()
    return {
        OURS: partial(fm.evaluate, y, p, metrics=THREE),
        "Dask expressions": partial(
            dask.compute, abs(y - p).mean(), da.sqrt(mse), 1 - mse / y.var()
        ),
    }


def whole_process():
    path, run = csv_file(100), partial(subprocess.check_output, text=True)
    ours = [sys.executable, "-m", "fastmetrics", "score", path, "--true", "y", "--pred", "p"]
    return {
        OURS: partial(run, ours),
        "a pandas script": partial(run, [sys.executable, "-c", PANDAS_SCRIPT, path]),
    }


CASES = [
    Case(
        "Parquet",
        parquet,
        (faster(1.25, "DuckDB"), faster(1.25, "polars"), within(1.1, "pyarrow's read")),
    ),
    Case("Parquet, 2e8 rows", long_parquet, (within(11, "2e7 rows"),)),
    Case(
        "CSV, 5e6 rows",
        lambda: on_file(csv_file(5_000_000), pl.scan_csv),
        (within(1, "DuckDB"), within(1.5, "polars")),
    ),
    Case("Two CSV files joined by id, 2e6 rows", joined_files, (within(1.5, "polars"),)),
    Case("NPY, 1e9 float32 rows", npy, (within(1.3),)),
    Case("Dask arrays, 2e8 rows", dask_arrays, (faster(3, "Dask expressions"),)),
    Case("The command on 100 rows, whole process", whole_process, (faster(3, "a pandas script"),)),
]
