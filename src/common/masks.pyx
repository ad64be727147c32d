"""Masks: `where`, `skip` and the gaps of other columns become flags, and flags become weights.

The weight of a missing cell is NaN, and that of an excluded one is `excluded_weight`. So the hot
loops know of no mask but the weights, and never need to change the caller's values.
"""

from libc.string cimport memset

from _fastmetrics_native.blocks cimport BLOCK, PADDED_BLOCK, Range, length, size_of
from _fastmetrics_native.columns cimport ColumnView, read_panel, values_in_place
from _fastmetrics_native.simd.validate cimport (
    MISSING, any_flag, flag_nans, flag_zeros, weigh_flagged,
)


cdef inline const double* values_of(
    const ColumnView* column, Panel panel, double* buffer
) noexcept nogil:
    cdef const double* values = NULL
    if length(panel.outputs) == 1:
        values = values_in_place(column, panel.outputs.start, panel.rows.start, length(panel.rows))
    if values:
        return values
    read_panel(column, panel, buffer)
    return buffer


cdef void flag_few_cells(const RowsView* rows, Panel panel, uint8_t* flags) noexcept nogil:
    """At most BLOCK of them."""
    cdef double[PADDED_BLOCK] buffer
    cdef Py_ssize_t i, n = size_of(panel), n_outputs = length(panel.outputs)
    cdef const uint8_t* skip = rows.skip
    memset(flags, 0, n)
    if skip and n_outputs == 1:
        for i in range(n):
            flags[i] = MISSING if skip[panel.rows.start + i] else 0
    elif skip:
        for i in range(length(panel.rows)):
            if skip[panel.rows.start + i]:
                memset(flags + i * n_outputs, MISSING, n_outputs)
    for i in range(rows.n_gap_columns):
        flag_nans(values_of(rows.gap_columns + i, panel, buffer), n, flags)
    if rows.where:
        flag_zeros(values_of(rows.where, panel, buffer), n, flags)


cdef bint flag_cells(const RowsView* rows, Panel panel, uint8_t* flags) noexcept nogil:
    """Write the flags of a panel of at most BLOCK outputs, row by row. True if any is set."""
    cdef Py_ssize_t n_outputs = length(panel.outputs), row = panel.rows.start, stop
    while row < panel.rows.stop:
        stop = min(row + BLOCK // n_outputs, panel.rows.stop)
        flag_few_cells(
            rows, Panel(Range(row, stop), panel.outputs),
            flags + (row - panel.rows.start) * n_outputs,
        )
        row = stop
    return any_flag(flags, size_of(panel))


cdef void weigh_cells(
    const RowsView* rows, Panel panel, const uint8_t* flags, double* weights
) noexcept nogil:
    """Write the weight of each cell to the padded `weights`, row by row. `flags` may be NULL."""
    if rows.weights:
        read_panel(rows.weights, panel, weights)
    if flags or not rows.weights:
        weigh_flagged(flags, size_of(panel), rows.weights != NULL, weights)
