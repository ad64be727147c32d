"""Finding the rows of a block that are missing, bad or without weight."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from _fastmetrics_native.blocks cimport FETCH_DISTANCE, excluded_weight
from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.portability cimport prefetch
from _fastmetrics_native.simd.tiles cimport (
    GENERAL, PLAIN, WEIGHTED, RowVector, count_plain, load_rows, load_values, prefetch_rows,
)
from _fastmetrics_native.simd.vectors cimport (
    LANES, all_lanes, any_lane, count_lanes, first_lanes, has_flag, load, mask, select, splat,
    store_where, vabs, vec,
)


cdef struct Packing:
    Buffers out
    Py_ssize_t n_packed, n_missing


cdef inline void pack_values(
    mask counts, const double* values, Py_ssize_t i, double* out
) noexcept nogil:
    if values:
        store_where(counts, load(values + i), out)


cdef inline bint pack_vector(
    const Block* block, Py_ssize_t i, Packing* packing, int mode
) noexcept nogil:
    cdef RowVector rows = load_rows(block, i, mode)
    cdef vec infinity = splat(INFINITY)
    cdef mask valid = (vabs(rows.e) < infinity) & (rows.w >= splat(0)) & (rows.w < infinity)
    cdef mask counts = valid & (rows.w > splat(0))
    cdef mask missing, infinite, overflowed, included
    cdef Py_ssize_t at = packing.n_packed
    if any_lane(~valid):
        missing = (rows.y != rows.y) | (rows.p != rows.p) | (rows.w != rows.w)
        infinite = (vabs(rows.y) == infinity) | (vabs(rows.p) == infinity) | (rows.w == infinity)
        overflowed = ~counts & ~missing & (rows.w > splat(0))
        included = first_lanes(block.n - i) & (rows.w != splat(excluded_weight()))
        if any_lane((infinite | overflowed | (rows.w < splat(0))) & included):
            return False
        packing.n_missing += count_lanes(missing & included)
    if mode & GENERAL:
        pack_values(counts, block.codes, i, packing.out.codes + at)
        # The prediction goes first, because it may be read from the truth's own buffer.
        pack_values(counts, block.prediction_low, i, packing.out.prediction_low + at)
        pack_values(counts, block.truth_low, i, packing.out.truth_low + at)
    if mode & (WEIGHTED | GENERAL):
        store_where(counts, rows.w, packing.out.weights + at)
    store_where(counts, rows.p, packing.out.prediction + at)
    packing.n_packed += store_where(counts, rows.y, packing.out.truth + at)
    return True


cdef inline bint pack_vectors(
    Block block, Py_ssize_t start, Py_ssize_t stop, Packing* packing, int mode
) noexcept nogil:
    while start < stop:
        prefetch_rows(&block, start)
        if not pack_vector(&block, start, packing, mode):
            return False
        start += LANES
    return True


cdef bint pack_counted_rows(Block* block, Buffers buffers) noexcept nogil:
    """Move the rows that count to the buffers, and count the missing ones. False on a bad row."""
    cdef Packing packing = Packing(out=buffers, n_packed=0, n_missing=0)
    cdef Py_ssize_t n_plain = 0 if block.codes else count_plain(block, LANES)
    cdef bint is_valid
    if block.weights:
        is_valid = pack_vectors(block[0], 0, n_plain, &packing, WEIGHTED)
    else:
        is_valid = pack_vectors(block[0], 0, n_plain, &packing, PLAIN)
    if not is_valid or not pack_vectors(block[0], n_plain, block.n, &packing, GENERAL):
        return False
    block.n, block.n_missing = packing.n_packed, packing.n_missing
    block.truth, block.prediction = buffers.truth, buffers.prediction
    if block.weights:
        block.weights = buffers.weights
    if block.codes:
        block.codes = buffers.codes
    if block.truth_low:
        block.truth_low = buffers.truth_low
    if block.prediction_low:
        block.prediction_low = buffers.prediction_low
    return True


cdef inline mask write_error_vectors(
    Block block, Py_ssize_t start, Py_ssize_t stop, bint absolute, double* out, int mode
) noexcept nogil:
    """Returns the lanes in which every row is valid and counts."""
    cdef mask counts = all_lanes()
    cdef RowVector rows
    cdef vec weights
    while start < stop:
        prefetch_rows(&block, start)
        rows = load_rows(&block, start, mode)
        # Adding 0 turns -0 into 0.
        (vabs(rows.e) if absolute else rows.e + splat(0)).store(out + start)
        counts = counts & (vabs(rows.e) < splat(INFINITY))
        if mode & (WEIGHTED | GENERAL) and block.weights:
            weights = load_values(block.weights, start, block.n, mode)
            counts = counts & (weights > splat(0)) & (weights < splat(INFINITY))
        start += LANES
    return counts


cdef bint write_block_errors(const Block* block, bint absolute, double* out) noexcept nogil:
    """Write each row's error to the padded `out`. True if every row is valid and counts."""
    cdef Py_ssize_t n_plain = count_plain(block, LANES)
    cdef mask counts = write_error_vectors(block[0], n_plain, block.n, absolute, out, GENERAL)
    if block.weights:
        counts = counts & write_error_vectors(block[0], 0, n_plain, absolute, out, WEIGHTED)
    else:
        counts = counts & write_error_vectors(block[0], 0, n_plain, absolute, out, PLAIN)
    return not any_lane(~counts)


