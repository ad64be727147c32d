"""How often a query runs, what it reads, and what becomes of its rows."""

import errno
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import fastmetrics as fm
from tests.sources.files.samples import peak_megabytes
from tests.sources.queries.libraries import dataset, saved, streaming_polars
from tests.sources.queries.test_like_frames import ROWS, TASKS, assert_alike

pytestmark = pytest.mark.usefixtures("short_batches")


class Fickle:
    """A LazyFrame that gives other rows on each run, in another order and in other batches."""

    def __init__(self):
        self.runs, self._rng, self._polars = [], np.random.default_rng(0), streaming_polars()
        self._rows = self._polars.from_arrow(ROWS)
        register = pytest.importorskip("polars.io.plugins").register_io_source
        self.query = register(self._run, schema=self._rows.schema)

    def _run(self, columns, predicate, n_rows, batch_size):
        chosen = self._rng.permutation(len(ROWS))[: self._rng.integers(4000, 5000)]
        self.runs.append(self._rows[chosen])
        for rows in np.split(chosen, np.sort(self._rng.integers(0, len(chosen), 20))):
            yield self._rows[rows][columns or self._rows.columns]


@pytest.mark.parametrize("task", [name for name in TASKS if "accumulator" not in name])
def test_a_result_is_that_of_one_run(task):
    fickle = Fickle()
    for n_calls in (1, 2):
        found = TASKS[task](fickle.query)
        assert len(fickle.runs) == n_calls
        found = found.to_dict()
    if task == "compare":  # only a query gets the note on the order of its rows
        found["notes"] = [note for note in found["notes"] if "a join or a grouping" not in note]
    assert_alike(found, TASKS[task](fickle.runs[-1]).to_dict())


def test_a_figure_and_a_report_are_those_of_one_run(tmp_path):
    fickle = Fickle()
    fm.plot_residuals({"a": ("y", "q"), "b": ("y", "w")}, data=fickle.query)
    fm.write_html_report(tmp_path / "a.html", "y", ["q", "w"], data=fickle.query, by="shop")
    assert len(fickle.runs) == 2


def test_random_values_give_one_consistent_report():
    duckdb = pytest.importorskip("duckdb")
    query = duckdb.sql("select random() y, 0 p, i k from range(3001) t(i) order by random()")
    for data in (query, nw.from_native(query)):
        report = fm.evaluate("y", "p", data=data, metrics=["mae", "medae"], by="k")
        assert report["medae"] == np.median(report.groups["mae"])


def test_a_scanner_that_can_run_only_once():
    scanner = ds.Scanner.from_batches(iter(ROWS.to_batches(500)), schema=ROWS.schema)
    expected = np.median(abs(ROWS["y"].to_numpy() - ROWS["q"].to_numpy()))
    assert fm.evaluate("y", "q", data=scanner, metrics="medae")["medae"] == expected


def test_a_union_of_datasets(tmp_path):
    query = ds.dataset([dataset(ROWS, tmp_path)[0], ds.dataset(ROWS.select(["y", "q"]))])
    found, expected = (TASKS["all"](data) for data in (query, query.to_table()))
    assert_alike(found.to_dict(), expected.to_dict())


def test_a_filter_on_the_folders_and_rows_of_many_files(tmp_path):
    options = {"format": "parquet", "partitioning": ["day"], "partitioning_flavor": "hive"}
    ds.write_dataset(ROWS.select(["y", "q", "day"]), tmp_path, **options)
    rows = ds.dataset(tmp_path, partitioning="hive").filter(ds.field("y") > 20)
    query = rows.filter(ds.field("day") > "2024-01-02")
    score = partial(fm.evaluate, "y", "q", by="day", metrics=["mae", "medae"])
    assert_alike(score(data=query).to_dict(), score(data=query.to_table()).to_dict())
    with pytest.raises(ValueError, match="0 sample"):
        score(data=rows.filter(ds.field("day") > "2025"))


def test_an_error_does_not_wait_for_the_rest_of_a_dataset(tmp_path):
    class Watched(fs.FSSpecHandler):
        def open_input_file(self, path):
            opened.add(path)
            return super().open_input_file(path)

    opened, paths = set(), [saved(ROWS[:2000], tmp_path).as_posix() for _ in range(12)]
    files = fs.PyFileSystem(Watched(pytest.importorskip("fsspec").filesystem("file")))
    with pytest.raises(ValueError, match="row 0"):
        fm.evaluate("y", "p", data=ds.dataset(paths, filesystem=files))
    assert paths[0] in opened
    assert paths[-1] not in opened


