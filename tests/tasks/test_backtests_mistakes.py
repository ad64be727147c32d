"""Natural mistakes in a backtest are refused, with the remedy."""

import re

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._runtime.wording import command_line_wording

DAYS = pd.date_range("2027-01-01", periods=40)


@pytest.fixture
def history(rng):
    rows = pd.MultiIndex.from_product([list("pqr"), DAYS], names=["sku", "ds"]).to_frame(False)
    return rows.assign(y=rng.uniform(1, 9, len(rows)))


@pytest.fixture
def cv(history):
    """Three windows of four days, with cutoffs on the 25th, the 30th and 4 February."""
    windows = [
        history[history["ds"].between(DAYS[i + 1], DAYS[i + 4])].assign(cutoff=DAYS[i])
        for i in (24, 29, 34)
    ]
    rows = pd.concat(windows, ignore_index=True)
    return rows.assign(a=5.0, b=4.0, **{"a-lo-80": 2.0, "a-hi-80": 8.0})


def run(cv, history, models=("a", "b"), **options):
    options = {"by": "sku", "time": "ds", "cutoff": "cutoff", "season": 7} | options
    return fm.evaluate_forecasts("y", models, data=cv, history=history, **options)


def is_late(frame, day, sku="q"):
    return (frame["sku"] == sku) & (frame["ds"] > DAYS[day])


@pytest.mark.parametrize("options", [{}, {"baselines": False}, {"metrics": "mae"}])
@pytest.mark.parametrize("last_day", [10, 24, 29, 32])
def test_a_history_that_is_cut_short(cv, history, last_day, options):
    short = history[~is_late(history, last_day)]
    message = f"series sku=q ends at {DAYS[last_day].date()}.* whole series as history="
    for tables in ((cv, short), (own.sample(frac=1, random_state=0) for own in (cv, short))):
        with pytest.raises(ValueError, match=message):
            run(*tables, **options)


def test_a_history_that_is_blanked_out_is_short_too(cv, history):
    blanked = history.assign(y=history["y"].mask(is_late(history, 24)))
    with pytest.raises(ValueError, match="series sku=q ends at 2027-01-25"):
        run(cv, blanked, nan_policy="omit")


def test_a_truth_at_the_cutoff_itself_is_proof(cv, history):
    cv.loc[cv["cutoff"] == DAYS[34], "cutoff"] = DAYS[33]
    with pytest.raises(ValueError, match="value for 2027-02-03"):
        run(cv, history[~is_late(history, 32)])


def test_gaps_and_new_or_ended_series_are_not_short(cv, history):
    with_gap = history[~history["ds"].between(DAYS[25], DAYS[31])]
    assert run(cv, with_gap).n == len(cv)
    assert run(cv, history[history["sku"] != "q"]).n == len(cv)

    ended, has_ended = history[~is_late(history, 26)], is_late(cv, 26)
    expected = run(cv[~has_ended], history)["mase"]
    assert run(cv[~has_ended], ended)["mase"] == expected
    blanked = cv.assign(y=cv["y"].mask(has_ended))
    assert run(blanked, ended, nan_policy="omit")["mase"] == pytest.approx(expected)


def test_a_short_history_that_no_score_uses(cv, history):
    options = {"baselines": False, "metrics": "mae"}
    short = history[history["ds"] <= DAYS[24]]
    assert run(cv, short, **options)["mae"] == run(cv, history, **options)["mae"]


@pytest.mark.parametrize("as_file", [False, True])
def test_a_model_without_bounds(cv, history, tmp_path, as_file):
    cv.to_csv(tmp_path / "cv.csv", index=False)
    data = tmp_path / "cv.csv" if as_file else cv
    with pytest.raises(ValueError, match=r"'b-lo-80' .* model 'b'.* intervals=\{") as caught:
        run(data, history, intervals=[0.8])
    assert "a-lo-80" not in str(caught.value)
    with command_line_wording(), pytest.raises(ValueError, match="--pred 'NAME=interval"):
        run(data, history, intervals=[0.8])
    with pytest.raises(ValueError, match=r"'aa'\. Did you mean 'a'"):
        run(data, history, ["aa"], intervals=[0.8])
    result = run(data, history, intervals={"a": {0.8: ("a-lo-80", "a-hi-80")}})
    assert result["coverage_80"]["a"] == pytest.approx(cv["y"].between(2, 8).mean())


