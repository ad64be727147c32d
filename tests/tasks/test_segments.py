"""`every` and `bins`, from every kind of source."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics._engine import equal_counts
from fastmetrics._tasks.segments import parse_key


def sizes(key, n_rows=None):
    zeros = np.zeros(n_rows or len(key.column))
    groups = fm.evaluate(zeros, zeros, by=key, metrics="mae").groups
    return dict(zip(next(iter(groups.to_dict().values())), groups["n"].tolist(), strict=True))


def groups_of(data, key):
    return fm.evaluate("y", "p", data=data, by=key, metrics="max_error").groups


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-03-01", periods=3000, freq="2h")
    y = rng.lognormal(size=3000).round(2)
    return pd.DataFrame({"ts": times, "y": y, "p": (y + rng.normal(size=3000)).round(2)})


@pytest.mark.parametrize("period", ["15min", "1h", "1d", "3d", "1w", "2w", "1mo", "1q", "1y"])
@pytest.mark.parametrize(
    "zone", [None, "Europe/Berlin", "America/Sao_Paulo", "Asia/Kathmandu", "America/New_York"]
)
def test_periods_match_polars(zone, period):
    rng = np.random.default_rng(1)
    # Half-hours and the nanoseconds before them, across a year of clock changes.
    ticks = (1_500_000_000 // 1800 + np.arange(20_000)) * 1800 * 10**9 - rng.integers(0, 2, 20_000)
    times = pl.Series("ts", rng.permutation(ticks)).cast(pl.Datetime("ns", zone))
    expected = times.dt.truncate(period.removesuffix("in")).value_counts().sort("ts")
    groups = fm.evaluate(ticks, ticks, by=fm.every(times, period), metrics="mae").groups
    assert groups["n"].tolist() == expected["count"].to_list()
    assert (groups["ts"] == expected["ts"].to_numpy()).all()
    assert str(groups.zones.get("ts")) == str(zone)


def test_days_and_hours_when_clocks_change():
    hours = pd.date_range("2024-10-27", "2024-10-27 23:00", freq="h", tz="Europe/Berlin")
    assert list(sizes(fm.every(hours, "1d")).values()) == [25]
    assert list(sizes(fm.every(hours, "6h")).values()) == [7, 6, 6, 6]
    assert list(sizes(fm.every(hours, "1h")).values()) == [1] * 25
    assert list(sizes(fm.every(hours.astype(str), "1d")).values()) == [25]
    assert list(sizes(fm.every(hours.astype(str), "1h")).values()) == [1] * 25
    # Here midnight comes twice.
    hours = pd.date_range("2024-11-03 04:00", periods=25, freq="h", tz="UTC")
    assert list(sizes(fm.every(hours.tz_convert("America/Havana"), "1d")).values()) == [25]


@pytest.mark.parametrize(
    "convert",
    [
        *(np.asarray, pd.Series, pd.Categorical, pa.array, pl.Series, list),
        lambda times: times.astype(">M8[ms]"),
        lambda times: times.astype("M8[D]"),
        lambda times: times.astype("M8[h]"),
        lambda times: times.astype(str),
        lambda times: times.tolist(),
        lambda times: pa.array(times.astype("M8[D]")),
        lambda times: pl.Series(times).dt.date(),
        lambda times: pd.Series(times).astype("timestamp[us][pyarrow]"),
        lambda times: pd.Series(times).dt.to_period("D"),
    ],
)
def test_times_of_every_library_with_gaps_and_far_dates(convert):
    times = np.array(
        ["1969-12-28T23", "1969-12-29", "NaT", "1970-01-04T23", "9999-12-31"], "M8[us]"
    )
    expected = {"1969-12-22": 1, "1969-12-29": 2, "9999-12-27": 1, None: 1}
    assert sizes(fm.every(convert(times), "1w")) == expected
    assert sizes(fm.every(convert(times[2:3]), "1w")) == {None: 1}


def test_edges_are_closed_on_the_left_and_sort_as_numbers():
    values = [-np.inf, -0.0, 9.99, 10, 50, 200, np.inf, np.nan]
    assert list(sizes(fm.bins(values, [0, 10, 50, 100.125])).items()) == [
        *(("[-inf, 0)", 1), ("[0, 10)", 2), ("[10, 50)", 1), ("[50, 100.125)", 1)),
        *(("[100.125, inf)", 2), (None, 1)),
    ]
    assert list(sizes(fm.bins(2**60 + np.arange(-2, 3), [2**60])).values()) == [2, 3]


@pytest.mark.parametrize("n_edges", [1, 126, 127, 128, 40_000])
def test_edges_match_searchsorted(n_edges):
    rng = np.random.default_rng(2)
    edges = np.sort(rng.standard_cauchy(n_edges))
    values = np.concatenate([edges, np.nextafter(edges, -np.inf), rng.standard_cauchy(1000)])
    expected = np.bincount(edges.searchsorted(values, "right"))
    assert list(sizes(fm.bins(values, edges)).values()) == expected.tolist()


@pytest.mark.parametrize(("n_rows", "n_bins"), [(100, 100), (1003, 10), (700_000, 7), (5, 1)])
def test_counts_are_equal(n_rows, n_bins):
    values = 1e6 + np.random.default_rng(3).normal(size=n_rows)
    expected = np.diff(np.arange(n_bins + 1) * n_rows // n_bins)
    assert list(sizes(fm.bins(values, n_bins)).values()) == expected.tolist()


def test_ties_never_split_and_a_common_value_has_its_own_bin():
    values = np.array([0.0] * 65 + [-0.0] * 10 + [np.nan] * 7 + list(range(1, 26)))
    expected = {"[0, 0]": 75, "(0, 6)": 5, "[6, 16)": 10, "[16, inf)": 10, None: 7}
    assert sizes(fm.bins(values, 10)) == expected
    assert list(sizes(fm.bins([0] * 11 + [1] * 9, 2)).values()) == [11, 9]
    assert sizes(fm.bins([np.nan] * 3, 2)) == {None: 3}


@pytest.mark.parametrize("n_bins", [2, 10, 500])
@pytest.mark.parametrize("kind", ["zeros", "few values", "gaps", "infinities", "no values"])
def test_a_sample_finds_the_same_bins_as_a_full_selection(kind, n_bins, monkeypatch):
    rng = np.random.default_rng(4)
    values, is_special = rng.normal(size=20_000), rng.random(20_000) < 0.3
    values = {
        "zeros": np.where(is_special, abs(values), 0),
        "few values": values.round().astype(np.int8),
        "gaps": np.where(is_special, np.nan, np.sort(values)),
        "infinities": np.where(is_special, values * np.inf, values),
        "no values": values * np.nan,
    }[kind]
    expected = sizes(fm.bins(values, n_bins))
    monkeypatch.setattr(equal_counts, "_MIN_SAMPLED_ROWS", 0)
    monkeypatch.setattr(equal_counts, "_SAMPLE_SIZE", 2000)
    assert sizes(fm.bins(values, n_bins)) == expected
    monkeypatch.setattr(equal_counts, "_SIGMAS", 0)  # so that brackets miss
    assert sizes(fm.bins(values, n_bins)) == expected


KEYS = {
    "weeks": fm.every("ts", "1w"),
    "deciles": fm.bins("p", 10),
    "edges": fm.bins("y", [0.5, 2, 10]),
    "several": [fm.every("ts", "1q"), fm.every("ts", "1mo"), fm.bins("p", 2)],
}


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("form", ["csv", "parquet", "dask", "lazy"])
def test_every_source_gives_the_same_groups(frame, form, key, tmp_path):
    data = pl.from_pandas(frame).lazy() if form == "lazy" else tmp_path
    if form == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)
    elif form != "lazy":
        for part, rows in enumerate([frame[:1000], frame[1000:]]):
            getattr(rows, f"to_{form}")(tmp_path / f"{part}.{form}", index=False)
    assert groups_of(data, key) == groups_of(frame, key)


def test_dask_series_as_arguments(frame):
    lazy = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)
    keys = [fm.every(lazy.ts, "1mo"), fm.bins(lazy.p, 3)]
    found = fm.evaluate(lazy.y, lazy.p, by=keys, metrics="max_error").groups
    assert found == groups_of(frame, [fm.every("ts", "1mo"), fm.bins("p", 3)])


def test_a_key_is_called_after_its_column(frame):
    assert list(groups_of(frame, KEYS["several"]))[:3] == ["every(ts,1q)", "every(ts,1mo)", "p"]


@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"])
def test_a_later_file_settles_day_against_month(frame, spelling, tmp_path):
    frame[:100].to_csv(tmp_path / "0.csv", date_format=spelling, index=False)
    frame[100:].to_csv(tmp_path / "1.csv", date_format=spelling, index=False)
    assert groups_of(tmp_path, KEYS["weeks"]) == groups_of(frame, KEYS["weeks"])


def test_date_format_settles_what_no_row_does(frame, tmp_path):
    path, expected = tmp_path / "early.csv", groups_of(frame[:100], KEYS["weeks"])
    frame[:100].to_csv(path, date_format="%d/%m/%Y", index=False)
    with pytest.raises(ValueError, match=r"every\(ts,1w\): No row settles.*date_format"):
        groups_of(path, KEYS["weeks"])
    assert groups_of(fm.Files(path, date_format="%d/%m/%Y"), KEYS["weeks"]) == expected
    assert groups_of(path, fm.every("ts", "1w", date_format="%d/%m/%Y")) == expected


def test_labels_survive_a_saved_state(frame):
    frame["ts"] = frame.ts.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    keys, accumulator = [KEYS["edges"], KEYS["weeks"]], fm.Accumulator("max_error")
    for start in (2000, 0, 1000):
        accumulator.update("y", "p", data=frame[start : start + 1000], by=keys)
        accumulator = fm.Accumulator.from_dict(json.loads(json.dumps(accumulator.to_dict())))
        keys = pickle.loads(pickle.dumps(keys))
    assert accumulator.result().groups == groups_of(frame, keys)


def test_one_read_cannot_give_equal_counts(frame):
    with pytest.raises(ValueError, match=r"equal counts.*an Accumulator.*Give the edges"):
        fm.Accumulator().update("y", "p", data=frame, by=KEYS["deciles"])
    with pytest.raises(ValueError, match=r"equal counts.*a stream"):
        groups_of(pa.table(frame).to_reader(500), KEYS["deciles"])
    stream = pa.table(frame).to_reader(500)
    assert groups_of(stream, KEYS["weeks"]) == groups_of(frame, KEYS["weeks"])


@pytest.mark.parametrize("period", ["1m", "0d", "1.5mo", "1b", "7", "W-SUN", "1ms", 7])
def test_unclear_periods_are_refused(period):
    with pytest.raises(ValueError, match="must be a period such as"):
        fm.every("ts", period)


@pytest.mark.parametrize("bins", [0, 10**6, 2.5, True, "10", [], [1, 1], [2, 1], [np.nan], [[1]]])
def test_unclear_bins_are_refused(bins):
    with pytest.raises(ValueError, match="ascending edges"):
        fm.bins("p", bins)


def test_columns_of_the_wrong_kind_are_refused(frame):
    with pytest.raises(ValueError, match="holds numbers, not dates"):
        groups_of(frame, fm.every("y", "1d"))
    with pytest.raises(TypeError, match="the key 'ts' holds"):
        groups_of(frame, fm.bins("ts", 3))
    with pytest.raises(TypeError, match="needs data="):
        fm.evaluate([1], [1], by=[fm.every("ts", "1d")])


def test_keys_as_the_command_line_spells_them():
    assert repr(parse_key("every( sold (UTC), '1w')")) == "every(sold (UTC),1w)"
    assert repr(parse_key("bins(price, 10)")) == "bins(price,10)"
    assert repr(parse_key("bins(price, [0, 1e1, 50.5])")) == "bins(price,[0,10,50.5])"
    assert parse_key("price (USD)") == "price (USD)"
    for text in ("every(ts)", "bins(price,0,10,50)", "bins(price,ten)", "bins(price,[a])"):
        with pytest.raises(ValueError, match=r"Write|brackets|ascending edges"):
            parse_key(text)


def test_many_distinct_times_in_text_are_tidied_when_they_need_it(tmp_path):
    times = pd.date_range("2024-01-01", periods=5000, freq="min").astype(str).tolist()
    for last, n_groups in [(times[0], 5000), (f" {times[0]} ", 5000), ("", 5001)]:
        (tmp_path / "a.csv").write_text("y,p,ts\n" + "".join(f"1,2,{t}\n" for t in [*times, last]))
        assert groups_of(tmp_path, "ts").n_rows == n_groups
        assert groups_of(tmp_path, fm.every("ts", "1y")).n_rows == n_groups - 4999