def test_a_delta_table_gives_its_current_rows(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    for error in (9.0, 1.0):
        rows = pa.table({"y": np.zeros(3000), "p": np.full(3000, error), "g": ["a", "b"] * 1500})
        deltalake.write_deltalake(tmp_path, rows, mode="overwrite", partition_by="g")
    data = deltalake.DeltaTable(tmp_path).to_pyarrow_dataset()
    groups = fm.evaluate("y", "p", data=data, metrics="medae", by="g").groups
    assert groups.to_dict() == {"g": ["a", "b"], "n": [1500, 1500], "medae": [1.0, 1.0]}


def with_unreadable_column(library, folder):
    """Its column `bad` fails in the last row."""
    table = pa.table(
        {"bad": ["1"] * 300_000 + ["x"], "y": np.ones(300_001), "p": np.zeros(300_001)}
    )
    pq.write_table(table, path := folder / "a.parquet", row_group_size=50_000)
    if library == "polars":
        pl = streaming_polars()
        return pl.scan_parquet(path).with_columns(pl.col("bad").cast(int))
    if library == "duckdb":
        return pytest.importorskip("duckdb").read_parquet(str(path)).project("bad::int bad, y, p")
    return ds.dataset(path, schema=table.schema.set(0, pa.field("bad", "int64")))


@pytest.mark.parametrize("library", ["polars", "duckdb", "pyarrow"])
@pytest.mark.parametrize("metric", ["mae", "medae"])
def test_only_the_named_columns_are_read_and_a_late_failure_is_raised(library, metric, tmp_path):
    query = with_unreadable_column(library, tmp_path)
    assert fm.evaluate("y", "p", data=query, metrics=metric)[metric] == 1
    with pytest.raises(Exception, match=r"(?i)conver|parse"):
        fm.evaluate("y", "bad", data=query, metrics=metric)


def test_columns_of_a_relation_that_differ_only_in_case():
    query = pytest.importorskip("duckdb").sql('select 1 y, 4 "Y"')
    assert fm.evaluate("y", "Y", data=query, metrics="medae")["medae"] == 3


def test_a_polars_that_cannot_stream_says_so(monkeypatch):
    import polars as pl

    monkeypatch.delattr(pl.LazyFrame, "sink_batches", raising=False)
    rows = pl.LazyFrame({"y": [1], "p": [3]})
    assert fm.evaluate("y", "p", data=rows)["mae"] == 2
    with pytest.raises(ImportError, match=r"needs polars 1\.34.*\.collect\(\)"):
        fm.evaluate("y", "p", data=rows.filter(pl.col("y") > 0))


@pytest.fixture
def temporary_files(monkeypatch):
    opened, open_file = [], tempfile.TemporaryFile

    def record(**options):
        opened.append(open_file(**options))
        return opened[-1]

    monkeypatch.setattr(tempfile, "TemporaryFile", record)
    return opened


def test_one_pass_keeps_nothing(as_query, temporary_files):
    fm.evaluate("y", "q", data=as_query(ROWS)[0], by=fm.every("time", "1d"), y_train=[1, 2])
    fm.Accumulator("medae").update("y", "q", data=as_query(ROWS)[0])
    assert not temporary_files


def test_the_temporary_file_ends_with_the_call(temporary_files):
    def fail_once_rows_are_kept():
        while len(temporary_files) < 2:
            yield from ROWS.to_batches()
        raise ValueError("The source failed.")

    fm.evaluate("y", "q", data=ds.dataset(ROWS), metrics="medae")
    failing = ds.Scanner.from_batches(fail_once_rows_are_kept(), schema=ROWS.schema)
    with pytest.raises(ValueError, match="The source failed"):
        fm.evaluate("y", "q", data=failing, metrics="medae")
    assert [file.closed for file in temporary_files] == [True, True]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_a_full_disk_names_the_remedy(library, monkeypatch):
    query = Fickle().query if library == "polars" else ds.dataset(ROWS)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Path("/dev/full").open("w+b"))  # noqa: SIM115
    with pytest.raises(OSError, match=f"{os.strerror(errno.ENOSPC)}.*Set TMPDIR"):
        fm.evaluate("y", "q", data=query, metrics="medae")


def test_a_plain_dataset_is_read_again_unless_it_changes(temporary_files, tmp_path):
    query, frame = dataset(ROWS, tmp_path)
    assert_alike(TASKS["all"](query).to_dict(), TASKS["all"](frame).to_dict())
    assert not temporary_files
    assert query.format.default_fragment_scan_options.pre_buffer

    def touch_file(y_true, y_pred):
        os.utime(query.files[0], (0, 0))
        return y_true

    with pytest.raises(ValueError, match="changed while they were being read"):
        fm.evaluate("y", "q", data=query, metrics=["medae", fm.Metric("touch", touch_file)])


def test_polars_with_a_single_thread(tmp_path):
    """The batches are scored on a thread of polars, and call polars in their turn."""
    streaming_polars()
    code = "import sys, polars, fastmetrics as fm; rows = polars.scan_parquet(sys.argv[1]);"
    code += "from fastmetrics._sources.queries import batches; batches.MAX_BATCH_ROWS = 500;"
    code += "print(fm.evaluate('y', 'price', data=rows, by=['flag', 'category']).n)"
    command = [sys.executable, "-c", code, saved(ROWS, tmp_path)]
    environment = os.environ | {"POLARS_MAX_THREADS": "1"}
    assert int(subprocess.check_output(command, env=environment, timeout=200)) == len(ROWS)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "query",
    [
        "polars.scan_parquet(paths)",
        "duckdb.read_parquet(paths)",
        "pyarrow.dataset.dataset(paths)",
        "pyarrow.dataset.dataset(paths).filter(pyarrow.dataset.field('y') > 0)",
    ],
)
def test_memory_does_not_follow_the_rows(query, tmp_path, monkeypatch):
    """The columns take 480 MB. Each library reads ahead on every core, so it gets two."""
    module = query.partition("(")[0].rpartition(".")[0]
    streaming_polars() if module == "polars" else pytest.importorskip(module)
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")
    values = np.arange(300_000) % 1000 + 1.0
    pq.write_table(pa.table({"y": values, "p": 2 * values}), path := tmp_path / "a.parquet")
    code = f"import {module}; paths = [{str(path)!r}] * 100;"
    if module == "duckdb":
        code += "duckdb.sql('set threads = 2');"
    code += f"assert fm.evaluate('y', 'p', data={query}, metrics='medae')['medae'] == 500.5"
    assert peak_megabytes(code) < 400
