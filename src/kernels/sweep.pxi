# The sweep: the one loop over memory. It runs every step of a plan on each tile, so that any
# mix of metrics reads the rows once, at an even pace.

cpdef enum Reduction:
    SUM  # of a Term
    EXTREMES  # of a Variable
    SPREAD  # of a Variable: its mean, and the squared distances from that
    CO_SPREAD  # of truth and prediction


cdef struct Step:
    Reduction reduction
    int subject  # a Term or a Variable
    int offset  # of its slots in the state
    double k[N_CONSTANTS]


cdef struct Steps:
    const Step* step
    int n
    int width  # of the state, in doubles
    bint costly
    int truth_spread, prediction_spread  # which steps those are


# Running values, lane by lane. A sweep has one Sums for screening and then one for each step:
#                first                  second                 pivot              pivot_low
#   screening    sum of w e             sum of w               least w but 0      rows with w > 0
#   SUM          sum of w term
#   EXTREMES     smallest               largest
#   SPREAD       sum of w (x - pivot)   sum of w (x - pivot)²
#   CO_SPREAD    sum of w (y - pivot) (p - pivot), with the pivots of the two SPREADs
cdef struct Sums:
    vec first, second, pivot, pivot_low


cdef inline void clear_sums(const Steps* steps, Sums* sums) noexcept nogil:
    """All but the pivots."""
    cdef int i
    sums.first = sums.second = sums.pivot_low = splat(0)
    sums.pivot = splat(INFINITY)
    for i in range(steps.n):
        sums[i + 1].first = splat(INFINITY if steps.step[i].reduction == EXTREMES else 0)
        sums[i + 1].second = -sums[i + 1].first


cdef inline vec gap_from(const Sums* sums, int variable, Lanes rows, int how) noexcept nogil:
    cdef vec gap = value_of(variable, rows) - sums.pivot
    return gap + (low_of(variable, rows) - sums.pivot_low) if how & GENERAL else gap


cdef inline void add_spread(Sums* sums, int variable, Tile* tile, int how) noexcept nogil:
    cdef vec first, second, gap, weighted_gap
    cdef int j
    for j in range(TILE):
        gap = gap_from(sums, variable, tile.rows[j], how)
        weighted_gap = tile.rows[j].w * gap if how & (WEIGHTED | GENERAL) else gap
        first = first + weighted_gap if j else weighted_gap
        second = fma(weighted_gap, gap, second) if j else weighted_gap * gap
    sums.first, sums.second = sums.first + first, sums.second + second


# These two finish a tile before they touch the running values, whose chain of steps sets the pace.

cdef inline void add_extremes(Sums* sums, int variable, Tile* tile, int how) noexcept nogil:
    cdef vec smallest, largest, low, high
    cdef int j
    for j in range(TILE):
        low = high = value_of(variable, tile.rows[j])
        if how & (WEIGHTED | GENERAL):
            low = select(tile.rows[j].w > splat(0), low, splat(INFINITY))
            high = select(tile.rows[j].w > splat(0), high, splat(-INFINITY))
        smallest, largest = vmin(smallest, low) if j else low, vmax(largest, high) if j else high
    sums.first, sums.second = vmin(sums.first, smallest), vmax(sums.second, largest)


cdef inline void add_weights(Sums* sums, Tile* tile) noexcept nogil:
    cdef vec total = splat(-0.0), n_rows = splat(-0.0), lightest, w, counted
    cdef int j
    for j in range(TILE):
        w = tile.rows[j].w
        total, n_rows = total + w, n_rows + one_where(w != splat(0))
        counted = select(w != splat(0), w, splat(INFINITY))
        lightest = vmin(lightest, counted) if j else counted
    sums.second, sums.pivot_low = sums.second + total, sums.pivot_low + n_rows
    sums.pivot = vmin(sums.pivot, lightest)


cdef inline void add_variable(
    Reduction reduction, Sums* sums, int variable, Tile* tile, int how
) noexcept nogil:
    if reduction == SPREAD:
        add_spread(sums, variable, tile, how)
    else:
        add_extremes(sums, variable, tile, how)


cdef inline vec cross_products(
    const Sums* truth, const Sums* prediction, Tile* tile, int how
) noexcept nogil:
    cdef vec total = splat(0)
    cdef int j
    for j in range(TILE):
        total = fma(
            tile.rows[j].w * gap_from(truth, TRUTH, tile.rows[j], how),
            gap_from(prediction, PREDICTION, tile.rows[j], how),
            total,
        )
    return total


