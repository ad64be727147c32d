# Finding the rows of a block that are missing, bad or without weight.

from libc.stdint cimport uint8_t

from _fastmetrics_native.blocks cimport Block, Buffers


cdef bint pack_counted_rows(Block* block, Buffers buffers) noexcept nogil
cdef bint write_block_errors(const Block* block, bint absolute, double* out) noexcept nogil
cdef void flag_nans(const double* values, Py_ssize_t n, uint8_t* flags) noexcept nogil
cdef void blank_flagged(const uint8_t* flags, Py_ssize_t n, double* values) noexcept nogil
