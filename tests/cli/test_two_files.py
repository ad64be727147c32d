"""Truth and predictions in separate files, paired by id or by position."""

import datetime
import itertools
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics._cli.paths import split_column
from tests.sources.files.samples import save


@pytest.fixture
def run(command):
    """The command's JSON, or its message if it is to fail."""

    def call(arguments, status=0):
        printed = command(f"{arguments} --format json", status)
        return printed.message if status else printed.json

    save("solution.csv", "id,y,site,w\n1,10,a,1\n2,20,a,1\n3,30,b,2\n")
    save("submission.csv", "id,y\n3,36\n1,9\n2,22\n")
    return call


def mae(run, arguments):
    return run(f"score {arguments} --metrics mae")["metrics"]["mae"]


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 30_000
    y = rng.gamma(3, 5, n).round(3)
    columns = {"y": y, "p": np.where(rng.random(n) < 0.01, np.nan, y + rng.normal(size=n)).round(3)}
    columns |= {"store": np.arange(n) % 100 * 10**9, "day": [f"d{i // 100}" for i in range(n)]}
    return pd.DataFrame(columns | {"site": rng.choice(["a", "b"], n), "w": rng.integers(0, 3, n)})


def records(frame):
    return frame.to_records(index=False, column_dtypes={"day": "U5", "site": "U1"})


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False, row_group_size=7000),
    "arrow": lambda frame, path: pl.from_pandas(frame).write_ipc(path),
    "npy": lambda frame, path: np.save(path, records(frame)),
    "npz": lambda frame, path: np.savez(path, **{name: records(frame)[name] for name in frame}),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("on", ["", "--on store --on day"])
@pytest.mark.parametrize(("ours", "theirs"), list(itertools.pairwise([*WRITERS, "csv"])))
def test_any_formats_give_the_scores_of_one_table(run, frame, ours, theirs, on):
    predictions = frame[["day", "store", "p"]]
    WRITERS[ours](frame.drop(columns="p"), f"t.{ours}")
    WRITERS[theirs](
        predictions.sample(frac=1, random_state=0) if on else predictions, f"p.{theirs}"
    )
    found = run(
        f"score --true t.{ours}:y --pred p.{theirs}:p {on} --by site --weight w "
        "--nan-policy omit --metrics rmse,medae"
    )
    options = {"by": "site", "sample_weight": "w", "nan_policy": "omit", "metrics": "rmse,medae"}
    expected = fm.evaluate("y", "p", data=frame, **options).to_dict()
    assert (found["n"], found["notes"]) == (expected["n"], expected["notes"])
    assert found["metrics"] == pytest.approx(expected["metrics"], rel=1e-12)
    assert found["groups"]["medae"] == expected["groups"]["medae"]


def test_the_column_may_be_left_out_if_there_is_only_one(run):
    assert mae(run, "--true solution.csv:y --pred submission.csv --on ID") == 3
    save("y.txt", "10\n20\n30\n"), save("p.csv", ",forecast\n0,11\n1,21\n2,31\n")
    assert mae(run, "--true y.txt --pred p.csv") == 1
    assert mae(run, "--true solution.csv:y --pred y.txt") == 0
    assert "There are: 'id', 'y', 'site', 'w'" in run("score --true solution.csv --pred y.txt", 2)


def test_npy_files_with_several_outputs(run):
    np.save("y.npy", [[1, 2], [3, 4]]), np.save("p.npy", [[2, 5], [4, 7]])
    assert run("score --true y.npy --pred p.npy")["outputs"]["mae"] == [1, 3]
    assert mae(run, "--true y.npy:0 --pred p.npy:1") == 4


