"""The command among pipes, code pages and paths, which differ from one system to another."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from fastmetrics._cli.main import main
from fastmetrics._cli.paths import split_column
from fastmetrics._runtime.wording import shell_word

COMMAND = [sys.executable, "-m", "fastmetrics", "score"]
COLUMNS = ["--true", "y", "--pred", "p", "--metrics", "mae"]
TOKYO = "y,p,city\n1,3,東京\n".encode()


# The command, on a Linux that refuses to remove a mapped file. Windows does so, but Wine does not.
AS_STRICT_AS_WINDOWS = """
import os, runpy, sys

def refuse_if_mapped(event, arguments):
    if event == "os.remove":
        with open("/proc/self/maps") as maps:
            assert os.fspath(arguments[0]) not in maps.read()

if sys.platform == "linux":
    sys.addaudithook(refuse_if_mapped)
runpy.run_module("fastmetrics", run_name="__main__")
"""


def run(*arguments, text=TOKYO, **environment):
    return subprocess.run(
        [sys.executable, "-c", AS_STRICT_AS_WINDOWS, "score", *arguments],
        input=text,
        capture_output=True,
        env=os.environ | environment,
    )


@pytest.mark.parametrize("n_groups", [1, 5000])  # less than a buffer, and more
@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_a_closed_pipe_ends_quietly(tmp_path, form, n_groups):
    np.savez(tmp_path / "a", y=np.ones(n_groups), p=np.ones(n_groups), k=np.arange(n_groups))
    call = [*COMMAND, tmp_path / "a.npz", *COLUMNS, "--by", "k", "--format", form]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_ctrl_c_ends_quietly(monkeypatch, capsys):
    class Keyboard(io.RawIOBase):
        def read(self, size):
            raise KeyboardInterrupt

        def readable(self):
            return True

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Keyboard()))
    monkeypatch.setattr(sys, "argv", ["fastmetrics", "score", "-", *COLUMNS])
    assert (main(), *capsys.readouterr()) == (130, "", "")


def test_labels_reach_a_pipe_whole():
    assert "東京".encode() in run("-", *COLUMNS, "--by", "city").stdout
    assert "大阪".encode() in run("-", *COLUMNS, "--by", "大阪").stderr
    assert "大阪".encode() in run("-", *COLUMNS, "--format", "大阪").stderr


def test_a_chosen_encoding_escapes_what_it_lacks():
    assert rb"\u6771\u4eac" in run("-", *COLUMNS, "--by", "city", PYTHONIOENCODING="cp1252").stdout


def test_csv_is_utf8_with_the_systems_line_ends():
    done = run("-", *COLUMNS, "--by", "city", "--format", "csv", PYTHONIOENCODING="cp1252")
    assert done.stdout.decode().split(os.linesep) == ["city,n,mae", "東京,1,2.0", ""]


def as_npy(y, p):
    np.save(file := io.BytesIO(), np.rec.fromarrays([y, p], names="y,p"))
    return file.getvalue()


def as_arrow(y, p):
    table, file = pa.table({"y": y, "p": p}), io.BytesIO()
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write(table)
    return file.getvalue()


@pytest.mark.parametrize("is_refused", [False, True])
@pytest.mark.parametrize("encode", [as_npy, as_arrow])
def test_the_copy_of_standard_input_is_removed_although_it_was_mapped(tmp_path, encode, is_refused):
    y = np.frombuffer(b"\r\n\x1a\0\0\0\0\0" * 400_000, np.int64)  # text mode would change these
    p = y + 2.0
    p[-1] = np.nan if is_refused else p[-1]
    done = run("-", *COLUMNS, "--format", "csv", text=encode(y, p), TMPDIR=str(tmp_path))
    assert done.stdout.split() == ([] if is_refused else [b"n,n_missing,mae", b"400000,0,2.0"])
    assert len(done.stderr.splitlines()) == is_refused, done.stderr
    assert list(tmp_path.iterdir()) == []


def test_absolute_paths_and_globs_that_no_shell_has_expanded(tmp_path):
    (folder := tmp_path / "東京 2024").mkdir()
    for name, row in {"a.csv": "1,2", "b.csv": "1,4"}.items():
        (folder / name).write_text(f"y,p\n{row}\n")
    files = folder / "*.csv"
    for arguments in (
        [files, *COLUMNS],
        ["--true", f"{files}:y", "--pred", f"{folder}{os.sep}:p", "--metrics", "mae"],
    ):
        assert run(*arguments, "--format", "csv").stdout.split() == [b"n,n_missing,mae", b"2,0,2.0"]


@pytest.mark.parametrize(
    "path", [r"C:\none.csv", "C:/none.csv", r"\\?\C:\none.csv", r"C:\none\*.csv", r"..\none.csv"]
)
def test_a_drive_is_not_a_file(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    Path("C").mkdir()
    assert split_column(path) == (path, None)
    assert split_column(f"{path}:y") == (path, "y")


@pytest.mark.parametrize("word", ["omit", ",", "ensemble(a b)", "it's", 'a "b" & c', r"C:\a.csv"])
def test_the_shell_reads_a_suggested_word_as_it_was_meant(word):
    echo = f'{shell_word(sys.executable)} -c "import sys; print(sys.argv[1:])" {shell_word(word)}'
    assert subprocess.check_output(echo, shell=True, text=True).strip() == str([word])
