"""Random cases, so that they are not the tuned ones: python -m benchmarks.sweep [--seed N].

Each drop-in should be 4x faster than scikit-learn (2x on lists), and 20x in the geometric mean.
"""

import argparse
import inspect
import statistics
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import torch
from sklearn import metrics as sk
from sklearn.metrics._regression import __ALL__ as DROP_INS

import fastmetrics as fm
from benchmarks import recipes
from benchmarks.floors import file_floor, function_floor
from benchmarks.harness import format_time, typical_time

DISTRIBUTIONS = {
    "smooth": lambda rng, shape: rng.gamma(3, 10, shape) + 1,
    "sorted": lambda rng, shape: np.sort(rng.gamma(3, 10, shape) + 1, axis=0),
    "constant": lambda rng, shape: np.full(shape, rng.integers(1, 50), float),
    "tied": lambda rng, shape: rng.integers(1, 6, shape).astype(float),
    "zero-inflated": lambda rng, shape: 1 + rng.gamma(3, 10, shape) * (rng.random(shape) < 0.1),
    "heavy-tailed": lambda rng, shape: np.minimum(rng.pareto(1, shape) + 1, 6e4),
}
WEIGHTS = {
    "unweighted": lambda rng, n: None,
    "weighted": lambda rng, n: rng.uniform(0.1, 2, n),
    "weights with zeros": lambda rng, n: np.append([1, 1], rng.integers(0, 3, n - 2)),
    "skewed weights": lambda rng, n: rng.lognormal(0, 3, n),
}
DTYPES = [("f8", "f8"), ("f4", "f4"), ("f2", "f2"), ("i8", "i8"), ("i4", "f4"), ("f8", "f4")]
POLARS_SCRIPT = """
import sys, polars as pl
score = pl.Expr.deserialize(bytes.fromhex(sys.argv[2]))
print(pl.scan_parquet(sys.argv[1]).select(score).collect())
"""


def _pandas(values):
    return pd.Series(values) if values.ndim == 1 else pd.DataFrame(values)


def _chunked(values):
    if values.ndim == 2:
        return pa.table({str(j): _chunked(column.copy()) for j, column in enumerate(values.T)})
    return pa.chunked_array(np.array_split(values, 7))


CONTAINERS = {
    "C order": np.ascontiguousarray,
    "F order": np.asfortranarray,
    "strided": lambda values: np.repeat(values, 2, axis=0)[::2],
    "list": np.ndarray.tolist,
    "pandas": _pandas,
    "nullable": lambda values: _pandas(values).convert_dtypes(
        convert_integer=values.dtype.kind == "i"
    ),
    "polars": lambda values: pl.Series(values) if values.ndim == 1 else pl.DataFrame(values),
    "chunked Arrow": _chunked,
    "torch": torch.from_numpy,
}


def pick(rng, options):
    return list(options)[rng.integers(len(options))]


def draw_function_case(rng, max_cells, peers):
    name = pick(rng, peers)
    ours, container = getattr(fm, name), pick(rng, CONTAINERS if name in DROP_INS else ["C order"])
    accepted = inspect.signature(ours).parameters
    is_multi = "multioutput" in accepted and name in DROP_INS and rng.random() < 0.35
    n_outputs = round(3 * (1000 / 3) ** rng.random()) if is_multi else 1
    most = min(max_cells, 2e6) if container == "list" else max_cells
    n = max(round(10 * (most / 10 / n_outputs) ** rng.random()), 10)
    dtypes = pick(rng, [d for d in DTYPES if "f2" not in d or container != "nullable"])
    distribution = pick(rng, DISTRIBUTIONS)
    weights = (
        pick(rng, WEIGHTS) if name in DROP_INS and "sample_weight" in accepted else "unweighted"
    )
    shape = (n, n_outputs) if is_multi else (n,)
    arrays = [
        CONTAINERS[container](DISTRIBUTIONS[distribution](rng, shape).astype(d)) for d in dtypes
    ]
    options = {"power": pick(rng, [0, 1.5, 3])} if "power" in accepted else {}
    label = (
        f"{name}{options or ''}, {' x '.join(f'{size:,}' for size in shape)}, {'/'.join(dtypes)}"
    )
    if weights != "unweighted":
        options["sample_weight"] = WEIGHTS[weights](rng, n)
    arguments, options = recipes.EXTRAS.get(name, lambda *a: (a, options))(*arrays)
    calls = [partial(function, *arguments, **options) for function in (ours, peers[name])]
    floor = partial(function_floor, name, arrays, options)
    target = 4 if name in DROP_INS and container != "list" else 2
    return f"{label}, {container}, {distribution}, {weights}", target, calls, floor


