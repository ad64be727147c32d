# Exact quantiles without a sort: selection by cumulative weight, and narrowing to a bracket.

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


cdef Pair plus_weights(Pair total, const double* weights, Py_ssize_t n) noexcept nogil:
    # Compensated, because ties between weight and rank are decided to within a few roundings.
    cdef VecPair lanes = VecPair(splat(0), splat(0))
    cdef Py_ssize_t i = 0
    if weights == NULL:
        return Pair(total.high + n, 0)
    while i + LANES <= n:
        add_lanes(&lanes, load(weights + i))
        i += LANES
    if i:
        add_across(&total, lanes)
    for i in range(i, n):
        add_to(&total, weights[i], 0)
    return total


cdef inline Py_ssize_t partition(
    double* values, double* weights, Py_ssize_t n, double pivot, bint inclusive, double* spare
) noexcept nogil:
    """Move the values below the pivot to the front, without branching, and count them."""
    cdef Py_ssize_t i = 0, front = 0
    cdef double* spare_weights = spare + n + PADDING
    cdef double value
    cdef vec lanes
    cdef mask below
    while HAS_COMPRESS and i + LANES <= n:
        lanes = load(values + i)
        below = (lanes <= splat(pivot)) if inclusive else (lanes < splat(pivot))
        if weights:
            store_where(~below, load(weights + i), spare_weights + (i - front))
            store_where(below, load(weights + i), weights + front)
        store_where(~below, lanes, spare + (i - front))
        front += store_where(below, lanes, values + front)
        i += LANES
    memcpy(values + front, spare, (i - front) * sizeof(double))
    if weights:
        memcpy(weights + front, spare_weights, (i - front) * sizeof(double))
    for i in range(i, n):
        value = values[i]
        values[i], values[front] = values[front], value
        if weights:
            weights[i], weights[front] = weights[front], weights[i]
        front += (value <= pivot) if inclusive else (value < pivot)
    return front


