# Masks: the cells that are left out for a reason other than their own values.

from libc.stdint cimport uint8_t

from _fastmetrics_native.blocks cimport Panel
from _fastmetrics_native.rows cimport RowsView


cdef inline bint has_masks(const RowsView* rows) noexcept nogil:
    return rows.skip != NULL or rows.where != NULL or rows.n_gap_columns > 0


cdef inline bint weighs_outputs_apart(const RowsView* rows) noexcept nogil:
    """Whether `weigh_cells` may give the outputs of one row different weights."""
    if rows.weights and not rows.weights.has_one_output:
        return True
    return rows.where != NULL or rows.n_gap_columns > 0


cdef bint flag_cells(const RowsView* rows, Panel panel, uint8_t* flags) noexcept nogil
cdef void weigh_cells(
    const RowsView* rows, Panel panel, const uint8_t* flags, double* weights
) noexcept nogil
