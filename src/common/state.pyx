"""Merging states, and reading statistics from them."""

from libc.math cimport INFINITY, NAN, fabs, isfinite
from libc.string cimport memcpy

from _fastmetrics_native.numerics cimport add_to, difference, plus, rounded, two_sum

# Where the fields of a Header lie, under the names that saved states use.
HEADER_FIELDS = {"n": slice(0, 1), "n_missing": slice(1, 2), "weight": slice(2, 4)}


# How two states' weights compare.
cdef struct Balance:
    bint other_is_heavier
    double lighter_share  # of their sum
    double product_over_sum


cdef inline Balance balance_of(double weight, double other_weight) noexcept nogil:
    cdef double lighter = min(weight, other_weight)
    cdef double lighter_share = lighter / (weight + other_weight)
    return Balance(other_weight > weight, lighter_share, lighter * (1 - lighter_share))


cdef inline void merge_moments(
    Moments* moments, const Moments* other, Balance balance
) noexcept nogil:
    """The pairwise update of Chan, Golub and LeVeque."""
    cdef double gap = difference(other.mean, moments.mean)
    cdef double between = gap * balance.product_over_sum * gap
    # Moving from the heavier side keeps the move, and so its rounding error, small.
    if balance.other_is_heavier:
        moments.mean = two_sum(other.mean.high, other.mean.low - gap * balance.lighter_share)
    else:
        moments.mean = two_sum(moments.mean.high, moments.mean.low + gap * balance.lighter_share)
    if between == 0 and gap != 0:
        between = underflowed_sum()
    moments.squares = plus(moments.squares, other.squares)
    add_to(&moments.squares, between, 0)


cdef inline void merge_covariance(
    const Steps* steps, double* state, const double* other, Balance balance
) noexcept nogil:
    cdef const Step* step = steps.step + steps.covariance
    cdef const Step* truth = steps.step + steps.truth_variance
    cdef const Step* prediction = steps.step + steps.prediction_variance
    cdef double between = balance.product_over_sum
    between *= difference(moments_of(other, truth).mean, moments_of(state, truth).mean)
    between *= difference(moments_of(other, prediction).mean, moments_of(state, prediction).mean)
    sum_of(state, step)[0] = plus(sum_of(state, step)[0], sum_of(other, step)[0])
    add_to(sum_of(state, step), between, 0)


cdef inline void merge_steps(const Steps* steps, double* state, const double* other) noexcept nogil:
    cdef Balance balance = balance_of(
        rounded(header_of(state).weight), rounded(header_of(other).weight)
    )
    cdef const Step* step
    cdef Extremes* extremes
    cdef int i
    if steps.covariance >= 0:  # It needs the two means before they move.
        merge_covariance(steps, state, other, balance)
    for i in range(steps.n):
        step = steps.step + i
        if step.reduction == Reduction.SUM:
            sum_of(state, step)[0] = plus(sum_of(state, step)[0], sum_of(other, step)[0])
        elif step.reduction == Reduction.VARIANCE:
            merge_moments(moments_of(state, step), moments_of(other, step), balance)
        elif step.reduction == Reduction.EXTREMES:
            extremes = extremes_of(state, step)
            extremes.smallest = min(extremes.smallest, extremes_of(other, step).smallest)
            extremes.largest = max(extremes.largest, extremes_of(other, step).largest)


cdef void merge_state(const Steps* steps, double* state, const double* other) noexcept nogil:
    cdef Header* header = header_of(state)
    cdef const Header* other_header = header_of(other)
    cdef double n_missing = header.n_missing + other_header.n_missing
    if other_header.n_rows > 0 and header.n_rows == 0:
        memcpy(state, other, steps.width * sizeof(double))
    elif other_header.n_rows > 0:
        merge_steps(steps, state, other)
        header.n_rows += other_header.n_rows
        header.weight = plus(header.weight, other_header.weight)
    header.n_missing = n_missing


# Each quantity, with the reductions that give it.
cdef dict QUANTITIES = {
    "N_ROWS": (<int> Quantity.N_ROWS, [None]),
    "N_MISSING": (<int> Quantity.N_MISSING, [None]),
    "TOTAL_WEIGHT": (<int> Quantity.TOTAL_WEIGHT, [None]),
    "TOTAL": (<int> Quantity.TOTAL, [<int> Reduction.SUM]),
    "AVERAGE": (<int> Quantity.AVERAGE, [<int> Reduction.SUM, <int> Reduction.COVARIANCE]),
    "SMALLEST": (<int> Quantity.SMALLEST, [<int> Reduction.EXTREMES]),
    "LARGEST": (<int> Quantity.LARGEST, [<int> Reduction.EXTREMES]),
    "MEAN": (<int> Quantity.MEAN, [<int> Reduction.VARIANCE]),
    "MEAN_LOW": (<int> Quantity.MEAN_LOW, [<int> Reduction.VARIANCE]),
    "VARIANCE": (<int> Quantity.VARIANCE, [<int> Reduction.VARIANCE]),
}


cdef Statistic make_statistic(quantity, const Step* step) except *:
    number, reductions = QUANTITIES[quantity]
    if (<object> <int> step.reduction if step else None) not in reductions:
        raise ValueError(f"{quantity} cannot be read from that step.")
    return Statistic(<Quantity> <int> number, step)


cdef inline double finite_or_nan(double value) noexcept nogil:
    return value if isfinite(value) else NAN


cdef inline double weight_or_nan(const Header* header) noexcept nogil:
    # Products with subnormal weights keep few digits.
    cdef double weight = rounded(header.weight)
    return weight if header.n_rows * DBL_MIN < weight < INFINITY else NAN


cdef inline double average_or_nan(DoubleDouble sum, const Header* header) noexcept nogil:
    cdef double total = rounded(sum)
    cdef double average = total / weight_or_nan(header)
    if total != 0 and (fabs(total) <= 2 * header.n_rows * DBL_MIN or fabs(average) < DBL_MIN):
        return NAN
    return finite_or_nan(average)


cdef inline double statistic_of(Statistic statistic, const double* state) noexcept nogil:
    """NaN if there are no rows, or if the statistic left float64's range."""
    cdef const Header* header = header_of(state)
    cdef Quantity quantity = statistic.quantity
    if quantity == Quantity.N_ROWS:
        return header.n_rows
    if quantity == Quantity.N_MISSING:
        return header.n_missing
    if header.n_rows == 0:
        return NAN
    if quantity == Quantity.TOTAL_WEIGHT:
        return weight_or_nan(header)
    if quantity == Quantity.AVERAGE:
        return average_or_nan(sum_of(state, statistic.step)[0], header)
    if quantity == Quantity.VARIANCE:
        return average_or_nan(moments_of(state, statistic.step).squares, header)
    if quantity == Quantity.TOTAL:
        return finite_or_nan(rounded(sum_of(state, statistic.step)[0]))
    if quantity == Quantity.SMALLEST:
        return finite_or_nan(extremes_of(state, statistic.step).smallest)
    if quantity == Quantity.LARGEST:
        return finite_or_nan(extremes_of(state, statistic.step).largest)
    if quantity == Quantity.MEAN:
        return finite_or_nan(moments_of(state, statistic.step).mean.high)
    if quantity == Quantity.MEAN_LOW:
        return finite_or_nan(moments_of(state, statistic.step).mean.low)
    return NAN


cdef double read_statistic(Statistic statistic, const double* state) noexcept nogil:
    return statistic_of(statistic, state)


cdef void read_from_each(
    Statistic statistic, const double* states, Py_ssize_t n, int width, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = statistic_of(statistic, states + i * width)
