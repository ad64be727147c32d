"""Benchmark data, and the time that it takes just to read it."""

from functools import lru_cache

import numba
import numpy as np

ROWS = 20_000_000
THREE = ["mae", "rmse", "r2"]


@lru_cache(maxsize=1)
def predictions(n=ROWS):
    """Positive, skewed truth; predictions with 20% noise; weights."""
    rng = np.random.default_rng(0)
    y = rng.gamma(3.0, 10.0, n) + 0.5
    return y, y * rng.lognormal(0, 0.2, n), rng.uniform(0.1, 2, n)


def with_missing_values(values):
    return np.where(np.random.default_rng(1).random(len(values)) < 0.01, np.nan, values)


@numba.njit(parallel=True, fastmath=True)
def _read_two(a, b):
    total = 0.0
    for i in numba.prange(len(a)):
        total += a[i] * b[i]
    return total


@numba.njit(parallel=True, fastmath=True)
def _read_three(a, b, c):
    total = 0.0
    for i in numba.prange(len(a)):
        total += a[i] * b[i] + c[i]
    return total


def read_floor(*arrays):
    """Ways to read the arrays' bytes once; the fastest is the floor."""
    flat = [array.ravel("K") for array in arrays]
    if len(flat) == 3:
        return (lambda: _read_three(*flat), lambda: (flat[0] @ flat[1], flat[2] @ flat[2]))
    return (lambda: _read_two(*flat), lambda: flat[0] @ flat[1])
