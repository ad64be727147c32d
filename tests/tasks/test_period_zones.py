"""Periods that were cut in different time zones are never mixed."""

import json

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._tasks.accumulate.saved_state import _checksum

ZURICH = "Europe/Zurich"
WEEKS, ZURICH_WEEKS = fm.every("ts", "1w"), fm.every("ts", "1w", time_zone=ZURICH)
BOTH_ZONES = "(Europe/Zurich .* UTC|UTC .* Europe/Zurich) .*time_zone="


def rows(zone):
    """One hour of a Sunday in Zurich, and two of its Monday."""
    times = pd.date_range("2015-01-04 23:00", periods=3, freq="h", tz=ZURICH).tz_convert(zone)
    return pd.DataFrame({"ts": times, "y": 1.0, "p": 2.0, "q": 3.0})


def filled(*frames, by=WEEKS):
    accumulator = fm.Accumulator("mae")
    for frame in frames:
        accumulator.update("y", "p", data=frame, by=by)
    return accumulator


def reopened(accumulator):
    return fm.Accumulator.from_dict(json.loads(json.dumps(accumulator.to_dict())))


def sizes(report):
    return report.groups["n"].tolist()


def test_an_accumulator_refuses_another_zone_and_is_unchanged():
    accumulator, other = reopened(filled(rows(ZURICH))), rows("UTC")
    before = accumulator.to_dict()
    for add in (
        lambda: accumulator.update("y", "p", data=other, by=WEEKS),
        lambda: accumulator.update(other["y"], other["p"], by=fm.every(other["ts"], "1w")),
        lambda: accumulator.merge(reopened(filled(other))),
    ):
        with pytest.raises(ValueError, match=BOTH_ZONES):
            add()
        assert accumulator.to_dict() == before


def test_a_state_that_does_not_name_its_periods_is_checked_by_new_rows():
    saved = filled(rows(ZURICH)).to_dict()
    del saved["rows"]["period_keys"], saved["checksum"]
    accumulator = fm.Accumulator.from_dict(saved | {"checksum": _checksum(saved)})
    with pytest.raises(ValueError, match=BOTH_ZONES):
        accumulator.update("y", "p", data=rows("UTC"), by=WEEKS)
    assert accumulator.merge(filled(rows(ZURICH))).to_dict()["rows"]["period_keys"] == ["ts"]


def test_files_must_share_a_zone(tmp_path):
    rows(ZURICH).to_parquet(tmp_path / "a.parquet")
    rows("UTC").to_parquet(tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=BOTH_ZONES):
        fm.evaluate("y", "p", data=tmp_path, by=WEEKS)
    with pytest.raises(ValueError, match=BOTH_ZONES):
        fm.compare("y", ["p", "q"], data=tmp_path, cluster=WEEKS)
    assert sizes(fm.evaluate("y", "p", data=tmp_path, by=ZURICH_WEEKS, metrics="mae")) == [2, 4]


def test_what_may_be_mixed():
    assert sizes(filled(rows("UTC"), rows("Etc/UTC")).result()) == [4, 2]
    assert sizes(filled(rows("UTC"), rows(ZURICH), by="ts").result()) == [2, 2, 2]


def test_a_named_zone_cuts_times_of_any_zone_alike():
    text = rows("Asia/Tokyo").astype({"ts": str})
    report = filled(rows("UTC"), rows(ZURICH), text, by=ZURICH_WEEKS).result()
    assert sizes(report) == [3, 6]
    assert report.groups["ts"][1] == np.datetime64("2015-01-04T23:00")
    assert str(report.groups.zones["ts"]) == ZURICH


def test_a_named_zone_needs_times_that_have_one():
    with pytest.raises(ValueError, match="no zone to convert from"):
        filled(rows(None), by=ZURICH_WEEKS)


@pytest.mark.parametrize("name", ["Zurich", "Europe", "", 1])
def test_an_unknown_zone(name):
    with pytest.raises(ValueError, match="time_zone"):
        fm.every("ts", "1w", time_zone=name)
