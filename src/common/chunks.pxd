# Chunks: single buffers of the caller's memory, in any format and layout.

from libc.stdint cimport uint8_t
from libcpp.list cimport list as linked_list
from libcpp.vector cimport vector

from _fastmetrics_native.simd.convert cimport Format
from _fastmetrics_native.strides cimport ArrayAxis, Strides, count_even, offset_of

# Keeps the axes that chunks point to. A linked list never moves its items.
ctypedef linked_list[vector[ArrayAxis]] AxisStore


# Rows start:stop of a column, for one of its outputs or for all of them.
cdef struct Chunk:
    Py_ssize_t start, stop
    const char* data
    Strides rows, outputs
    Format format
    int itemsize
    int ndim  # 2 if it has an axis of outputs, and otherwise 1
    bint is_swapped  # in the other byte order
    const uint8_t* missing  # NULL, or a flag for each value
    Strides missing_rows, missing_outputs
    const uint8_t* present  # NULL, or Arrow's validity bitmap
    Py_ssize_t first_bit


cdef inline const char* address_of(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row
) noexcept nogil:
    return (
        chunk.data + offset_of(&chunk.outputs, output) + offset_of(&chunk.rows, row - chunk.start)
    )


cdef inline Py_ssize_t count_even_rows(const Chunk* chunk, Py_ssize_t row) noexcept nogil:
    """How many of its rows from this one on are one step apart, as their flags are too."""
    cdef Py_ssize_t n = min(chunk.stop - row, count_even(&chunk.rows, row - chunk.start))
    return min(n, count_even(&chunk.missing_rows, row - chunk.start))


cdef inline Py_ssize_t count_even_outputs(const Chunk* chunk, Py_ssize_t output) noexcept nogil:
    return min(count_even(&chunk.outputs, output), count_even(&chunk.missing_outputs, output))


cdef inline bint has_mask(const Chunk* chunk) noexcept nogil:
    return chunk.missing != NULL or chunk.present != NULL


cdef Py_ssize_t describe_buffer(object array, Chunk* chunk) except -1
cdef Py_ssize_t describe_chunk(
    object given, object n_row_axes, AxisStore* store, Chunk* chunk
) except -1

# The rows that these take must be one step apart, and so must the outputs.
cdef bint may_be_missing(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n
) noexcept nogil
cdef bint read_down(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, double* out, double* low
) noexcept nogil
cdef bint read_across(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, double* out, double* low
) noexcept nogil
