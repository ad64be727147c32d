# Rows: columns of equal length, side by side. Every kernel reads these.

cimport cython
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from _fastmetrics_native.blocks cimport Range
from _fastmetrics_native.chunks cimport Chunk
from _fastmetrics_native.columns cimport ColumnView


# Rows, as code without the GIL sees them. Outputs are numbered across all models, model by model.
cdef struct RowsView:
    const ColumnView* truth
    const ColumnView* predictions  # one for each model
    const ColumnView* weights  # NULL if each is 1
    const ColumnView* codes  # of the rows' groups, or NULL
    const uint8_t* skip  # NULL, or a flag for each row to treat as missing
    const ColumnView* where  # NULL, or 0 for each cell that is neither used nor missing
    const ColumnView* gap_columns  # A cell that one of these lacks is missing for every model.
    Py_ssize_t n_gap_columns
    Py_ssize_t n_rows, n_models, outputs_per_model
    Py_ssize_t n_outputs  # n_models * outputs_per_model
    bint omit  # Leave out missing rows, rather than stop at them.
    double first_code
    Py_ssize_t n_groups  # The last one takes the rows whose code is missing.


# A bare ndarray, for which a Column would take too long to make.
cdef struct BareArray:
    Chunk chunk
    ColumnView view


@cython.final
cdef class Rows:
    cdef RowsView view
    cdef tuple owners
    cdef vector[ColumnView] predictions, gap_columns
    cdef BareArray bare_truth, bare_prediction, bare_weights

    cdef int set_gap_columns(self, tuple columns) except -1
    cdef int check_range(self, Py_ssize_t start, Py_ssize_t stop) except -1


cdef inline Range only(Py_ssize_t output) noexcept nogil:
    return Range(output, output + 1)


cdef inline Range all_outputs(const RowsView* rows) noexcept nogil:
    return Range(0, rows.n_outputs)


cdef bint is_column_major(const RowsView* rows) noexcept nogil
