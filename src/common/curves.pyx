"""The loops behind curves, on sorted values and the weight of the rows that have each value."""

from _fastmetrics_native.memory cimport new_doubles
from _fastmetrics_native.numerics cimport DoubleDouble, add_to, rounded
from _fastmetrics_native.portability cimport FloatMode
from _fastmetrics_native.simd.quickselect cimport total_weight
from _fastmetrics_native.values cimport Values


cdef int check_lengths(const double[::1] values, const double[::1] weights) except -1:
    if weights.shape[0] != values.shape[0]:
        raise ValueError("There must be one weight for each value.")
    return 0


def collapse_ties(double[::1] values not None, double[::1] weights not None, bint is_weighted):
    """Keep one of each sorted value, in place, with its total weight. Returns how many remain.

    Unless `is_weighted`, each value has weight 1, and `weights` is only written.
    """
    cdef FloatMode float_mode
    cdef Py_ssize_t i = 0, n_distinct = 0, n_equal, n = values.shape[0]
    float_mode.use_default()
    check_lengths(values, weights)
    with nogil:
        while i < n:
            n_equal = 1
            while i + n_equal < n and values[i + n_equal] == values[i]:
                n_equal += 1
            values[n_distinct] = values[i]
            if not is_weighted:
                weights[n_distinct] = n_equal
            elif n_equal == 1:
                weights[n_distinct] = weights[i]
            else:
                weights[n_distinct] = rounded(total_weight(Values(NULL, &weights[i], n_equal)))
            n_distinct += 1
            i += n_equal
    return n_distinct


def cumulate_shares(double[::1] weights not None, double before, double after, double total):
    """Replace weights by their running sum from `before` to `after`, as a share of `total`."""
    cdef FloatMode float_mode
    cdef DoubleDouble running = DoubleDouble(0, 0)
    cdef Py_ssize_t i
    float_mode.use_default()
    after = min(after, total)
    with nogil:
        add_to(&running, before, 0)  # Set any earlier, the sum would be kept on the stack.
        for i in range(weights.shape[0]):
            add_to(&running, weights[i], 0)
            weights[i] = min(running.high + running.low, after) / total


def over_and_under(const double[::1] shifts not None, const double[::1] weights not None):
    """For each i, the sums of weights[j] (shifts[i] - shifts[j]) over j < i, and over j > i."""
    cdef FloatMode float_mode
    cdef Py_ssize_t i, j, n = shifts.shape[0]
    cdef double weight_below = 0, weight_above = 0, over_sum = 0, under_sum = 0
    cdef double* over
    cdef double* under
    float_mode.use_default()
    check_lengths(shifts, weights)
    sums = new_doubles(n, &over), new_doubles(n, &under)
    with nogil:
        # The two sides are mirror images. Each sums terms of one sign, so neither cancels.
        for i in range(n):
            j = n - 1 - i
            over_sum += weight_below * (shifts[i] - shifts[max(i - 1, 0)])
            under_sum += weight_above * (shifts[j] - shifts[min(j + 1, n - 1)])
            over[i], under[j] = over_sum, under_sum
            weight_below += weights[i]
            weight_above += weights[j]
    return sums
