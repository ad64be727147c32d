"""Describing a buffer of the caller's memory, and reading its values."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport NAN
from libc.string cimport memset, strcmp

from _fastmetrics_native.simd.convert cimport convert, convert_swapped
from _fastmetrics_native.simd.validate cimport any_flag, blank_flagged
from _fastmetrics_native.strides cimport even_strides

import sys

import numpy as np

cdef object ndarray = np.ndarray
cdef object LONG_DOUBLE_BYTES = np.dtype("g").itemsize  # on Windows and ARM macOS, a double's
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


cdef inline void describe_items(const Py_buffer* view, Chunk* chunk) noexcept:
    memset(chunk, 0, sizeof(Chunk))
    chunk.data, chunk.format, chunk.itemsize = <char*> view.buf, format_of(view), view.itemsize
    chunk.is_swapped = view.format[0] in b">!" if IS_LITTLE_ENDIAN else view.format[0] == c"<"


cdef Py_ssize_t describe_buffer(object array, Chunk* chunk) except -1:
    """Point `chunk` at a vector or a matrix. Returns its number of outputs: 0 if unreadable."""
    cdef Py_buffer view
    cdef Py_ssize_t n_outputs = 0
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    describe_items(&view, chunk)
    if chunk.format != Format.UNREADABLE and 1 <= view.ndim <= 2:
        n_outputs = view.shape[1] if view.ndim == 2 else 1
        chunk.ndim, chunk.stop, chunk.rows = view.ndim, view.shape[0], even_strides(view.strides[0])
        chunk.outputs = even_strides(view.strides[1] if n_outputs > 1 else 0)
    PyBuffer_Release(&view)
    return n_outputs


cdef Py_ssize_t coalesce(
    const Py_buffer* view, int first, int stop, AxisStore* store, Strides* strides
) except -1:
    """Describe axes first:stop of a buffer, and return their number of items."""
    cdef vector[ArrayAxis] axes
    cdef Py_ssize_t n_items = 1
    cdef int i
    for i in reversed(range(first, stop)):
        n_items *= view.shape[i]
        if view.shape[i] <= 1:
            continue
        if not axes.empty() and view.strides[i] == axes.back().size * axes.back().stride:
            axes[axes.size() - 1].size *= view.shape[i]
        else:
            axes.push_back(ArrayAxis(view.shape[i], view.strides[i]))
    strides[0] = even_strides(0 if axes.empty() else axes[0].stride)
    if axes.size() > 1:
        store.push_back(axes)
        strides.axes, strides.n_axes = store.back().data(), axes.size()
    return n_items


cdef Py_ssize_t describe_array(
    object array, object n_row_axes, AxisStore* store, Chunk* chunk
) except -1:
    """`describe_buffer` for any number of dimensions, unless `n_row_axes` is None."""
    cdef Py_buffer view
    if n_row_axes is None:
        return describe_buffer(array, chunk)
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    try:
        if not 0 <= n_row_axes <= view.ndim:
            raise ValueError(f"{view.ndim} dimensions cannot hold {n_row_axes} axes of rows.")
        describe_items(&view, chunk)
        if chunk.format == Format.UNREADABLE:
            return 0
        chunk.ndim = 2 if n_row_axes < view.ndim else 1
        chunk.stop = coalesce(&view, 0, n_row_axes, store, &chunk.rows)
        return coalesce(&view, n_row_axes, view.ndim, store, &chunk.outputs)
    finally:
        PyBuffer_Release(&view)


cdef Py_ssize_t describe_values(
    object values, object n_row_axes, AxisStore* store, Chunk* chunk
) except -1:
    cdef Py_ssize_t n_outputs
    if (
        isinstance(values, ndarray)
        and values.itemsize == LONG_DOUBLE_BYTES
        and values.dtype.char == "g"
    ):
        # NumPy exports no buffer of long doubles whose byte order is spelt out.
        n_outputs = describe_array(values.view(np.longdouble), n_row_axes, store, chunk)
        chunk.is_swapped = not values.dtype.isnative
    else:
        n_outputs = describe_array(values, n_row_axes, store, chunk)
    if n_outputs == 0:
        raise TypeError("A chunk must hold real numbers, in one or two dimensions.")
    return n_outputs


cdef Py_ssize_t describe_chunk(
    object given, object n_row_axes, AxisStore* store, Chunk* chunk
) except -1:
    """`describe_array` for a bare buffer or for Python's Chunk, which says how to decode one."""
    cdef Chunk flags
    if not isinstance(given, tuple):
        return describe_values(given, n_row_axes, store, chunk)
    values, missing, present, first_bit, swapped, bfloat16 = given
    cdef Py_ssize_t n_outputs = describe_values(values, n_row_axes, store, chunk)
    if swapped:
        chunk.is_swapped = True
    if bfloat16:
        chunk.format = Format.BFLOAT16
    if missing is not None:
        if (
            describe_array(missing, n_row_axes, store, &flags) != n_outputs
            or flags.stop != chunk.stop
        ):
            raise ValueError("A mask must have the shape of its values.")
        chunk.missing = <const uint8_t*> flags.data
        chunk.missing_rows, chunk.missing_outputs = flags.rows, flags.outputs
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
        chunk.missing + offset_of(&chunk.missing_outputs, output)
        + offset_of(&chunk.missing_rows, row - chunk.start)
    )


cdef bint may_be_missing(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n
) noexcept nogil:
    """False if a quick look shows that none of n rows is flagged as missing."""
    cdef Py_ssize_t i, bit = chunk.first_bit + row - chunk.start
    cdef uint8_t found = 0
    if chunk.missing:
        if chunk.missing_rows.step != 1 or any_flag(flags_at(chunk, output, row), n):
            return True
    if chunk.present:
        for i in range(bit >> 3, (bit + n + 7) >> 3):
            found |= <uint8_t> ~chunk.present[i]
    return found != 0


cdef inline bint is_absent(const Chunk* chunk, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t bit = chunk.first_bit + row - chunk.start
    return not (chunk.present[bit >> 3] >> (bit & 7)) & 1


cdef inline bint convert_items(
    const Chunk* chunk, const char* data, Py_ssize_t stride, Py_ssize_t n, double* out, double* low
) noexcept nogil:
    if chunk.is_swapped:
        return convert_swapped(chunk.format, chunk.itemsize, data, stride, n, out, low)
    return convert(chunk.format, data, stride, n, out, low)


cdef bint read_down(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, double* out, double* low
) noexcept nogil:
    """`convert` for at most BLOCK rows of one output. Missing values become NaN."""
    cdef const char* data = address_of(chunk, output, row)
    cdef bint is_rounded = convert_items(chunk, data, chunk.rows.step, n, out, low)
    cdef Py_ssize_t i
    if not may_be_missing(chunk, output, row, n):
        return is_rounded
    if chunk.missing:
        blank_flagged(flags_at(chunk, output, row), chunk.missing_rows.step, n, out)
    if chunk.present:
        for i in range(n):
            if is_absent(chunk, row + i):
                out[i] = NAN
    return is_rounded


cdef bint read_across(
    const Chunk* chunk, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, double* out, double* low
) noexcept nogil:
    """`read_down` for at most BLOCK outputs of one row."""
    cdef const char* data = address_of(chunk, output, row)
    cdef bint is_rounded = convert_items(chunk, data, chunk.outputs.step, n, out, low)
    cdef Py_ssize_t i
    if chunk.missing:
        blank_flagged(flags_at(chunk, output, row), chunk.missing_outputs.step, n, out)
    if chunk.present and is_absent(chunk, row):
        for i in range(n):
            out[i] = NAN
    return is_rounded
