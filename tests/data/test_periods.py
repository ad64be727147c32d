"""Periods of dates that are written as integers."""

import pytest

import fastmetrics as fm


def test_the_refusal_of_integers_names_a_format_that_works():
    data = {"y": [1, 2, 3], "p": [1, 1, 1], "day": [20150101, 20150131, 20150201]}
    with pytest.raises(ValueError, match='date_format="%Y%m%d"'):
        fm.evaluate("y", "p", data=data, by=fm.every("day", "1mo"))
    by_month = fm.every("day", "1mo", date_format="%Y%m%d")
    assert fm.evaluate("y", "p", data=data, by=by_month).groups["mae"].tolist() == [0.5, 2]