cdef inline void set_flags(uint8_t* flags, uint64_t lanes, uint8_t flag) noexcept nogil:
    """Set a flag in each of eight bytes whose bit is set in `lanes`, without a branch."""
    cdef uint64_t word = 0, own_bits = 0, ones = 0x0101010101010101ULL
    memcpy(&own_bits, <const char*> b"\x01\x02\x04\x08\x10\x20\x40\x80", 8)
    memcpy(&word, flags, 8)
    # Adding 127 carries a byte's own bit, wherever it is, to the top of that byte.
    word |= (((((lanes * ones) & own_bits) + 127 * ones) >> 7) & ones) * flag
    memcpy(flags, &word, 8)


cdef inline void flag_values(
    const double* values, Py_ssize_t n, uint8_t* flags, uint8_t flag
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef uint64_t lanes
    cdef vec own
    cdef mask found
    for i in range(n // 8):
        prefetch(<const char*> (values + 8 * i) + FETCH_DISTANCE)
        lanes = 0
        for j in range(8 // LANES):
            own = load(values + 8 * i + j * LANES)
            found = own != own if flag == MISSING else ~(own > splat(0))
            lanes |= found.flags() << (j * LANES)
        set_flags(flags + 8 * i, lanes, flag)
    for i in range(n - n % 8, n):
        if values[i] != values[i] or (flag == EXCLUDED and values[i] <= 0):
            flags[i] |= flag


cdef void flag_nans(const double* values, Py_ssize_t n, uint8_t* flags) noexcept nogil:
    flag_values(values, n, flags, MISSING)


cdef void flag_zeros(const double* values, Py_ssize_t n, uint8_t* flags) noexcept nogil:
    """Exclude the cells whose value is 0, or is itself missing."""
    flag_values(values, n, flags, EXCLUDED)


cdef bint any_flag(const uint8_t* flags, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint8_t found = 0
    for i in range(n):
        found |= flags[i]
    return found != 0


cdef void blank_flagged(
    const uint8_t* flags, Py_ssize_t stride, Py_ssize_t n, double* values
) noexcept nogil:
    """Set the flagged values to NaN."""
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = NAN if flags[i * stride] else values[i]


cdef inline vec flagged_weights(const uint8_t* flags, vec weights) noexcept nogil:
    # A bad weight stays, because it is an error even in a row that is missing.
    cdef mask is_valid = (weights >= splat(0)) & (weights < splat(INFINITY))
    weights = select(has_flag(flags, MISSING) & is_valid, splat(NAN), weights)
    return select(has_flag(flags, EXCLUDED), splat(excluded_weight()), weights)


cdef void weigh_flagged(
    const uint8_t* flags, Py_ssize_t n, bint has_weights, double* weights
) noexcept nogil:
    """Apply the padded `flags`, unless they are NULL, to the padded `weights`, or else to ones."""
    cdef Py_ssize_t i
    cdef vec own
    for i in range(ceiling(n, LANES)):
        own = load(weights + i * LANES) if has_weights else splat(1)
        if flags:
            own = flagged_weights(flags + i * LANES, own)
        own.store(weights + i * LANES)
