# The passes over an array before and after `ranks` sorts it.

from libc.stdint cimport uint64_t


cdef inline uint64_t tied() noexcept nogil:
    """In a finished order, an entry is a row, with this bit set if it ties with the one before."""
    return <uint64_t> 1 << 32


# From its highest bits down, a key holds a segment, the leading bits of a value, and a row.
cdef struct KeyLayout:
    int value_bits, row_bits


cdef bint write_keys(
    const double* values, Py_ssize_t segment, Py_ssize_t start, Py_ssize_t stop, KeyLayout layout,
    uint64_t* keys,
) noexcept nogil

cdef void entries_from_keys(uint64_t* keys, Py_ssize_t n, KeyLayout layout) noexcept nogil
cdef Py_ssize_t find_tied(const uint64_t* entries, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
