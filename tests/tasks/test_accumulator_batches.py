"""An Accumulator matches labels from batch to batch, and loses no rows whatever stops it."""

import datetime
import enum
import json
import os
import signal
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastmetrics as fm
from fastmetrics._reducers import summary
from tests.runtime.scripts import run_python

Size = enum.Enum("Size", "SMALL MEDIUM LARGE")
NOON = pd.Timestamp("2027-07-01 12:00", tz="Europe/Berlin")
KEYS = {
    "decimals": [Decimal(text) for text in ("10", "1.0", "2.5", "1.00", "2.50")],
    "numbers": [1, 1.0, True, Decimal(1), 0.5],
    "bytes": [b"a", "a", np.str_("a"), "b"],
    "dates": [datetime.date(2027, 1, 1), np.datetime64("2027-01-01T00", "ns"), None],
    "nanoseconds": [pd.Timestamp(1), pd.Timestamp(2), np.datetime64(1, "ns")],
    "zoned": [NOON, NOON + pd.Timedelta(days=180), NOON.to_pydatetime()],
    "two_zones": [NOON, NOON.tz_convert("Asia/Tokyo"), NOON.tz_convert("UTC") + pd.Timedelta(1)],
    "periods": pd.period_range("2027-01", periods=3, freq="M")[::-1],
    "enum": [Size.LARGE, Size.SMALL, Size.MEDIUM],
    "intervals": pd.IntervalIndex.from_breaks([-5, 2, 10, 100])[[2, 0, 1]],
    "bins": pd.cut([500, 1, 50, 5], [0, 2, 10, 100, 1000]),
    "ordered": pd.Categorical(["hi", "lo", "mid"], ["lo", "mid", "hi"], ordered=True),
    "polars_enum": pl.Series(["hi", "lo", None, "mid"], dtype=pl.Enum(["lo", "mid", "hi"])),
}


def saved_and_opened(accumulator):
    return fm.Accumulator.from_dict(json.loads(json.dumps(accumulator.to_dict(), allow_nan=False)))


@pytest.mark.parametrize("kind", KEYS)
def test_any_batching_gives_the_same_groups_in_the_same_order(kind):
    keys, errors = KEYS[kind], 2.0 ** np.arange(len(KEYS[kind]))
    whole = fm.evaluate(errors, 0 * errors, by=keys, metrics="mae").groups
    updated, merged = fm.Accumulator("mae"), fm.Accumulator("mae")
    for row, error in enumerate(errors):
        updated.update([error], [0], by=keys[row : row + 1])
        updated = saved_and_opened(updated)
        single = fm.Accumulator("mae")
        single.update([error], [0], by=keys[row : row + 1])
        merged = single.merge(merged)
    for groups in (updated.result().groups, merged.result().groups):
        assert (groups["n"].tolist(), groups["mae"].tolist()) == (
            whole["n"].tolist(),
            whole["mae"].tolist(),
        )
        assert list(map(str, groups.zones.values())) == list(map(str, whole.zones.values()))


@pytest.mark.parametrize("merges", [False, True])
def test_keys_and_outputs_pair_by_name(merges):
    y = pd.DataFrame({"a": [1.0], "b": [10.0], "c": [100.0]})
    first, second = fm.Accumulator("mae,p50"), fm.Accumulator("mae,p50")
    first.update(y, 0 * y, by={"store": [1], "item": ["x"]})
    first = saved_and_opened(first)
    (second if merges else first).update(
        y[["c", "a", "b"]], 0 * y, by={"item": ["x"], "store": [1]}
    )
    report = first.merge(second).result()
    assert report.groups["n"].tolist() == [2]
    assert report.outputs["output"].tolist() == ["a", "b", "c"]
    assert report.outputs["mae"].tolist() == [1, 10, 100]
    assert report.outputs["p50"] == pytest.approx([1, 10, 100], rel=1e-3)


