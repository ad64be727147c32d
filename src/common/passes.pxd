# One pass over some rows, on as many threads as it is worth.

from _fastmetrics_native.memory cimport Arena
from _fastmetrics_native.rows cimport Range, RowsView
from _fastmetrics_native.steps cimport Steps

# These two are in values, which are rows times outputs.
cdef enum:
    BRIEF_VALUES = 1 << 12  # Up to here, releasing the GIL is not worth the wait to get it back.
    OUTPUT_OVERHEAD = 1 << 7  # what an output costs before its first row


cdef bint run_pass(
    const Steps* steps, const RowsView* rows, double* states, Arena arena, Range* bad_rows
) except -1
