# A state is a row of doubles that summarises any number of rows, and merges with another.
#
# It is a Header and then each step's fields. All zeros is the state of no rows. The Accumulator
# saves these fields, so a change to any of their layouts needs a new format version.

from libc.float cimport DBL_MIN

from _fastmetrics_native.numerics cimport DoubleDouble
from _fastmetrics_native.steps cimport Reduction, Step, Steps


cdef struct Header:
    double n_rows  # that count
    double n_missing
    DoubleDouble weight


cdef struct Extremes:
    double smallest, largest


cdef struct Moments:
    DoubleDouble mean
    DoubleDouble squares  # the weighted sum of squared distances from the mean


cdef inline Header* header_of(const double* state) noexcept nogil:
    return <Header*> state


cdef inline DoubleDouble* sum_of(const double* state, const Step* step) noexcept nogil:
    """The field of a SUM or a COVARIANCE."""
    return <DoubleDouble*> (state + step.offset)


cdef inline Extremes* extremes_of(const double* state, const Step* step) noexcept nogil:
    return <Extremes*> (state + step.offset)


cdef inline Moments* moments_of(const double* state, const Step* step) noexcept nogil:
    """The fields of a VARIANCE."""
    return <Moments*> (state + step.offset)


cdef inline int width_of(Reduction reduction) noexcept nogil:
    if reduction == Reduction.VARIANCE:
        return sizeof(Moments) // sizeof(double)
    if reduction == Reduction.EXTREMES:
        return sizeof(Extremes) // sizeof(double)
    return sizeof(DoubleDouble) // sizeof(double)


cdef inline double underflowed_sum() noexcept nogil:
    """What stands for a sum that underflowed.

    Alone it reads as out of range, and never as a perfect score. Beside any sum of ordinary size,
    it is nothing.
    """
    return DBL_MIN


# The numbers that can be read from a state.
cdef enum class Quantity:
    N_ROWS, N_MISSING, TOTAL_WEIGHT
    TOTAL, AVERAGE  # of a SUM or a COVARIANCE
    SMALLEST, LARGEST  # of EXTREMES
    MEAN, MEAN_LOW, VARIANCE  # of a VARIANCE


cdef struct Statistic:
    Quantity quantity
    const Step* step  # NULL for the header's


cdef Statistic make_statistic(quantity, const Step* step) except *
cdef double read_statistic(Statistic statistic, const double* state) noexcept nogil
cdef void read_from_each(
    Statistic statistic, const double* states, Py_ssize_t n, int width, double* out
) noexcept nogil
cdef void merge_state(const Steps* steps, double* state, const double* other) noexcept nogil
