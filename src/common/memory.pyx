"""Memory for results and for work."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uintptr_t

from _fastmetrics_native.blocks cimport CACHE_LINE

import numpy as np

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

    cdef void* allocate(self, size_t n_bytes) except NULL:
        """The memory is unset, and begins a cache line."""
        cdef char* start = next_cache_line(&self.own_memory[0] + self.n_used)
        cdef size_t n_used = start - &self.own_memory[0] + n_bytes
        cdef double* data
        if n_used + CACHE_LINE <= OWN_BYTES:
            self.n_used = n_used
            return start
        if self.arrays is None:
            self.arrays = []
        self.arrays.append(new_doubles((n_bytes + 2 * CACHE_LINE) // sizeof(double), &data))
        return next_cache_line(<char*> data)
