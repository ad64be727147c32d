# Loading a block's rows into vectors, and tiles of vectors, which stay in the registers while
# every step of a plan uses them.

from _fastmetrics_native.blocks cimport CACHE_LINE, FETCH_DISTANCE, Block, has_low_parts
from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.portability cimport prefetch
from _fastmetrics_native.simd.vectors cimport (
    LANES, Unaligned, first_lanes, fma, load, load_singles, one_where, rounding_error, select,
    splat, vec,
)
from _fastmetrics_native.steps cimport Constants, Variable

cdef enum:
    TILE = 4  # vectors; `sum_tile` spells them out

# The flags of a `mode`. It is always a constant, so each mode compiles to a loop of its own.
cdef enum:
    PLAIN = 0
    WEIGHTED = 1
    FLOAT32 = 2  # The truth and the prediction are float32.
    GENERAL = 4  # Look at run time for weights, low parts and the end of the block.
    COSTLY = 8  # Some term takes a logarithm.
    MASKED = 16  # Lanes that are missing or excluded get a weight of 0.
    USES_WEIGHTS = WEIGHTED | GENERAL | MASKED


# One vector of rows: truth, prediction, weight, e = y - p, and what rounding took from them.
cdef struct RowVector:
    vec y, p, w, e
    vec y_low, p_low, e_low


cdef struct Tile:
    RowVector rows[TILE]


cdef inline vec load_values(
    const double* values, Py_ssize_t i, Py_ssize_t n, int mode
) noexcept nogil:
    if mode & FLOAT32:
        return load_singles(<const float*> values + i, Unaligned())
    if mode & GENERAL:
        return select(first_lanes(n - i), load(values + (i if i < n else 0)), splat(values[0]))
    return load(values + i)


cdef inline RowVector load_rows(const Block* block, Py_ssize_t i, int mode) noexcept nogil:
    """Rows from i on. If GENERAL, lanes past the end repeat the first row, with weight 0."""
    cdef RowVector rows
    cdef vec rough, lost
    rows.y = load_values(block.truth, i, block.n, mode)
    rows.p = load_values(block.prediction, i, block.n, mode)
    rows.w = load(block.weights + i) if mode & WEIGHTED else splat(1)
    rows.e = rows.y - rows.p
    rows.y_low = rows.p_low = rows.e_low = splat(0)
    if not mode & GENERAL:
        return rows
    if block.weights:
        rows.w = load_values(block.weights, i, block.n, mode)
    rows.w = select(first_lanes(block.n - i), rows.w, splat(0))
    if has_low_parts(block):
        if block.truth_low:
            rows.y_low = load_values(block.truth_low, i, block.n, mode)
        if block.prediction_low:
            rows.p_low = load_values(block.prediction_low, i, block.n, mode)
        rough = rows.e
        lost = rounding_error(rows.y, -rows.p, rough) + (rows.y_low - rows.p_low)
        rows.e = rough + lost
        rows.e_low = rounding_error(rough, lost, rows.e)
    return rows


cdef inline RowVector load_any_rows(const Block* block, Py_ssize_t i) noexcept nogil:
    """`load_rows` for loops that are not worth specialising."""
    if i + LANES > block.n or has_low_parts(block):
        return load_rows(block, i, GENERAL)
    if block.weights:
        return load_rows(block, i, WEIGHTED)
    return load_rows(block, i, PLAIN)


cdef inline Py_ssize_t count_plain(const Block* block, Py_ssize_t multiple) noexcept nogil:
    """How many of a block's values can be loaded without GENERAL, so many at a time."""
    return 0 if has_low_parts(block) else block.n - block.n % multiple


cdef inline void prefetch_rows(const Block* block, Py_ssize_t i) noexcept nogil:
    prefetch(<const char*> (block.truth + i) + FETCH_DISTANCE)
    prefetch(<const char*> (block.prediction + i) + FETCH_DISTANCE)


cdef inline void prefetch_values(const double* values, Py_ssize_t start, int size) noexcept nogil:
    cdef const char* ahead = <const char*> values + start * size + FETCH_DISTANCE
    cdef int line
    for line in range(ceiling(TILE * LANES * size, CACHE_LINE)):
        prefetch(ahead + line * CACHE_LINE)


cdef inline void prefetch_tile(const Block* block, Py_ssize_t start, int mode) noexcept nogil:
    """Ask for a tile's worth of memory well ahead, because the steps keep few loads in flight."""
    prefetch_values(block.truth, start, 4 if mode & FLOAT32 else 8)
    prefetch_values(block.prediction, start, 4 if mode & FLOAT32 else 8)
    if mode & WEIGHTED:
        prefetch_values(block.weights, start, 8)


cdef inline vec value_of(Variable variable, RowVector rows) noexcept nogil:
    if variable == Variable.TRUTH:
        return rows.y
    return rows.p if variable == Variable.PREDICTION else rows.e


cdef inline vec low_part_of(Variable variable, RowVector rows) noexcept nogil:
    if variable == Variable.TRUTH:
        return rows.y_low
    return rows.p_low if variable == Variable.PREDICTION else rows.e_low


ctypedef vec (*Formula)(vec y, vec p, vec e, const Constants* k) noexcept nogil


cdef inline vec add_term(
    vec total, Formula formula, RowVector rows, const Constants* k, int mode
) noexcept nogil:
    cdef vec term = formula(rows.y, rows.p, rows.e, k)
    return fma(rows.w, term, total) if mode & USES_WEIGHTS else total + term


cdef inline vec sum_tile(Formula formula, Tile* tile, const Constants* k, int mode) noexcept nogil:
    # Compilers would keep a loop around a long formula, and the tile would then go to memory.
    # Adding to -0 changes nothing, so they drop that first addition.
    cdef vec total = add_term(splat(-0.0), formula, tile.rows[0], k, mode)
    total = add_term(total, formula, tile.rows[1], k, mode)
    total = add_term(total, formula, tile.rows[2], k, mode)
    return add_term(total, formula, tile.rows[3], k, mode)


cdef inline vec count_tile(Formula formula, Tile* tile, int mode) noexcept nogil:
    """`sum_tile` that takes every positive weight as 1."""
    cdef Tile unweighted = tile[0]
    cdef int j
    for j in range(TILE):
        unweighted.rows[j].w = one_where(tile.rows[j].w > splat(0))
    return sum_tile(formula, &unweighted, NULL, mode)
