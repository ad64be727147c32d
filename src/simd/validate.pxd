# Finding the rows of a block that are missing, bad or without weight.

from libc.stdint cimport uint8_t

from _fastmetrics_native.blocks cimport Block, Buffers

# The flags of a cell.
cdef enum:
    MISSING = 1
    EXCLUDED = 2  # It may hold anything, and is neither used nor missing.


cdef bint pack_counted_rows(Block* block, Buffers buffers) noexcept nogil
cdef bint write_block_errors(const Block* block, bint absolute, double* out) noexcept nogil
cdef void flag_nans(const double* values, Py_ssize_t n, uint8_t* flags) noexcept nogil
cdef void flag_zeros(const double* values, Py_ssize_t n, uint8_t* flags) noexcept nogil
cdef bint any_flag(const uint8_t* flags, Py_ssize_t n) noexcept nogil
cdef void blank_flagged(
    const uint8_t* flags, Py_ssize_t stride, Py_ssize_t n, double* values
) noexcept nogil
cdef void weigh_flagged(
    const uint8_t* flags, Py_ssize_t n, bint has_weights, double* weights
) noexcept nogil
