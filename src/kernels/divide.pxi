# Dividing values about a range, without branching: weighing each side, and packing one of them.

# The sides of a range.
cdef enum:
    BELOW, ABOVE, INSIDE, NO_SIDE


# What lies below a range, and above it.
cdef struct Outside:
    Py_ssize_t n[2]
    Pair weight[2]


# Constants in each loop.
cdef struct Cut:
    double low, high
    bint open  # the ends count as outside
    int kept
    bint weighted


# What lies on one side, lane by lane.
cdef struct Count:
    Py_ssize_t n
    VecPair weight


cdef inline void count_where(mask where, vec weights, bint weighted, Count* count) noexcept nogil:
    count.n += count_lanes(where)
    if weighted:
        add_lanes(&count.weight, select(where, weights, splat(0)))


cdef inline void add_count(Outside* outside, int side, Count count, bint weighted) noexcept nogil:
    outside.n[side] += count.n
    if weighted:
        add_across(&outside.weight[side], count.weight)
    else:
        outside.weight[side].high += count.n


cdef inline void divide_vector(
    Cut cut, vec values, vec weights, mask unseen, Count* below, Count* above, Values* out
) noexcept nogil:
    cdef mask low = unseen & (values <= splat(cut.low) if cut.open else values < splat(cut.low))
    cdef mask high = unseen & (
        (values >= splat(cut.high)) & ~low if cut.open else values > splat(cut.high)
    )
    cdef mask kept = low if cut.kept == BELOW else high
    count_where(low, weights, cut.weighted, below)
    count_where(high, weights, cut.weighted, above)
    if cut.kept == INSIDE:
        kept = unseen & ~(low | high)
    if cut.kept != NO_SIDE:
        if cut.weighted:
            store_where(kept, weights, out.weights + out.n)
        out.n += store_where(kept, values, out.values + out.n)


cdef inline Py_ssize_t divide_as(Cut cut, Values data, Outside* outside, Values out) noexcept nogil:
    cdef Count below = Count(0, VecPair(splat(0), splat(0))), above = below
    cdef Py_ssize_t i, n_whole = data.n // LANES, last = max(data.n - LANES, 0)
    cdef mask every_lane = all_lanes()
    # The last vector overlaps the one before it, which packing in place would overwrite.
    cdef vec values, weights, last_values = load(data.values + last)
    cdef vec last_weights = load(data.weights + last) if cut.weighted else last_values
    out.n = 0
    for i in range(n_whole):
        values = load(data.values + i * LANES)
        weights = load(data.weights + i * LANES) if cut.weighted else values
        divide_vector(cut, values, weights, every_lane, &below, &above, &out)
    divide_vector(
        cut, last_values, last_weights,
        first_lanes(data.n - last) & ~first_lanes(n_whole * LANES - last), &below, &above, &out,
    )
    if outside:
        add_count(outside, BELOW, below, cut.weighted)
        add_count(outside, ABOVE, above, cut.weighted)
    return out.n


cdef inline Values divide(
    Values data, double low, double high, bint open, Outside* outside, int kept, Values out
) noexcept nogil:
    """Add to `outside` unless it is NULL, and pack one side into `out`, which may be `data`.

    Reads at least one whole vector, and writes up to one beyond those kept.
    """
    if data.weights:
        out.n = divide_as(Cut(low, high, open, kept, True), data, outside, out)
    else:
        out.n = divide_as(Cut(low, high, open, kept, False), data, outside, out)
        out.weights = NULL
    return out
