"""Which files a path, folder or glob stands for, and how they combine."""

import contextlib
import datetime
import os
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import fastmetrics as fm
from fastmetrics._sources.files.file_set import check_not_an_input
from tests.sources.files.samples import counts, missed_by, peak_megabytes, save, score


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("data", ["out", "out/*", "out/**", "out/**/*", "out/**/*.parquet", "o*"])
def test_a_glob_passes_over_what_a_folder_does(data):
    save("out/day/part.parquet", missed_by(1))
    for unfinished in ("_temporary/0/part", "day/_part", ".trash/part", "day/~$part"):
        save(f"out/{unfinished}.parquet", missed_by(9))
    save("out/README.md", "Not data."), save("out/_SUCCESS", "{}")
    report = score(data)
    assert (report.n, report["mae"]) == (4, 1)


@pytest.mark.parametrize(
    "data", ["_runs", "_runs/*", "_*/*.parquet", "*/_old/*", "*/*.dat", "x/r*"]
)
def test_what_a_pattern_spells_out_is_read(data):
    for path in ("_runs/a.parquet", "x/_old/a.parquet", "x/a.dat", "x/rate0.5"):
        save(path, missed_by(1))
    assert score(data).n == 4


def link(name, target):
    with contextlib.suppress(OSError):
        Path(name).symlink_to(Path(target), (Path(name).parent / target).is_dir())
    if not Path(name).is_symlink():
        pytest.skip("Windows makes symbolic links only with a privilege, and Wine 8 makes none")


def test_a_file_counts_once_by_any_name():
    save("out/g=1/a.parquet", missed_by(1))
    link("out/latest", "g=1")
    link("out/g=1/loop", "..")
    link("link.parquet", "out/g=1/a.parquet")
    os.link("out/g=1/a.parquet", "hard.parquet")
    names = [
        "link.parquet",
        "hard.parquet",
        "out/../out/g=1",
        Path("out").resolve(),
        "out/*/*.parquet",
    ]
    assert counts(names, "g") == {1: 4}


def test_only_folders_below_the_path_are_keys():
    path = save("region=all/run/year=2024/a.parquet", missed_by(1, region=list("aabb")))
    for data in (path, "region=all", "region=all/*/*/*.parquet"):
        assert counts(data, "region") == {"a": 2, "b": 2}
    assert counts("region=all/run/year=*/*", "year") == {2024: 4}
    with pytest.raises(ValueError, match=r"no column 'year'.*below the path given"):
        score(path, by="year")


def test_partitions_as_pyarrow_writes_them():
    keys = {"_site name": ["a/b", "50% é=", None, "007"]}
    options = {"partitioning": list(keys), "partitioning_flavor": "hive"}
    ds.write_dataset(missed_by(1, **keys), "out", format="parquet", **options)
    assert counts("out", "_site name") == dict.fromkeys(keys["_site name"], 1)


@pytest.mark.parametrize("data", ["lake/t", "lake", "lake/t/g=a", "lake/**/*.parquet", "link"])
def test_a_delta_table_is_refused_however_it_is_reached(data):
    deltalake = pytest.importorskip("deltalake")
    for error in (9, 1):
        rows = missed_by(error, g=list("aaaa"))
        deltalake.write_deltalake("lake/t", rows, mode="overwrite", partition_by="g")
    link("link", "lake/t/g=a")
    files = sorted(Path("lake/t/g=a").iterdir())
    for paths in (data, files):
        with pytest.raises(ValueError, match=r"lake.t is a Delta Lake table.*to_pyarrow_dataset"):
            score(paths)
    assert score(files[0]).n == 4


