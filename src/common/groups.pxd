# Summarising rows by group.

from libc.stdint cimport int32_t, uint32_t

from _fastmetrics_native.blocks cimport Buffers, Panel
from _fastmetrics_native.memory cimport Arena
from _fastmetrics_native.rows cimport RowsView
from _fastmetrics_native.summarise cimport Summariser

cdef enum:
    ROWS_PER_GROUP = 256  # aimed at in each window, to spread the fixed cost of a block
    MIN_WINDOW = 1 << 14  # rows, which stay in the L2 cache
    MAX_WINDOW = 1 << 22


# Room for the rows that are sorted by group at one time.
cdef struct Window:
    Py_ssize_t max_rows
    int32_t* groups  # for each row, until the first gathering replaces it by the row's position
    uint32_t* bounds  # Group g has positions bounds[g]:bounds[g + 1].
    Buffers buffers


cdef int prepare_window(
    Window* window, Py_ssize_t n_groups, Py_ssize_t max_rows, Arena arena
) except -1

cdef bint add_by_group(
    Summariser* summariser, Window* window, const RowsView* rows, Panel panel, double* states,
    Py_ssize_t model_stride,
) noexcept nogil
