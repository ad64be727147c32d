"""What a random case cannot avoid: fetching its values, and its logarithms or powers."""

import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from _fastmetrics_native import arrow

import fastmetrics as fm
from benchmarks.data import read_floor
from benchmarks.harness import rest, typical_time

_CACHE_LINE = 64


def _time_of(ways):
    times = []
    for way in ways:
        rest()
        times.append(typical_time(way, 0.03))
    return min(times)


def _bytes_fetched(array):
    values = np.asarray(array)
    row_bytes = values.nbytes // len(values)
    return len(values) * min(max(values.strides[0], row_bytes), row_bytes + _CACHE_LINE)


def _export(frame):
    copy = getattr(frame, "to_numpy", None) or partial(frame.to_tensor, row_major=False)
    return _time_of([copy, partial(arrow.read_chunks, frame)])


def _elementary(name, options):
    """The functions that the formula applies to each cell, as NumPy has them in float64."""
    values, out = np.linspace(1, 2, 2048), np.empty(2048)
    if options.get("power"):
        n_powers = 3 if name.startswith("d2") else 2
        return "powers", n_powers * _time_of([partial(np.power, values, 0.3, out=out)]) / len(out)
    n_logs = any(word in name for word in ("log", "poisson", "gamma"))
    return "logarithms", n_logs * _time_of([partial(np.log, values, out=out)]) / len(out)


def reading(n_bytes):
    return "reading", _time_of(read_floor(*np.ones((2, n_bytes // 16 + 1))))


def function_floor(name, arrays, options):
    """The largest of the measured costs: its name and its time."""
    weights = [options["sample_weight"]] if "sample_weight" in options else []
    floors = dict([reading(sum(map(_bytes_fetched, [*arrays, *weights])))])
    if isinstance(arrays[0], pl.DataFrame | pa.Table):
        floors["export and reading"] = floors["reading"] + sum(map(_export, arrays))
    kind, each = _elementary(name, options)
    floors[f"NumPy's {kind}"] = each * np.prod(np.shape(arrays[0])) / fm.get_num_threads()
    return max(floors.items(), key=lambda floor: floor[1])


def reading_parquet(path, whole_process=False):
    if whole_process:
        script = "import pyarrow.parquet as pq, sys; pq.ParquetFile(sys.argv[1]).read()"
        run = partial(subprocess.check_call, [sys.executable, "-c", script, path])
        return "starting pyarrow and its read", _time_of([run])
    ways = [lambda: pq.ParquetFile(path).read(), partial(pl.read_parquet, path)]
    return "decoding", _time_of(ways)