@pytest.mark.parametrize("intervals", [[80], 80.0, {"a": {80: ("a-lo-80", "a-hi-80")}}])
def test_a_level_as_a_percentage(cv, history, intervals):
    with pytest.raises(ValueError, match=r"Did you mean 0\.8\?"):
        run(cv, history, intervals=intervals)


def test_a_metric_that_was_not_requested(cv, history):
    result = run(cv, history, metrics="mase")
    for metric in ("mae", "rmsse", "msis_80", fm.Metric("own", np.subtract)):
        with pytest.raises(ValueError, match=r"only mase\. Add it to metrics="):
            result.compare(metric)
    with pytest.raises(ValueError, match="Did you mean 'mase'"):
        result.compare("masse")


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"by": None}, "by"),
        ({"by": ["sku", "cutoff"]}, "by"),
        ({"cutoff": None}, "cutoff"),
        ({"time": None}, "time"),
        ({"time": None, "cutoff": None, "freq": "1d"}, "freq"),
        ({"freq": 1}, "freq"),
        ({"freq": "1w"}, "freq"),
    ],
)
def test_options_are_named_as_the_user_types_them(cv, history, options, name):
    with pytest.raises(ValueError, match=f" {name}="):
        run(cv, history, **options)
    with command_line_wording(), pytest.raises(ValueError, match=f" --{name}") as caught:
        run(cv, history, **options)
    assert "=..." not in str(caught.value)


def test_an_iso_history_beside_a_date_format(cv, history, tmp_path):
    cv.to_csv(tmp_path / "cv.csv", date_format="%d/%m/%Y")
    history.to_csv(tmp_path / "history.csv")
    result = run(tmp_path / "cv.csv", tmp_path / "history.csv", date_format="%d/%m/%Y")
    assert result["mase"] == pytest.approx(run(cv, history)["mase"])


@pytest.mark.parametrize(
    "change",
    [
        lambda h: h.assign(y=np.log(h["y"])),
        lambda h: h.assign(y=h["y"] * 1.01),
        lambda h: h.assign(ds=h["ds"] - pd.Timedelta("1D")),
        lambda h: h.assign(ds=h["ds"] + pd.Timedelta("1D")).sample(frac=1, random_state=0),
        lambda h: h.assign(sku=h["sku"].map({"p": "q", "q": "r", "r": "p"})),
    ],
    ids=["logarithms", "units", "early", "late and shuffled", "other series"],
)
@pytest.mark.parametrize("first_cutoff", [24, 34])
def test_a_history_that_contradicts_the_data(cv, history, change, first_cutoff):
    cv, changed = cv[cv["cutoff"] >= DAYS[first_cutoff]], change(history)
    pattern = r"series sku=(\w) at ds=(\S+) is (\S+) in history and (\S+) in data"
    report = run(cv, changed)
    assert report.compare("mase").notes[0] == report.notes[0]
    sku, day, *shown = re.search(pattern, report.notes[0]).groups()
    for frame, value in zip((changed, cv), shown, strict=True):
        assert frame.set_index(["sku", "ds"])["y"][sku, day] == pytest.approx(float(value))


def test_zeros_do_not_hide_a_shifted_history(cv, history):
    history, cv = (own.assign(y=own["y"].where(own["y"] > 7.5, 0)) for own in (history, cv))
    assert "contradicts" in str(run(cv, history.assign(ds=history["ds"] + pd.Timedelta("1D"))))


@pytest.mark.parametrize(
    "change",
    [
        lambda y: y.astype(np.float32),
        lambda y: y.round(1).astype(np.float32),
        lambda y: y.round(),
        lambda y: y.map("{:.3g}".format).astype(float),
        lambda y: y + (np.arange(len(y)) % 4 == 0),
    ],
    ids=["float32", "one decimal", "whole", "three digits", "revised"],
)
@pytest.mark.parametrize("scale", [1, 1e6])
def test_rounded_and_revised_values_are_no_contradiction(cv, history, change, scale):
    history, cv = (own.assign(y=own["y"] * scale) for own in (history, cv))
    assert "contradicts" not in str(run(cv, history.assign(y=change(history["y"]))))
    assert "contradicts" not in str(run(cv.assign(y=change(cv["y"])), history))
