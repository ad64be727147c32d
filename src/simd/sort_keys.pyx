"""The passes over an array before and after `ranks` sorts it. The compiler vectorises them."""

from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t

from _fastmetrics_native.numerics cimport order_key
from _fastmetrics_native.segments cimport bit_length

cdef enum:
    ENTRIES_PER_LOOK = 32


cdef bint write_keys(
    const double* values, Py_ssize_t segment, Py_ssize_t start, Py_ssize_t stop, KeyLayout layout,
    uint64_t* keys,
) noexcept nogil:
    """Of one segment. Returns whether the keys kept every bit in which its values differ."""
    cdef int64_t key, least = INT64_MAX, greatest = INT64_MIN
    cdef uint64_t offset, bits_in_use = 0
    cdef uint64_t prefix = <uint64_t> segment << (layout.value_bits + layout.row_bits)
    cdef Py_ssize_t i
    for i in range(start, stop):
        key = order_key(values[i])
        least, greatest = min(least, key), max(greatest, key)
    cdef int shift = max(bit_length(<uint64_t> greatest - <uint64_t> least) - layout.value_bits, 0)
    for i in range(start, stop):
        offset = <uint64_t> order_key(values[i]) - <uint64_t> least
        bits_in_use |= offset
        keys[i] = prefix | (offset >> shift << layout.row_bits) | <uint64_t> i
    return bits_in_use & ((<uint64_t> 1 << shift) - 1) == 0


cdef void entries_from_keys(uint64_t* keys, Py_ssize_t n, KeyLayout layout) noexcept nogil:
    """In place. Sorted keys tie if they differ only in their rows."""
    cdef uint64_t row_mask = (<uint64_t> 1 << layout.row_bits) - 1
    cdef Py_ssize_t i
    for i in range(n - 1, 0, -1):
        keys[i] = (keys[i] & row_mask) | (tied() if (keys[i] ^ keys[i - 1]) <= row_mask else 0)
    keys[0] &= row_mask


cdef Py_ssize_t find_tied(
    const uint64_t* entries, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """The first entry that ties with the one before it, or else `stop`."""
    cdef uint64_t seen
    cdef Py_ssize_t i
    while start + ENTRIES_PER_LOOK <= stop:
        seen = 0
        for i in range(ENTRIES_PER_LOOK):
            seen |= entries[start + i]
        if seen & tied():
            break
        start += ENTRIES_PER_LOOK
    while start < stop and not entries[start] & tied():
        start += 1
    return start
