# Chunks: single buffers of the caller's memory, in any format and layout.

from libc.stdint cimport uint8_t

from _fastmetrics_native.simd.convert cimport Format


# Rows start:stop of a column, for one of its outputs or for all of them. Strides are in bytes.
cdef struct Chunk:
    Py_ssize_t start, stop
    const char* data
    Py_ssize_t stride, output_stride
    Format format
    int itemsize, ndim
    bint is_swapped  # in the other byte order
    const uint8_t* missing  # NULL, or a flag for each value
    Py_ssize_t missing_stride, missing_output_stride
    const uint8_t* present  # NULL, or Arrow's validity bitmap
    Py_ssize_t first_bit


cdef inline const char* address_of(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row
) noexcept nogil:
    return chunk.data + output * chunk.output_stride + (row - chunk.start) * chunk.stride


cdef inline bint has_mask(const Chunk* chunk) noexcept nogil:
    return chunk.missing != NULL or chunk.present != NULL


cdef Py_ssize_t describe_buffer(object array, Chunk* chunk) except -1
cdef Py_ssize_t describe_chunk(object given, Chunk* chunk) except -1
cdef bint may_be_missing(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n
) noexcept nogil
cdef bint read_chunk(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, double* out, double* low
) noexcept nogil
