"""Lags follow the calendar. The oracle is told each row's position; the product must find it."""

import datetime
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics._tasks.forecasts import timeline

N = 70
BERLIN = "Europe/Berlin"


def dates(start, freq, zone=None):
    return pd.date_range(start, periods=N, freq=freq, tz=zone)


def on_the_wall(start, freq, zone):
    return dates(start, freq).tz_localize(zone)


def spelt(times, pattern):
    return times.strftime(pattern).astype(np.int64)


# Each is N consecutive times, with a `freq` that states their step.
CALENDARS = {
    "integers": (np.arange(N) - 9, 1),
    "tens": (10 * np.arange(N) + 3, 10),
    "years_as_integers": (1990 + np.arange(N), "1i"),
    "epoch_days": (20_000 + np.arange(N), 1),
    "epoch_weeks": (20_003 + 7 * np.arange(N), np.int64(7)),
    "epoch_seconds": (2_027_010_100 + 3600 * np.arange(N), 3600),
    "fifties": (200_001 + 50 * np.arange(N), 50),
    "whole_floats": (np.arange(N) * 2.0, 2.0),
    "tenths": (np.arange(N) * 0.1, 0.1),
    "decimal_years": (np.round(2020 + np.arange(N) / 12, 4), 1 / 12),
    "durations": (pd.timedelta_range(0, periods=N, freq="D"), "1d"),
    "nanoseconds": (dates("2024-01-01", "250ns"), pd.Timedelta(250, "ns")),
    "milliseconds": (dates("2024-01-01", "500ms"), "500ms"),
    "quarter_hours": (dates("2024-01-01 00:05", "15min"), "15min"),
    "ninety_minutes": (dates("1969-12-30", "90min"), "1h30m"),
    "hours_in_spring": (dates("2024-03-30", "h", BERLIN), "h"),
    "hours_in_autumn": (dates("2024-10-26", "h", BERLIN), datetime.timedelta(hours=1)),
    "six_local_hours": (on_the_wall("2024-03-25", "6h", BERLIN), "6H"),
    "six_local_hours_in_utc": (on_the_wall("2024-10-20", "6h", BERLIN).tz_convert("UTC"), "6h"),
    "two_local_hours": (on_the_wall("2024-03-29", "2h", "Europe/London"), "2h"),
    "days": (dates("2024-01-01", "D"), "D"),
    "days_at_noon": (dates("1969-12-01 12:00", "D"), "daily"),
    "three_days": (dates("2024-01-01", "3D"), np.timedelta64(3, "D")),
    "local_days": (dates("2024-03-01", "D", BERLIN), "1d"),
    "local_days_in_utc": (dates("2024-03-01", "D", "Europe/London").tz_convert(None), "D"),
    "local_days_elsewhere": (dates("2024-03-01", "D", BERLIN).tz_convert("US/Eastern"), "D"),
    "utc_days_elsewhere": (dates("2024-03-01", "D", "UTC").tz_convert("Europe/London"), "24h"),
    "half_hour_change": (dates("2024-03-01", "D", "Australia/Lord_Howe"), pd.offsets.Day()),
    "business_days": (dates("2024-01-03", "B"), "B"),
    "local_business_days": (dates("2024-03-01", "B", "Pacific/Auckland"), pd.offsets.BDay()),
    "business_days_in_utc": (dates("2024-03-01", "B", BERLIN).tz_convert("UTC"), "B"),
    "business_evenings": (dates("2024-03-01 17:00", "B", "US/Pacific"), "business days"),
    "weeks": (dates("2024-01-01", "W-WED"), "W-WED"),
    "local_weeks": (dates("2024-01-01", "W", "US/Eastern"), "1w"),
    "four_weeks": (dates("2024-01-01", "4W"), "4W"),
    "month_starts": (dates("2020-01-01", "MS"), "MS"),
    "month_ends": (dates("2020-01-01", "ME"), "M"),
    "mid_months": (dates("2020-01-01", "MS") + pd.Timedelta(days=16), pd.DateOffset(months=1)),
    "business_month_starts": (dates("2020-01-01", "BMS"), "BMS"),
    "business_month_ends": (dates("2020-01-01", "BME"), "BME"),
    "third_fridays": (dates("2020-01-01", "WOM-3FRI"), "monthly"),
    "local_months_in_utc": (dates("2020-01-01", "MS", "Europe/London").tz_convert("UTC"), "1mo"),
    "quarter_starts": (dates("2000-01-01", "QS-FEB"), "QS-FEB"),
    "quarter_ends": (dates("2000-01-01", "QE"), "1q"),
    "year_starts": (dates("1950-01-01", "YS"), "YS"),
    "year_ends": (dates("1950-01-01", "YE-JUN"), "1y"),
    "month_periods": (pd.period_range("2020-01", periods=N, freq="M"), "ME"),
    "week_periods": (pd.period_range("2020-01", periods=N, freq="W"), "W"),
    "iso_days": (dates("2024-01-01", "D").strftime("%Y-%m-%d"), "D"),
    "iso_months": (dates("2024-01-01", "MS").strftime("%Y-%m"), np.timedelta64(1, "M")),
    "iso_weeks": (dates("2026-06-01", "W").strftime("%G-W%V"), "W"),
    "iso_offsets": (dates("2024-03-01", "B", "US/Pacific").map(pd.Timestamp.isoformat), "B"),
    "iso_utc": (dates("2024-10-26", "h").strftime("%Y-%m-%dT%H:%M:%SZ"), "60min"),
    "iso_hours": (dates("2024-10-26", "h", BERLIN).astype(str), "1 hour"),
    "quarters_as_text": (pd.period_range("2020-01", periods=N, freq="Q").astype(str), "Q"),
    "quarter_codes": (20_101 + np.arange(N) // 4 * 10 + np.arange(N) % 4, 1),
    "half_year_codes": (20_001 + np.arange(N) // 2 * 10 + np.arange(N) % 2, 1),
    "four_week_codes": (202_401 + np.arange(N) // 13 * 100 + np.arange(N) % 13, 1),
    "month_codes": (spelt(dates("2024-01-01", "MS"), "%Y%m"), "MS"),
    "month_codes_as_text": (dates("2024-01-01", "MS").strftime("%Y%m"), 1),
    "week_codes": (spelt(dates("2027-06-01", "W"), "%G%V"), 1),
    "day_of_year_codes": (spelt(dates("2027-12-01", "D"), "%Y%j"), 1),
    "day_codes": (spelt(dates("2027-12-01", "D"), "%Y%m%d"), "D"),
    "business_day_codes": (spelt(dates("2027-12-01", "B"), "%Y%m%d"), "B"),
    "month_end_codes": (spelt(dates("2027-01-01", "ME"), "%Y%m%d"), "ME"),
    "hour_codes": (spelt(dates("2027-12-30", "h"), "%Y%m%d%H"), 1),
}


def make_series(rng, times, name="a", share_absent=0.15, horizon=12):
    """Rows with their true `position`, some of them absent and some with a missing value."""
    n = len(times)
    rows = pd.DataFrame({"id": name, "t": times, "position": np.arange(n)})
    rows = rows.assign(y=rng.normal(size=n), m=rng.normal(size=n))
    rows["is_test"] = rows["position"] >= n - horizon
    rows.loc[rng.random(n) < share_absent / 3, "y"] = np.nan
    return rows[rng.random(n) >= share_absent]


def oracle(rows, season):
    """Each series' MAE, MASE and RMSSE for the model and the baselines, one row at a time."""
    table = []
    for _, series in rows.groupby("id"):
        known = series.dropna()
        past = dict(known.loc[~known["is_test"], ["position", "y"]].to_numpy())
        test = known[known["is_test"]]
        if not series["is_test"].any():
            continue
        changes = np.array([past[p] - past[p - season] for p in past if p - season in past])
        forecasts = [test["m"].to_numpy()]
        for lag in sorted({1, season}):
            earlier = [[p for p in past if (now - p) % lag == 0] for now in test["position"]]
            forecasts.append([past[max(found)] if found else np.nan for found in earlier])
        for forecast in forecasts:
            errors = test["y"].to_numpy() - forecast
            mae, mse = mean(abs(errors)), mean(errors**2)
            table.append([mae, mae / mean(abs(changes)), np.sqrt(mse / mean(changes**2))])
    return np.array(table)


def mean(values):
    return values.mean() if len(values) else np.nan


def evaluate(rows, season, convert=lambda frame: frame, **options):
    test, history = (convert(rows[rows["is_test"] == is_test]) for is_test in (True, False))
    options |= {"by": "id", "time": "t", "metrics": "mae,mase,rmsse", "nan_policy": "omit"}
    return fm.evaluate_forecasts("y", "m", data=test, history=history, season=season, **options)


def assert_as_oracle(rows, season, **options):
    table = evaluate(rows, season, **options).series
    found = np.column_stack([table["mae"], table["mase"], table["rmsse"]])
    np.testing.assert_allclose(found, oracle(rows, season), rtol=1e-12)


def whole(rng, times, name="a", horizon=4):
    return make_series(rng, times, name, share_absent=0, horizon=horizon)


@pytest.mark.parametrize("name", CALENDARS)
def test_the_step_is_found_or_stated(rng, name):
    times, freq = CALENDARS[name]
    rows = pd.concat([make_series(rng, times), make_series(rng, times[5:-3], "b")])
    assert_as_oracle(rows, 5)
    assert_as_oracle(rows, 1)
    assert_as_oracle(rows.sample(frac=1, random_state=0), 7, freq=freq)
    assert_as_oracle(whole(rng, times), 4)


@pytest.mark.parametrize("seed", range(40))
def test_random_panels(seed, monkeypatch):
    """Series of any length and sparseness, beside one that shows the step."""
    monkeypatch.setattr(timeline, "_CHUNK_ROWS", 50)
    rng = np.random.default_rng(seed)
    times, _ = CALENDARS[rng.choice(list(CALENDARS))]
    parts = [whole(rng, times, "full")]
    for i in range(10):
        start, stop = np.sort(rng.integers(N, size=2))
        share_absent, horizon = rng.choice([0, 0.1, 0.5]), rng.integers(12)
        parts.append(make_series(rng, times[start : stop + 1], f"s{i}", share_absent, horizon))
    rows = pd.concat(parts)
    if seed % 2:
        rows = rows.sample(frac=1, random_state=seed)
    assert_as_oracle(rows, int(rng.choice([1, 2, 3, 5, 12, 100])))


def test_no_series_of_a_sparse_panel_gets_another_step_by_chance(rng):
    n_series, n_days = 3000, 20
    days = np.tile(np.arange(n_days), n_series)
    rows = pd.DataFrame({"id": np.arange(n_series).repeat(n_days), "t": days.astype("M8[D]")})
    rows = rows.assign(y=rng.random(len(rows)), m=0.5, is_test=days >= 16)
    sparse = rows[rng.random(len(rows)) < 0.5]
    assert evaluate(sparse, 2).series == evaluate(sparse, 2, freq="D").series


@pytest.mark.parametrize("seed", range(3))
def test_series_may_differ_in_step_and_phase(seed):
    rng = np.random.default_rng(seed)
    steps = ["h", "D", "B", "W-MON", "W-THU", "2W", "MS", "ME", "BME", "QS", "YE"]
    rows = pd.concat(make_series(rng, dates("2024-01-01", step), step) for step in steps)
    assert_as_oracle(rows, 4)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda frame: frame.assign(t=frame["t"].dt.as_unit("ns")),
        lambda frame: frame.assign(t=frame["t"].astype("category")),
        lambda frame: frame.assign(t=frame["t"].dt.tz_convert("Asia/Kolkata")),
        lambda frame: frame.assign(t=frame["t"] + pd.Timedelta(weeks=1000)),
        lambda frame: {**frame, "t": list(frame["t"].dt.to_pydatetime())},
    ],
)
@pytest.mark.parametrize("step", ["h", "D", "B", "MS"])
def test_the_library_zone_and_origin_do_not_matter(rng, convert, step):
    assert_as_oracle(make_series(rng, dates("2024-03-29", step, BERLIN)), 5, convert=convert)


@pytest.mark.parametrize(
    ("times", "season", "horizon", "absent"),
    [
        (pd.date_range("2024-03-15", periods=28, tz=BERLIN), 7, 7, [22]),
        (pd.bdate_range("2024-01-01", periods=25), 5, 10, [16]),
        (pd.bdate_range("2024-01-01", periods=10), 5, 3, [4]),
        (20_000 + np.arange(12), 2, 4, [8]),
        (pd.date_range("2024-01-01", periods=28), 7, 7, [17]),
        (pd.date_range("2024-01-01", periods=28), 7, 7, [19, 20]),
        (pd.date_range("2024-01-01", periods=5, freq="MS"), 2, 2, [3]),
    ],
)
def test_an_absent_row_shifts_no_season(rng, times, season, horizon, absent):
    assert_as_oracle(whole(rng, times, horizon=horizon).drop(index=absent), season)


def test_an_absent_row_is_a_missing_value():
    """Of the 13 pairs that lie a week apart one differs, by 1. So the scale is 1/13."""
    rows = pd.DataFrame({"t": dates("2024-01-01", "D")[:28], "y": np.arange(28) % 7 * 10.0})
    rows.loc[0, "y"] = 1
    test, history = rows[21:].assign(m=rows["y"] + 1), rows[:21].drop(index=17)
    result = fm.evaluate_forecasts("y", "m", data=test, history=history, time="t", season=7)
    assert result.summary["mase"][0] == pytest.approx(13)


@pytest.mark.parametrize(
    "codes",
    [
        spelt(dates("2026-06-01", "W"), "%G%V"),
        [year * 100 + week for year in (2025, 2026, 2027) for week in range(1, 53)],
        [*range(202_340, 202_354), *range(202_401, 202_420)],
        np.unique(spelt(pd.date_range("2026-10-01", "2028-03-01"), "%Y%U")),
    ],
    ids=["iso_with_53", "always_52", "fiscal_with_53", "with_week_0"],
)
def test_years_of_week_codes_have_their_own_lengths(rng, codes):
    assert_as_oracle(whole(rng, codes).drop(index=[3, 20]), 4)


@pytest.mark.parametrize("zone", [None, BERLIN])
@pytest.mark.parametrize("closed_on", [[6], [6, 0], [4, 5]])
def test_other_closing_days_than_the_weekend_are_absent_days(rng, closed_on, zone):
    rows = whole(rng, dates("2024-01-01", "D", zone), horizon=9)
    assert_as_oracle(rows[~rows["t"].dt.day_of_week.isin(closed_on)], 7)


def test_a_shop_closed_on_weekends_keeps_the_week_of_the_others(rng):
    closed = whole(rng, dates("2024-01-01", "D"), "closed", horizon=9)
    closed = closed[closed["t"].dt.day_of_week < 5]
    assert_as_oracle(pd.concat([closed, whole(rng, dates("2024-01-01", "D"))]), 7)
    assert_as_oracle(closed, 7, freq="D")
    assert_as_oracle(closed, 7)


def test_a_stated_step_may_be_finer_than_any_gap(rng):
    assert_as_oracle(whole(rng, dates("2024-01-01", "D"), horizon=9)[::2], 4, freq="D")


def test_rows_are_counted_on_request(rng):
    assert_as_oracle(whole(rng, np.cumsum(rng.integers(1, 3, N))), 4, freq="rows")


@pytest.mark.parametrize(
    "irregular",
    [
        lambda rng: np.cumsum(rng.integers(2, 9, N)),
        lambda rng: np.cumsum(rng.random(N)),
        lambda rng: np.cumsum(np.append([1, 1], rng.integers(1, 9999, N))).astype("M8[s]"),
        lambda rng: dates("2024-01-01", "D") + pd.to_timedelta(rng.integers(999, size=N), "s"),
        lambda rng: dates("2024-01-01", "h").insert(1, pd.Timestamp("2024-01-01 00:30")),
        lambda rng: dates("2024-01-01", "SMS"),
    ],
)
def test_times_that_fit_no_step(rng, irregular):
    rows = whole(rng, irregular(rng), "odd")
    assert_as_oracle(rows, 1)
    assert_as_oracle(rows, 3, freq="rows")
    with pytest.raises(ValueError, match=r"'t' of series id=odd fit no step.*freq"):
        evaluate(rows, 3)


def test_one_chance_step_is_not_imposed_on_a_panel_of_events(rng):
    events = [whole(rng, np.cumsum(rng.integers(2, 9999, N)), f"s{i}") for i in range(5)]
    assert_as_oracle(pd.concat([*events, whole(rng, [5, 6], "pair", horizon=1)]), 1)


@pytest.mark.parametrize(
    ("calendar", "freq", "message"),
    [
        ("days", "W", "series id=a are not whole steps apart"),
        ("days", "B", "series id=a are not whole steps"),
        ("weeks", "MS", "series id=a are not whole steps"),
        ("hours_in_spring", "D", "series id=a are not whole steps"),
        ("tens", 4, "series id=a are not whole steps"),
        ("tens", "D", "plain numbers, so the step must be a number"),
        ("days", 1, "dates or durations, so the step needs a unit"),
        *(
            ("days", freq, "'freq' parameter")
            for freq in ("m", "", "0d", "-1d", "1.5mo", "1mo1d", "SMS", "bh", 0, True, np.nan, [1])
        ),
    ],
)
def test_a_wrong_freq(rng, calendar, freq, message):
    with pytest.raises(ValueError, match=message):
        evaluate(whole(rng, CALENDARS[calendar][0]), 1, freq=freq)


def test_errors_show_times_in_their_own_zone(rng):
    rows = whole(rng, dates("2024-01-01", "D", BERLIN))
    with pytest.raises(ValueError, match=r"two rows for t=2024-01-01T00:00\+01:00"):
        evaluate(pd.concat([rows, rows[:1]]), 1)


def test_freq_needs_time():
    with pytest.raises(ValueError, match="time="):
        fm.evaluate_forecasts("y", "m", data={"y": [1], "m": [1]}, history={"y": [1]}, freq="D")


@pytest.mark.parametrize("season", [3, 10**12])
def test_huge_gaps_and_seasons_cost_no_memory(rng, season):
    positions = np.concatenate([np.arange(10), 10**12 + np.arange(10), 10**15 + np.arange(4)])
    rows = whole(rng, positions).assign(position=positions)
    tracemalloc.start()
    try:
        assert_as_oracle(rows, season)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000


def test_numpy_is_enough():
    program = """
import datetime, sys, zoneinfo
import fastmetrics as fm
start = datetime.datetime(2024, 3, 20, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin"))
def rows(days):
    values = [day % 7 for day in days]
    return {"t": [start + datetime.timedelta(day) for day in days], "y": values, "m": values}
history = rows([day for day in range(21) if day != 17])
result = fm.evaluate_forecasts("y", "m", data=rows([22, 24]), history=history, time="t", season=7)
print(result.summary["mae"][-1], *{"pandas", "polars", "pyarrow", "narwhals"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "0.0"
