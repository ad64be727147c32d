"""Memory for results and for work."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uintptr_t

from _fastmetrics_native.blocks cimport CACHE_LINE
from _fastmetrics_native.numerics cimport ceiling

import numpy as np

cdef enum:
    PAGE = 1 << 12
    APART_BYTES = 1 << 14

cdef object empty = np.empty


cdef object new_doubles(object shape, double** data):
    """An unset array and its address. NumPy asks for huge pages; a memoryview is slow to make."""
    cdef Py_buffer view
    array = empty(shape)
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    data[0] = <double*> view.buf
    PyBuffer_Release(&view)
    return array


cdef inline char* next_cache_line(char* address) noexcept:
    return address + (CACHE_LINE - <uintptr_t> address % CACHE_LINE) % CACHE_LINE


@cython.final
cdef class Arena:
    """Hands out memory that lasts as long as it does. A short call needs only the arena's own."""

    def __cinit__(self):
        self.spare = next_cache_line(self.own_memory)
        self.n_spare = OWN_BYTES - CACHE_LINE

    cdef void* allocate(self, size_t n_bytes) except NULL:
        """The memory is unset, and begins a cache line."""
        cdef char* start = self.spare
        n_bytes = ceiling(n_bytes, CACHE_LINE) * CACHE_LINE
        if n_bytes > self.n_spare:
            return self.new_array(n_bytes)
        self.spare += n_bytes
        self.n_spare -= n_bytes
        return start

    cdef int set_apart(self) except -1:
        """Keep the next few allocations a page away from others, for another thread to use.

        A processor prefetches within a page, and would keep taking that thread's cache lines.
        """
        self.spare = self.new_array(PAGE + APART_BYTES + PAGE) + PAGE
        self.n_spare = APART_BYTES
        return 0

    cdef char* new_array(self, size_t n_bytes) except NULL:
        cdef double* data
        if self.arrays is None:
            self.arrays = []
        self.arrays.append(new_doubles((n_bytes + CACHE_LINE) // sizeof(double), &data))
        return next_cache_line(<char*> data)
