# Exact quantiles without a sort: quickselect by cumulative weight.

from _fastmetrics_native.blocks cimport PADDING
from _fastmetrics_native.numerics cimport DoubleDouble
from _fastmetrics_native.values cimport Outside, Values


# A quantile is found as a lower and an upper value, to be averaged. They differ where the
# cumulative weight is within `tolerance` times the total weight of the quantile's rank.
cdef struct Levels:
    const double* shares  # ascending, from 0 to 1
    Py_ssize_t n
    double tolerance


cdef inline Py_ssize_t room_for(Py_ssize_t n) noexcept nogil:
    """The doubles that selection needs for n values, and again for weights. It touches few."""
    return 2 * n + 64 * PADDING


cdef bint select_levels(Values data, Levels levels, double* room, double* found) noexcept nogil
cdef DoubleDouble total_weight(Values data) noexcept nogil
cdef void weigh_outside(Values data, double value, Outside* outside) noexcept nogil
cdef Values pack_between(
    Values data, double low, double high, Outside* outside, Outside* at_ends, Values out
) noexcept nogil
