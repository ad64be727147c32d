# Tiles: a few vectors of rows, held in registers while every step of a plan uses them.

cpdef enum Variable:
    TRUTH, PREDICTION, RESIDUAL

cdef enum:
    TILE = 4  # vectors; see `sum_tile`


# One vector of rows. e is y - p; the low parts are what rounding lost.
cdef struct Lanes:
    vec y, p, w, e
    vec y_low, p_low, e_low


cdef struct Tile:
    Lanes rows[TILE]


# Passed as a constant, so that each way of reading gets its own loop.
cdef enum:
    WEIGHTED = 1
    SINGLE = 2  # y and p are float32
    GENERAL = 4  # look at run time for weights, low parts and the end of the block
    COSTLY = 8  # some term takes a logarithm

cdef double[8] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7]


cdef inline mask first_lanes(Py_ssize_t n) noexcept nogil:
    return load(LANE_NUMBERS) < splat(<double> n)


cdef inline mask all_lanes() noexcept nogil:
    return splat(0) == splat(0)


cdef inline vec one_where(mask condition) noexcept nogil:
    return select(condition, splat(1), splat(0))


cdef inline int count_lanes(mask condition) noexcept nogil:
    cdef uint64_t flags = condition.flags()
    return popcount(flags) if LANES > 2 else flags - (flags >> 1)  # SSE2 has no popcount


# For each set of wanted lanes out of four, their numbers in order.
cdef uint64_t[16][4] PACKINGS = [
    [0, 0, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0],
    [2, 0, 0, 0], [0, 2, 0, 0], [1, 2, 0, 0], [0, 1, 2, 0],
    [3, 0, 0, 0], [0, 3, 0, 0], [1, 3, 0, 0], [0, 1, 3, 0],
    [2, 3, 0, 0], [0, 2, 3, 0], [1, 2, 3, 0], [0, 1, 2, 3],
]


cdef inline int store_where(mask wanted, vec values, double* out) noexcept nogil:
    """Pack the wanted lanes at `out` and count them. May write a whole vector."""
    cdef double[8] lanes
    cdef uint64_t flags = wanted.flags()
    cdef int lane, kept = 0
    if HAS_COMPRESS:
        compress(values, wanted).store(out)
        return popcount(flags)
    if LANES == 4:
        swizzle(values, load_bits(PACKINGS[flags])).store(out)
        return popcount(flags)
    values.store(lanes)
    for lane in range(LANES):
        out[kept] = lanes[lane]
        kept += (flags >> lane) & 1
    return kept


cdef inline vec rounding_error(vec a, vec b, vec total) noexcept nogil:
    """What `total` = a + b lost: `two_sum` for vectors."""
    cdef vec b_part = total - a
    return (a - (total - b_part)) + (b - b_part)


cdef inline vec load_stream(const Block* block, int stream, Py_ssize_t i, int how) noexcept nogil:
    cdef const double* values = block.stream[stream]
    if how & SINGLE:
        return load_singles(<const float*> values + i, Unaligned())
    if how & GENERAL:
        return select(
            first_lanes(block.n - i),
            load(values + (i if i < block.n else 0)),
            splat(values[0]),
        )
    return load(values + i)


cdef inline Lanes lanes_at(const Block* block, Py_ssize_t i, int how) noexcept nogil:
    """Rows from i on. If GENERAL, lanes past the end repeat the first row, with weight 0."""
    cdef Lanes rows
    cdef vec rough, lost
    rows.y, rows.p = load_stream(block, Y, i, how), load_stream(block, P, i, how)
    rows.w = load(block.stream[W] + i) if how & WEIGHTED else splat(1)
    rows.e = rows.y - rows.p
    rows.y_low = rows.p_low = rows.e_low = splat(0)
    if not how & GENERAL:
        return rows
    if block.stream[W]:
        rows.w = load_stream(block, W, i, how)
    rows.w = select(first_lanes(block.n - i), rows.w, splat(0))
    if is_wide(block):
        if block.stream[Y_LOW]:
            rows.y_low = load_stream(block, Y_LOW, i, how)
        if block.stream[P_LOW]:
            rows.p_low = load_stream(block, P_LOW, i, how)
        rough = rows.e
        lost = rounding_error(rows.y, -rows.p, rough) + (rows.y_low - rows.p_low)
        rows.e = rough + lost
        rows.e_low = rounding_error(rough, lost, rows.e)
    return rows


cdef inline Py_ssize_t plain_rows(const Block* block) noexcept nogil:
    """How many of a block's rows can be read without GENERAL."""
    return 0 if is_wide(block) else block.n - block.n % (TILE * LANES)


cdef inline Lanes any_lanes_at(const Block* block, Py_ssize_t i) noexcept nogil:
    """`lanes_at` for loops that are not worth specialising."""
    if i + LANES > block.n or is_wide(block):
        return lanes_at(block, i, GENERAL)
    return lanes_at(block, i, WEIGHTED) if block.stream[W] else lanes_at(block, i, 0)


cdef inline vec value_of(int variable, Lanes rows) noexcept nogil:
    return rows.y if variable == TRUTH else rows.p if variable == PREDICTION else rows.e


cdef inline vec low_of(int variable, Lanes rows) noexcept nogil:
    return rows.y_low if variable == TRUTH else rows.p_low if variable == PREDICTION else rows.e_low


ctypedef vec (*Formula)(vec y, vec p, vec e, const double* k) noexcept nogil


cdef inline vec add_term(
    vec total, Formula formula, Lanes rows, const double* k, int how
) noexcept nogil:
    cdef vec term = formula(rows.y, rows.p, rows.e, k)
    return fma(rows.w, term, total) if how & (WEIGHTED | GENERAL) else total + term


cdef inline vec sum_tile(Formula formula, Tile* tile, const double* k, int how) noexcept nogil:
    # Spelt out: compilers keep a loop around a long formula, and the tile then goes to memory.
    # Adding to -0 changes nothing, so that first addition is dropped.
    cdef vec total = add_term(splat(-0.0), formula, tile.rows[0], k, how)
    total = add_term(total, formula, tile.rows[1], k, how)
    total = add_term(total, formula, tile.rows[2], k, how)
    return add_term(total, formula, tile.rows[3], k, how)


cdef inline vec count_tile(Formula formula, Tile* tile, int how) noexcept nogil:
    """`sum_tile` that ignores the size of the weights."""
    cdef Tile unweighted = tile[0]
    cdef int j
    for j in range(TILE):
        unweighted.rows[j].w = one_where(tile.rows[j].w > splat(0))
    return sum_tile(formula, &unweighted, NULL, how)
