"""`fastmetrics forecast` gives what `evaluate_forecasts` gives on the same frames."""

import io

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm

KEYS = "--true y --by id --time ds --cutoff cutoff"
BACKTEST = f"forecast cv.csv --history full.parquet {KEYS} --season 7 --pred good --pred poor"


@pytest.fixture(autouse=True)
def evaluate(command, rng):
    """Writes a backtest of 30 series and 3 cutoffs, and returns the same call in Python."""
    days = pd.date_range("2024-01-01", periods=60)
    full = pd.MultiIndex.from_product([range(30), days], names=["id", "ds"]).to_frame(index=False)
    full["y"] = rng.poisson(20, len(full)) * (full["ds"] > days[2])
    cv = pd.concat(
        full[full["ds"].between(days[end + 1], days[end + 5])].assign(cutoff=days[end])
        for end in (44, 49, 54)
    ).reset_index(drop=True)
    cv["good"], cv["poor"] = cv["y"].to_numpy() + rng.normal(size=(2, len(cv))) * [[1], [4]]
    cv["good-lo-80"], cv["good-hi-80"], cv["w"] = cv["good"] - 1, cv["good"] + 1, cv["id"] + 1
    full.to_parquet("full.parquet")
    cv.to_csv("cv.csv", index=False)
    cv.to_csv("dotted.csv", index=False, date_format="%d.%m.%Y")

    def call(models=("good", "poor"), **options):
        keys = {"by": "id", "time": "ds", "cutoff": "cutoff", "season": 7, "history": full}
        return fm.evaluate_forecasts("y", models, data=cv, **keys | options)

    return call


def assert_same_numbers(csv, table):
    found, expected = pd.read_csv(io.StringIO(csv)), table.to_pandas()
    assert list(found) == list(expected)
    assert found["model"].tolist() == expected["model"].tolist()
    numbers = list(expected.select_dtypes("number"))
    np.testing.assert_allclose(found[numbers], expected[numbers], rtol=1e-12)


@pytest.mark.parametrize("name", ["summary", "series", "steps", "cutoffs", "pooled"])
def test_each_table(command, evaluate, name):
    printed = command(f"{BACKTEST} --table {name} --format csv")
    assert_same_numbers(printed.output, getattr(evaluate(), name))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--weight w --metrics rmsse,mae", {"sample_weight": "w", "metrics": ["rmsse", "mae"]}),
        ("--scale-lag 1 --skip-leading-zeros", {"scale_lag": 1, "skip_leading_zeros": True}),
        ("--no-baselines --freq 1d", {"baselines": False}),
    ],
)
def test_options(command, evaluate, flags, options):
    printed = command(f"{BACKTEST} {flags} --format csv")
    assert_same_numbers(printed.output, evaluate(**options).summary)


def test_intervals_in_either_spelling_and_without_a_history(command, evaluate):
    metrics = "coverage_80,interval_score_80"
    expected = evaluate(["good"], intervals=[0.8], history=None, metrics=metrics).summary
    for model in ("good --intervals 0.8", "good=interval(good-lo-80,good-hi-80,0.8)"):
        printed = command(f"forecast cv.csv {KEYS} --pred {model} --metrics {metrics} --format csv")
        assert_same_numbers(printed.output, expected)


def test_baselines_alone_from_dates_as_people_write_them(command, evaluate):
    arguments = f"forecast dotted.csv --history full.parquet {KEYS} --season 7 --format csv"
    printed = command(f"{arguments} --date-format %d.%m.%Y")
    assert_same_numbers(printed.output, evaluate([]).summary)


def test_text_and_json(command, evaluate):
    assert command(BACKTEST).output == evaluate().to_text(max_rows=None) + "\n"
    assert command(f"{BACKTEST} --format json").json.keys() == evaluate().to_dict().keys()
    assert command(f"{BACKTEST} --table steps --format json").json["step"][-1] == 5


def test_a_comparison_is_a_gate_too(command, evaluate):
    gate = f"{BACKTEST} --no-baselines --compare mase --fail-if-worse --format csv --reference"
    expected = evaluate(baselines=False).compare("mase", reference="poor")
    assert_same_numbers(command(f"{gate} poor").output, expected.table)
    assert "poor" in command(f"{gate} good", 3).message


def test_baselines_that_lose_do_not_fail_the_gate(command):
    models = "--pred good --pred poor --reference poor --compare mase --fail-if-worse"
    command(f"forecast cv.csv --history full.parquet {KEYS} {models}")


def test_a_baseline_as_the_reference(command):
    gate = "--reference naive --compare rmse --fail-if-worse --format json"
    found = command(f"forecast cv.csv --history full.parquet {KEYS} --pred good {gate}").json
    assert found["table"]["verdict"] == ["better", "reference"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--reference good", "need --compare"),
        ("--compare mase --table steps", "no --table"),
        ("--intervals 80", "Got 80"),
        ("--scale-lag 0", "scale"),
        ("--metrics maze", "Did you mean"),
    ],
)
def test_a_wrong_call(command, flags, message):
    assert message in command(f"{BACKTEST} {flags}", 2).message
