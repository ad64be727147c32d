# Blocks: the same few rows of every column, as doubles.

cdef enum:
    BUFFER = BLOCK + PADDING


# Each stream is NULL or can be read for PADDING past its end.
cdef struct Block:
    const double* stream[N_STREAMS]
    Py_ssize_t n
    Py_ssize_t n_missing  # rows left out by `sift`


cdef struct Reader:
    const Source* source
    Block block
    Py_ssize_t row, output  # of the current block
    Py_ssize_t n_read  # its rows before screening
    Py_ssize_t stop
    Outputs outputs
    bint sifting  # the last block had rows to leave out, so the next probably has too
    double storage[N_STREAMS * BUFFER + PADDING]


cdef inline double* buffer(Reader* reader, int stream) noexcept nogil:
    cdef size_t misalignment = (<uintptr_t> reader.storage // 8) % PADDING
    return reader.storage + (PADDING - misalignment) + stream * BUFFER


cdef inline bint is_wide(const Block* block) noexcept nogil:
    return block.stream[Y_LOW] != NULL or block.stream[P_LOW] != NULL


cdef inline void fetch_rows(const Block* block, Py_ssize_t i) noexcept nogil:
    prefetch(<const char*> (block.stream[Y] + i) + FETCH_DISTANCE)
    prefetch(<const char*> (block.stream[P] + i) + FETCH_DISTANCE)


cdef void find_groups(const Reader* reader, int32_t* groups) noexcept nogil:
    cdef const double* codes = reader.block.stream[CODE]
    cdef vec first = splat(reader.source.first_code), last = splat(reader.source.n_groups - 1)
    cdef vec group
    cdef double[BUFFER] clamped
    cdef Py_ssize_t i
    for i in range(ceiling(reader.block.n, LANES)):
        group = load(codes + i * LANES) - first
        select((group >= splat(0)) & (group < last), group, last).store(clamped + i * LANES)
    for i in range(reader.block.n):
        groups[i] = <int32_t> clamped[i]


cdef inline void open_reader(
    Reader* reader, const Source* source, Py_ssize_t start, Py_ssize_t stop, Outputs outputs
) noexcept nogil:
    reader.source, reader.outputs, reader.output = source, outputs, outputs.stop - 1
    reader.row, reader.stop, reader.n_read = start, stop, 0
    reader.sifting = False


cdef bint next_block(Reader* reader) noexcept nogil:
    """Load the next output of the current rows, or else the next rows. False at the end."""
    cdef const Source* source = reader.source
    cdef Block* block = &reader.block
    cdef const Layout* layout
    cdef int stream
    cdef bint wide
    cdef double[BUFFER] unused
    reader.output += 1
    if reader.output == reader.outputs.stop:
        reader.output = reader.outputs.first
        reader.row += reader.n_read
        reader.n_read = min(<Py_ssize_t> BLOCK, reader.stop - reader.row)
        if reader.n_read <= 0:
            return False
    block.n = reader.n_read
    block.stream[Y_LOW] = block.stream[P_LOW] = NULL
    for stream in range(N_INPUTS):
        layout = source.inputs[stream]
        block.stream[stream] = NULL
        if layout == NULL:
            continue
        if stream == P and layout == source.inputs[Y]:  # a pass over one column names it twice
            block.stream[P], block.stream[P_LOW] = block.stream[Y], block.stream[Y_LOW]
            continue
        if stream != Y or source.skip == NULL:
            block.stream[stream] = values_in_place(layout, reader.output, reader.row, block.n)
        if block.stream[stream] == NULL:
            block.stream[stream] = buffer(reader, stream)
            wide = read_values(
                layout, reader.output, reader.row, block.n, buffer(reader, stream),
                buffer(reader, Y_LOW + stream) if stream <= P else &unused[0],
            )
            if wide and stream <= P:
                block.stream[Y_LOW + stream] = buffer(reader, Y_LOW + stream)
    if source.skip:
        blank_skipped(source.skip + reader.row, block.n, buffer(reader, Y))
    return True


cdef void blank_skipped(const uint8_t* skip, Py_ssize_t n, double* y) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        # An infinity stays, because it is an error even in a row that is left out.
        y[i] = NAN if skip[i] and isfinite(y[i]) else y[i]