cdef inline void fetch_tile(const Block* block, Py_ssize_t start, int how) noexcept nogil:
    """Ask for a tile's worth of memory well ahead: the steps leave too few loads in flight."""
    cdef int stream, line, size
    cdef const char* ahead
    for stream in range(3 if how & WEIGHTED else 2):
        size = 4 if how & SINGLE and stream != W else 8
        ahead = <const char*> block.stream[stream] + start * size + FETCH_DISTANCE
        for line in range((TILE * LANES * size + CACHE_LINE - 1) // CACHE_LINE):
            prefetch(ahead + line * CACHE_LINE)


cdef inline void add_tile(
    const Steps* steps, const Block* block, Py_ssize_t start, Py_ssize_t stride,
    Py_ssize_t fetch_from, Sums* sums, int how,
) noexcept nogil:
    cdef Tile tile
    cdef const Step* step = steps.step
    cdef Sums* own = sums + 1
    cdef int j
    for j in range(TILE):
        tile.rows[j] = lanes_at(block, start + j * stride, how)
    if not how & GENERAL:
        fetch_tile(block, fetch_from, how)
    sums.first = sums.first + sum_tile(signed_error, &tile, NULL, how)
    if how & WEIGHTED or (how & GENERAL and block.stream[W]):
        add_weights(sums, &tile)
    while step != steps.step + steps.n:
        # Or the compiler computes every possible step once, ahead of this loop.
        for j in range(TILE):
            opaque(tile.rows[j].y)
            opaque(tile.rows[j].p)
            opaque(tile.rows[j].e)
        if step.reduction == SUM:
            own.first = own.first + sum_term(step.subject, &tile, step.k, how)
        elif step.reduction == CO_SPREAD:
            own.first = own.first + cross_products(
                sums + 1 + steps.truth_spread, sums + 1 + steps.prediction_spread, &tile, how
            )
        elif step.subject == TRUTH:
            add_variable(step.reduction, own, TRUTH, &tile, how)
        elif step.subject == PREDICTION:
            add_variable(step.reduction, own, PREDICTION, &tile, how)
        else:
            add_variable(step.reduction, own, RESIDUAL, &tile, how)
        step += 1
        own += 1


cdef inline void sweep_as(
    Steps steps, Block block, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n_columns,
    Sums* sums, int how,
) noexcept nogil:
    # Steps and block come by value: through a pointer, each store to `sums` would reload them.
    cdef Py_ssize_t column, stride = n_columns * LANES
    while start < stop:
        for column in range(n_columns):
            add_tile(
                &steps, &block, start + column * LANES, stride,
                start + TILE * (stride + column * LANES), sums + column * (steps.n + 1), how,
            )
        start += TILE * stride


cdef inline void sweep_columns(
    const Steps* steps, const Block* block, Py_ssize_t stop, Py_ssize_t n_columns,
    Sums* sums, int how,
) noexcept nogil:
    if n_columns == 1:  # as a constant, it frees half of the integer registers
        sweep_as(steps[0], block[0], 0, stop, 1, sums, how)
    else:
        sweep_as(steps[0], block[0], 0, stop, n_columns, sums, how)


cdef void sweep(
    const Steps* steps, const Block* block, Py_ssize_t stop, Py_ssize_t n_columns, bint single,
    Sums* sums,
) noexcept nogil:
    """Add whole tiles of plain values. Each of `n_columns` vectors in turn has its own sums."""
    cdef bint weighted = block.stream[W] != NULL
    if steps.costly and weighted:
        sweep_as(steps[0], block[0], 0, stop, n_columns, sums, COSTLY | WEIGHTED)
    elif steps.costly:
        sweep_as(steps[0], block[0], 0, stop, n_columns, sums, COSTLY)
    elif single and weighted:
        sweep_columns(steps, block, stop, n_columns, sums, SINGLE | WEIGHTED)
    elif single:
        sweep_columns(steps, block, stop, n_columns, sums, SINGLE)
    elif weighted:
        sweep_columns(steps, block, stop, n_columns, sums, WEIGHTED)
    else:
        sweep_columns(steps, block, stop, n_columns, sums, 0)


# What screening found.
cdef struct Screening:
    double n_rows  # that count
    double weight, lightest, residual


cdef inline bint is_clean(Screening found) noexcept nogil:
    """Whether every row is valid and some count. A NaN or an infinity shows in these sums."""
    return 0 < found.lightest and 0 < found.weight < INFINITY and isfinite(found.residual)


cdef Screening sweep_block(const Steps* steps, const Block* block, Sums* sums) noexcept nogil:
    """Sweep any block into `sums`, whose pivots are set."""
    cdef Py_ssize_t n_plain = plain_rows(block)
    clear_sums(steps, sums)
    if n_plain:
        sweep(steps, block, n_plain, 1, False, sums)
    if n_plain < block.n:
        sweep_as(steps[0], block[0], n_plain, block.n, 1, sums, GENERAL | COSTLY)
    if not block.stream[W]:
        return Screening(block.n, block.n, 1, reduce_add(sums.first))
    return Screening(
        reduce_add(sums.pivot_low), reduce_add(sums.second), reduce_min(sums.pivot),
        reduce_add(sums.first),
    )
