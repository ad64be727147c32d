# Memory for results and for work. Tasks cannot raise, so it is all allocated before they start.

cimport cython

cdef enum:
    OWN_BYTES = 3072


@cython.final
cdef class Arena:
    cdef char[OWN_BYTES] own_memory
    cdef char* spare
    cdef size_t n_spare
    cdef list arrays

    cdef void* allocate(self, size_t n_bytes) except NULL
    cdef int set_apart(self) except -1
    cdef char* new_array(self, size_t n_bytes) except NULL


cdef object new_doubles(object shape, double** data)
