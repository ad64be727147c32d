"""Intervals, quantiles, ensembles and normals as --pred."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm

MEMBERS = ["m08", "m09", "m10", "m11"]
FORMS = {
    "interval(lo,hi,0.9)": fm.Interval("lo", "hi", 0.9),
    "quantiles(lo, mean, hi, [0.05, 0.5, 0.95])": fm.Quantiles(
        ["lo", "mean", "hi"], [0.05, 0.5, 0.95]
    ),
    "ensemble(m08,m09,m10,m11)": fm.Ensemble(MEMBERS),
    "ensemble(m08..m11)": fm.Ensemble(MEMBERS),
    'Normal(mean,"sd, in m")': fm.Normal("mean", "sd, in m"),
}


@pytest.fixture(autouse=True)
def frame(command, rng):
    mean = rng.normal(20, 5, 200)
    columns = {name: mean + rng.normal(size=200) for name in ("y", *MEMBERS)}
    columns |= {"mean": mean, "sd, in m": 1.0, "lo": mean - 1.6, "hi": mean + 1.6}
    frame = pd.DataFrame({"id": np.arange(200), **columns})
    frame.to_csv("rows.csv", index=False)
    frame.drop(columns="y")[::-1].to_csv("sent.csv", index=False)
    return frame


def scores(command, arguments):
    return command(f"score {arguments} --format json").json["metrics"]


@pytest.mark.parametrize("text", FORMS)
def test_each_form_in_one_file_and_in_two(command, frame, text):
    expected = pytest.approx(dict(fm.evaluate("y", FORMS[text], data=frame)))
    assert scores(command, f"rows.csv --true y --pred '{text}'") == expected
    assert scores(command, f"--true rows.csv:y --pred 'sent.csv:{text}' --on id") == expected


def test_members_in_a_list_column_or_along_the_last_axis(command, frame):
    y, members = frame["y"].to_numpy(), frame[MEMBERS].to_numpy()
    pd.DataFrame({"y": y, "m": list(members)}).to_parquet("lists.parquet")
    np.savez("both", y=y, m=members)
    np.save("y", y)
    np.save("m", members)
    for source in (
        "lists.parquet --true y --pred 'ensemble(m)'",
        "both.npz --true y --pred 'ensemble(m)'",
        "--true y.npy --pred 'ensemble(m.npy)'",
        "--true y.npy --pred 'ensemble(m.npy:0..3)'",
    ):
        assert scores(command, source)["crps"] == pytest.approx(fm.crps(y, fm.Ensemble(members)))


def test_models_of_different_kinds_and_their_names(command, frame):
    models = {"bell": fm.Normal("mean", "sd, in m"), "ensemble(m08..m11)": fm.Ensemble(MEMBERS)}
    arguments = (
        """rows.csv --true y --pred 'bell=normal(mean,"sd, in m")' --pred ensemble(m08..m11)"""
    )
    expected = fm.evaluate("y", models, data=frame, metrics="crps")["crps"]
    assert scores(command, f"{arguments} --metrics crps")["crps"] == pytest.approx(expected)
    found = command(f"compare {arguments} --reference bell --html r.html --format json").json
    assert found == fm.compare("y", models, data="rows.csv", reference="bell").to_dict()
    assert found["metric"] == "crps"


def test_a_folder_with_an_equals_sign_is_not_a_name(command):
    Path("run=3").mkdir()
    Path("sent.csv").rename("run=3/sent.csv")
    models = "--pred run=3/sent.csv:interval(lo,hi,0.9) --pred b=run=3/sent.csv:interval(lo,hi,0.9)"
    found = scores(command, f"--true rows.csv:y {models} --on id")["width_90"]
    assert list(found.values()) == pytest.approx([3.2, 3.2])
    assert list(found)[1] == "b"


@pytest.mark.parametrize("column", ["ensemble(5)", "alpha=0.1", "a=normal(0,1)", "lag(1..3)"])
def test_a_column_keeps_its_meaning_whatever_its_name(command, column):
    pd.DataFrame({"y": [1, 2], column: [2, 4]}).to_csv("odd.csv", index=False)
    assert scores(command, f"odd.csv --true y --pred '{column}'")["mae"] == 1.5
    assert scores(command, f"--true odd.csv:y --pred 'odd.csv:{column}'")["mae"] == 1.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("interval(lo,hi)", "'hi' is not a level. The form is interval(LO,HI,0.8)"),
        ("interval(lo,hi,80)", "Got 80"),
        ("interval(lo,lo,0.8)", "named twice"),
        ("normal(mean)", "needs 2 columns, not 1"),
        ("ensemble()", "empty"),
        ("ensemble(m11..m08)", "must rise"),
        ("ensemble(m1..m999999999999)", "at most 100,000"),
        ("quantiles(lo,hi,0.1,0.9)", "levels are missing"),
        ("quantiles(lo,hi,[0.1])", "2 columns, but 1 level"),
        ("quantiles(lo,hi,[0.1,0.1])", "repeated"),
        ("mean=ensemble(m08..m11)", "names a model twice"),
    ],
)
def test_a_wrong_form(command, text, message):
    assert message in command(f"score rows.csv --true y --pred mean --pred '{text}'", 2).message


def test_the_truth_is_never_a_member(command):
    assert "both the truth" in command("score rows.csv --true y --pred ensemble(y,m08)", 1).message
    two_files = "score --true rows.csv:y --pred rows.csv:ensemble(y,m08)"
    assert "same column" in command(two_files, 2).message
