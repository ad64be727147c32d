"""Every format gives the answer of the same rows in memory."""

import contextlib

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm

N = 150_000


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    y = rng.gamma(3, 5, N).round(2) + 1
    p = np.where(rng.random(N) < 0.01, np.nan, y * rng.lognormal(0, 0.3, N))
    keys = {"site": rng.choice(["a b", "c/d"], N), "user": rng.integers(0, 12, N)}
    return pd.DataFrame({"y": y, "p": p, "q": y + 1, "w": rng.integers(0, 3, N), **keys})


def write_ipc(new_writer, **options):
    def write(frame, path):
        table = pa.table(frame)
        with new_writer(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
            writer.write_table(table, 40_000)

    return write


def write_npy(frame, path):
    np.save(path, frame.to_records(index=False, column_dtypes={"site": "U3"}))


def write_npz(save):
    def write(frame, path):
        records = frame.to_records(index=False, column_dtypes={"site": "U3"})
        save(path, **{name: records[name] for name in frame})

    return write


WRITERS = {
    "a.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=40_000),
    "no_suffix": pd.DataFrame.to_parquet,
    "a.arrow": write_ipc(pa.ipc.new_file),
    "a.feather": write_ipc(pa.ipc.new_file, compression="zstd"),
    "a.arrows": write_ipc(pa.ipc.new_stream),
    "a.npy": write_npy,
    "a.npz": write_npz(np.savez),
    "packed.npz": write_npz(np.savez_compressed),
    "polars.arrow": lambda frame, path: pl.from_pandas(frame).write_ipc(path),
    "a.csv": pd.DataFrame.to_csv,
    "a.tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t"),
    "partitioned": lambda frame, path: frame.to_parquet(path, partition_cols=["site", "user"]),
}
OPTIONS = {"sample_weight": "w", "nan_policy": "omit"}


def assert_same_tables(found, expected):
    pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas(), rtol=1e-9, atol=1e-12)


def assert_same_reports(found, expected):
    assert (found.n, found.n_missing, found.approximate) == (expected.n, expected.n_missing, ())
    assert dict(found) == pytest.approx(dict(expected), rel=1e-12)
    assert_same_tables(found.groups, expected.groups)
    assert_same_tables(found.baselines, expected.baselines)
    for name in ("medae", "p99"):
        assert (found[name], *found.groups[name]) == (expected[name], *expected.groups[name])


@pytest.mark.parametrize("name", WRITERS)
def test_evaluate(frame, tmp_path, name):
    WRITERS[name](frame, tmp_path / name)
    options = OPTIONS | {"by": ["user", "site"], "metrics": "all", "y_train": [3, 9, 20]}
    found = fm.evaluate("y", "p", data=tmp_path / name, **options)
    assert_same_reports(found, fm.evaluate("y", "p", data=frame, **options))
    with pytest.raises(ValueError, match=rf"{name}.*column 'p' at (row|line) \d"):
        fm.evaluate("y", "p", data=tmp_path / name)
    with pytest.raises(ValueError, match=rf"{name}.*no column 'z'.* There are: .*'y', 'p'"):
        fm.evaluate("z", "p", data=tmp_path / name)


@pytest.mark.parametrize("name", list(WRITERS)[:-1])
def test_no_rows(frame, tmp_path, name):
    WRITERS[name](frame[:0], tmp_path / name)
    with pytest.raises(ValueError, match=f"{name}: It has no rows"):
        fm.evaluate("y", "q", data=tmp_path / name, by="site", metrics="all")


@pytest.mark.parametrize("name", [name for name in WRITERS if name not in ("a.csv", "partitioned")])
@pytest.mark.parametrize("n_lost", [8, 1000])
def test_a_file_that_is_cut_off(frame, tmp_path, name, n_lost):
    path = tmp_path / name
    WRITERS[name](frame[:5000], path)
    path.write_bytes(path.read_bytes()[:-n_lost])
    with pytest.raises(ValueError, match=f"{name}: It is cut off"):
        fm.evaluate("y", "q", data=path)


