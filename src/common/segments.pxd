# Segments of an array: segment s is values[bounds[s]:bounds[s + 1]].

from libc.stdint cimport UINT32_MAX, int64_t, uint64_t


cdef inline int bit_length(uint64_t value) noexcept nogil:
    cdef int length = 0
    while value:
        length, value = length + 1, value >> 1
    return length


cdef inline int check_bounds(const int64_t[::1] bounds, Py_ssize_t n) except -1:
    cdef Py_ssize_t i, last = bounds.shape[0] - 1
    if last < 1 or bounds[0] != 0 or bounds[last] != n or n > UINT32_MAX // 2:
        raise ValueError("The segments must cover the values, of which there are under 2**31.")
    for i in range(last):
        if bounds[i] >= bounds[i + 1]:
            raise ValueError("Each segment must have a value.")
    return 0


cdef inline const double* optional(const double[::1] values, Py_ssize_t n) except? NULL:
    if values is None:
        return NULL
    if values.shape[0] != n:
        raise ValueError("The arrays differ in length.")
    return &values[0]
