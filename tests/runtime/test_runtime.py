"""Threads, processes, signals, instruction sets and size."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata

import numpy as np
import pytest
from _fastmetrics_native import cpu

import fastmetrics as fm
from fastmetrics._runtime.backend import INSTRUCTION_SET
from tests.runtime.scripts import ROOT, run_python


@pytest.mark.parametrize("other", [n for n in cpu.instruction_sets() if n != INSTRUCTION_SET])
def test_kernels_on_the_other_instruction_sets(other):
    assert f"instruction set: {other} " in run_python("fm.show_config()", FASTMETRICS_ISA=other)
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-m", "kernel", "-p", "no:cacheprovider"],
        cwd=ROOT,
        env={**os.environ, "FASTMETRICS_ISA": other},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-5000:]


def test_an_unknown_instruction_set_is_refused():
    assert "this CPU runs baseline" in run_python("", FASTMETRICS_ISA="mmx")


def test_the_thread_count_follows_the_environment():
    code = "print(fm.get_num_threads())"
    assert run_python(code, FASTMETRICS_NUM_THREADS="5", OMP_NUM_THREADS="3") == "5"
    assert run_python(code, FASTMETRICS_NUM_THREADS="", OMP_NUM_THREADS="3,1") == "3"
    assert "must be a positive integer" in run_python(code, FASTMETRICS_NUM_THREADS="many")
    with pytest.raises(ValueError, match="at least 1"):
        fm.set_num_threads(0)


def test_only_numpy_is_imported():
    code = """
        fm.r2_score([1, 2], [1, 3])
        packages = {name.split(".")[0] for name in sys.modules} - sys.stdlib_module_names
        print(*sorted(name for name in packages if name[0] != "_" and "cython" not in name))
    """
    assert run_python(code) == "fastmetrics numpy"


def test_the_version_is_the_distributions():
    assert fm.__version__ == metadata.version("fastmetrics-regression")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
def test_after_fork():
    code = """
        from _fastmetrics_native import pool
        y = np.ones(2_000_000)
        fm.mean_absolute_error(y, y)
        if os.fork() == 0:
            print(fm.mean_absolute_error(y, 3 * y), pool.count_threads(), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(code, FASTMETRICS_NUM_THREADS="2", PYTHONWARNINGS="ignore") == "2.0 1"


def test_in_a_spawned_process():
    y, accumulator = np.ones(2_000_000), fm.Accumulator("mae")
    accumulator.update(y, 3 * y)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(fm.mean_absolute_error, y, 3 * y).result() == 2
        assert pool.submit(fm.Accumulator.result, accumulator).result()["mae"] == 2


@pytest.mark.parametrize("function", ["mean_gamma_deviance", "median_absolute_error"])
def test_ctrl_c_stops_a_call_that_would_take_hours(function):
    code = f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
        try:
            fm.{function}(*[np.broadcast_to(1.0, 10**12)] * 2)
        except KeyboardInterrupt:
            print(fm.max_error(np.ones(10**6), np.zeros(10**6)))
    """
    assert run_python(code) == "1.0"


def test_a_memmap_of_more_than_2_to_the_31_rows(tmp_path):
    n = 2**31 + 1001
    y = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=n)
    y[-1] = 200
    assert fm.mean_absolute_error(y, np.broadcast_to(np.uint8(0), n)) == 200 / n
