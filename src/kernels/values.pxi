# Lists of weighted values.

cdef struct VecPair:
    vec high, low


cdef inline void add_lanes(VecPair* total, vec values) noexcept nogil:
    cdef vec high = total.high + values
    total.low = total.low + rounding_error(total.high, values, high)
    total.high = high


cdef inline void add_across(Pair* total, VecPair lanes) noexcept nogil:
    cdef double[8] high, low
    cdef int lane
    lanes.high.store(high)
    lanes.low.store(low)
    for lane in range(LANES):
        add_to(total, high[lane], low[lane])


cdef Pair sum_weights(const double* weights, Py_ssize_t n) noexcept nogil:
    # Compensated, because ties between weight and rank are decided to within a few roundings.
    cdef VecPair lanes = VecPair(splat(0), splat(0))
    cdef Pair total = Pair(0, 0)
    cdef Py_ssize_t i = 0
    while i + LANES <= n:
        add_lanes(&lanes, load(weights + i))
        i += LANES
    if i:
        add_across(&total, lanes)
    for i in range(i, n):
        add_to(&total, weights[i], 0)
    return total


cdef struct Values:
    double* values
    double* weights  # NULL if each is 1
    Py_ssize_t n


cdef inline Pair total_weight(Values data) noexcept nogil:
    return sum_weights(data.weights, data.n) if data.weights else Pair(data.n, 0)


cdef double extreme(Values data, double sign) noexcept nogil:
    """The smallest value or, with sign -1, the largest."""
    cdef vec lanes = splat(INFINITY), signs = splat(sign)
    cdef Py_ssize_t i
    for i in range(data.n // LANES):
        lanes = vmin(lanes, signs * load(data.values + i * LANES))
    for i in range(data.n - data.n % LANES, data.n):
        lanes = vmin(lanes, splat(sign * data.values[i]))
    return sign * reduce_min(lanes)
