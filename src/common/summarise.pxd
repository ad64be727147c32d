# The driver of the sweep: from blocks of rows to a state.

from _fastmetrics_native.blocks cimport Block
from _fastmetrics_native.memory cimport Arena
from _fastmetrics_native.reader cimport Reader
from _fastmetrics_native.simd.sweep cimport Sweep
from _fastmetrics_native.steps cimport Steps


cdef struct Summariser:
    Sweep sweep
    double* state  # of one output's rows in the latest sweep


cdef int prepare_summariser(
    Summariser* summariser, const Steps* steps, Py_ssize_t n_outputs, Arena arena
) except -1

# For any number of outputs and blocks: `begin`, `sweep_block`, `finish_sweep`, `merge_if_accurate`.
cdef void begin(Summariser* summariser, const Block* block, Py_ssize_t row) noexcept nogil
cdef bint merge_if_accurate(Summariser* summariser, Py_ssize_t output, double* state) noexcept nogil

# All of that for one block of one output, followed by whatever it takes to make it accurate.
cdef bint add_block(
    Summariser* summariser, Reader* reader, Block* block, double* state
) noexcept nogil
