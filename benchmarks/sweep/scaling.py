"""The time for each row should fall, then stay level: no cliff where threads or brackets start."""

from functools import partial

import numpy as np

import fastmetrics as fm
from benchmarks.harness import typical_time


def print_scaling():
    sizes = [round(10 ** (exponent / 2)) + 1 for exponent in range(6, 17)]
    y, p = np.random.default_rng(0).random((2, sizes[-1]))
    print("\n### Nanoseconds for each row\n\n| Rows |", " | ".join(f"{n:.0e}" for n in sizes), "|")
    print("|---" * (len(sizes) + 1) + "|")
    for function in (fm.r2_score, fm.mean_gamma_deviance, fm.median_absolute_error, fm.rec_curve):
        times = [typical_time(partial(function, y[:n], p[:n]), 0.2) / n * 1e9 for n in sizes]
        print(f"| {function.__name__} |", " | ".join(f"{t:.2f}" for t in times), "|", flush=True)