@pytest.mark.parametrize(
    ("marker", "name"),
    [
        ("metadata/00001-5e1f.metadata.json", "Iceberg"),
        ("metadata/v2.gz.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("snapshot/snapshot-1", "Paimon"),
        ("_spark_metadata/0", "Spark"),
        ("data/ducklake-01.parquet", "DuckLake"),
    ],
)
def test_other_tables_with_a_log(marker, name):
    save("t/data/a.parquet", missed_by(1)), save(f"t/{marker}", "{}")
    for data in ("t", "t/data", "t/data/*"):
        with pytest.raises(ValueError, match=name):
            score(data)


def test_a_folder_named_metadata_is_no_table():
    save("t/metadata/a.parquet", missed_by(1))
    assert score("t").n == 4


def test_empty_shards():
    save("out/0.csv", ""), save("out/1.parquet", ""), save("out/2.csv", "y,p,g\n")
    save("out/3.parquet", pa.table({})), save("out/4.parquet", missed_by(1, g=[None] * 4)[:0])
    with pytest.raises(ValueError, match="no rows, nor have the other files"):
        score("out")
    with pytest.raises(ValueError, match=r"0\.csv: It is empty"):
        score("out/0.csv")
    save("out/5.parquet", missed_by(1, g=[1, 1, 1, 2]))
    assert counts("out", "g") == {1: 3, 2: 1}
    assert score("out").notes == [f"Skipped the empty file {Path('out/0.csv')} and 1 more."]


@pytest.mark.parametrize("other", ["b.csv", "g=10/b.parquet", "b.parquet"])
@pytest.mark.parametrize("metrics", ["mae", "medae"])
def test_an_integer_key_is_the_same_key_as_text(other, metrics):
    save("out/a.parquet", missed_by(1, g=[10, 10, 2, None]))
    np.savez("out/z.npz", y=[1], p=[2], g=[2])
    as_text = {"b.csv": "y,p,g\n" + "1,2,10\n" * 4, "b.parquet": missed_by(1, g=["10"] * 4)}
    save(f"out/{other}", as_text.get(other, missed_by(1)))
    groups = score("out", by="g", metrics=metrics).groups
    assert (groups["g"].tolist(), groups["n"].tolist()) == ([2, 10, None], [2, 6, 1])


@pytest.mark.parametrize("metrics", ["mae", "medae"])
def test_an_ordered_key_keeps_its_order_beside_a_folder_key(metrics):
    size = pa.DictionaryArray.from_arrays([1, 0, 1, 0], ["low", "high"], ordered=True)
    save("out/day=10/a.parquet", missed_by(10, size=size))
    save("out/day=9/a.parquet", missed_by(9, size=size))
    groups = score("out", by=["size", "day"], metrics=metrics).groups
    assert groups["size"].tolist() == ["low", "low", "high", "high"]
    assert groups["day"].tolist() == groups[metrics].tolist() == [9, 10, 9, 10]


def test_a_date_key_is_the_same_key_as_text():
    save("out/a.parquet", missed_by(1, g=[datetime.date(2024, 1, 31)] * 4))
    save("out/b.csv", "y,p,g\n1,2,2024-01-31\n")
    assert counts("out", "g") == {"2024-01-31": 5}


def test_text_in_typed_files_stays_text():
    (
        save("out/a.parquet", missed_by(1, g=list("1122"))),
        save("out/b.parquet", missed_by(1, g=list("1111"))),
    )
    assert counts("out", "g") == {"1": 6, "2": 2}


@pytest.mark.parametrize(
    "change",
    [lambda: save("a.parquet", missed_by(300, g=list("wxyz"))), lambda: Path("a.parquet").unlink()],
)
def test_a_file_that_changes_between_reads(monkeypatch, change):
    monkeypatch.setattr("fastmetrics._sources.files.reader.MAX_CACHED_BYTES", 0)
    files, reads = fm.Files(save("a.parquet", missed_by(1, g=list("aabb")))), []

    def change_before_second_read(n_bytes):
        reads.append(n_bytes)
        if len(reads) == 2:
            change()
        return contextlib.nullcontext(float)

    files.progress = change_before_second_read
    with pytest.raises(ValueError, match=r"a\.parquet: It changed while it was being read"):
        score(files, by="g", metrics="medae")


def test_each_call_sees_the_files_as_they_are():
    save("out/a.parquet", missed_by(1))
    files = fm.Files("out")
    assert score(files)["mae"] == 1
    save("out/a.parquet", missed_by(2)), save("out/b.parquet", missed_by(4))
    assert score(files)["mae"] == 3


def test_two_spellings_of_one_column():
    with pytest.raises(ValueError, match="name the same column"):
        fm.evaluate("y", "Y", data=save("a.parquet", missed_by(1)))
    assert fm.evaluate("y", "Y", data=save("b.parquet", missed_by(1, Y=[1, 2, 4, 12])))["mae"] == 1


@pytest.mark.parametrize("data", ["out", "o*/*", ["out/a.csv"], "~/out", fm.Files("out")])
def test_an_output_is_never_an_input(data, monkeypatch, tmp_path):
    monkeypatch.setenv("USERPROFILE" if sys.platform == "win32" else "HOME", str(tmp_path))
    save("out/a.csv", "y,p\n1,2\n3,5\n"), save("out/report.html", "An earlier report.")
    os.link("out/a.csv", "hard.html")
    for output in ("out/a.csv", "hard.html", "~/out/../out/a.csv"):
        with pytest.raises(ValueError, match="overwrite an input"):
            check_not_an_input(output, data)
    check_not_an_input("out/report.html", data)


def test_an_output_is_never_a_link_to_an_input():
    save("out/a.csv", "y,p\n1,2\n3,5\n")
    link("link.html", "out/a.csv")
    with pytest.raises(ValueError, match="overwrite an input"):
        check_not_an_input("link.html", "out")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_many_small_files_with_a_grouped_quantile():
    for file in range(2000):
        save(f"out/{file}.csv", "y,p,g\n" + "".join(f"{i}.5,0,{file}/{i}\n" for i in range(10)))
    assert peak_megabytes("fm.evaluate('y', 'p', data='out', by='g', metrics='medae')") < 200