DAYS = [datetime.date(2024, 1, 30), datetime.date(2024, 1, 31)]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("1 2", "1.0 2.0"),
        ("007 010", "7 10"),
        ("007 7", "007 7"),
        ("100000 5", "1e+05 5"),
        ("9007199254740992 9007199254740993", [2**53, 2**53 + 1]),
        ("18446744073709551614 18446744073709551615", pa.array([2**64 - 2, 2**64 - 1], "uint64")),
        ("NA nan", ["NA", "nan"]),
        ("007 010", [7, 10]),
        ([1, 2], [1.0, 2.0]),
        ("0.1 0.2", pa.array([0.1, 0.2], "float32")),
        ("2024-01-30 2024-01-31", DAYS),
        (DAYS, pa.array(DAYS).cast("timestamp[ms]")),
        ("2024-01-30T01:00+01:00 2024-01-31T00:00Z", pa.array(DAYS).cast(pa.timestamp("s", "UTC"))),
        ("a b", pa.array(["a", "b"]).dictionary_encode()),
    ],
)
def test_ids_that_are_written_differently(run, ours, theirs):
    for name, ids, order in (("t", ours, [0, 1]), ("p", theirs, [1, 0])):
        if isinstance(ids, str):
            save(name, "id,y\n" + "".join(f"{ids.split()[i]},{i}\n" for i in order))
        else:
            save(name, pa.table({"id": ids, "y": [0, 1]}).take(order))
    assert mae(run, "--true t --pred p --on id") == 0


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,1 3,3", "id='2' of solution.csv is absent from p.csv"),
        ("1.0,1 3.0,3", "id='2' of solution.csv is absent from p.csv"),
        ("1,1 2,2 3,3 x,4 z,5", "id='x' of p.csv is absent from solution.csv, and so are 1 more"),
        ("1,1 2,2 3,3 2,4", "p.csv: id='2' is repeated, in rows 2 and 4"),
        ("1,1 ,2 3,3", "p.csv: The id of row 2 is missing"),
        ("3,1 1,1 2,", "'p.csv' at id='2'.*--nan-policy omit"),
        ("", "p.csv: It has no rows"),
    ],
)
def test_ids_that_do_not_pair_off(run, rows, message):
    save("p.csv", "\n".join(["id,y", *rows.split(), ""]))
    assert re.search(message, run("score --true solution.csv:y --pred p.csv --on id", 1))


def test_large_ids_are_not_rounded_into_a_match(run):
    save("t.csv", f"id,y\n{2**53 + 1},1\n1,2\n"), save("p.csv", f"id,y\n{2**53}.0,1\n1.0,2\n")
    assert "absent" in run("score --true t.csv --pred p.csv --on id", 1)


def test_ids_from_partition_folders(run):
    for i in (1, 2, 3):
        save(f"out/id={i}/a.parquet", pa.table({"y": [10 * i + 1]}))
    assert mae(run, "--true solution.csv:y --pred out --on id") == 1


@pytest.mark.parametrize(
    "content",
    ["ID,y\n3,36\n1,9\n2,22\n", "id,y\n3.0,36\n1.0,9\n4.0,22\n", "site,y\nb,36\na,9\na,22\n"],
)
def test_rows_in_another_order_are_not_paired_by_position(run, content):
    message = run(f"score --true solution.csv:y --pred {save('p.csv', content)}:y", 1)
    assert re.search("different orders: row 1 has .* --on (id|site)", message)


def test_ids_are_found_below_a_title_and_above_a_bad_cell(run):
    save("p.csv", "Run 7\nid,y\n3,#N/A\n1,9\n2,22\n")
    arguments = "--true solution.csv:y --nan-policy omit --pred p.csv"
    assert mae(run, f"{arguments} --on id") == 1.5
    assert "different orders" in run(f"score {arguments}:y", 1)


def test_keys_and_weights_from_files_of_their_own(run):
    save("p.txt", "9\n22\n36\n"), save("k.csv", "k\nu\nv\nv\n"), save("w", "0\n0\n1\n")
    found = run("score --true solution.csv:y --pred p.txt --by k.csv:k --weight w --metrics mae")
    assert found["groups"]["k.csv:k"] == ["u", "v"]
    assert found["groups"]["mae"] == pytest.approx([1, 14 / 3])  # by the truth's own column w


def test_shared_columns_that_cannot_be_ids(run):
    others = {"seed": 1, "x": np.ones((2, 3)), "settings": np.array([{}, {}])}
    for name, ids in {"t": [1, 2], "same": [1, 2], "other": [2, 1]}.items():
        np.savez(name, y=[1, 2], row=ids, **others)
    assert mae(run, "--true t.npz:y --pred same.npz:y") == 0
    assert "--on row" in run("score --true t.npz:y --pred other.npz:y", 1)
    assert "one number, text or time" in run("score --true t.npz:y --pred same.npz:y --on x", 1)


