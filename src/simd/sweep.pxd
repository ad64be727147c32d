# The sweep: the one loop over memory. Call `start_sweep`, then `sweep_block` or `sweep_panel` for
# each block, and then `finish_sweep`. The first and the last are in `lanes`.

from _fastmetrics_native.blocks cimport Block
from _fastmetrics_native.numerics cimport DoubleDouble
from _fastmetrics_native.steps cimport Steps, Variable


# What a sweep learns about one output's rows. A NaN or an infinity shows in these sums.
cdef struct Validation:
    double error_sizes  # the sum of |e|, whatever the weights
    double weight, least_weight, n_rows  # of the rows whose weight is not 0
    double n_missing  # that lane masks left out


# What a sweep finds for one step of one output.
cdef struct Totals:
    double sum  # of the terms, the cross products, or a VARIANCE's deviations from its shift
    double squares  # of those deviations
    double smallest, largest
    DoubleDouble shift  # set by the caller, before the sweep starts


# A block of several outputs is row-major: value i belongs to output i % n_outputs. So each lane
# sees one output only, in a pattern that repeats after `period` vectors. A band has so many outputs
# that the pattern is one row, whose last vector may overlap the one before it.
cdef struct Sweep:
    const Steps* steps
    Py_ssize_t n_outputs
    bint is_band
    bint has_shifts  # Some step is a variance.
    Py_ssize_t period
    Py_ssize_t tile_rows  # how many rows give one tile to each vector of the period
    void* running  # the vectors of running values: `running_bytes`, aligned to a cache line
    size_t running_bytes  # enough for any number of outputs up to this one
    Py_ssize_t n_unweighted  # values so far
    bint is_weighted  # Some block so far had weights.
    Validation* validation  # for each output
    Totals* totals  # for each output, for each step


# The values from the start of one row to the start of the next. Only a band's may differ from its
# number of outputs.
cdef struct Pitches:
    Py_ssize_t truth, prediction, weights


cdef void sweep_block(Sweep* sweep, const Block* block) noexcept nogil
cdef void sweep_panel(
    Sweep* sweep, const Block* block, Pitches pitches, bint is_masked
) noexcept nogil

# A part of `sweep_panel`. Declaring it here keeps it a function of its own, because GCC 12 fails on
# one function that holds too many of the loops.
cdef void sweep_costly_steps(
    const Sweep* sweep, const Block* block, Pitches pitches, bint is_masked
) noexcept nogil

cdef bint differs_from(const Block* block, Variable variable, DoubleDouble value) noexcept nogil
cdef bint rounds_residuals(const Block* block) noexcept nogil
