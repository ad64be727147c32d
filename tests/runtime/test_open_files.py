"""Windows neither deletes nor replaces a file that is open or mapped, so none may stay so."""

import contextlib
import gc
import os
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import fastmetrics as fm
from fastmetrics._runtime.output import replacing

N_ROWS = 300_000  # enough for an NPY file to be mapped, and for threads


def write_arrow(table, path):
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write(table)


def write_gzip(table, path):
    with pa.CompressedOutputStream(path, "gzip") as stream:
        pyarrow.csv.write_csv(table, stream)


def as_arrays(table):
    return {name: table[name].to_numpy() for name in table.column_names}


WRITERS = {
    "csv": pyarrow.csv.write_csv,
    "csv.gz": write_gzip,
    "parquet": lambda table, path: pyarrow.parquet.write_table(table, path, 50_000),
    "arrow": write_arrow,
    "npz": lambda table, path: np.savez(path, **as_arrays(table)),
    "npy": lambda table, path: np.save(
        path, np.rec.fromarrays(as_arrays(table).values(), names=table.column_names)
    ),
}


def check_is_released(path):
    if sys.platform == "linux":
        held = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
        assert str(path) not in held
        assert os.fsencode(path) not in Path("/proc/self/maps").read_bytes()
    path.unlink()


@pytest.fixture
def no_garbage_collection():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_garbage_collection")
@pytest.mark.parametrize("is_refused", [False, True])
@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_is_released_when_the_call_ends(tmp_path, threads, suffix, is_refused):
    threads(3)
    path, y = tmp_path / f"données 東京.{suffix}", np.arange(N_ROWS) % 7.0
    p = y + 2
    p[1000] = np.inf if is_refused else p[1000]
    WRITERS[suffix](pa.table({"y": y, "p": p, "k": y.astype(int)}), str(path))
    with pytest.raises(ValueError, match="inf") if is_refused else contextlib.nullcontext():
        report = fm.evaluate("y", "p", data=path, by="k", metrics="mae,medae")
    check_is_released(path)
    assert is_refused or report["medae"] == 2


def test_a_written_file_has_the_same_bytes_everywhere(tmp_path):
    with replacing(tmp_path / "a.html") as file:
        file.write("R²\n±\r\n")
    assert (tmp_path / "a.html").read_bytes() == "R²\n±\r\n".encode()


def test_a_target_that_cannot_be_replaced_is_named_and_no_draft_stays(tmp_path):
    path = tmp_path / "a.html"
    refusal = pytest.raises(OSError, match=r"^Cannot write .*a\.html: [^:]*$")
    with contextlib.ExitStack() as other_program, refusal, replacing(path):
        if sys.platform == "win32":
            other_program.enter_context(path.open("x"))
        else:
            path.mkdir()
    assert list(tmp_path.iterdir()) == [path]
