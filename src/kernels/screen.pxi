# Screening: validation inside the pass. What comes after it sees only finite rows that count.

cdef inline Py_ssize_t sift_vector(
    const Block* block, Py_ssize_t i, double** out, Py_ssize_t kept, Py_ssize_t* n_missing, int how
) noexcept nogil:
    """Pack the rows that count at `kept` and return their number, or -1 for an error."""
    cdef Lanes rows = lanes_at(block, i, how)
    cdef vec infinity = splat(INFINITY)
    cdef mask valid = (vabs(rows.e) < infinity) & (rows.w >= splat(0)) & (rows.w < infinity)
    cdef mask keep = valid & (rows.w > splat(0))
    cdef mask missing, infinite, overflowed
    cdef int stream
    if any_lane(~valid):
        missing = (rows.y != rows.y) | (rows.p != rows.p) | (rows.w != rows.w)
        infinite = (vabs(rows.y) == infinity) | (vabs(rows.p) == infinity) | (rows.w == infinity)
        overflowed = ~keep & ~missing & (rows.w > splat(0))
        if any_lane((infinite | overflowed | (rows.w < splat(0))) & first_lanes(block.n - i)):
            return -1
        n_missing[0] += count_lanes(missing & first_lanes(block.n - i))
    # Backwards, because a prediction's stream may be the truth's own buffer.
    for stream in range(P_LOW if how & GENERAL else W if how & WEIGHTED else P, Y, -1):
        if block.stream[stream]:
            store_where(keep, load(block.stream[stream] + i), out[stream] + kept)
    return store_where(keep, rows.y, out[Y] + kept)


cdef inline Py_ssize_t sift_vectors(
    Block block, Py_ssize_t start, Py_ssize_t stop, double** out, Py_ssize_t kept,
    Py_ssize_t* n_missing, int how,
) noexcept nogil:
    cdef Py_ssize_t count
    while start < stop and kept >= 0:
        fetch_rows(&block, start)
        count = sift_vector(&block, start, out, kept, n_missing, how)
        kept = kept + count if count >= 0 else -1
        start += LANES
    return kept


cdef bint sift(Reader* reader, Block* block) noexcept nogil:
    """Pack the rows that count into the reader's buffers. False if any row is an error."""
    cdef Py_ssize_t kept, n_missing = 0, n_plain = 0 if block.stream[CODE] else plain_rows(block)
    cdef double* out[N_STREAMS]
    cdef int stream
    for stream in range(N_STREAMS):
        out[stream] = buffer(reader, stream)
    if block.stream[W]:
        kept = sift_vectors(block[0], 0, n_plain, out, 0, &n_missing, WEIGHTED)
    else:
        kept = sift_vectors(block[0], 0, n_plain, out, 0, &n_missing, 0)
    kept = sift_vectors(block[0], n_plain, block.n, out, kept, &n_missing, GENERAL)
    if kept < 0 or (n_missing and not reader.source.omit):
        return False
    for stream in range(N_STREAMS):
        if block.stream[stream]:
            block.stream[stream] = out[stream]
    reader.sifting, block.n, block.n_missing = n_missing > 0, kept, n_missing
    return True


cdef inline mask put_errors(
    const Block* block, Py_ssize_t start, Py_ssize_t stop, bint absolute, double* out, int how
) noexcept nogil:
    """Returns the lanes in which every row is valid and counts."""
    cdef mask clean = all_lanes()
    cdef Block local = block[0]
    cdef Lanes rows
    while start < stop:
        fetch_rows(&local, start)
        rows = lanes_at(&local, start, how)
        # Adding 0 turns -0 into 0.
        (vabs(rows.e) if absolute else rows.e + splat(0)).store(out + start)
        clean = clean & (vabs(rows.e) < splat(INFINITY))
        if how & (WEIGHTED | GENERAL) and local.stream[W]:
            rows.w = load_stream(&local, W, start, how)
            clean = clean & (rows.w > splat(0)) & (rows.w < splat(INFINITY))
        start += LANES
    return clean


cdef bint block_errors(const Block* block, bint absolute, double* out) noexcept nogil:
    """Write each row's error to the padded `out`. True if every row is valid and counts."""
    cdef Py_ssize_t n_plain = 0 if is_wide(block) else block.n - block.n % LANES
    cdef mask clean = put_errors(block, n_plain, block.n, absolute, out, GENERAL)
    if block.stream[W]:
        return not any_lane(~(clean & put_errors(block, 0, n_plain, absolute, out, WEIGHTED)))
    return not any_lane(~(clean & put_errors(block, 0, n_plain, absolute, out, 0)))


cdef bint screened_errors(Reader* reader, bint absolute, double* out) noexcept nogil:
    """Leave only the rows that count, and write their errors. False on bad input."""
    cdef Block* block = &reader.block
    if not reader.sifting and block_errors(block, absolute, out):
        return True
    if not sift(reader, block):
        return False
    reader.sifting = block.n < reader.n_read
    block_errors(block, absolute, out)
    return True
