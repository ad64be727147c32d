# Exact quantiles without a sort: quickselect by cumulative weight.

cdef enum:
    FEW = 16  # values that are quicker to sort than to divide
    SAMPLED = 512  # from here on, a well-aimed pivot repays a larger sample


cdef inline void find_places(const double* values, int n, int* places) noexcept nogil:
    """Each value's place in ascending order. There must be FEW to read, with NaN after n."""
    cdef int[FEW] n_equal
    cdef int i, j, n_below
    memset(n_equal, 0, sizeof(n_equal))
    for i in range(n):
        n_below = 0
        for j in range(FEW // LANES):
            n_below += count_lanes(load(values + j * LANES) < splat(values[i]))
        places[i] = n_below + n_equal[n_below]
        n_equal[n_below] += 1


cdef inline double random_value(Values data, uint64_t* state) noexcept nogil:
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return data.values[((state[0] >> 32) * data.n) >> 32]


cdef inline double choose_pivot(Values data, double share, uint64_t* random) noexcept nogil:
    """A value near that share of the data, and towards its middle, so that little is kept."""
    cdef double[FEW] sample
    cdef int[FEW] places
    cdef int i, chosen = 0
    for i in range(FEW if data.n >= SAMPLED else 3):
        sample[i] = random_value(data, random)
    if data.n < SAMPLED:
        return max(min(sample[0], sample[1]), min(max(sample[0], sample[1]), sample[2]))
    find_places(sample, FEW, places)
    for i in range(FEW):
        chosen = i if places[i] <= 2 + share * (FEW - 4) < places[i] + 1 else chosen
    return sample[chosen]


cdef struct Ranks:
    const double* levels  # ascending
    Py_ssize_t n_levels
    double tolerance, total
    double* found  # for each level a lower value, and then for each an upper one
    uint64_t random


# Values that are neighbours in sorted order, and the levels that fall among them.
cdef struct Part:
    Values data
    Py_ssize_t first, stop
    Pair before, through  # cumulative weights
    double following  # the next larger value, or NaN


cdef inline double excess(const Ranks* ranks, Py_ssize_t level, Pair cumulative) noexcept nogil:
    """How far a cumulative weight is past a level's rank: 0 if they meet, within the tolerance."""
    cdef double share = ranks.levels[level]
    cdef double gap = difference(cumulative, Pair(share * ranks.total, 0))
    if share == 0 or share == 1:
        return 1 - 2 * share
    return 0 if fabs(gap) <= ranks.tolerance * ranks.total else gap


cdef inline Py_ssize_t first_beyond(
    const Ranks* ranks, Py_ssize_t level, Py_ssize_t stop, Pair cumulative
) noexcept nogil:
    while level < stop and excess(ranks, level, cumulative) >= 0:
        level += 1
    return level


cdef inline void record(
    Ranks* ranks, Py_ssize_t first, Py_ssize_t stop, double value, Pair through, double following
) noexcept nogil:
    cdef Py_ssize_t level
    for level in range(first, stop):
        ranks.found[level] = ranks.found[ranks.n_levels + level] = value
        if excess(ranks, level, through) == 0 and not isnan(following):
            ranks.found[ranks.n_levels + level] = following


cdef void select_among_few(Ranks* ranks, Part part) noexcept nogil:
    cdef double[FEW + 1] values, ordered, weights
    cdef int[FEW] places
    cdef int i, n = part.data.n
    cdef Py_ssize_t stop
    for i in range(FEW):
        values[i] = part.data.values[i] if i < n else NAN
    find_places(values, n, places)
    for i in range(n):
        ordered[places[i]] = values[i]
        weights[places[i]] = part.data.weights[i] if part.data.weights else 1
    ordered[n] = part.following
    for i in range(n):
        add_to(&part.before, weights[i], 0)
        if part.first < part.stop and ordered[i] != ordered[i + 1]:
            stop = first_beyond(ranks, part.first, part.stop, part.before)
            stop = stop if i + 1 < n else part.stop
            record(ranks, part.first, stop, ordered[i], part.before, ordered[i + 1])
            part.first = stop


cdef inline Values after(Values data) noexcept nogil:
    data.values += data.n + PADDING
    data.weights += data.n + PADDING if data.weights else 0
    return data


cdef Values pack(Values data, double pivot, int side, Values out) noexcept nogil:
    if side == BELOW:
        return divide(data, pivot, pivot, False, NULL, BELOW, out)
    return divide(data, pivot, pivot, False, NULL, ABOVE, out)


cdef void select_in_part(Ranks* ranks, Part part, Values room) noexcept nogil:
    """The part's data may be changed only if it lies at the start of `room`."""
    cdef Outside outside
    cdef Part[2] sides
    cdef Values spare
    cdef double pivot, following, share
    cdef int smaller, larger
    while part.data.n > FEW:
        share = ranks.levels[(part.first + part.stop) // 2] * ranks.total - part.before.high
        share /= difference(part.through, part.before)
        pivot = choose_pivot(part.data, share, &ranks.random)
        memset(&outside, 0, sizeof(outside))
        divide(part.data, pivot, pivot, False, &outside, NO_SIDE, room)
        sides[BELOW] = sides[ABOVE] = part
        sides[BELOW].through, sides[BELOW].following = part.before, pivot
        add_to(&sides[BELOW].through, outside.weight[BELOW].high, outside.weight[BELOW].low)
        sides[ABOVE].before = part.through
        add_to(&sides[ABOVE].before, -outside.weight[ABOVE].high, -outside.weight[ABOVE].low)
        sides[BELOW].stop = first_beyond(
            ranks, part.first, part.stop if outside.n[BELOW] else 0, sides[BELOW].through
        )
        sides[ABOVE].first = part.stop if not outside.n[ABOVE] else first_beyond(
            ranks, sides[BELOW].stop, part.stop, sides[ABOVE].before
        )
        spare = after(part.data) if part.data.values == room.values else room
        if sides[BELOW].stop < sides[ABOVE].first:
            following = part.following
            if outside.n[ABOVE] and excess(ranks, sides[ABOVE].first - 1, sides[ABOVE].before) == 0:
                following = extreme(pack(part.data, pivot, ABOVE, spare), 1)
            record(
                ranks, sides[BELOW].stop, sides[ABOVE].first, pivot, sides[ABOVE].before, following
            )
        # Recursing only into the smaller side bounds the depth, and the room that is needed.
        smaller, larger = (BELOW, ABOVE) if outside.n[BELOW] < outside.n[ABOVE] else (ABOVE, BELOW)
        if sides[smaller].first < sides[smaller].stop:
            sides[smaller].data = pack(part.data, pivot, smaller, spare)
            select_in_part(ranks, sides[smaller], spare)
        part = sides[larger]
        if part.first == part.stop:
            return
        part.data = pack(part.data, pivot, larger, room)
    select_among_few(ranks, part)


cdef inline Py_ssize_t room_for(Py_ssize_t n) noexcept nogil:
    """For the values that selection packs, and again for their weights. Little of it is touched."""
    return 2 * n + 64 * PADDING


cdef bint select_levels(Ranks ranks, Values data, double* room) noexcept nogil:
    """With no data, all that is found is NaN. False if the weights overflow."""
    cdef Pair total = total_weight(data)
    ranks.total = rounded(total)
    if not isfinite(ranks.total):
        ranks.found[0] = INFINITY
        return False
    record(&ranks, 0, ranks.n_levels, NAN, total, NAN)
    select_in_part(
        &ranks, Part(data, 0, ranks.n_levels, Pair(0, 0), total, NAN),
        Values(room, room + room_for(data.n), 0),
    )
    return True


cdef Ranks ranks_for(const double[::1] levels, double tolerance):
    if levels.shape[0] == 0:
        raise ValueError("There must be a level.")
    return Ranks(&levels[0], levels.shape[0], tolerance, 0, NULL, 1)
