"""Describing a buffer of the caller's memory, and reading its values."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport NAN
from libc.string cimport memset, strcmp

from _fastmetrics_native.simd.convert cimport convert, convert_swapped

import sys

import numpy as np

cdef object ndarray = np.ndarray
cdef bint IS_LITTLE_ENDIAN = sys.byteorder == "little"
cdef const char* DOUBLE_DOUBLE_RECORD = "T{d:_fastmetrics_high:d:_fastmetrics_low:}"


cdef inline Format by_size(
    Py_ssize_t itemsize, Format one, Format two, Format four, Format eight
) noexcept:
    if itemsize <= 2:
        return one if itemsize == 1 else two
    return four if itemsize == 4 else eight


cdef Format format_of(const Py_buffer* view) noexcept:
    """The letter gives only the kind of number, because its size depends on the prefix."""
    cdef const char* code = view.format
    cdef Py_ssize_t size = view.itemsize
    if code[0] in b"@=^<>!":
        code += 1
    if code[0] in b"efdg":
        if size > 8:
            return Format.LONG_DOUBLE
        return by_size(size, Format.UNREADABLE, Format.FLOAT16, Format.FLOAT32, Format.FLOAT64)
    if code[0] in b"bhilqn":
        return by_size(size, Format.INT8, Format.INT16, Format.INT32, Format.INT64)
    if code[0] in b"BHILQN":
        return by_size(size, Format.UINT8, Format.UINT16, Format.UINT32, Format.UINT64)
    if code[0] == c"?":
        return Format.BOOL
    if strcmp(code, DOUBLE_DOUBLE_RECORD) == 0:
        return Format.DOUBLE_DOUBLE
    return Format.UNREADABLE


cdef Py_ssize_t describe_buffer(object array, Chunk* chunk) except -1:
    """Point `chunk` at a buffer, and return its number of outputs: 0 if it cannot be read."""
    cdef Py_buffer view
    cdef Py_ssize_t n_outputs = 0
    memset(chunk, 0, sizeof(Chunk))
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    chunk.format = format_of(&view)
    if chunk.format != Format.UNREADABLE and 1 <= view.ndim <= 2:
        n_outputs = view.shape[1] if view.ndim == 2 else 1
        chunk.data, chunk.itemsize, chunk.ndim = <const char*> view.buf, view.itemsize, view.ndim
        chunk.is_swapped = view.format[0] in b">!" if IS_LITTLE_ENDIAN else view.format[0] == c"<"
        chunk.stop, chunk.stride = view.shape[0], view.strides[0]
        chunk.output_stride = view.strides[1] if n_outputs > 1 else 0
    PyBuffer_Release(&view)
    return n_outputs


cdef Py_ssize_t describe_values(object values, Chunk* chunk) except -1:
    cdef Py_ssize_t n_outputs
    if isinstance(values, ndarray) and values.itemsize > 8 and values.dtype.kind == "f":
        # NumPy exports no buffer of long doubles whose byte order is spelt out.
        n_outputs = describe_buffer(values.view(np.longdouble), chunk)
        chunk.is_swapped = not values.dtype.isnative
    else:
        n_outputs = describe_buffer(values, chunk)
    if n_outputs == 0:
        raise TypeError("A chunk must hold real numbers, in one or two dimensions.")
    return n_outputs


cdef Py_ssize_t describe_chunk(object given, Chunk* chunk) except -1:
    """`describe_buffer` for a bare buffer or for Python's Chunk, which says how to decode one."""
    cdef Chunk flags
    if not isinstance(given, tuple):
        return describe_values(given, chunk)
    values, missing, present, first_bit, swapped, bfloat16 = given
    cdef Py_ssize_t n_outputs = describe_values(values, chunk)
    if swapped:
        chunk.is_swapped = True
    if bfloat16:
        chunk.format = Format.BFLOAT16
    if missing is not None:
        if describe_buffer(missing, &flags) != n_outputs or flags.stop != chunk.stop:
            raise ValueError("A mask must have the shape of its values.")
        chunk.missing = <const uint8_t*> flags.data
        chunk.missing_stride, chunk.missing_output_stride = flags.stride, flags.output_stride
    if present is not None:
        describe_buffer(present, &flags)
        chunk.present, chunk.first_bit = <const uint8_t*> flags.data, first_bit
        if chunk.first_bit + chunk.stop > 8 * flags.stop:
            raise ValueError("A validity bitmap is shorter than its values.")
    return n_outputs


cdef inline const uint8_t* flags_at(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row
) noexcept nogil:
    return (
        chunk.missing + output * chunk.missing_output_stride
        + (row - chunk.start) * chunk.missing_stride
    )


cdef bint may_be_missing(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n
) noexcept nogil:
    """False if a quick look shows that none of n rows is flagged as missing."""
    cdef Py_ssize_t i, bit = chunk.first_bit + row - chunk.start
    cdef const uint8_t* flags
    cdef uint8_t found = 0
    if chunk.missing:
        if chunk.missing_stride != 1:
            return True
        flags = flags_at(chunk, output, row)
        for i in range(n):
            found |= flags[i]
    if chunk.present:
        for i in range(bit >> 3, (bit + n + 7) >> 3):
            found |= <uint8_t> ~chunk.present[i]
    return found != 0


cdef void blank_missing(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i, bit = chunk.first_bit + row - chunk.start
    cdef const uint8_t* flags
    if chunk.missing:
        flags = flags_at(chunk, output, row)
        for i in range(n):
            if flags[i * chunk.missing_stride]:
                out[i] = NAN
    if chunk.present:
        for i in range(n):
            if not (chunk.present[(bit + i) >> 3] >> ((bit + i) & 7)) & 1:
                out[i] = NAN


cdef bint read_chunk(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, double* out, double* low
) noexcept nogil:
    """`convert` for at most BLOCK rows. Missing values become NaN."""
    cdef const char* data = address_of(chunk, output, row)
    cdef bint is_rounded
    if chunk.is_swapped:
        is_rounded = convert_swapped(chunk.format, chunk.itemsize, data, chunk.stride, n, out, low)
    else:
        is_rounded = convert(chunk.format, data, chunk.stride, n, out, low)
    if may_be_missing(chunk, output, row, n):
        blank_missing(chunk, output, row, n, out)
    return is_rounded
