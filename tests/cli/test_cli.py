import contextlib
import csv
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "fastmetrics"]
DIABETES = (ROOT / "examples/diabetes_predictions.csv").as_posix()  # shlex drops backslashes
SCORE = f"score {DIABETES} --true actual --pred linear"


@pytest.fixture
def run(tmp_path):
    def call(arguments, text="", status=0):
        done = subprocess.run(
            COMMAND + shlex.split(arguments),
            input=text,
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        assert done.stdout == "" or status == 0
        return done.stderr if status else done.stdout

    return call


def test_help_and_version(run):
    assert run("--version") == f"fastmetrics {fm.__version__}\n"
    for command in ("", "score", "compare", "forecast"):
        assert "examples:\n  fastmetrics" in run(f"{command} --help")


def test_json_is_the_reports_dictionary(run):
    found = json.loads(run(f"{SCORE} --by age --metrics all --train {DIABETES} --format json"))
    y = np.loadtxt(DIABETES, delimiter=",", skiprows=1, usecols=0)
    assert (
        found
        == fm.evaluate(
            "actual", "linear", data=DIABETES, by="age", metrics="all", y_train=y
        ).to_dict()
    )


def test_standard_input_and_undefined_scores(run):
    text = run("score - --true y --pred p --metrics mape,medae --format json", "y,p\n0,1\n0,2\n")
    found = json.loads(text, parse_constant=pytest.fail)
    assert found["metrics"] == {"mape": None, "medae": 1.5}
    assert "zero targets" in found["notes"][0]


def test_npy_files(run, tmp_path):
    for name, values in {
        "y": [1, 2, 3],
        "p": [2.0, 2, 7],
        "w": [1, 1, 2],
        "k": list("aab"),
    }.items():
        np.save(tmp_path / name, values)
    text = run(
        "score --true y.npy --pred p.npy --weight w.npy --by k.npy --train y.npy"
        " --metrics mae --format csv"
    )
    assert text == "k.npy,n,mae\na,2,0.5\nb,1,4.0\n"
    assert "overwrite" in run("score --true y.npy --pred p.npy --html p.npy", status=2)
    assert "overwrite" in run("score '*.npy' --true 0 --pred 1 --html w.npy", status=2)
    np.save(tmp_path / "p", [1])
    assert "numbers of rows: 3 in y.npy and 1 in p.npy" in run(
        "score --true y.npy --pred p.npy", status=1
    )


def test_compare_and_reports(run, tmp_path):
    arguments = f"compare --true actual --pred forest --pred linear {DIABETES} --metric mae"
    assert json.loads(run(f"{arguments} --format json"))["table"]["model"] == ["linear", "forest"]
    assert "only 3 clusters" in run(f"{arguments} --cluster age --html a.html")
    run(f"{SCORE} --html b.html")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.html", "b.html"]


def test_group_names_stay_text(run):
    names = ["=1+1", "+A1", "-A1", "@x", "a;=1", "\x1b[2J"]
    text = "y,p,=k\n" + "".join(f"1,0,{name}\n" for name in names)
    arguments = "score - --true y --pred p --by =k --metrics bias"
    rows = list(csv.reader(run(f"{arguments} --format csv", text).splitlines()))
    assert [row[0] for row in rows] == ["'=k", "\\x1b[2J", "'+A1", "'-A1", "'=1+1", "'@x", "a;'=1"]
    assert rows[1][1:] == ["1", "-1.0"]
    assert "\x1b" not in run(arguments, text)


def test_csv_output_keeps_ordinary_labels(run):
    kept = ["New\xa0York", "-0.5", "+1e-3", "-5%", "-", "می\u200cرود", "a;-1"]
    formulas = ["-1+2", "-0.5*A1", "+1e3(", "\uff1d1+1", "-inf"]
    text = "y,p,g\n" + "".join(f"1,0,{name}\n" for name in kept + formulas)
    rows = csv.DictReader(run("score - --true y --pred p --by g --format csv", text).splitlines())
    assert {row["g"] for row in rows} == {*kept, *(f"'{name}" for name in formulas)}


def test_block_size(run):
    arguments = f"compare {DIABETES} --true actual --pred forest --pred linear"
    assert run(f"{arguments} --block-size auto") == run(arguments)
    assert run(f"{arguments} --block-size 20") != run(f"{arguments} --block-size 1")
    assert "auto or a positive" in run(f"{arguments} --block-size 0", status=2)


def test_npy_needs_numpy_alone_and_plain_files_need_no_pandas(tmp_path):
    np.save(tmp_path / "y", [1, 2])
    np.savez(tmp_path / "a", id=[1, 2], y=[1, 2], p=[2, 2])
    np.savez(tmp_path / "b", id=[2, 1], p=[2, 2])
    (tmp_path / "a.csv").write_text("id,y\n1,1\n2,2\n")
    (tmp_path / "b.csv").write_text("id,y\n2,1\n1,2\n")
    for arguments, unused in {
        "--true y.npy --pred a.npz:p": "pyarrow",
        "--true a.npz:y --pred b.npz --on id": "pyarrow",
        f"{DIABETES} --true actual --pred linear --by age": "pandas",
        "--true a.csv --pred b.csv --on id": "pandas",
    }.items():
        call = [sys.executable, "-X", "importtime", *COMMAND[1:], "score", *arguments.split()]
        done = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert not re.search(rf"\| +{unused}$", done.stderr, re.M), arguments


def test_score_loads_no_other_task():
    program = "import sys; from fastmetrics._cli.main import main; main(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, *SCORE.split()], text=True)
    assert set(re.findall(r"fastmetrics\._tasks\.(\w+)", loaded)) <= {"evaluate", "segments"}


def test_a_report_never_replaces_redirected_input(tmp_path):
    (path := tmp_path / "a.csv").write_text("y,p\n1,2\n3,5\n")
    with path.open() as redirected:
        call = [*COMMAND, "score", "-", "--true", "y", "--pred", "p", "--html", path]
        done = subprocess.run(call, stdin=redirected, capture_output=True, text=True, check=False)
    assert "overwrite an input" in done.stderr
    assert path.read_text() == "y,p\n1,2\n3,5\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("score - --true y --pred p", 1, "standard input: .*'p' at line 2.*--nan-policy omit"),
        ("score none.csv --true y --pred p", 1, "none.csv: No such file"),
        ("score '*.csv' --true y --pred p", 1, "No file matches"),
        (f"{SCORE} --by site", 1, "There are: 'actual', 'linear', 'forest', 'age'"),
        (f"{SCORE} --html none/a.html", 1, "Cannot write none/a.html"),
        (f"{SCORE} --html {DIABETES}", 2, "overwrite an input"),
        (f"{SCORE} --metrics rsme", 2, "Did you mean 'rmse'"),
        (f"{SCORE} --encoding klingon", 2, "encoding"),
        (f"{SCORE} --colour", 2, "unrecognized"),
        ("score --true y --pred p", 2, "give a FILE"),
        ("compare - --true y --pred p --metric max_error", 2, "Use one of"),
        ("", 2, "required"),
    ],
)
def test_failures(run, arguments, status, message):
    text = run(arguments, "y,p\n1,\n", status)
    assert re.search(message, text)
    assert status == 2 or text.count("\n") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pty")
def test_a_terminal_shows_progress_and_ctrl_c_ends_quietly(tmp_path):
    import pty
    import termios

    for name in ("sparse.npy", "other.npy"):
        np.lib.format.open_memmap(tmp_path / name, "w+", "u1", (10**11,))
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with subprocess.Popen(
        [*COMMAND, "score", "--true", "sparse.npy", "--pred", "other.npy"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == (b"", 130)
    with contextlib.suppress(OSError):
        shown += os.read(screen, 10_000)
    os.close(screen)
    assert re.search(rb"Reading: +\d+%", shown)
    assert b"Traceback" not in shown


def test_baselines_have_rows_in_csv(command):
    Path("a.csv").write_text("y,p,q\n1,2,1\n3,5,3\n")
    score = "score a.csv --true y --baselines --metrics mae --format csv --pred p"
    assert command(score).output == "model,n,mae\np,2,1.5\npredicting mean,2,1.0\n"
    assert command(f"{score} --pred q").output.splitlines()[2:] == [
        "q,2,0.0",
        "predicting mean,2,1.0",
    ]
