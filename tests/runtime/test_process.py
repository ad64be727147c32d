"""The process around the library: green threads, exit, floating-point modes and limits."""

import math
import os
import sys

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._runtime.cgroups import cpu_quota
from tests.runtime.scripts import run_python

# A compiled job, Python tasks on arrays, and Python tasks that read files.
EVERY_KIND_OF_JOB = """
import pyarrow as pa, pyarrow.parquet as pq
y = np.ones(10**6)
path = os.environ["TABLE"]
pq.write_table(pa.table({"y": y, "p": 3 * y}), path, row_group_size=10**5)

def score(fm=fm, y=y, path=path):
    from_file = fm.evaluate("y", "p", data=path, metrics="mae")["mae"]
    print(fm.mean_absolute_error(y, 3 * y), fm.median_absolute_error(y, 3 * y), from_file)
"""


@pytest.fixture
def environment(tmp_path):
    table = str(tmp_path / "table.parquet")
    return {"FASTMETRICS_NUM_THREADS": "3", "TABLE": table, "PYTHONWARNINGS": "ignore"}


@pytest.mark.parametrize("is_patched_first", [True, False])
@pytest.mark.parametrize(
    ("library", "patch"),
    [
        ("gevent", "from gevent import monkey; monkey.patch_all()"),
        ("eventlet", "import warnings, eventlet; eventlet.monkey_patch()"),
    ],
)
def test_under_green_threads(environment, library, patch, is_patched_first):
    pytest.importorskip(library)
    call = f"import {library}; {library}.sleep(0); score()"
    if is_patched_first:
        printed = run_python(EVERY_KIND_OF_JOB + call, patch, **environment)
    else:
        printed = run_python(f"{EVERY_KIND_OF_JOB}score()\n{patch}\n{call}", **environment)
    assert printed.count("2.0 2.0 2.0") == (1 if is_patched_first else 2), printed


@pytest.mark.parametrize("earlier_call", ["score()", "fm.set_num_threads(1); score()"])
def test_from_a_destructor_at_exit(environment, earlier_call):
    code = f"""{EVERY_KIND_OF_JOB}{earlier_call}
fm.set_num_threads(3)

class Logger:
    def __del__(self, fm=fm, y=y, sys=sys):
        print(sys.is_finalizing(), fm.max_error(y, 3 * y), fm.median_absolute_error(y, 3 * y))

logger = Logger()
"""
    assert run_python(code, **environment) == "2.0 2.0 2.0\nTrue 2.0 2.0"


def test_exit_while_a_daemon_thread_scores(environment):
    code = f"""{EVERY_KIND_OF_JOB}
import threading, time
def keep_scoring():
    while True:
        fm.r2_score(y, y), fm.median_absolute_error(y, y)
threading.Thread(target=keep_scoring, daemon=True).start()
time.sleep(0.2)
"""
    assert run_python(code, **environment) == ""


def test_on_a_thread_with_a_small_stack(environment):
    """The pool's threads have the system's default stack, which is 512 KiB on macOS."""
    code = """
        import threading
        y = np.random.default_rng(0).random((3000, 40)) + 1

        def score():
            by = np.arange(3000) % 7
            print(fm.evaluate(y, y + 1, by=by, sample_weight=by, metrics="all")["mae"])
            print(fm.evaluate(y[:, 0], fm.Ensemble(y[:, :1] + np.ones(40)), metrics="crps")["crps"])

        score()  # so that no import counts against the stack
        threading.stack_size(256 << 10)
        threading.Thread(target=score).start()
    """
    assert list(map(float, run_python(code, **environment).split())) == pytest.approx([1] * 4)


def test_a_small_file_starts_no_threads(tmp_path):
    (tmp_path / "two.csv").write_text("y,p\n1,2\n3,4\n")
    code = f"""
        from _fastmetrics_native import pool
        report = fm.evaluate("y", "p", data={str(tmp_path / "two.csv")!r}, metrics="mae,medae")
        print(report["medae"], pool.count_threads())
    """
    assert run_python(code, FASTMETRICS_NUM_THREADS="8") == "1.0 0"


@pytest.mark.kernel
@pytest.mark.parametrize("n", [100, 600_000])
@pytest.mark.parametrize(("dtype", "tiny"), [("f2", 2.0**-20), ("f4", 2.0**-140), ("f8", 5e-324)])
def test_subnormals_count_although_the_caller_flushes_them(threads, dtype, tiny, n):
    torch = pytest.importorskip("torch")
    threads(3)
    y = (np.arange(n) % 5 * tiny).astype(dtype)
    p, keys = np.zeros_like(y), np.arange(n) % 2

    def results():
        accumulator = fm.Accumulator("p90")
        accumulator.update(y, p)
        found = [fm.median_absolute_error(y, p), *fm.rec_curve(y, p)[0]]
        if dtype != "f8":  # A mean of float64's own subnormals is refused.
            found += [fm.mean_absolute_error(y, p), accumulator.result()["p90"]]
            found += list(fm.evaluate(y, p, by=keys, metrics="mae").groups["mae"])
        return np.array(found).tobytes()

    expected = results()
    if not torch.set_flush_denormal(True):
        pytest.skip("This CPU has no such mode.")
    try:
        found = results()
        is_still_flushing = sys.float_info.min / (n + 1) == 0
    finally:
        torch.set_flush_denormal(False)
    assert found == expected
    assert is_still_flushing


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="a sanitizer reserves much address space")
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_running_out_of_memory_raises():
    code = """
        import resource
        from _fastmetrics_native.hashing import KeyIndex
        keys, codes, index = np.arange(10**5), np.empty(10**5, np.int32), KeyIndex()
        used = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) * 1024
        resource.setrlimit(resource.RLIMIT_DATA, (used + 10**8, used + 10**8))
        try:
            while True:
                keys += len(keys)
                index.add_fixed(keys[:, None].view(np.uint8), codes)
        except MemoryError:
            index.add_fixed(np.array([[10**5 + 7]]).view(np.uint8), codes[:1])
            print(codes[0])
    """
    assert run_python(code) == "7"


@pytest.mark.parametrize(
    ("membership", "mount", "files", "expected"),
    [
        ("0::/a/b", "/ cgroup2", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("0::/a/b", "/ cgroup2", {"cpu.max": "800000 100000", "a/b/cpu.max": "300 100"}, 3),
        ("0::/a", "/ cgroup2", {"a/cpu.max": "max 100000", "b/cpu.max": "1 1"}, math.inf),
        ("0::/", "/ cgroup2", {"cpu.max": "50000 100000"}, 1),
        (
            "5:cpuset:/other\n4:cpu,cpuacct:/docker/id/job",
            "/docker/id cgroup",
            {
                "cpu.cfs_quota_us": "-1",
                "cpu.cfs_period_us": "100000",
                "job/cpu.cfs_quota_us": "400000",
                "job/cpu.cfs_period_us": "100000",
            },
            4,
        ),
    ],
)
def test_the_quota_of_nested_cgroups(tmp_path, membership, mount, files, expected):
    root, version = mount.split()
    (tmp_path / "cgroup").write_text(membership + "\n")
    (tmp_path / "mountinfo").write_text(
        "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        f"30 22 0:26 {root} {tmp_path}/groups rw shared:4 - {version} cgroup rw\n"
    )
    for name, text in files.items():
        (tmp_path / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "groups" / name).write_text(text + "\n")
    assert cpu_quota(tmp_path) == expected


def test_there_is_no_quota_without_cgroups(tmp_path):
    assert cpu_quota(tmp_path) == math.inf
