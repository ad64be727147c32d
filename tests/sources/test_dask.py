"""On a real cluster of two worker processes, each on its own instruction set."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from _fastmetrics_native import cpu
from distributed import Client, Nanny, Scheduler, SpecCluster

import fastmetrics as fm
from tests.metric_table import every_metric
from tests.sources.files.test_files import assert_same_reports, assert_same_tables

pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::DeprecationWarning:distributed"
)

CHUNKS = (5000, 0, 1, 700, 0, *[430] * 9, 429)
INSTRUCTION_SETS = [cpu.instruction_sets()[0], cpu.instruction_sets()[-1]]


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    workers = {
        i: {"cls": Nanny, "options": {"nthreads": 1, "env": {"FASTMETRICS_ISA": name}, **loopback}}
        for i, name in enumerate(INSTRUCTION_SETS)
    }
    with (
        SpecCluster(workers, {"cls": Scheduler, "options": loopback}) as cluster,
        Client(cluster) as own,
    ):
        own.wait_for_workers(2)
        yield own


@pytest.fixture
def frame(rng):
    y = rng.gamma(3, 5, sum(CHUNKS)) + 1
    site = pd.Series(rng.choice(["a", "b", None], len(y)))
    return pd.DataFrame(
        {"y": y, "p": y * rng.lognormal(0, 0.3, len(y)), "w": rng.random(len(y)), "site": site}
    )


def partitioned(frame, chunks=CHUNKS, prepare=lambda part: part):
    ends = np.cumsum(chunks)
    parts = [
        dask.delayed(prepare)(frame[stop - n : stop]) for n, stop in zip(chunks, ends, strict=True)
    ]
    return dd.from_delayed(parts, meta=frame[:0])


def test_the_workers_differ(client):
    def instruction_set():
        from fastmetrics._runtime.backend import INSTRUCTION_SET

        return INSTRUCTION_SET

    assert set(client.run(instruction_set).values()) == set(INSTRUCTION_SETS)


@every_metric
def test_functions_never_gather(client, frame, metric, monkeypatch):
    y, p, w = frame[["y", "p", "w"]].to_numpy().T
    w = w if metric.weighted else None
    monkeypatch.setattr(da.Array, "__array__", pytest.fail)
    found = metric(da.from_array(y, (CHUNKS,)), da.from_array(p, 3000), w)
    assert found == pytest.approx(metric(y, p, w), rel=1e-12)


def test_series_and_tables_pair_by_position(client, frame):
    a, b = partitioned(frame), partitioned(frame, CHUNKS[::-1])
    expected = pytest.approx(fm.r2_score(frame["y"], frame["p"]), rel=1e-12)
    for p in (a["p"], b["p"], frame["p"], b["p"].to_dask_array()):
        assert fm.r2_score(a["y"], p) == expected
    y, p = frame[["y", "w"]], frame[["p", "y"]].to_numpy()
    found = fm.median_absolute_error(
        a[["y", "w"]], da.from_array(p, (999, 1)), multioutput="raw_values"
    )
    assert found.tolist() == fm.median_absolute_error(y, p, multioutput="raw_values").tolist()
    assert fm.interval_coverage(a["y"], a["w"], a["p"]) == pytest.approx(
        np.mean(frame["y"] <= frame["p"])
    )


def test_evaluate(client, frame):
    frame.loc[::50, "p"] = np.nan
    options = {"metrics": "all", "nan_policy": "omit"}
    named = options | {"by": "site", "sample_weight": "w"}
    expected = fm.evaluate("y", "p", data=frame, y_train=frame["y"], **named)
    data = partitioned(frame)
    assert_same_reports(fm.evaluate("y", "p", data=data, y_train=data["y"], **named), expected)
    y, p, w = (da.from_array(frame[name].to_numpy(), (CHUNKS,)) for name in "ypw")
    found = fm.evaluate(y, p, sample_weight=w, by=data["site"], y_train=y, **options)
    assert_same_reports(found, expected)


def test_compare_and_report(client, frame, tmp_path):
    data = partitioned(frame)
    found, expected = (
        fm.compare("y", ["p", "w"], data=d, n_resamples=99).table for d in (data, frame)
    )
    assert_same_tables(found, expected)
    assert ">Funnel<" in fm.write_html_report(tmp_path / "a.html", "y", ["p"], data=data).read_text(
        "utf-8"
    )


def test_errors(client):
    y = da.from_array(np.array([1, 2, 3, np.nan]), 2)
    for call, message in [
        (lambda: fm.r2_score(y, y), "y_true at row 1 of partition 1"),
        (lambda: fm.r2_score(y, y[:3]), "inconsistent numbers"),
        (lambda: fm.r2_score(y[:0], y[:0]), "0 sample"),
        (lambda: fm.rec_curve(y, y), r"\.compute\(\)"),
        (lambda: fm.Accumulator().update(y, y), r"\.compute\(\)"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_a_worker_is_killed_midway(client, frame, tmp_path):
    marker = tmp_path / "killed"

    def kill_once(part):
        if len(part) == 429 and not marker.exists():
            marker.touch()
            os._exit(1)
        return part

    options = {"by": "site", "metrics": "all"}
    found = fm.evaluate("y", "p", data=partitioned(frame, prepare=kill_once), **options)
    assert marker.exists()
    assert_same_reports(found, fm.evaluate("y", "p", data=frame, **options))


def test_columns_of_one_shuffled_frame_stay_together(rng):
    values, order = rng.normal(size=50_000), rng.permutation(50_000)
    truth = dd.from_pandas(pd.DataFrame({"id": np.arange(50_000), "y": values}), npartitions=8)
    predictions = dd.from_pandas(pd.DataFrame({"id": order, "p": values[order]}), npartitions=8)
    merged = truth.merge(predictions, on="id")
    for y, p in [
        (merged.y, merged.p),
        (merged[["y"]], 1 * merged.p),
        (merged.y.repartition(npartitions=3), merged.p),
    ]:
        assert fm.mean_absolute_error(y, p) == fm.median_absolute_error(y, p) == 0
    report = fm.evaluate(merged.y, 0 * merged.p, by=merged.p > 0, sample_weight=abs(merged.p))
    expected = fm.evaluate(values, 0 * values, by=values > 0, sample_weight=abs(values))
    assert report.groups["bias"] == pytest.approx(expected.groups["bias"])