def test_columns_of_a_frame():
    accumulator = fm.Accumulator("mae")
    data = pl.DataFrame({"y": [1, 2], "p": [2, 5], "w": [3, 1], "g": ["a", "a"]})
    accumulator.update("y", "p", data=data, sample_weight="w", by="g")
    assert accumulator.result().groups.to_dict() == {"g": ["a"], "n": [2], "mae": [1.5]}


def test_times_that_no_unit_holds_are_refused_at_once():
    accumulator = fm.Accumulator("mae")
    accumulator.update([1] * 9, [2] * 9, by=np.datetime64("9999-12-01") + np.arange(9))
    with pytest.raises(ValueError, match="No one unit"):
        accumulator.update([1], [2], by=np.array([1], "M8[ns]"))
    assert accumulator.result().n == 9


@pytest.mark.parametrize("limit", ["MAX_GROUPS", "MAX_STATE_BYTES", "MAX_HISTOGRAM_BINS"])
def test_the_batch_that_breaks_a_limit_is_the_one_refused(monkeypatch, limit):
    monkeypatch.setattr(summary, limit, 100 * 8 * 4 if limit == "MAX_STATE_BYTES" else 100)
    accumulator = fm.Accumulator("p50")
    for first in [0, *range(0, 100, 10), 50]:
        accumulator.update(np.ones(10), np.zeros(10), by=first + np.arange(10))
    with pytest.raises(ValueError, match=r"limit of 100\b"):
        accumulator.update([1], [0], by=[100])
    accumulator.update([1], [0], by=[99])
    assert accumulator.result().n == 121


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="Windows has no timer signal")
@pytest.mark.parametrize("by", [None, np.arange(2000) % 7])
def test_an_interrupted_batch_is_whole_or_absent(rng, by):
    """Errors of 1 and 3 alternate, so the mean and the median each show how many there are."""
    batches, before = np.array([[1.0], [3.0]]) * np.ones(2000), signal.getsignal(signal.SIGALRM)

    def update_until_interrupted(accumulator):
        signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-4, 3e-3))
        for i in range(1, 10**6):
            accumulator.update(batches[i % 2], 0 * batches[0], by=by)

    signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(200):
            accumulator = fm.Accumulator("mae,medae")
            accumulator.update(batches[0], 0 * batches[0], by=by)
            with pytest.raises(KeyboardInterrupt):
                update_until_interrupted(accumulator)
            report = accumulator.result()
            assert report.n % 2000 == 0
            assert (report["mae"] > 2 - 1e-9) == (report["medae"] > 1.5)
    finally:
        signal.signal(signal.SIGALRM, before)


def test_running_out_of_memory_loses_nothing(monkeypatch):
    def no_memory(*arguments):
        raise MemoryError

    accumulator, other = fm.Accumulator("mae,p50"), fm.Accumulator("mae,p50")
    accumulator.update([1], [0], by=[0])
    other.update(np.arange(9), np.zeros(9), by=[0] * 9)
    before, saved = accumulator.to_dict(), other._total()
    with monkeypatch.context() as patch:
        patch.setattr(summary.Histograms, "merge", no_memory)  # the sums are merged before this
        patch.setattr(other, "_total", lambda: saved)
        with pytest.raises(MemoryError):
            accumulator.merge(other)
    assert accumulator.to_dict() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
def test_a_child_forked_during_another_threads_update():
    code = """
        import signal, threading
        accumulator, y, keys = fm.Accumulator("mae,p90"), np.arange(5000.0), np.arange(5000) % 500
        accumulator.update(y, -y, by=keys)

        def update_forever():
            while True:
                accumulator.update(y, -y, by=keys)

        threading.Thread(target=update_forever, daemon=True).start()
        statuses = set()
        for _ in range(30):
            if os.fork() == 0:
                signal.alarm(20)
                accumulator.update(y, -y, by=keys)
                os._exit(accumulator.result().n % 5000 != 0)
            statuses.add(os.wait()[1])
        print(statuses, flush=True)
        os._exit(0)
    """
    assert run_python(code, PYTHONWARNINGS="ignore") == "{0}"
