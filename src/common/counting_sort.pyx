"""A counting sort, and its use to sort errors into buckets by group or by size."""

cimport cython

from _fastmetrics_native.blocks cimport BLOCK, FETCH_DISTANCE, PADDED_BLOCK
from _fastmetrics_native.numerics cimport order_key
from _fastmetrics_native.portability cimport FloatMode, prefetch
from _fastmetrics_native.reader cimport (
    Reader, find_counted_errors, find_groups, next_block, open_reader, seek,
)
from _fastmetrics_native.rows cimport Range, Rows, only
from _fastmetrics_native.simd.classify cimport SizeBuckets, buckets_from_errors

import numpy as np

cdef enum:
    VALUES_PER_LINE = 8


cdef void take_positions(
    const int32_t* keys, Py_ssize_t n, Position* counters, Position* positions
) noexcept nogil:
    """Give each value the counter of its key as its position, and advance that counter."""
    cdef Py_ssize_t i
    cdef Position position
    cdef int32_t key
    for i in range(n):
        key = keys[i]
        position = counters[key]
        positions[i], counters[key] = position, position + 1


cdef void scatter(
    const double* values, Py_ssize_t n, const Position* positions, double* out, bint is_cached
) noexcept nogil:
    """Write each value at its position. `is_cached` says that those places are in the cache."""
    cdef Py_ssize_t i, line, first
    for line in range(n // VALUES_PER_LINE):
        first = line * VALUES_PER_LINE
        prefetch(<const char*> (values + first) + FETCH_DISTANCE)
        if not is_cached:
            for i in range(VALUES_PER_LINE):
                prefetch(out + positions[min(first + i + VALUES_AHEAD, n - 1)])
        for i in range(VALUES_PER_LINE):
            out[positions[first + i]] = values[first + i]
    for i in range(n - n % VALUES_PER_LINE, n):
        out[positions[i]] = values[i]


cdef inline void place_pair(
    int32_t* keys, Py_ssize_t i, uint32_t* cursors, ColumnPair values, ColumnPair out
) noexcept nogil:
    cdef int32_t key = keys[i]
    cdef uint32_t position = cursors[key]
    cursors[key], keys[i] = position + 1, position
    out.first[position] = values.first[i]
    out.second[position] = values.second[i]


cdef void scatter_pair(
    int32_t* keys, Py_ssize_t n, uint32_t* cursors, ColumnPair values, ColumnPair out,
    bint is_cached,
) noexcept nogil:
    """`take_positions` and `scatter` in one loop, so that their waits overlap.

    Each key is replaced by its position. VALUES_AHEAD more keys must follow the last one.
    """
    cdef Py_ssize_t i, line, first
    cdef uint32_t position
    for line in range(n // VALUES_PER_LINE):
        first = line * VALUES_PER_LINE
        prefetch(<const char*> (values.first + first) + FETCH_DISTANCE)
        prefetch(<const char*> (values.second + first) + FETCH_DISTANCE)
        if not is_cached:
            for i in range(VALUES_PER_LINE):
                position = cursors[keys[first + i + VALUES_AHEAD]]
                prefetch(out.first + position)
                prefetch(out.second + position)
        for i in range(VALUES_PER_LINE):
            place_pair(keys, first + i, cursors, values, out)
    for i in range(n - n % VALUES_PER_LINE, n):
        place_pair(keys, i, cursors, values, out)


@cython.final
cdef class Buckets:
    """Sorts one output's errors into buckets: the rows' groups or, without any, ranges of size.

    The ranges are equal steps of float64's own order from `low` to `high`, so they keep the same
    relative width whatever the outliers. Threads `count` ranges of rows, and then `scatter` them.
    """

    cdef readonly Py_ssize_t n
    cdef Rows rows
    cdef Py_ssize_t output
    cdef bint absolute
    cdef SizeBuckets sizes

    def __cinit__(
        self, Rows rows not None, Py_ssize_t output, bint absolute,
        Py_ssize_t n=1, double low=0, double high=0,
    ):
        cdef int bits = 1  # at least, so that a difference of keys cannot overflow
        if not 0 <= output < rows.view.n_outputs:
            raise IndexError(output)
        self.rows, self.output, self.absolute = rows, output, absolute
        self.n = rows.view.n_groups if rows.view.codes else max(n, 1)
        while bits < 63 and (order_key(high) >> bits) - (order_key(low) >> bits) >= self.n - 1:
            bits += 1
        self.sizes = SizeBuckets(bits, first=(order_key(low) >> bits) - 1, n=self.n)

    cdef bint classify(self, Reader* reader, double* errors, int32_t* buckets) noexcept nogil:
        """Write the error and the bucket of each row of the block. False on bad input."""
        if not find_counted_errors(reader, self.absolute, errors):
            return False
        if reader.block.codes:
            find_groups(reader, buckets)
        else:
            buckets_from_errors(errors, reader.block.n, self.sizes, buckets)
        return True

    def count(self, Py_ssize_t start, Py_ssize_t stop):
        """The number of rows in each bucket, or None on bad input."""
        cdef FloatMode float_mode
        cdef Reader reader
        cdef double[PADDED_BLOCK] errors
        cdef int32_t[BLOCK] buckets
        cdef Py_ssize_t i
        float_mode.use_default()
        self.rows.check_range(start, stop)
        result = np.zeros(self.n, np.int64)
        cdef int64_t[::1] counts = result
        with nogil:
            open_reader(&reader, &self.rows.view)
            seek(&reader, Range(start, stop), only(self.output))
            while next_block(&reader):
                if not self.classify(&reader, errors, buckets):
                    with gil:
                        return None
                for i in range(reader.block.n):
                    counts[buckets[i]] += 1
        return result

    def scatter(
        self, Py_ssize_t start, Py_ssize_t stop, int64_t[::1] cursors not None,
        double[::1] out not None, double[::1] out_weights,
    ):
        """Write each error, and its weight, at its bucket's cursor. False on bad input."""
        cdef FloatMode float_mode
        cdef Reader reader
        cdef double[PADDED_BLOCK] errors
        cdef int32_t[BLOCK] buckets
        cdef int64_t[BLOCK] positions
        cdef Py_ssize_t i, n, size = out.shape[0]
        cdef bint has_few_buckets = self.n <= MAX_CACHED_KEYS
        float_mode.use_default()
        self.rows.check_range(start, stop)
        if cursors.shape[0] != self.n:
            raise ValueError("There must be one cursor for each bucket.")
        if self.rows.view.weights and (out_weights is None or out_weights.shape[0] != size):
            raise ValueError("There must be as much room for weights as for errors.")
        with nogil:
            open_reader(&reader, &self.rows.view)
            seek(&reader, Range(start, stop), only(self.output))
            while next_block(&reader):
                if not self.classify(&reader, errors, buckets):
                    with gil:
                        return False
                n = reader.block.n
                take_positions(&buckets[0], n, &cursors[0], &positions[0])
                for i in range(n):
                    if <size_t> positions[i] >= <size_t> size:
                        with gil:
                            raise ValueError("The data changed while it was being read.")
                    if has_few_buckets:
                        prefetch(&out[0] + positions[i] + 2 * VALUES_PER_LINE)
                scatter(&errors[0], n, &positions[0], &out[0], has_few_buckets)
                if reader.block.weights:
                    scatter(reader.block.weights, n, &positions[0], &out_weights[0], False)
        return True
