"""A query gives what its collected frame gives: scores, labels, types and messages."""

import datetime
import decimal
import re

import numpy as np
import pyarrow as pa
import pytest

import fastmetrics as fm
from tests.sources.queries.libraries import streaming_polars

pytestmark = pytest.mark.usefixtures("short_batches")

N = 6000
OMIT = {"nan_policy": "omit"}


def make_rows():
    rng = np.random.default_rng(0)
    y, row = rng.gamma(3, 10, N).round(1), np.arange(N)
    days = np.datetime64("2024-01-01") + row // 500 + 9 * (row > 5000)
    return pa.table(
        {
            "y": y,
            "p": pa.array(0.9 * y + rng.normal(size=N).round(1), mask=row % 97 == 0),
            "q": (y + rng.normal(size=N) + np.sin(row / 200)).astype("f4"),
            "w": rng.integers(0, 4, N),
            "members": (y[:, None] + rng.normal(size=(N, 3))).tolist(),
            "shop": pa.array(rng.choice(["b", "a", "é"], N), mask=row < 1500),
            "late": pa.array(row // 2000, mask=row > 4500),
            "flag": pa.array(row > 3000, mask=row % 11 == 0),
            "category": pa.array(np.where(row < 3000, "z", "x")).dictionary_encode(),
            "time": pa.array(row * 600_000_000, pa.timestamp("us", "Europe/Paris")),
            "day": days,
            "spelt": [day.strftime("%d/%m/%Y") for day in days.tolist()],  # ambiguous at first
            "price": [decimal.Decimal(int(n)) / 4 for n in row % 3],
            "a.b *": row % 2,
            "^y.*$": y + 1,
        }
    )


ROWS = make_rows()


def assert_alike(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True)
    else:
        assert (found, type(found)) == (expected, type(expected))


def accumulate(data, metrics=("rmse", "medae"), axis=None, **options):
    accumulator = fm.Accumulator(metrics, axis=axis, **OMIT)
    for _ in range(2):
        accumulator.update("y", "p", data=data, **options)
    return accumulator.result()


def worst_errors(data):
    return fm.worst_errors("y", "p", 40, data=data, metrics=["rmse", "medae"], **OMIT)


def evaluating(y_true="y", y_pred="p", **options):
    return lambda data: fm.evaluate(y_true, y_pred, data=data, **OMIT, **options)


TASKS = {
    "defaults": evaluating(y_pred=["p", "q"], sample_weight="w"),
    "all": evaluating(metrics="all", baselines=True),
    "ranks": evaluating(metrics=["spearman", "kendall"], by="shop"),
    "outputs": evaluating(["y", "w"], ["p", "q"], metrics="medae"),
    "each row": evaluating(["y", "w"], ["p", "q"], metrics="mae", axis=1),
    "training": evaluating(y_train=[1, 2, 6]),
    "ensemble": evaluating(y_pred=fm.Ensemble("members")),
    "odd names": evaluating(" Y", "^y.*$", by="a.b *"),
    "bins": evaluating(by=[fm.bins("q", 4), fm.every("time", "1w")]),
    "text dates": evaluating(by=fm.every("spelt", "1w")),
    "accumulator": lambda data: accumulate(data, by=["shop", "late"]),
    "accumulator of text dates": lambda data: accumulate(data, by=fm.every("spelt", "1w")),
    "compare": lambda data: fm.compare("y", ["p", "q"], data=data, by="shop", **OMIT),
    "clusters": lambda data: fm.compare("y", ["p", "q"], data=data, cluster="day", **OMIT),
    "worst": lambda data: worst_errors(data).rows,
    "without the worst": lambda data: worst_errors(data).without,
    "calibration": lambda data: fm.calibration("y", "q", data=data),
}


@pytest.mark.parametrize("task", TASKS)
def test_results(as_query, task):
    query, frame = as_query(ROWS)
    assert_alike(TASKS[task](query).to_dict(), TASKS[task](frame).to_dict())


@pytest.mark.parametrize("metric", ["mae", "medae"])
def test_keys_keep_their_types(as_query, metric):
    query, frame = as_query(ROWS)
    for key in ("shop", "late", "flag", "category", "time", "day", "price"):
        found, expected = (evaluating(by=key, metrics=metric)(d).groups for d in (query, frame))
        assert_alike(found.to_dict(), expected.to_dict())
        assert found[key].dtype == expected[key].dtype
        assert str(found) == str(expected)


def test_an_enum_keeps_its_order_on_disk():
    pl = streaming_polars()
    size = pl.col("shop").cast(pl.Enum(["é", "b", "unused", "a"]))
    query = pl.from_arrow(ROWS).lazy().with_columns(size)
    assert list(evaluating(by="shop", metrics="medae")(query).groups["shop"]) == [*"éba", None]


def test_findings_come_from_the_same_sample(as_query, monkeypatch):
    monkeypatch.setattr("fastmetrics._tasks.diagnose.evidence.SAMPLE_SIZE", 2000)
    found, expected = (fm.diagnose("y", "p", data=d, **OMIT) for d in as_query(ROWS))
    assert len(expected)
    assert_alike([own.size for own in found], [own.size for own in expected])


def test_plots_and_the_report(as_query, tmp_path):
    query, frame = as_query(ROWS)
    found, expected = (fm.plot_residuals("y", "q", data=d).data[0] for d in (query, frame))
    np.testing.assert_array_equal(found.z, expected.z)
    page = fm.write_html_report(tmp_path / "a.html", "y", ["p", "q"], data=query, **OMIT)
    assert f"{evaluating()(frame).n:,} rows" in page.read_text("utf-8")


def test_forecasts_and_rankings(as_query):
    row = np.arange(3000)
    table = pa.table({"id": row % 30, "t": row // 30, "y": np.sin(row), "p": np.cos(row)})
    found, expected = (
        fm.evaluate_forecasts("y", ["p"], data=data, history=history, by="id", time="t")
        for data, history in zip(as_query(table[1500:]), as_query(table[:1500]), strict=True)
    )
    assert_alike(found.to_dict(), expected.to_dict())
    found, expected = (fm.rank_models(d, task="t", model="id", score="y") for d in as_query(table))
    assert_alike(found.to_dict(), expected.to_dict())


def with_last(value, others=1.0):
    return pa.table({"y": np.ones(N), "p": [others] * (N - 1) + [value]})


BAD_TABLES = {
    "null": with_last(None),
    "infinity": with_last(np.inf),
    "text": with_last("many", "1.5"),
    "dates": with_last(datetime.date.min, datetime.date.min),
    "no column": with_last(1.0).rename_columns(["y", "pp"]),
}


@pytest.mark.parametrize("name", BAD_TABLES)
@pytest.mark.parametrize("metrics", ["mae", "medae"])
def test_messages(as_query, name, metrics):
    query, frame = as_query(BAD_TABLES[name])
    with pytest.raises((ValueError, TypeError)) as expected:
        fm.evaluate("y", "p", data=frame, metrics=metrics)
    with pytest.raises(expected.type, match=f"^{re.escape(str(expected.value))}$"):
        fm.evaluate("y", "p", data=query, metrics=metrics)


def test_an_accumulator_adds_a_query_whole_or_not_at_all(as_query):
    accumulator = fm.Accumulator("mae")
    accumulator.update("y", "p", data=as_query(with_last(3.0))[0])
    accumulator.update("y", "p", data=as_query(with_last(3.0)[:0])[0])
    with pytest.raises(ValueError, match=f"row {N - 1}"):
        accumulator.update("y", "p", data=as_query(with_last(None))[0])
    with pytest.raises(ValueError, match="an Accumulator sees each row only once"):
        accumulator.update("y", "p", data=as_query(with_last(3.0))[0], by=fm.bins("y", 2))
    assert (accumulator.result().n, accumulator.result()["mae"]) == (N, pytest.approx(2 / N))
