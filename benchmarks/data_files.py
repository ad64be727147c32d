"""The files that benchmarks read, 12 GB in all, which are kept in build/benchmark-data."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.data import THREE, predictions

FOLDER = Path(__file__).parents[1] / "build/benchmark-data"


def kept(name, write):
    path, draft = FOLDER / name, FOLDER / f"draft-{name}"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        write(draft)
        draft.rename(path)
    return path


def parquet_file(n_copies=1):
    def write(path):
        table = pa.table(dict(zip("yp", predictions(), strict=False)))
        pq.write_table(pa.concat_tables([table] * n_copies), path)

    return kept(f"{n_copies}.parquet", write)


def csv_file(n_rows):
    def write(path):
        pl.DataFrame(dict(zip("yp", predictions(), strict=False))).head(n_rows).write_csv(path)

    return kept(f"{n_rows}.csv", write)


def npy_files():
    def write(which, path):
        values = np.lib.format.open_memmap(path, "w+", "f4", (10**9,))
        values.reshape(50, -1)[:] = predictions()[which]

    return [kept(f"{name}.npy", partial(write, which)) for which, name in enumerate("yp")]


def score_npy_arguments():
    y, p = npy_files()
    return ["score", "--true", str(y), "--pred", str(p), "--metrics", ",".join(THREE)]
