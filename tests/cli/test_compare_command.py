"""`fastmetrics compare` as a gate, and keys that are derived from a column."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm

GATE = "compare rows.csv --true y --reference old --fail-if-worse --pred old"


@pytest.fixture(autouse=True)
def frame(command, rng):
    """`mixed` is better than `old` overall, and worse in one small region."""
    n = 3000
    y, noise = rng.normal(50, 10, n), rng.normal(size=(4, n))
    region = rng.choice(["north", "south", "isle"], n, p=[0.45, 0.45, 0.1])
    frame = pd.DataFrame(
        {
            "id": np.arange(n),
            "ts": pd.date_range("2024-01-01", periods=n, freq="h"),
            "region": region,
            "y": y,
            "old": y + 2 * noise[0],
            "better": y + noise[1],
            "worse": y + 3 * noise[2],
            "mixed": y + np.where(region == "isle", 3, 1) * noise[3],
        }
    )
    frame.to_csv("rows.csv", index=False)
    return frame


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_the_gate_fails_a_worse_model_whichever_way_the_metric_points(command, metric):
    assert command(f"{GATE} --pred better --metric {metric}").message == ""
    printed = command(f"{GATE} --pred worse --metric {metric} --format json", 3)
    assert printed.json["table"]["verdict"] == ["reference", "worse"]
    assert "worse" in printed.message


def test_the_gate_looks_at_every_group_and_still_writes_its_results(command):
    command(f"{GATE} --pred mixed")
    printed = command(f"{GATE} --pred mixed --by region --format csv --html report.html", 3)
    rows = [line.split(",") for line in printed.output.splitlines()]
    assert [row[:2] for row in rows if "worse" in row] == [["isle", "mixed"]]
    assert "isle" in printed.message
    assert "isle" in Path("report.html").read_text("utf-8")


def test_a_gate_with_nothing_to_judge_does_not_pass(command):
    assert "besides the reference" in command(GATE, 2).message


def test_without_the_flag_a_worse_model_is_no_failure(command):
    models = "--pred old --pred worse --reference old"
    found = command(f"compare rows.csv --true y {models} --by region --format json")
    expected = fm.compare("y", ["old", "worse"], data="rows.csv", reference="old", by="region")
    assert found.json == expected.to_dict()


@pytest.mark.parametrize("reference", ["old.csv", "old.csv:y"])
def test_a_reference_in_a_file_of_its_own(command, frame, reference):
    for name in ("old", "worse"):
        frame[["id", name]][::-1].to_csv(f"{name}.csv", index=False, header=["id", "y"])
    models = "--true rows.csv:y --pred old.csv:y --pred worse.csv:y --on id"
    command(f"compare {models} --reference {reference} --fail-if-worse", 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--fail-if-worse", "needs --reference"),
        ("--reference olf", "one of the models: 'old', 'worse'"),
        ("--by 'every(ts,fortnight)'", "fortnight"),
        ("--by 'bins(y,[5,1])'", "--by"),
    ],
)
def test_a_wrong_call(command, arguments, message):
    printed = command(f"compare rows.csv --true y --pred old --pred worse {arguments}", 2)
    assert message in printed.message


@pytest.mark.parametrize(
    "source",
    ["rows.csv --true y --pred old", "--true rows.csv:y --pred old.csv --on id"],
    ids=["one file", "two files"],
)
@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("every(ts,1w)", fm.every("ts", "1w")),
        ("bins(y,4)", fm.bins("y", 4)),
        ("bins(y, [40, 60])", fm.bins("y", [40, 60])),
    ],
)
def test_periods_and_ranges_as_keys(command, frame, source, text, key):
    frame[["id", "old"]][::-1].to_csv("old.csv", index=False)
    found = command(f"score {source} --by '{text}' --by region --metrics mae --format json").json
    expected = fm.evaluate("y", "old", data=frame, by=[key, "region"], metrics="mae").to_dict()
    assert found["groups"].pop("mae") == pytest.approx(expected["groups"].pop("mae"))
    assert found["groups"] == expected["groups"]


@pytest.mark.parametrize("source", ["d.csv --true y --pred p", "--true d.csv:y --pred d.csv:p"])
def test_a_date_format_settles_day_against_month(command, source):
    Path("d.csv").write_text("day,y,p\n01/02/2024,1,2\n03/02/2024,1,4\n")
    monthly = f"score {source} --by 'every(day,1mo)' --metrics mae --format csv"
    assert "--date-format" in command(monthly, 1).message
    assert command(f"{monthly} --date-format %d/%m/%Y").output == "day,n,mae\n2024-02-01,2,2.0\n"
    assert command(f"{monthly} --date-format %m/%d/%Y").output.count("\n") == 3
