"""Queries over a Parquet file, against their own library's computation and the file's path."""

import subprocess
import sys
from functools import partial

import duckdb
import polars as pl
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyarrow import acero

import fastmetrics as fm
from benchmarks.data import THREE
from benchmarks.data_files import parquet_file
from benchmarks.files import SQL
from benchmarks.harness import OURS, Case, within
from benchmarks.reports import POLARS_THREE

LIBRARY, PATH = "its own library", "the file's path"
PEAK = """
import re, sys, fastmetrics as fm, {module}
path = sys.argv[1]
fm.evaluate("y", "p", data={query}, metrics=["rmse", "medae"])
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""
QUERIES = {
    "LazyFrame": ("polars", "polars.scan_parquet(path)"),
    "DuckDB relation": ("duckdb", "duckdb.read_parquet(path)"),
    "Dataset": ("pyarrow.dataset", "pyarrow.dataset.dataset(path)"),
    "Filtered Dataset": (
        "pyarrow.dataset as ds",
        "ds.dataset(path).filter(ds.field('y') > 0)",
    ),
}


def contenders(query, own, metrics):
    score = partial(fm.evaluate, "y", "p", metrics=metrics)
    return {
        OURS: partial(score, data=query),
        LIBRARY: own,
        PATH: partial(score, data=parquet_file()),
    }


def lazy_frame(metrics):
    query = pl.scan_parquet(parquet_file())
    scores = POLARS_THREE if metrics == THREE else (pl.col("y") - pl.col("p")).abs().median()
    return contenders(query, partial(query.select(scores).collect, engine="streaming"), metrics)


def relation(metrics):
    path = str(parquet_file())
    select = SQL if metrics == THREE else "select median(abs(y - p))"
    return contenders(
        duckdb.read_parquet(path), lambda: duckdb.sql(f"{select} from '{path}'").fetchall(), metrics
    )


def dataset(metrics):
    query, error = ds.dataset(parquet_file()), pc.field("y") - pc.field("p")

    def three_sums():
        columns = [pc.abs(error), error * error, pc.field("y")]
        sums = [(0, "mean", None, "mae"), (1, "mean", None, "mse"), (2, "variance", None, "var")]
        steps = [
            acero.Declaration("scan", acero.ScanNodeOptions(query)),
            acero.Declaration("project", acero.ProjectNodeOptions(columns)),
            acero.Declaration("aggregate", acero.AggregateNodeOptions(sums)),
        ]
        return acero.Declaration.from_sequence(steps).to_table()

    def median():
        return pc.quantile(query.to_table(columns={"size": pc.abs(error)})["size"])

    return contenders(query, three_sums if metrics == THREE else median, metrics)


def peak_bytes(name):
    """Of a whole process that finds an exact median of 6e7 rows."""
    module, query = QUERIES[name]
    command = [sys.executable, "-c", PEAK.format(module=module, query=query), parquet_file(3)]
    return int(subprocess.check_output(command).split()[-1]) * 1024  # after any bar of DuckDB's


BUILDERS = {"LazyFrame": lazy_frame, "DuckDB relation": relation, "Dataset": dataset}
TARGETS = (within(1, LIBRARY), within(2, PATH))
CASES = [
    Case(f"{name}, {job}", partial(build, metrics), TARGETS, family=f"Queries, {job}")
    for job, metrics in (("three metrics", THREE), ("exact median", ["medae"]))
    for name, build in BUILDERS.items()
]
