# What portability.h provides.

from libc.stdint cimport uint64_t


cdef extern from "portability.h" nogil:
    const char* COMPILER "FM_COMPILER"
    ctypedef double* unaliased_doubles
    void prefetch "FM_PREFETCH"(const void*)
    int popcount "FM_POPCOUNT"(uint64_t)

    # Every function that Python calls, and that computes with floats, begins with `use_default`.
    cdef cppclass FloatMode:
        void use_default()
        void restore()
