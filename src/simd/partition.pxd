# Partitioning values about an interval, without branches: weighing the sides, and packing one.

from _fastmetrics_native.simd.vectors cimport (
    LANES, CompensatedLanes, add_across_lanes, add_to_lanes, all_lanes, count_lanes, first_lanes,
    load, mask, select, splat, store_where, vec,
)
from _fastmetrics_native.values cimport Amount, Outside, Values

cdef enum class Side:
    NONE, BELOW, INSIDE, ABOVE


# All but the two ends are constants, so each use compiles to a loop of its own.
cdef struct Partitioning:
    double low, high
    bint is_open  # The ends count as outside.
    Side packed
    bint is_weighted


cdef struct RunningAmount:
    Py_ssize_t n
    CompensatedLanes weight


cdef inline void add_where(
    mask where, vec weights, bint is_weighted, RunningAmount* running
) noexcept nogil:
    running.n += count_lanes(where)
    if is_weighted:
        add_to_lanes(&running.weight, select(where, weights, splat(0)))


cdef inline void add_amount(Amount* total, RunningAmount running, bint is_weighted) noexcept nogil:
    total.n += running.n
    if is_weighted:
        add_across_lanes(&total.weight, running.weight)
    else:
        total.weight.high += running.n


cdef inline void partition_vector(
    Partitioning how, vec values, vec weights, mask unseen,
    RunningAmount* below, RunningAmount* above, Values* out,
) noexcept nogil:
    cdef mask is_below, is_above, is_packed
    if how.is_open:
        is_below = unseen & (values <= splat(how.low))
        is_above = unseen & (values >= splat(how.high)) & ~is_below
    else:
        is_below = unseen & (values < splat(how.low))
        is_above = unseen & (values > splat(how.high))
    add_where(is_below, weights, how.is_weighted, below)
    add_where(is_above, weights, how.is_weighted, above)
    if how.packed == Side.NONE:
        return
    if how.packed == Side.INSIDE:
        is_packed = unseen & ~(is_below | is_above)
    else:
        is_packed = is_below if how.packed == Side.BELOW else is_above
    if how.is_weighted:
        store_where(is_packed, weights, out.weights + out.n)
    out.n += store_where(is_packed, values, out.values + out.n)


cdef inline Py_ssize_t partition_vectors(
    Partitioning how, Values data, Outside* outside, Values out
) noexcept nogil:
    cdef RunningAmount below = RunningAmount(0, CompensatedLanes(splat(0), splat(0)))
    cdef RunningAmount above = below
    cdef Py_ssize_t i, n_whole = data.n // LANES, last = max(data.n - LANES, 0)
    cdef mask every_lane = all_lanes()
    cdef mask last_unseen = first_lanes(data.n - last) & ~first_lanes(n_whole * LANES - last)
    # The last vector overlaps the one before it, which packing in place would overwrite.
    cdef vec values, weights, last_values = load(data.values + last)
    cdef vec last_weights = load(data.weights + last) if how.is_weighted else last_values
    out.n = 0
    for i in range(n_whole):
        values = load(data.values + i * LANES)
        weights = load(data.weights + i * LANES) if how.is_weighted else values
        partition_vector(how, values, weights, every_lane, &below, &above, &out)
    partition_vector(how, last_values, last_weights, last_unseen, &below, &above, &out)
    if outside:
        add_amount(&outside.below, below, how.is_weighted)
        add_amount(&outside.above, above, how.is_weighted)
    return out.n


cdef inline Values partition(
    Values data, double low, double high, bint is_open, Outside* outside, Side packed, Values out
) noexcept nogil:
    """Add to `outside` unless it is NULL, and pack one side into `out`, which may be `data`.

    This reads at least one whole vector, and writes up to one beyond the values that it packs.
    """
    cdef Partitioning how = Partitioning(low, high, is_open, packed, is_weighted=True)
    if data.weights:
        out.n = partition_vectors(how, data, outside, out)
    else:
        how.is_weighted = False
        out.n = partition_vectors(how, data, outside, out)
        out.weights = NULL
    return out
