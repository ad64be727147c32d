"""What is particular to Parquet, Arrow, NPY and NPZ files."""

import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from tests.sources.files.samples import counts, missed_by, peak_megabytes, save, score


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_ipc(new_writer):
    def write(table, sink):
        with new_writer(sink, table.schema) as writer:
            writer.write_table(table)

    return write


WRITERS = {
    "parquet": pq.write_table,
    "polars parquet": lambda table, sink: pl.from_arrow(table).write_parquet(sink),
    "arrow": write_ipc(pa.ipc.new_file),
    "polars arrow": lambda table, sink: pl.from_arrow(table).write_ipc(sink),
    "npy": lambda table, sink: np.save(sink, table.to_pandas().to_records(index=False)),
    "stream": write_ipc(pa.ipc.new_stream),
}


def content(kind, table):
    sink = io.BytesIO()
    WRITERS[kind](table, sink)
    return sink.getvalue()


def test_streams_that_follow_one_another_are_all_read():
    second = missed_by(3, other=[0] * 4).select(["other", "p", "y"])
    report = score(save("a", content("stream", missed_by(1)) + content("stream", second)))
    assert (report.n, report["mae"]) == (8, 2)


@pytest.mark.parametrize("kind", list(WRITERS)[:-1])
def test_files_joined_end_to_end_are_refused(kind):
    assert score(save("a", content(kind, missed_by(10))))["mae"] == 10
    with pytest.raises(ValueError, match=r"a: It .*several"):
        score(save("a", content(kind, missed_by(10)) + content(kind, missed_by(20))))


@pytest.mark.parametrize("kind", WRITERS)
def test_bytes_after_the_end_are_refused(kind):
    with pytest.raises(ValueError, match=r"a: It (has 9 more bytes|is cut off or damaged)"):
        score(save("a", content(kind, missed_by(1)) + b"some more"))


@pytest.mark.parametrize("n_claimed", [0, 36, 38])
def test_parquet_counts_that_disagree(n_claimed):
    """Each count of 37 rows in the footer is falsified in turn, and then all of them."""
    whole = content("parquet", pa.table({"y": np.ones(37), "p": np.zeros(37)}))
    true, false = (bytes([0x16, 2 * n]) for n in (37, n_claimed))  # Thrift's 64-bit integers
    start = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    places = [i for i in range(start, len(whole)) if whole[i : i + 2] == true]
    assert len(places) >= 4
    damaged = [whole[:i] + false + whole[i + 2 :] for i in places]
    if n_claimed > 37:  # a footer that counts fewer rows throughout is consistent
        damaged.append(whole[:start] + whole[start:].replace(true, false))
    for data in damaged:
        with pytest.raises(ValueError, match=r"a: It is .*damaged"):
            score(save("a", data))


@pytest.mark.parametrize(
    "options",
    [
        {"row_group_size": 3},
        {"dictionary_pagesize_limit": 1, "write_batch_size": 1},
        {"use_dictionary": False, "column_encoding": {"g": "DELTA_BYTE_ARRAY"}},
    ],
)
def test_parquet_keys_in_any_encoding(options):
    pq.write_table(missed_by(1, g=["b", None, "a", "b"]), "a", **options)
    assert list(counts("a", "g").items()) == [("a", 1), ("b", 2), (None, 1)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_parquet_dictionary_keys_are_not_expanded():
    n_rows = 1_000_000
    key = pa.DictionaryArray.from_arrays(np.zeros(n_rows, "i4"), ["long" * 150])
    table = pa.table({"y": np.ones(n_rows), "p": np.ones(n_rows), "g": key})
    pq.write_table(table, "a", store_schema=False)
    assert peak_megabytes("fm.evaluate('y', 'p', data='a', by='g')") < 250


def test_numbered_columns_of_npy():
    np.save("a.npy", np.array([[1, 4]]))
    assert fm.evaluate(0, 1, data="a.npy")["mae"] == 3


def test_pickles_are_never_read():
    np.save("a.npy", np.array([[1, 2]], object))
    with pytest.raises(ValueError, match="pickles, which are never read"):
        fm.evaluate(0, 1, data="a.npy")
    np.savez("a.npz", y=[1, 2], p=[2, 3], g=np.array([{}, {}]), seed=3)
    assert score("a.npz")["mae"] == 1
    with pytest.raises(ValueError, match="'g' holds pickles, which are never read"):
        score("a.npz", by="g")


def test_npz_arrays_in_any_layout(rng, monkeypatch):
    monkeypatch.setattr("fastmetrics._sources.files.npz._UNPACKED_BYTES", 1000)
    y, p = rng.normal(size=(2, 500, 3))
    np.savez_compressed("a.npz", y=np.asfortranarray(y), p=p.astype(">f8"))
    Path("a.npz").rename("no_suffix")
    assert score("no_suffix").outputs["mae"] == pytest.approx(abs(y - p).mean(0), rel=1e-12)


def test_bad_npz_archives():
    np.savez("a.npz", y=[1.5, 2], p=[1, 2, 3], seed=3)
    with pytest.raises(ValueError, match=r"different numbers of rows: .'y': 2, 'p': 3"):
        score("a.npz")
    with pytest.raises(ValueError, match="'seed' holds one value"):
        score("a.npz", by="seed")
    np.savez("a.npz", y=np.full(9999, 1.5), p=np.zeros(9999))
    flipped = Path("a.npz").read_bytes().replace(np.float64(1.5).tobytes(), bytes(8), 1)
    with pytest.raises(ValueError, match=r"damaged.*CRC"):
        score(save("b.npz", flipped))
    with zipfile.ZipFile("a.npz") as whole, zipfile.ZipFile("c.npz", "w") as longer:
        for name in whole.namelist():
            longer.writestr(name, whole.read(name) + bytes(8))
    with pytest.raises(ValueError, match="size of its shape"):
        score("c.npz")
