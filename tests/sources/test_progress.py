"""A long read shows its progress on a terminal, and nowhere else."""

import contextlib
import os
import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from fastmetrics._runtime import progress

pty = pytest.importorskip("pty")

SCRIPT = """
import sys, time, numpy as np, pyarrow as pa, pyarrow.dataset as ds, fastmetrics as fm
from fastmetrics._runtime import progress
source, seconds, progress.DELAY_SECONDS = sys.argv[1], float(sys.argv[2]), float(sys.argv[3])
table = pa.table({"y": np.ones(1000), "p": np.ones(1000)})
np.savez("a.npz", y=np.ones(1000), p=np.ones(1000))
data = {"file": "a.npz", "query": ds.dataset(table), "stream": table.to_reader()}[source]
slow = fm.Metric("slow", lambda y, p: time.sleep(seconds) or y)
print(fm.evaluate("y", "p", data=data, metrics=slow).n)
"""
LONG, SHORT = ("0.5", "0.05"), ("0", "1000")


def run(folder, stderr, *arguments, **variables):
    command = [sys.executable, "-c", SCRIPT, *arguments]
    environment = os.environ | {"FASTMETRICS_PROGRESS": ""} | variables
    done = subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=stderr, check=True
    )
    assert done.stdout.split() == [b"1000"]
    return done.stderr


def on_terminal(folder, *arguments, **variables):
    screen, terminal = pty.openpty()
    run(folder, terminal, *arguments, **variables)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # Linux raises where others give an end of file
        while more := os.read(screen, 1000):
            shown += more
    os.close(screen)
    return shown.decode()


@pytest.mark.parametrize(
    ("source", "amount"), [("file", r"\d+%"), ("query", "1,000 rows"), ("stream", r"[\d,]+ rows")]
)
def test_a_long_read_shows_a_line_and_then_clears_it(tmp_path, source, amount):
    *_, last, blank, end = on_terminal(tmp_path, source, *LONG).split("\r")
    assert re.fullmatch(rf"Reading: {amount} in \d:\d\d", last)
    assert (blank, end) == (" " * len(last), "")


@pytest.mark.parametrize("source", ["file", "query"])
def test_further_passes_are_numbered(tmp_path, monkeypatch, source):
    titles = []
    monkeypatch.setattr(progress, "_is_wanted", lambda: True)
    monkeypatch.setattr(
        progress._ProgressLine, "draw_until_done", lambda line: titles.append(line._describe())
    )
    monkeypatch.setattr("fastmetrics._sources.queries.kept.MAX_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr("fastmetrics._sources.files.reader.MAX_CACHED_BYTES", 0)
    y = np.random.default_rng(0).normal(size=1000)
    pq.write_table(pa.table({"y": y, "p": -y}), path := tmp_path / "a.parquet")
    data = path if source == "file" else ds.dataset(path).filter(ds.field("y") > 0)
    fm.evaluate("y", "p", data=data, metrics="mae", baselines=True)
    assert [title.split(":")[0] for title in titles[:2]] == ["Reading", "Reading, pass 2"]


def test_a_short_read_shows_nothing(tmp_path):
    assert on_terminal(tmp_path, "file", *SHORT) == ""


def test_a_pipe_gets_nothing(tmp_path):
    assert run(tmp_path, subprocess.PIPE, "file", *LONG) == b""


def test_it_can_be_turned_off(tmp_path):
    assert on_terminal(tmp_path, "file", *LONG, FASTMETRICS_PROGRESS="0") == ""
