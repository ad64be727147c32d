# Runs: long ranges of rows that the sweep takes as they lie, be they float32 or row-major.

from _fastmetrics_native.blocks cimport Buffers
from _fastmetrics_native.chunks cimport Chunk
from _fastmetrics_native.memory cimport Arena
from _fastmetrics_native.rows cimport Range, RowsView
from _fastmetrics_native.steps cimport Steps
from _fastmetrics_native.summarise cimport Summariser

cdef enum:
    MAX_RUN_OUTPUTS = 1 << 12  # Beyond this, the running values would leave the cache.
    TILES_PER_RUN = 256  # additions to one lane before they join the compensated state


# Rows of one output, or of all of a model's outputs, in which the values follow each other.
cdef struct Run:
    const Chunk* truth
    const Chunk* prediction
    Range rows
    Range outputs  # within their model


cdef struct RunSweeper:
    Summariser summariser
    Py_ssize_t buffer_rows  # converted at a time, if a run cannot be swept in place
    Buffers buffers


cdef Py_ssize_t outputs_per_run(const RowsView* rows) noexcept nogil
cdef int prepare_run_sweeper(
    RunSweeper* sweeper, const Steps* steps, Py_ssize_t n_outputs, Arena arena
) except -1
cdef Run find_run(
    const RowsView* rows, Py_ssize_t model, Range outputs, Range within
) noexcept nogil
cdef bint sweep_run(RunSweeper* sweeper, const RowsView* rows, Run run) noexcept nogil