def draw_interface_case(rng, max_cells, folder):
    name, interface = (
        pick(rng, recipes.POLARS),
        pick(rng, ["evaluate", "groups", "Accumulator", "file", "command", "Dask"]),
    )
    n, distribution = (
        round(10 * (min(max_cells, 2e7) / 10) ** rng.random()),
        pick(rng, DISTRIBUTIONS),
    )
    y, p = (DISTRIBUTIONS[distribution](rng, n) for _ in range(2))
    n_groups = round(min(n, 1e6) ** rng.random())
    frame = pl.DataFrame({"y": y, "p": p, "key": rng.integers(0, n_groups, n)})
    score, expression = partial(fm.evaluate, metrics=name), recipes.POLARS[name].alias("score")
    calls = [partial(score, "y", "p", data=frame), partial(frame.select, expression)]
    path, floor = Path(folder, "sweep.parquet"), partial(function_floor, name, (y, p), {})
    if interface == "groups":
        interface = f"{n_groups:,} groups"
        calls = [
            partial(calls[0], by="key"),
            lambda: frame.group_by("key").agg(expression).sort("key"),
        ]
    elif interface == "Accumulator":
        calls[0] = partial(fm.Accumulator(name).update, y, p)
    elif interface == "file":
        frame.write_parquet(path)
        calls = [
            partial(score, "y", "p", data=path),
            pl.scan_parquet(path).select(expression).collect,
        ]
        floor = partial(file_floor, path)
    elif interface == "command":
        frame.write_parquet(path)
        ours = ["-m", "fastmetrics", "score", path, "--true", "y", "--pred", "p", "--metrics", name]
        theirs = ["-c", POLARS_SCRIPT, path, expression.meta.serialize().hex()]
        calls = [partial(subprocess.check_output, [sys.executable, *a]) for a in (ours, theirs)]
        floor = partial(file_floor, path, whole_process=True)
    elif interface == "Dask":
        y, p = (da.from_array(values, 1 << 21, name=False) for values in (y, p))
        calls = [
            partial(fm.evaluate, y, p, metrics="r2"),
            (1 - ((y - p) ** 2).mean() / y.var()).compute,
        ]
        name = "r2"
    return f"{name}, {interface}, {n:,}, {distribution}", 2, calls, floor


def run_section(title, draw, n_cases, n_shown):
    results = []
    for _ in range(n_cases):
        label, target, calls, find_floor = draw()
        ours, theirs = (typical_time(call, 0.02) for call in calls)
        if theirs < target * ours:  # once more, so that noise does not make the list
            ours, theirs = (
                min(t, typical_time(c, 0.1)) for t, c in zip((ours, theirs), calls, strict=True)
            )
        floor = ""
        if theirs < target * ours:
            cause, seconds = find_floor()
            floor = f"{cause} {format_time(seconds)}"
        results.append((theirs / ours / target, theirs / ours, ours, label, floor))
    mean = statistics.geometric_mean(ratio for _, ratio, *_ in results)
    n_short = sum(margin < 1 for margin, *_ in results)
    print(
        f"\n### {title}\n\nGeometric mean {mean:.1f}x; {n_short} of {n_cases} short of the target."
    )
    print("\n| Slowest cases | fastmetrics | Faster by | Floor, if short |\n|---|---|---|---|")
    for _, ratio, ours, label, floor in sorted(results)[:n_shown]:
        print(f"| {label} | {format_time(ours)} | {ratio:.1f}x | {floor} |", flush=True)


def run_scaling():
    """Time for each row should fall, then stay level: no cliff where threads or brackets start."""
    sizes = [round(10 ** (exponent / 2)) + 1 for exponent in range(6, 17)]
    y, p = np.random.default_rng(0).random((2, sizes[-1]))
    print("\n### Nanoseconds for each row\n\n| Rows |", " | ".join(f"{n:.0e}" for n in sizes), "|")
    print("|---" * (len(sizes) + 1) + "|")
    for function in (fm.r2_score, fm.mean_gamma_deviance, fm.median_absolute_error, fm.rec_curve):
        calls = {n: partial(function, y[:n], p[:n]) for n in sizes}
        times = (
            min(typical_time(call, 0.1) for _ in range(3)) / n * 1e9 for n, call in calls.items()
        )
        print(f"| {function.__name__} |", " | ".join(f"{t:.2f}" for t in times), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", default=["drop-ins", "others", "interfaces", "scaling"]
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--max-cells", type=float, default=1e8)
    parser.add_argument("--show", type=int, default=10)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    warnings.simplefilter("ignore")  # the peers overflow in float16
    draw = partial(draw_function_case, rng, options.max_cells)
    section = partial(run_section, n_cases=options.cases, n_shown=options.show)
    if "drop-ins" in options.sections:
        section("Against scikit-learn", partial(draw, {name: _tolerant(name) for name in DROP_INS}))
    if "others" in options.sections:
        section("Against NumPy recipes", partial(draw, recipes.NUMPY))
    if "interfaces" in options.sections:
        with tempfile.TemporaryDirectory() as folder:
            section(
                "Against polars and Dask",
                partial(draw_interface_case, rng, options.max_cells, folder),
            )
    if "scaling" in options.sections:
        run_scaling()


def _tolerant(name):
    def call(*arguments, **options):
        try:
            return getattr(sk, name)(*arguments, **options)
        except ZeroDivisionError:  # at its last step, on a constant target
            return None

    return call


if __name__ == "__main__":
    main()
