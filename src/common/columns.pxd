# Columns: rows by outputs of numbers, in any number of chunks of the caller's memory.

cimport cython
from libc.stdint cimport uintptr_t
from libcpp.vector cimport vector

from _fastmetrics_native.blocks cimport PADDING, Panel
from _fastmetrics_native.chunks cimport (
    AxisStore, Chunk, address_of, count_even_rows, has_mask, may_be_missing,
)
from _fastmetrics_native.simd.convert cimport Format


# A Column, as code without the GIL sees it.
cdef struct ColumnView:
    const Chunk* chunks
    const Py_ssize_t* bounds  # Output j has chunks[bounds[j]:bounds[j + 1]].
    bint shares_chunks  # Every output reads output 0's chunks, at its own offset.
    bint has_one_output  # which serves for any


@cython.final
cdef class Column:
    cdef readonly Py_ssize_t n_rows, n_outputs
    cdef readonly int ndim
    cdef readonly list parts
    cdef readonly object n_row_axes
    cdef AxisStore axes
    cdef vector[Chunk] chunks
    cdef vector[Py_ssize_t] bounds
    cdef ColumnView view

    cdef int check_range(self, Py_ssize_t start, Py_ssize_t stop) except -1
    cdef const Chunk* plain_chunk(self, Py_ssize_t start, Py_ssize_t stop) noexcept


cdef inline const Chunk* find_chunk(
    const ColumnView* column, Py_ssize_t output, Py_ssize_t row
) noexcept nogil:
    cdef Py_ssize_t owner = 0 if column.shares_chunks else output
    cdef Py_ssize_t first = column.bounds[owner], last = column.bounds[owner + 1] - 1, middle
    while first < last:
        middle = (first + last) // 2
        if column.chunks[middle].stop <= row:
            first = middle + 1
        else:
            last = middle
    return column.chunks + first


cdef inline const double* values_in_place(
    const ColumnView* column, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n
) noexcept nogil:
    """The caller's own memory, if it is plain doubles with room for an overhang; else NULL."""
    cdef const Chunk* chunk = find_chunk(column, output, row)
    if chunk.format != Format.FLOAT64 or chunk.rows.step != sizeof(double) or chunk.is_swapped:
        return NULL
    cdef const char* data = address_of(chunk, output, row)
    if <uintptr_t> data % sizeof(double) or n + PADDING > count_even_rows(chunk, row):
        return NULL
    if has_mask(chunk) and may_be_missing(chunk, output, row, n):
        return NULL
    return <const double*> data


cdef bint read_values(
    const ColumnView* column, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n,
    double* out, double* low,
) noexcept nogil
cdef bint read_panel(const ColumnView* column, Panel panel, double* out) noexcept nogil
