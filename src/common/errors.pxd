# The errors of rows, written out as arrays.

from libc.stdint cimport int32_t

from _fastmetrics_native.rows cimport Range, RowsView


cdef struct ErrorArrays:
    double* errors  # a `padded` row for each output
    double* weights  # the same, or NULL if not wanted
    int32_t* groups  # the same, or NULL if not wanted
    Py_ssize_t* counts  # of each output's rows


cdef bint write_errors(
    const RowsView* rows, Range within, Range outputs, bint absolute, ErrorArrays out
) noexcept nogil
