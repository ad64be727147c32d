"""Arrays fenced by unreadable pages, at every awkward length; and leaks."""

import ctypes
import gc
import mmap
import os
import sys

import numpy as np
import pytest

import fastmetrics as fm

# Around a vector, a tile, a block and a run, for each instruction set.
LENGTHS = [
    *range(2, 70),
    *(size + gap for size in (1024, 2048, 4096, 8192) for gap in range(-9, 10)),
]


def forbid_page(address):
    page = ctypes.c_void_p(address), ctypes.c_size_t(mmap.PAGESIZE)
    if sys.platform == "win32":
        no_access, previous = 1, ctypes.c_ulong()
        assert ctypes.windll.kernel32.VirtualProtect(*page, no_access, ctypes.byref(previous))
    else:
        assert ctypes.CDLL(None).mprotect(*page, 0) == 0


def fenced(values, at_end, misalignment=0):
    """A copy that touches an unreadable page, so that reading one byte too far is a crash."""
    page = mmap.PAGESIZE
    size = -(-(values.nbytes + misalignment) // page) * page
    memory = mmap.mmap(-1, size + 2 * page)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    forbid_page(start)
    forbid_page(start + page + size)
    offset = page + (size - values.nbytes - misalignment if at_end else misalignment)
    array = np.frombuffer(memory, values.dtype, values.size, offset).reshape(values.shape)
    array[...] = values
    return array


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "u1"])
@pytest.mark.parametrize(("at_end", "misalignment"), [(True, 0), (False, 0), (True, 1)])
def test_every_length(rng, dtype, at_end, misalignment):
    for n in LENGTHS:
        k = rng.choice([2, 3, 4, 9])
        plain = [rng.integers(1, 99, shape).astype(float) for shape in (n, n, n, (n, k), (n, k))]
        plain[2][1::3] = 0
        y, p, w, ys, ps = (fenced(a.astype(dtype), at_end, misalignment) for a in plain)
        keys = fenced(np.arange(n) // 20 if n % 2 else np.arange(n) % 3, at_end)
        errors, weights = np.abs(plain[0] - plain[1]), plain[2]
        assert fm.mean_absolute_error(y, p) == pytest.approx(errors.mean())
        assert fm.max_error(y[::-1], p[::-1]) == errors.max()
        assert fm.median_absolute_error(y, p) == np.median(errors)
        assert fm.mean_squared_log_error(y, p, sample_weight=w) == pytest.approx(
            np.average(np.log((1 + plain[0]) / (1 + plain[1])) ** 2, weights=weights)
        )
        assert fm.mean_squared_error(
            ys, ps, sample_weight=w, multioutput="raw_values"
        ) == pytest.approx(np.average((plain[3] - plain[4]) ** 2, axis=0, weights=weights))
        groups = fm.evaluate(y, p, by=keys, metrics="mae,p100").groups
        assert groups["mae"] == pytest.approx(np.bincount(keys, errors) / np.bincount(keys))
        assert groups["p100"].max() == fm.rec_curve(y, p)[0][-1] == errors.max()
        assert fm.worst_errors(y, p, 1, metrics="mae").rows["index"] == errors.argmax()


class MallocInfo(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def allocated_bytes():
    """By glibc's count. The resident size of a large process drifts by over a megabyte."""
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = MallocInfo
    _, _, _, _, in_own_maps, _, _, in_arenas, _, _ = mallinfo2().counts
    return in_own_maps + in_arenas


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer keeps freed memory")
@pytest.mark.skipif(
    sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "mallinfo2"),
    reason="it needs glibc 2.33",
)
def test_a_million_calls_leak_nothing():
    pa = pytest.importorskip("pyarrow")
    y, p = np.arange(1.0, 101), np.arange(2.0, 102)
    chunked, words, accumulator = pa.chunked_array([y, []]), pa.array(["a"] * 100), fm.Accumulator()
    wide = np.ones((500, 100))  # enough for threads

    def refused():
        with pytest.raises(ValueError, match="NaN"):
            fm.r2_score(y, p * np.nan)

    calls = {
        lambda: fm.r2_score(y, p): 600_000,
        lambda: accumulator.update(y, p): 200_000,
        lambda: fm.mean_gamma_deviance(chunked, list(p), sample_weight=y): 100_000,
        lambda: fm.median_absolute_error(y, p): 90_000,
        lambda: fm.evaluate(y, p, by=words, metrics="medae"): 5000,
        lambda: fm.r2_score(wide, wide): 2000,
        lambda: fm.median_absolute_error(wide, wide): 2000,
        refused: 5000,
    }

    def usage(share):
        for call, times in calls.items():
            for _ in range(times // share):
                call()
        gc.collect()
        return np.array(
            [
                allocated_bytes(),
                sys.getallocatedblocks(),
                sys.getrefcount(y),
                pa.total_allocated_bytes(),
            ]
        )

    before = usage(20)
    assert (usage(1) - before <= [100_000, 500, 0, 0]).all()
