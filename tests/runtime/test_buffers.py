"""Every way in which NumPy can export real numbers."""

import ctypes

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._data.chunks import Chunk
from fastmetrics._runtime.backend import kernels

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("order", "<>=")
@pytest.mark.parametrize("code", "bhilqpBHILQPefdg")
@pytest.mark.parametrize("offset", [0, 1])
def test_any_byte_order_and_alignment(code, order, offset):
    dtype, plain = np.dtype(code).newbyteorder(order), np.arange(3000) % 7
    values = np.ndarray(len(plain), dtype, bytearray(len(plain) * dtype.itemsize + 1), offset)
    values[:] = plain
    expected = np.average(abs(plain - plain[::-1]), weights=plain)
    found = fm.mean_absolute_error(values, values[::-1], sample_weight=values)
    assert found == pytest.approx(expected, rel=1e-14)
    assert fm.median_absolute_error(values, np.zeros(3000)) == np.median(plain)
    if dtype.kind in "iu":
        groups = fm.evaluate(plain, 0 * plain, by=values, metrics="mae").groups
        assert list(groups["mae"]) == list(range(7))


def test_an_array_made_by_ctypes():
    y = np.ctypeslib.as_array((ctypes.c_double * 3)(1, 2, 3))
    assert fm.mean_absolute_error(y, [1, 2, 6]) == 1


@pytest.mark.parametrize("step", [1, 2])
def test_any_byte_but_zero_is_true(step):
    flags = np.tile(np.array([255, 0, 2, 1, 0], np.uint8), 100).view(bool)[::step]
    plain, y = flags.view(np.uint8) != 0, np.arange(len(flags)) ** 2.0
    assert fm.max_error(flags, plain) == 0
    assert fm.mean_absolute_error(y, 0 * y, sample_weight=flags) == pytest.approx(y[plain].mean())
    groups = fm.evaluate(y, 0 * y, by=flags, metrics="mae").groups
    assert groups["mae"] == pytest.approx([y[~plain].mean(), y[plain].mean()])
    masked = fm.evaluate(np.ma.array(y, mask=flags), 0 * y, nan_policy="omit", metrics="mae")
    assert masked["mae"] == pytest.approx(y[~plain].mean())


def test_records_are_not_numbers():
    prices = np.ones(3, [("high", "f8"), ("low", "f8")])
    with pytest.raises(TypeError, match="not real numbers"):
        fm.mean_absolute_error(prices, np.ones(3))


@pytest.mark.parametrize("layout", [lambda a: a, np.asfortranarray, lambda a: a[::-2, 1]])
def test_plain_doubles_are_read_in_place(rng, layout):
    values = layout(rng.random((3000, 3)))
    found = kernels.Column([[values]]).read(10, 1300)
    np.testing.assert_array_equal(found, np.atleast_2d(values[10:1300].T))
    assert np.shares_memory(found, values)
    assert not found.flags.writeable


@pytest.mark.parametrize("dtype", ["f8", ">f8", "f4", "i8"])
def test_anything_else_is_read_as_doubles(rng, dtype):
    values, missing = rng.integers(0, 99, (3000, 3)).astype(dtype), rng.random((3000, 3)) < 0.1
    column = kernels.Column([[Chunk(values[:1500], missing[:1500]), values[1500:]]])
    missing[1500:] = False
    for start, stop in [(0, 3000), (7, 1031), (1499, 1501), (2000, 2100), (5, 5)]:
        found = column.read(start, stop)
        np.testing.assert_array_equal(found, np.where(missing, np.nan, values)[start:stop].T)
        assert found.dtype == np.float64
        assert not found.flags.writeable
    with pytest.raises(IndexError):
        column.read(0, 3001)
