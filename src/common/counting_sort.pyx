"""A counting sort, and its use to sort errors into buckets by group or by size."""

cimport cython
from libc.string cimport memcpy

from _fastmetrics_native.blocks cimport BLOCK, FETCH_DISTANCE, PADDED_BLOCK
from _fastmetrics_native.masks cimport has_masks
from _fastmetrics_native.numerics cimport order_key
from _fastmetrics_native.portability cimport FloatMode, prefetch
from _fastmetrics_native.reader cimport (
    Reader, advance, find_counted_errors, find_groups, next_block, open_reader, read_codes,
    read_prediction, read_truth, read_weights, seek,
)
from _fastmetrics_native.rows cimport Range, Rows, RowsView, only
from _fastmetrics_native.simd.classify cimport SizeBuckets, buckets_from_errors, count_changes
from _fastmetrics_native.values cimport Values

import numpy as np

cdef enum:
    VALUES_PER_LINE = 8
    KEYS_PER_LINE = 16
    MIN_SEGMENT = 8  # neighbouring rows of one key, on average, for a block to need no sort


cdef inline bint line_repeats(const int32_t* keys, int32_t key) noexcept nogil:
    cdef int32_t differences = 0
    cdef int i
    for i in range(KEYS_PER_LINE):
        differences |= keys[i] ^ key
    return differences == 0


cdef Py_ssize_t find_segments(const int32_t* keys, Py_ssize_t n, int32_t* ends) noexcept nogil:
    """Write where each segment of one key ends. Returns their number: 0 if they are too short."""
    cdef Py_ssize_t i, stop, start = 1, segment = 0, n_changes = count_changes(keys, n)
    if n == 0 or n_changes * MIN_SEGMENT > n:
        return 0
    while segment < n_changes:
        stop = start + KEYS_PER_LINE
        if stop > n or not line_repeats(keys + start, keys[start - 1]):
            for i in range(start, min(stop, n)):
                ends[segment] = i
                segment += keys[i] != keys[i - 1]
        start = stop
    ends[segment] = n
    return segment + 1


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


cdef inline void count_keys(const int32_t* keys, Py_ssize_t n, int64_t* counts) noexcept nogil:
    cdef int32_t[BLOCK + 1] ends
    cdef Py_ssize_t i, start = 0, n_segments = find_segments(keys, n, ends)
    if n_segments == 0:
        for i in range(n):
            counts[keys[i]] += 1
    for i in range(n_segments):
        counts[keys[start]] += ends[i] - start
        start = ends[i]


# Where errors are sorted to.
cdef struct Destination:
    Values out
    int64_t* cursors  # for each bucket
    bint is_cached


cdef inline bint place_segments(
    Values block, const int32_t* buckets, const int32_t* ends, Py_ssize_t n_segments, Destination to
) noexcept nogil:
    """Copy each segment to its bucket's cursor. False if there is no room."""
    cdef Py_ssize_t i, n, start = 0
    cdef int64_t position
    for i in range(n_segments):
        position, n = to.cursors[buckets[start]], ends[i] - start
        if not 0 <= position <= to.out.n - n:
            return False
        to.cursors[buckets[start]] = position + n
        memcpy(to.out.values + position, block.values + start, n * sizeof(double))
        if block.weights:
            memcpy(to.out.weights + position, block.weights + start, n * sizeof(double))
        start = ends[i]
    return True


cdef inline bint place_rows(Values block, const int32_t* buckets, Destination to) noexcept nogil:
    """Copy each row to its bucket's cursor. False if there is no room."""
    cdef Py_ssize_t i
    cdef int64_t position, ahead
    for i in range(block.n):
        position = to.cursors[buckets[i]]
        if <size_t> position >= <size_t> to.out.n:
            return False
        to.cursors[buckets[i]] = position + 1
        if to.is_cached:
            ahead = position + 2 * VALUES_PER_LINE
        else:
            ahead = to.cursors[buckets[min(i + VALUES_AHEAD, block.n - 1)]]
        prefetch(to.out.values + ahead)
        to.out.values[position] = block.values[i]
        if block.weights:
            prefetch(to.out.weights + ahead)
            to.out.weights[position] = block.weights[i]
    return True


cdef bint place_block(Values block, const int32_t* buckets, Destination to) noexcept nogil:
    cdef int32_t[BLOCK + 1] ends
    cdef Py_ssize_t n_segments = find_segments(buckets, block.n, ends)
    if n_segments:
        return place_segments(block, buckets, ends, n_segments, to)
    return place_rows(block, buckets, to)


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
        """The number of rows in each bucket. None on bad input, unless only `scatter` sees it."""
        cdef FloatMode float_mode
        cdef Reader reader
        cdef double[PADDED_BLOCK] errors
        cdef int32_t[BLOCK] buckets
        cdef const RowsView* rows = &self.rows.view
        cdef bint all_rows_count = not (rows.omit or rows.weights or has_masks(rows))
        float_mode.use_default()
        self.rows.check_range(start, stop)
        result = np.zeros(self.n, np.int64)
        cdef int64_t[::1] counts = result
        with nogil:
            open_reader(&reader, &self.rows.view)
            seek(&reader, Range(start, stop), only(self.output))
            while advance(&reader):
                read_codes(&reader)
                if rows.codes and all_rows_count:
                    find_groups(&reader, buckets)
                else:
                    read_truth(&reader)
                    read_prediction(&reader)
                    read_weights(&reader)
                    if not self.classify(&reader, errors, buckets):
                        with gil:
                            return None
                count_keys(buckets, reader.block.n, &counts[0])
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
        cdef Values block
        cdef Destination to
        float_mode.use_default()
        self.rows.check_range(start, stop)
        if cursors.shape[0] != self.n:
            raise ValueError("There must be one cursor for each bucket.")
        to.out = Values(&out[0], NULL, out.shape[0])
        to.cursors, to.is_cached = &cursors[0], self.n <= MAX_CACHED_KEYS
        if self.rows.view.weights:
            if out_weights is None or out_weights.shape[0] != out.shape[0]:
                raise ValueError("There must be as much room for weights as for errors.")
            to.out.weights = &out_weights[0]
        with nogil:
            open_reader(&reader, &self.rows.view)
            seek(&reader, Range(start, stop), only(self.output))
            while next_block(&reader):
                if not self.classify(&reader, errors, buckets):
                    with gil:
                        return False
                block = Values(&errors[0], <double*> reader.block.weights, reader.block.n)
                if not place_block(block, buckets, to):
                    with gil:
                        raise ValueError("The data changed while it was being read.")
        return True
