"""The numerical kernels. This source is compiled once for each instruction set."""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, M_LN2, NAN, fabs, isfinite, isnan
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t,
)
from libc.string cimport memcpy, memset, strcmp
from libcpp.algorithm cimport pop_heap, push_heap
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from _fastmetrics_native.numerics cimport Pair, add_to, difference, order_key, rounded, two_sum
from _fastmetrics_native.pool cimport Job, count_workers, new_job, run_job
from _fastmetrics_native.portability cimport FloatMode, popcount, prefetch
from _fastmetrics_native.simd.vectors cimport (
    HAS_COMPRESS, LANES, Unaligned, any_lane, bits, bits_of, compress, fma, from_bits, load,
    load_bits, load_singles, mask, opaque, reduce_add, reduce_max, reduce_min,
    select, splat, splat_bits, swizzle, vabs, vec, vmax, vmin,
)

import sys

import numpy as np

cdef enum:
    BLOCK = 1024  # rows at a time: their columns stay in the L1 cache
    PADDING = 8  # spare doubles after a buffer, so that a last vector may overhang
    CACHE_LINE = 64
    FETCH_DISTANCE = 4096  # bytes ahead at which a loop over the input asks for memory


cdef inline Py_ssize_t ceiling(Py_ssize_t n, Py_ssize_t size) noexcept nogil:
    return (n + size - 1) // size


include "kernels/convert.pxi"
include "kernels/columns.pxi"
include "kernels/rows.pxi"
include "kernels/blocks.pxi"
include "kernels/tiles.pxi"
include "kernels/elementary.pxi"
include "kernels/terms.pxi"
include "kernels/sweep.pxi"
include "kernels/screen.pxi"
include "kernels/state.pxi"
include "kernels/summarise.pxi"
include "kernels/direct.pxi"
include "kernels/groups.pxi"
include "kernels/partitions.pxi"
include "kernels/plan.pxi"
include "kernels/values.pxi"
include "kernels/distribute.pxi"
include "kernels/divide.pxi"
include "kernels/select.pxi"
include "kernels/quantiles.pxi"
include "kernels/sorted.pxi"
include "kernels/inspect.pxi"
