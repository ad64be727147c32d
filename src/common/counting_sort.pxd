# The two halves of a counting sort. Groups use it within a thread, and `Buckets` across threads.

from libc.stdint cimport int32_t, int64_t, uint32_t

cdef enum:
    MAX_CACHED_KEYS = 1 << 11  # Up to here, the lines being scattered to stay in the cache.
    VALUES_AHEAD = 48  # at which a scatter asks for a destination

ctypedef fused Position:
    uint32_t
    int64_t


cdef Py_ssize_t find_segments(const int32_t* keys, Py_ssize_t n, int32_t* ends) noexcept nogil

cdef void take_positions(
    const int32_t* keys, Py_ssize_t n, Position* counters, Position* positions
) noexcept nogil

cdef void scatter(
    const double* values, Py_ssize_t n, const Position* positions, double* out, bint is_cached
) noexcept nogil


# Two columns, or the places to which they go.
cdef struct ColumnPair:
    double* first
    double* second


cdef void scatter_pair(
    int32_t* keys, Py_ssize_t n, uint32_t* cursors, ColumnPair values, ColumnPair out,
    bint is_cached,
) noexcept nogil
