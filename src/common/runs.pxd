# Runs: large panels that the sweep takes as they lie, be they float32 or row-major.

from libc.stdint cimport uint8_t

from _fastmetrics_native.blocks cimport Buffers, Panel
from _fastmetrics_native.memory cimport Arena
from _fastmetrics_native.rows cimport RowsView
from _fastmetrics_native.steps cimport Steps
from _fastmetrics_native.summarise cimport Summariser

cdef enum:
    MAX_RUN_OUTPUTS = 1 << 9  # Beyond this, the running values would leave the L1 cache.


cdef struct RunSweeper:
    const RowsView* rows
    Summariser summariser
    Py_ssize_t max_rows  # of a run
    Panel run  # Its outputs are numbered within a model.
    Py_ssize_t buffer_rows  # converted at a time, where a run cannot be swept in place
    Buffers buffers
    uint8_t* flags  # for each cell of the run, if the rows have masks
    bint has_flags  # Some of those are set.
    bint expects_gaps  # The next run is swept with lane masks.


cdef Py_ssize_t outputs_per_run(const RowsView* rows) noexcept nogil
cdef Py_ssize_t count_adjacent_outputs(const RowsView* rows, Py_ssize_t output) noexcept nogil
cdef int prepare_run_sweeper(
    RunSweeper* sweeper, const Steps* steps, const RowsView* rows, Py_ssize_t n_outputs, Arena arena
) except -1

# Call `open_run` once, and then `sweep_run` for each model.
cdef void open_run(RunSweeper* sweeper, Panel run) noexcept nogil
cdef bint sweep_run(RunSweeper* sweeper, Py_ssize_t model) noexcept nogil
