# Screening: validation inside the pass. What comes after it sees only finite rows that count.

cdef enum:
    MAX_VECTORS = BLOCK >> 1


cdef bint sift(Reader* reader, Block* block) noexcept nogil:
    """Pack the rows that count into the reader's buffers. False if any row is an error."""
    cdef mask[MAX_VECTORS] keep
    cdef mask missing, infinite, faulty = splat(0) != splat(0)
    cdef vec n_missing = splat(0), infinity = splat(INFINITY)
    cdef Lanes rows
    cdef Py_ssize_t i, kept = 0, n_vectors = (block.n + LANES - 1) // LANES
    cdef int stream
    cdef double* out
    cdef const double* values
    for i in range(n_vectors):
        rows = any_lanes_at(block, i * LANES)
        missing = (rows.y != rows.y) | (rows.p != rows.p) | (rows.w != rows.w)
        infinite = (vabs(rows.y) == infinity) | (vabs(rows.p) == infinity) | (rows.w == infinity)
        keep[i] = (rows.w > splat(0)) & ~missing
        faulty = faulty | infinite | (rows.w < splat(0)) | (keep[i] & ~(vabs(rows.e) < infinity))
        n_missing = n_missing + one_where(missing)
    block.n_missing = <Py_ssize_t> reduce_add(n_missing)
    if any_lane(faulty) or (block.n_missing and not reader.source.omit):
        return False
    for stream in range(N_STREAMS):
        if block.stream[stream]:
            values, out, kept = block.stream[stream], buffer(reader, stream), 0
            for i in range(n_vectors):
                kept += store_where(keep[i], load(values + i * LANES), out + kept)
            block.stream[stream] = out
    reader.sifting, block.n = kept < block.n, kept
    return True


cdef bint screen(Reader* reader, Block* block) noexcept nogil:
    """Leave only the rows that count. False on bad input, which the caller then explains."""
    cdef Steps none = Steps(NULL, 0, 0, False, 0, 0)
    cdef Sums sums
    if not reader.sifting and is_clean(sweep_block(&none, block, &sums)):
        return True
    return sift(reader, block)
