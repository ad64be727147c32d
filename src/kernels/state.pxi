# State: a row of doubles that summarises any number of rows, and merges with another.
# It is a Header and then each step's slots. All zeros is the state of no rows.
# The Accumulator saves these rows, so a change to a layout needs a new format version.

cdef struct Header:
    double n, n_missing
    Pair weight


cdef struct Spread:
    Pair mean
    Pair squares  # weighted sum of squared distances from the mean


cdef int slots_of(Reduction reduction) noexcept nogil:
    # A SUM and a CO_SPREAD are each a Pair; EXTREMES are the smallest and the largest.
    return sizeof(Spread) // 8 if reduction == SPREAD else 2


# A sum that underflowed is recorded as DBL_MIN, so that it reads as out of range and
# never as a perfect score. Beside any sum of ordinary size, that is nothing.
cdef double UNDERFLOWED = DBL_MIN


cdef inline double mean_gap(
    const Step* step, const double* state, const double* other
) noexcept nogil:
    return difference(
        (<const Spread*> (other + step.offset)).mean, (<const Spread*> (state + step.offset)).mean
    )


cdef inline void merge_step(
    const Steps* steps, const Step* step, double* state, const double* other,
    double weight, double other_weight,
) noexcept nogil:
    """Merge one step's slots, where both sides have rows. Spreads follow Chan et al."""
    cdef double* slots = state + step.offset
    cdef const double* other_slots = other + step.offset
    cdef Spread* spread = <Spread*> slots
    cdef const Spread* other_spread = <const Spread*> other_slots
    cdef double gap, between, lighter_share, harmonic
    if step.reduction == EXTREMES:
        slots[0], slots[1] = min(slots[0], other_slots[0]), max(slots[1], other_slots[1])
        return
    if step.reduction == SUM:
        add_to(<Pair*> slots, other_slots[0], other_slots[1])
        return
    lighter_share = min(weight, other_weight) / (weight + other_weight)
    harmonic = min(weight, other_weight) * (1 - lighter_share)
    if step.reduction == CO_SPREAD:  # it precedes the two spreads, whose means have yet to move
        between = mean_gap(steps.step + steps.truth_spread, state, other) * harmonic
        between *= mean_gap(steps.step + steps.prediction_spread, state, other)
        add_to(<Pair*> slots, other_slots[0], other_slots[1])
        add_to(<Pair*> slots, between, 0)
        return
    gap = mean_gap(step, state, other)
    # Stepping from the heavier side keeps the step, and so its rounding error, small.
    if other_weight > weight:
        spread.mean = two_sum(other_spread.mean.high, other_spread.mean.low - gap * lighter_share)
    else:
        spread.mean = two_sum(spread.mean.high, spread.mean.low + gap * lighter_share)
    between = gap * harmonic * gap
    add_to(&spread.squares, other_spread.squares.high, other_spread.squares.low)
    add_to(&spread.squares, UNDERFLOWED if between == 0 and gap != 0 else between, 0)


cdef void merge_state(const Steps* steps, double* state, const double* other) noexcept nogil:
    cdef Header* header = <Header*> state
    cdef const Header* other_header = <const Header*> other
    cdef double n_missing = header.n_missing + other_header.n_missing
    cdef double weight = rounded(header.weight), other_weight = rounded(other_header.weight)
    cdef int i
    if other_header.n > 0 and header.n == 0:
        memcpy(state, other, steps.width * sizeof(double))
    elif other_header.n > 0:
        for i in range(steps.n):
            merge_step(steps, steps.step + i, state, other, weight, other_weight)
        header.n += other_header.n
        add_to(&header.weight, other_header.weight.high, other_header.weight.low)
    header.n_missing = n_missing


cdef void merge_states(
    const Steps* steps, double* states, const double* others, Py_ssize_t n_doubles
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_doubles // steps.width):
        merge_state(steps, states + i * steps.width, others + i * steps.width)
