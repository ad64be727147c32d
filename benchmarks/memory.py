"""The extra memory that a call takes: its rise in peak resident size, in a fresh process."""

import ctypes
import gc
import multiprocessing
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import fastmetrics as fm
from benchmarks import lazy
from benchmarks.data import ROWS, THREE, predictions, with_missing_values
from benchmarks.data_files import parquet_file, score_npy_arguments
from benchmarks.models import CUBED
from benchmarks.tables import MB

FIXED = 16 * MB
CURVE = FIXED + 16 * ROWS  # A whole curve may have a point of 16 bytes for each row.


def status(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def _rise(call):
    # Making the data leaves freed pages in the heap, and a call that reused them would look free.
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS")
    call()
    return status("VmHWM") - before


def peak_rise(call):
    """The call's rise, after a control has shown that small, short-lived blocks are seen."""
    seen = _rise(lambda: [np.ones(5000) for _ in range(100)])
    if not 3 * MB < seen < 5 * MB:
        raise RuntimeError(f"A control that takes 4 MB was measured as {seen / MB:.1f} MB.")
    return _rise(call)


def on_arrays(function, allowed=FIXED, *, weighted=False, change=lambda array: array, **options):
    def measure():
        y, p, w = predictions()
        y, p, keywords = change(y), change(p), {"sample_weight": w} if weighted else {}
        return peak_rise(lambda: function(y, p, **keywords, **options)), allowed

    return measure


def as_field_with_gaps(values):
    return with_missing_values(values).reshape(-1, 200, 250)


def ensemble_crps(y, p):
    members = p.reshape(-1, 50)
    return fm.crps(y[: len(members)], fm.Ensemble(members))


def on_file(write, allowed):
    def measure():
        path = write()
        call = partial(fm.evaluate, "y", "p", data=path, metrics=THREE)
        return peak_rise(call), allowed

    return measure


def on_query(name):
    return lazy.peak_bytes(name), 400 * MB


def on_npy_files():
    """Mapped pages are the file cache's, so here only private memory counts."""
    command = [sys.executable, "-c", PRIVATE_PEAK, *score_npy_arguments()]
    return int(subprocess.check_output(command).split()[-1]) * 1024, 100 * MB


PRIVATE_PEAK = """
import re, threading, time
from fastmetrics._cli.main import main
peak, command = 0, threading.Thread(target=main)
command.start()
while command.is_alive():
    peak = max(peak, int(re.search(r"RssAnon:\\s+(\\d+)", open("/proc/self/status").read())[1]))
    time.sleep(0.001)
print(peak)
"""

FAMILIES = {
    "Functions and reports that are sums": {
        "R²": on_arrays(fm.r2_score),
        "R², weighted float32": on_arrays(fm.r2_score, weighted=True, change=np.float32),
        "R², 4 outputs": on_arrays(fm.r2_score, change=lambda array: array.reshape(-1, 4)),
        "Tweedie 1.3": on_arrays(fm.mean_tweedie_deviance, power=1.3),
        "11 default metrics, 1% NaN": on_arrays(
            fm.evaluate, change=with_missing_values, nan_policy="omit"
        ),
    },
    "A user's loss, a map of 50,000 cells, or an ensemble's CRPS": {
        "A user's loss": on_arrays(fm.evaluate, metrics=CUBED),
        "RMSE map of 50,000 cells, 1% NaN": on_arrays(
            fm.evaluate, change=as_field_with_gaps, axis=0, metrics="rmse", nan_policy="omit"
        ),
        "Ensemble CRPS, 400,000 x 50": on_arrays(ensemble_crps),
    },
    "Exact medians": {
        "Median": on_arrays(fm.median_absolute_error, FIXED + ROWS),
        "Median, weighted": on_arrays(fm.median_absolute_error, FIXED + ROWS, weighted=True),
        "D² absolute error": on_arrays(fm.d2_absolute_error_score, FIXED + ROWS),
    },
    "A full REC curve, with its 320 MB of points": {
        "Full REC curve": on_arrays(fm.rec_curve, CURVE),
        "Full REC curve, weighted": on_arrays(fm.rec_curve, CURVE, weighted=True),
        "Full REC curve, float32": on_arrays(fm.rec_curve, CURVE, change=np.float32),
        "Full REC curve, rounded": on_arrays(fm.rec_curve, CURVE, change=lambda y: y.round(3)),
    },
    "Parquet of 2e7 or 2e8 rows": {
        "Parquet, 2e7 rows": on_file(parquet_file, 400 * MB),
        "Parquet, 2e8 rows": on_file(partial(parquet_file, 10), 400 * MB),
    },
    "The whole process, for an exact median of a query of 6e7 rows": {
        f"{name}, 6e7 rows, whole process": partial(on_query, name) for name in lazy.QUERIES
    },
    "The whole command on NPY files of 1e9 rows": {
        "NPY, 1e9 float32 rows, whole process": on_npy_files
    },
}
CASES = {name: case for family in FAMILIES.values() for name, case in family.items()}


def _measure_here(name):
    return CASES[name]()


def measure(name):
    if name.startswith("Parquet"):  # written here, so that the child starts with a clean heap
        parquet_file(), parquet_file(10)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        used, allowed = pool.apply(_measure_here, (name,))
    return {"used": used, "allowed": allowed}
