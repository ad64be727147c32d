"""Exact quantiles without a sort: quickselect by cumulative weight."""

from libc.math cimport INFINITY, NAN, fabs, isfinite, isnan
from libc.stdint cimport uint64_t
from libc.string cimport memset

from _fastmetrics_native.numerics cimport add_to, difference, minus, plus, rounded
from _fastmetrics_native.simd.partition cimport Side, partition
from _fastmetrics_native.simd.vectors cimport (
    LANES, CompensatedLanes, add_across_lanes, add_to_lanes, count_lanes, load, reduce_min, splat,
    vec, vmin,
)

cdef enum:
    FEW = 16  # So few values are quicker to sort than to partition.
    MIN_FOR_AIMED_PIVOT = 512  # From here on, a well-aimed pivot repays a larger sample.


cdef DoubleDouble total_weight(Values data) noexcept nogil:
    # It is compensated, because a tie between weight and rank is decided to a few roundings.
    cdef CompensatedLanes lanes = CompensatedLanes(splat(0), splat(0))
    cdef DoubleDouble total = DoubleDouble(0, 0)
    cdef Py_ssize_t i
    if not data.weights:
        return DoubleDouble(data.n, 0)
    if data.n >= LANES:
        for i in range(data.n // LANES):
            add_to_lanes(&lanes, load(data.weights + i * LANES))
        add_across_lanes(&total, lanes)
    for i in range(data.n - data.n % LANES, data.n):
        add_to(&total, data.weights[i], 0)
    return total


cdef void weigh_outside(Values data, double value, Outside* outside) noexcept nogil:
    """Add what lies below the value, and what lies above it, to `outside`."""
    partition(data, value, value, False, outside, Side.NONE, data)


cdef Values pack_between(
    Values data, double low, double high, Outside* outside, Outside* at_ends, Values out
) noexcept nogil:
    """Pack what lies strictly between low and high, and weigh the rest."""
    out = partition(data, low, high, False, outside, Side.INSIDE, out)
    if out.n == 0:
        return out
    return partition(out, low, high, True, at_ends, Side.INSIDE, out)


cdef Values pack_side(Values data, double pivot, Side side, Values out) noexcept nogil:
    if side == Side.BELOW:
        return partition(data, pivot, pivot, False, NULL, Side.BELOW, out)
    return partition(data, pivot, pivot, False, NULL, Side.ABOVE, out)


cdef double smallest_of(Values data) noexcept nogil:
    cdef vec lanes = splat(INFINITY)
    cdef Py_ssize_t i
    for i in range(data.n // LANES):
        lanes = vmin(lanes, load(data.values + i * LANES))
    for i in range(data.n - data.n % LANES, data.n):
        lanes = vmin(lanes, splat(data.values[i]))
    return reduce_min(lanes)


cdef inline void rank_few(const double* values, int n, int* ranks) noexcept nogil:
    """Each value's position in ascending order. There must be FEW to read, with NaN after n."""
    cdef int[FEW] n_equal
    cdef int i, j, n_below
    memset(n_equal, 0, sizeof(n_equal))
    for i in range(n):
        n_below = 0
        for j in range(FEW // LANES):
            n_below += count_lanes(load(values + j * LANES) < splat(values[i]))
        ranks[i] = n_below + n_equal[n_below]
        n_equal[n_below] += 1


cdef inline double random_value(Values data, uint64_t* state) noexcept nogil:
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's generator
    return data.values[((state[0] >> 32) * data.n) >> 32]


cdef inline double choose_pivot(Values data, double share, uint64_t* random) noexcept nogil:
    """A value near that share of the data, and towards its middle, so that little is left."""
    cdef double[FEW] sample
    cdef int[FEW] ranks
    cdef int i, chosen = 0
    if data.n < MIN_FOR_AIMED_PIVOT:
        for i in range(3):
            sample[i] = random_value(data, random)
        return max(min(sample[0], sample[1]), min(max(sample[0], sample[1]), sample[2]))
    for i in range(FEW):
        sample[i] = random_value(data, random)
    rank_few(sample, FEW, ranks)
    for i in range(FEW):
        chosen = i if ranks[i] <= 2 + share * (FEW - 4) < ranks[i] + 1 else chosen
    return sample[chosen]


cdef struct Search:
    Levels levels
    double total_weight
    double scale  # a power of 2, by which a share of the total weight does not underflow
    double* lower  # for each level
    double* upper
    uint64_t random_state


# Values that are neighbours in sorted order, and the levels whose quantiles are among them.
cdef struct Subset:
    Values data
    Py_ssize_t first_level, stop_level
    DoubleDouble weight_before, weight_through  # cumulative
    double next_value  # the smallest value after the subset, or NaN


cdef inline double excess(
    const Search* search, Py_ssize_t level, DoubleDouble cumulative
) noexcept nogil:
    """How far a cumulative weight is past a level's rank: 0 if they meet, within the tolerance."""
    cdef double share = search.levels.shares[level]
    cdef double total = search.total_weight * search.scale
    cdef double gap = cumulative.high * search.scale - share * total + cumulative.low * search.scale
    if share == 0:
        return 1  # Any weight is past the minimum, and none is past the maximum.
    if share == 1:
        return -1
    return 0 if fabs(gap) <= search.levels.tolerance * total else gap


cdef inline Py_ssize_t first_level_beyond(
    const Search* search, Py_ssize_t level, Py_ssize_t stop, DoubleDouble cumulative
) noexcept nogil:
    while level < stop and excess(search, level, cumulative) >= 0:
        level += 1
    return level


cdef inline void record(
    Search* search, Py_ssize_t first, Py_ssize_t stop, double value, DoubleDouble weight_through,
    double next_value,
) noexcept nogil:
    cdef Py_ssize_t level
    for level in range(first, stop):
        search.lower[level] = search.upper[level] = value
        if excess(search, level, weight_through) == 0 and not isnan(next_value):
            search.upper[level] = next_value


cdef void select_among_few(Search* search, Subset subset) noexcept nogil:
    cdef double[FEW + 1] values, ordered, weights
    cdef int[FEW] ranks
    cdef int i, n = subset.data.n
    cdef Py_ssize_t level = subset.first_level, stop
    cdef DoubleDouble cumulative = subset.weight_before
    for i in range(FEW):
        values[i] = subset.data.values[i] if i < n else NAN
    rank_few(values, n, ranks)
    for i in range(n):
        ordered[ranks[i]] = values[i]
        weights[ranks[i]] = subset.data.weights[i] if subset.data.weights else 1
    ordered[n] = subset.next_value
    for i in range(n):
        add_to(&cumulative, weights[i], 0)
        if level < subset.stop_level and ordered[i] != ordered[i + 1]:
            stop = subset.stop_level
            if i + 1 < n:
                stop = first_level_beyond(search, level, stop, cumulative)
            record(search, level, stop, ordered[i], cumulative, ordered[i + 1])
            level = stop


cdef inline void split_at(
    const Search* search, Subset subset, double pivot, Subset* below, Subset* above
) noexcept nogil:
    """Describe the two sides of a pivot. Their values are counted, but not yet packed."""
    cdef Outside outside
    memset(&outside, 0, sizeof(outside))
    partition(subset.data, pivot, pivot, False, &outside, Side.NONE, subset.data)
    below[0] = above[0] = subset
    below.data.n, above.data.n = outside.below.n, outside.above.n
    below.weight_through = plus(subset.weight_before, outside.below.weight)
    above.weight_before = minus(subset.weight_through, outside.above.weight)
    below.next_value = pivot
    below.stop_level, above.first_level = subset.first_level, subset.stop_level
    if below.data.n:
        below.stop_level = first_level_beyond(
            search, subset.first_level, subset.stop_level, below.weight_through
        )
    if above.data.n:
        above.first_level = first_level_beyond(
            search, below.stop_level, subset.stop_level, above.weight_before
        )


cdef inline Values room_after(Values data) noexcept nogil:
    data.values += data.n + PADDING
    if data.weights:
        data.weights += data.n + PADDING
    return data


cdef void select_in_subset(Search* search, Subset subset, Values room) noexcept nogil:
    """The subset's data may be changed only if it lies at the start of `room`."""
    cdef Subset below, above, smaller, larger
    cdef Side smaller_side, larger_side
    cdef Values spare
    cdef double pivot, next_value, share
    while subset.data.n > FEW:
        share = search.levels.shares[(subset.first_level + subset.stop_level) // 2]
        share = share * search.total_weight - subset.weight_before.high
        share /= difference(subset.weight_through, subset.weight_before)
        pivot = choose_pivot(subset.data, share, &search.random_state)
        split_at(search, subset, pivot, &below, &above)
        spare = room_after(subset.data) if subset.data.values == room.values else room
        if below.stop_level < above.first_level:  # Some quantiles are the pivot itself.
            next_value = subset.next_value
            if above.data.n and excess(search, above.first_level - 1, above.weight_before) == 0:
                next_value = smallest_of(pack_side(subset.data, pivot, Side.ABOVE, spare))
            record(
                search, below.stop_level, above.first_level, pivot, above.weight_before, next_value
            )
        # Recursing only into the smaller side bounds the depth, and the room that is needed.
        if below.data.n < above.data.n:
            smaller, smaller_side, larger, larger_side = below, Side.BELOW, above, Side.ABOVE
        else:
            smaller, smaller_side, larger, larger_side = above, Side.ABOVE, below, Side.BELOW
        if smaller.first_level < smaller.stop_level:
            smaller.data = pack_side(subset.data, pivot, smaller_side, spare)
            select_in_subset(search, smaller, spare)
        if larger.first_level == larger.stop_level:
            return
        larger.data = pack_side(subset.data, pivot, larger_side, room)
        subset = larger
    select_among_few(search, subset)


cdef bint select_levels(Values data, Levels levels, double* room, double* found) noexcept nogil:
    """Write the lower value of each level, and then the upper ones. Without data, they are NaN.

    Returns False if the sum of the weights overflows.
    """
    cdef DoubleDouble total = total_weight(data)
    cdef Search search = Search(
        levels, total_weight=rounded(total), scale=2.0 ** 600 if total.high < 2.0 ** -600 else 1,
        lower=found, upper=found + levels.n, random_state=1,
    )
    cdef Subset everything = Subset(
        data, first_level=0, stop_level=levels.n, weight_before=DoubleDouble(0, 0),
        weight_through=total, next_value=NAN,
    )
    if not isfinite(search.total_weight):
        return False
    record(&search, 0, levels.n, NAN, total, NAN)
    select_in_subset(&search, everything, Values(room, room + room_for(data.n), 0))
    return True
