"""Dates and times in text, as people spell them."""

import numpy as np
import pytest

from fastmetrics._data.text_times import parse_times


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31", "2024/01/31", "2024.1.31", "20240131", "31.01.2024", "31. 1. 2024"),
        *("31/1/2024", "1/31/2024", "1/31/24", "31-01-2024", "31 Jan 2024", "31-JAN-24"),
        *(
            "31Jan2024",
            "Jan 31, 2024",
            "January 31st 2024",
            "Wed, 31 January 2024",
            " 2024-Jan-31 ",
        ),
    ],
)
def test_spellings_of_a_date(text):
    assert parse_times([text]).local[0] == np.datetime64("2024-01-31")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-01-31T15:04:05.25", "15:04:05.25"),
        ("2024-01-31 23:59:59.999999999", "23:59:59.999999"),
        ("20240131T150405", "15:04:05"),
        ("1/31/2024 3:04 PM", "15:04"),
        ("1/31/2024, 12:04:00 a.m.", "00:04"),
        ("31 Jan 2024 12pm", "12:00"),
        ("30.01.2024 24:00", "00:00"),
    ],
)
def test_spellings_of_a_time(text, expected):
    assert parse_times([text]).local[0] == np.datetime64(f"2024-01-31T{expected}")


def test_offsets_are_kept_apart_from_the_time_as_written():
    times = parse_times(["2024-01-31T01:00Z", "2024-01-31 01:00:00+0530", "2024-01-31T01:00-03"])
    assert (times.local == np.datetime64("2024-01-31T01:00")).all()
    assert times.utc_offsets.tolist() == [0, 19_800, -10_800]


def test_any_row_settles_day_against_month():
    assert str(parse_times(["1/2/2024", "NA", "13/02/2024"]).local[0]) == "2024-02-01"
    assert str(parse_times(["1/2/2024", "", "02/13/2024"]).local[0]) == "2024-01-02"
    assert str(parse_times(["01/01/2024", "01/01/2025"]).local[1]) == "2025-01-01"
    assert str(parse_times(["1/2/2024"], "%d/%m/%Y").local[0]).startswith("2024-02-01")


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/02/2024", "01/03/2024"], 'No row settles.*date_format="%d/%m/%Y" or'),
        (["24-01-31"], "No row settles.*%y-%m-%d"),
        (["13/01/2024", "01/13/2024"], "'13/01/2024' and '01/13/2024'"),
        (["2024-01-31", "2024-01-31T00:00Z"], "has a time zone"),
        *(
            ([text], "is not a date.*date_format")
            for text in ("2023-02-29", "13/13/2024", "today", "202405", "1 Foo 2024", "9" * 99)
        ),
        (["2024-01-31 25:00"], "is not a date"),
        (["2024.5"], "is not a date"),
    ],
)
def test_refusals(texts, message):
    with pytest.raises(ValueError, match=message):
        parse_times(texts)


def test_iso_times_need_not_match_the_format():
    times = parse_times(["01/02/2024", "2024-01-02", "NA", "2024-01-02 03:00"], "%d/%m/%Y")
    expected = np.array(["2024-02-01", "2024-01-02", "NaT", "2024-01-02T03"], "M8[us]")
    np.testing.assert_array_equal(times.local, expected)
    assert times.utc_offsets is None
    assert parse_times(["2024-01-02T03:00+01"], "%d/%m/%Y").utc_offsets.tolist() == [3600]


@pytest.mark.parametrize(
    ("texts", "date_format", "message"),
    [
        (["2024-01-02", "2024-01-13"], "%Y-%d-%m", "'2024-01-13' does not match"),
        (["01/02/2024", "01/13/2024"], "%d/%m/%Y", "'01/13/2024' does not match"),
        (["01/02/2024", "2024-01-02T03:00Z"], "%d/%m/%Y", "has a time zone"),
    ],
)
def test_refusals_under_a_format(texts, date_format, message):
    with pytest.raises(ValueError, match=message):
        parse_times(texts, date_format)