cdef double smallest_of(const double* values, Py_ssize_t n) noexcept nogil:
    cdef vec lanes = splat(INFINITY)
    cdef Py_ssize_t i
    for i in range(n // LANES):
        lanes = vmin(lanes, load(values + i * LANES))
    for i in range(n - n % LANES, n):
        lanes = vmin(lanes, splat(values[i]))
    return reduce_min(lanes)


cdef inline uint64_t next_random(uint64_t* state) noexcept nogil:
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return state[0] >> 32


cdef inline double choose_pivot(
    const double* values, Py_ssize_t n, uint64_t* random
) noexcept nogil:
    cdef double a = values[(next_random(random) * n) >> 32]
    cdef double b = values[(next_random(random) * n) >> 32]
    cdef double c = values[(next_random(random) * n) >> 32]
    return max(min(a, b), min(max(a, b), c))


cdef struct Ranks:
    const double* levels  # ascending
    double total, slack
    double* lower
    double* upper
    double* spare  # room for the values and their weights, padded
    uint64_t random


cdef inline double excess(const Ranks* ranks, Py_ssize_t level, Pair cumulative) noexcept nogil:
    """How far a cumulative weight is past a level's rank: 0 if they meet to within the slack."""
    cdef double share = ranks.levels[level]
    cdef double gap = difference(cumulative, Pair(share * ranks.total, 0))
    if share == 0 or share == 1:
        return 1 - 2 * share
    return 0 if fabs(gap) <= ranks.slack else gap


cdef void select_ranks(
    Ranks* ranks, Py_ssize_t first, Py_ssize_t stop, double* values, double* weights,
    Py_ssize_t n, Pair before, const double* following,
) noexcept nogil:
    """Quickselect for levels first:stop. `following` is the next larger value, if one exists."""
    cdef double pivot, successor
    cdef Py_ssize_t front, split, level
    cdef Pair through
    cdef bint tied
    while first < stop:
        pivot = choose_pivot(values, n, &ranks.random)
        front = partition(values, weights, n, pivot, False, ranks.spare)
        tied = front == 0
        if tied:
            front = partition(values, weights, n, pivot, True, ranks.spare)
        through = plus_weights(before, weights, front)
        split = first
        while split < stop and (front == n or excess(ranks, split, through) >= 0):
            split += 1
        if not tied:
            select_ranks(ranks, first, split, values, weights, front, before, &pivot)
        elif split > first:
            successor = following[0] if following else pivot
            if front < n and excess(ranks, split - 1, through) == 0:
                successor = smallest_of(values + front, n - front)
            for level in range(first, split):
                ranks.lower[level] = pivot
                ranks.upper[level] = successor if excess(ranks, level, through) == 0 else pivot
        first, before, n = split, through, n - front
        values += front
        if weights:
            weights += front


def select_quantiles(
    double[::1] values not None, double[::1] weights, const int64_t[::1] bounds not None,
    const double[::1] levels not None, double tolerance,
):
    """The two values whose average is each quantile of each values[bounds[i]:bounds[i + 1]].

    Returns an array of segments by 2 by levels, NaN for an empty segment. Reorders the values.
    Two values differ where the cumulative weight is within `tolerance` x total of the rank.
    """
    cdef Py_ssize_t segment, start, n, longest = 0, n_segments = bounds.shape[0] - 1
    cdef Ranks ranks
    cdef double* segment_weights = NULL
    cdef bint weighted = weights is not None
    for segment in range(n_segments):
        if not 0 <= bounds[segment] <= bounds[segment + 1] <= values.shape[0]:
            raise IndexError(bounds[segment])
        longest = max(longest, bounds[segment + 1] - bounds[segment])
    if weighted and weights.shape[0] != values.shape[0]:
        raise ValueError("There must be one weight for each value.")
    result = np.full((n_segments, 2, levels.shape[0]), np.nan)
    cdef double[:, :, ::1] out = result
    cdef double[::1] spare = np.empty((1 + weighted) * (longest + PADDING) + PADDING)
    ranks.spare = &spare[0]
    with nogil:
        for segment in range(n_segments):
            start, n = bounds[segment], bounds[segment + 1] - bounds[segment]
            if n == 0:
                continue
            if weighted:
                segment_weights = &weights[start]
            ranks.total = rounded(plus_weights(Pair(0, 0), segment_weights, n))
            if isfinite(ranks.total):
                ranks.levels, ranks.slack, ranks.random = &levels[0], tolerance * ranks.total, 1
                ranks.lower, ranks.upper = &out[segment, 0, 0], &out[segment, 1, 0]
                select_ranks(
                    &ranks, 0, levels.shape[0], &values[start], segment_weights, n, Pair(0, 0), NULL
                )
    return result


# The weight outside a bracket and on its ends, which are counted apart so that ties cost nothing.
cdef enum:
    BELOW, AT_LOW, AT_HIGH, ABOVE, N_LUMPS


cdef inline Py_ssize_t narrow_block(
    const Block* block, bint weighted, bint absolute, double low, double high,
    Pair* lumps, double* values, double* weights,
) noexcept nogil:
    cdef VecPair[N_LUMPS] sums
    cdef mask[N_LUMPS] where
    cdef mask inside
    cdef Lanes rows
    cdef vec error, weight
    cdef Py_ssize_t i = 0, kept = 0, n_whole = plain_rows(block)
    cdef int lump
    for lump in range(N_LUMPS):
        sums[lump] = VecPair(splat(0), splat(0))
    while i < block.n:
        if i < n_whole:
            rows = lanes_at(block, i, WEIGHTED * weighted)
        else:
            rows = lanes_at(block, i, GENERAL)
        error = vabs(rows.e) if absolute else rows.e
        where[BELOW], where[ABOVE] = error < splat(low), error > splat(high)
        where[AT_LOW] = error == splat(low)
        where[AT_HIGH] = (error == splat(high)) & ~where[AT_LOW]
        for lump in range(N_LUMPS):
            weight = select(where[lump], rows.w, splat(0))
            if weighted:
                add_lanes(&sums[lump], weight)
            else:
                sums[lump].high = sums[lump].high + weight
        inside = (error > splat(low)) & (error < splat(high)) & (rows.w > splat(0))
        if weighted:
            store_where(inside, rows.w, weights + kept)
        kept += store_where(inside, error, values + kept)
        i += LANES
    for lump in range(N_LUMPS):
        if weighted:
            add_across(&lumps[lump], sums[lump])
        else:
            lumps[lump].high += reduce_add(sums[lump].high)
    return kept


def narrow(
    Rows rows not None, Py_ssize_t start, Py_ssize_t stop, bint absolute,
    const double[:, :, ::1] brackets not None, Py_ssize_t allowance,
):
    """Condense errors to a few weighted values with the same quantiles inside each bracket.

    `brackets` is outputs by brackets by (low, high). The errors outside one are lumped at -inf
    and inf. Returns (values, weights) for each bracket in order: none at all if that takes more
    than `allowance` values, and None on bad input.
    """
    cdef Py_ssize_t per_output = brackets.shape[1], n = rows.n_outputs * per_output, i, at, kept
    cdef vector[vector[double]] values = vector[vector[double]](n)
    cdef vector[vector[double]] weights = vector[vector[double]](n)
    cdef vector[Pair] lumps = vector[Pair](n * N_LUMPS)
    cdef double[BUFFER] block_values, block_weights
    cdef const double* ends
    cdef bint weighted = rows.source.inputs[W] != NULL, valid = True
    cdef Reader reader
    rows.check_range(start, stop, 0)
    if brackets.shape[0] != rows.n_outputs or brackets.shape[2] != 2:
        raise ValueError("The brackets do not fit the rows.")
    with nogil:
        open_reader(&reader, &rows.source, start, stop, -1)
        while valid and allowance >= 0 and next_block(&reader):
            valid = screen(&reader, &reader.block)
            for i in range(per_output if valid else 0):
                ends, at = &brackets[reader.output, i, 0], reader.output * per_output + i
                if weighted:
                    kept = narrow_block(
                        &reader.block, True, absolute, ends[0], ends[1], &lumps[at * N_LUMPS],
                        block_values, block_weights,
                    )
                    weights[at].insert(weights[at].end(), &block_weights[0], &block_weights[kept])
                else:
                    kept = narrow_block(
                        &reader.block, False, absolute, ends[0], ends[1], &lumps[at * N_LUMPS],
                        block_values, NULL,
                    )
                values[at].insert(values[at].end(), &block_values[0], &block_values[kept])
                allowance -= kept
    if not valid:
        return None
    return [
        with_lumps(
            values[at], weights[at], &lumps[at * N_LUMPS],
            &brackets[at // per_output, at % per_output, 0],
        )
        for at in range(n if allowance >= 0 else 0)
    ]


cdef object with_lumps(
    vector[double]& values, vector[double]& weights, const Pair* lumps, const double* ends
):
    cdef double[N_LUMPS] places = [-INFINITY, ends[0], ends[1], INFINITY]
    cdef int lump
    weights.resize(values.size(), 1)
    for lump in range(N_LUMPS):
        if lumps[lump].high > 0:
            values.push_back(places[lump])
            weights.push_back(rounded(lumps[lump]))
    result = np.empty((2, values.size()))
    cdef double[:, ::1] out = result
    if values.size():
        memcpy(&out[0, 0], values.data(), values.size() * sizeof(double))
        memcpy(&out[1, 0], weights.data(), values.size() * sizeof(double))
    vector[double]().swap(values)
    vector[double]().swap(weights)
    return result
