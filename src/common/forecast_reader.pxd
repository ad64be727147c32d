# Reading a predicted distribution a block at a time: in place where its values allow that.

from _fastmetrics_native.columns cimport ColumnView
from _fastmetrics_native.forecast cimport Forecast


# Where one of a row's values comes from. Output k of the prediction is at `first_output` + k.
cdef struct Source:
    const ColumnView* column
    Py_ssize_t first_output


# What one thread works with.
cdef struct ForecastReader:
    Forecast forecast
    const ColumnView* truth
    const Source* sources
    const ColumnView* weights  # NULL if each is 1
    double* copies  # a block of each value, then of the truth, the weights and the origin
    Py_ssize_t block_rows, copy_size
    const double* origin  # NULL, or what was subtracted from each row of the block
    char padding[64]  # keeps each thread's fields out of the next one's cache line


cdef Py_ssize_t open_block(
    ForecastReader* reader, Py_ssize_t output, Py_ssize_t row, Py_ssize_t stop
) noexcept nogil
cdef void restore_origin(const ForecastReader* reader, double* points, Py_ssize_t n) noexcept nogil