@pytest.fixture
def parts(frame, tmp_path):
    for i, rows in enumerate([frame[:7], frame[7:7], frame[7:]]):
        rows.to_parquet(tmp_path / f"part-{i}.parquet", row_group_size=50_000)
    for name in ("_SUCCESS", ".part-0.parquet.crc", "README.md"):
        (tmp_path / name).write_text("not data")
    return tmp_path


def test_globs_folders_and_lists(frame, parts):
    for data in (parts, f"{parts}/*.parquet", sorted(parts.glob("part*"))):
        assert fm.evaluate("y", "q", data=data, by="site").n == N
    with pytest.raises(FileNotFoundError, match="No file matches"):
        fm.evaluate("y", "q", data=f"{parts}/*.csv")


@pytest.mark.parametrize(
    "options",
    [{"metric": "mae"}, {"cluster": "user"}, {"cluster": "y"}, {"block_size": 100, "metric": "r2"}],
)
def test_compare(frame, parts, options):
    found, expected = (
        fm.compare("y", ["p", "q"], data=data, n_resamples=99, **OPTIONS, **options)
        for data in (parts, frame)
    )
    assert_same_tables(found.table, expected.table)
    assert found.baseline == pytest.approx(expected.baseline, rel=1e-12)


def test_the_html_report(parts):
    path = fm.write_html_report(parts / "r.html", "y", ["p", "q"], data=parts, by="site", **OPTIONS)
    assert ">Funnel<" in path.read_text("utf-8")


@pytest.fixture(
    params=["sources.files.reader.MAX_CACHED_BYTES", "reducers.cache.MAX_CACHED_VALUES"]
)
def too_large_to_keep(request, monkeypatch):
    monkeypatch.setattr(f"fastmetrics._{request.param}", 1000)


@pytest.mark.usefixtures("too_large_to_keep")
def test_quantiles_from_several_reads(frame, parts):
    options = OPTIONS | {"by": "site", "metrics": "all", "y_train": [3, 9, 20]}
    found = fm.evaluate("y", "p", data=parts, **options)
    assert_same_reports(found, fm.evaluate("y", "p", data=frame, **options))


def test_quantiles_of_several_outputs_with_missing_values(frame, tmp_path):
    frame = frame.assign(p=frame.p.where(frame.index > 50_000, 1))
    WRITERS["a.parquet"](frame, tmp_path / "a")
    found, expected = (
        fm.evaluate(["y", "y"], ["p", "q"], data=data, metrics="medae,p99", **OPTIONS).outputs
        for data in (tmp_path / "a", frame)
    )
    assert found == expected


def median_and_reads(errors, path, keys=None):
    table = pa.table({"y": errors, "p": 0 * errors, "key": keys or errors})
    pq.write_table(table, path)
    reads, files = [], fm.Files(path)
    files.progress = lambda n_bytes: reads.append(n_bytes) or contextlib.nullcontext(float)
    report = fm.evaluate("y", "p", data=files, metrics="medae", by=keys and "key")
    return report["medae"], len(reads)


@pytest.mark.parametrize(("n_values", "n_reads"), [(5, 2), (10**9, 3)])
def test_quantiles_of_errors_that_share_one_bin(rng, tmp_path, monkeypatch, n_values, n_reads):
    errors = 1000 + rng.integers(0, n_values, 400_000) * 1e-10
    assert median_and_reads(errors, tmp_path / "a") == (np.median(errors), 1)
    monkeypatch.setattr("fastmetrics._sources.files.reader.MAX_CACHED_BYTES", 0)
    assert median_and_reads(errors, tmp_path / "a") == (np.median(errors), n_reads)


def test_labels_count_towards_what_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("fastmetrics._reducers.cache.MAX_CACHED_VALUES", 20_000)
    short, long = ([str(i % 100) * size for i in range(1001)] for size in (1, 1000))
    assert median_and_reads(np.arange(1001), tmp_path / "a", short) == (500, 1)
    median, n_reads = median_and_reads(np.arange(1001), tmp_path / "a", long)
    assert median == 500
    assert n_reads > 1


def test_too_many_groups(frame, parts, monkeypatch):
    monkeypatch.setattr("fastmetrics._reducers.summary.MAX_GROUPS", 1000)
    with pytest.raises(ValueError, match="limit of 1,000"):
        fm.evaluate("y", "q", data=parts, by="y")
