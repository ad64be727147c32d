"""Rows that are not in memory: files, the command, lazy queries and Dask."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import duckdb
import polars as pl
import pyarrow.dataset

from benchmarks.sweep import formulas
from benchmarks.sweep.floors import reading_parquet
from benchmarks.sweep.inputs import pick, size_between
from benchmarks.sweep.tables import KEYS_OF_BATCHES, draw_problem
from benchmarks.sweep.trial import Contender, Trial

_SCRATCH = tempfile.TemporaryDirectory()  # It is removed at exit.
_FORMATS = {
    "parquet": (pl.DataFrame.write_parquet, pl.scan_parquet),
    "csv": (pl.DataFrame.write_csv, partial(pl.scan_csv, try_parse_dates=True)),
    "arrow": (pl.DataFrame.write_ipc, pl.scan_ipc),
}
_LAZY_SOURCES = {
    "polars LazyFrame": pl.scan_parquet,
    "DuckDB relation": lambda path: duckdb.read_parquet(str(path)),
    "pyarrow Dataset": pyarrow.dataset.dataset,
}
_POLARS_SCRIPT = """
import sys, polars as pl
scores = [pl.Expr.deserialize(bytes.fromhex(score)) for score in sys.argv[2:]]
print(list(pl.scan_parquet(sys.argv[1]).select(scores).collect().row(0)))
"""
_SLOWER_IN_TEXT = 10


def _written(problem, suffix):
    path = Path(_SCRATCH.name, f"rows.{suffix}")
    path.unlink(missing_ok=True)  # An earlier case may still have it mapped.
    write, _ = _FORMATS[suffix]
    write(problem.frame, path)
    return path


def _file_trial(problem, suffix, label, open_ours):
    path, (_, scan) = _written(problem, suffix), _FORMATS[suffix]
    return Trial(
        f"{problem.label}, {label}",
        problem.n_values,
        problem.ours(partial(problem.evaluate, open_ours(path))),
        problem.in_polars(scan(path)),
        partial(reading_parquet, path) if suffix == "parquet" else None,
    )


def draw_file(rng, max_values):
    suffix = pick(rng, ["parquet", *_FORMATS])
    if suffix == "csv":  # The peer would take zoned times in text for UTC, so there are no periods.
        keys, max_values = KEYS_OF_BATCHES[:-1], max_values / _SLOWER_IN_TEXT
    else:
        keys = KEYS_OF_BATCHES
    problem = draw_problem(rng, max_values, formulas.POLARS, keys, ["f8"])
    return _file_trial(problem, suffix, suffix, Path)


def draw_lazy(rng, max_values):
    source = pick(rng, _LAZY_SOURCES)
    # DuckDB gives zoned times in the zone of its session, so there are no periods.
    problem = draw_problem(rng, max_values, formulas.POLARS, KEYS_OF_BATCHES[:-1], ["f8"])
    return _file_trial(problem, "parquet", source, _LAZY_SOURCES[source])


def draw_command(rng, max_values):
    metrics = [name for name in formulas.POLARS if name not in formulas.USERS]
    problem = draw_problem(rng, max_values, metrics, dtypes=["f8"])._replace(is_weighted=False)
    path = _written(problem, "parquet")
    ours = ["-m", "fastmetrics", "score", path, "--true", "y", "--format", "json"]
    ours += ["--metrics", ",".join(problem.metrics), *(f"--pred={own}" for own in problem.models)]
    scores = formulas.polars_scores(problem.metrics, problem.models)
    theirs = ["-c", _POLARS_SCRIPT, path, *(score.meta.serialize().hex() for score in scores)]
    read_report = problem.ours(None).read

    def process(arguments, read):
        return Contender(partial(subprocess.check_output, [sys.executable, *arguments]), read)

    return Trial(
        problem.label.removesuffix(", weighted"),
        problem.n_values,
        process(ours, lambda text: read_report(json.loads(text)["metrics"])),
        {"a polars script": process(theirs, lambda text: json.loads(text.replace(b"nan", b"NaN")))},
        partial(reading_parquet, path, whole_process=True),
    )


def draw_dask(rng, max_values):
    problem = draw_problem(rng, max_values, formulas.GENERIC, dtypes=["f8"])
    n_parts = size_between(rng, 1, min(len(problem.frame) / 1000, 50))
    rows_per_part = -(-len(problem.frame) // n_parts)
    columns = {
        column.name: da.from_array(column.to_numpy(), rows_per_part, name=False)
        for column in problem.frame
    }
    data, kind = columns, pick(rng, ["arrays", "frame"])
    if kind == "frame":
        data = dd.from_pandas(problem.frame.to_pandas(), n_parts).persist()
    return Trial(
        f"{problem.label}, {kind} in {n_parts} part(s)",
        problem.n_values,
        problem.ours(partial(problem.evaluate, data)),
        {"Dask arrays": Contender(partial(dask.compute, *problem.in_numpy(columns)))},
    )