def test_pairing_by_position(run):
    save("same.csv", "id,y\n1,9\n2,22\n3,36\n"), save("from_0.csv", "id,y\n0,9\n1,22\n2,36\n")
    same, from_0 = (
        run(f"score --true solution.csv:y --pred {p}.csv:y") for p in ("same", "from_0")
    )
    assert same["metrics"]["mae"] == from_0["metrics"]["mae"] == 3
    assert "paired by position, although row 1 has id='1'" in from_0["notes"][0]
    assert from_0["notes"][1:] == same["notes"]
    save("short.csv", "y\n1\n")
    message = run("score --true solution.csv:y --pred short.csv", 1)
    assert "3 in solution.csv and 1 in short.csv" in message


def test_blank_lines_do_not_shift_rows(run):
    save("y.csv", "y\n1\n\n3\n4\n"), save("p.csv", "p\n1\n2\n\n4\n\n")
    assert mae(run, "--true y.csv --pred p.csv --nan-policy omit") == 0


@pytest.mark.parametrize(
    "arguments",
    [
        "solution.csv submission.csv --true y --pred y",
        "--true solution.csv:y --pred ./solution.csv:Y",
        "--true submission.csv --pred submission.csv:y --on id",
        "solution.csv --true y --pred w --on id",
    ],
)
def test_wrong_calls_show_the_two_file_form(run, arguments):
    assert "--pred submission.csv:y --on id" in run(f"score {arguments}", 2)


def test_colons_in_names(run):
    save("12:30.csv", "a:b,c\n1,4\n"), save("C:\\runs\\p.csv", "p\n3\n")
    assert mae(run, r"--true 12:30.csv:a:b --pred 'C:\runs\p.csv'") == 2
    assert mae(run, r"--true '12:*.csv:c' --pred 'C:\runs\p.csv:p'") == 1
    assert split_column(r"D:\none.csv") == (r"D:\none.csv", None)
    assert split_column(r"D:\none.csv:y") == (r"D:\none.csv", "y")
    assert "none.csv: No such file" in run("score --true none.csv:y --pred 12:30.csv:c", 1)


@pytest.mark.parametrize(
    ("predictions", "names"),
    [
        ("submission.csv:y both.csv:a", ["both.csv", "submission.csv"]),
        ("both.csv:b both.csv:a", ["a", "b"]),
        (
            "both.csv:y both.csv:a submission.csv:y",
            ["both.csv:a", "both.csv:y", "submission.csv:y"],
        ),
    ],
)
def test_compare_names_the_models(run, predictions, names):
    save("both.csv", "id,a,b,y\n2,21,22,22\n1,11,12,12\n3,31,32,32\n")
    options = " ".join(f"--pred {prediction}" for prediction in predictions.split())
    table = run(f"compare --true solution.csv:y {options} --on id --cluster site")["table"]
    assert (table["model"], table["score"][0]) == (names, 1)


def test_training_targets(run):
    save("train.csv", "x,y\n0,10\n5,30\n"), np.save("train.npy", [10, 30])
    arguments = "score --true solution.csv:y --pred submission.csv --on id --metrics mae --train"
    by_name, alone, other = (
        run(f"{arguments} {train}")["baselines"]
        for train in ("train.csv", "train.npy", "train.csv:x")
    )
    assert by_name == alone
    assert (by_name["mae"][0], other["mae"][0]) == pytest.approx((20 / 3, 17.5))


def test_a_report_is_written_but_never_over_an_input(run):
    save("train/a.csv", "y\n1\n")
    arguments = "score --true solution.csv:y --pred 'sub*.csv' --on id --train train --html"
    run(f"{arguments} report.html")
    assert "sub*.csv" in Path("report.html").read_text("utf-8")
    for path in ("solution.csv", "./submission.csv", "train/a.csv"):
        assert "overwrite an input" in run(f"{arguments} {path}", 2)


def test_bins_of_a_prediction_in_a_file_of_its_own(run):
    np.save("y", [1, 2, 3, 4])
    np.save("p", [1, 3, 5, 9])
    groups = run("score --true y.npy --pred p.npy --by 'bins(p.npy,2)' --metrics mae")["groups"]
    assert groups["mae"] == [0.5, 3.5]
