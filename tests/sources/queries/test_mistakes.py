"""What is easily done wrong with a query gets a refusal or a note that names the cause."""

import contextlib
import sqlite3

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import fastmetrics as fm
from tests.sources.queries.libraries import MAKERS

pytestmark = pytest.mark.usefixtures("short_batches")

PAIR = pa.table({"y": [1.0, 2.0], "p": [2.0, 2.0]})


def update(*columns, data):
    fm.Accumulator("mae").update(*columns, data=data)


@pytest.mark.parametrize("score", [fm.evaluate, update])
def test_a_delta_table_must_be_read_through_its_log(tmp_path, score):
    deltalake = pytest.importorskip("deltalake")
    for _ in range(2):
        deltalake.write_deltalake(tmp_path, PAIR, mode="overwrite")
    files = ds.dataset(tmp_path)
    for data in (files, files.filter(ds.field("y") > 0), ds.dataset([files, ds.dataset(PAIR)])):
        with pytest.raises(ValueError, match="is a Delta Lake table"):
            score("y", "p", data=data)
    with pytest.raises(TypeError, match=r"Pass its \.to_pyarrow_dataset"):
        score("y", "p", data=deltalake.DeltaTable(tmp_path))


def test_scattered_rows_with_a_time_get_a_note(as_query, tmp_path):
    rng = np.random.default_rng(0)
    hour = rng.permutation(3000)
    y, p, q = rng.normal(size=(3, 3000))
    columns = {"wait": hour.astype("m8[s]"), "ts": (3600 * hour).astype("M8[s]")}
    table = pa.table(columns | {"y": y, "p": p + 3 * np.sin(hour / 200), "q": q})

    def notes(data, **options):
        comparison = fm.compare("y", ["p", "q"], data=data, **options)
        return [note for note in comparison.notes if "cluster=fm.every(" in note]

    query, frame = as_query(table)
    (note,) = notes(query)
    assert "fm.every('ts'" in note
    page = fm.write_html_report(tmp_path / "a.html", "y", ["p", "q"], data=query)
    assert "a join or a grouping" in page.read_text("utf-8")
    assert not notes(frame)
    assert not notes(query, cluster=fm.every("ts", "1w"))
    assert not notes(query, block_size=1)
    assert not notes(as_query(table.sort_by("ts"))[0])
    assert not notes(as_query(table.drop_columns("ts"))[0])


@pytest.mark.parametrize("metric", ["mae", "medae"])
def test_a_query_without_rows(as_query, metric):
    with pytest.raises(ValueError, match="The query gives no rows"):
        fm.evaluate("y", "p", data=as_query(PAIR[:0])[0], metrics=metric)


@pytest.mark.parametrize("library", ["lazy_frame", "narwhals_frame", "dataset", "scanner"])
@pytest.mark.parametrize("score", [fm.evaluate, fm.mean_absolute_error])
def test_a_query_in_place_of_a_column(tmp_path, library, score):
    with pytest.raises(ValueError, match=r"y_true is a query.* data="):
        score(MAKERS[library](PAIR, tmp_path)[0], [1, 2])


def test_databases_and_connections(tmp_path):
    duckdb = pytest.importorskip("duckdb")
    with duckdb.connect(str(tmp_path / "a.db")) as connection:
        connection.execute("create table t as select 1.5 y, 2.5 p")
        with pytest.raises(TypeError, match=r"con\.sql"):
            fm.evaluate("y", "p", data=connection)
        with pytest.raises(TypeError, match=r"y_true holds decimals.* DOUBLE"):
            fm.mean_absolute_error(connection.sql("select y from t"), [1])
    with contextlib.closing(sqlite3.connect(tmp_path / "b.db")) as connection:
        connection.execute("create table t (y, p)")
    for name, kind in (("a.db", "a DuckDB"), ("b.db", "an SQLite")):
        with pytest.raises(ValueError, match=f"It is {kind} database"):
            fm.evaluate("y", "p", data=tmp_path / name)


def test_an_accumulator_says_how_to_give_it_a_file():
    with pytest.raises(TypeError, match="scan_parquet"):
        update("y", "p", data="a.parquet")
