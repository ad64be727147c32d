"""Ranks within the segments of an array.

Each value becomes one integer that holds its segment, its leading bits and its row, so NumPy's
vectorised sort of plain integers orders them all. The few neighbours whose leading bits are equal
are then compared in full.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from _fastmetrics_native.numerics cimport DoubleDouble, add_to, difference, minus, rounded
from _fastmetrics_native.portability cimport FloatMode, prefetch
from _fastmetrics_native.segments cimport bit_length, check_bounds, optional
from _fastmetrics_native.simd.sort_keys cimport (
    KeyLayout, entries_from_keys, find_tied, tied, write_keys,
)

import numpy as np

cdef enum:
    ROWS_AHEAD = 64  # at which a loop in the order of the values asks for memory


cdef struct Exact:
    double high, low
    uint32_t row


cdef bint is_less(const Exact& a, const Exact& b) noexcept nogil:
    return a.high < b.high or (a.high == b.high and a.low < b.low)


@cython.final
cdef class Order:
    """The ascending order of the finite values + low in each segment, and their ties."""

    cdef uint64_t[::1] entries
    cdef const int64_t[::1] bounds
    cdef Py_ssize_t n, n_segments

    def __cinit__(
        self, const double[::1] values not None, const double[::1] low,
        const int64_t[::1] bounds not None,
    ):
        cdef FloatMode float_mode
        cdef KeyLayout layout
        cdef Py_ssize_t segment
        cdef bint keys_are_exact = low is None
        float_mode.use_default()
        self.n, self.n_segments, self.bounds = values.shape[0], bounds.shape[0] - 1, bounds
        check_bounds(bounds, self.n)
        cdef const double* low_parts = optional(low, self.n)
        layout.row_bits = bit_length(self.n - 1)
        layout.value_bits = 63 - layout.row_bits - bit_length(self.n_segments - 1)
        self.entries = entries = np.empty(self.n, np.uint64)
        with nogil:
            for segment in range(self.n_segments):
                keys_are_exact &= write_keys(
                    &values[0], segment, bounds[segment], bounds[segment + 1], layout,
                    &self.entries[0],
                )
        entries.sort()
        with nogil:
            entries_from_keys(&self.entries[0], self.n, layout)
            if not keys_are_exact:
                self.check_ties(&values[0], low_parts)

    cdef int check_ties(self, const double* values, const double* low) except -1 nogil:
        """Compare in full the values whose keys tied."""
        cdef uint64_t* entries = &self.entries[0]
        cdef Py_ssize_t start, stop = 0, n = self.n
        cdef vector[Exact] run
        while True:
            start = find_tied(entries, stop, n) - 1
            if start == n - 1:
                return 0
            stop = end_of_tie(entries, start, n)
            if not are_equal(entries, start, stop, n, values, low):
                order_exactly(entries + start, stop - start, values, low, run)

    def median_rows(self):
        """A row from the middle of each segment's order."""
        bounds = np.asarray(self.bounds)
        return np.asarray(self.entries)[(bounds[: self.n_segments] + bounds[1:]) // 2].astype("u4")

    def centred_ranks(self):
        """For each row, the rows below it less those above: twice its mid-rank less their mean."""
        cdef Py_ssize_t segment
        result = np.empty(self.n, np.int32)
        cdef int32_t[::1] ranks = result
        with nogil:
            for segment in range(self.n_segments):
                self.write_ranks(segment, &ranks[0])
        return result

    def weighted_ranks(self, const double[::1] weights not None):
        """For each row, the weight below it less that above."""
        cdef FloatMode float_mode
        cdef const double* weight_of = optional(weights, self.n)
        cdef Py_ssize_t segment
        float_mode.use_default()
        result = np.empty(self.n)
        cdef double[::1] ranks = result
        with nogil:
            for segment in range(self.n_segments):
                self.write_weighted_ranks(segment, weight_of, &ranks[0])
        return result

    cdef void write_ranks(self, Py_ssize_t segment, int32_t* ranks) noexcept nogil:
        cdef const uint64_t* entries = &self.entries[0]
        cdef Py_ssize_t first = self.bounds[segment], end = self.bounds[segment + 1]
        cdef Py_ssize_t i, stop, start = first, last = self.n - 1
        while start < end:
            prefetch(ranks + <uint32_t> entries[min(start + ROWS_AHEAD, last)])
            stop = end_of_tie(entries, start, end)
            ranks[<uint32_t> entries[start]] = (start - first) - (end - stop)
            for i in range(start + 1, stop):
                prefetch(ranks + <uint32_t> entries[min(i + ROWS_AHEAD, last)])
                ranks[<uint32_t> entries[i]] = (start - first) - (end - stop)
            start = stop

    cdef void write_weighted_ranks(
        self, Py_ssize_t segment, const double* weights, double* ranks
    ) noexcept nogil:
        cdef const uint64_t* entries = &self.entries[0]
        cdef Py_ssize_t start = self.bounds[segment], end = self.bounds[segment + 1]
        cdef Py_ssize_t i, stop, last = self.n - 1
        cdef DoubleDouble total = DoubleDouble(0, 0), below = total, up_to = total
        cdef double rank
        for i in range(start, end):
            add_to(&total, weights[i], 0)
        while start < end:
            stop = end_of_tie(entries, start, end)
            for i in range(start, stop):
                prefetch(weights + <uint32_t> entries[min(i + ROWS_AHEAD, last)])
                add_to(&up_to, weights[<uint32_t> entries[i]], 0)
            # The sums were taken in two orders, and a constant column must have ranks of 0.
            rank = rounded(below) if stop == end else difference(below, minus(total, up_to))
            for i in range(start, stop):
                prefetch(ranks + <uint32_t> entries[min(i + ROWS_AHEAD, last)])
                ranks[<uint32_t> entries[i]] = rank
            start, below = stop, up_to

    def lowest_ranks(self):
        """For each row, the first place of its value in the order; and each segment's ties."""
        cdef const uint64_t* entries = &self.entries[0]
        cdef Py_ssize_t segment, i, start = 0, last = self.n - 1
        cdef int64_t n_tied
        rank_array, tie_array = np.empty(self.n, np.uint32), np.empty(self.n_segments, np.int64)
        cdef uint32_t[::1] ranks = rank_array
        cdef int64_t[::1] ties = tie_array
        with nogil:
            for segment in range(self.n_segments):
                n_tied = 0
                for i in range(self.bounds[segment], self.bounds[segment + 1]):
                    prefetch(&ranks[<uint32_t> entries[min(i + ROWS_AHEAD, last)]])
                    start = start if entries[i] & tied() else i
                    ranks[<uint32_t> entries[i]] = start
                    n_tied += i - start
                ties[segment] = n_tied
        return rank_array, tie_array


cdef inline Py_ssize_t end_of_tie(
    const uint64_t* entries, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    cdef Py_ssize_t stop = start + 1
    while stop < end and entries[stop] & tied():
        stop += 1
    return stop


cdef inline Exact exact_at(uint64_t entry, const double* values, const double* low) noexcept nogil:
    cdef uint32_t row = <uint32_t> entry
    return Exact(values[row], low[row] if low else 0, row)


cdef bint are_equal(
    const uint64_t* entries, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n,
    const double* values, const double* low,
) noexcept nogil:
    cdef Exact other, first = exact_at(entries[start], values, low)
    cdef Py_ssize_t i
    for i in range(start + 1, stop):
        prefetch(values + <uint32_t> entries[min(i + ROWS_AHEAD, n - 1)])
        other = exact_at(entries[i], values, low)
        if other.high != first.high or other.low != first.low:
            return False
    return True


cdef int order_exactly(
    uint64_t* entries, Py_ssize_t n, const double* values, const double* low, vector[Exact]& run
) except -1 nogil:
    cdef Py_ssize_t i
    run.resize(n)
    for i in range(n):
        run[i] = exact_at(entries[i], values, low)
    sort(run.begin(), run.end(), is_less)
    entries[0] = run[0].row
    for i in range(1, n):
        entries[i] = run[i].row | (0 if is_less(run[i - 1], run[i]) else tied())
    return 0
