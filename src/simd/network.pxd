# Batcher's odd-even merge sort. Its comparisons do not depend on the values, so each lane of a
# vector sorts a list of its own. It takes about n log²(n) / 4 of them.

from _fastmetrics_native.simd.vectors cimport vec, vmax, vmin

cdef enum:
    IN_REGISTERS = 8  # vectors that are sorted without a store between comparisons


cdef inline void order(vec* first, vec* second) noexcept nogil:
    cdef vec smaller = vmin(first[0], second[0])
    second[0] = vmax(first[0], second[0])
    first[0] = smaller


cdef inline void merge_fours(vec* v) noexcept nogil:
    """Of eight vectors, whose two halves are sorted."""
    order(v, v + 4)
    order(v + 1, v + 5)
    order(v + 2, v + 6)
    order(v + 3, v + 7)
    order(v + 2, v + 4)
    order(v + 3, v + 5)
    order(v + 1, v + 2)
    order(v + 3, v + 4)
    order(v + 5, v + 6)


cdef inline void sort_four(vec* v) noexcept nogil:
    order(v, v + 1)
    order(v + 2, v + 3)
    order(v, v + 2)
    order(v + 1, v + 3)
    order(v + 1, v + 2)


cdef inline void merge_halves(vec* v, Py_ssize_t half, Py_ssize_t n) noexcept nogil:
    """Merge v[:half] and v[half:n], which are sorted. `half` is a power of two, and the larger."""
    cdef Py_ssize_t i, start, distance = half // 2
    for i in range(n - half):
        order(v + i, v + i + half)
    while distance > 2:
        start = distance
        while start + distance < n:
            for i in range(start, min(start + distance, n - distance)):
                order(v + i, v + i + distance)
            start += 2 * distance
        distance //= 2
    # The distances 2 and 1 share one loop, which halves their loads and stores.
    i = 2
    while i + 3 < n:
        order(v + i, v + i + 2)
        order(v + i + 1, v + i + 3)
        order(v + i - 1, v + i)
        order(v + i + 1, v + i + 2)
        i += 4
    if i + 2 < n:
        order(v + i, v + i + 2)
    if i < n:
        order(v + i - 1, v + i)
    if i + 2 < n:
        order(v + i + 1, v + i + 2)


cdef inline void sort_lanes(vec* v, Py_ssize_t n) noexcept nogil:
    """Sort n vectors without NaN, lane by lane. Infinities follow them up to a multiple of 8."""
    cdef Py_ssize_t half, stop = 0
    while stop < n:
        sort_four(v + stop)
        sort_four(v + stop + 4)
        merge_fours(v + stop)
        stop += IN_REGISTERS
        # Lists merge as soon as both are sorted, while they are still in the cache.
        half = IN_REGISTERS
        while stop % (2 * half) == 0:
            merge_halves(v + stop - 2 * half, half, 2 * half - max(stop - n, 0))
            half *= 2
    # The lists that are left have the lengths of the bits of `stop`. The shortest is the last.
    cdef Py_ssize_t start = stop & (stop - 1)
    while start > 0:
        half = start & -start
        start -= half
        merge_halves(v + start, half, n - start)
