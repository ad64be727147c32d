"""Random sizes, values, types, layouts and libraries."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import torch

DISTRIBUTIONS = {
    "smooth": lambda rng, shape: rng.gamma(3, 10, shape) + 1,
    "sorted": lambda rng, shape: np.sort(rng.gamma(3, 10, shape) + 1, axis=0),
    "constant": lambda rng, shape: np.full(shape, rng.integers(1, 50), float),
    "tied": lambda rng, shape: rng.integers(1, 6, shape).astype(float),
    "zero-inflated": lambda rng, shape: 1 + rng.gamma(3, 10, shape) * (rng.random(shape) < 0.1),
    "heavy-tailed": lambda rng, shape: np.minimum(rng.pareto(1, shape) + 1, 6e4),
}
VARYING = [name for name in DISTRIBUTIONS if name != "constant"]
WEIGHTS = {
    "unweighted": lambda rng, n: None,
    "weighted": lambda rng, n: rng.uniform(0.1, 2, n),
    "weights with zeros": lambda rng, n: np.append([1, 1], rng.integers(0, 3, n - 2)),
    "skewed weights": lambda rng, n: rng.lognormal(0, 3, n),
}
DTYPES = [("f8", "f8"), ("f4", "f4"), ("f2", "f2"), ("i8", "i8"), ("i4", "f4"), ("f8", "f4")]


def _pandas(values):
    return pd.Series(values) if values.ndim == 1 else pd.DataFrame(values)


def _chunked(values):
    if values.ndim == 2:
        return pa.table({str(j): _chunked(column.copy()) for j, column in enumerate(values.T)})
    return pa.chunked_array(np.array_split(values, 7))


def _as_array(column):
    """NumPy has no categories or time zones, and its text would be a Python object for each row."""
    return column.to_numpy() if column.dtype.is_numeric() else column


LAYOUTS = {
    "C order": np.ascontiguousarray,
    "F order": np.asfortranarray,
    "strided": lambda values: np.repeat(values, 2, axis=0)[::2],
}
CONTAINERS = {
    **LAYOUTS,
    "list": np.ndarray.tolist,
    "pandas": _pandas,
    "nullable": lambda values: _pandas(values).convert_dtypes(
        convert_integer=values.dtype.kind == "i"
    ),
    "polars": lambda values: pl.Series(values) if values.ndim == 1 else pl.DataFrame(values),
    "chunked Arrow": _chunked,
    "torch": torch.from_numpy,
}
# Each is made from a polars frame.
TABLES = {
    "polars": lambda frame: frame,
    "pandas": pl.DataFrame.to_pandas,
    "Arrow": pl.DataFrame.to_arrow,
    "dict of arrays": lambda frame: {column.name: _as_array(column) for column in frame},
}


def pick(rng, options):
    return list(options)[rng.integers(len(options))]


def size_between(rng, least, most):
    """Each power of ten is as likely as any other."""
    return round(least * (max(most, least) / least) ** rng.random())


def round_weights(rng, shape):
    """Their sums are exact, so a peer finds a variance of 0 where the truth is constant."""
    return rng.integers(1, 17, shape) / 8


def describe_shape(shape):
    return " x ".join(f"{size:,}" for size in shape)
