# Strides: where the items along some axes of an array lie, when they are numbered in C order.

from cpython.pyport cimport PY_SSIZE_T_MAX


cdef struct ArrayAxis:
    Py_ssize_t size, stride


# Axes that continue each other in memory count as one. Strides are in bytes.
cdef struct Strides:
    Py_ssize_t step  # the stride of the innermost axis
    const ArrayAxis* axes  # innermost first, or NULL if there is only one
    int n_axes


cdef inline Strides even_strides(Py_ssize_t step) noexcept nogil:
    return Strides(step, NULL, 1)


cdef inline Py_ssize_t offset_of(const Strides* strides, Py_ssize_t item) noexcept nogil:
    cdef Py_ssize_t offset = 0
    cdef int i
    if not strides.axes:
        return item * strides.step
    for i in range(strides.n_axes - 1):
        offset += item % strides.axes[i].size * strides.axes[i].stride
        item //= strides.axes[i].size
    return offset + item * strides.axes[strides.n_axes - 1].stride


cdef inline Py_ssize_t count_even(const Strides* strides, Py_ssize_t item) noexcept nogil:
    """How many items from this one on are one step apart, if the array does not end first."""
    if not strides.axes:
        return PY_SSIZE_T_MAX
    return strides.axes[0].size - item % strides.axes[0].size
