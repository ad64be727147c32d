# The sweep: the one loop over memory. Call `start_sweep`, then `sweep_block` for each block, and
# then `finish_sweep`.

from _fastmetrics_native.blocks cimport Block
from _fastmetrics_native.numerics cimport DoubleDouble
from _fastmetrics_native.steps cimport Steps, Variable


# What a sweep learns about one output's rows. A NaN or an infinity shows in these sums.
cdef struct Validation:
    double residuals  # the sum of w e
    double weight, least_weight, n_rows  # of the rows whose weight is not 0


# What a sweep finds for one step of one output.
cdef struct Totals:
    double sum  # of the terms, the cross products, or a VARIANCE's deviations from its shift
    double squares  # of those deviations
    double smallest, largest
    DoubleDouble shift  # set by the caller, before the sweep starts


# A block of several outputs is row-major: value i belongs to output i % n_outputs. So each lane
# sees one output only, in a pattern that repeats after `period` vectors.
cdef struct Sweep:
    const Steps* steps
    Py_ssize_t n_outputs
    Py_ssize_t period
    Py_ssize_t tile_rows  # how many rows give one tile to each vector of the period
    void* running  # the vectors of running values: `running_bytes`, aligned to a cache line
    size_t running_bytes
    Py_ssize_t n_values  # so far
    bint is_weighted
    Validation* validation  # for each output
    Totals* totals  # for each output, for each step


cdef void lay_out_sweep(Sweep* sweep, const Steps* steps, Py_ssize_t n_outputs) noexcept nogil
cdef void start_sweep(Sweep* sweep) noexcept nogil
cdef void sweep_block(Sweep* sweep, const Block* block) noexcept nogil
cdef void finish_sweep(Sweep* sweep) noexcept nogil

cdef bint differs_from(const Block* block, Variable variable, DoubleDouble value) noexcept nogil
cdef bint rounds_residuals(const Block* block) noexcept nogil
