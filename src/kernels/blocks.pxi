# Blocks: the same few rows of every column, as doubles.

# The streams of a block.
cdef enum:
    Y, P, W
    CODE  # the row's group
    Y_LOW, P_LOW  # what rounding to a double lost
    N_STREAMS

cdef enum:
    N_INPUTS = CODE + 1
    BUFFER = BLOCK + PADDING


cdef struct Source:
    const Layout* inputs[N_INPUTS]  # NULL where absent
    Py_ssize_t n_rows, n_outputs
    bint omit  # leave out missing rows, rather than stop at them
    const uint8_t* skip  # NULL, or a flag for each row to treat as missing
    double first_code
    Py_ssize_t n_groups  # the last one takes the rows with a missing code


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
    Py_ssize_t stop, first_output, stop_output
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
    for i in range((reader.block.n + LANES - 1) // LANES):
        group = load(codes + i * LANES) - first
        select((group >= splat(0)) & (group < last), group, last).store(clamped + i * LANES)
    for i in range(reader.block.n):
        groups[i] = <int32_t> clamped[i]


cdef inline void open_reader(
    Reader* reader, const Source* source, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t output
) noexcept nogil:
    """Prepare to read rows start:stop of one output or, if `output` is negative, of all."""
    reader.source = source
    reader.first_output = max(output, 0)
    reader.stop_output = source.n_outputs if output < 0 else output + 1
    reader.row, reader.stop, reader.n_read = start, stop, 0
    reader.output = reader.stop_output - 1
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
    if reader.output == reader.stop_output:
        reader.output = reader.first_output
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


cdef const Layout* layout_of(Column column, Column y_pred) except? NULL:
    if column is None:
        return NULL
    if column.n_rows != y_pred.n_rows or column.n_outputs not in (1, y_pred.n_outputs):
        raise ValueError("The columns differ in shape.")
    return &column.layout


@cython.final
cdef class Rows:
    """Columns of equal length, side by side: what every kernel reads."""

    cdef readonly Py_ssize_t n_rows, n_outputs, n_groups
    cdef Source source
    cdef tuple owners

    def __cinit__(
        self, Column y_true not None, Column y_pred not None, Column weights=None, bint omit=False,
        skip=None, Column codes=None, double first_code=0, Py_ssize_t n_groups=1,
    ):
        cdef Span flags
        self.owners = (y_true, y_pred, weights, skip, codes)
        self.source.inputs[Y] = layout_of(y_true, y_pred)
        self.source.inputs[P] = layout_of(y_pred, y_pred)
        self.source.inputs[W] = layout_of(weights, y_pred)
        self.source.inputs[CODE] = layout_of(codes, y_pred)
        self.n_rows = self.source.n_rows = y_pred.n_rows
        self.n_outputs = self.source.n_outputs = y_pred.n_outputs
        self.n_groups = self.source.n_groups = max(n_groups, 1)
        self.source.omit, self.source.first_code = omit, first_code
        if skip is not None:
            if describe(skip, &flags) != 1 or flags.stop != self.n_rows or flags.stride != 1:
                raise ValueError("skip must hold one byte for each row.")
            self.source.skip = <const uint8_t*> flags.data

    cdef int check_range(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t output) except -1:
        if not (0 <= start <= stop <= self.n_rows and output < self.n_outputs):
            raise IndexError(f"No rows {start}:{stop} in output {output}.")
        return 0
