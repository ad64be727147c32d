# The two halves of a counting sort. Groups use it within a thread, and `Buckets` across threads.

from libc.stdint cimport int32_t, int64_t, uint32_t

cdef enum:
    MAX_CACHED_KEYS = 1 << 11  # Up to here, the lines being scattered to stay in the cache.

ctypedef fused Position:
    uint32_t
    int64_t


cdef void take_positions(
    const int32_t* keys, Py_ssize_t n, Position* counters, Position* positions
) noexcept nogil

cdef void scatter(
    const double* values, Py_ssize_t n, const Position* positions, double* out, bint is_cached
) noexcept nogil
